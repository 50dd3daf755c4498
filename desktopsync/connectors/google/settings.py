"""A Google account and its services' limits, as config.yaml describes them."""

from typing import Annotated, ClassVar, get_args

from msgspec import Meta, field

from desktopsync.core.accounts import (
    Account,
    Choice,
    ConflictRule,
    Delegation,
    DriveOptions,
    GoogleService,
    Quota,
    Sending,
)
from desktopsync.core.limits import Limits
from desktopsync.core.section import Concurrency, Count, Factor, Port, Text

SERVICES: tuple[GoogleService, ...] = get_args(GoogleService)


class GoogleAccount(Account, frozen=True, kw_only=True, tag="google"):
    client_id: Text
    project: str = ""
    """Accounts of one Cloud project share its quota. Empty: those with this `client_id` do."""
    auth_uri: Text = "https://accounts.google.com/o/oauth2/auth"
    token_uri: Text = "https://oauth2.googleapis.com/token"
    api_url: str | None = None
    login_ends_at: int | None = None
    in_testing: bool = False
    services: tuple[GoogleService, ...] = ("gmail",)
    two_way: tuple[GoogleService, ...] = ()
    send_deletions: bool = False
    conflicts: ConflictRule = "prefer-remote"
    calendar: Choice = Choice()
    drive: DriveOptions = DriveOptions()
    fast: bool = False
    """Download through Gmail's IMAP too, which has its own allowance and needs full access."""
    imap_host: Text = "imap.gmail.com"
    imap_port: Port = 993
    imap_ca_file: str | None = None
    delegation: Delegation | None = None

    choices: ClassVar = {"calendar": "calendar", "drive": "drive"}

    @property
    def identity(self) -> str:
        return self.delegation.identity if self.delegation else f"{self.user.lower()} at Google"

    def sending(self, service: str) -> Sending | None:
        return Sending(self.send_deletions, self.conflicts) if service in self.two_way else None

    def quota(self, service: str) -> Quota:
        return Quota(service, self.identity, self.project or self.client_id)


GMAIL_PRICES = {
    "getProfile": 1,
    "labels.list": 1,
    "history.list": 2,
    "messages.list": 5,
    "messages.get": 60,
    "messages.get/minimal": 20,
    "labels.create": 5,
    "messages.modify": 5,
    "messages.batchModify": 50,
    "messages.trash": 20,
    "messages.attachments.get": 20,
    "messages.insert": 25,
    "drafts.create": 10,
}


class Gmail(Limits, frozen=True, kw_only=True):
    title: ClassVar = "Gmail API"
    spends_reserve: ClassVar = True

    page_size: Annotated[int, Meta(ge=1, le=500)] = 500
    user_units_per_minute: Count | None = 6_000
    project_units_per_minute: Count | None = 1_200_000
    # Google's cap is 2,500 MB. A new message's size is known only afterwards: the gap covers one.
    user_bytes_per_day: Count | None = 2_450_000_000
    # Google states 500 MB, lets many times that through, and names a time when it has had enough.
    user_upload_bytes_per_day: Count | None = None
    project_units_per_day: Count | None = 80_000_000
    max_climb: Factor = 30  # older projects: 15,000 units a minute, 5 units a message
    prices: dict[str, Count] = field(default_factory=GMAIL_PRICES.copy)


class Calendar(Limits, frozen=True, kw_only=True):
    page_size: Annotated[int, Meta(ge=1, le=2500)] = 2500
    user_units_per_minute: Count | None = 600
    project_units_per_minute: Count | None = 10_000
    project_units_per_day: Count | None = 1_000_000


class Contacts(Limits, frozen=True, kw_only=True):
    page_size: Annotated[int, Meta(ge=1, le=1000)] = 1000
    user_units_per_minute: Count | None = 90


DRIVE_PRICES = {
    "changes.getStartPageToken": 5,
    "files.get": 5,
    "files.create": 50,
    "files.update": 50,
    "revisions.update": 50,
    "revisions.list": 100,
    "changes.list": 100,
    "drives.list": 100,
    "files.list": 100,
    "files.get_media": 200,
    "files.export_media": 200,
    "revisions.get_media": 200,
}


class Drive(Limits, frozen=True, kw_only=True):
    page_size: Annotated[int, Meta(ge=1, le=1000)] = 1000
    connections: Concurrency = 8
    # Google's limit is 325,000. At the full rate, a minute can hold a second's burst as well.
    user_units_per_minute: Count | None = 318_000
    project_units_per_minute: Count | None = 1_000_000
    project_units_per_day: Count | None = 400_000_000
    user_upload_bytes_per_day: Count | None = 750_000_000_000
    prices: dict[str, Count] = field(default_factory=DRIVE_PRICES.copy)


class Directory(Limits, frozen=True, kw_only=True):
    title: ClassVar = "Directory"

    page_size: Annotated[int, Meta(ge=1, le=500)] = 500
    user_units_per_minute: Count | None = 2_400

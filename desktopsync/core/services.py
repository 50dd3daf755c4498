"""Each service's limits and prices, as config.yaml can set them."""

from typing import Annotated

from msgspec import Meta, field

from desktopsync.core.section import Count, Factor, Lanes, Seconds, Section


class Service(Section, frozen=True, kw_only=True):
    """A limit of None does not exist. A call with no price costs one unit."""

    page_size: Count = 500
    connections: Lanes = 4
    timeout_s: Seconds = 60
    connect_timeout_s: Seconds = 8
    user_units_per_second: Count | None = None
    user_units_per_minute: Count | None = None
    project_units_per_minute: Count | None = None
    user_bytes_per_day: Count | None = None
    user_calls_per_hour: Count | None = None
    user_calls_per_day: Count | None = None
    project_units_per_day: Count | None = None
    max_climb: Factor = 1
    """How far above `user_units_per_minute` the real limit, at the real prices, may lie."""
    prices: dict[str, Count] = field(default_factory=dict)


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
    "messages.insert": 25,
    "drafts.create": 10,
}


class Gmail(Service, frozen=True, kw_only=True):
    page_size: Annotated[int, Meta(ge=1, le=500)] = 500
    user_units_per_minute: Count | None = 6_000
    project_units_per_minute: Count | None = 1_200_000
    # Google's cap is 2,500 MB. Sizes are known only afterwards: the gap covers calls in flight.
    user_bytes_per_day: Count | None = 2_300_000_000
    user_upload_bytes_per_day: Count | None = 450_000_000  # the cap is 500 MB
    project_units_per_day: Count | None = 80_000_000
    max_climb: Factor = 30  # older projects: 15,000 units a minute, 5 units a message
    prices: dict[str, Count] = field(default_factory=GMAIL_PRICES.copy)


class Calendar(Service, frozen=True, kw_only=True):
    page_size: Annotated[int, Meta(ge=1, le=2500)] = 2500
    user_units_per_minute: Count | None = 600
    project_units_per_minute: Count | None = 10_000
    project_units_per_day: Count | None = 1_000_000


class Contacts(Service, frozen=True, kw_only=True):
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


class Drive(Service, frozen=True, kw_only=True):
    page_size: Annotated[int, Meta(ge=1, le=1000)] = 1000
    connections: Lanes = 8
    # Google's limit is 325,000. At the full rate, a minute can hold a second's burst as well.
    user_units_per_minute: Count | None = 318_000
    project_units_per_minute: Count | None = 1_000_000
    project_units_per_day: Count | None = 400_000_000
    user_upload_bytes_per_day: Count | None = 750_000_000_000
    prices: dict[str, Count] = field(default_factory=DRIVE_PRICES.copy)


class Directory(Service, frozen=True, kw_only=True):
    page_size: Annotated[int, Meta(ge=1, le=500)] = 500
    user_units_per_minute: Count | None = 2_400


class Imap(Service, frozen=True, kw_only=True):
    page_size: Count = 10_000


class GmailImap(Imap, frozen=True, kw_only=True):
    """IMAP accounts at imap.gmail.com, which blocks an account that passes 2,500 MB in a day."""

    user_bytes_per_day: Count | None = 2_300_000_000


class Pop3(Service, frozen=True, kw_only=True):
    connections: Annotated[int, Meta(ge=1, le=1)] = 1  # a login locks the mailbox
    page_size: Count = 10_000


class GmailPop3(Pop3, frozen=True, kw_only=True):
    """POP3 accounts at pop.gmail.com, whose cap is 1,250 MB a day."""

    user_bytes_per_day: Count | None = 1_150_000_000


class Yuque(Service, frozen=True, kw_only=True):
    page_size: Annotated[int, Meta(ge=1, le=100)] = 100
    connections: Lanes = 8
    user_units_per_second: Count | None = 100
    user_calls_per_hour: Count | None = 5_000


class YuqueTrial(Yuque, frozen=True, kw_only=True):
    """Accounts that are marked as having a trial token."""

    user_calls_per_day: Count | None = 50


class Services(Section, frozen=True, kw_only=True):
    gmail: Gmail = field(default_factory=Gmail)
    calendar: Calendar = field(default_factory=Calendar)
    contacts: Contacts = field(default_factory=Contacts)
    drive: Drive = field(default_factory=Drive)
    directory: Directory = field(default_factory=Directory)
    imap: Imap = field(default_factory=Imap)
    gmail_imap: GmailImap = field(default_factory=GmailImap)
    pop3: Pop3 = field(default_factory=Pop3)
    gmail_pop3: GmailPop3 = field(default_factory=GmailPop3)
    yuque: Yuque = field(default_factory=Yuque)
    yuque_trial: YuqueTrial = field(default_factory=YuqueTrial)

"""Accounts and domains, as config.yaml describes them."""

from collections.abc import Callable, Iterable
from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from desktopsync.core.section import (
    Count,
    Port,
    Section,
    Text,
)

Security = Literal["tls", "starttls"]
MailKind = Literal["imap", "pop3"]
LoginMethod = Literal["password", "xoauth2"]
GoogleService = Literal["gmail", "calendar", "contacts", "drive"]
ConflictRule = Literal["prefer-remote", "prefer-local", "merge", "ask"]

USUAL_PORTS = {"imap": {"tls": 993, "starttls": 143}, "pop3": {"tls": 995, "starttls": 110}}


class Choice(Section, frozen=True, kw_only=True):
    """Each name covers its subfolders too. The longest name that fits a folder decides."""

    only: tuple[Text, ...] = ()
    skip: tuple[Text, ...] = ()

    def selects(self, folder: str) -> bool:
        def fit(names: tuple[str, ...]) -> int:
            path = f"{folder}/".casefold()
            return max((len(n) for n in names if path.startswith(f"{n}/".casefold())), default=0)

        only, skip = fit(self.only), fit(self.skip)
        return only > skip or not (skip or self.only)

    def unknown(self, folders: Callable[[], Iterable[str]]) -> list[str]:
        """The names in `only` that fit none of `folders()`, as after a rename."""
        paths = [f"{folder}/".casefold() for folder in folders()] if self.only else []
        return [n for n in self.only if not any(p.startswith(f"{n}/".casefold()) for p in paths)]


class DriveOptions(Choice, frozen=True, kw_only=True):
    shared_drives: bool = False
    shared_with_me: bool = False
    docs: Literal["docx", "odt", "pdf", "md", "rtf", "txt", "epub"] = "docx"
    sheets: Literal["xlsx", "ods", "pdf"] = "xlsx"
    slides: Literal["pptx", "odp", "pdf"] = "pptx"
    drawings: Literal["svg", "png", "pdf"] = "svg"
    removed_cap_bytes: Count | None = None
    """Beyond it, the oldest of Drive's files in Removed/ are deleted. Never one that was edited."""


class Sending(Struct, frozen=True):
    """How a two-way source sends local changes."""

    deletions: bool = False
    conflicts: ConflictRule = "prefer-remote"


class Domain(Section, frozen=True, kw_only=True):
    """A Google Workspace organization. One of `admin`, `users` and `users_file` gives its users."""

    id: str = ""
    folder: str = ""
    enabled: bool = True
    paused: bool = False
    """It is here so that it holds for users who join later, and on every worker."""
    resumed: tuple[Text, ...] = ()
    """The addresses of users who go on while it is paused."""
    client_id: Text
    project: str = ""
    key_command: str | None = None
    api_url: str | None = None
    admin: str | None = None
    users: tuple[Text, ...] = ()
    users_file: str | None = None
    skip: tuple[Text, ...] = ()
    interval_s: Annotated[float, Meta(ge=1, le=10**8)] = 300
    services: tuple[GoogleService, ...] = ("gmail",)
    drive: DriveOptions = DriveOptions()


class Delegation(Section, frozen=True, kw_only=True):
    """What makes an account a domain's user. It is worked out, and never in config.yaml."""

    domain: str
    key_id: str
    key_command: str | None
    services: tuple[GoogleService, ...]
    admin: str | None
    """Who may read the Directory, if the users come from there."""
    identity: str
    google_id: str = ""
    paused: bool = False


class _Account(Section, frozen=True, kw_only=True, tag_field="kind"):
    id: str = ""
    """Keys the account's secrets and history, so that it can be renamed. Empty: its name does."""
    folder: str = ""
    """Empty: ~/DesktopSync/NAME."""
    enabled: bool = True
    user: Text


class GoogleAccount(_Account, frozen=True, kw_only=True, tag="google"):
    client_id: Text
    project: str = ""
    """Accounts of one Cloud project share its quota. Empty: those with this `client_id` do."""
    auth_uri: Text = "https://accounts.google.com/o/oauth2/auth"
    token_uri: Text = "https://oauth2.googleapis.com/token"
    api_url: str | None = None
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

    @property
    def identity(self) -> str:
        return self.delegation.identity if self.delegation else f"{self.user.lower()} at Google"

    def choice(self, service: str) -> Choice:
        return {"calendar": self.calendar, "drive": self.drive}.get(service, Choice())

    def sending(self, service: str) -> Sending | None:
        return Sending(self.send_deletions, self.conflicts) if service in self.two_way else None


class MailAccount(_Account, frozen=True, kw_only=True):
    host: Text
    port: Port | None = None
    """None: the protocol's usual one for `security`."""
    security: Security = "tls"
    ca_file: str | None = None
    password_command: str | None = None
    login: LoginMethod = "password"
    """With xoauth2 the secret is an access token, from `client_id` or from the command."""
    client_id: str | None = None
    """Of the user's own Microsoft app registration."""
    authority: Text = "https://login.microsoftonline.com/common"

    @property
    def kind(self) -> MailKind:
        return "imap" if isinstance(self, ImapAccount) else "pop3"

    @property
    def services(self) -> tuple[str, ...]:
        return (self.kind,)

    @property
    def identity(self) -> str:
        return f"{self.user.lower()} at {self.host.lower()}"

    def choice(self, service: str) -> Choice:
        return Choice()

    def sending(self, service: str) -> Sending | None:
        return None


class ImapAccount(MailAccount, frozen=True, kw_only=True, tag="imap"):
    only_folders: tuple[Text, ...] = ()
    skip_folders: tuple[Text, ...] = ()
    two_way: bool = False
    send_deletions: bool = False
    conflicts: ConflictRule = "prefer-remote"

    def sending(self, service: str) -> Sending | None:
        return Sending(self.send_deletions, self.conflicts) if self.two_way else None

    def choice(self, service: str) -> Choice:
        return Choice(only=self.only_folders, skip=self.skip_folders)

    def selects(self, folder: str) -> bool:
        return self.choice("imap").selects(folder)


class Pop3Account(MailAccount, frozen=True, kw_only=True, tag="pop3"):
    @property
    def identity(self) -> str:
        return f"{super().identity} (POP3)"


class Branch(Section, frozen=True, kw_only=True):
    """It holds the documents with one of `with_tags`, if any is given, and none of the rest."""

    with_tags: tuple[Text, ...] = ()
    without_tags: tuple[Text, ...] = ()
    include_private: bool = False
    """Also those that Yuque does not show to everyone."""

    def takes(self, tags: Iterable[str]) -> bool:
        has = {tag.casefold() for tag in tags}
        wanted = not self.with_tags or any(tag.casefold() in has for tag in self.with_tags)
        return wanted and not any(tag.casefold() in has for tag in self.without_tags)


class Books(Choice, frozen=True, kw_only=True):
    branches: dict[Text, Branch] = field(default_factory=dict)
    remotes: dict[Text, Text] = field(default_factory=dict)
    """By a book's name or id: where Git pushes it."""


class YuqueAccount(_Account, frozen=True, kw_only=True, tag="yuque"):
    """`user` is the login of the token's person or team."""

    host: Text = "https://www.yuque.com"
    token_command: str | None = None
    trial: bool = False
    """The plan allows 50 calls a day."""
    webhook_digest: str = ""
    """Of the secret in its webhook's address. Empty: it takes no events."""
    books: Books = Books()
    two_way: bool = False
    send_deletions: bool = False
    conflicts: ConflictRule = "prefer-remote"

    @property
    def services(self) -> tuple[str, ...]:
        return ("yuque",)

    @property
    def identity(self) -> str:
        return f"{self.user.lower()} at {self.host.lower().partition('://')[2].rstrip('/')}"

    def choice(self, service: str) -> Choice:
        return self.books

    def sending(self, service: str) -> Sending | None:
        return Sending(self.send_deletions, self.conflicts) if self.two_way else None


Account = GoogleAccount | ImapAccount | Pop3Account | YuqueAccount

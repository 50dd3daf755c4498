"""Accounts and domains, as config.yaml describes them."""

from collections.abc import Callable, Iterable
from typing import Annotated, ClassVar, Literal

from msgspec import Meta, Struct, field

from desktopsync.core.messages import msg
from desktopsync.core.section import Count, Section, Text

Security = Literal["tls", "starttls", "none"]
GoogleService = Literal["gmail", "calendar", "contacts", "drive"]
ConflictRule = Literal["prefer-remote", "prefer-local", "merge", "ask"]

REVIEW_ABOVE = 50
ANY_OWNER = "anyone at archive"
"""The identity of an archive that takes whichever copy is in its folder."""


COMPUTERS = "Computers"


class Choice(Section, frozen=True, kw_only=True):
    """Each name covers its subfolders too. The longest name that fits a folder decides."""

    only: tuple[Text, ...] = ()
    skip: tuple[Text, ...] = ()

    def selects(self, folder: str) -> bool:
        def fit(names: tuple[str, ...]) -> int:
            path = f"{folder}/".casefold()
            return max((len(n) for n in names if path.startswith(f"{n}/".casefold())), default=0)

        only = fit(self.only)
        skip = fit(self.skip)
        return only > skip or not (skip or self.only)

    def reaches(self, folder: str) -> bool:
        """Whether it selects the folder, or something in it."""
        start = f"{folder}/".casefold().lstrip("/")
        return any(name.casefold().startswith(start) for name in self.only) or self.selects(folder)

    def withheld(self) -> dict[str, str]:
        """The top folders that are left out though nobody chose that, with what to say of each."""
        return {}

    def unknown(self, folders: Callable[[], Iterable[str]]) -> list[str]:
        """The names in `only` that fit none of `folders()`, as after a rename."""
        paths = [f"{folder}/".casefold() for folder in folders()] if self.only else []
        return [n for n in self.only if not any(p.startswith(f"{n}/".casefold()) for p in paths)]


class DriveOptions(Choice, frozen=True, kw_only=True):
    shared_drives: bool = False
    shared_with_me: bool = False
    computers: bool = False
    """The backups that Drive for desktop makes."""
    flagged_files: bool = False
    """Download one's own files even if Google takes them for malware or spam."""
    docs: Literal["docx", "odt", "pdf", "md", "rtf", "txt", "epub"] = "docx"
    sheets: Literal["xlsx", "ods", "pdf"] = "xlsx"
    slides: Literal["pptx", "odp", "pdf"] = "pptx"
    drawings: Literal["svg", "png", "pdf"] = "svg"
    removed_cap_bytes: Count | None = None
    """Beyond it, the oldest of Drive's files in Removed/ are deleted. Never one that was edited."""

    def offers(self, folder: str) -> bool:
        """Computers is always listed, so that what is left out of it never passes for deleted."""
        return self.computers or folder.partition("/")[0] != COMPUTERS

    def selects(self, folder: str) -> bool:
        return self.offers(folder) and super().selects(folder)

    def withheld(self) -> dict[str, str]:
        said = msg(
            "It is not being copied. It holds the backups of Drive for desktop, and any folder of "
            "yours that has lost its parent. To copy it, turn on Computers among Drive's options."
        )
        return {COMPUTERS: said} if super().selects(COMPUTERS) and not self.computers else {}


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
    review_above: Count = REVIEW_ABOVE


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


class Quota(Struct, frozen=True):
    """Whose limits a source draws on."""

    limits: str
    """The section under `services` in config.yaml."""
    user: str
    project: str = ""


class Account(Section, frozen=True, kw_only=True, tag_field="kind"):
    """Each provider has a subclass, whose tag is its kind."""

    id: str = ""
    """Keys the account's secrets and history, so that it can be renamed. Empty: its name does."""
    folder: str = ""
    """Empty: ~/DesktopSync/NAME."""
    enabled: bool = True
    closed: bool = False
    """It is an archive until its next sign-in."""
    user: Text
    review_above: Count = REVIEW_ABOVE
    """A change needs review if more items than this are deleted or replaced within an hour."""

    choices: ClassVar[dict[str, str]] = {}
    """By service: the setting that holds its `Choice`. Any other service is copied whole."""

    @property
    def kind(self) -> str:
        return str(self.__struct_config__.tag)

    @property
    def services(self) -> tuple[str, ...]:
        return (self.kind,)

    @property
    def is_archive(self) -> bool:
        """It never syncs, and nothing is asked of a server for it."""
        return self.closed

    @property
    def identity(self) -> str:
        """Whose copy it is. The copy's marker holds it."""
        return f"{self.user.lower()} at {self.kind}"

    @property
    def delegation(self) -> Delegation | None:
        return None

    @property
    def login_ends_at(self) -> int | None:
        """If the service said at the sign-in that the login would not last."""
        return None

    @property
    def in_testing(self) -> bool:
        """That is because the person's Google project is not published."""
        return False

    @property
    def server(self) -> str:
        """Where its secret is sent, in words. Empty: to the provider's usual place."""
        return str(getattr(self, "host", ""))

    @property
    def no_login_check(self) -> str:
        """Why `doctor` should spend no call on trying the login, if so."""
        return ""

    @property
    def send_deletions(self) -> bool:
        return False

    @property
    def conflicts(self) -> ConflictRule:
        return "prefer-remote"

    def choice(self, service: str) -> Choice:
        return getattr(self, self.choices[service]) if service in self.choices else Choice()

    def choice_settings(self, service: str, choice: Choice) -> dict[str, object]:
        """The settings that save a choice."""
        return {self.choices[service]: choice}

    def sending(self, service: str) -> Sending | None:
        """None if the service only downloads."""
        return None

    def quota(self, service: str) -> Quota:
        return Quota(service, self.identity)


class WritableAccount(Account, frozen=True, kw_only=True):
    """With one service, which can sync both ways."""

    two_way: bool = False
    send_deletions: bool = False
    conflicts: ConflictRule = "prefer-remote"

    def sending(self, service: str) -> Sending | None:
        return Sending(self.send_deletions, self.conflicts) if self.two_way else None


class Branch(Section, frozen=True, kw_only=True):
    """It holds the documents with one of `with_tags`, if any is given, and none of the rest."""

    with_tags: tuple[Text, ...] = ()
    without_tags: tuple[Text, ...] = ()
    include_private: bool = False
    """Also those that the service does not show to everyone."""

    def takes(self, tags: Iterable[str]) -> bool:
        has = {tag.casefold() for tag in tags}
        wanted = not self.with_tags or any(tag.casefold() in has for tag in self.with_tags)
        return wanted and not any(tag.casefold() in has for tag in self.without_tags)


class Books(Choice, frozen=True, kw_only=True):
    send_saves_after_s: Annotated[float, Meta(ge=0, le=3600)] | None = None
    """How long a saved page rests before it is sent. Without it, only commits are sent."""
    branches: dict[Text, Branch] = field(default_factory=dict)
    remotes: dict[Text, Text] = field(default_factory=dict)
    """By a book's name or id: where Git pushes it."""
    front_matter: bool = False
    """Each page starts with its title, slug, tags and dates."""

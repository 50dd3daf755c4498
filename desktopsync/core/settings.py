"""Everything config.yaml can say, with its default. resources/config.yaml explains each."""

from collections.abc import Callable, Iterable
from typing import Annotated, Literal

from msgspec import Meta, Struct, field

Count = Annotated[int, Meta(ge=1, le=10**15)]
Lanes = Annotated[int, Meta(ge=1, le=64)]
Seconds = Annotated[float, Meta(gt=0, le=10**8)]
Share = Annotated[float, Meta(gt=0, le=1)]
Margin = Annotated[float, Meta(ge=0, lt=1)]
Factor = Annotated[float, Meta(ge=1, le=1000)]
Text = Annotated[str, Meta(min_length=1)]
Port = Annotated[int, Meta(ge=1, le=65_535)]
Security = Literal["tls", "starttls"]
MailKind = Literal["imap", "pop3"]
LoginMethod = Literal["password", "xoauth2"]
GoogleService = Literal["gmail", "calendar", "contacts", "drive"]
HookForm = Literal["json", "slack", "wecom"]
ConflictRule = Literal["prefer-remote", "prefer-local", "merge", "ask"]

USUAL_PORTS = {"imap": {"tls": 993, "starttls": 143}, "pop3": {"tls": 995, "starttls": 110}}


class Section(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    pass


class Sync(Section, frozen=True, kw_only=True):
    auto: bool = True
    interval_s: Annotated[float, Meta(ge=1, le=10**8)] = 300
    full_interval_s: Seconds = 7 * 86_400
    max_parallel: Lanes = 4
    batch_size: Count = 100
    checkpoint_s: Seconds = 1
    slice_s: Seconds = 2
    poll_s: Seconds = 15
    max_watched: Annotated[int, Meta(ge=0, le=10_000)] = 50
    ageing_s: Seconds = 300
    history_size: Count = 1000
    settle_s: Seconds = 1
    brake_items: Count = 50
    brake_s: Seconds = 600


class Retry(Section, frozen=True, kw_only=True):
    request_tries: Count = 5
    first_delay_s: Seconds = 5
    max_delay_s: Seconds = 60
    jitter: Margin = 0.1
    task_tries: Count = 3
    task_delay_s: Seconds = 30
    problem_delay_s: Seconds = 86_400
    login_delay_s: Seconds = 3600


class Pacing(Section, frozen=True, kw_only=True):
    start_per_minute: Share = 0.7
    start_per_second: Share = 0.95
    head_start: Margin = 0.5
    reserve: Margin = 0.1
    climb: Factor = 2
    settle: Share = 0.97
    probe_after_s: Seconds = 2 * 3600
    slow_pace: Share = 0.6
    slow_first_byte_s: Seconds = 0.8
    slow_factor: Factor = 2
    slow_for_s: Seconds = 30
    failing_share: Share = 0.15
    failing_for_s: Seconds = 60
    down_pace: Share = 0.05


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
    prices: dict[str, Count] = {}


GMAIL_PRICES = {
    "getProfile": 1,
    "labels.list": 1,
    "history.list": 2,
    "messages.list": 5,
    "messages.get": 60,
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


class Webhook(Section, frozen=True, kw_only=True):
    port: Port | None = None
    """None: nothing listens."""
    bind: Text = "127.0.0.1"
    allow: tuple[Text, ...] = ()
    """The senders' addresses or networks. Empty: any."""
    max_body_bytes: Count = 10_000_000
    public_url: str | None = None


class Secrets(Section, frozen=True, kw_only=True):
    store: Literal["system", "file", "command"] = "system"
    passphrase_command: Text | None = None
    passphrase_file: Text | None = None
    """None, and no command either: the credential that systemd hands over."""
    get_command: Text | None = None
    set_command: Text | None = None
    delete_command: Text | None = None


class Metrics(Section, frozen=True, kw_only=True):
    port: Port | None = None
    """None: nothing listens."""
    bind: Text = "127.0.0.1"
    max_accounts: Annotated[int, Meta(ge=0, le=10**6)] = 200
    """With more, there are no series for single accounts."""


class Alerts(Section, frozen=True, kw_only=True):
    budget_share: Share = 0.85
    lag_s: Seconds = 2 * 3600
    failures: Count = 3
    webhook: HookForm | None = None
    webhook_command: str | None = None
    """Prints the webhook's address. None: the vault has it."""


class Fleet(Section, frozen=True, kw_only=True):
    turn_s: Annotated[float, Meta(ge=1, le=3600)] = 60
    lease_s: Annotated[float, Meta(ge=2, le=3600)] = 12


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


class App(Section, frozen=True, kw_only=True):
    language: Literal["system", "en", "zh_CN"] = "system"
    theme: Literal["system", "light", "dark"] = "system"
    notifications: bool = True
    stale_after_s: Seconds = 86_400


class Network(Section, frozen=True, kw_only=True):
    # Servers hang up on a client that reads much slower.
    bytes_per_second: Annotated[int, Meta(ge=10_000, le=10**15)] | None = None
    hold_when_metered: bool = True


class LookUp(Section, frozen=True, kw_only=True):
    online: bool = True
    database: Text = "https://autoconfig.thunderbird.net/v1.1/"
    dns_server: Text = "system"
    dns_port: Port = 53
    timeout_s: Annotated[float, Meta(gt=0, le=600)] = 5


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

    def takes(self, tags: Iterable[str]) -> bool:
        has = {tag.casefold() for tag in tags}
        wanted = not self.with_tags or any(tag.casefold() in has for tag in self.with_tags)
        return wanted and not any(tag.casefold() in has for tag in self.without_tags)


class Books(Choice, frozen=True, kw_only=True):
    branches: dict[Text, Branch] = {}
    remotes: dict[Text, Text] = {}
    """By a book's name: where Git pushes it."""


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


class Settings(Section, frozen=True, kw_only=True):
    sync: Sync = Sync()
    app: App = App()
    network: Network = Network()
    retry: Retry = Retry()
    pacing: Pacing = Pacing()
    services: Services = field(default_factory=Services)
    look_up: LookUp = LookUp()
    webhook: Webhook = Webhook()
    metrics: Metrics = Metrics()
    alerts: Alerts = Alerts()
    fleet: Fleet = Fleet()
    secrets: Secrets = Secrets()
    domains: dict[str, Domain] = {}
    accounts: dict[str, Account] = {}

    def domain_called(self, name: str) -> str | None:
        """Its name as it is saved. Letter case does not count."""
        return next((n for n in self.domains if n.casefold() == name.strip().casefold()), None)

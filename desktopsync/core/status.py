"""What the engine tells its clients. Times are seconds since the epoch.

Names and messages may come from a server: show them as plain text.
"""

from enum import StrEnum
from typing import Literal, Self

from msgspec import UNSET, Struct, UnsetType
from msgspec.structs import force_setattr

from desktopsync.core import errors
from desktopsync.core.accounts import Security
from desktopsync.core.history import LoggedChange
from desktopsync.core.messages import Message, Wording, decode, encode, plain
from desktopsync.core.registry import Content
from desktopsync.core.settings import App
from desktopsync.core.tasks import Mode, Phase, Priority, State, Wait


class Fault(Struct, frozen=True):
    """An error as data. `kind` names its class in `desktopsync.core.errors`."""

    kind: str
    message: Wording
    remedy: Wording = ""
    action: errors.Action = errors.Action.RETRY
    """Unless another is given, that of its kind."""
    host: str | UnsetType = UNSET
    """Only for HostNotAllowed."""

    def __post_init__(self) -> None:
        if self.action is errors.Action.RETRY:
            force_setattr(self, "action", self._class.action)

    @classmethod
    def of(cls, error: errors.SyncError) -> Self:
        # To the person, Unavailable is a Transient like any other.
        kinds = (each for each in type(error).__mro__ if each is not errors.Unavailable)
        kind = next(each for each in kinds if each.__module__ == errors.__name__)
        host = error.host if isinstance(error, errors.HostNotAllowed) else UNSET
        return cls(kind.__name__, error.message, error.remedy, error.action, host)

    @property
    def _class(self) -> type[errors.SyncError]:
        return getattr(errors, self.kind, errors.SyncError)

    def is_a(self, *kinds: type[errors.SyncError]) -> bool:
        """As `isinstance` would say of the error."""
        return issubclass(self._class, kinds)

    def as_error(self) -> errors.SyncError:
        error = self._class(self.message)
        error.remedy = self.remedy
        error.action = self.action
        if isinstance(error, errors.HostNotAllowed):
            error.host = self.host or ""
        return error

    def __str__(self) -> str:
        return str(self.as_error())


class AccountState(StrEnum):
    INITIALIZING = "initializing"
    """Added, and its first sync has not finished. While a task runs it is SYNCING."""
    IDLE = "idle"
    SYNCING = "syncing"
    ERROR = "error"
    NOT_CONNECTED = "not connected"
    """The copy's disk is away. `error` has the kind NotConnected. It ends by itself."""
    DISABLED = "disabled"
    ARCHIVE = "archive"
    """It never syncs. A job may be running."""


class BudgetUse(Struct, frozen=True):
    """How much of a budget is used: in the last 24 hours, unless its unit names another period."""

    unit: str
    """One of bytes, calls, units, calls_per_hour and units_per_minute."""
    used: int
    limit: int
    service: str = ""
    """The section of `Services` that sets it. The fast route has one of its own."""
    project: str | None = None
    """Set if all accounts of this project share it."""

    @property
    def counts(self) -> str:
        return self.unit.partition("_per_")[0]

    @property
    def period(self) -> str:
        """One of day, hour and minute."""
        return self.unit.partition("_per_")[2] or "day"


class ServiceStatus(Struct, frozen=True):
    name: str
    items: int = 0
    synced_at: float | None = None
    error: Fault | None = None
    """With the kind ServiceOff, the service rests and does not count toward the account's state."""
    not_copied: int = 0
    checkpoint_at: float | None = None
    """When a sync last finished, or got further."""
    failures: int = 0
    """Attempts at a sync that have failed in a row."""
    only_copies: int = 0
    recently_deleted: int = 0
    archive: bool = False
    dismissed: int = 0

    @property
    def open_problems(self) -> int:
        return self.not_copied - self.dismissed


class Verification(Struct, frozen=True):
    """The last `verify` of a source, or those of an account summed up, with the oldest time."""

    at: float
    intact: int
    faults: int
    repairing: bool = False
    lost: int = 0
    """How many of the faults are only copies, which no sync repairs."""
    unconfirmed: int = 0
    """Imported messages that have yet to be compared with the service's."""
    unlisted: int = 0
    """How many of the faults are no items, but folders or services that could not be listed."""
    unrecorded: int = 0
    """Files of an archive that had no digest to be checked against."""
    dismissed: int = 0
    """Items and folders that are not copied, and whose problems are dismissed. No faults."""


class AccountStatus(Struct, frozen=True, kw_only=True):
    name: str
    kind: str
    """As in `desktopsync add KIND`."""
    address: str
    folder: str
    status: AccountState
    archive: bool = False
    """It never syncs: it was added as an archive, or it was closed."""
    paused: bool = False
    """Paused by itself; `Overview.paused` covers all accounts."""
    synced_at: float | None = None
    """The end of the last pass that listed everything and stored all but `not_copied` items."""
    next_sync_at: float | None = None
    items: int = 0
    not_copied: int = 0
    dismissed: int = 0
    """How many of `not_copied` the person has dismissed."""
    two_way: tuple[str, ...] = ()
    """The services that send local changes."""
    unpublished: int = 0
    """Files of its books that were saved but not committed at the last sync, if it is two-way."""
    first_unpublished: tuple[str, ...] = ()
    conflicts_waiting: int = 0
    conflicts_settled: int = 0
    """Those that the person has not dismissed."""
    verified: Verification | None = None
    lost: int = 0
    """Items that only the copy had and that are gone or damaged, until the loss is accepted."""
    total_synced: int = 0
    total_failed: int = 0
    error: Fault | None = None
    """The last error, until a sync succeeds."""
    services: tuple[ServiceStatus, ...] = ()
    removed_bytes: int = 0
    """The size of what is in Removed/."""
    to_review: tuple[LoggedChange, ...] = ()
    """The changes that need review, newest first, until each is undone or dismissed."""
    only_copies: int = 0
    """Items that exist nowhere but in the copy: removed, replaced, kept or imported."""
    size: int = 0
    """Of all its files, in bytes."""
    free_bytes: int | None = None
    """On the copy's disk, when it was last worked on."""
    since: float | None = None
    """The date of the oldest item."""
    log_since: float | None = None
    """When its log began: the earliest moment that it can be restored to."""
    recently_deleted: int = 0
    """Items deleted in the last 30 days."""
    log_size: int = 0
    """It grows with the logs, so a list of changes is out of date once it differs."""
    budgets: tuple[BudgetUse, ...] = ()
    pace: float = 1.0
    """Below 1 while requests are slowed because the service is struggling."""

    @property
    def open_problems(self) -> int:
        return self.not_copied - self.dismissed

    login_ends_at: float | None = None
    """If the service said at the sign-in that the login would not last."""
    in_testing: bool = False
    """That is because the person's Google project is not published."""


class Errand(Struct, frozen=True):
    """What a task does instead of a sync."""

    kind: Literal["verify", "import", "restore", "purge"]
    origin: str = ""
    """A whole path: what to import, or the folder of the copy to restore, or one removed file."""
    dry_run: bool = False
    accept_losses: bool = False
    """A verify first strikes the losses that are known already off the record."""
    background: bool = False
    """Nobody asked for it."""
    as_of: float | None = None
    """A restore takes the copy as it was then."""
    changes: tuple[str, ...] = ()
    """The ids of the changes to purge, or that a restore undoes. It then does nothing else."""
    lines: tuple[int, ...] = ()
    """Narrows `changes` to the lines that start at these offsets in the log."""
    paths: tuple[str, ...] = ()
    """Files and folders to put back, from the copy's root. Each starts with Removed/."""
    selection: str = ""
    """A file that narrows a restore to what a search found. Each line is a path from the root of
    the copy `origin`, as a JSON string. Those of old bytes start with Removed/."""
    contents: tuple[Content, ...] = (Content.MAIL,)
    """Those for which this import has a task. The first also counts what none of them takes."""
    parts: tuple[str, ...] = ()
    """The numbered parts of a Takeout that were given with `origin`, and so are not missing."""


NEW = "new"
MADE = "new folders or labels"
MOVED = "moved back"
RELABELLED = "labels put back"
REFLAGGED = "flags put back"
REPLACED = "older versions put back"
WRITES = NEW, MADE, MOVED, RELABELLED, REFLAGGED, REPLACED
"""The labels of those counts in a restore's report that change the service."""


class Finding(Struct, frozen=True):
    label: str
    path: str
    detail: Wording = ""
    title: str = ""
    """What a person knows it by, such as a message's subject, sender and date."""

    def line(self) -> bytes:
        """For `Report.file`. `wording` is the detail again, in the form that can be translated."""
        wording = {"wording": self.detail} if isinstance(self.detail, Message) else {}
        return encode(plain(self) | wording) + b"\n"

    @classmethod
    def from_line(cls, line: bytes, *, templates: bool = True) -> Self:
        saved = decode(line, _FindingLine, templates=templates)
        return cls(saved.label, saved.path, saved.wording or saved.detail, saved.title)


class _FindingLine(Finding, frozen=True):
    wording: Wording = ""


class Report(Struct, frozen=True):
    counts: dict[str, int]
    """By a label that reads well after a number, such as "intact" or "skipped as empty"."""
    findings: list[Finding]
    """The first few."""
    file: str
    """Has every finding, as lines of JSON, until the source's next job of this kind. Empty if
    the copy's disk is read-only."""
    faults: int = 0
    """How many of the counted need the person's attention."""
    lost: int = 0
    """How many of the faults are only copies that are gone or damaged."""
    repairing: bool = False
    """A sync was queued to follow it."""
    forecast: Wording = ""
    """Of a restore's preview: how long the restore will take, if the service can tell."""


class TaskStatus(Struct, frozen=True, kw_only=True):
    id: int
    account: str
    service: str
    mode: Mode
    collection: str | None = None
    """Set if the task covers this collection alone."""
    errand: Errand | None = None
    report: Report | None = None
    """Of a job that has completed."""
    priority: Priority
    state: State
    phase: Phase | None = None
    waiting_for: Wait | None = None
    resume_at: float | None = None
    attempt: int = 1
    queued_at: float
    started_at: float | None = None
    finished_at: float | None = None
    busy_s: float = 0.0
    done: int = 0
    """Items downloaded, sent, changed or removed so far."""
    total: int = 0
    """`done` plus the work known to be left. It grows while collections are listed."""
    failed: int = 0
    """Items listed as problems, and not dismissed."""
    downloaded_bytes: int = 0
    finish_at: float | None = None
    """When a download should end, at its present rate and within the daily budgets."""
    error: Fault | None = None
    """Why it failed, or why it waits."""


class Problem(Struct, frozen=True, kw_only=True):
    """An item, or a whole collection if `item` is empty, that is not copied or not sent."""

    id: str
    account: str
    service: str
    collection: str
    item: str
    cause: Wording
    retry_at: float
    sending: bool = False
    """It is a local change that the service does not have."""
    dismissed: bool = False
    """It is still counted and tried, but needs no attention for as long as `mark` stays."""
    mark: str = ""
    """It changes when the item or the cause does."""


Keep = Literal["local", "remote", "both"]


class Conflict(Struct, frozen=True, kw_only=True):
    """A question that waits for `resolve`, or word of one that the account's rule has settled."""

    id: str
    """It changes when either side does, so an answer never applies to what was not seen."""
    account: str = ""
    service: str = ""
    kind: Literal["edited", "deleted", "brake"]
    """Edited on both sides; edited here and deleted there; or a mass change that needs a yes."""
    path: str
    """In the copy. For a mass change, the folder that is hit most."""
    message: Wording
    """What happened, in whole sentences."""
    choices: tuple[Keep, ...] = ()
    """Empty once settled. For a mass change, local sends the changes and remote undoes them."""
    local_file: str | None = None
    """Where this computer's version is now, if it has one: a whole path, as is `remote_file`."""
    remote_file: str | None = None
    examples: tuple[str, ...] = ()
    """Some of the paths in a mass change."""
    settled_at: float | None = None


class Intent(StrEnum):
    DOWNLOAD = "download"
    ARRANGE = "arrange"
    """A local file is renamed or moved."""
    RETIRE = "retire"
    """A local file moves to Removed/."""
    UPLOAD = "upload"
    OVERWRITE = "overwrite"
    RETAG = "retag"
    MOVE = "move"
    MAKE_FOLDER = "make-folder"
    TRASH = "trash"
    CONFLICT = "conflict"
    """Changed on both sides. The sync merges it if it can, and otherwise follows the rule."""
    REFUSED = "refused"


class PlannedChange(Struct, frozen=True):
    intent: Intent
    path: str
    """In the copy. For mail that is not downloaded yet, its folder."""
    detail: Wording = ""


class Preview(Struct, frozen=True, kw_only=True):
    """What a sync of one source would do now."""

    account: str = ""
    service: str = ""
    counts: dict[Intent, int] = {}
    changes: list[PlannedChange] = []
    """The first 200 of each intent."""
    braked: int = 0
    """How many of the changes would wait for a yes."""


class Stats(Struct, frozen=True, kw_only=True):
    syncs: int = 0
    succeeded: int = 0
    failed: int = 0
    items_synced: int = 0
    items_failed: int = 0
    downloaded_bytes: int = 0
    busy_s: float = 0.0
    accounts: int = 0
    active_tasks: int = 0
    queued_tasks: int = 0


Cause = Literal["error", "failures", "lag", "budget", "conflict", "review", "login"]


class Alert(Struct, frozen=True):
    cause: Cause
    account: str
    """Empty for a project's budget, and for trouble with the settings or a domain."""
    message: Wording


class Overview(Struct, frozen=True, kw_only=True):
    paused: bool = False
    auto_sync: bool = True
    scheduling: bool = True
    """False for an engine that only lives as long as one command."""
    workers: int | None = None
    """How many are running, if the profile is a fleet's."""
    config_error: Fault | None = None
    """config.yaml is broken; the last good settings stay in force."""
    domain_faults: dict[str, Fault] = {}
    """By domain, why its users cannot be listed."""
    stats: Stats = Stats()
    index_left: int = 0
    """Files that wait to become searchable."""
    held_for_metered: bool = False
    """Only what the person asks for runs."""
    app: App = App()
    alerts: tuple[Alert, ...] = ()
    """Up to 100 that this engine has announced, while they stand."""

    @property
    def faults(self) -> list[Fault]:
        """All that belong to no account."""
        return list(filter(None, (self.config_error, *self.domain_faults.values())))


class Check(Struct, frozen=True):
    """One finding of `doctor`. With neither a fault nor a note, all is well."""

    area: Wording
    account: str = ""
    fault: Fault | None = None
    note: Wording = ""


class SignIn(Struct, frozen=True):
    """A sign-in that has begun. Nothing is sent or saved until it is finished."""

    id: str
    url: str = ""
    """Where to send the person, if it goes through the browser."""
    password_for: Wording = ""
    """The server, in words, if finishing it takes a password."""
    if_blocked: tuple[Wording, ...] = ()
    """What to do if the browser refuses, likeliest first. Such a page often never comes back."""
    for_admin: tuple[Wording, ...] = ()
    """The lines of a request to send to an administrator, unless the account is personal."""
    advice: Wording = ""
    """Which password the server wants, and what else to know before going on."""


class Offer(Struct, frozen=True, kw_only=True):
    """A further account that the login of a mail account will do for."""

    kind: str
    what: Wording
    """What it copies, as in "calendars and contacts"."""
    suffix: Wording
    """For its name and its folder, after those of the mail account."""
    server: Wording
    options: dict[str, str]
    """For `begin_add`."""
    hosts: tuple[str, ...] = ()
    """Those that no preset names. Show them, and only then give them as `allowed_hosts`."""
    note: Wording = ""


class MailServer(Struct, frozen=True, kw_only=True):
    """What a look-up found for an address."""

    host: str
    port: int
    security: Security = "tls"
    user: str
    found_in: Wording
    """In words, such as "the domain's DNS records"."""
    bundled: bool = False
    """It comes from the presets alone, so nobody on the network had a say in it."""
    microsoft: bool = False
    """It takes no password, only Microsoft's sign-in."""
    self_signed: bool = False
    """It is a bridge on this computer, with a certificate of its own making."""
    help: Wording = ""
    """Which password it wants, and what else to know."""


class Folder(Struct, frozen=True):
    name: str
    """With / between its levels. No other has it."""
    selected: bool


class NamedFolder(Folder, frozen=True):
    """A book or calendar, whose name may change."""

    id: str
    address: str = ""
    """A book's OWNER/SLUG."""


class Update(Struct, frozen=True, kw_only=True):
    """What changed since the last update. The first one holds everything."""

    overview: Overview
    accounts: list[AccountStatus] = []
    dropped_accounts: list[str] = []
    tasks: list[TaskStatus] = []
    """A finished task leaves the queue and heads the history."""
    history: list[TaskStatus] | None = None
    """Replaces the whole history, newest first."""
    history_size: int = 1000


class Snapshot:
    """The engine's state, as the sum of its updates."""

    def __init__(self) -> None:
        self.overview = Overview()
        self.accounts: dict[str, AccountStatus] = {}
        self.queue: dict[int, TaskStatus] = {}
        self.history: list[TaskStatus] = []
        """Newest first."""

    def apply(self, update: Update) -> None:
        self.overview = update.overview
        for name in update.dropped_accounts:
            self.accounts.pop(name, None)
        self.accounts.update((account.name, account) for account in update.accounts)
        for task in update.tasks:
            if task.state.finished:
                self.queue.pop(task.id, None)
                self.history.insert(0, task)
            else:
                self.queue[task.id] = task
        if update.history is not None:
            self.history = list(update.history)
        del self.history[update.history_size :]


def conflict_order(conflict: Conflict) -> float:
    """A sort key: those that wait, and then those that were settled, newest first."""
    return -(conflict.settled_at or float("inf"))


def queue_order(task: TaskStatus) -> tuple[int, int, float]:
    """A sort key for showing the queue: running first, then by priority and age."""
    return _SHOWN.index(task.state), -task.priority.level, task.queued_at


_SHOWN = (State.RUNNING, State.QUEUED, State.WAITING, State.PAUSED)

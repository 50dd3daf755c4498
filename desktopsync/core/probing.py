"""What `doctor --probe` reports, and how a connector adds the assumptions that are its own."""

from collections.abc import Callable, Sequence
from enum import Enum, StrEnum, auto
from typing import Protocol, runtime_checkable

from msgspec import Struct

from desktopsync.core.messages import Wording, msg
from desktopsync.core.model import Collection, Cursor, Entry, Fetched
from desktopsync.core.source import Sink

ITEM_NAME = "DesktopSync probe"
"""Eight random letters and digits follow it."""


class Verdict(StrEnum):
    HELD = "held"
    FAILED = "failed"
    NOT_CHECKED = "not checked"


class ProbeRow(Struct, frozen=True):
    service: str
    id: str
    assumption: Wording
    verdict: Verdict
    needed: bool
    """If not, syncs are right without it, though perhaps slower."""
    note: Wording = ""


class Leftover(Struct, frozen=True):
    """An item of the probe's own that is, or may be, still on the service."""

    service: str
    name: str


class ProbeReport(Struct, frozen=True):
    """It holds no name, address or text of the person's or the server's."""

    version: str
    provider: str
    write: bool
    rows: list[ProbeRow]
    left: list[Leftover]
    read_only: list[str]
    """The services that were to be written to, and that the login may only read."""
    stopped: list[str]
    """The services where a login, a quota or the network ended it early."""

    @property
    def ok(self) -> bool:
        failed = any(row.needed and row.verdict is Verdict.FAILED for row in self.rows)
        return not (failed or self.left or self.read_only or self.stopped)


class Untrue(Exception):
    """A check raises it. Like NotChecked, it may be given a note that holds nothing private."""


class NotChecked(Exception):
    """A check raises it, with the reason."""


def expect(condition: object, note: str = "") -> None:
    if not condition:
        raise Untrue(note)


class Stage(Enum):
    """In the order in which they come. All but the first need the person's yes to writing."""

    READ = auto()
    READY = auto()
    """Just before the probe's own item is made."""
    MADE = auto()
    CHANGED = auto()
    TRASHED = auto()


class Assumption(Struct, frozen=True):
    id: str
    text: str
    check: Callable[[], str | None]
    """It may return a note. A SyncError counts as Untrue, unless it is about a login or quota."""
    stage: Stage = Stage.READ
    needed: bool = True
    costly: bool = False
    """It is left out on a plan with few calls a day."""


class Trial:
    """What the general checks have found so far. Asking for what is missing raises NotChecked."""

    def __init__(self, sink: Sink, mark: str) -> None:
        self.sink, self.mark = sink, mark
        """The mark is in the name and the text of the probe's item, and in no other."""
        self.collections: list[Collection] = []
        self.chosen: Collection | None = None
        self.entries: dict[str, Entry] = {}
        """Of the chosen collection, as they were first listed."""
        self.whole = False
        self.fetched: tuple[Fetched, bytes] | None = None
        self.own: Entry | None = None
        """A check that gives it a new version puts that here."""
        self.own_text = b""
        """As it was first sent."""
        self.edited = False

    @property
    def collection(self) -> Collection:
        if not self.chosen:
            raise NotChecked(msg("There was no folder, calendar or book to try it on."))
        return self.chosen

    @property
    def sample(self) -> tuple[Fetched, bytes]:
        """One of the person's items, with its content. It must not be changed."""
        if not self.fetched:
            raise NotChecked(msg("No item was downloaded to try it on."))
        return self.fetched

    @property
    def item(self) -> Entry:
        """The probe's own, which alone may be changed."""
        if not self.own:
            raise NotChecked(msg("The probe's own item was not made."))
        return self.own


class Probe:
    """A service's own part of a probe. Every method is optional."""

    provider = ""
    """Its well-known name, where one connector serves many. Never a host's."""
    omits: frozenset[str] = frozenset()
    """The ids of general checks that do not fit the service."""
    lags = False
    """The service says that its lists may run minutes behind."""
    write_calls = 1
    """How many calls the writing takes. It begins only if the budget has them."""

    def __init__(self, trial: Trial) -> None:
        self.trial = trial

    def assumptions(self) -> Sequence[Assumption]:
        """In each stage, they come after the general ones. Does no I/O."""
        return ()

    def ranked(self, collections: list[Collection]) -> list[Collection]:
        """Those that may be tried, the best first."""
        return [each for each in collections if not each.bin]

    def suits(self, entry: Entry) -> bool:
        """Whether it is cheap to download, and comes with the same bytes each time."""
        return True

    def skip_listing(self, cursor: Cursor) -> Cursor | None:
        """From the cursor of an unfinished snapshot, one that reports only later changes."""
        return None

    def check_writing(self) -> None:
        """Raises NotChecked if an item would disturb others, or could not be trashed again."""

    def close(self) -> None:
        """Of connections that it has beside the source's."""


@runtime_checkable
class HasProbe(Protocol):
    """A source of which more is assumed than the contract in `core/source.py` says."""

    def probe(self, trial: Trial) -> Probe:
        """Does no I/O."""

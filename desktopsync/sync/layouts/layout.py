"""What a sync asks of the way in which a copy is arranged on the disk."""

from abc import ABC, abstractmethod
from collections.abc import Iterable

from desktopsync.core.change_log import Filed
from desktopsync.core.model import Collection, Fetched
from desktopsync.core.plan import Step
from desktopsync.core.source import Source
from desktopsync.core.status import Conflict
from desktopsync.mirror.folder import REMOVED
from desktopsync.state.rows import Hold, Item, ProblemRow, Remaining
from desktopsync.sync.changes.filing import Filing
from desktopsync.sync.layouts.only_copies import OnlyCopyRecord
from desktopsync.sync.layouts.workspace import SCANNED, Workspace

GUARD_QUESTIONS = "brakes"
CONFIRMING_S = 60
"""How long one sync or verify spends on confirming imports. The next one goes on with it."""
SENDING = "sending"


class Layout(ABC):
    def __init__(self, workspace: Workspace, only_copies: OnlyCopyRecord) -> None:
        self._workspace = workspace
        self._store = workspace.store
        self.only_copies = only_copies

    @property
    @abstractmethod
    def poll_s(self) -> float:
        """How often a long download stops to look for changes."""

    def selects(self, collection: Collection) -> bool:
        return self._workspace.choice.selects(collection.name)

    def use(self, collections: dict[int, Collection]) -> None:
        self._workspace.collections = collections
        self._workspace.selected = [key for key, c in collections.items() if self.selects(c)]

    def folder_names(self) -> Iterable[str]:
        """All that the account's settings could choose from."""
        return (collection.name for collection in self._workspace.collections.values())

    def process_listing(self) -> bool:
        """Work out what a finished listing implies. False if more must be listed first."""
        return True

    def scan(self, *, thorough: bool) -> bool:
        """Bring the local view up to date. Unless `thorough`, untouched directories are skipped.

        Returns whether what it did not find is surely absent: no file came or went meanwhile.
        """
        with self._store.transaction():
            if self._store.facts.put(SENDING, self._workspace.sending):
                self._start_afresh()
        rebuilding = self._workspace.is_unscanned()
        if not (at_rest := self._scan(thorough=thorough, rebuilding=rebuilding)):
            self._workspace.request_rescan()
        if rebuilding:
            with self._store.transaction():
                self._store.outgoing.hold(self._store.outgoing.newcomers(), Hold.FOUND)
                self._store.facts.put(SCANNED, True)
        return at_rest

    def scan_without_listing(self) -> None:  # noqa: B027
        """As much of a scan as is safe while nothing is known of the service's collections."""

    def _start_afresh(self) -> None:
        self._store.outgoing.start_afresh(sending=self._workspace.sending is not None)
        self._store.facts.put(GUARD_QUESTIONS, None)

    @abstractmethod
    def _scan(self, *, thorough: bool, rebuilding: bool) -> bool:
        """While `rebuilding`, a file that the service lacks may well have been deleted there."""

    @abstractmethod
    def step(self, item: Item) -> Step:
        """What the planner says."""

    def shown_path(self, item: Item) -> str:
        """Its file, or what best stands for one that it lacks."""
        return item.shown

    def is_own_work(self, item: Item, digest: bytes | None) -> bool:
        """Whether a file with this digest is the person's edit, which no repair may undo."""
        return False

    @abstractmethod
    def set_aside(self, items: list[Item]) -> None:
        """Move damaged files to Removed/, so that they are downloaded again."""

    def problems(self) -> list[ProblemRow]:
        """Local problems that are no item's."""
        return []

    def take_answers(self) -> None:  # noqa: B027
        """Let the conflicts that were answered come up again."""

    def questions(self) -> Iterable[Conflict]:
        return self._store.facts.get(GUARD_QUESTIONS, list[Conflict]) or []

    @abstractmethod
    def reuse_local_files(self, source: Source, keys: list[int]) -> None:
        """Give wanted items files that are here already."""

    @abstractmethod
    def take_back(self, source: Source, keys: list[int]) -> None:
        """Give items that are back on the service the files that they left in Removed/."""

    @abstractmethod
    def leftovers(self, filing: Filing) -> Iterable[Filed]:
        """The files that a whole pass after a loss of state has matched with nothing."""

    def check_ids(self, source: Source, keys: list[int]) -> bool:
        """Whether some ids have turned out to stand for other items. It may yield."""
        return False

    def check_touched_ids(self, source: Source, keys: set[int]) -> tuple[set[int], bool]:
        """The collections that changes may be sent to, and whether any id was reused."""
        return keys, False

    def send_order(self, source: Source, keys: list[int]) -> bool:
        """Send edits of the items' order. Returns whether the service has to be listed again."""
        return False

    def confirm_imports(self, source: Source, keys: list[int]) -> bool:
        """Compare some imported files with downloads. Returns whether any was due."""
        return False

    def pair_imports(self, source: Source, keys: list[int]) -> bool:
        """Give wanted items imported files. False if it had to yield."""
        return True

    def check_space(self, remaining: Remaining) -> None:  # noqa: B027
        """Raise DiskError rather than begin a download that cannot fit."""

    @abstractmethod
    def receive(self, arrivals: list[tuple[Item, Fetched]]) -> int:
        """Put fetched bodies in place. Returns by how many items the copy has grown."""

    @abstractmethod
    def apply(self, items: list[Item]) -> tuple[int, int]:
        """Do what these items need that takes no download. Returns the moves made and missed.

        A file that someone has just renamed is missed, and left for the next scan to find.
        """

    @abstractmethod
    def tidy(self) -> None:
        """At the end of a whole pass."""

    @abstractmethod
    def write_derived(self) -> None:
        """Bring the plain file that describes the others up to date, if it is behind."""

    def recover(self) -> None:
        self.only_copies.recover()
        if not self._workspace.read_only:
            self._workspace.changes.open(self._workspace.context.review_above)
            self._workspace.executor.recover()
        self._workspace.staging.clear()

    def forget_emptied(self, *, thorough: bool) -> None:
        """Stop counting the size of what is gone from Removed/."""
        if thorough:
            self.only_copies.note_full_scan()
            self._workspace.changes.tally.forget()
        if thorough or not self._workspace.executor.exists(REMOVED):
            self._store.removed.keep_only(self._workspace.executor.exists)

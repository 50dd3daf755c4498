"""One source's copy while a slice has it open. Each format on disk is a subclass."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import TYPE_CHECKING

from msgspec.structs import replace

from desktopsync.core import registry
from desktopsync.core.errors import ItemRejected, Transient
from desktopsync.core.model import Collection, Fetched
from desktopsync.core.plan import Step
from desktopsync.core.source import Source
from desktopsync.core.status import Conflict
from desktopsync.mirror.disk import stamp_of
from desktopsync.mirror.folder import REMOVED, AccountFolder
from desktopsync.mirror.staging import Staging
from desktopsync.state.outgoing import FOUND
from desktopsync.state.rows import Item, Move, ProblemRow, Remaining
from desktopsync.state.store import Store
from desktopsync.sync.context import SyncContext, retry_delay_s
from desktopsync.sync.layouts.executor import Executor
from desktopsync.sync.layouts.only_copies import Record

if TYPE_CHECKING:
    from desktopsync.sync.layouts.sender import Sender

BRAKES = "brakes"
CONFIRMING_S = 60
"""How long one sync or verify spends on confirming imports. The next one goes on with it."""
_SENDING, _SCANNED = "sending", "scanned"
_LATEST_TIME = 2**32 - 1


class Copy(ABC):
    parts: tuple[str, ...] = ()

    def __init__(
        self, folder: AccountFolder, service: str, store: Store, context: SyncContext
    ) -> None:
        self.folder, self.store, self.context = folder, store, context
        self.service, self.name = service, f"{folder.identity}/{service}"
        self.spec = registry.services()[service]
        self.content, self.top = self.spec.content, self.spec.content.value
        self.read_only = store.path.parent != folder.private
        """The state is a scratch copy, since nothing can be written to the account's folder."""
        self.root, self.disk = str(folder.root), folder.disk
        self.staging = Staging(folder, service, store.path.parent)
        self.only_copies = Record(self)
        self.executor = Executor(folder, store, self.parts, self.only_copies.write)
        self.collections: dict[int, Collection] = {}
        self.selected: list[int] = []
        self.sending, self.choice = context.sending, context.choice
        self.unsettled_until: float | None = None
        """When, by the disk's clock, another scan is worth making."""

    @property
    @abstractmethod
    def poll_s(self) -> float:
        """How often a long download stops to look for changes."""

    def selects(self, collection: Collection) -> bool:
        return self.choice.selects(collection.name)

    def use(self, collections: dict[int, Collection]) -> None:
        self.collections = collections
        self.selected = [key for key, c in collections.items() if self.selects(c)]

    def folder_names(self) -> Iterable[str]:
        """All that the account's settings could choose from."""
        return (collection.name for collection in self.collections.values())

    def digest_listing(self) -> bool:
        """Work out what a finished listing implies. False if more must be listed first."""
        return True

    def scan(self, *, thorough: bool) -> bool:
        """Bring the local view up to date. Unless `thorough`, untouched directories are skipped.

        Returns whether what it did not find is surely absent: no file came or went meanwhile.
        """
        with self.store.transaction():
            if self.store.memos.put(_SENDING, self.sending):
                self._start_afresh()
        rebuilding = self.is_unscanned()
        if not (at_rest := self._scan(thorough=thorough, rebuilding=rebuilding)):
            self.look_again()
        if rebuilding:
            with self.store.transaction():
                self.store.outgoing.set(self.store.outgoing.newcomers(), held=FOUND)
                self.store.memos.put(_SCANNED, True)
        return at_rest

    def scan_without_listing(self) -> None:  # noqa: B027
        """As much of a scan as is safe while nothing is known of the service's collections."""

    def is_unscanned(self) -> bool:
        """Whether the state is new, and may know less than the files."""
        return not self.store.memos.get(_SCANNED, bool)

    def _start_afresh(self) -> None:
        self.store.outgoing.start_afresh(sending=self.sending is not None)
        self.store.memos.put(BRAKES, None)

    @abstractmethod
    def _scan(self, *, thorough: bool, rebuilding: bool) -> bool:
        """While `rebuilding`, a file that the service lacks may well have been deleted there."""

    def look_again(self, when: float = 0) -> None:
        """Something on the disk is not as the local view has it, or not at rest before `when`."""
        self.unsettled_until = min(
            when, when if self.unsettled_until is None else self.unsettled_until
        )

    @abstractmethod
    def step(self, item: Item) -> Step:
        """What the planner says."""

    @abstractmethod
    def sender(self) -> "Sender": ...

    def whereabouts(self, item: Item) -> str:
        """Its file, or what best stands for one that it lacks."""
        return item.shown

    def title(self, path: str) -> str:
        """What a person knows the file by, if that is not its name."""
        return ""

    def imported_files(self) -> Iterable[str]:
        """The paths of imports that are no items."""
        return ()

    def is_own_work(self, item: Item, digest: bytes | None) -> bool:
        """Whether a file with this digest is the person's edit, which no repair may undo."""
        return False

    @abstractmethod
    def set_aside(self, items: list[Item]) -> None:
        """Move damaged files to Removed/, so that they are downloaded again."""

    def complaints(self) -> list[ProblemRow]:
        """Local problems that are no item's."""
        return []

    def take_answers(self) -> None:  # noqa: B027
        """Let the conflicts that were answered come up again."""

    def questions(self) -> Iterable[Conflict]:
        return self.store.memos.get(BRAKES, list[Conflict]) or []

    @abstractmethod
    def spare_downloads(self, source: Source, keys: list[int]) -> None:
        """Give wanted items files that are here already."""

    def check_ids(self, source: Source, keys: list[int]) -> bool:
        """Whether some ids have turned out to stand for other items. It may give way."""
        return False

    def check_touched_ids(self, source: Source, keys: set[int]) -> tuple[set[int], bool]:
        """The collections that changes may be sent to, and whether any id was reused."""
        return keys, False

    def confirm_imports(self, source: Source, keys: list[int]) -> bool:
        """Compare some imported files with downloads. Returns whether any was due."""
        return False

    def pair_imports(self, source: Source, keys: list[int]) -> bool:
        """Give wanted items imported files. False if it had to give way."""
        return True

    def check_space(self, remaining: Remaining) -> None:  # noqa: B027
        """Raise DiskError rather than begin a download that cannot fit."""

    @abstractmethod
    def receive(self, source: Source, arrivals: list[tuple[Item, Fetched]]) -> int:
        """Put fetched bodies in place. Returns by how many items the copy has grown."""

    @abstractmethod
    def settle(self, items: list[Item]) -> tuple[int, int]:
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
        if not self.read_only:
            self.executor.recover()
        self.staging.clear()

    def forget_emptied(self, *, thorough: bool) -> None:
        """Stop counting the size of what is gone from Removed/."""
        if thorough:
            self.only_copies.note_full_scan()
        if thorough or not self.executor.exists(REMOVED):
            self.store.removed.keep_only(self.executor.exists)

    def postpone(self, item: Item, error: ItemRejected | Transient) -> None:
        settings = self.context.settings
        retry, attempts = settings.retry, item.attempts + 1
        if isinstance(error, ItemRejected):
            attempts, delay_s = max(attempts, retry.request_tries), retry.problem_delay_s
        elif attempts < retry.request_tries:
            delay_s = retry_delay_s(attempts, retry)
        else:
            doubled_s = settings.sync.interval_s * 2.0 ** min(attempts - retry.request_tries, 60)
            delay_s = min(retry.problem_delay_s, doubled_s)
        self.store.postpone(item, attempts, self.context.clock.now() + delay_s, str(error))

    def retirement(self, item: Item) -> Move:
        """It has a stamp if nobody has written to the file, so that its digest should hold."""
        origin, size, stamp = item.path, 0, None
        with suppress(OSError):
            size = (stat := os.lstat(f"{self.root}/{origin}")).st_size
            stamp = item.stamp if (item.stamp, item.edited) == (stamp_of(stat), None) else None
        removed, name = f"{REMOVED}/{item.directory}", item.name or ""
        move = Move(item.collection, item.id, origin, removed, name, item.digest)
        return replace(move, tags=item.base_tags or "", size=size, stamp=stamp)

    def set_time(self, path: str, when: float) -> int:
        seconds = min(max(0, int(when)), _LATEST_TIME)
        with suppress(FileNotFoundError):  # the rename will find that out
            os.utime(f"{self.root}/{path}", (seconds, seconds))
        return seconds

    def file_time(self, path: str) -> int:
        with suppress(OSError):  # the rename will find that out
            return min(max(0, int(os.stat(f"{self.root}/{path}").st_mtime)), _LATEST_TIME)
        return 0

    def write_file(self, whole_path: str, lines: Iterator[bytes]) -> None:
        chunks = iter(lambda: b"".join(islice(lines, 1000)), b"")
        self.disk.replace(whole_path, self.staging.new_path(), chunks)

    def replace_derived(self, path: str, lines: Iterator[bytes]) -> None:
        self.write_file(f"{self.root}/{path}", lines)
        self.store.set_stale(False)

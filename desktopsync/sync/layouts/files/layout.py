"""A tree of ordinary files."""

import os
import shutil
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain

import msgspec

from desktopsync.core.accounts import DriveOptions
from desktopsync.core.change_log import Filed
from desktopsync.core.errors import DiskError
from desktopsync.core.merge import LARGEST_TEXT
from desktopsync.core.messages import msg
from desktopsync.core.model import Collection, Fetched
from desktopsync.core.plan import Action, Step
from desktopsync.core.registry import Content
from desktopsync.core.source import Source
from desktopsync.core.status import Conflict
from desktopsync.mirror.folder import NAMES_FILE
from desktopsync.mirror.names import folded
from desktopsync.state.rows import NO_VERSION, Item, ProblemRow, Remaining
from desktopsync.sync.changes.filing import Filing
from desktopsync.sync.layouts.files.arrivals import FileArrivals
from desktopsync.sync.layouts.files.backups import has_size_and_time
from desktopsync.sync.layouts.files.clearing import PathClearer, carried
from desktopsync.sync.layouts.files.conflicts import Conflicts
from desktopsync.sync.layouts.files.dropped import dropped_meaning
from desktopsync.sync.layouts.files.folders import FolderMap
from desktopsync.sync.layouts.files.identity import by_identity
from desktopsync.sync.layouts.files.imported import pair_imports
from desktopsync.sync.layouts.files.leftovers import leftovers
from desktopsync.sync.layouts.files.notes import drop_notes, write_notes
from desktopsync.sync.layouts.files.places import ROOT
from desktopsync.sync.layouts.files.scan import UNREAD, Scan, scan_names
from desktopsync.sync.layouts.files.tidy import cap_removed, tidy_directories
from desktopsync.sync.layouts.files.views import FileViews
from desktopsync.sync.layouts.layout import Layout
from desktopsync.sync.layouts.only_copies import OnlyCopyRecord
from desktopsync.sync.layouts.pairing import BY_CONTENT, BY_PLACE, BY_STAMP, Matcher
from desktopsync.sync.layouts.workspace import Workspace
from desktopsync.sync.pins import resolved
from desktopsync.text import words

_SPARE_BYTES = 50_000_000


class FileLayout(Layout):
    follows_files = False
    """An item goes with its file when that is renamed and another takes its name. Otherwise it
    stays with the name, as when an editor keeps the old file as a backup."""

    def __init__(
        self,
        workspace: Workspace,
        only_copies: OnlyCopyRecord,
        folders: FolderMap,
        views: FileViews,
        clearer: PathClearer,
        conflicts: Conflicts,
        arrivals: FileArrivals,
    ) -> None:
        super().__init__(workspace, only_copies)
        self.folders = folders
        self._views = views
        self._clearer = clearer
        self._conflicts = conflicts
        self._arrivals = arrivals

    @property
    def poll_s(self) -> float:
        return (
            self._workspace.context.settings.sync.interval_s
        )  # each look breaks off the large downloads

    def selects(self, collection: Collection) -> bool:
        return self.folders.selects(collection)

    def use(self, collections: dict[int, Collection]) -> None:
        self._workspace.choice = resolved(
            self._workspace.context.choice,
            collections.values(),
            self._workspace.folder,
            self._workspace.service,
        )
        super().use(collections)
        self.folders.roots = self.folders.find_roots(collections)

    def folder_names(self) -> Iterator[str]:
        return chain(super().folder_names(), self.folders.names())

    def process_listing(self) -> bool:
        return self.folders.process_listing()

    def _start_afresh(self) -> None:
        super()._start_afresh()
        self._store.facts.put(UNREAD, None)
        if self._conflicts.keeps_bases:
            self._store.local.forget_stamps(LARGEST_TEXT)
        self.process_listing()

    def _scan(self, *, thorough: bool, rebuilding: bool) -> bool:
        if self._workspace.sending:
            scan = Scan(
                self._workspace, self.folders, self._conflicts, follows_files=self.follows_files
            )
            return scan.run(self._matchers())
        scan_names(self._workspace, self.folders, thorough=thorough)
        return True

    def _matchers(self) -> list[Matcher]:
        """The surest first."""
        return [BY_STAMP, BY_PLACE, BY_CONTENT, self._by_identity]

    def _by_identity(self, newcomers: list[Item], lost: list[Item]) -> Iterator[tuple[Item, Item]]:
        """Not into another drive: the edit would reach the old one's members before the move."""
        for newcomer, item in by_identity(self._workspace.root, newcomers, lost):
            home = self.folders.nearest_home(newcomer.directory)
            was = self._workspace.collections.get(item.collection)
            if home and was and (was.extension or home.key == item.collection):
                yield newcomer, item

    def step(self, item: Item) -> Step:
        return self._views.step(item)

    def is_own_work(self, item: Item, digest: bytes | None) -> bool:
        """Damage changes neither a file's size nor its time."""
        if digest in (None, item.digest):
            return False
        if digest == item.edited:
            return self._store.outgoing.suspects.reason(item) != "damage"
        with suppress(OSError):
            return not has_size_and_time(item.stamp, os.lstat(self._workspace.at(item.path)))
        return False

    def set_aside(self, items: list[Item]) -> None:
        self._clearer.set_aside(items)

    def problems(self) -> list[ProblemRow]:
        unread: list[ProblemRow] = self._store.facts.get(UNREAD, list[ProblemRow]) or []
        return [*unread, *self._withheld(), *dropped_meaning(self._workspace)]

    def _withheld(self) -> Iterator[ProblemRow]:
        workspace = self._workspace
        tops = [key for key in workspace.selected if not workspace.collections[key].name]
        for name, said in workspace.choice.withheld().items():
            if any(self._store.files.is_taken(key, ROOT, folded(name)) for key in tops):
                yield ProblemRow(name, "", said, harmless=True)

    def take_answers(self) -> None:
        self._conflicts.take_answers()

    def questions(self) -> Iterable[Conflict]:
        return chain(super().questions(), self._conflicts.waiting())

    def reuse_local_files(self, source: Source, keys: list[int]) -> None:
        self._arrivals.reuse_local_files(keys)

    def take_back(self, source: Source, keys: list[int]) -> None:
        self._arrivals.take_back(keys)

    def leftovers(self, filing: Filing) -> Iterator[Filed]:
        return leftovers(self._workspace, self.folders, filing)

    def check_space(self, remaining: Remaining) -> None:
        needed = remaining.size - self._workspace.staging.parts_size()
        free = shutil.disk_usage(self._workspace.root).free
        if remaining.size and needed + _SPARE_BYTES > free:
            top = self._workspace.top
            root = self._workspace.root
            raise DiskError(
                msg(
                    "{top} needs {needed}, and the disk that holds {root} has {free} free.",
                    top=top,
                    needed=words.size(needed + _SPARE_BYTES),
                    root=root,
                    free=words.size(free),
                ),
                remedy=msg("Free some space, or choose fewer folders. Nothing is lost."),
            )

    def receive(self, arrivals: list[tuple[Item, Fetched]]) -> int:
        return self._arrivals.receive(arrivals)

    def apply(self, items: list[Item]) -> tuple[int, int]:
        steps: dict[Action, list[Item]] = defaultdict(list)
        for item in items:
            steps[self.step(item).action].append(item)
        if back := [item for item in steps[Action.REPLACE] if item.base_version is None]:
            # They had aged out. A download shows whether they are still the same.
            self.only_copies.strike(item.path for item in back)
            self._store.outgoing.set(back, base_version=NO_VERSION)
        steps[Action.RETIRE] = self._keep_aged_out(steps[Action.RETIRE])
        with self._store.transaction():
            self._workspace.changes.note_forgotten(steps[Action.FORGET])
            self._store.forget(steps[Action.FORGET])
        losers = self._conflicts.outlive(steps[Action.RECONCILE])
        made, missed = self._clearer.retire(steps[Action.RETIRE] + losers)
        for folder in (item for item in steps[Action.ARRANGE] if not item.name):
            stays = self._views.stays(folder)
            made = made + 1
            self._store.outgoing.set([folder], base_spot=folder.spot, moved=stays)
            self._store.files.unplace([folder])
        moving = [item for item in steps[Action.ARRANGE] if item.name]
        targets = [target for item in moving if (target := self._views.target(item)) != item.path]
        if self._clearer.clear(map(os.path.dirname, targets), targets):
            moving = [now for now in map(self._store.reread, moving) if now.name]
        moves = [
            carried(item, self._views.target(item), moved=self._views.stays(item))
            for item in moving
        ]
        done = len(self._workspace.executor.commit(moves, stale=True))
        return made + done, missed + len(moves) - done

    def _keep_aged_out(self, leaving: list[Item]) -> list[Item]:
        """Returns the others."""
        if not (leaving and any(each.window for each in self._workspace.collections.values())):
            return leaving
        from desktopsync.sync.layouts.files.aged_out import aged_out  # it loads icalendar

        kept = aged_out(self._workspace, leaving)
        with self._store.transaction():
            self._workspace.changes.note_kept(list(kept), {item for item in kept if kept[item]})
            self._store.keep(list(kept))
        self._workspace.write_records()
        return [item for item in leaving if item not in kept]

    def tidy(self) -> None:
        drop_notes(self._workspace, self.folders.roots)
        tidy_directories(self._workspace, self.folders, self._clearer)
        write_notes(self._workspace, self.folders.roots)
        self._conflicts.tidy()
        if self._workspace.content is not Content.PAGES:
            pair_imports(self._workspace, self.only_copies, self._clearer)
        wanted = chain.from_iterable(
            self._store.wanted(self._workspace.selected, float("inf"), 500)
        )
        unsent = chain.from_iterable(self._store.outgoing.touched(500))
        self._workspace.staging.keep_parts(
            (item.entry() for item in wanted), ((i.id, i.edited or i.digest or b"") for i in unsent)
        )
        if (
            isinstance(choice := self._workspace.context.choice, DriveOptions)
            and choice.removed_cap_bytes
        ):
            cap_removed(self._workspace, self.only_copies, choice.removed_cap_bytes)

    def write_derived(self) -> None:
        if self._workspace.content is Content.FILES and self._store.is_stale():
            lines = (
                msgspec.json.encode({"path": path.partition("/")[2], "name": title}) + b"\n"
                for path, title in self._store.files.renamed()
            )
            self._workspace.executor.make_directories([self._workspace.top])
            self._workspace.replace_derived(f"{self._workspace.top}/{NAMES_FILE}", lines)

"""Mail, as a Maildir for each folder."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial

from desktopsync.core.change_log import Filed
from desktopsync.core.model import Collection, Fetched
from desktopsync.core.plan import Action, Step
from desktopsync.core.source import Source
from desktopsync.mirror import maildir
from desktopsync.mirror.disk import directory_stamp
from desktopsync.state.rows import Item, ProblemRow
from desktopsync.sync.changes.filing import Filing
from desktopsync.sync.layouts.layout import Layout
from desktopsync.sync.layouts.maildir.altered import altered_problems
from desktopsync.sync.layouts.maildir.arrivals import MailArrivals
from desktopsync.sync.layouts.maildir.backups import notice_backup
from desktopsync.sync.layouts.maildir.directories import Directories
from desktopsync.sync.layouts.maildir.import_pairing import ImportPairing
from desktopsync.sync.layouts.maildir.labels import LabelsFile
from desktopsync.sync.layouts.maildir.recognise import recognise
from desktopsync.sync.layouts.maildir.renames import Renames
from desktopsync.sync.layouts.maildir.resized import follow_resized
from desktopsync.sync.layouts.maildir.returns import take_back
from desktopsync.sync.layouts.maildir.reused_ids import ReusedIds
from desktopsync.sync.layouts.maildir.scan import scan
from desktopsync.sync.layouts.maildir.views import MailViews
from desktopsync.sync.layouts.only_copies import OnlyCopyRecord
from desktopsync.sync.layouts.workspace import Workspace


class MailLayout(Layout):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace, OnlyCopyRecord(workspace))
        self.directories = Directories(workspace)
        self.views = MailViews(workspace, self.directories)
        self.renames = Renames(workspace, self.directories, self.views)
        rescan = partial(self.scan, thorough=False)
        self.arrivals = MailArrivals(workspace, self.directories, self.views, self.renames, rescan)
        self._imports = ImportPairing(workspace, self.directories, self.renames, self.arrivals)
        self._labels = LabelsFile(workspace)
        self._confirmed: set[tuple[int, str]] = set()
        """The items that the server has shown, in this slice, to be what their files hold."""

    @property
    def poll_s(self) -> float:
        return self._workspace.context.settings.sync.poll_s

    def use(self, collections: dict[int, Collection]) -> None:
        super().use(collections)
        self.directories.refresh()

    def _scan(self, *, thorough: bool, rebuilding: bool) -> bool:
        before = self._times()
        scan(self._workspace, self.only_copies, thorough=thorough, rebuilding=rebuilding)
        at_rest = self._times() == before
        for key in self._store.remote.positions() if rebuilding else ():
            self._store.doubts.doubt(key)
        if rebuilding and self._store.imports.exist():
            self._labels.take_imported()
        self._labels.take_edits()
        if self._workspace.sending:
            notice_backup(self._workspace, rebuilding=rebuilding)
        return at_rest

    def scan_without_listing(self) -> None:
        self.scan(thorough=True)
        self.only_copies.enter_kept()

    def _times(self) -> dict[str, str | None]:
        """Only a two-way copy acts on an absence."""
        found = maildir.directories(self._workspace.root) if self._workspace.sending else ()
        paths = (
            f"{self._workspace.root}/{name}/{part}" for name in found for part in maildir.PARTS[:2]
        )
        return {path: directory_stamp(path) for path in paths}

    def step(self, item: Item) -> Step:
        return self.views.step(item)

    def shown_path(self, item: Item) -> str:
        if item.name or item.version is None or item.collection not in self._workspace.collections:
            return item.shown
        return f"{self.directories.home(item)}/{item.id}"

    def set_aside(self, items: list[Item]) -> None:
        self.renames.retire(items)

    def problems(self) -> list[ProblemRow]:
        chosen = {key: self._workspace.collections[key] for key in self._workspace.selected}
        return [
            *filter(None, [self._labels.take_edits()]),
            *altered_problems(self._store),
            *self._store.no_mail.problems(chosen),
        ]

    def reuse_local_files(self, source: Source, keys: list[int]) -> None:
        self._workspace.executor.make_directories(self.directories.live())
        recognise(source, self._workspace, keys, self.arrivals.inherit)
        follow_resized(source, self._workspace, keys, self.arrivals.inherit)

    def take_back(self, source: Source, keys: list[int]) -> None:
        take_back(source, self._workspace, keys, self.arrivals.inherit)

    def leftovers(self, filing: Filing) -> Iterator[Filed]:
        read = {
            key for key in self._workspace.selected if not self._store.remote.any_refused([key])
        }
        unread = self._workspace.collections.keys() - read
        items = self._store.never_agreed()
        return (filing.before(item) for item in items if item.collection not in unread)

    def check_ids(self, source: Source, keys: list[int]) -> bool:
        if not source.reuses_ids:
            for key in self._store.doubts.among(keys):
                self._store.doubts.narrow(key, None)
            return False
        ids = ReusedIds(self._workspace, source, self._confirmed)
        ids.check(keys)
        return ids.found

    def check_touched_ids(self, source: Source, keys: set[int]) -> tuple[set[int], bool]:
        if not source.reuses_ids:
            return keys, False
        ids = ReusedIds(self._workspace, source, self._confirmed)
        return ids.confirm_touched(keys), ids.found

    def confirm_imports(self, source: Source, keys: list[int]) -> bool:
        return self._imports.confirm(source, keys)

    def pair_imports(self, source: Source, keys: list[int]) -> bool:
        return not self._store.imports.exist() or self._imports.pair(source, keys)

    def receive(self, arrivals: list[tuple[Item, Fetched]]) -> int:
        return self.arrivals.receive(arrivals)

    def forget(self, items: list[Item]) -> None:
        with self._store.transaction():
            self._workspace.changes.note_forgotten(items)
            self.only_copies.note_forgotten(items)
            self._store.forget(items)

    def apply(self, items: list[Item]) -> tuple[int, int]:
        steps: dict[Action, list[tuple[Item, Step]]] = defaultdict(list)
        for item in items:
            step = self.step(item)
            steps[step.action].append((item, step))
        retiring = self.renames.drop_if_doubled([item for item, _ in steps[Action.RETIRE]])
        if gone := {(item.directory, item.digest) for item in retiring}:
            # Or a spare copy would be uploaded in its place.
            retiring += [
                i for i in self._store.outgoing.newcomers() if (i.directory, i.digest) in gone
            ]
        self.forget([item for item, _ in steps[Action.FORGET]])
        with self._store.transaction():
            self._workspace.changes.note_kept(kept := [item for item, _ in steps[Action.KEEP]])
            self._store.keep(kept)
        self._workspace.write_records()
        made = self.renames.arrange(steps[Action.ARRANGE], retiring)
        return made, len(steps[Action.ARRANGE]) + len(retiring) - made

    def tidy(self) -> None:
        self.directories.tidy()

    def write_derived(self) -> None:
        if self._labels.is_behind():
            self._workspace.executor.make_directories(self.directories.live())
            self._labels.write()

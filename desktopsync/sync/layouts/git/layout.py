"""A tree of files whose articles link to each other, and whose history is kept in Git."""

from functools import partial

from desktopsync.core.accounts import Books
from desktopsync.core.codec import importer_of
from desktopsync.core.model import Collection
from desktopsync.core.plan import Action
from desktopsync.core.source import Source
from desktopsync.state.rows import NEW, Item, ProblemRow
from desktopsync.sync.layouts.files.clearing import PathClearer
from desktopsync.sync.layouts.files.conflicts import Conflicts
from desktopsync.sync.layouts.files.layout import FileLayout
from desktopsync.sync.layouts.git.arrivals import BookArrivals
from desktopsync.sync.layouts.git.books import BookMap
from desktopsync.sync.layouts.git.conflicts import BookConflicts
from desktopsync.sync.layouts.git.history import REWOUND, BookHistory
from desktopsync.sync.layouts.git.imported import ImportedPages, imported_files
from desktopsync.sync.layouts.git.links import RELINK, PageLinks
from desktopsync.sync.layouts.git.outdated import mark_outdated
from desktopsync.sync.layouts.git.outlines import note_outlines
from desktopsync.sync.layouts.git.rearranging import Rearranging
from desktopsync.sync.layouts.git.repositories import Repositories
from desktopsync.sync.layouts.git.similarity import alike
from desktopsync.sync.layouts.git.views import BookViews
from desktopsync.sync.layouts.only_copies import OnlyCopyRecord
from desktopsync.sync.layouts.pairing import BY_CONTENT, BY_PLACE, BY_STAMP, Matcher
from desktopsync.sync.layouts.workspace import Workspace

_GIT_PROBLEMS = "git trouble"


class _InUse(Exception):
    """Takes back a scan that has found the person's uncommitted work."""


class BookLayout(FileLayout):
    follows_files = True
    folders: BookMap
    _views: BookViews
    _conflicts: BookConflicts
    _arrivals: BookArrivals

    def __init__(
        self,
        workspace: Workspace,
        books: BookMap,
        clearer: PathClearer,
        conflicts: Conflicts,
        links: PageLinks,
    ) -> None:
        only_copies = OnlyCopyRecord(workspace, partial(imported_files, workspace))
        views = BookViews(workspace, books)
        self.links = links
        self._repositories = Repositories(workspace, books, links)
        arrivals = BookArrivals(
            workspace, views, clearer, conflicts, books, links, self._repositories
        )
        super().__init__(workspace, only_copies, books, views, clearer, conflicts, arrivals)
        self._rearranging = Rearranging(workspace, books, self._repositories)
        self.imported = ImportedPages(workspace, only_copies, books, clearer, arrivals)

    def use(self, collections: dict[int, Collection]) -> None:
        super().use(collections)
        self.folders.look_for_obstacles()
        self._workspace.selected = [
            key
            for key in self._workspace.selected
            if self.folders.roots[key] not in self.folders.paused
        ]

    def _matchers(self) -> list[Matcher]:
        return [BY_STAMP, partial(alike, self._workspace), BY_PLACE, BY_CONTENT]

    def _scan(self, *, thorough: bool, rebuilding: bool) -> bool:
        checkouts = self.folders.checkouts
        self._rearranging.notice_edits()
        for key in self._workspace.selected:
            checkouts.before_scan(self.folders.roots[key])
        self.folders.look_for_obstacles()
        self.folders.forget_own_files()
        try:
            with self._store.transaction():
                at_rest = super()._scan(thorough=thorough, rebuilding=rebuilding)
                books = checkouts.touched_books() & {*self.folders.roots.values()}
                if in_use := set(filter(checkouts.is_in_use, filter(self.folders.enters, books))):
                    raise _InUse
        except _InUse:
            self.folders.set_apart(in_use)
            self.folders.process_listing()
            at_rest = super()._scan(thorough=thorough, rebuilding=rebuilding)
        checkouts.after_scan(self.folders.roots)
        if self._workspace.sending:
            touched = {i.collection for items in self._store.outgoing.touched(1000) for i in items}
            self._repositories.each(
                BookHistory.notice_rewind, touched & {*self._workspace.selected}
            )
            if not touched - {NEW}:
                self._store.facts.put(REWOUND, None)
        return at_rest

    def problems(self) -> list[ProblemRow]:
        names = {
            self.folders.roots[key]: c.name
            for key, c in self._workspace.collections.items()
            if self.selects(c)
        }
        paused = [
            ProblemRow(names[root], "", why)
            for root, why in self.folders.paused.items()
            if root in names
        ]
        failed: list[ProblemRow] = self._store.facts.get(_GIT_PROBLEMS, list[ProblemRow]) or []
        return [*super().problems(), *paused, *failed, *self._rearranging.problems()]

    def send_order(self, source: Source, keys: list[int]) -> bool:
        return self._rearranging.send(source, keys)

    def reuse_local_files(self, source: Source, keys: list[int]) -> None:
        if importer := importer_of(self._workspace.service, source):
            self.imported.pair(importer, keys)

    def take_back(self, source: Source, keys: list[int]) -> None:
        """A page is fetched again, since only that tells of its attachments."""

    def apply(self, items: list[Item]) -> tuple[int, int]:
        items = [item for item in items if self.folders.enters(item.directory or item.place or "")]
        self.folders.check_open(items)
        gone = (item for item in items if item.version is None)
        edited = {item for item in gone if self._views.checked_step(item).action is Action.RELEASE}
        self._store.outgoing.drop(edited)
        self._store.facts.put(RELINK, True)
        return super().apply([item for item in items if item not in edited])

    def tidy(self) -> None:
        self.folders.look_for_obstacles()
        super().tidy()
        problems = self._repositories.each(BookHistory.catch_up)
        mark_outdated(self._workspace)
        self.links.review_front_matter()
        if self._store.facts.get(RELINK, bool):
            self._arrivals.relink()
            problems = self._repositories.each(BookHistory.catch_up)
        problems += self._repositories.each(BookHistory.drop_strays)
        problems += self._repositories.each(BookHistory.note_book)
        problems += [
            row
            for row in self._repositories.each(BookHistory.update_contents)
            if row not in problems
        ]
        note_outlines(self._workspace, self.folders.roots)
        books = self._workspace.context.choice
        if isinstance(books, Books) and (books.branches or books.remotes):
            failed = {problem.collection for problem in problems}
            problems += self._repositories.share(books, failed, self._conflicts.clashes)
        self._store.facts.put(_GIT_PROBLEMS, problems)

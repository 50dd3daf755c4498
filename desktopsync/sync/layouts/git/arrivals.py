"""Puts pages in place with their attachments, and with links that work on the disk."""

import os
from pathlib import Path

from msgspec.structs import replace

from desktopsync.core.errors import ItemRejected
from desktopsync.core.messages import msg
from desktopsync.core.model import Fetched
from desktopsync.core.plan import Action
from desktopsync.mirror.disk import digest_of
from desktopsync.state.rows import Item
from desktopsync.sync.layouts.files.arrivals import FileArrivals
from desktopsync.sync.layouts.files.clearing import PathClearer
from desktopsync.sync.layouts.files.conflicts import Conflicts
from desktopsync.sync.layouts.git.books import BookMap
from desktopsync.sync.layouts.git.history import BookHistory
from desktopsync.sync.layouts.git.links import RELINK, PageLinks
from desktopsync.sync.layouts.git.repositories import Repositories
from desktopsync.sync.layouts.git.views import BookViews
from desktopsync.sync.layouts.workspace import Workspace

_EDITED = ItemRejected(
    msg("You have edited this file, so its new version is not put in its place."),
    remedy=msg("Undo the edit or move the file away, or turn on two-way sync."),
)


class BookArrivals(FileArrivals):
    _views: BookViews

    def __init__(
        self,
        workspace: Workspace,
        views: BookViews,
        clearer: PathClearer,
        conflicts: Conflicts,
        books: BookMap,
        links: PageLinks,
        repositories: Repositories,
    ) -> None:
        super().__init__(workspace, views, clearer, conflicts)
        self._books = books
        self._links = links
        self._repositories = repositories

    def receive(self, arrivals: list[tuple[Item, Fetched]]) -> int:
        self._books.check_open([item for item, _ in arrivals])
        attached = [(item, fetched) for item, fetched in arrivals if item.owner]
        with self._store.transaction():
            articles = [pair for pair in arrivals if not pair[0].owner and self._admits(*pair)]
            # One that was missing may have come both by itself and with its article.
            attached = _once_each([*attached, *self._attach(articles)])
            articles = [(item, self._linked(item, fetched)) for item, fetched in articles]
        self.put_in_place([*attached, *articles])
        self._repositories.each(BookHistory.catch_up, {item.collection for item, _ in arrivals})
        return sum(item.name is None for item, _ in articles)

    def relink(self) -> None:
        """After moves. An edited file gets its links when it is next fetched."""
        keys = [
            key for key in self._workspace.selected if self._books.enters(self._books.roots[key])
        ]
        stale = [
            i for key in keys for i in self._store.articles.linking(key) if self._links.are_stale(i)
        ]
        changed = []
        for item in stale:
            self._workspace.context.check_halt()
            if (content := self._unedited(item)) is not None:
                linked = self._links.to_disk(item, self._links.to_service(item, content))
                if linked != content:
                    body = self._workspace.staging.stage([linked])
                    changed.append(
                        (item, Fetched(item.entry(), body, self._workspace.file_time(item.path)))
                    )
        self.put_in_place(changed)
        with self._store.transaction():
            for item in map(self._store.reread, stale):
                if item.edited is None and (content := self._unedited(item)) is not None:
                    portable = self._links.to_service(item, content)
                    self._links.to_disk(item, portable, alone=True)
            self._store.facts.put(RELINK, bool(self._books.paused))

    def _admits(self, item: Item, article: Fetched) -> bool:
        """Without two-way sync, one that would replace an uncommitted edit is thrown away."""
        if not item.name or self._views.checked_step(item).action is not Action.REFUSE:
            return True
        root = self._books.roots[item.collection]
        if BookHistory(self._workspace, item.collection, root).is_committed(item.path):
            return True
        self._workspace.postpone(item, _EDITED)
        for part in article, *article.attachments:
            if isinstance(part, Fetched):
                os.unlink(part.body.path)
        return False

    def _attach(self, articles: list[tuple[Item, Fetched]]) -> list[tuple[Item, Fetched]]:
        """Gives their attachments places. Returns those that came with their content."""
        for item, article in articles:
            entries = [p.entry if isinstance(p, Fetched) else p for p in article.attachments]
            self._store.remote.attach(item.collection, item.id, entries)
        self._books.process_listing()
        return [
            (owned, part)
            for item, article in articles
            for part in article.attachments
            if isinstance(part, Fetched)
            and (owned := self._store.item(item.collection, part.entry.id))
        ]

    def _unedited(self, item: Item) -> bytes | None:
        path = Path(self._workspace.at(item.path))
        return path.read_bytes() if digest_of(str(path)) == item.digest else None

    def _linked(self, item: Item, fetched: Fetched) -> Fetched:
        content = Path(fetched.body.path).read_bytes()
        if (linked := self._links.to_disk(item, content)) == content:
            return fetched
        os.unlink(fetched.body.path)
        return replace(fetched, body=self._workspace.staging.stage([linked]))


def _once_each(arrivals: list[tuple[Item, Fetched]]) -> list[tuple[Item, Fetched]]:
    last = {(item.collection, item.id): (item, fetched) for item, fetched in arrivals}
    for item, fetched in arrivals:
        if last[item.collection, item.id][1] is not fetched:
            os.unlink(fetched.body.path)
    return list(last.values())

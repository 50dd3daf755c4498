"""Gives a connector an article with the service's addresses in its links."""

import math
import time
from pathlib import PurePosixPath

from msgspec.structs import replace

from desktopsync.core.change import Body, Create, Pushed, Relocate
from desktopsync.core.errors import ItemRejected
from desktopsync.core.messages import msg
from desktopsync.core.plan import Send, Step
from desktopsync.mirror.names import folded
from desktopsync.state.rows import NEW, Item
from desktopsync.sync.layouts.files.clearing import PathClearer
from desktopsync.sync.layouts.files.conflicts import Conflicts
from desktopsync.sync.layouts.files.sender import FileSender
from desktopsync.sync.layouts.git.books import BookMap
from desktopsync.sync.layouts.git.checkouts import book_of, saves_rest_s
from desktopsync.sync.layouts.git.contents import RESHAPED
from desktopsync.sync.layouts.git.history import REWOUND
from desktopsync.sync.layouts.git.links import PageLinks
from desktopsync.sync.layouts.sender import NotYet, PendingChange
from desktopsync.sync.layouts.workspace import Workspace

_LARGEST_ARTICLE = 20_000_000


class BookSender(FileSender):
    _folders: BookMap

    def __init__(
        self,
        workspace: Workspace,
        books: BookMap,
        clearer: PathClearer,
        conflicts: Conflicts,
        links: PageLinks,
    ) -> None:
        super().__init__(workspace, books, clearer, conflicts)
        self._links = links
        self._unfinished: set[str] = set()
        """New pages that went up without their links to other new pages."""
        self._awaited: set[str] | None = None
        """The titles of the pages that are still to be downloaded."""

    def prepare(self, items: list[Item]) -> None:
        self._awaited = None
        self._folders.look_for_obstacles()  # files that Git has just changed are nobody's edits

    def pending(self, item: Item, send: Send, step: Step) -> PendingChange | None:
        if not self._folders.enters(item.directory):
            raise NotYet
        self._let_rest(item)
        pending = super().pending(item, send, step)
        if pending and pending.after_downloads and not self._has_namesake(item):
            pending = replace(pending, after_downloads=False)  # on a small quota they take days
        if pending and send is Send.UPDATE and item.id in self._unfinished:
            return replace(pending, harm=None)
        rewound: list[int] = self._store.facts.get(REWOUND, list[int]) or []
        return replace(pending, suspect=True) if pending and pending.key in rewound else pending

    def _let_rest(self, item: Item) -> None:
        workspace = self._workspace
        rest_s = saves_rest_s(workspace)
        if rest_s and item.name and book_of(item.directory) not in workspace.paths.apart:
            rested_at = workspace.file_time(item.path) + 1 + rest_s
            if 0 < rested_at - time.time() <= rest_s + 1:
                workspace.request_rescan(rested_at)
                raise NotYet

    def confirm(self, done: list[tuple[PendingChange, Pushed]]) -> None:
        for pending, _ in done:
            if isinstance(pending.change, Create | Relocate):
                self._store.facts.put(f"{RESHAPED} {pending.key}", True)
        super().confirm(done)

    def _has_namesake(self, item: Item) -> bool:
        """Whether a page that is yet to come may be this file, perhaps under a numbered name."""
        if self._awaited is None:
            wanted = self._store.wanted(self._workspace.selected, math.inf, 1000)
            places = (i.place for items in wanted for i in items if not (i.owner or i.name))
            self._awaited = {_stem(place) for place in places if place}
        return _stem(item.name or "") in self._awaited

    def _adopt(self, pending: PendingChange, pushed: Pushed) -> bool:
        adopted = super()._adopt(pending, pushed)
        made = self._store.item(pending.key, pushed.made or "")
        if adopted and made and pending.item.id in self._unfinished:
            self._store.outgoing.set(
                [made], digest=b"", edited=pending.item.digest, sent=made.version
            )
            self._unfinished.add(made.id)
        return adopted

    def _content(self, item: Item, digest: bytes | None) -> Body:
        body = self._body(item, digest)
        if item.owner:
            return body
        if body.size > _LARGEST_ARTICLE:
            raise ItemRejected(msg("A page may have 20 MB at most."), remedy=msg("Split it."))
        unborn: list[Item] = []
        body.stand_in(self._links.to_service(item, body.read(), unborn))
        if unborn and item.collection != NEW:
            raise NotYet
        if unborn:  # new pages may link to each other, so they cannot wait
            self._unfinished.add(item.id)
        return body


def _stem(path: str) -> str:
    return folded(PurePosixPath(path).stem).partition(" (")[0]

"""Merges pages with the service's addresses in their links, since paths change with every move."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import chain

from desktopsync.core.codec import codec_of
from desktopsync.core.errors import ItemRejected
from desktopsync.core.merge import Clash, Merged, merge_text
from desktopsync.core.model import Fetched, Staged
from desktopsync.core.status import Conflict
from desktopsync.state.rows import NEW, Item
from desktopsync.sync.layouts.files.clearing import PathClearer
from desktopsync.sync.layouts.files.conflicts import Conflicts
from desktopsync.sync.layouts.git.clashes import Clashes
from desktopsync.sync.layouts.git.links import PageLinks
from desktopsync.sync.layouts.workspace import Workspace


class BookConflicts(Conflicts):
    def __init__(self, workspace: Workspace, clearer: PathClearer, links: PageLinks) -> None:
        super().__init__(workspace, clearer)
        self._links = links
        self.clashes = Clashes(workspace, clearer, links, self.content)

    def waiting(self) -> Iterator[Conflict]:
        return chain(super().waiting(), self.clashes.questions())

    def take_answers(self) -> None:
        super().take_answers()
        self.clashes.review()

    def meet(self, item: Item, fetched: Fetched) -> Staged | None:
        if item.owner:  # an attachment is never sent, so there is nothing to ask
            return fetched.body
        body = super().meet(item, fetched)
        if not self._workspace.context.answers:
            return body
        item = self._store.reread(item)
        if not body and item.hold:
            return None
        page = self.content(self._relative(body) if body else item.path)
        if not (page and (answered := self.clashes.answered(item, page))):
            return body
        if body is fetched.body:
            self.remember(item, self._relative(body), body.digest)
        if body:
            os.unlink(body.path)
        return self._workspace.staging.stage([answered])

    def merge_commit(self, path: str, base: bytes, committed: bytes, had: bytes) -> bytes:
        """For a file that was committed without a change from the service or the remote."""
        item = self._clearer.owner(path)
        if not item or item.owner or item.collection == NEW:
            return merge_text(base, committed, had) or committed
        if base and (whole := self._merge_contents(item, base, committed, had)):
            return whole
        with suppress(ItemRejected):
            sides = [self._links.to_service(item, side) for side in (base, committed, had)]
            local, remote = (side.decode() for side in sides[1:])
            merged = codec_of(self._workspace.service).merge_around(*sides) or Merged(
                local=local, remote=remote, both=None, clashes=(Clash(local, remote),)
            )
            if merged.local != merged.remote:
                self.clashes.add(item, merged)
            return self._links.to_disk(item, merged.remote.encode())
        return committed

    def _merge_from(
        self, item: Item, bases: list[bytes], local: bytes, remote: bytes
    ) -> bytes | None:
        whole = super()._merge_from(item, bases, local, remote)
        sending = self._workspace.sending
        if whole or item.owner or not (bases and sending and sending.conflicts == "merge"):
            return whole
        with suppress(ItemRejected):
            sides = map(partial(self._links.to_service, item), (bases[0], local, remote))
            merged = codec_of(self._workspace.service).merge_around(*sides)
            if merged and merged.remote and merged.local:  # an empty page is asked about whole
                if merged.local != merged.remote:
                    self.clashes.add(item, merged)
                return self._links.to_disk(item, merged.remote.encode())
        return None

    def _merge_contents(self, item: Item, base: bytes, local: bytes, remote: bytes) -> bytes | None:
        with suppress(ItemRejected):
            sides = map(partial(self._links.to_service, item), (base, local, remote))
            if not item.owner and (merged := super()._merge_contents(item, *sides)):
                return self._links.to_disk(item, merged)
        return None

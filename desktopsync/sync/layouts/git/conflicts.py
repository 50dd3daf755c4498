"""Merges pages with the service's addresses in their links, since paths change with every move."""

from contextlib import suppress
from functools import partial

from desktopsync.core.errors import ItemRejected
from desktopsync.state.rows import Item
from desktopsync.sync.layouts.files.clearing import PathClearer
from desktopsync.sync.layouts.files.conflicts import Conflicts
from desktopsync.sync.layouts.git.links import PageLinks
from desktopsync.sync.layouts.workspace import Workspace


class BookConflicts(Conflicts):
    def __init__(self, workspace: Workspace, clearer: PathClearer, links: PageLinks) -> None:
        super().__init__(workspace, clearer)
        self._links = links

    def _merge_contents(self, item: Item, base: bytes, local: bytes, remote: bytes) -> bytes | None:
        with suppress(ItemRejected):
            sides = map(partial(self._links.to_service, item), (base, local, remote))
            if not item.owner and (merged := super()._merge_contents(item, *sides)):
                return self._links.to_disk(item, merged)
        return None

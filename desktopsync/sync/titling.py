"""A page that waits for the titles of its new and changed items. See `Source.read_titles`."""

from collections import deque

from msgspec.structs import replace

from desktopsync.core.model import UNTITLED, Entry, Page
from desktopsync.core.turns import in_turn
from desktopsync.state.store import Store


class Titling:
    """Each batch is committed as it comes, and the page last. So a new try repeats no batch."""

    def __init__(self, key: int, page: Page, store: Store, batch_size: int) -> None:
        self._key, self._page = key, page
        untitled = [entry for entry in page.entries if entry.file is UNTITLED]
        news = store.remote.unknown(key, untitled)
        self.batches = deque(news[at : at + batch_size] for at in range(0, len(news), batch_size))
        """Those that have not been asked for."""
        self.left = len(self.batches)
        self._newer: dict[str, str] = {}

    def take(self, asked: list[Entry], titled: list[Entry], store: Store) -> None:
        with in_turn(len(titled)):
            store.remote.take(self._key, Page(cursor="", entries=titled))
        listed = {entry.id: entry.version for entry in asked}
        self._newer |= {e.id: e.version for e in titled if e.version != listed[e.id]}
        self.left -= 1

    def page(self) -> Page:
        if not (newer := self._newer):
            return self._page
        entries = [
            replace(entry, version=newer[entry.id]) if entry.id in newer else entry
            for entry in self._page.entries
        ]
        return replace(self._page, entries=entries)

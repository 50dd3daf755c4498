"""One account's Yuque books as a Source."""

from collections.abc import Callable, Generator

from desktopsync.connectors.yuque.api import Api
from desktopsync.connectors.yuque.bodies import Bodies
from desktopsync.connectors.yuque.books import Books
from desktopsync.connectors.yuque.changes import Changes
from desktopsync.core.model import Collection, Cursor, Entry, Outcome, Page
from desktopsync.core.settings import YuqueAccount
from desktopsync.core.source import Sink
from desktopsync.net.quota import Meter


class YuqueSource:
    fetch_size = 1  # Yuque has no bulk read

    def __init__(
        self, name: str, account: YuqueAccount, token: Callable[[], str], meter: Meter
    ) -> None:
        self._api = Api(name, account.host, token, meter)
        self._books = Books(self._api, account)
        self._changes = Changes(self._api, self._books)
        self._bodies = Bodies(self._api)

    @property
    def lanes(self) -> int:
        return self._api.meter.lanes

    def collections(self) -> list[Collection]:
        return self._books.collections()

    def poke(self, collection_id: str) -> None:
        self._books.poke(collection_id)

    def changes(self, collection: Collection, cursor: Cursor | None) -> Page:
        return self._changes.after(collection.id, cursor)

    def fetch(
        self, collection: Collection, entries: list[Entry], sink: Sink
    ) -> Generator[Outcome, None, None]:
        for entry in entries:
            yield self._bodies.fetch(collection.id, entry, sink)

    def close(self) -> None:
        self._api.close()
        self._bodies.close()

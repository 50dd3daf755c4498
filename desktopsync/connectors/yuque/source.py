"""One account's Yuque books as a Source."""

from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from functools import cached_property, partial
from typing import TYPE_CHECKING

from desktopsync.connectors.yuque import rules
from desktopsync.connectors.yuque.api import Api, refusable
from desktopsync.connectors.yuque.bodies import Bodies
from desktopsync.connectors.yuque.books import Books
from desktopsync.connectors.yuque.changes import Changes
from desktopsync.core.accounts import YuqueAccount
from desktopsync.core.change import Change, Receipt
from desktopsync.core.errors import ItemRejected
from desktopsync.core.listed import Gap
from desktopsync.core.model import Collection, Cursor, Entry, Exported, Fetched, Outcome, Page
from desktopsync.core.source import Sink
from desktopsync.net.quota import Meter

if TYPE_CHECKING:
    from desktopsync.connectors.yuque.writes import Writes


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

    @property
    def gaps(self) -> list[Gap]:
        return self._books.gaps

    def confirm(self, collection: Collection) -> Collection | None:
        return self._books.confirm(collection)

    @property
    def unasked_since(self) -> float | None:
        return self._books.unasked_since

    def poke(self, collection_id: str) -> None:
        self._books.poke(collection_id)

    def changes(self, collection: Collection, cursor: Cursor | None) -> Page:
        read = partial(self._changes.after, collection.id, cursor)
        # A team's book that the token has no right to must not stop the person's own.
        return read() if self._books.is_own(collection) else refusable(read)

    def fetch(
        self, collection: Collection, entries: list[Entry], sink: Sink
    ) -> Generator[Outcome, None, None]:
        for entry in entries:
            yield self._bodies.fetch(collection.id, entry, sink)

    def exported(self, path: str) -> Iterator[Exported]:
        from desktopsync.connectors.yuque.lakebook import exported

        return exported(path, self._api.host)

    def from_export(self, entry: Entry, raw: bytes, sink: Sink) -> Fetched | None:
        return self._bodies.from_export(entry, raw, sink)

    def push_size(self, change: Change) -> int:
        return 1

    def check(self, collection: Collection, change: Change) -> None:
        rules.check(collection, change)

    def push(self, collection: Collection, changes: list[Change]) -> Generator[Receipt, None, None]:
        for change in changes:
            yield self._writes.push(collection.id, change)

    def merge(self, base: bytes, local: bytes, remote: bytes) -> bytes | None:
        from desktopsync.core.markdown.merge import merge_markdown

        with suppress(ItemRejected):
            if (merged := merge_markdown(*map(rules.decoded, (base, local, remote)))) is not None:
                return merged.encode()
        return None

    def close(self) -> None:
        self._api.close()
        self._bodies.close()

    @cached_property
    def _writes(self) -> "Writes":
        from desktopsync.connectors.yuque.writes import Writes

        return Writes(self._api, self._books, self._changes, self._bodies)

"""One account's Yuque books as a Source."""

from collections.abc import Callable, Generator, Iterator
from functools import cached_property, partial
from typing import TYPE_CHECKING

from desktopsync.connectors.yuque import rules
from desktopsync.connectors.yuque.api import Api, refusable
from desktopsync.connectors.yuque.bodies import Bodies
from desktopsync.connectors.yuque.books import BookList
from desktopsync.connectors.yuque.changes import Changes
from desktopsync.connectors.yuque.first_listings import FirstListings
from desktopsync.connectors.yuque.settings import YuqueAccount
from desktopsync.core.change import Change, Receipt
from desktopsync.core.chapters import Rearrangement
from desktopsync.core.errors import ItemRejected
from desktopsync.core.model import Collection, Cursor, Entry, Outcome, Page
from desktopsync.core.probing import Probe, Trial
from desktopsync.core.source import Gap, Sink, Source, Writable
from desktopsync.net.quota import Meter

if TYPE_CHECKING:
    from desktopsync.connectors.yuque.writes import Writes


class YuqueSource(Source, Writable):
    fetch_size = 1  # Yuque has no bulk read

    def __init__(
        self, name: str, account: YuqueAccount, token: Callable[[], str], meter: Meter
    ) -> None:
        self._api = Api(name, account.host, token, meter)
        self._books = BookList(self._api, account)
        self._changes = Changes(self._api, self._books)
        self._first = FirstListings(meter)
        self.bodies = Bodies(self._api)
        self.host = self._api.host

    @property
    def concurrency(self) -> int:
        return self._api.meter.concurrency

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
        allowed = read if self._books.is_own(collection) else partial(refusable, read)
        if cursor is None and self._api.meter.calls_per_day:
            return self._first.listing(collection.id, allowed)
        return allowed()

    def fetch(
        self, collection: Collection, entries: list[Entry], sink: Sink
    ) -> Generator[Outcome, None, None]:
        for entry in entries:
            outcome = self.bodies.fetch(collection.id, entry, sink)
            self._first.fetched(collection.id, entry.id)
            yield outcome

    def push_size(self, change: Change) -> int:
        return 1

    def check(self, collection: Collection, change: Change) -> None:
        rules.check(collection, change)

    def push(self, collection: Collection, changes: list[Change]) -> Generator[Receipt, None, None]:
        for change in changes:
            yield self._writes.push(collection.id, change)

    def rearrange(self, collection: Collection, wanted: Rearrangement) -> Iterator[None]:
        from desktopsync.connectors.yuque.toc import TocEdit

        self._books.poke(collection.id)
        return TocEdit(self._api, collection.id, wanted).run()

    def make_folders(
        self, paths: list[tuple[str, ...]]
    ) -> Generator[tuple[tuple[str, ...], ItemRejected | None], None, None]:
        for path in paths:
            try:
                self._books.make(path[-1])
            except ItemRejected as error:
                yield path, error
            else:
                yield path, None

    def probe(self, trial: Trial) -> Probe:
        from desktopsync.connectors.yuque.probe import YuqueProbe

        return YuqueProbe(trial, self._api, self._books, self.bodies)

    def close(self) -> None:
        self._api.close()
        self.bodies.close()

    @cached_property
    def _writes(self) -> "Writes":
        from desktopsync.connectors.yuque.writes import Writes

        return Writes(self._api, self._books, self._changes, self.bodies)

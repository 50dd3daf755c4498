"""An account's calendars, or its address books, as a Source."""

from collections.abc import Callable, Generator
from typing import ClassVar
from urllib.parse import unquote

from msgspec.structs import replace

from desktopsync.connectors.dav.bodies import Bodies, Body
from desktopsync.connectors.dav.changes import Lister
from desktopsync.connectors.dav.client import Client
from desktopsync.connectors.dav.items import NO_ETAG, changed_at, entry_of, title_of
from desktopsync.connectors.dav.photos import with_photos
from desktopsync.connectors.dav.protocols import ADDRESS_BOOKS, CALENDARS, Protocol
from desktopsync.connectors.dav.settings import DavAccount
from desktopsync.connectors.dav.shelf import Shelf
from desktopsync.core.change import Change, Receipt
from desktopsync.core.errors import ItemRejected
from desktopsync.core.model import (
    Collection,
    Cursor,
    Entry,
    Failed,
    Fetched,
    File,
    Outcome,
    Page,
)
from desktopsync.core.probing import Probe, Trial
from desktopsync.core.source import Sink, Source, Writable
from desktopsync.core.turns import in_turn
from desktopsync.net.quota import Meter

_PUSH_SIZE = 10
_CARRIED_BYTES = 4_000_000
"""Of one multiget. The bodies beyond it are read again, and so fill neither memory nor state."""


class DavSource(Source, Writable):
    protocol: ClassVar[Protocol]

    def __init__(
        self, name: str, account: DavAccount, secret: Callable[[], str], meter: Meter
    ) -> None:
        self.account, self.meter = account, meter
        self.client = Client(account, secret, lambda: meter.limits, meter)
        self.shelf = Shelf(self.client, account, self.protocol)

    @property
    def concurrency(self) -> int:
        return self.meter.concurrency

    @property
    def fetch_size(self) -> int:
        return self.meter.limits.page_size

    def collections(self) -> list[Collection]:
        return self.shelf.collections()

    def confirm(self, collection: Collection) -> Collection | None:
        return self.shelf.confirm(collection)

    def changes(self, collection: Collection, cursor: Cursor | None) -> Page:
        now = self.meter.clock.now()
        return Lister(self.client, self.url_of(collection), collection, now).changes(cursor)

    def read_titles(self, collection: Collection, entries: list[Entry]) -> list[Entry]:
        listed = {entry.id: entry for entry in entries}
        titled = []
        room = _CARRIED_BYTES

        def take(found: Body | Failed) -> None:
            nonlocal room
            entry, extension = listed[found.id], self.protocol.extension
            if not isinstance(found, Body):  # `fetch` tries again, and reports why
                title = unquote(entry.id).removesuffix(extension).lstrip(".") + extension
                titled.append(replace(entry, file=File(title)))
                return
            entry = entry_of(self.protocol, entry.id, _newer(entry, found), found.text, entry.rank)
            if (room := room - entry.size) < 0 and entry.file:
                entry = replace(entry, file=replace(entry.file, facts=b""))
            titled.append(entry)

        self._bodies(collection).read(list(listed), take)
        return titled

    def fetch(
        self, collection: Collection, entries: list[Entry], sink: Sink
    ) -> Generator[Outcome, None, None]:
        carried = [(e, e.file.facts) for e in entries if e.file and e.file.facts]
        missing = {e.id: e for e in entries if not (e.file and e.file.facts)}
        with in_turn(len(carried)):
            for entry, text in carried:
                yield self._staged(entry, text, sink)
        outcomes: list[Outcome] = []

        def take(found: Body | Failed) -> None:
            if isinstance(found, Body):
                entry, title = missing[found.id], title_of(self.protocol, found.text)
                title = title if entry.file and entry.file.title != title else ""
                outcomes.append(replace(self._staged(entry, found.text, sink), title=title))
            else:
                outcomes.append(found)

        self._bodies(collection).read(list(missing), take)
        yield from outcomes

    def probe(self, trial: Trial) -> Probe:
        from desktopsync.connectors.dav.probe import DavProbe

        return DavProbe(trial, self.client, self.shelf, self.protocol)

    def close(self) -> None:
        self.client.close()

    def url_of(self, collection: Collection) -> str:
        """An item's is this and its id."""
        return self.shelf.url_of(collection)

    def read(self, collection: Collection, id: str) -> Entry | None:
        """As the server has it now, with its text in the facts. None if it has no such item."""
        body = self._bodies(collection).one(id)
        return entry_of(self.protocol, id, body.etag or NO_ETAG, body.text) if body else None

    def push_size(self, change: Change) -> int:
        return _PUSH_SIZE

    def check(self, collection: Collection, change: Change) -> None:
        from desktopsync.connectors.dav.writes import Writer  # a sync that only reads needs none

        Writer(self, self.protocol, collection).check(change)

    def push(self, collection: Collection, changes: list[Change]) -> Generator[Receipt, None, None]:
        from desktopsync.connectors.dav.writes import Writer

        return Writer(self, self.protocol, collection).push(changes)

    def make_folders(
        self, paths: list[tuple[str, ...]]
    ) -> Generator[tuple[tuple[str, ...], ItemRejected | None], None, None]:
        from desktopsync.connectors.dav.making import make_collection

        for path in paths:
            try:
                if all(each.path != path for each in self.collections()):
                    home = self.account.homes(self.protocol.service)[0]
                    make_collection(self.client, self.protocol, home, "/".join(path))
            except ItemRejected as error:
                yield path, error
            else:
                yield path, None

    def set_notes(self, collection: Collection, notes: dict[str, str]) -> None:
        from desktopsync.connectors.dav.making import set_colour

        if colour := notes.get("color"):
            set_colour(self.client, self.url_of(collection), colour)

    def _bodies(self, collection: Collection) -> Bodies:
        return Bodies(self.client, self.protocol, self.url_of(collection))

    def _staged(self, entry: Entry, text: bytes, sink: Sink) -> Fetched:
        lacking = None
        if self.protocol is ADDRESS_BOOKS:
            text, lacking = with_photos(text, self.client, self.account)
        at = changed_at(text) or self.meter.clock.now()
        return Fetched(entry, sink.stage([text]), at, lacking)


class CalendarSource(DavSource):
    protocol = CALENDARS


class ContactSource(DavSource):
    protocol = ADDRESS_BOOKS


def _newer(listed: Entry, body: Body) -> str:
    """The listing's spelling of the version, unless the item has changed since."""
    old, new = (etag.removeprefix("W/").strip('"') for etag in (listed.version, body.etag))
    return body.etag if new and new != old else listed.version

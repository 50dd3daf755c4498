"""One account's Google Drive as a Source."""

from collections.abc import Callable, Generator

from desktopsync.connectors.google.api import GoogleApi
from desktopsync.connectors.google.drive import rules
from desktopsync.connectors.google.drive.bodies import Bodies
from desktopsync.connectors.google.drive.changes import Changes
from desktopsync.connectors.google.drive.writes import Writes
from desktopsync.connectors.google.settings import GoogleAccount
from desktopsync.core.change import Change, Receipt
from desktopsync.core.model import Collection, Cursor, Entry, Outcome, Page
from desktopsync.core.probing import Probe, Trial
from desktopsync.core.source import Gap, Sink, Source, Writable
from desktopsync.net.quota import Meter


class DriveSource(Source, Writable):
    fetch_size = 1  # a file may be of any size, and none should wait behind a large one

    def __init__(
        self, name: str, account: GoogleAccount, secret: Callable[[], str], meter: Meter
    ) -> None:
        self._api = GoogleApi("Drive", ("drive", "v3"), name, account, secret, meter)
        self._meter = meter
        self._bodies = Bodies(self._api, meter, account.drive)
        self._changes = Changes(self._api, meter, account.drive)
        self._writes = Writes(self._api, meter, self._changes)

    @property
    def concurrency(self) -> int:
        return self._meter.concurrency

    def collections(self) -> list[Collection]:
        return self._changes.collections()

    @property
    def gaps(self) -> list[Gap]:
        return self._changes.gaps

    def confirm(self, collection: Collection) -> Collection | None:
        return self._changes.confirm(collection)

    def changes(self, collection: Collection, cursor: Cursor | None) -> Page:
        return self._changes.after(collection, cursor)

    def fetch(
        self, collection: Collection, entries: list[Entry], sink: Sink
    ) -> Generator[Outcome, None, None]:
        for entry in entries:
            yield self._bodies.fetch(entry, sink)

    def push_size(self, change: Change) -> int:
        return 1

    def check(self, collection: Collection, change: Change) -> None:
        rules.check(collection, change)

    def push(self, collection: Collection, changes: list[Change]) -> Generator[Receipt, None, None]:
        for change in changes:
            yield self._writes.push(collection, change)

    def probe(self, trial: Trial) -> Probe:
        from desktopsync.connectors.google.drive.probe import DriveProbe

        return DriveProbe(trial, self._api)

    def close(self) -> None:
        self._api.close()
        self._bodies.close()

"""Groups lines into changes, takes them from the state to the file, and says what needs review."""

import secrets
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import accumulate, islice

from msgspec.structs import replace

from desktopsync.core.change_log import CHANGE_KINDS, Line, Mark, moment
from desktopsync.core.clock import Clock
from desktopsync.mirror.change_log import ChangeLog, encoded
from desktopsync.mirror.folder import AccountFolder
from desktopsync.state.changes import Toll
from desktopsync.state.store import Store

_READ = "log read"
_SEAM = "log seam"
_COMPLETE = "log complete"
_UNJUDGED = "log unjudged"
_BATCH = 5000
_HOUR_S = 3600
_SMALLEST_FOLDER = 10


class LogWriter:
    """Others append marks to the file, so the tables follow the file and never the reverse."""

    def __init__(self, folder: AccountFolder, service: str, store: Store, clock: Clock) -> None:
        self.file = ChangeLog(folder.root, service)
        self._folder = folder
        self._store = store
        self._table = store.changes
        self._clock = clock

    @property
    def is_complete(self) -> bool:
        """Whether the first download has ended."""
        return bool(self._store.facts.get(_COMPLETE, bool))

    def add(self, lines: Iterable[Line]) -> None:
        """In the transaction that records what they describe. `write` follows it."""
        ids: dict[object, str] = {}
        texts = []
        with self._store.transaction():
            holding = self._table.holds_arrivals()
            for line in lines:
                was = line.before if holding else None
                if was and (arrival := self._table.take_arrival_of(was.collection, was.id)):
                    texts.append(encoded(arrival))  # an item's lines keep their order
                if line.kind in CHANGE_KINDS:
                    if (key := (line.kind, line.sent, line.routine, line.when)) not in ids:
                        ids[key] = self._table.open_change(line, secrets.token_hex(5))
                    line = replace(line, change=ids[key])
                texts.append(encoded(line))
            self._table.queue(texts)

    def write(self) -> None:
        """Durably. What a write that was cut short has left in the file is not written again."""
        while texts := self._table.queued(_BATCH):
            self._folder.marker()
            tail = self.file.forwards(self._offset())
            there = Counter(encoded(line) for _, _, line in tail)
            self.file.append((Counter(texts) - there).elements(), self._folder.disk)
            with self._store.transaction():
                self._table.unqueue(len(texts))
                self._read()

    def catch_up(self) -> None:
        """With a file that others have added to, or that the state has never seen.

        One that was cut short, edited or replaced is read again from its start.
        """
        offset = self._offset()
        if self.file.size() != offset and self.file.seam(offset) != self._store.facts.get(
            _SEAM, int
        ):
            with self._store.transaction():
                self._table.clear()
                self._store.facts.put(_READ, None)
                self._store.facts.put(_COMPLETE, None)
        self.write()
        if self.file.size() > self._offset():
            with self._store.transaction():
                self._read()

    def judge(self, review_above: int) -> None:
        """Mark the changes that have come to need review, and those that are wholly reversed."""
        self.catch_up()
        if (unjudged := self._store.facts.get(_UNJUDGED, tuple[float, set[str]])) is None:
            return
        latest_at, reversed_ids = unjudged
        tolls = self._table.tolls(latest_at - _HOUR_S)
        if sum(toll.items for toll in tolls) <= review_above:
            tolls = list(self._of_emptied_folders(tolls))
        known = {review.id for review in self._table.reviews()}
        with self._store.transaction():
            self.mark({id for toll in tolls for id in toll.changes} - known, "review")
            self.mark(self._table.wholly_reversed(reversed_ids), "undone")
            self._store.facts.put(_UNJUDGED, None)
        self.write()

    def _of_emptied_folders(self, tolls: list[Toll]) -> Iterator[Toll]:
        """A folder counts by itself and with its subfolders, and so does the whole source."""
        folders = defaultdict(list)
        for toll in tolls:
            folders[toll.directory, False].append(toll)
            for directory in accumulate(toll.directory.split("/"), "{}/{}".format):
                folders[directory, True].append(toll)
        for (directory, below), own in folders.items():
            lost = sum(toll.items for toll in own)
            if 2 * lost <= _SMALLEST_FOLDER:
                continue
            size = self._store.local.count_live(directory, below=below, most=2 * lost)
            size += sum(toll.deleted for toll in own)
            if below and "/" not in directory:  # Trash is inside it
                size -= sum(toll.binned for toll in own)
            if _SMALLEST_FOLDER <= size < 2 * lost:
                yield from own

    def mark(self, ids: Iterable[str], mark: Mark) -> None:
        now = moment(self._clock.now())
        self.add(Line(now, mark, id) for id in sorted(ids))

    def _offset(self) -> int:
        return self._store.facts.get(_READ, int) or 0

    def _read(self) -> None:
        facts = self._store.facts
        latest_at, reversed_ids = facts.get(_UNJUDGED, tuple[float, set[str]]) or (0.0, set())
        lines = self.file.forwards(self._offset())
        while batch := list(islice(lines, _BATCH)):
            for _, _, line in batch:
                self._table.take(line)
                if line.kind == "complete":
                    facts.put(_COMPLETE, True)
                if line.reverses:
                    reversed_ids.add(line.reverses)
                if line.reverses or line.kind in ("deleted", "replaced"):
                    latest_at = line.at
            facts.put(_READ, batch[-1][1])
        facts.put(_SEAM, self.file.seam(self._offset()))
        if latest_at:
            facts.put(_UNJUDGED, (latest_at, reversed_ids))

"""Groups lines into changes, takes them from the state to the file, and says what needs review."""

import secrets
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import accumulate, islice

from msgspec import Struct
from msgspec.structs import replace

from desktopsync.core.change_log import CHANGE_KINDS, Line, Mark, moment
from desktopsync.core.clock import Clock
from desktopsync.core.registry import Content, content_of
from desktopsync.mirror.change_log import ChangeLog, encoded
from desktopsync.mirror.folder import AccountFolder
from desktopsync.state.changes import LossCount
from desktopsync.state.store import Store

_READ = "log read"
_CHECKSUM = "log checksum"
_COMPLETE = "log complete"
_UNJUDGED = "log to judge"
_BATCH = 5000
_HOUR_S = 3600
_SMALLEST_FOLDER = 10


class _Unjudged(Struct):
    """What the log has gained since it was last judged."""

    since: float
    """The first of these losses: a crash or a sleep can put hours between it and the others."""
    reversed_ids: set[str]
    reread: bool = False
    """The log was read from its start. All but its last loss were judged in their time, and
    what the folders held then is not known."""


class LogWriter:
    """Others append marks to the file, so the tables follow the file and never the reverse."""

    def __init__(self, folder: AccountFolder, service: str, store: Store, clock: Clock) -> None:
        self.file = ChangeLog(folder.root, service)
        self._folder = folder
        self._store = store
        self._table = store.changes
        self._clock = clock
        self._has_files = content_of(service) is Content.FILES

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
                if len(texts) >= _BATCH:
                    self._table.queue(texts)
                    texts.clear()
            self._table.queue(texts)

    def write(self) -> None:
        """Durably. What a write that was cut short has left in the file is not written again."""
        while texts := self._table.queued(_BATCH):
            self._folder.marker()
            queued = Counter(texts)
            tail = (encoded(line) for _, _, line in self.file.forwards(self._offset()))
            there = Counter(text for text in tail if text in queued)
            self.file.append((queued - there).elements(), self._folder.disk)
            with self._store.transaction():
                self._table.unqueue(len(texts))
                self._read()

    def catch_up(self) -> None:
        """With a file that others have added to, or that the state has never seen.

        One that was cut short, edited or replaced is read again from its start.
        """
        offset = self._offset()
        if self.file.size() != offset and self.file.checksum_before(
            offset
        ) != self._store.facts.get(_CHECKSUM, int):
            with self._store.transaction():
                self._table.clear()
                self._store.facts.put(_READ, None)
                self._store.facts.put(_COMPLETE, None)
        self.write()
        if self.file.size() > self._offset():
            with self._store.transaction():
                self._read()

    def judge(self, review_above: int, *, knows_sizes: bool) -> None:
        """Mark the changes that have come to need review, and those that are wholly reversed.

        Until the state `knows_sizes` of folders, their losses stay to be judged again.
        """
        self.catch_up()
        if not (unjudged := self._store.facts.get(_UNJUDGED, _Unjudged)):
            return
        losses = self._table.loss_counts(unjudged.since - _HOUR_S)
        if sum(loss.items for loss in losses) <= review_above:
            by_folder = knows_sizes and not unjudged.reread
            losses = list(self._of_emptied_folders(losses)) if by_folder else []
        known = {review.id for review in self._table.reviews()}
        with self._store.transaction():
            self.mark({id for loss in losses for id in loss.changes} - known, "review")
            self.mark(self._table.wholly_reversed(unjudged.reversed_ids), "undone")
            if knows_sizes or unjudged.reread:
                self._store.facts.put(_UNJUDGED, None)
        self.write()

    def _of_emptied_folders(self, losses: list[LossCount]) -> Iterator[LossCount]:
        """A folder counts by itself and with its subfolders, and so does the whole source."""
        folders = defaultdict(list)
        for loss in losses:
            folders[loss.directory, False].append(loss)
            for directory in accumulate(loss.directory.split("/"), "{}/{}".format):
                folders[directory, True].append(loss)
        for (directory, below), own in folders.items():
            lost = sum(loss.items for loss in own)
            if 2 * lost <= _SMALLEST_FOLDER:
                continue
            new = self._table.count_new_files(directory, below=below)
            size = self._store.local.count_live(directory, below=below, most=2 * lost + new)
            size = max(0, size - new) + sum(loss.deleted for loss in own)
            if below and "/" not in directory:  # Trash is inside it
                size -= sum(loss.binned for loss in own)
            if _SMALLEST_FOLDER <= size < 2 * lost:
                yield from own

    def mark(self, ids: Iterable[str], mark: Mark) -> None:
        now = moment(self._clock.now())
        self.add(Line(now, mark, id) for id in sorted(ids))

    def _offset(self) -> int:
        return self._store.facts.get(_READ, int) or 0

    def _read(self) -> None:
        facts = self._store.facts
        reread = not (offset := self._offset())
        unjudged = facts.get(_UNJUDGED, _Unjudged)
        lines = self.file.forwards(offset)
        while batch := list(islice(lines, _BATCH)):
            for _, _, line in batch:
                self._table.take(line)
                if self._has_files:
                    self._table.take_file(line)
                if line.kind == "complete":
                    facts.put(_COMPLETE, True)
                if line.reverses or line.kind in ("deleted", "replaced"):
                    unjudged = unjudged or _Unjudged(line.at, set())
                    if reread:
                        unjudged.since, unjudged.reread = line.at, True
                    if line.reverses:
                        unjudged.reversed_ids.add(line.reverses)
            if self._has_files:
                self._table.forget_files_before(batch[-1][2].at - _HOUR_S)
            facts.put(_READ, batch[-1][1])
        facts.put(_CHECKSUM, self.file.checksum_before(self._offset()))
        if unjudged:
            facts.put(_UNJUDGED, unjudged)

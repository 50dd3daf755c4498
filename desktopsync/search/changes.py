"""The index of a source's log of changes. It lies in the profile, and is derived from the log.

It has a summary of each change, and where lines start. The lines themselves are read from the log.
"""

import hashlib
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path
from typing import TypeVar

import apsw
import msgspec
from filelock import FileLock, Timeout

from desktopsync.core.change_log import CHANGE_KINDS, CONTAINERS, ChangeKind, Filed, Line
from desktopsync.core.registry import Content, content_of
from desktopsync.mirror.change_log import ChangeLog
from desktopsync.mirror.disk import disk_error
from desktopsync.mirror.folder import REMOVED
from desktopsync.state.changes import GAP_S
from desktopsync.state.db import DAMAGE, DISK_TROUBLE

T = TypeVar("T")

FOLDER_MOVES = "folder moves"
"""The key of the lines that move or rename a folder, calendar or book."""
MOST_FOLDERS = 2
"""That the wording of a change names."""

_DIRECTORY = "changes"
_WHOLES = "calendar", "book"
_VERSION = 4
"""Raise it when the schema, the keys or `Summary` change: the index is then rebuilt."""
_BATCH = 10_000
_SMALL_LOG = 32_000
"""Up to this many bytes, indexing a log in memory is quicker than keeping a file for it."""
_END = 2_000_000
"""While the index lacks more bytes than these, the log's last ones answer what they can."""
_SCHEMA = """
CREATE TABLE progress (read_until INTEGER NOT NULL, checksum INTEGER NOT NULL);
CREATE TABLE changes (number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, at REAL, summary BLOB);
CREATE INDEX changes_by_time ON changes (at);
CREATE TABLE lines (change INTEGER, start INTEGER, PRIMARY KEY (change, start)) WITHOUT ROWID;
CREATE TABLE keys (hash INTEGER, start INTEGER, PRIMARY KEY (hash, start)) WITHOUT ROWID;
"""
_DROP_EARLIER = """
DELETE FROM lines WHERE change IN (SELECT number FROM changes WHERE at <= :at);
DELETE FROM changes WHERE at <= :at OR at IS NULL;
"""


class Summary(msgspec.Struct, array_like=True, gc=False):
    """Of one change. `number` is where the first line that names it starts."""

    number: int
    id: str
    at: float | None = None
    """None if it has only marks, since its other lines are damaged."""
    kind: ChangeKind = "deleted"
    items: int = 0
    containers: int = 0
    """Calendars or books if it has any, or else folders and labels. `what` and `title` are of the
    first."""
    what: str = "item"
    title: str = ""
    kept: int = 0
    kept_bytes: int = 0
    sent: bool = True
    needs_review: bool = False
    dismissed: bool = False
    undone: bool = False
    purged: bool = False
    routine_folders: list[str] = []
    """Where its routine deletions were, such as in Trash. It stops at one more than is named."""

    @property
    def count(self) -> int:
        """A change of a page's attachments alone counts as one."""
        return self.items or self.containers or 1

    def add(self, line: Line) -> None:
        if line.kind in CHANGE_KINDS:
            if self.at is None:
                self.at, self.kind = line.at, line.kind  # type: ignore[assignment]
            self.sent &= line.sent
            if line.what == "item":
                self.items += 1
                if line.routine and line.before and len(self.routine_folders) <= MOST_FOLDERS:
                    self.routine_folders = sorted(
                        {*self.routine_folders, "/".join(line.before.folder)}
                    )
            elif line.what != "attachment":
                is_whole, has_whole = line.what in _WHOLES, self.what in _WHOLES
                if not self.containers or (is_whole and not has_whole):
                    self.what, self.title, self.containers = line.what, line.title, 0
                self.containers += is_whole or not has_whole
        elif line.kind == "review":
            self.needs_review, self.dismissed, self.undone = True, False, False
        elif line.kind in ("dismissed", "undone", "purged"):
            self.needs_review = False
            setattr(self, line.kind, True)
        if line.kept.startswith(f"{REMOVED}/"):
            self.kept += 1
            self.kept_bytes += line.before.size if line.before else 0


class _Outdated(Exception):
    """The index is of another version, or the log no longer has what it had."""


class ChangeIndex:
    """Each method first takes in what the log has gained. Any thread or process may use it.

    Methods raise DiskError if a disk fails.
    """

    def __init__(self, directory: Path, account_key: str, root: Path, service: str) -> None:
        self.service = service
        self._log = ChangeLog(root, service)
        self._path = directory / _DIRECTORY / f"{_stem(account_key)}.{service}.db"
        self._has_versions = content_of(service) is not Content.MAIL

    def catch_up(self, check: Callable[[], None]) -> None:
        """`check` may raise to end it early. What was done by then stays."""
        self._using(lambda db: None, check)

    def newest(self, since: float | None, limit: int | None) -> list[Summary]:
        query = "SELECT summary FROM changes WHERE at >= ? ORDER BY at DESC, number DESC LIMIT ?"
        values = float("-inf") if since is None else since, -1 if limit is None else limit

        def ask(db: apsw.Connection) -> list[Summary]:
            return [_DECODE(row) for (row,) in db.execute(query, values)]

        if end := self._from_end(ask):
            found, whole_after = end
            if len(found) == limit or values[0] > whole_after:
                return found
        return self._using(ask)

    def summary(self, id: str) -> Summary | None:
        found = self._found(lambda db: _saved(db, id))
        return found if found and found.at is not None else None

    def lines(self, change: Summary, offset: int, limit: int) -> list[tuple[int, Line]]:
        """A page of them, each after its start."""
        query = "SELECT start FROM lines WHERE change = ? ORDER BY start LIMIT ? OFFSET ?"
        return self._found(self._reading(query, (change.number, limit, offset)))

    def every_line(self, change: Summary) -> Iterator[tuple[int, Line]]:
        query = "SELECT start FROM lines WHERE change = ? AND start > ? ORDER BY start LIMIT ?"
        last = -1
        while page := self._using(self._reading(query, (change.number, last, _BATCH))):
            yield from page
            last = page[-1][0]

    def with_keys(self, keys: Iterable[str]) -> list[tuple[int, Line]]:
        """The lines that have any of them, oldest first."""
        wanted = set(keys)
        query = (
            "SELECT DISTINCT start FROM keys WHERE hash IN (SELECT value FROM json_each(?))"
            " ORDER BY start"
        )
        found = self._using(self._reading(query, (str([*map(_hash, wanted)]),)))
        return [(start, line) for start, line in found if wanted.intersection(self._keys(line))]

    def _reading(
        self, query: str, values: tuple[int | str, ...]
    ) -> Callable[[apsw.Connection], list[tuple[int, Line]]]:
        return lambda db: [*self._lines_at(start for (start,) in db.execute(query, values))]

    def _found(self, ask: Callable[[apsw.Connection], T]) -> T:
        end = self._from_end(ask)
        return end[0] if end and end[0] else self._using(ask)

    def _from_end(self, ask: Callable[[apsw.Connection], T]) -> tuple[T, float] | None:
        """Asks about the changes that lie wholly at the log's end, and says after when that is.

        None if the index can answer soon, or if only it can say what is wrong.
        """
        with suppress(OSError, _Outdated):
            start = self._log.size() - _END
            if start > 0 and start > self._indexed_until():
                with closing(apsw.Connection(":memory:")) as db:
                    if lines := list(self._log.forwards(start)):
                        whole_after = lines[0][2].at + GAP_S
                        _create(db)
                        with db:
                            self._take_in(db, lines)
                            db.execute(_DROP_EARLIER, {"at": whole_after})
                        return ask(db), whole_after
        return None

    def _indexed_until(self) -> int:
        """0 while another is using the index, since it may be building it."""
        with (
            suppress(Timeout, OSError, apsw.Error),
            FileLock(self._path.with_suffix(".lock"), timeout=0, mode=0o600),
            closing(apsw.Connection(str(self._path), flags=apsw.SQLITE_OPEN_READONLY)) as db,
        ):
            return int(db.execute("SELECT read_until FROM progress").get)
        return 0

    def _lines_at(self, starts: Iterable[int]) -> Iterator[tuple[int, Line]]:
        reader, end = iter(list[tuple[int, int, Line]]()), -1
        for start in starts:
            if start != end:
                reader = self._log.forwards(start)
            found = next(reader, None)
            if not found or found[0] != start:  # the line was damaged since
                raise _Outdated
            _, end, line = found
            yield start, line

    def _using(
        self, ask: Callable[[apsw.Connection], T], check: Callable[[], None] = lambda: None
    ) -> T:
        def answer(place: str) -> T:
            with closing(apsw.Connection(place)) as db:
                self._catch_up(db, check)
                return ask(db)

        try:
            if self._log.size() <= _SMALL_LOG:
                return answer(":memory:")
            self._path.parent.mkdir(0o700, exist_ok=True)
            with FileLock(self._path.with_suffix(".lock"), mode=0o600):
                try:
                    return answer(str(self._path))
                except (_Outdated, *DAMAGE, msgspec.DecodeError):
                    self._path.unlink()
                    return answer(str(self._path))
        except OSError as error:
            raise disk_error(error, Path(error.filename or self._log.path).parent) from error
        except DISK_TROUBLE as error:
            raise disk_error(error, self._path.parent) from error

    def _catch_up(self, db: apsw.Connection, check: Callable[[], None]) -> None:
        if not db.pragma("user_version"):
            _create(db)
        if db.pragma("user_version") != _VERSION:
            raise _Outdated
        read_until, checksum = db.execute("SELECT * FROM progress").get
        if checksum != self._log.checksum_before(read_until):
            raise _Outdated
        lines = self._log.forwards(read_until)
        while batch := list(islice(lines, _BATCH)):
            with db:
                self._take_in(db, batch)
            check()

    def _take_in(self, db: apsw.Connection, batch: list[tuple[int, int, Line]]) -> None:
        summaries: dict[str, Summary] = {}
        rows = []
        for start, _, line in batch:
            if id := line.change:
                if id not in summaries:
                    summaries[id] = _saved(db, id) or Summary(start, id)
                summaries[id].add(line)
                if line.kind in CHANGE_KINDS:
                    rows.append((summaries[id].number, start))
        db.executemany("INSERT INTO lines VALUES (?, ?)", rows)
        db.executemany(
            "REPLACE INTO changes VALUES (?, ?, ?, ?)",
            [(s.number, s.id, s.at, msgspec.msgpack.encode(s)) for s in summaries.values()],
        )
        db.executemany(
            "INSERT OR IGNORE INTO keys VALUES (?, ?)",
            sorted((_hash(key), start) for start, _, line in batch for key in self._keys(line)),
        )
        end = batch[-1][1]
        db.execute(
            "UPDATE progress SET read_until = ?, checksum = ?",
            (end, self._log.checksum_before(end)),
        )

    def _keys(self, line: Line) -> list[str]:
        keys = [emptied_key(line)] if line.kind == "emptied" else []
        if self._has_versions and line.what not in CONTAINERS:
            sides = [side for side in (line.before, line.after) if side]
            keys += {line.kept, *(side.path for side in sides), *map(item_key, sides)} - {""}
        elif self._has_versions and line.kind == "moved":
            keys.append(FOLDER_MOVES)
        return keys


def item_key(item: Filed) -> str:
    """Empty if it has no id."""
    return item.id and f"{item.collection}:{item.id}"


def emptied_key(line: Line) -> str:
    """Of the line that says where the bytes went, once the item that `line` trashed was gone."""
    return f"emptied:{line.change}:{line.before and line.before.sha256}"


def keep_only(directory: Path, account_keys: Iterable[str]) -> None:
    """Erases the indexes of all other accounts."""
    stems = set(map(_stem, account_keys))
    for path in (directory / _DIRECTORY).glob("*"):
        if path.name.partition(".")[0] not in stems:
            path.unlink(missing_ok=True)


_DECODE = msgspec.msgpack.Decoder(Summary).decode


def _create(db: apsw.Connection) -> None:
    with db:
        db.execute(_SCHEMA)
        db.execute("INSERT INTO progress VALUES (0, 0)")
        db.pragma("user_version", _VERSION)


def _saved(db: apsw.Connection, id: str) -> Summary | None:
    row = db.execute("SELECT summary FROM changes WHERE id = ?", (id,)).get
    return _DECODE(row) if row else None


def _hash(key: str) -> int:
    return zlib.crc32(key.encode())


def _stem(account_key: str) -> str:
    return hashlib.sha256(account_key.encode()).hexdigest()[:16]

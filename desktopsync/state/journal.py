"""The profile's own memory: history, totals, pauses, unfinished tasks and quota use."""

import logging
import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeVar

import apsw
import msgspec

from desktopsync.core import locks, messages
from desktopsync.core.status import TaskStatus
from desktopsync.state.db import DAMAGE, DISK_TROUBLE, open_database, set_aside

T = TypeVar("T")
log = logging.getLogger(__name__)

_WRITE_ERRORS = (*DISK_TROUBLE, apsw.CorruptError)


class Record(NamedTuple):
    kind: str
    key: str
    value: msgspec.Raw


class Journal:
    """Safe in any thread. No mail depends on it, so a failed write is logged, not raised.

    Records are read from memory. A write reaches the file before the call returns or, under a
    `locks.Lock`, before the thread has left that lock's outermost `with`.
    """

    def __init__(self, path: Path | None) -> None:
        """None keeps it in memory."""
        self._lock = locks.Lock(locks.Rank.JOURNAL)
        self._file_lock = threading.Lock()
        """Held during SQLite's work, and so never taken under a lock that defers such work."""
        self._db = _open_or_replace(path) if path else open_database(None, "profile")
        self._closed = False
        self._records: defaultdict[str, dict[str, bytes]] = defaultdict(dict)
        for kind, key, value in self._db.execute("SELECT kind, key, value FROM records"):
            self._records[kind][key] = value
        self._unsaved: dict[tuple[str, str], bytes | None] = {}
        self._unsaved_history: list[tuple[str, tuple[bytes | int | str, ...]]] = []

    def close(self) -> None:
        self._commit()
        with self._file_lock:
            self._closed = True
            self._db.close(force=True)

    def get(self, kind: str, key: str, shape: type[T]) -> T | None:
        with self._lock:
            value = self._records[kind].get(key)
        return None if value is None else messages.decode(value, shape)

    def all(self, kind: str, shape: type[T]) -> dict[str, T]:
        with self._lock:
            rows = sorted(self._records[kind].items())
        return {key: messages.decode(value, shape) for key, value in rows}

    def put(self, kind: str, key: str, value: object) -> None:
        """None deletes the record."""
        encoded = None if value is None else messages.encode(value)
        with self.writing():
            if encoded is None:
                self._records[kind].pop(key, None)
            else:
                self._records[kind][key] = encoded
            self._unsaved[kind, key] = encoded

    def load(self, key: str) -> bytes | None:
        """With `save`, this makes the journal the quota governor's `QuotaStore`."""
        saved = self.get("quota", key, msgspec.Raw)
        return None if saved is None else bytes(saved)

    def save(self, key: str, value: bytes) -> None:
        self.put("quota", key, msgspec.Raw(value))

    def history(self, size: int) -> list[TaskStatus]:
        """It reads the file."""
        with self._file_lock:
            rows = self._db.execute(
                "SELECT task FROM history ORDER BY number DESC LIMIT ?", (size,)
            )
            return [messages.decode(task, TaskStatus) for (task,) in rows]

    def add_history(self, task: TaskStatus, size: int) -> None:
        with self.writing():
            self._unsaved_history += [
                ("INSERT INTO history (task) VALUES (?)", (messages.encode(task),)),
                ("DELETE FROM history WHERE number <= last_insert_rowid() - ?", (size,)),
            ]

    def clear_history(self) -> None:
        with self.writing():
            self._unsaved_history = [("DELETE FROM history", ())]

    def erase_history(self, account: str) -> None:
        """Then the files are rewritten, so that nothing that was deleted can be read from them."""
        delete = "DELETE FROM history WHERE json_extract(CAST(task AS TEXT), '$.account') = ?"
        with self.writing():
            self._unsaved_history.append((delete, (account,)))
        locks.defer(partial(self._maintain, "VACUUM; PRAGMA wal_checkpoint(TRUNCATE)"))

    def records(self) -> list[Record]:
        """All but the history."""
        with self._lock:
            return [
                Record(kind, key, msgspec.Raw(value))
                for kind, records in self._records.items()
                for key, value in records.items()
            ]

    def flush(self) -> None:
        """What is written survives a crash; after this it survives a power cut too."""
        locks.defer(partial(self._maintain, "PRAGMA wal_checkpoint"))

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Makes one transaction of several writes. Take no other lock inside it."""
        with self._lock:
            locks.defer(self._commit)
            yield

    def _commit(self) -> None:
        with self._file_lock:
            with self._lock:
                records, self._unsaved = self._unsaved, {}
                history, self._unsaved_history = self._unsaved_history, []
            if self._closed or not (records or history):
                return
            try:
                with self._db:
                    for (kind, key), value in records.items():
                        self._write(kind, key, value)
                    for statement, values in history:
                        self._db.execute(statement, values)
            except _WRITE_ERRORS as error:
                log.error("The journal could not be written: %s", error)
                with self._lock:
                    self._unsaved = records | self._unsaved  # they go with the next write

    def _write(self, kind: str, key: str, value: bytes | None) -> None:
        if value is None:
            self._db.execute("DELETE FROM records WHERE kind = ? AND key = ?", (kind, key))
        else:
            self._db.execute("REPLACE INTO records VALUES (?, ?, ?)", (kind, key, value))

    def _maintain(self, statements: str) -> None:
        self._commit()
        with self._file_lock:
            try:
                if not self._closed:
                    self._db.execute(statements).fetchall()
            except _WRITE_ERRORS as error:
                log.error("The journal could not be written: %s", error)


def _open_or_replace(path: Path) -> apsw.Connection:
    try:
        return _open(path)
    except DAMAGE as error:
        log.warning("Starting a new journal, as %s is damaged: %s", path, error)
        set_aside(path)
        return _open(path)


def _open(path: Path) -> apsw.Connection:
    db = open_database(path, "profile")
    try:
        db.pragma("synchronous", "NORMAL")
        invalid = db.execute(
            "SELECT 1 FROM (SELECT value FROM records UNION ALL SELECT task FROM history)"
            " WHERE NOT json_valid(CAST(value AS TEXT)) LIMIT 1"
        ).get
        if invalid or db.execute("PRAGMA quick_check(1)").get != "ok":
            raise apsw.CorruptError("it fails its checks")
    except BaseException:
        db.close()
        raise
    return db

"""The profile's own memory: history, totals, pauses, unfinished tasks and quota ledgers."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, TypeVar

import apsw
import msgspec

from desktopsync.core.status import TaskStatus
from desktopsync.state.db import DAMAGE, DISK_TROUBLE, open_database, set_aside

T = TypeVar("T")
log = logging.getLogger(__name__)


class Record(NamedTuple):
    kind: str
    key: str
    value: msgspec.Raw


class Journal:
    """Safe in any thread. No mail depends on it, so a failed write is logged, not raised."""

    def __init__(self, path: Path | None) -> None:
        """None keeps it in memory."""
        self._lock = threading.RLock()
        if path is None:
            self._db = open_database(None, "profile")
            return
        try:
            self._db = _open(path)
        except DAMAGE as error:
            log.warning("Starting a new journal, as %s is damaged: %s", path, error)
            set_aside(path)
            self._db = _open(path)

    def close(self) -> None:
        with self._lock:
            self._db.close(force=True)

    def get(self, kind: str, key: str, shape: type[T]) -> T | None:
        with self._lock:
            query = "SELECT value FROM records WHERE kind = ? AND key = ?"
            value = self._db.execute(query, (kind, key)).get
        return None if value is None else msgspec.json.decode(value, type=shape)

    def all(self, kind: str, shape: type[T]) -> dict[str, T]:
        with self._lock:
            rows = self._db.execute("SELECT key, value FROM records WHERE kind = ?", (kind,))
            return {key: msgspec.json.decode(value, type=shape) for key, value in rows}

    def put(self, kind: str, key: str, value: object) -> None:
        """None deletes the record."""
        with self.writing():
            if value is None:
                self._db.execute("DELETE FROM records WHERE kind = ? AND key = ?", (kind, key))
            else:
                row = kind, key, msgspec.json.encode(value)
                self._db.execute("REPLACE INTO records VALUES (?, ?, ?)", row)

    def load(self, key: str) -> bytes | None:
        """With `save`, this makes the journal the quota governor's ledger."""
        saved = self.get("quota", key, msgspec.Raw)
        return None if saved is None else bytes(saved)

    def save(self, key: str, value: bytes) -> None:
        self.put("quota", key, msgspec.Raw(value))

    def history(self, size: int) -> list[TaskStatus]:
        with self._lock:
            rows = self._db.execute(
                "SELECT task FROM history ORDER BY number DESC LIMIT ?", (size,)
            )
            return [msgspec.json.decode(task, type=TaskStatus) for (task,) in rows]

    def add_history(self, task: TaskStatus, size: int) -> None:
        with self.writing():
            self._db.execute("INSERT INTO history (task) VALUES (?)", (msgspec.json.encode(task),))
            self._db.execute("DELETE FROM history WHERE number <= last_insert_rowid() - ?", (size,))

    def clear_history(self) -> None:
        with self.writing():
            self._db.execute("DELETE FROM history")

    def records(self) -> list[Record]:
        """All but the history."""
        with self._lock:
            rows = self._db.execute("SELECT kind, key, value FROM records")
            return [Record(kind, key, msgspec.Raw(value)) for kind, key, value in rows]

    def flush(self) -> None:
        """Writes survive a crash at once; after this they survive a power cut too."""
        with self._lock, _logged():
            self._db.wal_checkpoint()

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Makes one transaction of several writes."""
        with self._lock, _logged(), self._db:
            yield


@contextmanager
def _logged() -> Iterator[None]:
    try:
        yield
    except (*DISK_TROUBLE, apsw.CorruptError) as error:
        log.error("The journal could not be written: %s", error)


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

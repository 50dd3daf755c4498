"""The tables in which a restore works out, from the log, how items used to be."""

from collections.abc import Iterable, Iterator
from enum import IntEnum

import apsw
from msgspec import Struct, msgpack

from desktopsync.core.change_log import Filed, Line


class Wanted(Struct, frozen=True, omit_defaults=True):
    """An item as the account is to have it."""

    path: str
    """Its place in the copy, now or at the time, and never in Removed/. A folder's ends in "/"."""
    file: str = ""
    """Where its bytes lie, if not at `path`."""
    before: Filed | None = None
    """What the log says of it at that time."""
    moves: bool = False
    """If the account has it elsewhere or under another name, it goes back."""
    overwrites: bool = False
    """If the account has other content for it, that is written over."""
    tags: frozenset[str] | None = frozenset()
    """The flags and labels that are set or cleared to be as they were. None is all."""
    change: str = ""
    """The oldest one that is reversed."""
    title: str = ""
    """As the log has it."""

    @property
    def corrects(self) -> bool:
        return self.moves or self.overwrites or self.tags != frozenset()


class Trace(Struct, omit_defaults=True):
    """An item, followed back through the log."""

    now: Filed | None = None
    """None if it is gone."""
    id: str = ""
    """The one that it had before the oldest line so far."""
    sha256: str = ""
    file: str = ""
    """Where that content was last known to lie."""
    wanted: Wanted | None = None
    """Once a line that is to be reversed has been met."""
    arrival: str | None = None
    """Set if the oldest line so far is its arrival: the change that this reversed, or nothing."""
    arrived_at: float = 0
    left_at: float = 0
    from_trash: bool = False
    """What put it into Trash is to be reversed too."""
    number: int | None = None


class Role(IntEnum):
    """Of a line."""

    PASSED = 0
    SELECTED = 1
    EARLIER = 2
    """Older than all that are selected. It only tells in what form a deleted item may be back."""


_LINE = msgpack.Decoder(Line)
_TRACE = msgpack.Decoder(Trace)


class RestorePast:
    def __init__(self, db: apsw.Connection) -> None:
        self._db = db

    def clear(self) -> None:
        self._db.execute("DELETE FROM lines; DELETE FROM traces; DELETE FROM sets")

    # Lines

    def keep_lines(self, lines: Iterable[tuple[int, Role, Line]]) -> None:
        rows = ((offset, int(role), msgpack.encode(line)) for offset, role, line in lines)
        self._db.executemany("REPLACE INTO lines VALUES (?, ?, ?)", rows)

    def take_newest_lines(self, size: int) -> list[tuple[Role, Line]]:
        rows = self._db.execute("SELECT * FROM lines ORDER BY offset DESC LIMIT ?", (size,))
        taken = rows.fetchall()
        if taken:
            self._db.execute("DELETE FROM lines WHERE offset >= ?", (taken[-1][0],))
        return [(Role(role), _LINE.decode(line)) for _, role, line in taken]  # type: ignore[arg-type]

    # Traces

    def traces_at(self, key: str | None, path: str | None = None) -> list[Trace]:
        """Those that had this key, or this path, before the oldest line so far."""
        query = "SELECT number, trace FROM traces WHERE earlier = ? OR path = ?"
        return [_trace(*row) for row in self._db.execute(query, (key, path))]

    def present_at(self, key: str) -> list[Trace]:
        """Those that have this key now."""
        query = "SELECT number, trace FROM traces WHERE present = ?"
        return [_trace(*row) for row in self._db.execute(query, (key,))]

    def save(
        self, trace: Trace, key: str, path: str, present: str | None, listed: str | None
    ) -> None:
        self._db.execute(
            "REPLACE INTO traces VALUES (?, ?, ?, ?, ?, NULL, NULL, ?)",
            (trace.number, key, path, present, listed, msgpack.encode(trace)),
        )

    def drop(self, trace: Trace) -> None:
        self._db.execute("DELETE FROM traces WHERE number = ?", (trace.number,))

    def has_traces(self) -> bool:
        return bool(self._db.execute("SELECT 1 FROM traces LIMIT 1").get)

    def any_present(self) -> bool:
        query = "SELECT 1 FROM traces WHERE present IS NOT NULL AND listed IS NOT NULL LIMIT 1"
        return bool(self._db.execute(query).get)

    def match(self, items: Iterable[tuple[str, str, str]]) -> None:
        """Each of the account's items, as (key, partner, listed), answers for one trace."""
        self._db.executemany(
            "UPDATE traces SET partner = ?2, listed = iif(listed IS NULL, NULL, ?3) WHERE number ="
            " (SELECT number FROM traces WHERE present = ?1 AND partner IS NULL LIMIT 1)",
            items,
        )

    def overrides(self, listed: str, path: str) -> bool:
        """Whether a trace stands for that file of the copy. Each stands for one."""
        self._db.execute(
            "UPDATE traces SET walked = ?2 WHERE number = (SELECT number FROM traces WHERE"
            " listed = ?1 AND coalesce(walked, ?2) = ?2 ORDER BY walked IS NULL LIMIT 1)",
            (listed, path),
        )
        return bool(self._db.changes())

    def traces_after(self, number: int, size: int) -> list[tuple[Trace, str | None, str | None]]:
        """Each with its partner, and its file in the copy."""
        query = "SELECT number, trace, partner, walked FROM traces WHERE number > ? LIMIT ?"
        rows = self._db.execute(query, (number, size))
        return [(_trace(n, trace), partner, walked) for n, trace, partner, walked in rows]

    # Sets

    def add(self, pairs: Iterable[tuple[str, str]]) -> None:
        """(set, value)"""
        self._db.executemany("INSERT OR IGNORE INTO sets VALUES (?, ?)", pairs)

    def has(self, name: str, value: str) -> bool:
        query = "SELECT 1 FROM sets WHERE name = ? AND value = ?"
        return bool(self._db.execute(query, (name, value)).get)

    def take(self, name: str, value: str) -> bool:
        """Returns whether it was there."""
        self._db.execute("DELETE FROM sets WHERE name = ? AND value = ?", (name, value))
        return bool(self._db.changes())

    def members(self, name: str, size: int = -1) -> Iterator[str]:
        rows = self._db.execute("SELECT value FROM sets WHERE name = ? LIMIT ?", (name, size))
        return (value for (value,) in list(rows))

    def count(self, name: str) -> int:
        return int(self._db.execute("SELECT count(*) FROM sets WHERE name = ?", (name,)).get)


def _trace(number: int, saved: bytes) -> Trace:
    trace = _TRACE.decode(saved)
    trace.number = number
    return trace

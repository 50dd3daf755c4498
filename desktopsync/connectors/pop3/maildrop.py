"""A session's list of messages, in a temporary database: a million would fill the memory."""

import hashlib
from bisect import bisect
from collections.abc import Iterable
from typing import Any

import apsw
import msgspec

_NEAREST = 500  # sizes on either side, so a change of that many bytes is always followed
_SCHEMA = """
    CREATE TABLE uidls (number INTEGER PRIMARY KEY, uidl);
    CREATE TABLE messages (number INTEGER PRIMARY KEY, id, size)
"""
_ADD = "REPLACE INTO messages SELECT ?1, make_id(uidl, ?2), ?2 FROM uidls WHERE number = ?1"
# The ids of twins hold their count. When one leaves, the others thus get new ids, instead of
# passing theirs on to a later message that would then never be fetched.
_TELL_TWINS_APART = """
    CREATE INDEX ids ON messages (id);
    UPDATE messages SET id = twins.id FROM (
        SELECT number, format('%s-%d-%d', id, row_number() OVER alike, count(*) OVER alike) AS id
        FROM messages WHERE id IN (SELECT id FROM messages GROUP BY id HAVING count(*) > 1)
        WINDOW alike AS (PARTITION BY id ORDER BY number
            ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)
    ) AS twins WHERE messages.number = twins.number
"""


class Maildrop:
    def __init__(self, uidls: Iterable[tuple[int, bytes]]) -> None:
        self._db = apsw.Connection("")
        self._db.create_scalar_function("make_id", _make_id, 2, deterministic=True)
        self._db.execute(_SCHEMA)
        with self._db:
            self._db.executemany("REPLACE INTO uidls VALUES (?, ?)", uidls)
        self.last: int = self._db.execute("SELECT coalesce(max(number), 0) FROM uidls").get
        self._fingerprints: dict[int, str] = {}

    def complete(self, sizes: Iterable[tuple[int, int]]) -> bool:
        """Give the messages their ids. Returns whether both lists name the same ones."""
        listed = 0

        def counted() -> Iterable[tuple[int, int]]:
            nonlocal listed
            for row in sizes:
                listed += 1
                yield row

        with self._db:
            self._db.executemany(_ADD, counted())
            self._db.execute(_TELL_TWINS_APART)
        counts = "SELECT (SELECT count(*) FROM uidls), (SELECT count(*) FROM messages)"
        return bool(self._db.execute(counts).get == (listed, listed))

    def fingerprint(self, last: int) -> str:
        """Of the list up to that number."""
        if last not in self._fingerprints:
            digest = hashlib.sha256()
            query = (
                "SELECT CAST(number || ' ' || id || ' ' AS BLOB) FROM messages WHERE number <= ?"
            )
            for (row,) in self._db.execute(f"{query} ORDER BY number", (last,)):
                digest.update(row)
            self._fingerprints[last] = digest.hexdigest()
        return self._fingerprints[last]

    def newest(self, count: int, *, above: int, below: int) -> list[tuple[int, str, int]]:
        """(number, id, size), going down."""
        query = (
            "SELECT * FROM messages WHERE number > ? AND number < ? ORDER BY number DESC LIMIT ?"
        )
        return list(self._db.execute(query, (above, below, count)))

    def find(self, ids: list[str]) -> dict[str, tuple[int, int]]:
        """The number and size of those that are listed."""
        query = "SELECT * FROM messages WHERE id IN (SELECT value FROM json_each(?))"
        rows = self._db.execute(query, (msgspec.json.encode(ids).decode(),))
        return {id: (number, size) for number, id, size in rows}

    def some_small(self, count: int, *, but: list[int]) -> list[int]:
        """The numbers of the smallest among a few that are picked by chance."""
        query = """
            SELECT number FROM (
                SELECT number, size FROM messages
                WHERE number NOT IN (SELECT value FROM json_each(?2)) ORDER BY random() LIMIT 3 * ?1
            ) ORDER BY size = 0, size LIMIT ?1
        """
        return [n for (n,) in self._db.execute(query, (count, msgspec.json.encode(but).decode()))]

    def former_ids(self, ids: list[str], vanished: dict[str, int]) -> dict[str, str]:
        """For each, the id among the `vanished` that has its UIDL with another size, if any."""
        sizes = sorted(set(vanished.values()))
        query = (
            "SELECT id, uidl, size FROM messages JOIN uidls USING (number)"
            " WHERE id IN (SELECT value FROM json_each(?))"
        )
        found = {}
        growth = 0  # the last one's, which most others share
        for id, uidl, size in self._db.execute(query, (msgspec.json.encode(ids).decode(),)):
            at = bisect(sizes, size)
            for before in (size - growth, *sizes[max(0, at - _NEAREST) : at + _NEAREST]):
                if before != size and (former := _make_id(uidl, before)) in vanished:
                    found[id], growth = former, size - before
                    break
        return found


def _make_id(*row: Any) -> str:
    """The size is part of it, as some servers use a UIDL again for another message."""
    return hashlib.sha256(b"%b %d" % row).hexdigest()[:20]

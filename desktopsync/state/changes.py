"""The state's side of the log of changes: lines yet to be written, and what the others add to."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import apsw
import msgspec

from desktopsync.core.change_log import CHANGE_KINDS, SETTLING, Filed, Line, Review

GAP_S = 300
"""A longer pause between two lines ends a change."""
_LONGEST_S = 3600
_EXPECTED_S = 3600
_UNSETTLED = "coalesce(mark, 'review') = 'review'"
_LOSSES = "FROM losses JOIN changes ON changes.id = change"


class LossCount(NamedTuple):
    """What one directory has lost lately."""

    directory: str
    items: int
    deleted: int
    binned: int
    """Those of the deleted that went to Trash or Spam."""
    changes: list[str]


class Changes:
    def __init__(self, db: apsw.Connection) -> None:
        self._db = db

    # What this computer sends

    def expect(self, items: Iterable[tuple[int, str]], *, deleting: bool = False) -> None:
        """Before sending: the next change of each (collection, id) is this computer's own."""
        query = "REPLACE INTO expected (collection, id, deleting) VALUES (?, ?, ?)"
        with self._db:
            self._db.executemany(query, [(*item, deleting) for item in items])

    def take_expected(self, collection: int, id: str, *, vanished: bool = False) -> bool:
        query = "DELETE FROM expected WHERE collection = ? AND id = ? RETURNING deleting"
        deleting = self._db.execute(query, (collection, id)).get
        return deleting is not None and bool(deleting or not vanished)

    def expire_expected(self) -> None:
        """After a whole listing, which would have shown them."""
        self._db.execute("DELETE FROM expected WHERE at < unixepoch() - ?", (_EXPECTED_S,))

    # Lines on their way to the file

    def open_change(self, line: Line, new_id: str) -> str:
        """The id of the change that it continues, or else starts."""
        alike = line.kind, line.sent, line.routine, line.at
        found = self._db.execute(
            "SELECT id FROM changes INDEXED BY latest_changes"
            " WHERE (kind, sent, routine) = (?1, ?2, ?3)"
            f" AND last_at BETWEEN ?4 - {GAP_S} AND ?4 AND first_at > ?4 - {_LONGEST_S}"
            f" AND {_UNSETTLED} ORDER BY last_at DESC LIMIT 1",
            alike,
        ).get
        self._count(id := found or new_id, line, 0)
        return str(id)

    def queue(self, texts: Iterable[bytes]) -> None:
        self._db.executemany("INSERT INTO unlogged VALUES (?)", zip(texts))

    def has_queued(self) -> bool:
        return bool(self._db.execute("SELECT 1 FROM unlogged LIMIT 1").get)

    def queued(self, size: int) -> list[bytes]:
        rows = self._db.execute("SELECT line FROM unlogged ORDER BY rowid LIMIT ?", (size,))
        return [text for (text,) in rows]

    def unqueue(self, number: int) -> None:
        first = "SELECT rowid FROM unlogged ORDER BY rowid LIMIT ?"
        self._db.execute(f"DELETE FROM unlogged WHERE rowid IN ({first})", (number,))

    # Derived from the file

    def clear(self) -> None:
        self._db.execute("DELETE FROM changes; DELETE FROM losses; DELETE FROM arrivals")

    def take(self, line: Line) -> None:
        """The file's next line."""
        if line.reverses and line.after:
            self._db.execute(
                "DELETE FROM losses WHERE rowid = (SELECT rowid FROM losses"
                " INDEXED BY lost_contents WHERE sha256 = ? AND change = ? LIMIT 1)",
                (line.after.sha256, line.reverses),
            )
        if line.kind in SETTLING or line.kind == "review":
            query = f"UPDATE changes SET mark = ?1 WHERE id = ?2 AND (?3 OR {_UNSETTLED})"
            query += " AND mark IS NOT 'purged'"
            self._db.execute(query, (line.kind, line.change, line.kind in SETTLING))
        elif line.kind in CHANGE_KINDS:
            self._count(line.change, line, line.what == "item")
        if line.kind in ("deleted", "replaced") and line.what == "item" and (was := line.before):
            binned = line.kind == "deleted" and line.after is not None
            self._db.execute(
                "INSERT INTO losses VALUES (?, ?, ?, ?, ?, ?, ?)",
                (line.change, line.at, was.sha256, was.id, was.path, was.directory, binned),
            )

    def take_file(self, line: Line) -> None:
        """After `take`, for a source whose files are often replaced by ones with new ids."""
        if line.before:
            self._db.execute("DELETE FROM arrivals WHERE path = ?", (line.before.path,))
        elif line.kind == "arrived" and line.after and not line.reverses:
            values = line.after.path, line.after.directory, line.at
            self._db.execute("REPLACE INTO arrivals VALUES (?, ?, ?)", values)

    def forget_files_before(self, at: float) -> None:
        self._db.execute("DELETE FROM arrivals WHERE at < ?", (at,))

    def count_new_files(self, directory: str, *, below: bool) -> int:
        where = "directory = ?1" + " OR directory > ?1 || '/' AND directory < ?1 || '0'" * below
        query = f"SELECT count(*) FROM arrivals WHERE {where}"
        return int(self._db.execute(query, (directory,)).get)

    def deletion_of(self, item: Filed, *, binned: bool = False) -> str:
        """The latest change that deleted this content, best from this directory. Or nothing."""
        query = f"SELECT change {_LOSSES} WHERE sha256 = ? AND kind = 'deleted' AND binned >= ?"
        query += " ORDER BY directory = ? DESC, at DESC LIMIT 1"
        return self._db.execute(query, (item.sha256, binned, item.directory)).get or ""

    def replacement_of(self, item: Filed) -> str:
        """The latest change that replaced this content of this item. Or nothing."""
        query = f"SELECT change {_LOSSES} WHERE sha256 = ? AND kind = 'replaced'"
        query += " AND (losses.id = ? OR path = ?) ORDER BY at DESC LIMIT 1"
        return self._db.execute(query, (item.sha256, item.id, item.path)).get or ""

    def is_lost(self, item: Filed) -> bool:
        query = "SELECT 1 FROM losses WHERE sha256 = ? AND directory = ? AND NOT binned LIMIT 1"
        return bool(self._db.execute(query, (item.sha256, item.directory)).get)

    def loss_counts(self, since: float) -> list[LossCount]:
        """Of the changes that may need review. A file that was replaced often counts once."""
        rows = self._db.execute(
            "SELECT directory, count(DISTINCT path), sum(kind = 'deleted'), sum(binned),"
            " group_concat(DISTINCT change)"
            " FROM changes INDEXED BY latest_changes CROSS JOIN losses ON changes.id = change"
            f" WHERE last_at >= ?1 AND at >= ?1 AND NOT (sent OR routine) AND {_UNSETTLED}"
            " GROUP BY directory",
            (since,),
        )
        return [LossCount._make([*row, ids.split(",")]) for *row, ids in rows]

    def wholly_reversed(self, ids: Iterable[str]) -> list[str]:
        """Those of them that have no loss left, and no mark that says so."""
        query = "SELECT id FROM changes WHERE id = ?1 AND mark IS NOT 'undone'"
        query += " AND mark IS NOT 'purged'"
        query += " AND NOT EXISTS (SELECT 1 FROM losses WHERE change = ?1)"
        return [id for (id,) in self._db.executemany(query, zip(ids))]

    def unpurged(self, ids: Iterable[str]) -> list[str]:
        query = "SELECT id FROM changes WHERE id = ? AND mark IS NOT 'purged'"
        return [id for (id,) in self._db.executemany(query, zip(ids))]

    def unpurged_losses(self, sha256: str) -> set[str]:
        """The changes that could not be undone without this content."""
        query = f"SELECT change {_LOSSES} WHERE sha256 = ? AND mark IS NOT 'purged'"
        return {id for (id,) in self._db.execute(query, (sha256,))}

    def reviews(self) -> list[Review]:
        query = "SELECT id, kind, first_at, count FROM changes INDEXED BY reviews"
        rows = self._db.execute(f"{query} WHERE mark = 'review' ORDER BY first_at DESC")
        return [Review(*row) for row in rows]

    def _count(self, id: str, line: Line, items: int) -> None:
        self._db.execute(
            "INSERT INTO changes VALUES (?1, ?2, ?3, ?4, ?5, ?5, ?6, NULL)"
            " ON CONFLICT DO UPDATE SET last_at = max(last_at, ?5), count = count + ?6",
            (id, line.kind, line.sent, line.routine, line.at, items),
        )

    # While lost state is rebuilt

    def set_former_labels(self, labels: Iterable[tuple[str, list[str]]]) -> None:
        self._db.execute("DELETE FROM former_labels")
        rows = ((file, msgspec.json.encode(names)) for file, names in labels)
        self._db.executemany("REPLACE INTO former_labels VALUES (?, ?)", rows)

    def former_labels(self, file: str) -> tuple[str, ...]:
        found = self._db.execute("SELECT names FROM former_labels WHERE file = ?", (file,)).get
        return msgspec.json.decode(found or b"[]", type=tuple[str, ...])

    def filed_earlier(
        self, under: str
    ) -> Iterator[tuple[str, bytes, int, str, float, int, str, str]]:
        """(path, digest, size, title, time, collection, id, tags) of the only copies there."""
        self._db.execute(
            "DROP TABLE IF EXISTS temp.filed; CREATE TEMP TABLE filed"
            " (path PRIMARY KEY, removed_at, collection, id, tags) WITHOUT ROWID;"
            " REPLACE INTO filed SELECT directory || '/' || name, removed_at, collection, id, tags"
            " FROM removed ORDER BY rowid"
        )
        return self._db.execute(
            "SELECT path, digest, size, title, coalesce(removed_at, at) AS time,"
            " coalesce(collection, 0), coalesce(id, ''), coalesce(tags, '')"
            " FROM only_copies LEFT JOIN filed USING (path)"
            " WHERE path > ?1 || '/' AND path < ?1 || '0' AND harm IS NULL ORDER BY time, path",
            (under,),
        )

    # New items, until the pass has shown whether they are old ones that were moved

    def hold_arrivals(self, lines: list[Line], mark: Callable[[Filed], str]) -> None:
        rows = [
            (mark(now), now.collection, now.id, msgspec.json.encode(line))
            for line in lines
            if (now := line.after)
        ]
        self._db.executemany("INSERT INTO newcomers VALUES (?, ?, ?, ?)", rows)

    def holds_arrivals(self) -> bool:
        return bool(self._db.execute("SELECT 1 FROM newcomers LIMIT 1").get)

    def has_arrived(self, id: str) -> bool:
        """In any collection."""
        return bool(self._db.execute("SELECT 1 FROM newcomers WHERE id = ? LIMIT 1", (id,)).get)

    def take_arrival_like(self, mark: str) -> Line | None:
        return next(iter(self._take("mark = ? LIMIT 1", mark)), None)

    def take_arrival_of(self, collection: int, id: str) -> Line | None:
        return next(iter(self._take("id = ? AND collection = ? LIMIT 1", id, collection)), None)

    def take_arrivals(self, most: int) -> list[Line]:
        return self._take("true ORDER BY rowid LIMIT ?", most)

    def _take(self, which: str, *values: str | int) -> list[Line]:
        chosen = f"SELECT rowid FROM newcomers WHERE {which}"
        query = f"DELETE FROM newcomers WHERE rowid IN ({chosen}) RETURNING line"
        return [msgspec.json.decode(text, type=Line) for (text,) in self._db.execute(query, values)]

"""The table of the files that exist nowhere but in the copy."""

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

import apsw

from desktopsync.state.rows import IMPORTED, NEW, Item, Move

Damage = Literal["gone", "damaged", "unreadable"]

_SELECT = "SELECT path, digest, size, title, at, harm, unwritten, accepted FROM only_copies"
_ON_RECORD = "unwritten >= 0"
_SOUND = f"harm IS NULL AND {_ON_RECORD}"
_UNDER = "path > ?1 || '/' AND path < ?1 || '0'"
_ENTER = "INSERT INTO only_copies (path, digest)"
_AGAIN = "ON CONFLICT DO UPDATE SET unwritten = 1, harm = NULL"
_STRIKE = "UPDATE only_copies SET unwritten = -1, harm = NULL WHERE path = ?"
_DELETE = "DELETE FROM only_copies WHERE path = ? AND digest = ?"
_ITS_PATH = "directory || '/' || name"


def _unknown(path: str) -> str:
    return f"NOT EXISTS (SELECT 1 FROM only_copies WHERE path = {path} AND {_ON_RECORD})"


class OnlyCopy(NamedTuple):
    """A row of `only_copies`."""

    path: str
    digest: bytes
    size: int = 0
    title: str = ""
    at: float = 0
    harm: Damage | None = None
    unwritten: int = 0
    accepted: int = 0


class OnlyCopies:
    def __init__(self, db: apsw.Connection) -> None:
        self._db = db

    def follow(self, done: list[Move]) -> None:
        """A file that is filed or imported becomes one, and one that is paired is none any more."""
        if self._db.execute("SELECT 1 FROM only_copies LIMIT 1").get:
            self._db.executemany(
                f"{_STRIKE} AND (digest = ? OR ?)",
                # In Removed/ a name may have been used before, for a file that is lost.
                [(m.origin, m.digest, m.version is None) for m in done],
            )
        self.enter(
            (m.target, b"" if m.precious and not m.stamp else m.digest)
            for m in done
            if m.version is None or m.collection == IMPORTED
        )

    def enter(self, files: Iterable[tuple[str, bytes]]) -> None:
        """Each path comes with its digest, or with none if that is yet to be read."""
        with self._db:
            self._db.executemany(f"{_ENTER} VALUES (?, ?) {_AGAIN}", files)

    def enter_unknown(self, paths: Iterable[str], digest: bytes = b"") -> None:
        with self._db:
            self._db.executemany(
                f"{_ENTER} SELECT ?1, ?2 WHERE {_unknown('?1')} {_AGAIN}",
                ((path, digest) for path in paths),
            )

    def enter_removed(self) -> None:
        """What was filed before there was a record. A path may have been used again."""
        self._db.execute(
            f"{_ENTER} SELECT {_ITS_PATH}, iif(precious, x'', coalesce(digest, x'')) FROM removed"
            " WHERE rowid IN (SELECT max(rowid) FROM removed GROUP BY directory, name)"
            f" AND {_unknown(_ITS_PATH)} {_AGAIN}"
        )

    def enter_kept(self) -> None:
        """The files that stay in place although the service is not known to have had them."""
        self._db.execute(
            f"{_ENTER} SELECT {_ITS_PATH}, digest FROM items INDEXED BY absent"
            f" WHERE version IS NULL AND base_version IS NULL AND collection != {NEW}"
            f" AND name IS NOT NULL AND digest IS NOT NULL AND {_unknown(_ITS_PATH)} {_AGAIN}"
        )

    def enter_fileless(self, items: list[Item]) -> None:
        """Unless their content is on record already, under the name that it had."""
        with self._db:
            self._db.executemany(
                f"{_ENTER} SELECT ?1, ?2 WHERE NOT EXISTS (SELECT 1 FROM only_copies"
                f" WHERE substr(digest, 1, 8) = substr(?2, 1, 8)) {_AGAIN}",
                [(item.shown, item.digest) for item in items],
            )

    def strike(self, paths: Iterable[str]) -> None:
        with self._db:
            self._db.executemany(_STRIKE, zip(paths))

    def strike_these(self, rows: Iterable[OnlyCopy]) -> None:
        with self._db:
            self._db.executemany(f"{_STRIKE} AND digest = ?", [row[:2] for row in rows])

    def mark_accepted(self, files: Iterable[tuple[str, bytes]]) -> None:
        """Before their lines are written."""
        self._db.executemany(
            "UPDATE only_copies SET accepted = 1 WHERE path = ? AND digest = ?", files
        )

    def set_harm(self, found: Iterable[tuple[OnlyCopy, Damage | None]]) -> None:
        with self._db:
            self._db.executemany(
                "UPDATE only_copies SET harm = ? WHERE path = ? AND digest = ?",
                [(harm, *row[:2]) for row, harm in found if harm != row.harm],
            )

    def after(self, last: tuple[str, bytes], size: int, *, harmed: bool = False) -> list[OnlyCopy]:
        which = "harm IS NOT NULL" if harmed else _ON_RECORD
        query = f"{_SELECT} WHERE {which} AND (path, digest) > (?, ?) ORDER BY path, digest LIMIT ?"
        return [OnlyCopy(*row) for row in self._db.execute(query, (*last, size))]

    def pages(self, size: int, *, harmed: bool = False) -> Iterator[list[OnlyCopy]]:
        last = "", b""
        while rows := self.after(last, size, harmed=harmed):
            yield rows
            last = rows[-1][:2]

    def digests(self, path: str) -> list[bytes]:
        query = f"SELECT digest FROM only_copies WHERE path = ? AND {_ON_RECORD}"
        return [digest for (digest,) in self._db.execute(query, (path,))]

    def count(self) -> int:
        return int(self._db.execute(f"SELECT count(*) FROM only_copies WHERE {_ON_RECORD}").get)

    def count_harmed(self) -> int:
        query = "SELECT count(*) FROM only_copies INDEXED BY harmed WHERE harm IS NOT NULL"
        return int(self._db.execute(query).get)

    def sound(self, *, outside: str) -> Iterator[tuple[str, bytes]]:
        query = f"SELECT path, digest FROM only_copies WHERE {_SOUND} AND NOT accepted"
        return self._db.execute(f"{query} AND NOT ({_UNDER})", (outside,))

    def any_sound(self, *, under: str) -> bool:
        query = f"SELECT 1 FROM only_copies WHERE {_SOUND} AND {_UNDER} LIMIT 1"
        return bool(self._db.execute(query, (under,)).get)

    def twins_of_harmed(self) -> Iterator[tuple[OnlyCopy, str, bytes, bool]]:
        """Each with the path and digest of a file that should hold the same, and whether that is
        an only copy too. Reads every item."""
        others = (
            f"SELECT path, digest, 1 AS alone FROM only_copies WHERE {_SOUND} UNION ALL"
            f" SELECT {_ITS_PATH}, digest, version IS NULL FROM items"
            f" WHERE name IS NOT NULL AND collection != {NEW}"
        )
        self._db.execute(
            "DROP TABLE IF EXISTS temp.twins; CREATE TEMP TABLE twins AS"
            " SELECT lost.path, lost.digest, other.path AS twin, other.digest AS twin_digest, alone"
            f" FROM ({others}) AS other CROSS JOIN only_copies AS lost INDEXED BY only_contents"
            " ON substr(lost.digest, 1, 8) = substr(other.digest, 1, 8)"
            " WHERE lost.harm IS NOT NULL AND length(lost.digest) AND other.path != lost.path"
        )
        for path, digest, *twin in self._db.execute("SELECT * FROM twins"):
            yield OnlyCopy(path, digest), twin[0], twin[1], bool(twin[2])

    # The plain file

    def unwritten(self, size: int) -> list[OnlyCopy]:
        query = f"{_SELECT} INDEXED BY unwritten WHERE unwritten LIMIT ?"
        return [OnlyCopy(*row) for row in self._db.execute(query, (size,))]

    def written(self, asked: list[OnlyCopy], entered: list[OnlyCopy]) -> None:
        """`entered` are those of the `asked` rows that were not struck, as they were written."""
        with self._db:
            self._db.executemany(_DELETE, [row[:2] for row in asked])
            self._db.executemany(
                "REPLACE INTO only_copies VALUES (?, ?, ?, ?, ?, ?, ?, ?)", entered
            )

    def replay(self, lines: Iterable[OnlyCopy]) -> None:
        """What has yet to be written is newer than any line."""
        with self._db:
            for line in lines:
                if line.unwritten < 0:
                    self._db.execute(f"{_DELETE} AND NOT unwritten", line[:2])
                else:
                    query = "INSERT OR IGNORE INTO only_copies VALUES (?, ?, ?, ?, ?, ?, 0, ?)"
                    self._db.execute(query, (*line[:6], line.accepted))

"""What has been filed in Removed/."""

from collections.abc import Callable, Iterable, Iterator

import apsw

from desktopsync.state.rows import Item, Move

_PATH = "directory || '/' || name"
_FILE = "SELECT directory, name, digest, tags FROM removed"


class Removed:
    def __init__(self, db: apsw.Connection) -> None:
        self._db = db

    def add(self, moves: list[Move]) -> None:
        self._db.executemany(
            "INSERT INTO removed (directory, name, collection, id, tags, digest, size, precious,"
            " version) VALUES (?, ?, ?, ?, ?, ?, ?, ?, (SELECT base_version FROM items"
            " WHERE collection = ?3 AND id = ?4 AND version IS NULL AND NOT ?8))",
            [
                (m.directory, m.name, m.collection, m.id, m.tags, m.digest, m.size, m.precious)
                for m in moves
            ],
        )

    def refill(self, logged: Iterable[tuple[str, str, int, str, str | None]], under: str) -> None:
        """After a loss of state, from the record of only copies and what the log says of them.

        A file that the log does not name may hold someone's edit.
        """
        self._db.execute(
            "DROP TABLE IF EXISTS temp.logged; CREATE TEMP TABLE logged"
            " (path PRIMARY KEY, sha256, collection, id, version) WITHOUT ROWID"
        )
        self._db.executemany("REPLACE INTO logged VALUES (?, ?, ?, ?, ?)", logged)
        depth = 2 if under.endswith("/Mail") else 1  # a message's name includes cur/ or new/

        def split(path: str) -> tuple[str, str]:
            directory, *name = path.rsplit("/", depth)
            return directory, "/".join(name)

        rows = self._db.execute(
            "SELECT kept.path, coalesce(collection, 0), coalesce(id, ''), digest, size,"
            " sha256 IS NULL, version, at FROM only_copies AS kept LEFT JOIN logged"
            " ON logged.path = kept.path AND sha256 = lower(hex(digest))"
            " WHERE kept.path > ?1 || '/' AND kept.path < ?1 || '0' AND harm IS NULL"
            f" AND kept.path NOT IN (SELECT {_PATH} FROM removed) ORDER BY at",
            (under,),
        )
        self._db.executemany(
            "INSERT INTO removed (directory, name, collection, id, digest, size, precious, version,"
            " removed_at, tags) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, '')",
            ((*split(path), *rest) for path, *rest in rows),
        )

    def take_back(self, moves: list[Move]) -> None:
        query = f"DELETE FROM removed WHERE digest = ? AND {_PATH} = ?"
        self._db.executemany(query, [(move.digest, move.origin) for move in moves])

    def count(self) -> int:
        return int(self._db.execute("SELECT count(*) FROM removed").get)

    def latest(self, number: int) -> list[tuple[int, str]]:
        """(row, path) of the files of deleted items."""
        query = f"SELECT rowid, {_PATH} FROM removed WHERE version IS NOT NULL"
        return list(self._db.execute(f"{query} ORDER BY rowid DESC LIMIT ?", (number,)))

    def file(self, row: int) -> Item:
        return Item.untracked(*self._db.execute(f"{_FILE} WHERE rowid = ?", (row,)).get)

    def last_of(self, item: Item) -> Item | None:
        """The file that it had when the service deleted it, if it is back in that version."""
        query = f"{_FILE} INDEXED BY removed_items WHERE collection = ? AND id = ? AND version = ?"
        found = self._db.execute(f"{query} LIMIT 1", (item.collection, item.id, item.version)).get
        return Item.untracked(*found) if found else None

    def with_version(self, version: str) -> list[Item]:
        """The files of deleted items."""
        query = f"{_FILE} WHERE version = ? AND version != '' LIMIT 1000"
        return [Item.untracked(*row) for row in self._db.execute(query, (version,))]

    def size(self) -> int:
        return int(self._db.execute("SELECT total(size) FROM removed").get)

    def keep_only(self, wanted: Callable[[str], bool]) -> None:
        rows = self._db.execute(f"SELECT rowid, {_PATH} FROM removed")
        unwanted = [(row,) for row, path in rows if not wanted(path)]
        with self._db:
            self._db.executemany("DELETE FROM removed WHERE rowid = ?", unwanted)

    def expendable(self) -> Iterator[tuple[str, int, bytes]]:
        """(path, size, digest) of the files that hold no one's edit, oldest first."""
        query = f"SELECT {_PATH}, size, digest FROM removed WHERE NOT precious ORDER BY rowid"
        return self._db.execute(query)

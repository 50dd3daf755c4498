"""What has been filed in Removed/."""

from collections.abc import Callable, Iterator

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

"""What has been filed in Removed/."""

from collections.abc import Callable, Iterator

import apsw

from desktopsync.state.rows import Move

_PATH = "directory || '/' || name"


class Removed:
    def __init__(self, db: apsw.Connection) -> None:
        self._db = db

    def add(self, moves: list[Move]) -> None:
        self._db.executemany(
            "INSERT INTO removed (directory, name, collection, id, tags, digest, size, precious)"
            " VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            [
                (m.directory, m.name, m.collection, m.id, m.tags, m.digest, m.size, m.precious)
                for m in moves
            ],
        )

    def take_back(self, moves: list[Move]) -> None:
        query = f"DELETE FROM removed WHERE digest = ? AND {_PATH} = ?"
        self._db.executemany(query, [(move.digest, move.origin) for move in moves])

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

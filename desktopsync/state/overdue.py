"""For verify: which of the items that are not downloaded should have been by now."""

from collections.abc import Iterable

import apsw

from desktopsync.state.rows import WANTED, Item

_MARK = f"INSERT OR IGNORE INTO overdue SELECT collection, id {WANTED}"


class Overdue:
    def __init__(self, db: apsw.Connection) -> None:
        self._db = db

    def begin(self) -> None:
        """With the backlog and the failures that earlier syncs have left."""
        with self._db:
            self.clear()
            self._db.execute(f"{_MARK} AND (rank > 0 OR attempts > 0)")

    def any_unexplained(self, key: int) -> bool:
        query = f"SELECT 1 {WANTED} AND collection = ? AND (collection, id) NOT IN overdue LIMIT 1"
        return bool(self._db.execute(query, (key,)).get)

    def add_all_but(self, key: int, news: Iterable[str]) -> None:
        with self._db:
            self._db.execute("CREATE TEMP TABLE news (id PRIMARY KEY) WITHOUT ROWID")
            self._db.executemany("INSERT OR IGNORE INTO news VALUES (?)", zip(news))
            self._db.execute(f"{_MARK} AND collection = ? AND rank > 0 AND id NOT IN news", (key,))
            self._db.execute("DROP TABLE temp.news")

    def has(self, item: Item) -> bool:
        query = "SELECT 1 FROM overdue WHERE collection = ? AND id = ?"
        return bool(self._db.execute(query, (item.collection, item.id)).get)

    def clear(self) -> None:
        self._db.execute("DELETE FROM overdue")

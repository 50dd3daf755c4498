"""The little that is remembered of the past, to tell an old backup from an edit."""

import apsw

from desktopsync.state.rows import Item

_ITEM = "collection = ? AND id = ?"


class Earlier:
    def __init__(self, db: apsw.Connection) -> None:
        self._db = db

    def had(self, digest: bytes, path: str, id: str | None = None) -> bool:
        """Whether this path, or the item with this id, has had this content before."""
        query = "SELECT 1 FROM earlier WHERE digest = ? AND (path = ? OR id = ?) LIMIT 1"
        return bool(self._db.execute(query, (digest, path, id)).get)

    def add(self, digest: bytes, path: str) -> None:
        """For a file that is no item's. Those of items add themselves."""
        self._db.execute("REPLACE INTO earlier VALUES (?, ?, '')", (digest, path))

    def last_change(self) -> float:
        """When a scan last found a change, or we last made one."""
        return float(self._db.execute("SELECT changed_at FROM times").get)

    def note_change(self, at: float) -> None:
        self._db.execute("UPDATE times SET changed_at = ?", (at,))

    def remembered_from(self) -> float:
        """`had` may not know what files were before this."""
        return float(self._db.execute("SELECT remembered_from FROM times").get)

    # The person's own saves

    def note_save(self, item: Item, at: float) -> None:
        query = "REPLACE INTO saves VALUES (?, ?, ?, ?, 0)"
        self._db.execute(query, (item.collection, item.id, item.version, at))

    def note_kept(self, items: list[Item]) -> None:
        query = f"UPDATE saves SET kept = 1 WHERE {_ITEM} AND version = ?"
        with self._db:
            self._db.executemany(query, [(i.collection, i.id, i.version) for i in items])

    def forget_saves(self, before: float) -> None:
        self._db.execute("DELETE FROM saves WHERE at < ?", (before,))

    def saved_at(self, item: Item) -> float | None:
        """When we sent the version that the service has, if it is ours."""
        query = f"SELECT max(at) FROM saves WHERE {_ITEM} AND version = ?"
        at: float | None = self._db.execute(query, (item.collection, item.id, item.version)).get
        return at

    def saves_kept(self, item: Item) -> int:
        query = f"SELECT count(*) FROM saves WHERE {_ITEM} AND kept"
        return int(self._db.execute(query, (item.collection, item.id)).get)

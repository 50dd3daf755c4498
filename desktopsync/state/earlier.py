"""The little that is remembered of the past, to tell an old backup from an edit."""

import apsw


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

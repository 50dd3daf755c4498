"""The conflicts that have been resolved, to be shown to the person."""

import apsw
import msgspec

from desktopsync.state.rows import Notice

_NOTICES_KEPT = 200


class Notices:
    def __init__(self, db: apsw.Connection) -> None:
        self._db = db

    def add(self, notices: list[Notice]) -> None:
        if notices:
            rows = map(msgspec.structs.astuple, notices)
            self._db.executemany("INSERT INTO notices VALUES (?, ?, ?, ?, ?)", rows)
            query = "DELETE FROM notices WHERE rowid <= (SELECT max(rowid) FROM notices) - ?"
            self._db.execute(query, (_NOTICES_KEPT,))

    def take_back(self, path: str) -> None:
        """The last notice about it."""
        query = "DELETE FROM notices WHERE rowid = (SELECT max(rowid) FROM notices WHERE path = ?)"
        self._db.execute(query, (path,))

    def recent(self) -> list[Notice]:
        """Newest first."""
        return [Notice(*row) for row in self._db.execute("SELECT * FROM notices ORDER BY -rowid")]

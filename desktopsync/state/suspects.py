"""Local changes that may be nobody's edits. A mark lasts until nothing is left to send."""

from collections.abc import Iterable
from typing import Literal

import apsw

from desktopsync.state.rows import ITEM_COLUMNS, Item

Reason = Literal["backup", "damage", "missing"]
"""It seems to come from an older backup; its content changed while its size and time did not; or
it was among many that went missing, which is how putting back a backup may begin."""

_ROW = "collection = ?1 AND id = ?2"


class Suspects:
    def __init__(self, db: apsw.Connection) -> None:
        self._db = db

    def mark(self, items: Iterable[Item], reason: Reason) -> None:
        """Not those that the person has said yes to. Another reason replaces only "missing"."""
        with self._db:
            self._db.executemany(
                "INSERT INTO suspects SELECT ?1, ?2, ?3, iif(place IS NULL, digest, NULL)"
                f" FROM items WHERE {_ROW} AND touched AND NOT approved"
                " ON CONFLICT DO UPDATE SET reason = ?3 WHERE reason = 'missing' AND reason != ?3",
                [(item.collection, item.id, reason) for item in items],
            )

    def clear(self, items: Iterable[Item]) -> None:
        rows = [(item.collection, item.id) for item in items]
        with self._db:
            self._db.executemany(f"DELETE FROM suspects WHERE {_ROW}", rows)

    def all(self) -> list[Item]:
        query = f"SELECT {ITEM_COLUMNS} FROM items"
        query += " WHERE (collection, id) IN (SELECT collection, id FROM suspects)"
        return [Item(*row) for row in self._db.execute(query)]

    def reason(self, item: Item) -> Reason | None:
        query = f"SELECT reason FROM suspects WHERE {_ROW}"
        found: Reason | None = self._db.execute(query, (item.collection, item.id)).get
        return found

"""Imported mail: items of a collection that no service has, until they are paired."""

from collections.abc import Iterator

import apsw
import msgspec

from desktopsync.state.rows import IMPORTED, ITEM_COLUMNS, WANTED, Item, Move

_HERE = f"collection = {IMPORTED} AND name IS NOT NULL"
_SELECT = f"SELECT {ITEM_COLUMNS} FROM items"


class Imports:
    def __init__(self, db: apsw.Connection) -> None:
        self._db = db

    def exist(self) -> bool:
        return bool(self._db.execute(f"SELECT 1 FROM items WHERE {_HERE} LIMIT 1").get)

    def add(self, moves: list[Move]) -> None:
        """They have no base, since the service was never seen to have them."""
        self._db.executemany(
            "REPLACE INTO items (collection, id, base_tags, directory, name, digest)"
            f" VALUES ({IMPORTED}, ?, ?, ?, ?, ?)",
            [(m.id, m.tags, m.directory, m.name, m.digest) for m in moves],
        )

    def set_tags(self, id: str, tags: str) -> None:
        query = f"UPDATE items SET base_tags = ? WHERE {_HERE} AND id = ?"
        self._db.execute(query, (tags, id))

    def tag_names(self) -> dict[int, dict[str, str]]:
        """Of each collection, as the service last gave them."""
        rows = self._db.execute("SELECT key, tag_names FROM collections")
        return {key: msgspec.json.decode(names) for key, names in rows}

    # What the copy has already

    def index_contents(self) -> None:
        """For `has`, until the store is closed. A lasting index would slow every download."""
        self._db.execute(
            "CREATE TEMP TABLE contents (digest PRIMARY KEY) WITHOUT ROWID;"
            "INSERT OR IGNORE INTO contents SELECT digest FROM items"
            f" WHERE name IS NOT NULL AND collection != {IMPORTED} ORDER BY digest"
        )

    def has(self, digest: bytes) -> tuple[bool, bool, bool]:
        """Whether this content is among the service's mail, in Removed/, and among the imported."""
        found: tuple[bool, bool, bool] = self._db.execute(
            "SELECT EXISTS (SELECT 1 FROM contents WHERE digest = ?1),"
            " EXISTS (SELECT 1 FROM removed WHERE digest = ?1),"
            " EXISTS (SELECT 1 FROM items INDEXED BY absent"
            f"  WHERE version IS NULL AND digest = ?1 AND {_HERE})",
            (digest,),
        ).get
        return found

    def with_content(self, digest: bytes) -> list[Item]:
        return self._items(
            f"{_SELECT} INDEXED BY absent WHERE version IS NULL AND digest = ? AND {_HERE}", digest
        )

    def starting(self, prefix: str) -> list[Item]:
        return self._items(f"{_SELECT} WHERE {_HERE} AND id BETWEEN ?1 AND ?1 || '~'", prefix)

    # Pairing

    def uncompared(self, size: int) -> Iterator[list[Item]]:
        query = f"{_SELECT} WHERE {_HERE} AND NOT compared AND id > ? ORDER BY id LIMIT ?"
        last = ""
        while items := self._items(query, last, size):
            yield items
            last = items[-1].id

    def uncompared_backlog(self, key: int, size: int) -> Iterator[list[Item]]:
        query = f"SELECT {ITEM_COLUMNS} {WANTED} AND collection = ? AND (rank, id) > (?, ?)"
        query += " AND NOT compared ORDER BY rank, id LIMIT ?"
        last = 1, ""
        while items := self._items(query, key, *last, size):
            yield items
            last = items[-1].rank, items[-1].id

    def compare_afresh(self) -> None:
        self._db.execute(
            f"UPDATE items SET compared = 0 WHERE compared AND collection != {IMPORTED}"
        )

    def mark(self, marks: list[tuple[bytes, str]]) -> None:
        self._db.executemany("INSERT OR IGNORE INTO marks VALUES (?, ?)", marks)

    def marked(self, mark: bytes) -> list[Item]:
        return self._items(
            f"{_SELECT} WHERE {_HERE} AND id IN (SELECT id FROM marks WHERE mark = ?)", mark
        )

    def _items(self, query: str, *args: int | str | bytes) -> list[Item]:
        return [Item(*row) for row in self._db.execute(query, args)]

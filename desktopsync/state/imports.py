"""Imported mail: items of a collection that no service has, until they are paired."""

from collections.abc import Iterator

import apsw
import msgspec

from desktopsync.state.rows import IMPORTED, ITEM_COLUMNS, NEW, WANTED, Item, Move

_HERE = f"collection = {IMPORTED} AND name IS NOT NULL"
_DOWNLOADED = f"collection NOT IN ({NEW}, {IMPORTED}) AND name IS NOT NULL"
_MOST_ALIKE = 200
_SELECT = f"SELECT {ITEM_COLUMNS} FROM items"
_CACHE_KB = 16_000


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
        self._db.pragma("cache_size", -_CACHE_KB)  # ids are digests, so each batch writes all over
        self._db.execute(
            "CREATE TEMP TABLE contents (digest PRIMARY KEY) WITHOUT ROWID;"
            "INSERT OR IGNORE INTO contents SELECT digest FROM items"
            f" WHERE name IS NOT NULL AND (version IS NOT NULL OR collection = {NEW})"
            " ORDER BY digest"
        )

    def has(self, digest: bytes) -> tuple[bool, bool]:
        """Whether this content is among the service's mail, and among the files that it lacks."""
        found: tuple[bool, bool] = self._db.execute(
            "SELECT EXISTS (SELECT 1 FROM contents WHERE digest = ?1),"
            " EXISTS (SELECT 1 FROM removed WHERE digest = ?1) OR"
            " EXISTS (SELECT 1 FROM items INDEXED BY absent WHERE version IS NULL AND digest = ?1)",
            (digest,),
        ).get
        return found

    def starting(self, prefix: str) -> list[Item]:
        return self._items(f"{_SELECT} WHERE {_HERE} AND id BETWEEN ?1 AND ?1 || '~'", prefix)

    def downloaded(self, id: str) -> list[Item]:
        query = f"{_SELECT} WHERE collection IN (SELECT key FROM collections) AND id IN (?, ?)"
        return self._items(f"{query} AND name IS NOT NULL", id, id.zfill(16))

    def without_heads(self, size: int, *, imported: bool) -> Iterator[list[Item]]:
        which = (
            f"{_HERE} AND id > ?2" if imported else f"{_DOWNLOADED} AND (collection, id) > (?1, ?2)"
        )
        query = f"{_SELECT} WHERE {which} AND NOT EXISTS"
        query += " (SELECT 1 FROM heads WHERE collection = items.collection AND id = items.id)"
        last = -1, ""
        while items := self._items(f"{query} ORDER BY collection, id LIMIT ?3", *last, size):
            yield items
            last = items[-1].collection, items[-1].id

    def add_heads(self, heads: list[tuple[int, str, bytes]]) -> None:
        with self._db:
            self._db.executemany("INSERT INTO heads VALUES (?, ?, ?)", heads)

    def any_heads(self) -> bool:
        return bool(self._db.execute("SELECT 1 FROM heads LIMIT 1").get)

    def with_head(self, least: bytes, most: bytes, *, imported: bool) -> list[Item]:
        query = f"SELECT {ITEM_COLUMNS} FROM heads INDEXED BY head_marks CROSS JOIN items"
        query += " USING (collection, id) WHERE mark BETWEEN ? AND ?"
        query += f" AND {_HERE if imported else _DOWNLOADED} LIMIT {_MOST_ALIKE}"
        return self._items(query, least, most)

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

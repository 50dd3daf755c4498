"""Which stored messages may not be the ones that the service has under their ids."""

from collections.abc import Container, Iterable, Iterator

import apsw

from desktopsync.state.rows import ITEM_COLUMNS, Item

_SELECT = f"SELECT {ITEM_COLUMNS} FROM items"
_NEWEST_FIRST = "ORDER BY length(id) DESC, id DESC"
_UNPROVED = "INDEXED BY unproved WHERE instr(name, '.desktopsync-unconfirmed')"


def former_id(id: str, digest: bytes) -> str:
    """For a message whose id has gone to another. It follows from the name of its file."""
    return f"{id}-was-{digest[:8].hex()}"


class Doubts:
    def __init__(self, db: apsw.Connection) -> None:
        self._db = db

    def doubt(self, key: int) -> None:
        """All the files that it has now, unless a check is under way. Later downloads are sure."""
        self._db.execute(
            "UPDATE collections SET doubted = (SELECT id FROM items WHERE collection = ?1"
            f" AND name IS NOT NULL AND id NOT LIKE '%-was-%' {_NEWEST_FIRST} LIMIT 1)"
            " WHERE key = ?1 AND doubted IS NULL",
            (key,),
        )

    def narrow(self, key: int, id: str | None) -> None:
        """To this item and those before it, or with None to none."""
        self._db.execute("UPDATE collections SET doubted = ? WHERE key = ?", (id, key))

    def among(self, keys: Container[int]) -> set[int]:
        query = "SELECT key FROM collections WHERE doubted IS NOT NULL"
        return {key for (key,) in self._db.execute(query) if key in keys}

    def newest(self, key: int, size: int) -> list[Item]:
        """Of those in doubt that both sides have."""
        return self._items(
            f"{_SELECT} WHERE collection = ?1 AND name IS NOT NULL AND version IS NOT NULL"
            " AND (length(id), id) <= (SELECT length(doubted), doubted FROM collections"
            f" WHERE key = ?1) {_NEWEST_FIRST} LIMIT ?2",
            key,
            size,
        )

    def newest_touched(self, key: int, size: int) -> list[Item]:
        return self._items(
            f"{_SELECT} INDEXED BY touched WHERE touched AND collection = ?"
            f" AND version IS NOT NULL AND digest IS NOT NULL {_NEWEST_FIRST} LIMIT ?",
            key,
            size,
        )

    def returned(self, key: int, size: int) -> Iterator[list[Item]]:
        """Kept mail whose id the service lists again."""
        query = f"""{_SELECT} INDEXED BY changed
            WHERE name IS NOT NULL AND version IS NOT NULL AND tags IS NOT NULL
                AND (base_version IS NULL OR tags IS NOT base_tags
                    OR (version = base_version AND NOT moved AND place != directory || '/' || name))
                AND collection = ? AND id > ? AND base_version IS NULL AND EXISTS (
                    SELECT 1 FROM only_copies
                    WHERE substr(only_copies.digest, 1, 8) = substr(items.digest, 1, 8)
                        AND path NOT LIKE 'Removed/%'
                )
            ORDER BY id LIMIT ?
        """
        last = ""
        while items := self._items(query, key, last, size):
            yield items
            last = items[-1].id

    def disown(self, items: Iterable[Item]) -> None:
        """Each file stays, as that of an item that has vanished. Its id is downloaded afresh."""
        with self._db:
            for item in items:
                own, former = (item.collection, item.id), former_id(item.id, item.digest)
                self._db.execute(
                    "UPDATE OR REPLACE items SET id = ?3, version = NULL, attempts = 0,"
                    " retry_at = 0, error = NULL, lost_at = NULL, sent = NULL, approved = 0,"
                    " digest = iif(name IS NULL, NULL, digest) WHERE collection = ?1 AND id = ?2",
                    (*own, former),
                )
                self._db.execute(
                    "INSERT INTO items (collection, id, version, tags, snapshot)"
                    " SELECT ?1, ?2, ?4, tags, snapshot FROM items"
                    " WHERE collection = ?1 AND id = ?3",
                    (*own, former, item.version),
                )

    def unproved(self, key: int, now: float, size: int) -> list[Item]:
        """Imported mail that no download has confirmed, and that is due."""
        due = "collection = ? AND version IS NOT NULL AND retry_at <= ?"
        return self._items(f"{_SELECT} {_UNPROVED} AND {due} LIMIT ?", key, now, size)

    def accept_size(self, item: Item, size: int) -> None:
        """The service gives this for the message, whatever its file has."""
        query = "UPDATE items SET size = ? WHERE collection = ? AND id = ?"
        self._db.execute(query, (size, item.collection, item.id))

    def _items(self, query: str, *args: float | str) -> list[Item]:
        return [Item(*row) for row in self._db.execute(query, args)]

"""What a book's copy knows beyond its files: where links lead, and what Git has recorded."""

from collections.abc import Iterator

import apsw
import msgspec

from desktopsync.core.model import Article, File
from desktopsync.state.rows import ITEM_COLUMNS, Item

_LIVE = "FROM files CROSS JOIN items USING (collection, id) WHERE version IS NOT NULL"
_UNFETCHED = "owner IS NOT NULL AND name IS NULL AND attempts > 0"


class Recorded(msgspec.Struct, frozen=True, gc=False):
    """A row of `recorded`."""

    id: str
    article: str
    path: str
    digest: bytes
    version: str
    blob: bytes


class Articles:
    def __init__(self, db: apsw.Connection) -> None:
        self._db = db

    def place_of(self, url: str, reader: Item) -> str | None:
        """Another article's attachments do not count, since they go when that one does.

        Nor does one that could not be fetched.
        """
        query = f"SELECT place {_LIVE} AND url = ? AND url != '' AND NOT parked AND (owner IS NULL"
        query += " OR (collection, owner) = (?, ?))"
        query += f" AND NOT ({_UNFETCHED}) LIMIT 1"
        place: str | None = self._db.execute(query, (url, reader.collection, reader.id)).get
        return place

    def unfetched(self) -> list[str]:
        """The ids of the attachments that have been tried in vain."""
        query = f"SELECT id FROM items WHERE version IS NOT NULL AND {_UNFETCHED} ORDER BY id"
        return [id for (id,) in self._db.execute(query)]

    def links(self, item: Item) -> dict[str, str]:
        """Destinations as its file may have them, each with the address that it stands for."""
        query = "SELECT links FROM links WHERE collection = ? AND id = ?"
        found = self._db.execute(query, (item.collection, item.id)).get
        return msgspec.json.decode(found or b"{}", type=dict[str, str])

    def save_links(self, item: Item, links: dict[str, str]) -> None:
        row = item.collection, item.id, msgspec.json.encode(links)
        self._db.execute("REPLACE INTO links VALUES (?, ?, ?)", row)

    def expect_links(self) -> None:
        """So that every article counts as `linking`."""
        query = f"SELECT collection, id, CAST('{{}}' AS BLOB) {_LIVE} AND article IS NOT NULL"
        self._db.execute(f"INSERT OR IGNORE INTO links {query}")

    def linking(self, key: int) -> list[Item]:
        """Those with links, whose file is in its place and has their present version."""
        query = f"SELECT {ITEM_COLUMNS} FROM links CROSS JOIN items USING (collection, id)"
        query += " WHERE collection = ? AND version = base_version AND edited IS NULL"
        rows = self._db.execute(f"{query} AND place = directory || '/' || name", (key,))
        return [Item(*row) for row in rows]

    def stored(self) -> set[str]:
        """Their ids."""
        query = f"SELECT id {_LIVE} AND article IS NOT NULL AND name IS NOT NULL"
        return {id for (id,) in self._db.execute(query)}

    def described(self, key: int) -> dict[str, Article]:
        query = f"SELECT id, article {_LIVE} AND collection = ? AND article IS NOT NULL"
        rows = self._db.execute(query, (key,))
        return {id: msgspec.json.decode(article, type=Article) for id, article in rows}

    def files(self, key: int) -> dict[str, File]:
        """By id, with no more than their titles, times, addresses and articles."""
        query = f"SELECT id, title, created_at, url, article {_LIVE} AND collection = ?"
        decode = msgspec.json.Decoder(Article).decode
        return {
            id: File(title, created_at=at, url=url, article=decode(article))
            for id, title, at, url, article in self._db.execute(
                f"{query} AND article NOTNULL", (key,)
            )
        }

    def urls(self, key: int) -> list[tuple[str, str]]:
        """Each id that can be linked to, with its address."""
        query = f"SELECT id, url {_LIVE} AND collection = ? AND url != '' ORDER BY id"
        return list(self._db.execute(query, (key,)))

    def unrecorded(self, key: int, outside: str) -> list[Item]:
        """What the service is agreed to have and Git has not, but for the directory `outside`."""
        rows = self._db.execute(
            f"SELECT {ITEM_COLUMNS} FROM items WHERE collection = ?1 AND version IS NOT NULL"
            " AND name IS NOT NULL AND length(digest) AND sent IS NULL AND directory != ?2"
            " AND (moved OR place = directory || '/' || name) AND NOT EXISTS ("
            "  SELECT 1 FROM recorded AS r WHERE (r.collection, r.id, r.path, r.digest)"
            "   = (?1, items.id, place, items.digest))",
            (key, outside),
        )
        return [Item(*row) for row in rows]

    def recorded(self, key: int, id: str | None = None) -> Iterator[Recorded]:
        return self._recorded("id = ?" if id else "? IS NULL", key, id)

    def recorded_but_gone(self, key: int) -> Iterator[Recorded]:
        live = (
            "SELECT 1 FROM items WHERE (collection, id) = (?1, recorded.id) AND version IS NOT NULL"
        )
        return self._recorded(f"NOT EXISTS ({live})", key)

    def record(self, key: int, rows: list[Recorded], gone: list[Recorded]) -> None:
        with self._db:
            query = "DELETE FROM recorded WHERE collection = ? AND id = ?"
            self._db.executemany(query, [(key, row.id) for row in gone])
            values = [(key, *msgspec.structs.astuple(row)) for row in rows]
            self._db.executemany("REPLACE INTO recorded VALUES (?, ?, ?, ?, ?, ?, ?)", values)

    def doubt_recorded(self, key: int, paths: list[str]) -> None:
        """Git may have something else there now, so they count as unrecorded."""
        query = "UPDATE recorded SET digest = x'' WHERE collection = ?"
        query += " AND path IN (SELECT value FROM json_each(?))"
        self._db.execute(query, (key, msgspec.json.encode(paths).decode()))

    def forget_recorded(self, key: int) -> None:
        self._db.execute("DELETE FROM recorded WHERE collection = ?", (key,))

    def _recorded(self, condition: str, *args: int | str | None) -> Iterator[Recorded]:
        query = (
            "SELECT id, article, path, digest, version, blob FROM recorded WHERE collection = ?1"
        )
        return (Recorded(*row) for row in self._db.execute(f"{query} AND {condition}", args))

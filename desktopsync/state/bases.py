"""What files held when they were last agreed or sent, for merging."""

import zlib

import apsw

from desktopsync.state.rows import Item


class Bases:
    def __init__(self, db: apsw.Connection) -> None:
        self._db = db

    def get(self, item: Item) -> bytes | None:
        query = "SELECT content FROM bases WHERE (collection, id, digest) = (?, ?, ?)"
        found = self._db.execute(query, (item.collection, item.id, item.digest)).get
        return zlib.decompress(found) if found else None

    def unconfirmed(self, item: Item) -> list[bytes]:
        """What was sent of it without a reply, and is no longer in its file."""
        query = "SELECT content FROM bases WHERE (collection, id) = (?, ?) AND digest IS NOT ?"
        query += " AND instr(?, lower(hex(digest))) ORDER BY rowid DESC"
        rows = self._db.execute(query, (item.collection, item.id, item.edited, item.sent))
        return [zlib.decompress(content) for (content,) in rows]

    def keep(self, item: Item, digest: bytes, content: bytes) -> None:
        """Its present base stays too, since a crash may come before the new one is agreed.

        So does all that was sent and may have arrived.
        """
        key, sent = (item.collection, item.id), item.sent or ""
        self._db.execute(
            "DELETE FROM bases WHERE (collection, id) = (?, ?) AND digest IS NOT ?"
            " AND NOT instr(?, lower(hex(digest)));"
            "REPLACE INTO bases VALUES (?, ?, ?, ?)",
            (*key, item.digest, sent, *key, digest, zlib.compress(content, 1)),
        )

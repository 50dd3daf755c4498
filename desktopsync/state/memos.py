"""What merges and conflicts leave behind: base contents, notices and small facts."""

import zlib
from typing import Any, TypeVar

import apsw
import msgspec

from desktopsync.state.rows import Item, Notice

T = TypeVar("T")

_NOTICES_KEPT = 200


class Memos:
    def __init__(self, db: apsw.Connection) -> None:
        self._db = db

    def get(self, name: str, kind: type[T] | Any) -> T | None:
        found = self._db.execute("SELECT value FROM facts WHERE name = ?", (name,)).get
        return msgspec.json.decode(found, type=kind) if found not in (None, b"null") else None

    def put(self, name: str, value: object) -> bool:
        """Returns whether it has changed."""
        encoded = msgspec.json.encode(value)
        was = self._db.execute("SELECT value FROM facts WHERE name = ?", (name,)).get or b"null"
        if was != encoded:
            self._db.execute("REPLACE INTO facts VALUES (?, ?)", (name, encoded))
        return bool(was != encoded)

    def base(self, item: Item) -> bytes | None:
        query = "SELECT content FROM bases WHERE (collection, id, digest) = (?, ?, ?)"
        found = self._db.execute(query, (item.collection, item.id, item.digest)).get
        return zlib.decompress(found) if found else None

    def unconfirmed(self, item: Item) -> list[bytes]:
        """What was sent of it without a reply, and is no longer in its file."""
        query = "SELECT content FROM bases WHERE (collection, id) = (?, ?) AND digest IS NOT ?"
        query += " AND instr(?, lower(hex(digest))) ORDER BY rowid DESC"
        rows = self._db.execute(query, (item.collection, item.id, item.edited, item.sent))
        return [zlib.decompress(content) for (content,) in rows]

    def keep_base(self, item: Item, digest: bytes, content: bytes) -> None:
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

    def tell(self, notices: list[Notice]) -> None:
        if notices:
            rows = map(msgspec.structs.astuple, notices)
            self._db.executemany("INSERT INTO notices VALUES (?, ?, ?, ?, ?)", rows)
            query = "DELETE FROM notices WHERE rowid <= (SELECT max(rowid) FROM notices) - ?"
            self._db.execute(query, (_NOTICES_KEPT,))

    def take_back(self, path: str) -> None:
        """The last notice about it."""
        query = "DELETE FROM notices WHERE rowid = (SELECT max(rowid) FROM notices WHERE path = ?)"
        self._db.execute(query, (path,))

    def notices(self) -> list[Notice]:
        """Newest first."""
        return [Notice(*row) for row in self._db.execute("SELECT * FROM notices ORDER BY -rowid")]

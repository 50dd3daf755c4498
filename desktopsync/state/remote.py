"""The remote view: what the service has said, page by page."""

import hashlib
from functools import lru_cache
from typing import Any

import apsw
import msgspec

from desktopsync.core.messages import pack
from desktopsync.core.model import Collection, Cursor, Entry, Page, Part
from desktopsync.state.doubts import Doubts
from desktopsync.state.files import FileTable
from desktopsync.state.rows import NO_VERSION, join_tags, pad_revision, split_tags

_INSERT = """
    INSERT INTO items (
        collection, id, version, tags, revision, rank, size, parked, snapshot, listed_tags
    ) VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, iif(?10 AND ?4 IS NULL, '', NULL))
    ON CONFLICT DO UPDATE SET version = ?3, snapshot = ?9,
        (rank, size, attempts, retry_at) = (
            iif(version IS ?3, rank, ?6), iif(version IS ?3 AND NOT ?8, size, ?7),
            iif(version IS ?3, attempts, 0), iif(version IS ?3, retry_at, 0)
        ),
"""
_LIST = f"{_INSERT} tags = coalesce(?4, tags), revision = ?5, listed_tags = excluded.listed_tags"
_UPDATE = f"""{_INSERT}
    tags = iif(?5 >= revision, coalesce(?4, tags), tags), revision = max(?5, revision)
"""
_RETAG_LISTED = """
    UPDATE items SET listed_tags = retag(listed_tags, ?3, ?4)
    WHERE collection = ?1 AND id = ?2 AND listed_tags IS NOT NULL AND ?5 IS NOT NULL
"""
_RETAG = """
    UPDATE items SET tags = retag(tags, ?3, ?4), revision = ?5
    WHERE collection = ?1 AND id = ?2 AND tags IS NOT NULL AND ?5 >= revision
"""
_REPORTED = -1  # as an item's snapshot: the service has said that it is deleted
_ABSENT = "UPDATE items SET version = NULL, attempts = 0, retry_at = 0, error = NULL"


class Position(msgspec.Struct, frozen=True):
    cursor: Cursor | None
    token: str | None
    paging: bool


class RemoteView:
    def __init__(self, db: apsw.Connection, files: FileTable) -> None:
        self._db, self._files = db, files
        db.create_scalar_function("retag", _retag, 3, deterministic=True)
        db.create_scalar_function("relist", _relist, 3, deterministic=True)

    def set_collections(self, collections: dict[int, Collection]) -> None:
        """`collections` is all there are: the items of any other become absent."""
        known = {
            key: (name, tag_names)
            for key, name, tag_names in self._db.execute(
                "SELECT key, name, tag_names FROM collections"
            )
        }
        with self._db:
            for key, collection in collections.items():
                row = collection.name, msgspec.json.encode(collection.tag_names, order="sorted")
                if known.pop(key, None) != (row[0], row[1].decode()):
                    self._db.execute(
                        "INSERT INTO collections (key, name, tag_names) VALUES (?1, ?2, ?3)"
                        " ON CONFLICT DO UPDATE SET name = ?2, tag_names = ?3",
                        (key, row[0], row[1].decode()),
                    )
                    if collection.tag_names:
                        self._db.execute("INSERT OR IGNORE INTO stale VALUES (1)")
            for key in known:
                self._db.execute(f"{_ABSENT} WHERE collection = ?", (key,))
                self._db.execute("DELETE FROM pieces WHERE collection = ?", (key,))
                self._db.execute("UPDATE files SET home = NULL WHERE collection = ?", (key,))
                self._db.execute("DELETE FROM collections WHERE key = ?", (key,))

    def names(self) -> dict[int, str]:
        """Of the collections, as they were last listed."""
        return dict(self._db.execute("SELECT key, name FROM collections"))

    def positions(self) -> dict[int, Position]:
        rows = self._db.execute("SELECT key, cursor, token, paging FROM collections")
        return {key: Position(cursor, token, bool(paging)) for key, cursor, token, paging in rows}

    def rewind(self, keys: list[int]) -> None:
        """Have these collections listed afresh. What is known of their items stays."""
        with self._db:
            self._db.executemany(
                "UPDATE collections SET cursor = NULL, token = NULL, paging = 0, last_whole = NULL"
                " WHERE key = ?",
                [(key,) for key in keys],
            )

    def refuse(self, key: int, error: str, token: str | None = None) -> None:
        self._db.execute(
            "UPDATE collections SET error = ?, token = ? WHERE key = ?", (pack(error), token, key)
        )

    def any_refused(self, keys: list[int]) -> bool:
        rows = self._db.execute("SELECT key FROM collections WHERE error IS NOT NULL")
        return not {key for (key,) in rows}.isdisjoint(keys)

    def unknown(self, key: int, entries: list[Entry]) -> list[Entry]:
        """Those that were last listed in another version, or not at all."""
        query = "SELECT id FROM items WHERE (collection, id, version) = (?, ?, ?)"
        rows = ((key, entry.id, entry.version) for entry in entries)
        known = {id for (id,) in self._db.executemany(query, rows)}
        return [entry for entry in entries if entry.id not in known]

    def left_unreported(self, key: int) -> set[str]:
        """The absent items that a snapshot has left out, and that no delta called deleted."""
        query = "SELECT id FROM items INDEXED BY absent WHERE version IS NULL AND collection = ?"
        return {id for (id,) in self._db.execute(f"{query} AND snapshot != {_REPORTED}", (key,))}

    def apply(self, key: int, page: Page, token: str | None) -> None:
        """Commit a page together with its cursor, so that the cursor never runs ahead."""
        rows, whole = list(map(_row, page.entries)), None
        if page.part is Part.WHOLE and not (
            page.retags or page.pieces or any(row[6] for row in rows)
        ):
            whole = hashlib.sha256(msgspec.msgpack.encode([row[:3] for row in rows])).digest()
        with self._db:
            snapshot, last_whole = self._db.execute(
                "SELECT snapshot, last_whole FROM collections WHERE key = ?", (key,)
            ).get
            if page.doubtful:
                Doubts(self._db).doubt(key)
            # A server with no change feed repeats its whole listing at every pass.
            if whole is None or whole != last_whole:
                snapshot += Part.OPENS in page.part
                self._apply(key, page, snapshot, rows)
            self._db.execute(
                "UPDATE collections SET cursor = ?, token = ?, paging = ?, snapshot = ?,"
                " last_whole = ?, error = NULL WHERE key = ?",
                (page.cursor, None if page.more else token, page.more, snapshot, whole, key),
            )

    def take(self, key: int, page: Page) -> None:
        """What the service said in answer to a change. The cursor stays."""
        query = "UPDATE collections SET last_whole = NULL WHERE key = ? RETURNING snapshot"
        with self._db:
            snapshot = self._db.execute(query, (key,)).get
            self._apply(key, page, snapshot, list(map(_row, page.entries)))

    def attach(self, key: int, owner: str, entries: list[Entry]) -> None:
        """These are all that it has now."""
        query = "SELECT id FROM items INDEXED BY attached WHERE collection = ? AND owner = ?"
        had = {id for (id,) in self._db.execute(query, (key, owner))}
        with self._db:
            self.take(key, Page(cursor="", entries=entries))
            self.mark_absent(key, list(had - {entry.id for entry in entries}))
            self._db.executemany(
                "UPDATE items SET owner = ? WHERE collection = ? AND id = ?",
                [(owner, key, entry.id) for entry in entries],
            )

    def drop_orphans(self) -> None:
        """Attachments go with their item. If that comes back, it is fetched again for them."""
        owners = self._db.execute(
            "SELECT DISTINCT part.collection, part.owner FROM items AS whole INDEXED BY absent"
            " CROSS JOIN items AS part INDEXED BY attached"
            " ON (part.collection, part.owner) = (whole.collection, whole.id)"
            " WHERE whole.version IS NULL AND part.version IS NOT NULL"
        ).fetchall()
        self._db.executemany(f"{_ABSENT} WHERE collection = ? AND owner = ?", owners)
        query = f"UPDATE items SET base_version = '{NO_VERSION}' WHERE collection = ? AND id = ?"
        self._db.executemany(f"{query} AND base_version IS NOT NULL", owners)

    def remove(self, key: int, ids: list[str]) -> None:
        with self._db:
            self._files.drop_pieces(key, ids)
            self.mark_absent(key, self._files.with_descendants(key, ids))
            self._db.execute("UPDATE collections SET last_whole = NULL WHERE key = ?", (key,))

    def mark_absent(self, key: int, ids: list[str]) -> None:
        self._db.executemany(
            f"{_ABSENT}, snapshot = {_REPORTED} WHERE collection = ? AND id = ?",
            [(key, id) for id in ids],
        )

    def _apply(self, key: int, page: Page, snapshot: int, rows: list[tuple[Any, ...]]) -> None:
        listing = Part.SNAPSHOT in page.part
        self._files.note_returns(key, page.entries)
        made, unmade = self._files.gather(key, page, snapshot)
        self._db.executemany(
            _LIST if listing else _UPDATE,
            [(key, *row, snapshot, listing) for row in (*rows, *map(_row, made))],
        )
        self._files.describe(key, [*page.entries, *made], delta=not listing)
        self.mark_absent(key, unmade)
        self._db.executemany(
            _RETAG_LISTED if listing else _RETAG,
            [
                (key, r.id, join_tags(r.add), join_tags(r.remove), pad_revision(r.revision))
                for r in page.retags
            ],
        )
        if page.removed:
            self.remove(key, page.removed)
        if Part.CLOSES in page.part:
            self._db.execute(
                f"{_ABSENT} WHERE collection = ? AND snapshot < ? AND version IS NOT NULL"
                " AND owner IS NULL",
                (key, snapshot),
            )
            self._db.execute(
                "UPDATE items SET listed_tags = NULL, revision = '',"
                " tags = iif(?2 = '' OR tags IS NULL, listed_tags, relist(listed_tags, tags, ?2))"
                " WHERE collection = ?1 AND listed_tags IS NOT NULL",
                (key, join_tags(page.unlisted_tags)),
            )


def _row(entry: Entry) -> tuple[Any, ...]:
    tags = "" if entry.file else None if entry.tags is None else join_tags(entry.tags)
    revision = pad_revision(entry.revision)
    return entry.id, entry.version, tags, revision, entry.rank, entry.size, entry.file is not None


@lru_cache(1024)
def _retag(*args: object) -> str:
    tags, add, remove = (split_tags(str(text)) for text in args)
    return join_tags((tags - remove) | add)


def _relist(*args: object) -> str:
    listed, known, unlisted = (split_tags(str(text)) for text in args)
    return join_tags((listed - unlisted) | (known & unlisted))

"""What the service has said about files and folders, and the places they have been given."""

import hashlib
from collections.abc import Iterator
from typing import Any

import apsw
from msgspec import Struct, json

from desktopsync.core.model import UNTITLED, Article, Entry, File, Page, Part
from desktopsync.state.rows import ITEM_COLUMNS, Item

_ROW = "collection = ?1 AND id = ?2"
_FOLDERS = """
    FROM files INDEXED BY folder_rows CROSS JOIN items USING (collection, id)
    WHERE collection = ?1 AND is_folder AND version IS NOT NULL
"""
_DESCRIBE = """
    INSERT INTO files (collection, id, title, parent, fallback, is_folder, created_at, facts, late,
        url, article)
    VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11)
    ON CONFLICT DO UPDATE SET title = ?3, parent = ?4, fallback = ?5, is_folder = ?6,
        created_at = ?7, facts = ?8, url = ?10, article = ?11, late = late OR (?9 AND home IS NULL),
        unplaced = unplaced OR home IS NULL
            OR (title, parent, fallback, is_folder, url) IS NOT (?3, ?4, ?5, ?6, ?10)
"""
_DESCENDANTS = """
    WITH RECURSIVE below (id) AS (
        SELECT ?2 UNION SELECT files.id FROM below CROSS JOIN files INDEXED BY children
        WHERE collection = ?1 AND parent = below.id AND (unplaced OR home = parent)
    ) SELECT id FROM below
"""


class Unplaced(Struct, frozen=True, gc=False):
    id: str
    title: str
    parent: str | None
    fallback: str | None
    is_folder: int
    leaf: str | None


class FolderRow(Struct, frozen=True, gc=False):
    id: str
    home: str
    leaf: str
    title: str
    place: str | None
    spot: str | None
    selected: int
    late: int
    local: str | None
    """Its directory, while that was moved here and the service has yet to follow."""


class FileTable:
    def __init__(self, db: apsw.Connection) -> None:
        self._db = db

    # From pages

    def note_returns(self, key: int, entries: list[Entry]) -> None:
        """Before they are stored: what was absent counts as new, however lately it went."""
        self._db.executemany(
            f"UPDATE files SET home = NULL WHERE {_ROW}"
            f" AND (SELECT version IS NULL FROM items WHERE {_ROW})",
            [(key, entry.id) for entry in entries if entry.file and entry.file.is_folder],
        )

    def describe(self, key: int, entries: list[Entry], *, delta: bool) -> None:
        self._db.executemany(
            _DESCRIBE,
            [
                (
                    key,
                    e.id,
                    f.title,
                    f.parent,
                    f.fallback,
                    f.is_folder,
                    f.created_at,
                    f.facts,
                    delta and f.late,
                    f.url,
                    f.article and json.encode(f.article),
                )
                for e in entries
                if (f := e.file) and f is not UNTITLED
            ],
        )

    def retitle(self, key: int, id: str, title: str) -> None:
        self._db.execute(
            f"UPDATE files SET title = ?3, unplaced = 1 WHERE {_ROW}", (key, id, title)
        )

    def gather(self, key: int, page: Page, snapshot: int) -> tuple[list[Entry], list[str]]:
        """Take a page's pieces. Returns the items they now make, and those they no longer do."""
        touched = dict.fromkeys(piece.item for piece in page.pieces)
        for piece in page.pieces:
            row = key, piece.item, piece.id
            if piece.facts is None:
                self._db.execute("DELETE FROM pieces WHERE (collection, item, id) = (?, ?, ?)", row)
            else:
                values = piece.facts, piece.title, piece.created_at, snapshot
                self._db.execute("REPLACE INTO pieces VALUES (?, ?, ?, ?, ?, ?, ?)", row + values)
        if Part.CLOSES in page.part:
            query = "DELETE FROM pieces WHERE collection = ? AND snapshot < ? RETURNING item"
            touched.update((item, None) for (item,) in self._db.execute(query, (key, snapshot)))
        made = {item: self._assemble(key, item, Part.SNAPSHOT in page.part) for item in touched}
        return [e for e in made.values() if e], [item for item, e in made.items() if not e]

    def with_descendants(self, key: int, ids: list[str]) -> list[str]:
        return [found for (found,) in self._db.executemany(_DESCENDANTS, [(key, i) for i in ids])]

    def drop_pieces(self, key: int, items: list[str]) -> None:
        query = "DELETE FROM pieces WHERE collection = ? AND item = ?"
        self._db.executemany(query, [(key, item) for item in items])

    def file(self, key: int, id: str) -> File:
        query = (
            "SELECT title, parent, fallback, is_folder, created_at, facts, url, article FROM files"
        )
        title, parent, fallback, is_folder, created_at, facts, url, article = self._db.execute(
            f"{query} WHERE {_ROW}", (key, id)
        ).get
        article = article and json.decode(article, type=Article)
        return File(
            title, parent, fallback, bool(is_folder), False, created_at, facts, url, article
        )

    # Places

    def any_unplaced(self) -> bool:
        return bool(self._db.execute("SELECT 1 FROM files WHERE unplaced LIMIT 1").get)

    def release(self, key: int) -> bool:
        """Free the names of what is gone or to be placed anew. Returns whether there was any."""
        gone = list(
            self._db.execute(
                "UPDATE files SET home = NULL, unplaced = 0 "
                " WHERE home IS NOT NULL AND (collection, id) IN"
                " (SELECT collection, id FROM items INDEXED BY absent"
                "  WHERE version IS NULL AND collection = ?) RETURNING id, is_folder",
                (key,),
            )
        )
        self.unplace_contents(key, [id for id, is_folder in gone if is_folder])
        self._db.execute(
            "UPDATE files INDEXED BY children SET unplaced = 1"
            " WHERE collection = ?1 AND home IS NOT parent AND parent IN"
            " (SELECT id FROM files INDEXED BY unplaced"
            "  WHERE unplaced AND collection = ?1 AND is_folder)",
            (key,),
        )
        self._db.execute(
            "UPDATE files INDEXED BY unplaced SET home = NULL WHERE unplaced AND collection = ?",
            (key,),
        )
        return bool(gone or self._db.changes())

    def unplace_contents(self, key: int, folders: list[str]) -> None:
        query = "UPDATE files SET unplaced = 1 WHERE collection = ? AND home = ?"
        self._db.executemany(query, [(key, id) for id in folders])

    def unplaced(self, key: int, size: int) -> Iterator[list[Unplaced]]:
        """Oldest first. Each must be given to `place_at` before the next list is read."""
        query = (
            "SELECT id, title, parent, fallback, is_folder, leaf FROM files INDEXED BY unplaced"
            " WHERE unplaced AND collection = ? ORDER BY created_at, id LIMIT ?"
        )
        while rows := [Unplaced(*row) for row in self._db.execute(query, (key, size))]:
            yield rows

    def folder_ids(self, key: int) -> set[str]:
        return {id for (id,) in self._db.execute(f"SELECT id {_FOLDERS}", (key,))}

    def is_taken(self, key: int, home: str, leaf_key: str) -> bool:
        query = "SELECT 1 FROM files WHERE collection = ? AND home = ? AND leaf_key = ? LIMIT 1"
        return bool(self._db.execute(query, (key, home, leaf_key)).get)

    def place_at(self, key: int, id: str, home: str | None, leaf: str, leaf_key: str) -> None:
        self._db.execute(
            "UPDATE files SET home = ?3, leaf = ?4, leaf_key = ?5, unplaced = 0, shifted = 1"
            f" WHERE {_ROW}",
            (key, id, home, leaf, leaf_key),
        )

    def folders(self, key: int) -> list[FolderRow]:
        query = (
            "SELECT id, home, leaf, title, place, spot, selected, late, iif(moved, directory, NULL)"
        )
        return [FolderRow(*row) for row in self._db.execute(f"{query} {_FOLDERS}", (key,))]

    def folder_items(self, key: int) -> list[Item]:
        """Those that the settings choose."""
        query = f"SELECT {ITEM_COLUMNS} FROM items WHERE collection = ?1 AND id IN"
        query += f" (SELECT id {_FOLDERS} AND selected)"
        return [Item(*row) for row in self._db.execute(query, (key,))]

    def is_chosen_folder(self, item: Item) -> bool:
        query = f"SELECT is_folder AND selected FROM files WHERE {_ROW}"
        return bool(self._db.execute(query, (item.collection, item.id)).get)

    def holds_any(self, key: int, folder: str) -> bool:
        query = "SELECT 1 FROM files CROSS JOIN items USING (collection, id)"
        query += " WHERE collection = ? AND home = ? AND version IS NOT NULL LIMIT 1"
        return bool(self._db.execute(query, (key, folder)).get)

    def unplace(self, folders: list[Item]) -> None:
        query = f"UPDATE files SET unplaced = 1 WHERE {_ROW} AND is_folder"
        self._db.executemany(query, [(item.collection, item.id) for item in folders])

    def shifted_homes(self, key: int) -> set[str | None]:
        query = (
            "SELECT DISTINCT home FROM files INDEXED BY shifted WHERE shifted AND collection = ?"
        )
        return {home for (home,) in self._db.execute(query, (key,))}

    def give_places(
        self, key: int, home: str, directory: str, selected: bool, *, all: bool
    ) -> None:
        """To the files in a folder: to `all` of them, or to those that were just placed.

        A spot that we have sent is agreed, even if the reply was lost.
        """
        self._db.execute(
            "UPDATE items SET place = ?3 || '/' || leaf, spot = ?2 || '/' || leaf, base_spot = iif("
            "  sent IS NOT NULL"
            "  AND instr(' ' || sent || ' ', ' ' || lower(hex(?2 || '/' || leaf)) || ' '),"
            "  ?2 || '/' || leaf, base_spot),"
            " parked = NOT ?4"
            f" FROM (SELECT id AS file, leaf FROM files INDEXED BY {'names' if all else 'shifted'}"
            f"  WHERE collection = ?1 AND home = ?2 AND NOT is_folder"
            f"  {'' if all else 'AND shifted'})"
            " WHERE collection = ?1 AND id = file",
            (key, home, directory, selected),
        )

    def place_folder(self, key: int, folder: FolderRow, directory: str, selected: bool) -> None:
        row, spot = (key, folder.id), f"{folder.home}/{folder.leaf}"
        query = f"UPDATE items SET place = ?3, spot = ?4, parked = 1 WHERE {_ROW}"
        self._db.execute(query, (*row, directory, spot))
        self._db.execute(f"UPDATE files SET selected = ?3 WHERE {_ROW}", (*row, selected))

    def homeless(self, key: int) -> list[str]:
        """What was just found to have neither parent nor fallback."""
        query = (
            "SELECT id FROM files INDEXED BY shifted CROSS JOIN items USING (collection, id)"
            " WHERE shifted AND collection = ? AND home IS NULL AND version IS NOT NULL"
        )
        return [id for (id,) in self._db.execute(query, (key,))]

    def finish_placing(self, key: int, signature: str) -> None:
        self._db.execute(
            "UPDATE files INDEXED BY shifted SET shifted = 0, late = 0"
            " WHERE shifted AND collection = ?",
            (key,),
        )
        self._db.execute("UPDATE collections SET placed_by = ? WHERE key = ?", (signature, key))

    def placed_by(self, key: int) -> str | None:
        found: str | None = self._db.execute(
            "SELECT placed_by FROM collections WHERE key = ?", (key,)
        ).get
        return found

    def renamed(self) -> Iterator[tuple[str, str]]:
        """(path, title) of what could not have its own name."""
        return self._db.execute(
            "SELECT place, title FROM files JOIN items USING (collection, id)"
            " WHERE leaf != title AND version IS NOT NULL"
            " AND (name IS NOT NULL OR (is_folder AND selected)) ORDER BY place"
        )

    def _assemble(self, key: int, item: str, backlog: bool) -> Entry | None:
        pieces: list[tuple[Any, ...]] = list(
            self._db.execute(
                "SELECT id, facts, title, created_at FROM pieces"
                " WHERE collection = ? AND item = ? ORDER BY id",
                (key, item),
            )
        )
        if not (named := [piece for piece in pieces if piece[2]]):
            return None
        _, _, title, created_at = min(named, key=lambda piece: piece[0] != item)
        facts = b"[%b]" % b",".join(piece[1] for piece in pieces)
        file = File(title, created_at=created_at, facts=facts)
        version = hashlib.sha256(facts).hexdigest()[:32]
        return Entry(item, frozenset(), version, rank=int(backlog), file=file)

"""The local view: which file each item has. Comparisons run in SQLite, so memory stays flat."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain

import apsw
import msgspec

from desktopsync.state.rows import IMPORTED, ITEM_COLUMNS, NEW, Item

STALE = "?"
"""Starts a stamp that is to equal no file's."""
_KNOWN = "SELECT name FROM items WHERE directory = ?1 AND name IS NOT NULL"
_LOST = """
    FROM items INDEXED BY stored WHERE directory = ?1 AND name IS NOT NULL
        AND NOT EXISTS (SELECT 1 FROM seen WHERE seen.directory = ?1 AND seen.name = items.name)
"""


class LocalView:
    def __init__(self, db: apsw.Connection) -> None:
        self._db = db
        self._compared: set[str] = set()
        self._thinned: set[str] = set()

    def count(self) -> int:
        """Of the files that are copies of something, and no mere attachments."""
        query = "SELECT count(*) FROM items {} WHERE name IS NOT NULL AND {}"
        every = query.format("", f"collection != {NEW}")
        attached = query.format("INDEXED BY attached", "owner IS NOT NULL")
        return int(self._db.execute(f"SELECT ({every}) - ({attached})").get)

    def count_in(self, directory: str) -> int:
        return int(self._db.execute(f"SELECT count(*) FROM ({_KNOWN})", (directory,)).get)

    def count_live(self, directory: str, *, below: bool, most: int) -> int:
        """Of the items there that the service still has, with `below` in its subdirectories too."""
        where = "directory = ?1" + " OR directory > ?1 || '/' AND directory < ?1 || '0'" * below
        query = f"SELECT 1 FROM items WHERE ({where}) AND name IS NOT NULL AND owner IS NULL"
        query = f"SELECT count(*) FROM ({query} AND base_version IS NOT NULL LIMIT ?2)"
        return int(self._db.execute(query, (directory, most)).get)

    def count_of(self, collection: int) -> int:
        query = "SELECT count(*) FROM items WHERE collection = ? AND name IS NOT NULL"
        return int(self._db.execute(f"{query} AND owner IS NULL", (collection,)).get)

    def listed_paths(self, collection: int) -> list[str]:
        """Of the files of the items that the service has, in the order of their names."""
        query = "SELECT directory || '/' || name FROM items WHERE collection = ?"
        query += " AND name IS NOT NULL AND version IS NOT NULL ORDER BY name"
        return [path for (path,) in self._db.execute(query, (collection,))]

    def occupied(self) -> set[str]:
        query = "SELECT DISTINCT directory FROM items INDEXED BY stored WHERE name IS NOT NULL"
        return {directory for (directory,) in self._db.execute(query)}

    def stamps(self, directory: str) -> dict[str, tuple[str | None, int, str]]:
        """By file name: the stamp, the collection and the id."""
        query = "SELECT name, stamp, collection, id FROM items INDEXED BY stored"
        rows = self._db.execute(f"{query} WHERE directory = ? AND name IS NOT NULL", (directory,))
        return {row[0]: row[1:] for row in rows}

    def forget_stamps(self, largest: int) -> None:
        """Has the next scan read the files up to this size."""
        self._db.execute(
            "UPDATE items SET stamp = ? || stamp WHERE name IS NOT NULL AND size <= ?",
            (STALE, largest),
        )

    def samples(self, directories: Iterable[str], size: int) -> list[Item]:
        """The same few items of each at every call: those that were moved there, if no others."""
        query = f"SELECT {ITEM_COLUMNS} FROM items INDEXED BY stored WHERE directory = ?"
        query += f" AND name IS NOT NULL AND collection != {NEW} AND moved = ? LIMIT ?"
        return [
            Item(*row)
            for directory in directories
            for row in list(self._db.execute(query, (directory, 0, size)))
            or self._db.execute(query, (directory, 1, size))
        ]

    def take_compared(self) -> tuple[set[str], set[str]]:
        """The Maildirs that were compared since the last call, and their parts that lost files."""
        taken = self._compared, self._thinned
        self._compared, self._thinned = set(), set()
        return taken

    def folders(self) -> dict[tuple[str, ...], str]:
        rows = self._db.execute("SELECT path, directory FROM folders")
        return {tuple(msgspec.json.decode(path)): directory for path, directory in rows}

    def save_folders(self, folders: dict[tuple[str, ...], str]) -> None:
        with self._db:
            self._db.execute("DELETE FROM folders")
            self._db.executemany(
                "INSERT INTO folders VALUES (?, ?)",
                [(msgspec.json.encode(path).decode(), name) for path, name in folders.items()],
            )

    def tokens(self) -> dict[str, str | None]:
        """Every directory that may hold an item's file."""
        rows = self._db.execute("SELECT directory, token FROM directories")
        return dict(rows)

    def save_tokens(self, tokens: dict[str, str | None], gone: Iterable[str] = ()) -> None:
        with self._db:
            self._db.executemany("REPLACE INTO directories VALUES (?, ?)", tokens.items())
            self._db.executemany(
                "DELETE FROM directories WHERE directory = ?", [(name,) for name in gone]
            )

    def begin_scan(self) -> None:
        self._db.execute(
            "DROP TABLE IF EXISTS temp.seen;"
            "CREATE TEMP TABLE seen (directory, name, PRIMARY KEY (directory, name)) WITHOUT ROWID"
        )

    def compare(
        self, directory: str, names: Callable[[], Iterable[str]], lost_at: float | None = None
    ) -> None:
        """Items whose files are not among `names()` lose them; other names become strays.

        With `lost_at`, they are not downloaded again before the planner has had its say.
        """
        self._compared.add(directory)
        known = chain.from_iterable(self._db.execute(_KNOWN, (directory,)))
        if sum(map(hash, known)) == sum(map(hash, names())):
            return
        with self._db:
            # A file that a mail program renames during a listing may be left out of it.
            for _ in range(2):
                self._db.executemany(
                    "INSERT OR IGNORE INTO seen VALUES (?, ?)",
                    ((directory, name) for name in names()),
                )
                if not self._db.execute(f"SELECT 1 {_LOST} LIMIT 1", (directory,)).get:
                    break
            if lost_at:
                parts = self._db.execute(
                    f"SELECT DISTINCT substr(name, 1, 3) {_LOST}", (directory,)
                )
                self._thinned.update(f"{directory}/{part}" for (part,) in parts)
            self._db.execute(
                "UPDATE items SET name = NULL, rank = max(rank, 1), lost_at = ?2, approved = 0,"
                " touched = touched OR ?2 IS NOT NULL"
                f" WHERE (collection, id) IN (SELECT collection, id {_LOST})",
                (directory, lost_at),
            )
            self._db.execute(
                f"DELETE FROM seen WHERE directory = ?1 AND name IN ({_KNOWN})", (directory,)
            )

    def strays(self, size: int) -> Iterator[list[tuple[str, str]]]:
        """(directory, name) of the files that this scan found and no item has."""
        last = ("", "")
        while rows := list(
            self._db.execute(
                "SELECT directory, name FROM seen WHERE (directory, name) > (?, ?)"
                " ORDER BY directory, name LIMIT ?",
                (*last, size),
            )
        ):
            yield rows
            last = rows[-1]

    def link(
        self, collection: int, id: str, directory: str, name: str, digest: bytes, *, moves: bool
    ) -> None:
        """Give an item a file. In another directory, nothing counts as agreed unless it `moves`."""
        self._db.execute(
            f"""
            INSERT INTO items (collection, id, directory, name, digest) VALUES (?1, ?2, ?3, ?4, ?5)
            ON CONFLICT DO UPDATE SET directory = ?3, name = ?4, digest = ?5,
                base_version = iif(directory IS ?3 OR ?6, base_version, NULL),
                base_tags = iif(directory IS ?3 OR ?6 OR ?1 = {IMPORTED}, base_tags, NULL),
                moved = ?6 AND (moved OR directory IS NOT ?3), touched = 1, lost_at = NULL,
                approved = 0, attempts = 0, retry_at = 0, error = NULL
            """,
            (collection, id, directory, name, digest, moves),
        )
        self._db.execute("INSERT OR IGNORE INTO directories VALUES (?, NULL)", (directory,))

    def keep_prints(self, prints: Iterable[tuple[bytes, int, str]]) -> None:
        """Index items by a fingerprint of their files, until the store is closed."""
        with self._db:
            self._db.execute(
                "DROP TABLE IF EXISTS temp.prints; CREATE TEMP TABLE prints (mark, collection, id);"
                " CREATE INDEX temp.marks ON prints (mark)"
            )
            self._db.executemany("INSERT INTO prints VALUES (?, ?, ?)", prints)

    def take_print(self, mark: bytes) -> tuple[int, str] | None:
        """The collection and id of the first item with this fingerprint. None is given twice."""
        found: tuple[int, str] | None = self._db.execute(
            "DELETE FROM prints WHERE rowid ="
            " (SELECT min(rowid) FROM prints WHERE mark = ?) RETURNING collection, id",
            (mark,),
        ).get
        return found

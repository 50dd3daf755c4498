"""The state of one source's copy: its items' three views, and the work their differences imply."""

import heapq
from collections import defaultdict, deque
from collections.abc import Container, Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import apsw
import msgspec
from msgspec.structs import replace

from desktopsync.core.messages import pack, unpack
from desktopsync.state.articles import Articles
from desktopsync.state.bases import Bases
from desktopsync.state.changes import Changes
from desktopsync.state.db import DAMAGE, open_database
from desktopsync.state.doubts import Doubts
from desktopsync.state.facts import Facts
from desktopsync.state.files import FileTable
from desktopsync.state.imports import Imports
from desktopsync.state.job_progress import JobProgress
from desktopsync.state.local import LocalView
from desktopsync.state.no_mail import NoMail
from desktopsync.state.notices import Notices
from desktopsync.state.only_copies import OnlyCopies
from desktopsync.state.outgoing import Outgoing
from desktopsync.state.overdue import Overdue
from desktopsync.state.remote import RemoteView
from desktopsync.state.removed import Removed
from desktopsync.state.rows import (
    IMPORTED,
    ITEM_COLUMNS,
    NEW,
    WANTED,
    Hold,
    Item,
    Move,
    ProblemRow,
    Remaining,
)

_CHANGED = """
    FROM items INDEXED BY changed
    WHERE name IS NOT NULL AND version IS NOT NULL AND tags IS NOT NULL
        AND (base_version IS NULL OR tags IS NOT base_tags
            OR (version = base_version AND NOT moved AND place != directory || '/' || name))
"""
_ABSENT = "FROM items INDEXED BY absent WHERE version IS NULL"
_VANISHED = f"{_ABSENT} AND (name IS NULL OR base_version IS NOT NULL)"
_VANISHED += f" AND lost_at IS NULL AND held IS NOT '{Hold.DELETED.value}'"
_IS_KEPT = "(base_version IS NULL)"
_FAILING = "FROM items INDEXED BY failing WHERE attempts > 0 AND (touched OR NOT parked)"
_AFTER = f"FROM items WHERE (collection, id) > (?, ?) AND collection != {NEW}"
_SCHEMA = "SELECT sql FROM sqlite_schema ORDER BY name"
_DROP = "DELETE FROM items WHERE collection = ? AND id = ?"


def is_sound(path: Path) -> bool:
    """Reads all of a store. SQLite's own check does not look inside values."""
    try:
        with closing(Store(path)) as store:
            store.check()
            store.read_everything()
    except (*DAMAGE, msgspec.DecodeError, ValueError, TypeError):
        return False
    return True


class Store:
    """For one thread at a time. Each method that writes is one durable transaction."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._db = open_database(path, "copy")
        self.files = FileTable(self._db)
        self.removed = Removed(self._db)
        self.remote = RemoteView(self._db, self.files)
        self.local = LocalView(self._db)
        self.outgoing = Outgoing(self._db)
        self.articles = Articles(self._db)
        self.facts = Facts(self._db)
        self.bases = Bases(self._db)
        self.notices = Notices(self._db)
        self.imports = Imports(self._db)
        self.only_copies = OnlyCopies(self._db)
        self.doubts = Doubts(self._db)
        self.no_mail = NoMail(self._db)
        self.overdue = Overdue(self._db)
        self.changes = Changes(self._db)

    def close(self) -> None:
        self._db.close(force=True)

    def transaction(self) -> apsw.Connection:
        """Makes one transaction of several calls."""
        return self._db

    @contextmanager
    def rolled_back(self) -> Iterator[None]:
        """Whatever is written meanwhile is undone."""
        self._db.execute("BEGIN")
        try:
            yield
        finally:
            self._db.execute("ROLLBACK")

    def check(self) -> None:
        if (verdict := self._db.execute("PRAGMA integrity_check(1)").get) != "ok":
            raise apsw.CorruptError(verdict)

    def read_everything(self) -> None:
        """Raises for a value that cannot be decoded, or a schema that is not the migrations'."""
        with closing(open_database(None, "copy")) as fresh:
            if fresh.execute(_SCHEMA).fetchall() != self._db.execute(_SCHEMA).fetchall():
                raise apsw.CorruptError("the schema has changed")
        tables = "collections directories files pieces removed notices only_copies changes losses"
        for table in tables.split():
            deque(self._db.execute(f"SELECT * FROM {table}"), maxlen=0)
        for row in self._db.execute(f"SELECT {ITEM_COLUMNS}, error, listed_tags FROM items"):
            Item(*row[:-2]).entry()
            unpack(row[-2] or "")
        self.local.folders()
        self.intents()

    def item(self, collection: int, id: str) -> Item | None:
        found = self._items("FROM items WHERE collection = ? AND id = ?", collection, id)
        return found[0] if found else None

    def reread(self, item: Item) -> Item:
        """As it is now, or as given if it has been dropped."""
        return self.item(item.collection, item.id) or item

    def items_after(self, last: tuple[int, str], size: int) -> list[Item]:
        return self._items(f"{_AFTER} ORDER BY collection, id LIMIT ?", *last, size)

    def set_stamps(self, stamps: list[tuple[Item, str]]) -> None:
        with self._db:
            self._db.executemany(
                "UPDATE items SET stamp = ? WHERE collection = ? AND id = ?",
                [(stamp, item.collection, item.id) for item, stamp in stamps],
            )

    def count_after(self, last: tuple[int, str]) -> int:
        return int(self._db.execute(f"SELECT count(*) {_AFTER}", last).get)

    def job_progress(self, run: str) -> JobProgress:
        return JobProgress(self._db, self.facts, run)

    # Outstanding work

    def remaining(self, keys: Iterable[int], now: float) -> Remaining:
        query = f"SELECT count(*), total(size), total(size = 0) {WANTED}"
        query += " AND collection = ? AND retry_at <= ?"
        rows = list(self._db.executemany(query, [(key, now) for key in keys]))
        return Remaining(*(int(sum(row[column] for row in rows)) for column in range(3)))

    def wanted(self, keys: Iterable[int], now: float, size: int) -> Iterator[list[Item]]:
        """Items with no file or an old one, best rank first, in lists that mix no collections.

        New arrivals and backlog are not mixed either: only the former may spend the reserve.
        """
        due = f"{WANTED} AND collection = ? AND retry_at <= ? AND (rank, id) >= (?, ?)"
        due += " ORDER BY rank, id LIMIT ?"
        heads = [
            (item.rank, key, item.id)
            for key in keys
            for item in self._items(due, key, now, 0, "", 1)
        ]
        heapq.heapify(heads)
        while heads:
            rank, key, id = heapq.heappop(heads)
            items = self._items(due, key, now, rank, id, size + 1)
            taken = [item for item in items[:size] if rank or not item.rank]
            for head in items[len(taken) :][:1]:
                heapq.heappush(heads, (head.rank, key, head.id))
            if taken:
                yield taken

    def changed(self, size: int) -> Iterator[list[Item]]:
        """Items with a file, whose remote view is not their base."""
        query = f"{_CHANGED} AND (collection, id) > (?, ?) ORDER BY collection, id LIMIT ?"
        last = (-1, "")
        while items := self._items(query, *last, size):
            yield items
            last = items[-1].collection, items[-1].id

    def vanished(self, size: int) -> list[Item]:
        """Some items that the service no longer has, other than those that are kept."""
        return self._items(f"{_VANISHED} LIMIT ?", size)

    def count_vanished(self) -> int:
        return int(self._db.execute(f"SELECT count(*) {_VANISHED} AND name IS NOT NULL").get)

    def vanished_sizes(self, key: int) -> dict[str, int]:
        """By id, as they were listed, of a collection's vanished items that have files."""
        query = f"SELECT id, size {_VANISHED} AND name IS NOT NULL AND collection = ?"
        return dict(self._db.execute(query, (key,)))

    def vanished_versions(self) -> Iterator[tuple[str, int, str]]:
        """(version, collection, id) of the files of vanished items."""
        return self._db.execute(
            f"SELECT base_version, collection, id {_VANISHED} AND name IS NOT NULL"
        )

    def live_files(self, digests: set[bytes]) -> dict[bytes, Item]:
        """For each content, an item that both the service and the copy have. Reads every row."""
        clause = f"FROM items WHERE digest IN ({_marks(digests)}) AND name IS NOT NULL"
        clause += " AND version IS NOT NULL"
        return {item.digest: item for item in self._items(f"{clause} GROUP BY digest", *digests)}

    def live_directories(self, digests: set[bytes]) -> dict[bytes, set[str]]:
        """Where the copy has each content that the service has, or just had. Reads every row."""
        found = defaultdict(set)
        query = "SELECT digest, directory FROM items WHERE coalesce(version, base_version)"
        query += " IS NOT NULL AND digest IN"
        for digest, directory in self._db.execute(f"{query} ({_marks(digests)})", tuple(digests)):
            found[digest].add(directory)
        return found

    def named_like(self, directory: str, name: str) -> list[Item]:
        return self._items(
            "FROM items INDEXED BY placed WHERE name IS NOT NULL AND place IS NOT NULL"
            " AND directory = ? AND name = ? COLLATE NOCASE",
            directory,
            name,
        )

    def absent_names(self) -> Iterator[tuple[int, str, str, str]]:
        """(collection, id, directory, name) of the files of vanished items, then of kept ones."""
        query = f"SELECT collection, id, directory, name {_ABSENT} AND name IS NOT NULL"
        query += f" AND collection NOT IN ({NEW}, {IMPORTED})"
        # Two runs over the index, since sorting would hold them all.
        return self._db.execute(f"{query} AND NOT {_IS_KEPT}; {query} AND {_IS_KEPT}")

    def has_spare_files(self) -> bool:
        return self._any(f"{_ABSENT} AND name IS NOT NULL") or self._any("FROM removed")

    def spare_files(self, digest: bytes) -> Iterator[Item]:
        """Sent, vanished and kept items with this content, then, with no id, those in Removed/."""
        sent = f"FROM items INDEXED BY unconfirmed WHERE collection = {NEW} AND sent IS NOT NULL"
        yield from self._items(f"{sent} AND edited = ? AND name IS NOT NULL", digest)
        yield from self._items(
            f"{_ABSENT} AND digest = ? AND name IS NOT NULL"
            f" ORDER BY {_IS_KEPT}, collection DESC LIMIT 1000",
            digest,
        )
        query = "SELECT directory, name, tags FROM removed WHERE digest = ? LIMIT 1000"
        for directory, name, tags in list(self._db.execute(query, (digest,))):
            yield Item.untracked(directory, name, digest, tags)

    def only_news(self) -> bool:
        """Whether all that is outstanding is the download of new arrivals."""
        backlog = f"{WANTED} AND (rank > 0 OR name IS NOT NULL) AND attempts = 0"
        return not any(map(self._any, (backlog, _CHANGED, _VANISHED)))

    # Intents

    def intend(self, moves: list[Move], *, stale: bool) -> None:
        with self._db:
            self._db.execute("INSERT INTO intents VALUES (?)", (msgspec.msgpack.encode(moves),))
            # After a power cut a directory's time may hide that a rename was lost.
            self.local.save_tokens(
                {move.directory: None for move in moves if move.version is not None}
            )
            if stale:
                self.set_stale(True)

    def intents(self) -> list[Move]:
        rows = list(self._db.execute("SELECT moves FROM intents"))
        return [m for (row,) in rows for m in msgspec.msgpack.decode(row, type=list[Move])]

    def expect(self, moves: list[Move]) -> None:
        """A message may have arrived before a crash, and been renamed since. It has this base."""
        with self._db:
            self._db.executemany(
                "UPDATE items SET base_version = ?, base_tags = ?, directory = ?"
                " WHERE collection = ? AND id = ? AND name IS NULL AND place IS NULL",
                [(m.version, m.tags, m.directory, m.collection, m.id) for m in moves],
            )

    def record_moves(self, done: list[Move]) -> None:
        """Record the moves that happened, and drop every intent."""
        left = [move for move in done if move.version is None]
        with self._db:
            self._db.executemany(
                "UPDATE items SET tags = ?4, revision = max(revision, ?5), base_version = ?3,"
                " base_tags = ?4, directory = ?6, name = ?7, digest = ?8, attempts = 0,"
                " retry_at = 0, error = NULL, base_spot = ?9, stamp = ?10, edited = ?11,"
                " moved = ?12, touched = ?13, lost_at = NULL, sent = NULL, held = NULL"
                " WHERE collection = ?1 AND id = ?2",
                [
                    (
                        *(m.collection, m.id, m.version, m.tags, m.revision, m.directory, m.name),
                        *(m.digest, m.spot, m.stamp, m.edited, m.moved, m.touched),
                    )
                    for m in done
                    if m.version is not None and m.collection != IMPORTED
                ],
            )
            self.imports.add(
                [m for m in done if m.version is not None and m.collection == IMPORTED]
            )
            self.removed.add(left)
            self.only_copies.follow(done)
            self.notices.add([replace(m.notice, kept=m.target) for m in left if m.notice])
            self.removed.take_back([move for move in done if move.replaces])
            self._db.executemany(
                "UPDATE items SET base_version = NULL, base_tags = NULL, name = NULL,"
                " digest = NULL, edited = NULL, moved = 0, touched = 0, held = NULL, approved = 0"
                " WHERE collection = ? AND id = ?",
                [(move.collection, move.id) for move in left],
            )
            self._db.executemany(_DROP, [move.replaces for move in done if move.replaces])
            self._db.execute("DELETE FROM intents")

    def forget(self, items: list[Item]) -> None:
        with self._db:
            self._db.executemany(_DROP, [(item.collection, item.id) for item in items])
            if any(item.base_tags or item.place for item in items):
                self.set_stale(True)

    def keep(self, items: list[Item]) -> None:
        with self._db:
            self._db.executemany(
                "UPDATE items SET base_version = NULL WHERE collection = ? AND id = ?",
                [(item.collection, item.id) for item in items],
            )
            self.only_copies.enter((item.path, item.digest) for item in items)

    # Failures

    def postpone(self, item: Item, attempts: int, retry_at: float, error: str) -> None:
        self._db.execute(
            "UPDATE items SET attempts = ?, retry_at = ?, error = ?"
            " WHERE collection = ? AND id = ?",
            (attempts, retry_at, pack(error), item.collection, item.id),
        )

    def retry_all(self) -> None:
        self._db.execute("UPDATE items INDEXED BY failing SET retry_at = 0 WHERE attempts > 0")

    def next_retry(self, keys: Iterable[int], tries: int, after: float) -> tuple[float, str] | None:
        """When, and for what error, the next item with tries left is due."""
        chosen = set(keys)
        query = f"SELECT collection, retry_at, error {_FAILING} AND attempts < ? AND retry_at > ?"
        rows = self._db.execute(query, (tries, after))
        due = min(((when, error) for key, when, error in rows if key in chosen), default=None)
        return due and (due[0], unpack(due[1]))

    def problems(self, keys: list[int], tries: int) -> Iterator[ProblemRow]:
        chosen = "IN (SELECT value FROM json_each(?1))"
        rows = self._db.execute(
            "SELECT name, '', error, 0, 0, 0, '', '' FROM collections"
            f" WHERE error IS NOT NULL AND key {chosen} UNION ALL"
            " SELECT coalesce((SELECT name FROM collections WHERE key = collection), ''),"
            " coalesce(iif(touched, directory || '/' || name, NULL), place, id), error, retry_at,"
            " touched AND (version IS base_version OR version IS NULL),"
            " collection, id, coalesce(version, '') || hex(coalesce(edited, digest))"
            f" {_FAILING} AND attempts >= ?2 AND collection {chosen}",
            (msgspec.json.encode([NEW, *keys]).decode(), tries),
        )
        return (ProblemRow(name, item, unpack(error), *rest) for name, item, error, *rest in rows)

    # Derived files

    def is_stale(self) -> bool:
        return self._any("FROM stale")

    def set_stale(self, stale: bool) -> None:
        self._db.execute("INSERT OR IGNORE INTO stale VALUES (1)" if stale else "DELETE FROM stale")

    def written(self) -> Iterator[tuple[str, bytes]]:
        """Every file that we stored, in the copy or in Removed/, with its digest at the time."""
        return self._db.execute(
            "SELECT directory || '/' || name, digest FROM items WHERE name IS NOT NULL"
            f" AND collection != {NEW} UNION ALL"
            " SELECT directory || '/' || name, digest FROM removed WHERE NOT precious"
        )

    def tagged(self, key: int, tags: Container[str]) -> Iterator[Item]:
        """The items with a file that were last agreed to have any of these."""
        query = f"SELECT {ITEM_COLUMNS} FROM items WHERE collection = ? AND name IS NOT NULL"
        items = (Item(*row) for row in self._db.execute(f"{query} AND base_tags != ''", (key,)))
        return (i for i in items if any(tag in tags for tag in (i.base_tags or "").split()))

    def never_agreed(self) -> Iterator[Item]:
        """The items that have a file, and that the service is not known to have had."""
        query = f"SELECT {ITEM_COLUMNS} {_ABSENT} AND name IS NOT NULL AND base_version IS NULL"
        rows = self._db.execute(f"{query} AND collection NOT IN ({NEW}, {IMPORTED})")
        return (Item(*row) for row in rows)

    def tagged_files(self) -> Iterator[tuple[int, str, str, str, str, str | None]]:
        """(collection, id, directory, name, tags, relabel)"""
        return self._db.execute(
            "SELECT collection, id, directory, name, base_tags, relabel FROM items"
            " WHERE name IS NOT NULL AND (base_tags != '' OR relabel IS NOT NULL)"
            " ORDER BY collection, id"
        )

    def _items(self, clause: str, *args: float | str | bytes) -> list[Item]:
        return [Item(*row) for row in self._db.execute(f"SELECT {ITEM_COLUMNS} {clause}", args)]

    def _any(self, clause: str, *args: float | str | bytes) -> bool:
        return bool(self._db.execute(f"SELECT 1 {clause} LIMIT 1", args).get)


def _marks(values: set[bytes]) -> str:
    return ",".join("?" * len(values))

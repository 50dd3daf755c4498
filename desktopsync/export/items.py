"""The items of one export. Their list is on disk, so that memory does not grow with it."""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress

import apsw
from msgspec import Struct

from desktopsync.core.errors import ItemRejected
from desktopsync.core.hits import Kind
from desktopsync.core.messages import msg
from desktopsync.mirror import maildir
from desktopsync.mirror.arrival import arrival_time
from desktopsync.mirror.folder import REMOVED
from desktopsync.search import walk
from desktopsync.search.database import IndexedAccount
from desktopsync.search.labels import label_lines

Found = tuple[IndexedAccount, str]
"""An account, and a path from the root of its copy."""

_READ = os.O_RDONLY | sum(getattr(os, name, 0) for name in ("O_BINARY", "O_NOFOLLOW", "O_NONBLOCK"))
_CHUNK = 1 << 20
_LOOKS = 4
_SCHEMA = """
CREATE TABLE items (account TEXT, place TEXT, UNIQUE (account, place));
CREATE TABLE labels (account, stem, names, PRIMARY KEY (account, stem)) WITHOUT ROWID;
CREATE TABLE present (account TEXT, directory TEXT, name TEXT, identity TEXT);
CREATE INDEX present_by_identity ON present (identity);
CREATE INDEX present_by_directory ON present (account, directory);
"""


def scratch_database(schema: str) -> apsw.Connection:
    """In a file with no name, once it outgrows its cache."""
    db = apsw.Connection("")
    db.execute(f"PRAGMA journal_mode = OFF; {schema}; BEGIN").fetchall()
    return db


class Item(Struct, gc=False):
    """An open file, which a rename no longer takes away."""

    account: IndexedAccount
    directory: str
    name: str
    handle: int
    size: int
    modified_at: float

    @property
    def path(self) -> str:
        return os.path.join(self.account.root, *self.directory.split("/"), self.name)

    @property
    def arrived_at(self) -> float:
        return arrival_time(self.name, self.modified_at)

    def chunks(self) -> Iterator[bytes]:
        """Exactly `size` bytes."""
        os.lseek(self.handle, 0, os.SEEK_SET)
        left = self.size
        while left:
            if not (chunk := os.read(self.handle, min(left, _CHUNK))):
                raise ItemRejected(msg("It changed while it was read."))
            left -= len(chunk)
            yield chunk


class Items:
    def __init__(self) -> None:
        self._db = scratch_database(_SCHEMA)
        self._accounts: dict[str, IndexedAccount] = {}
        self._labelled: dict[str, bool] = {}
        self._tokens: dict[tuple[str, str], str | None] = {}

    def close(self) -> None:
        self._db.close()

    def extend(self, found: Iterable[Found]) -> int:
        """Gives how many there are now."""
        known = self._accounts
        rows = ((known.setdefault(account.key, account).key, place) for account, place in found)
        self._db.executemany("INSERT OR IGNORE INTO items VALUES (?, ?)", rows)
        return int(self._db.execute("SELECT count(*) FROM items").get)

    def each(self, *, removed_last: bool) -> Iterator[tuple[IndexedAccount, str, str, Kind]]:
        """Each with its directory and its name."""
        first = f"place GLOB '{REMOVED}/*'," if removed_last else ""
        sql = f"SELECT account, place FROM items ORDER BY {first} rowid"
        for key, place in self._db.execute(sql):
            directory, _, name = place.rpartition("/")
            yield self._accounts[key], directory, name, walk.kind_of(directory, name)

    def open(self, account: IndexedAccount, directory: str, name: str) -> Item:
        """Follows a message that was flagged, moved or deleted since it was found."""
        for look in range(_LOOKS):
            with suppress(FileNotFoundError):
                return _opened(account, directory, name)
            if walk.top_of(directory) != maildir.TOP:
                break
            if look:
                self._list(account)
            directory, name = self._listed(account, directory, name)
        raise ItemRejected(msg("It is no longer there, or its disk is not connected."))

    def labels(self, item: Item) -> tuple[str, ...]:
        key = item.account.key
        if key not in self._labelled:
            lines = label_lines(f"{item.account.root}/{maildir.TOP}/{maildir.LABELS_FILE}")
            rows = ((key, stem, "\0".join(names)) for stem, names in lines)
            self._db.executemany("INSERT OR REPLACE INTO labels VALUES (?, ?, ?)", rows)
            any_line = self._db.execute("SELECT 1 FROM labels WHERE account = ? LIMIT 1", (key,))
            self._labelled[key] = bool(any_line.get)
        if not self._labelled[key]:
            return ()
        sql = "SELECT names FROM labels WHERE (account, stem) = (?, ?)"
        names = self._db.execute(sql, (key, walk.stem_of(item.name))).get
        return tuple(names.split("\0")) if names else ()

    def _listed(self, account: IndexedAccount, directory: str, name: str) -> tuple[str, str]:
        sql = (
            "SELECT directory, name FROM present INDEXED BY present_by_identity"
            " WHERE (identity, account) = (?, ?) ORDER BY instr(name, ?) != 1 LIMIT 1"
        )
        found = self._db.execute(sql, (_identity(name), account.key, walk.stem_of(name))).get
        return found or (directory, name)

    def _list(self, account: IndexedAccount) -> None:
        """Where the account's messages are now. Only directories that changed are read again."""
        root, key = str(account.root), account.key
        for directory, token in walk.directories(root, maildir.TOP):
            if token and self._tokens.get((key, directory)) == token:
                continue
            self._db.execute(
                "DELETE FROM present WHERE (account, directory) = (?, ?)", (key, directory)
            )
            with suppress(OSError), os.scandir(f"{root}/{directory}") as entries:
                names = (entry.name for entry in entries if entry.name.isprintable())
                rows = ((key, directory, name, _identity(name)) for name in names)
                self._db.executemany("INSERT INTO present VALUES (?, ?, ?, ?)", rows)
                self._tokens[key, directory] = token


def _identity(name: str) -> str:
    """A server gives a message a new id when it is moved."""
    ours = maildir.parse(f"cur/{name}")
    return f"{ours.arrived_at}.{ours.digest_start.hex()}" if ours else walk.stem_of(name)


def _opened(account: IndexedAccount, directory: str, name: str) -> Item:
    handle = os.open(f"{account.root}/{directory}/{name}", _READ)
    try:
        facts = os.fstat(handle)
        if not stat.S_ISREG(facts.st_mode) or not facts.st_size:
            raise ItemRejected(msg("It is empty, or no ordinary file."))
    except BaseException:
        os.close(handle)
        raise
    return Item(account, directory, name, handle, facts.st_size, facts.st_mtime)

"""The index's file and what it holds."""

import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import apsw
import msgspec
from isal import isal_zlib

from desktopsync.core.hits import Kind, Subkind
from desktopsync.search.words import indexed
from desktopsync.state import db as state

VERSION = 5
"""Raise it when the schema, the words or the extracted text change: the index is then rebuilt."""
IDS_PER_SECOND = 256

_LAST_SECOND = 1 << 40
_BUSY_MS = 10_000
_COMPRESS_FROM = 2000
_SCHEMA = """
CREATE TABLE accounts (id INTEGER PRIMARY KEY, key TEXT NOT NULL UNIQUE, labels_stamp TEXT);
CREATE TABLE directories (
    id INTEGER PRIMARY KEY, account INTEGER NOT NULL, path TEXT NOT NULL, token TEXT,
    UNIQUE (account, path)
);
-- Ids rise with the date, so every list of ids is in date order and a search can stop early.
CREATE TABLE files (
    id INTEGER PRIMARY KEY, directory INTEGER NOT NULL, name TEXT NOT NULL,
    inode INTEGER NOT NULL, stamp TEXT NOT NULL, labels TEXT NOT NULL, content INTEGER NOT NULL,
    size INTEGER NOT NULL, sender TEXT NOT NULL, is_mail INTEGER NOT NULL
);
CREATE INDEX files_by_place ON files (directory, name, inode);
CREATE INDEX files_by_date ON files (id, size);
CREATE INDEX files_by_size ON files (size);
CREATE INDEX files_by_sender ON files (sender, id DESC, size, is_mail);
-- Changes with everything else, so that a reader knows when what it has worked out is old.
CREATE TABLE revision AS SELECT random() AS number;
-- Each word once. FTS5 can list its own only by reading where they all stand.
CREATE TABLE lexicon (word TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE contents (id INTEGER PRIMARY KEY, packed BLOB NOT NULL);
-- Apart from the words, as they change while the text does not.
CREATE TABLE labels (label TEXT, id INTEGER, PRIMARY KEY (label, id)) WITHOUT ROWID;
CREATE VIRTUAL TABLE words USING fts5 (
    text, title, sender, recipients, cc, bcc, files,
    content='', contentless_delete=1, tokenize='ascii', prefix='2'
);
CREATE VIRTUAL TABLE vocabulary USING fts5vocab (words, instance);
INSERT INTO words (words, rank)
VALUES ('hashsize', 32000000), ('automerge', 16), ('crisismerge', 32);
"""


class OutdatedIndex(Exception):
    """The index is not there, or is of another version."""


UNUSABLE = (OutdatedIndex, *state.DAMAGE, apsw.ConstraintError, zlib.error, msgspec.DecodeError)


class IndexedAccount(msgspec.Struct, frozen=True):
    key: str
    """Stays when it is renamed or moved."""
    name: str
    root: Path
    identity: str
    user: str = ""
    """Who `me` is in a query."""


class IndexedText(msgspec.Struct, array_like=True, gc=False):
    """Kept for snippets and previews, so that a search parses no file."""

    kind: Kind
    title: str
    date: float
    sender: str
    recipients: str
    text: str
    attachments: list[str]
    fields: list[tuple[str, str]]
    name: str
    """The file's, unless it is a sound message."""
    cc: str
    bcc: str
    message_id: str
    references: list[str]
    has_attachment: bool
    problem: str
    """Packed."""
    subkind: Subkind = ""

    def people(self) -> tuple[str, ...]:
        return self.sender, self.recipients, self.cc, self.bcc

    def thread_ids(self) -> list[str]:
        return [id for id in (self.message_id, *self.references) if id]

    def columns(self) -> dict[str, bytes]:
        """As they are searched."""
        texts = {
            "text": self.text,
            "title": f"{self.title} {self.name}",
            "sender": self.sender,
            "recipients": self.recipients,
            "cc": self.cc,
            "bcc": self.bcc,
            "files": " ".join([*self.attachments, self.name]).strip(),
        }
        return {name: indexed(text) if text else b"" for name, text in texts.items()}

    def packed(self) -> bytes:
        data = msgspec.msgpack.encode(self)
        return data if len(data) < _COMPRESS_FROM else isal_zlib.compress(data, 1)


def unpacked(data: bytes) -> IndexedText:
    return _DECODER.decode(zlib.decompress(data) if data[:1] == b"x" else data)  # zlib's first byte


_DECODER = msgspec.msgpack.Decoder(IndexedText)


def first_id(date: float) -> int:
    return int(max(-_LAST_SECOND, min(date, _LAST_SECOND)) // 1) * IDS_PER_SECOND


@contextmanager
def opened(path: Path) -> Iterator[apsw.Connection]:
    if not path.exists():
        raise OutdatedIndex
    with closing(apsw.Connection(str(path), flags=apsw.SQLITE_OPEN_READWRITE)) as db:
        db.set_busy_timeout(_BUSY_MS)
        if db.pragma("user_version") != VERSION:
            raise OutdatedIndex
        yield db


def delete(path: Path) -> None:
    for suffix in ("", "-wal", "-shm"):
        Path(f"{path}{suffix}").unlink(missing_ok=True)


def create(path: Path) -> None:
    """An empty index takes the place of whatever is there."""
    delete(path)
    path.touch(0o600)
    with closing(apsw.Connection(str(path))) as db:
        db.set_busy_timeout(_BUSY_MS)
        db.pragma("synchronous", "OFF")
        db.pragma("page_size", 16384)
        db.pragma("journal_mode", "WAL")
        with db:
            db.execute(_SCHEMA)
            db.pragma("user_version", VERSION)

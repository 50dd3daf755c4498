"""The plain file that lists the only copies, so that their record outlasts the state database."""

import os
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from itertools import chain

import msgspec

from desktopsync.core.registry import Content, content_of
from desktopsync.formats.mail.titles import mail_title, read_header
from desktopsync.mirror import maildir
from desktopsync.mirror.disk import digest_of
from desktopsync.mirror.folder import AccountFolder
from desktopsync.mirror.staging import Staging
from desktopsync.state.only_copies import Damage, OnlyCopy
from desktopsync.state.store import Store

RECORDS = "Records"
_BATCH = 2000
_LONGEST_LINE = 1 << 16
_WRITTEN_BYTES = "record size"


class _Line(msgspec.Struct, omit_defaults=True):
    path: str
    sha256: str
    size: int = 0
    title: str = ""
    at: datetime | None = None
    harm: Damage | None = None
    struck: bool = False
    accepted: bool = False


class RecordFile:
    def __init__(
        self,
        folder: AccountFolder,
        service: str,
        store: Store,
        staging: Staging,
        *,
        read_only: bool,
    ) -> None:
        self._folder = folder
        self._store = store
        self._table = store.only_copies
        self._staging = staging
        self._read_only = read_only
        self._content = content_of(service)
        self._file = f"{folder.root}/{RECORDS}/only-copies.{service}.jsonl"

    def is_known(self) -> bool:
        """False if the state is new, or older than the record."""
        return self._store.facts.get(_WRITTEN_BYTES, int) is not None

    def is_as_written(self) -> bool:
        return self._store.facts.get(_WRITTEN_BYTES, int) == self._size()

    def write(self) -> None:
        """Append the lines that it lacks, durably."""
        while asked := self._table.unwritten(_BATCH):
            struck = [row for row in asked if row.unwritten < 0]
            entered = [self._described(row) for row in asked if row.unwritten > 0]
            if not self._read_only:
                is_new = self._make_room()
                lines = b"".join(map(_encode, struck + entered))
                self._folder.disk.write(self._file, [lines], append=True)
                self._folder.disk.flush([self._file, *[os.path.dirname(self._file)] * is_new])
            with self._store.transaction():
                self._table.written(asked, entered)
                self._store.facts.put(_WRITTEN_BYTES, self._size())

    def rewrite(self) -> None:
        """From the table, which leaves out the lines that were struck or damaged."""
        self.write()
        if not self._read_only and (self._size() or self._table.count()):
            self._make_room()
            rows = chain.from_iterable(self._table.pages(_BATCH))
            self._staging.write_file(self._file, map(_encode, rows))
        self._store.facts.put(_WRITTEN_BYTES, self._size())

    def read(self) -> Iterator[OnlyCopy]:
        """A damaged line costs only itself."""
        with (
            suppress(FileNotFoundError),
            open(self._file, encoding="utf-8-sig", errors="replace") as file,
        ):
            for text in iter(partial(file.readline, _LONGEST_LINE), ""):
                with suppress(ValueError):
                    line = msgspec.json.decode(text, type=_Line)
                    if {"", ".."}.isdisjoint(line.path.split("/")):
                        digest = bytes.fromhex(line.sha256)
                        at = line.at and line.at.timestamp()
                        facts = line.path, digest, line.size, line.title, at or 0
                        yield OnlyCopy(*facts, line.harm, -line.struck, line.accepted)

    def _make_room(self) -> bool:
        """Returns whether the file has yet to be made."""
        if os.path.exists(self._file):
            return False
        self._folder.marker()
        with suppress(FileExistsError):
            self._folder.disk.mkdir(os.path.dirname(self._file))
        self._folder.disk.flush([str(self._folder.root)])
        return True

    def _size(self) -> int:
        return os.path.getsize(self._file) if os.path.exists(self._file) else 0

    def _described(self, row: OnlyCopy) -> OnlyCopy:
        path = f"{self._folder.root}/{row.path}"
        size = row.size
        digest = row.digest
        with suppress(OSError):
            size = os.lstat(path).st_size
        if not digest and (digest := readable_digest(path)):
            named = digest_in_name(row.path)
            digest = digest if digest.startswith(named) else named
        title = title_of_file(self._content, path) or row.title
        return row._replace(digest=digest, size=size, title=title, unwritten=0)


def title_of_file(content: Content, whole_path: str) -> str:
    """What a person knows the file by, if that is not its name."""
    if content is not Content.MAIL:
        return ""
    named = maildir.parse("/".join(whole_path.split("/")[-2:]))
    return mail_title(read_header(whole_path), named.arrived_at if named else 0)


def readable_digest(whole_path: str) -> bytes:
    """Empty for a link, or a file that cannot be read."""
    with suppress(OSError):  # a bad sector is what this is for
        if not os.path.islink(whole_path):
            return digest_of(whole_path) or b""
    return b""


def digest_in_name(path: str) -> bytes:
    """A message's name has the start of the digest that it was stored with."""
    named = maildir.parse("/".join(path.split("/")[-2:]))
    return named.digest_start if named else b""


def _encode(row: OnlyCopy) -> bytes:
    line = _Line(row.path, row.digest.hex(), struck=True)
    if row.unwritten >= 0:
        at = datetime.fromtimestamp(row.at, UTC)
        line = _Line(row.path, row.digest.hex(), row.size, row.title, at, row.harm)
        line.accepted = bool(row.accepted)
    return msgspec.json.encode(line) + b"\n"

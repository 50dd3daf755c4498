"""imap-backup: FOLDER.mbox, with each message's place and flags in FOLDER.imap."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import IO

import msgspec
from msgspec.structs import replace

from desktopsync.core.model import DELETED
from desktopsync.formats.mail import saved_mail
from desktopsync.formats.mail.marks import read_message
from desktopsync.formats.mail.saved_mail import SavedMessage
from desktopsync.formats.mail.spool import CHUNK
from desktopsync.importers import archives, keywords
from desktopsync.importers.entries import Entry
from desktopsync.importers.steps import Format, Items, Reading

_LARGEST_INDEX = 200_000_000
_SYSTEM_FLAGS = "Seen", "Answered", "Flagged", "Draft", "Deleted", "Recent"
_QUOTED_UNTIL_3, _QUOTED = re.compile(rb"(?m)^>(?=>*+From)"), re.compile(rb"(?m)^>(?=>*+From )")


class _Listed(msgspec.Struct, gc=False):
    offset: int
    length: int
    flags: list[str] = []


class _Index(msgspec.Struct):
    version: float
    messages: list[_Listed]


def is_bookkeeping(entry: Entry) -> bool:
    """Early versions list no flags in it. Their mbox is read as any other is."""
    return entry.name.endswith(".imap") and bool(entry.sibling(entry.name[:-4] + "mbox"))


def _index(mbox: Entry) -> _Index | None:
    """Only if it accounts for each byte of the mbox, or messages would be cut or left out."""
    file = mbox.sibling(mbox.name[:-4] + "imap")
    with suppress(msgspec.DecodeError, *archives.DAMAGE):
        if file and file.size <= _LARGEST_INDEX:
            index = msgspec.json.decode(file.read().decode("utf-8-sig"), type=_Index)
            ends = [0, *(one.offset + max(1, one.length) for one in index.messages)]
            if ends == [*(one.offset for one in index.messages), mbox.size]:
                return index
    return None


def _spelt(flag: str) -> str:
    """It leaves the backslash off the system's flags."""
    return "\\" * (flag in _SYSTEM_FLAGS) + flag


def _unquoted(file: IO[bytes], left: int, quoted: re.Pattern[bytes]) -> Iterator[bytes]:
    """The next `left` bytes in chunks of whole lines, without the separators around them."""
    chunk = file.readline(min(left, CHUNK))
    left -= len(chunk)
    chunk = b"" if chunk.startswith(b"From ") else chunk
    while True:
        more = file.read(min(left, CHUNK))
        more += file.readline(min(left - len(more), CHUNK))
        left -= len(more)
        chunk += more
        if not more:
            break
        if left > CHUNK:
            yield quoted.sub(b"", chunk) if b">From" in chunk else chunk
            chunk = b""
    if chunk.endswith((b"\n\n", b"\r\n\r\n")):
        chunk = chunk[:-1].removesuffix(b"\r")
    yield quoted.sub(b"", chunk) if b">From" in chunk else chunk


def _read(entry: Entry, at: Reading) -> Items:
    if not (index := _index(entry)):
        return
    quoted = _QUOTED_UNTIL_3 if index.version <= 3 else _QUOTED
    with entry.open() as file:
        for listed in index.messages:
            if listed.offset < at.offset:
                continue
            where, end = f"{entry.where}, byte {listed.offset}", listed.offset + listed.length
            if listed.length > saved_mail.LARGEST_MESSAGE:
                yield end, end / entry.size, saved_mail.too_large(where)
                continue
            file.seek(listed.offset)
            saved = _unquoted(file, listed.length, quoted)
            deleted = {DELETED}.intersection(flags := [_spelt(flag) for flag in listed.flags])
            found = read_message(saved, where, at.own_folder, flags=frozenset(deleted))
            if isinstance(found, SavedMessage):
                found = keywords.added(replace(found, doubtful=True), flags)
            yield end, end / entry.size, found


FORMAT = Format(lambda entry: entry.name.endswith(".mbox") and bool(_index(entry)), _read)

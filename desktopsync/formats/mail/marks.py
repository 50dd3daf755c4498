"""Reads one saved message, and takes off what the program that saved it has added."""

import codecs
import re
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from itertools import chain
from typing import IO

from desktopsync.core.messages import msg
from desktopsync.core.model import ANSWERED, DELETED, DRAFT, FLAGGED, FORWARDED, SEEN, Tags
from desktopsync.formats.mail import mbox_entry, saved_mail
from desktopsync.formats.mail.arrival import arrival
from desktopsync.formats.mail.folder_names import decode_name, encode_name
from desktopsync.formats.mail.gmail_labels import names_in, read_labels
from desktopsync.formats.mail.saved_mail import SavedMessage, Skip
from desktopsync.formats.mail.spool import CHUNK, Spool, part

Source = bytes | IO[bytes] | Iterable[bytes]
Marks = dict[str, str]


def _fields(*names: bytes) -> re.Pattern[bytes]:
    return re.compile(rb"\n(%b):(.*(?:\n[ \t].*)*)" % b"|".join(names), re.I)


_TAKEOUT, _SYNCERS = rb"x-gm-thrid|x-gmail-labels", rb"x-tuid|x-offlineimap|x-keywords"
_READERS = (
    rb"status(?=:[ RONDU]*\r)|x-status|x-uid|x-imap|x-imapbase|x-mozilla-(?:status2?|keys)"
    rb"|x-evolution|x-evolution-source|x-account-key|x-uidl|x-desktopsync"
)
BY_TAKEOUT, _BY_SYNCERS = _fields(_TAKEOUT), _fields(_SYNCERS)
_BY_READERS = _fields(_TAKEOUT, _SYNCERS, _READERS)
IN_MBOX = _fields(_TAKEOUT, _SYNCERS, _READERS, b"content-length|lines")

_READ = 1 << 16  # asking for more costs a small file more than its reading
_FIELD = re.compile(saved_mail.FIELD)
_ENVELOPE = re.compile(rb"(?:\r\n)*+(?:>?From (?![ \t]*:)[^\r\n]*\r\n)*+")
_QUOTED_FROM = re.compile(rb"\n>+From ")
_LINE_END = re.compile(rb"\r*\n|\r")
_INTERNAL = re.compile(rb"^Subject: DON'T DELETE THIS MESSAGE -- FOLDER INTERNAL DATA", re.M)
_STATUS = mbox_entry.STATUS | {"D": DELETED}
_BITS = {
    "x-mozilla-status": {1: SEEN, 2: ANSWERED, 4: FLAGGED, 8: DELETED, 0x1000: FORWARDED},
    "x-mozilla-status2": {0x200000: DELETED},
    "x-evolution": {1: ANSWERED, 2: DELETED, 4: DRAFT, 8: FLAGGED, 0x10: SEEN},
}
_PARTLY_DOWNLOADED = 0x400
_FLAG_FIELDS = {"status", "x-status", *_BITS}
_THUNDERBIRDS_TAGS = {
    f"$label{number}": name
    for number, name in enumerate(("Important", "Work", "Personal", "To Do", "Later"), 1)
}
_NO_TAGS = {"junk", "nonjunk", "notjunk", "$junk", "$notjunk", "$forwarded", "$mdnsent"}


def read_message(
    source: Source,
    where: str,
    folder: tuple[str, ...],
    *,
    flags: Tags | None = None,
    labels: frozenset[str] = frozenset(),
    arrived_at: float | None = None,
    trust_time: bool = False,
    tag_names: Mapping[str, str] = {},
    unmarked: Tags = frozenset({SEEN}),
    added: re.Pattern[bytes] | None = None,
    language: int | None = None,
) -> SavedMessage | Skip:
    """As a server would have it, in little memory whatever its size.

    `flags` are for a format that keeps them outside the message. Otherwise the header has them,
    or else they are `unmarked`. `added` are the fields that this format's programs add.
    """
    start, more = _start(source)
    start, rest = _with_crlf(start.removeprefix(codecs.BOM_UTF8), more)
    if (envelope := _ENVELOPE.match(start)) and envelope.end():
        start = start[envelope.end() :]
    if not _FIELD.match(start):
        return Skip(saved_mail.NOT_MAIL if start.strip() else saved_mail.EMPTY, where)
    start, marks = _without(added or (_BY_READERS if flags is None else _BY_SYNCERS), start)
    if flags is None:
        flags = _flags(marks) if marks.keys() & _FLAG_FIELDS else unmarked
    if skip := _no_live_mail(start, marks, flags, where):
        return skip
    size = len(start)
    if rest is not None:
        rest = Spool(part(rest, 0, saved_mail.LARGEST_MESSAGE))
        size += rest.size
    if size > saved_mail.LARGEST_MESSAGE:
        return saved_mail.too_large(where)
    remark = None
    if mbox_entry.FIELD in marks:  # another program has rewritten an export
        filing = mbox_entry.read_filing(marks[mbox_entry.FIELD])
        folder, labels = spelt(filing.folder) or folder, labels.union(filing.labels)
    elif "x-gmail-labels" in marks or added is BY_TAKEOUT:
        path, flags, named, remark = read_labels(marks.get("x-gmail-labels", ""), language)
        folder, labels = spelt(path), labels | named
    elif marks:
        labels = labels.union(_tags(marks, tag_names))
    if arrived_at is not None and not trust_time:
        arrived_at = arrival(start, time.time(), arrived_at)
    return SavedMessage(
        where, start, folder, flags, labels, arrived_at, remark=remark, rest=rest or ()
    )


def normal(content: bytes) -> bytes:
    """Whatever line ends and marks a mail program gave it. Only for comparing."""
    content = _without(IN_MBOX, _crlf(content.removeprefix(codecs.BOM_UTF8), b"\n"))[0]
    return _QUOTED_FROM.sub(b"\nFrom ", content).rstrip(b"\r\n")


def spelt(folder: tuple[str, ...]) -> tuple[str, ...]:
    """As a server would, since the import reads a folder's name so."""
    return tuple(encode_name(name).decode() if "&" in name else name for name in folder)


def _start(source: Source) -> tuple[bytes, Iterator[bytes] | None]:
    """Enough to hold the header, and the other chunks if there are any."""
    if isinstance(source, bytes):
        if len(source) <= CHUNK:
            return source, None
        whole = source
        source = (whole[at : at + CHUNK] for at in range(0, len(whole), CHUNK))
    chunks = iter(partial(source.read, _READ), b"") if hasattr(source, "read") else iter(source)
    first, size = list[bytes](), 0
    for chunk in chunks:
        if size >= CHUNK:
            return b"".join(first), chain([chunk], chunks)
        first.append(chunk)
        size += len(chunk)
    return b"".join(first), None


def _with_crlf(start: bytes, rest: Iterator[bytes] | None) -> tuple[bytes, Iterable[bytes] | None]:
    """The first field's line end tells. Where it is the server's, odd ones are the sender's."""
    first = start.find(b"\n") + 1 if start.startswith(b"From ") else 0
    end = found[0] if (found := _LINE_END.search(start, first, first + 10_000)) else b"\n"
    if end == b"\r\n" and saved_mail.header_of(start).endswith(b"\n\n"):
        end = b"\n"  # a program has put its own fields above a message with bare line ends
    if end == b"\r\n":
        return (_crlf(start[:first], b"\n") + start[first:] if first else start), rest
    if end == b"\r" and b"\n" in start[:1000].rstrip():  # a stray one in the first field
        end = b"\n"
    if rest is None:
        return _crlf(start, end), None
    converted = (_crlf(chunk, end) for chunk in _whole_line_ends(chain([start], rest)))
    return next(converted), converted


def _crlf(text: bytes, end: bytes) -> bytes:
    if b"\r" in text:
        text = text.replace(b"\r\n", b"\n").replace(end.replace(b"\r\n", b"\n"), b"\n")
    return text.replace(b"\n", b"\r\n")


def _whole_line_ends(chunks: Iterable[bytes]) -> Iterator[bytes]:
    held = b""
    for chunk in chunks:
        chunk = held + chunk
        held = b"\r" * chunk[-2:].endswith(b"\r") + b"\r" * chunk.endswith(b"\r\r")
        yield chunk[: len(chunk) - len(held)]
    yield held


def _without(added: re.Pattern[bytes], start: bytes) -> tuple[bytes, Marks]:
    """The marks are by lower-case name. A program's own comes before any that the sender wrote."""
    header, marks = saved_mail.header_of(start), Marks()
    if len(header) >= CHUNK:  # stored as it was saved
        return start, marks

    def take(field: re.Match[bytes]) -> bytes:
        value = field[2].replace(b"\r", b"").replace(b"\n", b"")
        marks.setdefault(field[1].decode().lower(), value.decode(errors="replace").strip())
        return b""

    rest = added.sub(take, b"\n" + header)[1:]
    return (rest + memoryview(start)[len(header) :] if marks else start), marks


def _no_live_mail(start: bytes, marks: Marks, flags: Tags, where: str) -> Skip | None:
    if "x-imap" in marks and _INTERNAL.search(saved_mail.header_of(start)):
        return Skip(saved_mail.BOOKKEEPING, where)
    if DELETED in flags:
        return Skip(saved_mail.DELETED_THERE, where)
    if _bits(marks, "x-mozilla-status") & _PARTLY_DOWNLOADED:
        said = msg("The mail program had downloaded only the start of this message.")
        return Skip(saved_mail.STUB, where, said)
    return None if start else Skip(saved_mail.EMPTY, where)


def _bits(marks: Marks, name: str) -> int:
    if name in marks:
        with suppress(ValueError):  # Evolution puts a number before them, and tags after
            return int(marks[name].partition(";")[0].rpartition("-")[2][:8], 16)
    return 0


def _flags(marks: Marks) -> Tags:
    letters = marks.get("status", "") + marks.get("x-status", "")
    if set(letters) - set("RONUDAFT "):
        letters = marks.get("status", "")  # some senders have an X-Status of their own
    flags = {flag for letter, flag in _STATUS.items() if letter in letters}
    for name, meanings in _BITS.items():
        bits = _bits(marks, name)
        flags.update(flag for bit, flag in meanings.items() if bits & bit)
    return frozenset(flags)


def _tags(marks: Marks, names: Mapping[str, str]) -> Iterator[str]:
    yield from names_in(marks.get("x-keywords", ""))
    for key in marks.get("x-mozilla-keys", "").split():
        if key.lower() not in _NO_TAGS:
            yield names.get(key) or _THUNDERBIRDS_TAGS.get(key) or decode_name(key.encode())

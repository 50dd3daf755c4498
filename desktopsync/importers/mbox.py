"""Mbox and MMDF files. Each is split as it is read."""

import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import IO

from msgspec.structs import replace

from desktopsync.core.messages import msg
from desktopsync.formats.mail import marks, mbox_entry, saved_mail
from desktopsync.formats.mail.gmail_labels import language_of
from desktopsync.formats.mail.headers import time_in
from desktopsync.formats.mail.saved_mail import Remark, SavedMessage, Skip
from desktopsync.formats.mail.spool import CHUNK, Spool, part
from desktopsync.importers import entries, thunderbird
from desktopsync.importers.mbox_entries import WINDOW, Entries, Entry, first_separator
from desktopsync.importers.steps import Format, Items, Reading

_TAKEOUT = re.compile(rb"(\d{1,20})@xxx(?: |$)")
_LABELS = re.compile(rb"\nX-Gmail-Labels:(.*(?:\n[ \t].*)*)")
_ZONE_FIRST = re.compile(rb"(.* \d\d:\d\d(?::\d\d)?) ([+-]\d{4}|[A-Z]{3,4}) (\d{4})")
_QUOTED = re.compile(rb"\n>(?=>*+From )")
_QUOTED_WORD = re.compile(rb"\n>(?=>*+From)")
_QUOTED_FIELD = re.compile(rb"(?:^|\n)>From:")
_UNQUOTED = re.compile(rb"\n\r?\nFrom ")
_AMBIGUOUS = Remark(
    saved_mail.IN_DOUBT,
    msg("The file does not show for sure where this message ends. Check its last lines."),
)
_EITHER_DIALECT = Remark(
    saved_mail.IN_DOUBT,
    msg("A line starts with >>From. One > was taken off, which may have been the sender's."),
)


def is_mbox(start: bytes) -> bool:
    return first_separator(start) is not None


def _read(entry: entries.Entry, at: Reading) -> Items:
    tags = thunderbird.tag_names(entry)
    with entry.open() as file:
        for end, found in messages(file, entry.where, at.own_folder, at.offset, tags):
            yield end, min(1, end / max(1, entry.size)), found


FORMAT = Format(lambda entry: is_mbox(entry.start), _read)


def messages(
    file: IO[bytes],
    where: str,
    folder: tuple[str, ...],
    offset: int = 0,
    tag_names: Mapping[str, str] = {},
) -> Iterator[tuple[int, SavedMessage | Skip | None]]:
    """From `offset`, each with the offset to go on from. None only says that work goes on."""
    start = file.read(CHUNK)
    if (first := first_separator(start)) is None:
        yield 0, Skip(saved_mail.NOT_MAIL if start.strip() else saved_mail.EMPTY, where)
        return
    language = language_of(
        {" ".join(field.decode(errors="replace").split()) for field in _LABELS.findall(start)}
    )
    found = Entries(file, start, offset := offset or first)
    del start
    while entry := found.begin():
        here = f"{where}, byte {offset}"
        chunks = _unquoted(entry, found.chunks(entry))
        saved: list[bytes] | Spool = [next(chunks)]
        if not entry.complete:
            saved = Spool(part(chain(saved, chunks), 0, saved_mail.LARGEST_MESSAGE + WINDOW))
            for _ in chunks:  # of a message that is too large
                yield offset, None
        message = _exported(entry, saved, here, folder) or _message(
            entry, saved, here, folder, tag_names, language
        )
        if entry.ambiguous and isinstance(message, SavedMessage):
            message = replace(message, remark=_AMBIGUOUS, doubtful=True)
        elif entry.dialect_matters and isinstance(message, SavedMessage) and not message.remark:
            message = replace(message, remark=_EITHER_DIALECT)
        yield (offset := found.offset), message


def _unquoted(entry: Entry, chunks: Iterable[bytes]) -> Iterator[bytes]:
    """As mboxrd is, unless the message shows that its writer quotes otherwise, or not at all."""
    quoted = None if entry.mmdf else _QUOTED
    known = entry.exported or _TAKEOUT.match(entry.line)
    for number, chunk in enumerate(chunks):
        if entry.cr:
            chunk = chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        if quoted and b">From" in chunk:
            if not known and not number and _QUOTED_FIELD.search(saved_mail.header_of(chunk)):
                quoted = _QUOTED_WORD
                chunk = chunk.removeprefix(b">")
            elif not known and (b"\nFrom " in chunk if entry.counted else _UNQUOTED.search(chunk)):
                quoted = None
            if quoted:
                entry.dialect_matters |= not known and b"\n>>From " in chunk
                chunk, count = quoted.subn(b"\n", chunk)
                entry.unquoted |= bool(count)
        yield chunk


def _measure(saved: list[bytes] | Spool) -> tuple[int, bytes]:
    """Its size and its last few bytes."""
    if isinstance(saved, Spool):
        return saved.size, saved.read(max(0, saved.size - 8), 8)
    return len(saved[0]), saved[0][-8:]


def _exported(
    entry: Entry, saved: list[bytes] | Spool, where: str, folder: tuple[str, ...]
) -> SavedMessage | Skip | None:
    """None unless it is as an export wrote it."""
    if not (entry.exported and (described := mbox_entry.described(next(iter(saved))))):
        return None
    start, end, filing = described
    if end - start > saved_mail.LARGEST_MESSAGE:
        return saved_mail.too_large(where)
    size = _measure(saved)[0]
    if not end < size or any(chunk.strip(b"\r\n") for chunk in part(saved, end, size)):
        return None
    content = next(chunks := part(saved, start, end), b"")
    return SavedMessage(
        where,
        content,
        marks.spelt(filing.folder) or folder,
        filing.flags,
        frozenset(filing.labels),
        _time(entry),
        rest=Spool(chunks) if len(content) < end - start else (),
    )


def _message(
    entry: Entry,
    saved: list[bytes] | Spool,
    where: str,
    folder: tuple[str, ...],
    tag_names: Mapping[str, str],
    language: int,
) -> SavedMessage | Skip:
    takeout = _TAKEOUT.match(entry.line)
    size, ending = _measure(saved)
    if size >= saved_mail.LARGEST_MESSAGE + WINDOW:
        return saved_mail.too_large(where)
    newline = next((end for end in (b"\r\r\n", b"\r\n") if ending.endswith(end)), b"\n")
    spaced = ending.endswith(b"\n" + newline)
    exact = entry.counted or entry.mmdf
    if not exact and (spaced or (takeout and not entry.last)):
        size -= len(newline)
    message = marks.read_message(
        part(saved, 0, size),
        where,
        folder,
        arrived_at=_time(entry),
        tag_names=tag_names,
        unmarked=frozenset(),
        added=marks.BY_TAKEOUT if takeout else marks.IN_MBOX,
        language=language,
    )
    if isinstance(message, Skip):
        return message
    return replace(
        message,
        service_id=f"{int(takeout[1]):x}" if takeout else "",
        # The file may have been cut short, or added to.
        doubtful=entry.unquoted or entry.last or not (spaced or exact),
    )


def _time(entry: Entry) -> float | None:
    """Takeout puts a zone before the year."""
    text = entry.date
    if found := _ZONE_FIRST.match(text):
        text = b" ".join(found.group(1, 3, 2))
    return time_in(text.decode("latin-1"))

"""Mbox files, also inside an archive. Each is split as it is read."""

import codecs
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz
from pathlib import PurePosixPath
from typing import IO

from desktopsync.core.messages import msg
from desktopsync.core.model import ANSWERED, FLAGGED, FORWARDED, SEEN, Tags
from desktopsync.formats.mail import mbox_entry, saved_mail
from desktopsync.formats.mail.folder_names import encode_name
from desktopsync.formats.mail.saved_mail import SavedMessage, Skip
from desktopsync.importers import archives
from desktopsync.importers.steps import Place, Steps
from desktopsync.importers.takeout import names_in, read_labels
from desktopsync.mirror.disk import stamp_of
from desktopsync.mirror.names import as_text

CHUNK = 1 << 20
_LOOKAHEAD = 4096  # holds a separator and the name of the field after it
_DAY = rb"(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)"
_ANY = re.compile(
    rb"From (?![0-9a-f]{40} Mon Sep 17 00:00:00 2001)"  # that one starts a patch from Git
    rb"(?:[^\n]{0,300}?(%b,? +\w{1,3} +\w{1,3} [^\n]{0,6}\d:\d\d[^\r\n]{0,40})|-? ?)\r?\n(?=%b)"
    % (_DAY, saved_mail.FIELD)
)
_TAKEOUT = re.compile(
    rb"From (\d{1,20})@xxx (%b [^\r\n]{0,60})\r?\n(?=%b)" % (_DAY, saved_mail.FIELD)
)
_DATE = re.compile(rb"(.* \d\d:\d\d:\d\d) ([+-]\d{4}) (\d{4})")
_QUOTED = re.compile(rb"\n>(?=>*+From )")
_MOZILLA = {0x1: SEEN, 0x2: ANSWERED, 0x4: FLAGGED, 0x1000: FORWARDED}


def steps(path: str, folder: tuple[str, ...], after: Place) -> Steps:
    """Of an mbox file, or of those in an archive."""
    stat = os.stat(path)
    if not os.path.isfile(path):
        raise ValueError(msg("It is no ordinary file"))
    if after.stamp != (stamp := stamp_of(stat)):
        after = Place(after.source)
    with open(path, "rb") as file:
        is_archive = archives.is_archive(file.peek(4))
        if is_archive and not after.stamp:
            yield from archives.check(file)
        contents = archives.members(file) if is_archive else [("", file)]
        for number, (name, content) in enumerate(contents):
            if number < after.member:
                continue
            where = f"{path}: {name}" if name else path
            offset = after.offset if number == after.member else 0
            title = PurePosixPath(as_text(name or os.path.basename(path))).name
            own = *folder[:-1], title[:-5] if title.lower().endswith(".mbox") else title
            skipped = [(0, Skip(saved_mail.NOT_MAIL, where))]
            for end, found in messages(content, where, own, offset) if content else skipped:
                share = file.tell() / max(1, stat.st_size)
                yield Place(after.source, stamp, number, end), share, found


def messages(
    file: IO[bytes], where: str, folder: tuple[str, ...], offset: int
) -> Iterator[tuple[int, SavedMessage | Skip | None]]:
    """From `offset`, each with the offset to go on from. None only says that work goes on."""
    start = file.read(_LOOKAHEAD)
    text = start.removeprefix(codecs.BOM_UTF8).lstrip()
    if not _ANY.match(text):
        yield 0, Skip(saved_mail.NOT_MAIL if text else saved_mail.EMPTY, where)
        return
    separator = _TAKEOUT if _TAKEOUT.match(text) else _ANY
    file.seek(offset := offset or len(start) - len(text))
    for end, saved, last in _pieces(file, separator, offset):
        here = f"{where}, byte {offset}"
        if end == offset:
            yield end, None
        elif saved is None:
            yield end, saved_mail.too_large(here)
        else:
            yield end, saved_mail.too_long(saved, here) or _message(saved, here, folder, last)
        offset = end


def _pieces(
    file: IO[bytes], separator: re.Pattern[bytes], offset: int
) -> Iterator[tuple[int, bytes | None, bool]]:
    """Where each ends, its bytes unless they are too many, and whether it is the last."""
    parts: list[bytes] = []
    size = 0
    rest = b""
    more = True
    while more:
        chunk = file.read(CHUNK)
        data = rest + chunk
        more = bool(chunk)
        start = 0
        at = 0
        sure = max(0, len(data) - _LOOKAHEAD) if more else len(data)
        while at := data.find(b"\nFrom ", at, sure + 5) + 1:
            if separator.match(data, at):
                size += at - start
                fits = size <= saved_mail.LARGEST_MESSAGE
                offset += size
                yield offset, b"".join([*parts, data[start:at]]) if fits else None, False
                parts = []
                size = 0
                start = at
        parts.append(data[start:sure])
        size = size + sure - start
        rest = data[sure:]
        if size > saved_mail.LARGEST_MESSAGE:
            parts = []
            yield offset, None, False
    if size:
        yield offset + size, b"".join(parts) if parts else None, True


def _message(saved: bytes, where: str, folder: tuple[str, ...], last: bool) -> SavedMessage:
    takeout = _TAKEOUT.match(saved)
    line = _ANY.match(saved)
    start = saved.find(b"\n") + 1
    newline = b"\r\n" if saved.endswith(b"\r\n") else b"\n"
    whole = saved.endswith((b"\n" + newline, b"\r\n\n"))
    spare = len(newline) if whole or (takeout and not last) else 0
    saved = saved[start:]
    quotes = 0
    if b">From " in saved:
        saved, quotes = _QUOTED.subn(b"\n", saved)
    when = _time(line[1]) if line and line[1] else None
    if not takeout and (exported := mbox_entry.original(saved)):
        content, filing = exported
        folder = _spelt(filing.folder) or folder
        return SavedMessage(where, content, folder, filing.flags, frozenset(filing.labels), when)
    saved = saved[: len(saved) - spare]
    content, fields = saved_mail.restored(
        saved, saved_mail.BY_TAKEOUT if takeout else saved_mail.BY_ANY
    )
    if not takeout and mbox_entry.FIELD in fields:  # another program has rewritten an export
        filing = mbox_entry.read_filing(fields[mbox_entry.FIELD])
        folder = _spelt(filing.folder) or folder
        flags, labels = _flags(fields), frozenset(filing.labels)
    elif takeout or "x-gmail-labels" in fields:
        name, flags, labels = read_labels(fields.get("x-gmail-labels", ""))
        folder = (name,)
    else:
        flags = _flags(fields)
        labels = frozenset(names_in(fields.get("x-keywords", "")))
    id = f"{int(takeout[1]):x}" if takeout else ""
    doubtful = bool(quotes) or last or not whole  # the file may have been cut short, or added to
    return SavedMessage(where, content, folder, flags, labels, when, id, doubtful)


def _spelt(folder: tuple[str, ...]) -> tuple[str, ...]:
    """As a server would, since the import reads a folder's name so."""
    return tuple(encode_name(name).decode() for name in folder)


def _flags(fields: dict[str, str]) -> Tags:
    marks = fields.get("status", "") + fields.get("x-status", "")
    bits = 0
    with suppress(ValueError):
        bits = int(fields.get("x-mozilla-status", "0"), 16)
    return frozenset(
        {flag for mark, flag in mbox_entry.STATUS.items() if mark in marks}
        | {flag for bit, flag in _MOZILLA.items() if bits & bit}
    )


def _time(text: bytes) -> float | None:
    """Takeout puts a zone before the year. With none it is UTC."""
    if found := _DATE.match(text):
        text = b" ".join(found.group(1, 3, 2))
    with suppress(ValueError, OverflowError):
        if parsed := parsedate_tz(text.decode("latin-1")):
            return mktime_tz(parsed)
    return None

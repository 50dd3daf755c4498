"""Finds where each message of an mbox ends. Any of the dialects may follow any other.

No dialect says that it is in use, so a line that starts with "From " is judged by its own form
and by the fields that follow it.
"""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from typing import IO

from desktopsync.formats.mail.mbox_entry import described
from desktopsync.formats.mail.saved_mail import FIELD, header_of
from desktopsync.formats.mail.spool import CHUNK

WINDOW = 1 << 22
"""How far a Content-Length, or the end of an attachment, is looked for."""
_LOOKAHEAD = 1 << 16
_END = rb"(?:\r*\n|\r)"
_MMDF = b"\1\1\1\1"
_START = re.compile(
    rb"(?:%b)?(?:(?P<mmdf>\1\1\1\1)%b)?(?:From (?![ \t]*:)(?P<line>[^\r\n]{0,400})(?P<end>%b))?"
    rb"(?:>From [^\r\n]{0,400}%b)?".replace(rb"\1", b"\1")
    % (codecs.BOM_UTF8, _END, _END, _END)
)
_NEXT = rb"(?:%b)?(?:From |%b)" % (codecs.BOM_UTF8, _MMDF)
_AFTER_LF, _AFTER_ANY = re.compile(rb"\n(?=%b)" % _NEXT), re.compile(rb"[\r\n](?=%b)" % _NEXT)
_MMDF_END = re.compile(rb"[\r\n]%b(?:%b|\Z)" % (_MMDF, _END))
_SPACE = re.compile(rb"[\s\0\x1a]{0,%d}" % _LOOKAHEAD)
_PATCH = re.compile(rb"[0-9a-f]{40} Mon Sep 17 00:00:00 2001")  # as Git starts one
_DATED = re.compile(
    rb"(?:^|\s)((?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? +\w{1,3} +\w{1,3} .{0,6}\d:\d\d.{0,40})"
)
_ENVELOPE = re.compile(
    rb'-? *$|\S+ *$|(?:\S*@\S*|"[^"]*"\S*|-|MAILER-DAEMON|<>) +(?:.*\d.*)$|.*\d:\d\d:\d\d.{0,20}$'
)
_FIELD = re.compile(FIELD)
_HEADER_END = re.compile(rb"\n\r*\n|\r\r(?!\n)|[\r\n](?=From )")
_USUAL = re.compile(
    rb"[\r\n]>?(from|to|date|subject|message-id|received|return-path|delivered-to|mime-version"
    rb"|content-type|status|x-mozilla-status|x-gm-thrid|x-gmail-labels):",
    re.I,
)
_SHOWN = {b"from", b"to", b"date", b"subject"}  # which a forwarded message has too
_LENGTH = re.compile(rb"[\r\n]content-length: *(\d{1,12})", re.I)
_BOUNDARY = re.compile(rb'boundary="?([^"\r\n;]{1,200})', re.I)


class Verdict(Enum):
    TEXT = auto()
    PERHAPS_TEXT = auto()
    PERHAPS_SEPARATOR = auto()
    SEPARATOR = auto()


@dataclass
class Entry:
    line: bytes
    """The separator, after its "From "."""
    mmdf: bool
    cr: bool
    """Its lines end with CR alone."""
    exported: bool
    sure_until: int
    """An export quotes no MMDF separator, but gives its size."""
    stated_end: int = 0
    """By a Content-Length that lies too far ahead to be checked."""
    counted: bool = False
    """Its Content-Length has proved right."""
    ambiguous: bool = False
    unquoted: bool = False
    dialect_matters: bool = False
    """It has a line that mboxo and mboxrd read differently, and may be either."""
    complete: bool = False
    """All its chunks have been given."""
    last: bool = False

    @property
    def date(self) -> bytes:
        return found[1] if (found := _DATED.search(self.line)) else self.line.partition(b" ")[2]


def first_separator(start: bytes) -> int | None:
    """Where it is, if these are the first bytes of an mbox."""
    at = _after_space(start, len(codecs.BOM_UTF8) * start.startswith(codecs.BOM_UTF8))
    return at if _judge(start, at).value >= Verdict.PERHAPS_SEPARATOR.value else None


class Entries:
    """Call `begin`, and then read all of `chunks`, for each message."""

    def __init__(self, file: IO[bytes], data: bytes, offset: int) -> None:
        """`data` has been read from the start of `file`. A separator is at `offset`."""
        self._file, self._more = file, True
        self._data, self._at, self._base = bytearray(data), offset, 0
        if offset > len(data):
            file.seek(offset)
            self._data, self._at, self._base = bytearray(), 0, offset

    @property
    def offset(self) -> int:
        return self._base + self._at

    def begin(self) -> Entry | None:
        self._fill()
        if self._at == len(self._data):
            return None
        start = _START.match(self._data, self._at)
        assert start
        self._at = start.end()
        cr = (start["end"] or start[0]).endswith(b"\r")
        export = (
            described(bytes(self._data[self._at : self._at + _LOOKAHEAD]))
            if self._data.startswith(b"Status:", self._at)
            else None
        )
        until = self.offset + export[1] if export else 0
        return Entry(start["line"] or b"", bool(start["mmdf"]), cr, bool(export), until)

    def chunks(self, entry: Entry) -> Iterator[bytes]:
        """All but the first start with a line end, unless a line is longer than they are."""
        found = self._by_length(entry) or self._by_separator(entry, first=True)
        while not found:
            data, start, limit = self._data, self._at, self._at + WINDOW
            cut = data.rfind(b"\r" if entry.cr else b"\n", start + 1, limit)
            self._at = cut if cut > start else limit
            yield bytes(memoryview(data)[start : self._at])
            self._fill()
            found = self._by_separator(entry, first=False)
        start, (end, self._at) = self._at, found
        entry.complete = True
        entry.last = self._at == len(self._data) and not self._more
        yield bytes(memoryview(self._data)[start:end])

    def _fill(self) -> None:
        """What is decided depends only on the bytes this far ahead, not on where reading began."""
        while self._more and len(self._data) - self._at < WINDOW + 3 * _LOOKAHEAD:
            chunk = self._file.read(CHUNK)
            self._more = bool(chunk)
            del self._data[: self._at]
            self._data += chunk
            self._base, self._at = self.offset, 0

    def _by_length(self, entry: Entry) -> tuple[int, int] | None:
        """As mboxcl and mboxcl2 have it. Where the message ends, and where the next starts."""
        data, at = self._data, self._at
        if (
            entry.mmdf
            or entry.exported
            or not (blank := _HEADER_END.search(data, at, at + _LOOKAHEAD))
        ):
            return None
        if not (length := _LENGTH.search(data, max(0, at - 1), blank.start())):
            return None
        end = blank.end() + int(length[1])
        if end > min(len(data), at + WINDOW):
            entry.stated_end = self._base + end if end > at + WINDOW else 0
            return None
        after = _after_space(data, end)
        if after < len(data) and not (
            data[after - 1] in b"\r\n" and _judge(data, after).value > Verdict.PERHAPS_TEXT.value
        ):
            return None
        entry.counted = True
        return end, after

    def _by_separator(self, entry: Entry, *, first: bool) -> tuple[int, int] | None:
        data, start, limit = self._data, self._at, self._at + WINDOW
        if entry.mmdf:
            closing = _MMDF_END.search(data, start, limit + _LOOKAHEAD)
            if closing and closing.start() < limit:
                after = _after_space(data, closing.end())
                opens = after == len(data) or data.startswith((_MMDF, b"From "), after)
                return closing.start() + 1, after if opens else closing.start() + 1
        else:
            enclosed = None if first and not entry.exported else 0
            for found in (_AFTER_ANY if entry.cr else _AFTER_LF).finditer(data, start, limit + 8):
                if (at := found.end()) > limit or (
                    data[at] != ord("F") and self._base + at < entry.sure_until
                ):
                    continue
                verdict = _judge(data, at)
                if verdict.value >= Verdict.PERHAPS_SEPARATOR.value:
                    if enclosed is None:
                        enclosed = _end_of_parts(data, start, at, limit)
                    if at < enclosed:
                        entry.ambiguous = True
                        continue
                    spaced = data.endswith((b"\n\n", b"\n\r\n", b"\r\r", b"\n\r\r\n"), start, at)
                    sure = verdict is Verdict.SEPARATOR and (spaced or b"@xxx" in entry.line)
                    entry.ambiguous |= not sure or self._base + at < entry.stated_end
                    return at, at
                entry.ambiguous |= verdict is Verdict.PERHAPS_TEXT
        return (len(data), len(data)) if len(data) <= limit else None


def _after_space(data: bytes | bytearray, at: int) -> int:
    return found.end() if (found := _SPACE.match(data, at)) else at


def _judge(data: bytes | bytearray, at: int) -> Verdict:
    """Of the line that starts here."""
    start = _START.match(data, at)
    if not start or (start["line"] is None and not start["mmdf"]):
        return Verdict.TEXT
    line, fields = start["line"] or b"", start.end()
    if _PATCH.match(line):
        return Verdict.TEXT
    dated = _DATED.search(line)
    if not _FIELD.match(data, fields):
        return Verdict.PERHAPS_TEXT if dated else Verdict.TEXT
    if dated or start["mmdf"] or line.strip() == b"-":
        return Verdict.SEPARATOR
    blank = _HEADER_END.search(data, fields, fields + _LOOKAHEAD // 4)
    end = blank.start() if blank else fields + _LOOKAHEAD // 4
    usual = {name.lower() for name in _USUAL.findall(data, fields - 1, end)}
    if len(usual) < 2:
        return Verdict.TEXT if line.strip() else Verdict.PERHAPS_SEPARATOR
    if _ENVELOPE.match(line) and not line.rstrip().endswith(b":"):
        return Verdict.SEPARATOR if usual - _SHOWN else Verdict.PERHAPS_SEPARATOR
    return Verdict.PERHAPS_SEPARATOR if len(usual - _SHOWN) > 1 else Verdict.PERHAPS_TEXT


def _end_of_parts(data: bytearray, start: int, at: int, limit: int) -> int:
    """Past `at` if the message's parts are still open there, as around an attached mbox."""
    if not (
        named := _BOUNDARY.search(header_of(bytes(data[start : min(at, start + _LOOKAHEAD // 4)])))
    ):
        return 0
    boundary = b"\n--" + named[1]
    last = data.rfind(boundary, start, at)
    if last < 0 or data.startswith(b"--", last + len(boundary)):
        return 0
    following = data.find(named[1], at, limit)  # in a header if this message was only cut short
    if following < 0 or not data.startswith(boundary, following - 3):
        return 0
    closing = data.find(boundary + b"--", at, limit)
    return max(closing, following)

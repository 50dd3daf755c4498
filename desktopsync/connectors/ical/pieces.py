"""Cuts a feed into its events and zones as it arrives, and checks that it is all there."""

import codecs
import re
from collections.abc import Iterable, Iterator
from itertools import chain

from desktopsync.core.errors import NeedsLogin, SyncError
from desktopsync.core.messages import msg

OUTSIDE = b"VCALENDAR"
"""The kind of the lines that belong to no event and no zone."""
_BOUNDARY = re.compile(
    rb"[\r\n](BEGIN|END):(VEVENT|VTODO|VJOURNAL|VFREEBUSY|VTIMEZONE|VCALENDAR)[ \t]*(?![\w-])", re.I
)
_START = re.compile(rb"(?:\xef\xbb\xbf|\s)*BEGIN:VCALENDAR", re.I)
_START_BYTES = 1024
_BOUNDARY_BYTES = 32


def pieces(chunks: Iterable[bytes], host: str) -> Iterator[tuple[bytes, bytes]]:
    """(kind, text). A piece that lacks its last line ends where the next one begins."""
    buffer, kind, ended = bytearray(), OUTSIDE, False
    searched = 0
    for chunk in chain(_from_start(iter(chunks), host), [b"\n" * _BOUNDARY_BYTES]):
        buffer += chunk
        taken, safe = 0, len(buffer) - _BOUNDARY_BYTES
        for found in list(_BOUNDARY.finditer(buffer, searched)):
            if found.start() >= safe:  # its name may go on in the next chunk
                break
            word, name = bytes(found[1]).upper(), bytes(found[2]).upper()
            cut = found.end() if (word, name) == (b"END", kind) else found.start()
            yield kind, bytes(buffer[taken:cut]).strip(b"\r\n")
            taken, searched = cut, found.end()
            kind = name if word == b"BEGIN" else OUTSIDE
            ended = (word, name) == (b"END", OUTSIDE)
        del buffer[:taken]
        searched = max(0, max(searched, safe) - taken)
    if not ended:
        raise _cut_short(host)


def _from_start(chunks: Iterator[bytes], host: str) -> Iterator[bytes]:
    start = b""
    while len(start) < _START_BYTES and (chunk := next(chunks, None)) is not None:
        start += chunk
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        texts = codecs.iterdecode(chain([start], chunks), "utf-16", "replace")
        chunks = (text.encode() for text in texts)
        start = next(chunks, b"")
    if b"BEGIN:VCALENDAR".startswith(start.strip()):
        raise _cut_short(host)
    if not _START.match(start):
        raise NeedsLogin(
            msg("{host} sent a web page or another file in place of a calendar.", host=host),
            remedy=msg(
                "Use the address that needs no login, marked iCal or ICS. If it was reset, copy "
                "it again and sign in."
            ),
        )
    return chain([start], chunks)


def _cut_short(host: str) -> SyncError:
    return SyncError(
        msg("The feed from {host} is blank or cut short, so it was not used.", host=host),
        remedy=msg("Try again later."),
    )

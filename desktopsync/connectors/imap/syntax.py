"""The few pieces of IMAP's grammar that we write and read. Nothing here does I/O.

IMAPClient's parser would do for folders, but importing it costs more than listing them.
"""

import calendar
import functools
import re
import time
from collections.abc import Iterable, Iterator

from msgspec import Struct

from desktopsync.core.model import ANSWERED, DELETED, DRAFT, FLAGGED, FORWARDED, SEEN, Tags

Command = list[bytes]
"""Its lines. Each but the first is sent only once the server has asked for it."""

MOST_UIDS = 700  # of ten digits each, they still make a line of under 8,000 bytes
PIPELINED = 8  # such commands: few enough that sending never waits for us to read
BODY = b"(UID INTERNALDATE BODY.PEEK[])"
QUOTED = rb'"(?:[^"\\]++|\\.)*+"'
NUMBER = rb"(\d{1,20})(?!\d)"

_WORDS = rb'(?:%b|[^()"])*+' % QUOTED
_FETCH = re.compile(rb"\* %b (UID)?FETCH \(" % NUMBER, re.I)
_USUAL_FETCH = re.compile(rb"\* %b FETCH \(UID %b FLAGS \(([^)]*)\)\)" % (NUMBER, NUMBER))
# The last choices step over other items, so that nothing inside them is taken for one of ours.
# A string without an end takes the rest, or each of its quotes would start another search.
_ITEM = re.compile(
    rb'UID %b|FLAGS \(([^()]*)\)|(INTERNALDATE "[^"]*")|BODY\[\](?:<0>)? (%b)'
    rb"|BODY\[HEADER\](?:<0>)? (%b)|RFC822\.SIZE (\d{1,18})\b|X-GM-LABELS \((%b)\)"
    rb'|%b|\(%b\)|[^ "]+|".*' % (NUMBER, QUOTED, QUOTED, _WORDS, QUOTED, _WORDS),
    re.I | re.S,
)
_DATE = re.compile(
    rb'INTERNALDATE " ?(\d\d?)-([A-Z]{3})-(\d{4}) ([01]\d|2[0-3]):([0-5]\d):([0-5]\d|60)'
    rb' ([-+])(\d\d)(\d\d)"',
    re.I,
)
_MONTHS = b"jan feb mar apr may jun jul aug sep oct nov dec".split()
_LAST_MOMENT = 2**32 - 1
_SPELLING = {tag.lower(): tag for tag in (SEEN, ANSWERED, FLAGGED, DRAFT, DELETED, FORWARDED)}


class Fetch(Struct, gc=False):
    """A FETCH response."""

    position: int
    """The sequence number; 0 in a UIDFETCH response."""
    uid: int = 0
    flags: bytes | None = None
    date: bytes = b""
    body: bytes = b""
    """Only one that came as a quoted string."""
    header: bytes = b""
    size: int = 0
    labels: bytes | None = None
    """Gmail's."""


def parse_fetch(response: bytes) -> Fetch | None:
    if usual := _USUAL_FETCH.fullmatch(response):
        return Fetch(int(usual[1]), int(usual[2]), usual[3])
    if not (start := _FETCH.match(response)):
        return None
    fetch = Fetch(0, int(start[1])) if start[2] else Fetch(int(start[1]))
    for item in _ITEM.finditer(response, start.end()):
        match item.lastindex:
            case 1:
                fetch.uid = int(item[1])
            case 2:
                fetch.flags = item[2]
            case 3:
                fetch.date = item[3]
            case 4:
                fetch.body = unquote(item[4])
            case 5:
                fetch.header = unquote(item[5])
            case 6:
                fetch.size = int(item[6])
            case 7:
                fetch.labels = item[7]
    return fetch


@functools.lru_cache(maxsize=256)
def tags(flags: bytes) -> Tags:
    names = flags.decode(errors="replace").split()
    return frozenset(_SPELLING.get(n.lower(), n) for n in names if n.lower() != "\\recent")


def timestamp(date: bytes) -> float | None:
    """Of a whole INTERNALDATE item; None if it names no real moment."""
    if not (found := _DATE.fullmatch(date)):
        return None
    day, name, year, hour, minute, second, sign, zone_hours, zone_minutes = found.groups()
    try:
        month = _MONTHS.index(name.lower()) + 1
        moment = calendar.timegm((int(year), month, int(day), int(hour), int(minute), int(second)))
    except ValueError:
        return None
    ahead_s = 3600 * int(zone_hours) + 60 * int(zone_minutes)
    return float(moment - ahead_s if sign == b"+" else moment + ahead_s)


def date_time(moment: float) -> bytes:
    """As APPEND takes it."""
    at = time.gmtime(min(max(moment, 0), _LAST_MOMENT))
    month = _MONTHS[at.tm_mon - 1].title()
    return b'"%02d-%b-%d %02d:%02d:%02d +0000"' % (at.tm_mday, month, at.tm_year, *at[3:6])


def quote(text: bytes) -> bytes:
    return b'"%b"' % text.replace(b"\\", b"\\\\").replace(b'"', b'\\"')


def unquote(word: bytes) -> bytes:
    return re.sub(rb'\\(["\\])', rb"\1", word[1:-1]) if word.startswith(b'"') else word


def quotable(text: bytes) -> bool:
    return text.isascii() and text.decode().isprintable()


def command(verb: bytes, *strings: bytes, tail: bytes = b"") -> Command:
    """A string that cannot be quoted goes as a literal, so none can end the command."""
    lines = [verb]
    for text in strings:
        if quotable(text):
            lines[-1] += b" " + quote(text)
        else:
            lines[-1] += b" {%d}" % len(text)
            lines.append(text)
    lines[-1] += tail
    return lines


def uid_set(uids: Iterable[int]) -> bytes:
    runs: list[list[int]] = []
    for uid in sorted(uids):
        if runs and runs[-1][1] == uid - 1:
            runs[-1][1] = uid
        else:
            runs.append([uid, uid])
    return b",".join(b"%d" % low if low == high else b"%d:%d" % (low, high) for low, high in runs)


def uid_batches(uids: Iterable[int]) -> list[list[int]]:
    """Each is few enough for one command."""
    rising = sorted(uids)
    return [rising[start : start + MOST_UIDS] for start in range(0, len(rising), MOST_UIDS)]


def uid_ranges(text: bytes, top: int) -> Iterator[range]:
    """The UIDs of a set, up to `top`."""
    for run in re.finditer(rb"%b(?::%b)?" % (NUMBER, NUMBER), text):
        low, high = sorted((int(run[1]), int(run[2] or run[1])))
        yield range(low, min(high, top) + 1)

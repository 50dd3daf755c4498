"""When a message arrived, by its header. POP3 does not say, and saved mail often says it wrong."""

import re
from itertools import islice

from desktopsync.formats.mail.headers import EARLIEST, time_in
from desktopsync.formats.mail.saved_mail import LONGEST_HEADER

_MOST_TRIED = 5
_DAY = 86_400
_BLANK_LINE = re.compile(rb"\n\r?\n")
_FIELDS = [
    re.compile(rb"\n%b[ \t]*:(.*(?:\n[ \t].*)*)" % name, re.I)
    for name in (b"Received", b"Date", b"(?:Delivery-Date|Resent-Date|Sent)")
]


def arrival(start: bytes, now: float, claimed: float | None = None) -> float:
    """`claimed` is what a program or a file says. It counts if the header does not deny it."""
    if claimed is not None and not EARLIEST < claimed < now + _DAY:
        claimed = None
    stated = _stated(start, now)
    if claimed is not None and ((stated or 0) <= EARLIEST or abs(claimed - (stated or 0)) < _DAY):
        return min(now, claimed)
    return min(now, now if stated is None else stated)


def _stated(start: bytes, now: float) -> float | None:
    """The top Received field is the last server's."""
    text = b"\n" + start[:LONGEST_HEADER]
    end = blank.start() if (blank := _BLANK_LINE.search(text)) else len(text)
    unset = None
    for field in _FIELDS:
        for found in islice(field.finditer(text, 0, end), _MOST_TRIED):
            when = time_in(found[1].rpartition(b";")[2].decode(errors="replace"))
            if when is not None and EARLIEST < when < now + _DAY:
                return when
            if unset is None and when is not None and when <= EARLIEST:
                unset = max(0, when)
    return unset

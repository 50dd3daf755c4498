"""When a message arrived. POP3 does not say, so its header has to."""

import re
from email.utils import mktime_tz, parsedate_tz

_LONGEST_HEADER = 1 << 16
_BLANK_LINE = re.compile(rb"\n\r?\n")
_FIELDS = [
    re.compile(rb"\n%b[ \t]*:(.*(?:\n[ \t].*)*)" % name, re.I) for name in (b"Received", b"Date")
]


def arrival(start: bytes, now: float) -> float:
    """From the top Received field, which the last server wrote; else from Date; else `now`."""
    text = b"\n" + start[:_LONGEST_HEADER]
    end = blank.start() if (blank := _BLANK_LINE.search(text)) else len(text)
    for field in _FIELDS:
        if found := field.search(text, 0, end):
            try:
                if parts := parsedate_tz(found[1].rpartition(b";")[2].decode("latin-1")):
                    return min(now, max(0, mktime_tz(parts)))
            except (ValueError, OverflowError, IndexError):
                continue
    return now

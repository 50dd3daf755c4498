"""What a person knows a message by."""

import re
import time
from contextlib import suppress

from desktopsync.formats.mail.saved_mail import LONGEST_HEADER, header_of

_LONGEST_FIELD = 200
_UNSHOWN = re.compile(rb"\n(?:Date|To|Cc|References):.*(?:\n[ \t].*)*")
"""The fields that take longest to read."""


def read_header(path: str) -> bytes:
    """Empty if the file cannot be read."""
    with suppress(OSError), open(path, "rb", buffering=0) as file:
        return header_of(file.read(LONGEST_HEADER))
    return b""


def mail_title(header: bytes, arrived_at: float = 0) -> str:
    """Its subject, its sender and the day it arrived, as far as they are known."""
    from desktopsync.formats.mail.headers import read_headers

    headers = read_headers(_UNSHOWN.sub(b"", b"\n" + header)[1:])
    name, _, address = headers.sender.rpartition("<")
    fields = headers.subject, name.strip() or address.rstrip(">")
    day = time.strftime("%Y-%m-%d", time.localtime(arrived_at)) if arrived_at else ""
    return " · ".join(filter(None, (*(field[:_LONGEST_FIELD] for field in fields), day)))

"""What a person knows a message by."""

import time
from contextlib import suppress

from desktopsync.formats.mail.saved_mail import LONGEST_HEADER, header_of

_LONGEST_FIELD = 200


def read_header(path: str) -> bytes:
    """Empty if the file cannot be read."""
    with suppress(OSError), open(path, "rb") as file:
        return header_of(file.read(LONGEST_HEADER))
    return b""


def mail_title(header: bytes, arrived_at: float = 0) -> str:
    """Its subject, its sender and the day it arrived, as far as they are known."""
    from fast_mail_parser import ParseError, parse_email

    fields = []
    with suppress(ParseError):
        mail = parse_email(header, mode="metadata")
        sender = mail.from_ and (mail.from_.display_name or mail.from_.address)
        fields = [mail.subject, sender or ""]
    day = time.strftime("%Y-%m-%d", time.localtime(arrived_at)) if arrived_at else ""
    return " · ".join(filter(None, (*(" ".join(f.split())[:_LONGEST_FIELD] for f in fields), day)))

"""A message's header, as a mail program shows it."""

import re
import time
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from contextlib import suppress
from datetime import UTC, datetime
from email.errors import HeaderParseError
from email.header import decode_header
from email.utils import parsedate_to_datetime

from msgspec import Struct

from desktopsync.formats.charsets import decoded, label_in
from desktopsync.formats.mail.saved_mail import header_of

LONGEST_FIELD = 10_000
MOST_REFERENCES = 100

EARLIEST = 86_400 * 366  # a clock that was never set says 1970
_AHEAD_S = 86_400 * 366
_FIELD = re.compile(
    r"\n(from|to|b?cc|subject|date|message-id|references|(?:in-)?reply-to)[ \t]*:"
    r"(.*(?:\n[ \t].*)*)",
    re.IGNORECASE | re.ASCII,
)
_PEOPLE = {"from": "sender", "to": "to", "cc": "cc", "bcc": "bcc", "reply-to": "reply_to"}
_NO_PART_OF_A_DATE = re.compile(r"\(.*|\b(?:GMT|UTC?)(?=[+-]\d)|[A-Za-z ]+ Time$|[年月日]")
_DAY_FIRST = re.compile(r"(?<![\d.])\d\d?\.\d\d?\.\d\d")
_ID = re.compile(r"<\s*([^<>\s]+)\s*>")
_BARE_ADDRESS = re.compile(r"(^|, )<([^<>]*)>")


class Headers(Struct):
    subject: str = ""
    sender: str = ""
    to: str = ""
    cc: str = ""
    bcc: str = ""
    reply_to: str = ""
    date: float | None = None
    message_id: str = ""
    references: list[str] = []
    """The ids of earlier messages in its conversation, without their brackets."""


def as_sent(data: bytes) -> bytes:
    """Without what saving it as a text file may have done to it."""
    if data.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
        data = data.decode("utf-16", "replace").encode()
    data = data.removeprefix(BOM_UTF8).lstrip()
    if data.find(b"\n", 0, -1) < 0:
        return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return data


def read_headers(data: bytes) -> Headers:
    """Of a message, or of its start. The mail parser's own decoding loses split words."""
    head = header_of(data := as_sent(data))
    pairs = _FIELD.findall("\n" + head.decode("latin-1"))
    if not head.isascii():
        label = first_label(data)
        pairs = [(name, decoded(value.encode("latin-1"), label)) for name, value in pairs]
    found: dict[str, str] = {}
    for name, value in pairs:
        if (name := name.lower()) not in found:
            found[name] = value
        elif name in _PEOPLE and len(found[name]) < LONGEST_FIELD:
            found[name] = f"{found[name].rstrip()}, {value}"
    headers = Headers(header_text(found.get("subject", "")), date=_sent(found.get("date", "")))
    for name, field in _PEOPLE.items():
        if name in found:
            setattr(headers, field, _people(found[name]))
    if own := found.get("message-id", "").strip():
        headers.message_id = named[1] if (named := _ID.search(own)) else own.split()[0].strip("<>")
    if "references" in found or "in-reply-to" in found:
        ids = _ID.findall(found.get("references", ""))
        ids += _ID.findall(found.get("in-reply-to", ""))[:1]
        headers.references = [each for each in dict.fromkeys(ids) if each != headers.message_id]
        del headers.references[1 : 1 - MOST_REFERENCES]
    return headers


def first_label(data: bytes) -> str:
    """Bytes that stand raw in a header are most likely in the encoding of the first text."""
    return label_in(data[: len(header_of(data)) + 2000].decode("latin-1"))


def header_text(value: str) -> str:
    """On one line, with its encoded words decoded."""
    value = " ".join(value[: 3 * LONGEST_FIELD].split())
    if "=?" in value:
        value = " ".join(decoded_words(value).split())
    return value[:LONGEST_FIELD]


def decoded_words(value: str) -> str:
    plain = "ascii" if value.isascii() else "raw-unicode-escape"  # as `decode_header` leaves it
    with suppress(HeaderParseError, ValueError):
        return "".join(
            piece
            if isinstance(piece, str)
            else decoded(piece, label_in(f"charset={charset}"))
            if charset
            else piece.decode(plain, "replace").encode(errors="replace").decode()
            for piece, charset in decode_header(value)
        )
    return value


def _people(value: str) -> str:
    """As they were written: parsing would drop comments, and whatever is no sound address."""
    text = header_text(value).replace('"', "").strip()
    return _BARE_ADDRESS.sub(r"\1\2", text) if text[:1] == "<" or ", <" in text else text


def _sent(value: str) -> float | None:
    date = time_in(value)
    return date if date and EARLIEST < date < time.time() + _AHEAD_S else None


def time_in(value: str) -> float | None:
    """A date as the standard or any common program writes it. With no zone it is UTC."""
    if not (value := value.strip()[:100]):
        return None
    try:
        moment = _moment(value)
        return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    except (ValueError, ArithmeticError):
        return None


def _moment(value: str) -> datetime:
    if " PM" not in value and " AM" not in value:  # which would pass for a time zone
        try:
            moment = parsedate_to_datetime(value)
            # Some programs wrote 104 for 2004.
            return moment if moment.year > 199 else moment.replace(moment.year + 1900)
        except ValueError:
            pass
    from dateutil.parser import parse

    value = _NO_PART_OF_A_DATE.sub(" ", value)
    odd: datetime = parse(value, default=datetime.min, dayfirst=bool(_DAY_FIRST.search(value)))
    if odd.year == datetime.min.year:
        raise ValueError("no year")
    return odd

"""The parts of a MIME message, in order. An attached message is one part."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from email import message_from_bytes
from email.message import Message
from email.utils import collapse_rfc2231_value
from functools import partial

from fast_mail_parser import ParseError, PyLazyMimePart, parse_email_tree
from msgspec import Struct

from desktopsync.core.errors import BadInput
from desktopsync.core.messages import msg
from desktopsync.formats.charsets import decoded
from desktopsync.formats.mail.headers import LONGEST_FIELD, first_label, header_text
from desktopsync.formats.mail.saved_mail import header_of

_ENCODING = "Content-Transfer-Encoding"
# Both parsers leave a part encoded if a space or a semicolon follows the encoding's name.
_LOOSE_ENCODING = re.compile(r"(base64|quoted-printable)[\s;]", re.IGNORECASE)
_MOST_ENCODED_WORDS = 500
_BODY_TYPES = ("text/plain", "text/html")
# What the fast parser makes of encoded words that are split, touching or mislabelled.
_GARBLED = re.compile(r"\ufffd|\?==\?|[\xc2-\xef][\x80-\xbf\u0152-\u0192\u2013-\u2122]")


class Part(Struct):
    name: str
    """The sender's own text, so no safe name for a file. It may be empty."""
    type: str
    read: Callable[[], bytes]
    """Raises BadInput if the content is too damaged to be decoded."""
    content_id: str = ""
    content_type: str = ""
    """The whole field, with its parameters."""
    in_body: bool = False
    alternative: bool = False
    """Another part may say the same in another form."""
    in_winmail: bool = False

    @property
    def size(self) -> int:
        try:
            return len(self.read())
        except BadInput:
            return 0


def parts_of(data: bytes) -> tuple[list[Part], bool]:
    """Its parts, and whether it is damaged."""
    if _has_endless_field(data):
        return _salvaged(data), False
    parts: list[Part] = []
    try:
        _gather(parse_email_tree(data, mode="lazy"), False, data, parts)
    except ParseError:
        return _salvaged(data), True
    # Perhaps no boundary opens it.
    if not parts or (len(parts) == 1 and parts[0].in_body and not parts[0].read()):
        parts = _salvaged(data)
        return parts, any(part.read().strip() for part in parts)
    if any(_GARBLED.search(part.name) for part in parts if part.name):
        return _salvaged(data), False
    return parts, False


def _has_endless_field(data: bytes) -> bool:
    """The fast parser's time grows with the square of the encoded words on one line."""
    end = 0
    while (start := data.find(b"?", end)) >= 0:
        if (end := data.find(b"\n", start)) < 0:
            end = len(data)
        if end - start > LONGEST_FIELD and data.count(b"=?", start, end) > _MOST_ENCODED_WORDS:
            return True
    return False


def _gather(node: PyLazyMimePart, alternative: bool, data: bytes, parts: list[Part]) -> None:
    kind = node.content_type
    if kind.startswith("multipart/"):
        for child in node.children:
            _gather(child, alternative or kind == "multipart/alternative", data, parts)
        return
    name = node.filename and _name(node.filename, data)
    part = Part(name, kind, partial(_content, node, data, len(parts)), node.content_id or "")
    if kind.startswith("text/"):
        part.content_type, part.alternative = _field(node, "Content-Type"), alternative
        if kind in _BODY_TYPES and (node.disposition or "").lower() != "attachment":
            part.in_body, part.read = True, partial(bytes, _decoded_content(node))
    parts.append(part)


def _field(node: PyLazyMimePart, name: str) -> str:
    headers = node.headers
    if usual := headers.get(name):
        return usual[0]
    return next((found[0] for key, found in headers.items() if key.lower() == name.lower()), "")


def _decoded_content(node: PyLazyMimePart) -> bytes:
    if not (loose := _LOOSE_ENCODING.match(_field(node, _ENCODING))):
        return node.content or b""
    head = f"{_ENCODING}: {loose[1]}\n\n".encode()
    return parse_email_tree(head + (node.content or b"")).content or b""


def _content(node: PyLazyMimePart, data: bytes, place: int) -> bytes:
    try:
        return _decoded_content(node)
    except ParseError:
        for part in _salvaged(data)[place : place + 1]:
            if (part.type, part.name) == (node.content_type, _name(node.filename, data)):
                return part.read()
        raise BadInput(msg("This attachment is damaged.")) from None


def _name(name: str, data: bytes) -> str:
    if not name.isascii():
        with suppress(UnicodeError):  # the parser takes raw bytes that are no UTF-8 for Latin-1
            if (raw := name.encode("latin-1")) in data:
                name = decoded(raw, first_label(data))
    return header_text(name)


def _salvaged(data: bytes) -> list[Part]:
    """The standard library is slow, but reads on past a missing boundary or bad base64."""
    try:
        return list(_leaves(message_from_bytes(data), False))
    except (RecursionError, ValueError, TypeError, LookupError):
        body = data[len(header_of(data)) :]
        return [Part("", "text/plain", partial(bytes, body), in_body=True)]


def _leaves(node: Message, alternative: bool) -> Iterator[Part]:
    kind = node.get_content_type()
    inner = node.get_payload() if node.is_multipart() else []
    children = [child for child in inner if isinstance(child, Message)]
    if kind.startswith("multipart/"):
        for child in children:
            yield from _leaves(child, alternative or kind == "multipart/alternative")
        if children:
            return
        kind = "text/plain"
    if loose := _LOOSE_ENCODING.match(str(node.get(_ENCODING, ""))):
        node.replace_header(_ENCODING, loose[1])
    content = b"".join(map(bytes, children)) or node.get_payload(decode=True)
    name = collapse_rfc2231_value(node.get_filename(""))
    yield Part(
        header_text(name.encode(errors="replace").decode()),
        kind,
        partial(bytes, content if isinstance(content, bytes) else b""),
        str(node.get("Content-ID", "")).strip("<> \t\r\n"),
        str(node.get("Content-Type", "")),
        kind in _BODY_TYPES and node.get_content_disposition() != "attachment",
        alternative,
    )

"""Knowing an uploaded message again, and telling a server's rewriting of it from damage."""

import codecs
import hashlib
import re
from collections.abc import Iterable, Iterator
from itertools import chain

from msgspec import Struct

_HEADER_BYTES = 1 << 16
_END_OF_HEADER = re.compile(rb"\n\r?\n")
_MESSAGE_ID = re.compile(rb"^message-id:\s*<?([!-;=?-~]{1,250})", re.I | re.M)
_KEY_FIELDS = re.compile(rb"^(?:date|from|to|cc|subject):.*(?:\n[ \t].*)*", re.I | re.M)
# Servers change line ends and spaces, quote "From " with ">", and turn NUL into 0x80.
_IGNORED = b"\r\n\t \0\x80>"
_ID_FIELD = re.compile(rb"^message-id:.*(?:\n[ \t].*)*", re.I | re.M)
_ASCII = bytes(range(128))
_REPLACEABLE = b"X?" + bytes(range(128, 256))


class Print(Struct):
    """What a message is known again by."""

    digest: bytes
    size: int
    message_id: bytes
    """Empty if it has none."""
    header: bytes
    fields: bytes
    """Its date, sender, recipients and subject."""
    text: bytes
    """Like `header` and `fields`, a digest that leaves out what servers may change."""
    text_size: int
    outline: bytes
    """Its `fields` and Message-ID, as far as they survive the loss of `eight_bit`."""
    eight_bit: bytes
    """The header's bytes that are not ASCII."""
    arrived_at: float | None = None
    deleted: bool = False


def print_of(chunks: Iterable[bytes]) -> Print:
    whole = hashlib.sha256()
    text = hashlib.sha256()
    size = 0
    text_size = 0

    def counted() -> Iterator[bytes]:
        nonlocal size
        for chunk in chunks:
            whole.update(chunk)
            size += len(chunk)
            yield chunk

    header, parts = _split(counted())
    header = header.removeprefix(codecs.BOM_UTF8)
    for part in parts:
        text.update(part)
        text_size += len(part)
    id = found[1] if (found := _MESSAGE_ID.search(header)) else b""
    fields = b"".join(sorted(_KEY_FIELDS.findall(header)))
    return Print(
        digest=whole.digest(),
        size=size,
        message_id=id,
        header=_digest(header),
        fields=_digest(fields),
        text=text.digest(),
        text_size=text_size,
        outline=_digest(outline_of(b"".join(_ID_FIELD.findall(header)) + fields)),
        eight_bit=header.translate(None, _ASCII).replace("\ufffd".encode(), b""),
    )


def outline_of(text: bytes) -> bytes:
    """What is equal before and after a server has replaced 8-bit bytes, as Cyrus does with X."""
    return text.translate(None, _REPLACEABLE)


def is_altered(stored: Print, sent: Print) -> bool:
    """Whether the server has replaced characters in the header."""
    return sent.eight_bit not in stored.eight_bit


def stands_for(stored: Print, sent: Print) -> bool:
    """Whether its header is the one that was sent, with every 8-bit byte replaced."""
    return bool(sent.eight_bit) and not stored.eight_bit and stored.outline == sent.outline


def is_damaged(stored: Print, sent: Print, chunks: Iterable[bytes]) -> bool:
    """Whether the server has cut short or garbled what was `sent`, whose bytes are `chunks`.

    One that encodes the text anew, as Exchange does, changes the header too.
    """
    if stored.text == sent.text or stored.text_size > sent.text_size:
        return False
    if stored.header == sent.header:
        return True
    start = hashlib.sha256()
    left = stored.text_size
    for part in _split(iter(chunks))[1]:
        start.update(part[:left])
        left -= min(left, len(part))
    return start.digest() == stored.text


def _digest(text: bytes) -> bytes:
    return hashlib.sha256(text.translate(None, _IGNORED)).digest()


def _split(chunks: Iterator[bytes]) -> tuple[bytes, Iterator[bytes]]:
    """The header, and the text without what is ignored."""
    start = b""
    for chunk in chunks:
        if len(start := start + chunk) >= _HEADER_BYTES:
            break
    found = _END_OF_HEADER.search(start, 0, _HEADER_BYTES)
    end = found.end() if found else _HEADER_BYTES
    return start[:end], (part.translate(None, _IGNORED) for part in chain([start[end:]], chunks))

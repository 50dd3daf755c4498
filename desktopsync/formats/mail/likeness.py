"""Tells whether two files hold one message, though a program that saved it has changed it."""

import hashlib
import re
from collections.abc import Iterable, Iterator

from desktopsync.formats.mail.headers import Headers, read_headers, time_in
from desktopsync.formats.mail.saved_mail import LONGEST_HEADER, header_of

_CLOCKS_DIFFER_S = 600  # Outlook notes when it handed a message over, which Date does not say
_FIELDS = re.compile(rb"\n>?(message-id|date|from|subject)[ \t]*:(.*(?:\n[ \t].*)*)", re.I)
_ID = re.compile(rb"<([^<>]+)>")
_QUOTED_FIELD = re.compile(rb"^>(?=From:)", re.I | re.M)
_CHANGED_BY_SAVING = b" \t\r\n>"


def mark(header: bytes) -> bytes:
    """Quick to make, and the same for all forms of a message. It ends with the time of sending."""
    fields = {name.lower(): value for name, value in _FIELDS.findall(b"\n" + header)[::-1]}
    name = b"".join(fields.get(b"message-id", b"").split())
    if name:
        name = found[1] if (found := _ID.search(name)) else name
    else:
        shown = _shown(header)
        name = _bare(_address(shown) + shown.subject).encode(errors="replace")
    sent = time_in(fields.get(b"date", b"").decode("latin-1")) or 0
    return hashlib.sha256(name).digest()[:8] + max(0, int(sent)).to_bytes(5)


def near(mark: bytes) -> tuple[bytes, bytes]:
    """The least and the greatest mark that a rebuilt form of the message may have."""
    sent = int.from_bytes(mark[8:])
    least, most = max(0, sent - _CLOCKS_DIFFER_S), sent + _CLOCKS_DIFFER_S
    return mark[:8] + least.to_bytes(5), mark[:8] + most.to_bytes(5)


def alike(one: Iterable[bytes], other: Iterable[bytes], *, rebuilt: bool) -> bool:
    """Of two messages whose marks are near. A Message-ID alone proves nothing: some programs
    give every message the same.

    They must show the same people, date and subject, and have the same body but for white space
    and quoting. If one is `rebuilt`, only its sender and subject can be compared.
    """
    (first, body), (second, other_body) = _split(one), _split(other)
    if _address(first) != _address(second) or _bare(first.subject) != _bare(second.subject):
        return False
    if rebuilt:
        return bool(first.message_id)
    return _rest(first) == _rest(second) and _digest(body) == _digest(other_body)


def _split(chunks: Iterable[bytes]) -> tuple[Headers, Iterator[bytes]]:
    start = next(chunks := iter(chunks), b"")
    header = header_of(start)

    def body() -> Iterator[bytes]:
        yield start[len(header) :]
        yield from chunks

    return _shown(header[:LONGEST_HEADER]), body()


def _shown(header: bytes) -> Headers:
    return read_headers(_QUOTED_FIELD.sub(b"", header))


def _address(headers: Headers) -> str:
    found = re.findall(r"[^\s<>(),]+@[^\s<>(),]+", headers.sender[-400:])
    return (found[-1] if found else _bare(headers.sender)).lower()


def _rest(headers: Headers) -> tuple[object, ...]:
    return headers.date, _bare(headers.to), _bare(headers.cc)


def _bare(text: str) -> str:
    return "".join(text.split())


def _digest(chunks: Iterable[bytes]) -> bytes:
    digest = hashlib.sha256()
    for chunk in chunks:
        digest.update(chunk.translate(None, _CHANGED_BY_SAVING))
    return digest.digest()

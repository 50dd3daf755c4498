"""MIME parts, written directly: the standard library's generator holds each several times over."""

import struct
import zlib
from binascii import b2a_base64, b2a_qp
from collections.abc import Iterable, Iterator
from itertools import chain

from desktopsync.formats.mail.spool import Spool
from desktopsync.importers.outlook.headers import parameter

Part = list[bytes | Spool]
"""In pieces, so that a large attachment is neither held nor copied at each level."""

_LONGEST_LINE = 998
_LINES = struct.Struct("76s" * 64)


def chunks(part: Part) -> Iterator[bytes]:
    for piece in part:
        if isinstance(piece, bytes):
            yield piece
        else:
            yield from piece


def text(subtype: str, content: str, *, may_end_message: bool = True) -> Part:
    lines = (content.encode() + b"$").splitlines()
    lines[-1] = lines[-1][:-1]
    data, encoding = b"\r\n".join(lines), "8bit"
    is_open = bool(lines[-1])
    if (
        (is_open and may_end_message)
        or max(map(len, lines)) > _LONGEST_LINE
        or b"\0" in data
        or b"--=_" in data
    ):
        data = b2a_qp(b"\n".join(lines)).replace(b"\n", b"\r\n") + b"=\r\n" * is_open
        encoding = "quoted-printable"
    header = f"Content-Type: text/{subtype}; charset=utf-8\r\nContent-Transfer-Encoding: {encoding}"
    return [header.encode(), b"\r\n\r\n", data]


def file(kind: str, name: str, data: Iterable[bytes], id: str = "", shown: bool = False) -> Part:
    """Each of `data` but the last is a multiple of 57 bytes, which make one line."""
    header = (
        f"Content-Type: {kind}\r\nContent-Transfer-Encoding: base64\r\n"
        + (f"Content-ID: <{id}>\r\n" if id else "")
        + f"Content-Disposition: {'inline' if shown else 'attachment'}"
        + (parameter("filename", name) if name else "")
    )
    encoded = map(_base64, data)
    first, second = next(encoded, b""), next(encoded, None)
    body = first if second is None else Spool(chain((first, second), encoded))
    return [header.encode(), b"\r\n\r\n", body]


def _base64(data: bytes) -> bytes:
    encoded = b2a_base64(data, newline=False)
    whole = len(encoded) - len(encoded) % _LINES.size
    lines = [b"\r\n".join(block) for block in _LINES.iter_unpack(memoryview(encoded)[:whole])]
    lines += [encoded[at : at + 76] for at in range(whole, len(encoded), 76)]
    return b"\r\n".join([*lines, b""])


def multipart(subtype: str, parts: list[Part]) -> Part:
    if len(parts) == 1:
        return parts[0]
    checksum = 0
    for part in parts:
        for piece in chunks(part):
            checksum = zlib.crc32(piece, checksum)
    boundary = b"=_%08x" % checksum  # no text or Base64 of ours holds "--=_"
    whole: Part = [b'Content-Type: multipart/%b; boundary="%b"\r\n' % (subtype.encode(), boundary)]
    for part in parts:
        whole += b"\r\n--%b\r\n" % boundary, *part
    return [*whole, b"\r\n--%b--\r\n" % boundary]

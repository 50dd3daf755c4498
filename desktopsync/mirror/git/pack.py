"""Git's pack and pack index, version 2 of each: https://git-scm.com/docs/gitformat-pack

libgit2 would first write each object as a file of its own, and then search for the deltas.
"""

import hashlib
import struct
import zlib
from collections import Counter
from collections.abc import Mapping
from itertools import accumulate

_KINDS = {b"commit": 1, b"tree": 2, b"blob": 3}
_DELTA = 7
_LONGEST_COPY, _LONGEST_INSERT = 0xFFFF, 0x7F


def whole_entry(kind: bytes, content: bytes) -> bytes:
    return _header(_KINDS[kind], len(content)) + zlib.compress(content, 1)


def delta_entry(base_id: bytes, base_size: int, content: bytes, head: int, tail: int) -> bytes:
    """`content` shares its first `head` and last `tail` bytes with a base in the same pack."""
    middle = content[head : len(content) - tail]
    parts = [_number(base_size), _number(len(content)), *_copies(0, head)]
    for start in range(0, len(middle), _LONGEST_INSERT):
        piece = middle[start : start + _LONGEST_INSERT]
        parts.append(bytes([len(piece)]) + piece)
    delta = b"".join(parts + _copies(base_size - tail, base_size))
    return _header(_DELTA, len(delta)) + base_id + zlib.compress(delta, 1)


def pack_files(entries: Mapping[bytes, bytes]) -> tuple[str, bytes, bytes]:
    """The name, the pack and its index, from entries by id that come to less than 2 GB."""
    pack = _sealed(b"PACK", struct.pack(">II", 2, len(entries)), *entries.values())
    offsets = dict(zip(entries, accumulate(map(len, entries.values()), initial=12), strict=False))
    ids = sorted(entries)
    firsts = Counter(id[0] for id in ids)
    index = _sealed(
        b"\xfftOc",
        struct.pack(">257I", 2, *accumulate(firsts[byte] for byte in range(256))),
        *ids,
        *(zlib.crc32(entries[id]).to_bytes(4) for id in ids),
        *(offsets[id].to_bytes(4) for id in ids),
        pack[-20:],
    )
    return f"pack-{pack[-20:].hex()}", pack, index


def _sealed(*parts: bytes) -> bytes:
    content = b"".join(parts)
    return content + hashlib.sha1(content).digest()


def _copies(start: int, end: int) -> list[bytes]:
    return [
        struct.pack("<BIH", 0xBF, offset, min(_LONGEST_COPY, end - offset))
        for offset in range(start, end, _LONGEST_COPY)
    ]


def _header(kind: int, size: int) -> bytes:
    return _number(size >> 4 << 7 | kind << 4 | size & 15)


def _number(value: int) -> bytes:
    digits = bytearray()
    while value > 0x7F:
        digits.append(value & 0x7F | 0x80)
        value >>= 7
    digits.append(value)
    return bytes(digits)

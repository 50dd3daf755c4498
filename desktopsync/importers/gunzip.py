"""Reads any part of a gzipped file, without unpacking it to disk or from its start each time."""

import io
import zlib
from collections.abc import Callable
from typing import IO, Any

from desktopsync.core.messages import msg

MAGIC = b"\x1f\x8b"
_BLOCK = 1 << 18
_MOST_MARKS = 400
"""Each takes 40 KB."""
_MOST_RECENT = 8
_Mark = tuple[int, Any]
"""An offset in the packed file, and the decompressor as it is there."""


class Gunzip:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._marks: dict[int, _Mark] = {0: (0, zlib.decompressobj(31))}
        self._spacing = 1
        self._recent: dict[int, tuple[bytes, _Mark]] = {}
        """By number: a block, and where the next one starts."""

    def read_at(self, offset: int, size: int) -> bytes:
        """May give less than `size`, but gives nothing only at the end."""
        number, start = divmod(offset, _BLOCK)
        if number not in self._recent:
            starts = self._marks | {one + 1: mark for one, (_, mark) in self._recent.items()}
            first = max(one for one in starts if one <= number)
            mark = starts[first]
            for one in range(first, number + 1):
                block, mark = self._unpack(mark)
                if not block:
                    return b""
                self._keep(one, block, mark)
        return self._recent[number][0][start : start + size]

    def _keep(self, number: int, block: bytes, after: _Mark) -> None:
        self._recent.pop(number, None)
        self._recent[number] = block, after
        if len(self._recent) > _MOST_RECENT:
            del self._recent[next(iter(self._recent))]
        if (number + 1) % self._spacing == 0:
            self._marks[number + 1] = after
        if len(self._marks) > _MOST_MARKS:
            self._spacing *= 2
            self._marks = {n: mark for n, mark in self._marks.items() if n % self._spacing == 0}

    def _unpack(self, mark: _Mark) -> tuple[bytes, _Mark]:
        offset, unpacker = mark[0], mark[1].copy()
        block = bytearray()
        while len(block) < _BLOCK:
            self._file.seek(offset)
            packed = self._file.read(1 << 14)
            if unpacker.eof:  # several may have been joined; anything else is padding
                if not packed.startswith(MAGIC):
                    break
                unpacker = zlib.decompressobj(31)
            block += (more := unpacker.decompress(packed, _BLOCK - len(block)))
            if not (packed or more):
                raise ValueError(msg("it is cut short"))
            left = unpacker.unused_data if unpacker.eof else unpacker.unconsumed_tail
            offset += len(packed) - len(left)
        return bytes(block), (offset, unpacker)


class _Part(io.RawIOBase):
    def __init__(self, read_at: Callable[[int, int], bytes], start: int, size: int) -> None:
        self._read_at = read_at
        self._start = start
        self._size = size
        self._at = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self._at = offset + (0, self._at, self._size)[whence]
        return self._at

    def readinto(self, buffer: Any) -> int:
        size = min(len(buffer), self._size - self._at)
        data = self._read_at(self._start + self._at, size) if size > 0 else b""
        buffer[: len(data)] = data
        self._at += len(data)
        return len(data)


def part(read_at: Callable[[int, int], bytes], start: int = 0, size: int = 1 << 62) -> IO[bytes]:
    """A stream with a position of its own, so that several can be open at once."""
    return io.BufferedReader(_Part(read_at, start, size))

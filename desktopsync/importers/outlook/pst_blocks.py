"""The file as libpff reads it, with each block's checksum compared ([MS-PST] 2.2.2.8.1).

libpff works the checksum out slowly, and then takes a damaged block without a word. It is shown
the checksum as absent, which spares it that work. An .ost with 4 kB pages passes unchecked.
"""

import struct
import zlib

_UNICODE = struct.Struct("<HHII4x")
_ANSI = struct.Struct("<HHII")
_ALIGNMENT = 64
_ALL = 0xFFFFFFFF


class CheckedFile:
    def __init__(self, path: str, *, is_ansi: bool) -> None:
        file = open(path, "rb", buffering=0)  # noqa: SIM115
        self.seek, self.tell, self._read = file.seek, file.tell, file.read
        self._is_ansi, self._trailer = is_ansi, _ANSI if is_ansi else _UNICODE
        self.is_damaged = False
        """Set when a damaged block is read."""

    def read(self, size: int) -> bytes:
        data = self._read(size)
        if (end := len(data) - self._trailer.size) <= 0:
            return data
        length, signature, checksum, id = self._trailer.unpack_from(data, end)
        if not 0 <= end - length < _ALIGNMENT:  # a page of an index, or the header
            return data
        at = end + 4
        if self._is_ansi:
            checksum, id, at = id, checksum, at + 4
        mixed = self.tell() - len(data) ^ id
        if not checksum or signature != (mixed >> 16 ^ mixed) & 0xFFFF:
            return data
        view = memoryview(data)
        self.is_damaged |= zlib.crc32(view[:length], _ALL) ^ _ALL != checksum
        return b"".join((view[:at], bytes(4), view[at + 4 :]))

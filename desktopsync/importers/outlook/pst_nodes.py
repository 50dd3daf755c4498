"""Lets libpff read an attached message, which its Python binding has no call for.

Such a message is a node within its attachment's node ([MS-PST] 2.4.6.3). `View` shows libpff the
same file with another index of nodes, in which that message lies in the root folder. Only
indexes are read here, which are never encrypted.
"""

import io
import struct
import zlib
from typing import NamedTuple

from desktopsync.importers.outlook.pst_blocks import CheckedFile

_STORE, _NAME_MAP, _ROOT_FOLDER, _MESSAGE = 0x21, 0x61, 0x122, 0x200024
_DEEPEST = 16


class Node(NamedTuple):
    data: int
    children: int


class _Layout(NamedTuple):
    word: str
    roots_at: int
    page: int
    counts_at: int
    counts: str
    checksum_at: int
    trailer_at: int


_ANSI = _Layout("I", 184, 512, 496, "<4B", 508, 500)
_UNICODE = _Layout("Q", 216, 512, 488, "<4B", 500, 496)
_LARGE_PAGES = _Layout("Q", 216, 4096, 4056, "<2H2B", 4076, 4072)
HEADER_SIZE = 512


def stated_size(header: bytes) -> int:
    layout = _layout(header)
    at = 168 if layout is _ANSI else 184
    return int(struct.unpack_from(f"<{layout.word}", header, at)[0])


def _layout(header: bytes) -> _Layout:
    version = int.from_bytes(header[10:12], "little")
    return _ANSI if version < 21 else _UNICODE if version < 36 else _LARGE_PAGES


class Nodes:
    def __init__(self, path: str) -> None:
        with open(path, "rb") as first:
            header = first.read(HEADER_SIZE)
        self._layout = layout = _layout(header)
        self.file = file = CheckedFile(path, is_ansi=layout is _ANSI)
        self._word = word = layout.word
        _, self._nodes, _, self._blocks = struct.unpack_from(f"<4{word}", header, layout.roots_at)
        self.size = file.seek(0, io.SEEK_END)

    def read(self, offset: int, size: int) -> bytes:
        self.file.seek(offset)
        return self.file.read(size)

    def node(self, id: int) -> Node:
        return Node(*struct.unpack_from(f"<3{self._word}", self._find(self._nodes, id))[1:])

    def child(self, parent: Node, id: int) -> Node:
        block_id = parent.children
        for _ in range(_DEEPEST):
            block = self._block(block_id)
            _, level, count = struct.unpack_from("<BBH", block)
            entry = struct.Struct(f"<{2 if level else 3}{self._word}")
            start = 4 if self._layout is _ANSI else 8
            entries = entry.iter_unpack(block[start : start + count * entry.size])
            key, *found = [each for each in entries if each[0] & 0xFFFFFFFF <= id][-1]
            if level:
                block_id = found[0]
            elif key & 0xFFFFFFFF == id:
                return Node(*found)
        raise LookupError

    def view(self, message: Node) -> "View":
        layout = self._layout
        nodes = [(id, *self.node(id), 0) for id in (_STORE, _NAME_MAP)]
        nodes.append((_ROOT_FOLDER, *self.node(_ROOT_FOLDER), _ROOT_FOLDER))
        nodes.append((_MESSAGE, *message, _ROOT_FOLDER))
        entry = struct.Struct(f"<4{self._word}")
        page = bytearray(self.read(self._nodes, layout.page))
        entries = b"".join(entry.pack(*node) for node in nodes)
        page[: layout.counts_at] = entries.ljust(layout.counts_at, b"\0")
        counts = len(nodes), layout.counts_at // entry.size, entry.size, 0
        struct.pack_into(layout.counts, page, layout.counts_at, *counts)
        checksum = zlib.crc32(page[: layout.trailer_at], 0xFFFFFFFF) ^ 0xFFFFFFFF
        struct.pack_into("<I", page, layout.checksum_at, checksum)
        return View(self, self._nodes, bytes(page))

    def _block(self, id: int) -> bytes:
        entry = self._find(self._blocks, id & ~1)
        _, offset, size, inflated = struct.unpack_from(f"<2{self._word}2H", entry)
        data = self.read(offset, size)
        if self._layout is _LARGE_PAGES and inflated != size:
            return zlib.decompressobj().decompress(data, 1 << 16)
        return data

    def _find(self, offset: int, key: int) -> bytes:
        layout, first = self._layout, struct.Struct(f"<{self._word}")
        for _ in range(_DEEPEST):
            page = self.read(offset, layout.page)
            count, _, size, level = struct.unpack_from(layout.counts, page, layout.counts_at)
            entries = (page[at : at + size] for at in range(0, count * size, size))
            entry = [each for each in entries if first.unpack_from(each)[0] <= key][-1]
            if level:
                offset = struct.unpack_from(f"<3{self._word}", entry)[2]
            elif first.unpack_from(entry)[0] == key:
                return entry
        raise LookupError


class View:
    """The file, with one page replaced."""

    def __init__(self, nodes: Nodes, page_at: int, page: bytes) -> None:
        self._nodes, self._page_at, self._page, self._at = nodes, page_at, page, 0

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._at = offset + (0, self._at, self._nodes.size)[whence]
        return self._at

    def tell(self) -> int:
        return self._at

    def read(self, size: int) -> bytes:
        data, start = self._nodes.read(self._at, size), self._page_at - self._at
        self._at += len(data)
        if -len(self._page) < start < len(data):
            page = self._page[max(0, -start) : len(data) - start]
            return data[: max(0, start)] + page + data[max(0, start) + len(page) :]
        return data

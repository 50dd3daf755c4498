"""Writes a Unicode PST ([MS-PST]): unencrypted, and with its allocation maps marked as stale."""

import struct
import zlib
from dataclasses import dataclass, field
from itertools import accumulate, count

from tests.imports.outlook.items import Item, Names, encoded

BLOCK, LARGEST_ON_HEAP, ROOT = 8176, 3580, 0x122


@dataclass
class Folder:
    name: str
    items: object = ()
    folders: list = field(default_factory=list)
    values: dict = field(default_factory=dict)
    is_search: bool = False
    is_lost: bool = False
    """Only its items are written."""


def write_pst(path, *folders, items=(), deleted=(), top="Top of Personal Folders"):
    with open(path, "wb") as file:
        _Writer(file).write(Folder(top, items, [Folder("Deleted Items", deleted), *folders]))
    return path


def _checksum(data):
    return zlib.crc32(data, 0xFFFFFFFF) ^ 0xFFFFFFFF


def _signature(offset, id):
    return ((offset ^ id) >> 16 ^ offset ^ id) & 0xFFFF


def _groups(things, size):
    return [things[start : start + size] for start in range(0, len(things), size)]


class _Node:
    """A heap, and the nodes below it."""

    def __init__(self, writer):
        self.writer, self.pages, self.children = writer, [[]], {}

    def allocate(self, data):
        if sum(len(each) + 2 for each in self.pages[-1]) + len(data) > BLOCK - 80:
            self.pages.append([])
        self.pages[-1].append(data)
        return (len(self.pages) - 1) << 16 | len(self.pages[-1]) << 5

    def child(self, blocks):
        self.children[id := self.writer.node_id(0x1F)] = self.writer.data(blocks), 0
        return id

    def cell(self, value):
        """Its type, and the four bytes that hold it or point to it."""
        if isinstance(value, Item):
            self.children[id := self.writer.node_id(4)] = self.writer.message(value)
            return 0xD, self.allocate(struct.pack("<II", id, 0))
        kind, data = encoded(value)
        if kind in (3, 0xB):
            return kind, int.from_bytes(data, "little")
        if isinstance(data, list):
            *starts, _ = accumulate(map(len, data), initial=4 + 4 * len(data))
            data = struct.pack(f"<{len(data) + 1}I", len(data), *starts) + b"".join(data)
        if len(data) > LARGEST_ON_HEAP:
            return kind, self.child(_groups(data, BLOCK))
        return kind, self.allocate(data) if data else 0

    def tree(self, records, key_size, value_size):
        levels = 0
        while len(groups := _groups(records, LARGEST_ON_HEAP // 8)) > 1:
            ids = [struct.pack("<I", self.allocate(b"".join(group))) for group in groups]
            records = [group[0][:key_size] + id for group, id in zip(groups, ids, strict=True)]
            levels += 1
        root = self.allocate(b"".join(records)) if records else 0
        return self.allocate(struct.pack("<4BI", 0xB5, key_size, value_size, levels, root))

    def properties(self, values):
        numbered = sorted((self.writer.names.number(key), value) for key, value in values.items())
        records = [struct.pack("<HHI", id, *self.cell(value)) for id, value in numbered]
        return self.close(0xBC, self.tree(records, 2, 6))

    def table(self, rows):
        """`rows` has each row's values by its id."""
        kinds = {0x67F2: 3, 0x67F3: 3}
        kinds |= {id: encoded(value)[0] for row in rows.values() for id, value in row.items()}
        width, flags, matrix = 4 * len(kinds), -(-len(kinds) // 8), []
        for id, row in rows.items():
            row = {0x67F2: id, 0x67F3: 1} | row
            cells = [self.cell(row[key])[1] if key in row else 0 for key in kinds]
            present = sum(1 << 8 * flags - 1 - at for at, key in enumerate(kinds) if key in row)
            matrix.append(struct.pack(f"<{len(cells)}I", *cells) + present.to_bytes(flags))
        blocks = [b"".join(group) for group in _groups(matrix, BLOCK // (width + flags))]
        if len(matrix) * (width + flags) > LARGEST_ON_HEAP:
            stored = self.child([each.ljust(BLOCK, b"\0") for each in blocks[:-1]] + blocks[-1:])
        else:
            stored = self.allocate(blocks[0]) if blocks else 0
        index = self.tree([struct.pack("<II", id, at) for at, id in enumerate(rows)], 4, 4)
        ends = width, width, width, width + flags
        info = struct.pack("<BB4H3I", 0x7C, len(kinds), *ends, index, stored, 0)
        for id, at in sorted((id, at) for at, id in enumerate(kinds)):
            info += struct.pack("<3HBB", kinds[id], id, 4 * at, 4, at)
        return self.close(0x7C, self.allocate(info))

    def close(self, kind, root):
        blocks = []
        for number, page in enumerate(self.pages):
            header = bytes(64 * (number % 128 == 8))
            header = header if number else struct.pack("<BBII", 0xEC, kind, root, 0)
            starts = list(accumulate(map(len, page), initial=2 + len(header)))
            body = b"".join(page) + bytes(starts[-1] % 2)
            index = struct.pack(f"<{len(starts) + 2}H", len(page), 0, *starts)
            blocks.append(struct.pack("<H", starts[0] + len(body)) + header + body + index)
        below = b"".join(struct.pack("<3Q", id, *at) for id, at in sorted(self.children.items()))
        listed = struct.pack("<BBH4x", 2, 0, len(self.children)) + below
        return self.writer.data(blocks), self.writer.block(listed, internal=True) if below else 0


class _Writer:
    def __init__(self, file):
        self.file, self.names, self.blocks, self.nodes = file, Names(), [], {}
        self.folder_ids = {}
        self._block_ids, self._node_ids = count(4, 4), count(0x400)

    def node_id(self, kind):
        return next(self._node_ids) << 5 | kind

    def block(self, data, internal=False):
        id, offset = next(self._block_ids) | 2 * internal, self.file.tell()
        trailer = struct.pack("<HHIQ", len(data), _signature(offset, id), _checksum(data), id)
        self.file.write(data + bytes(-(len(data) + 16) % 64) + trailer)
        self.blocks.append(struct.pack("<QQHH4x", id, offset, len(data), 2))
        return id

    def data(self, blocks):
        parts, level = [(self.block(block), len(block)) for block in blocks], 0
        while len(parts) > 1:
            groups, parts, level = _groups(parts, 1021), [], level + 1
            for ids, sizes in (zip(*group, strict=True) for group in groups):
                listed = struct.pack(f"<BBHI{len(ids)}Q", 1, level, len(ids), sum(sizes), *ids)
                parts.append((self.block(listed, internal=True), sum(sizes)))
        return parts[0][0]

    def message(self, item):
        node, rows = _Node(self), {}
        node.children[0x692] = _Node(self).table(dict(enumerate(item.recipients, 1)))
        for attachment in item.attachments:
            node.children[id := self.node_id(5)] = _Node(self).properties(attachment)
            rows[id] = {0x3705: attachment[0x3705]}
        if rows:
            node.children[0x671] = _Node(self).table(rows)
        return node.properties(item.values)

    def folder(self, folder, id, parent):
        self.folder_ids.setdefault(folder.name, id)
        below = {self.node_id(2 + each.is_search): each for each in folder.folders}
        items = {}
        for item in folder.items:
            self.nodes[item_id := self.node_id(4)] = *self.message(item), id
            items[item_id] = {}
        if folder.is_lost:
            return
        about = {0x3001: folder.name, 0x3602: len(items), 0x3603: 0, 0x360A: bool(below)}
        self.nodes[id] = *_Node(self).properties(about | folder.values), parent
        for kind, rows in (0xD, {each: {} for each in below}), (0xE, items), (0xF, {}):
            self.nodes[id & ~0x1F | kind] = *_Node(self).table(rows), 0
        for at, each in below.items():
            self.folder(each, at, id)

    def index(self, entries, kind):
        level = 0
        while True:
            size, above = len(entries[0]), []
            for group in _groups(entries, 488 // size):
                self.file.write(bytes(-self.file.tell() % 512))
                id, offset = next(self._block_ids), self.file.tell()
                counts = len(group), 488 // size, size, level
                page = struct.pack("<488s4B4x", b"".join(group), *counts)
                trailer = kind, kind, _signature(offset, id), _checksum(page), id
                self.file.write(page + struct.pack("<BBHIQ", *trailer))
                above.append(group[0][:8] + struct.pack("<QQ", id, offset))
            if len(above) == 1:
                return above[0][8:]
            entries, level = above, level + 1

    def write(self, top):
        self.file.seek(0x4800)
        self.folder(Folder("", (), [top, Folder("IPM_VIEWS")]), ROOT, ROOT)
        top_id, trash = self.folder_ids[top.name], self.folder_ids["Deleted Items"]
        store = {0xFF9: bytes(16), 0x3001: "Personal Folders", 0x35DF: 0x89}
        store |= {0x35E0: struct.pack("<20xI", top_id), 0x35E3: struct.pack("<20xI", trash)}
        self.nodes[0x21] = *_Node(self).properties(store), 0
        self.nodes[0x61] = *_Node(self).properties({1: 251} | self.names.streams()), 0
        nodes = [struct.pack("<4Q", id, *rest) for id, rest in sorted(self.nodes.items())]
        roots = self.index(nodes, 0x81) + self.index(self.blocks, 0x80)
        after = next(self._block_ids)
        fields = struct.pack("<2sHHBB16xQI136x", b"SM", 23, 19, 1, 1, after, 1)
        fields += struct.pack("<4x4Q", self.file.tell(), 0x4400, 0, 0) + roots + bytes(8)
        fields += b"\xff" * 256 + struct.pack("<BB2xQ", 0x80, 0, after)
        checksums = [struct.pack("<I", _checksum(part)) for part in (fields[:471], fields)]
        self.file.seek(0)
        self.file.write(b"!BDN" + checksums[0] + fields + checksums[1])

"""Writes a .msg file ([MS-OXMSG]) of up to 6 MB, in a compound file ([MS-CFB])."""

import struct

from tests.imports.outlook.items import Item, Names, encoded

END, FREE, FAT = 0xFFFFFFFE, 0xFFFFFFFF, 0xFFFFFFFD


def msg_file(item):
    top = _message(item, names := Names(), 32)
    streams = names.streams().items()
    top["__nameid_version1.0"] = {f"__substg1.0_{id:04X}0102": data for id, data in streams}
    return compound_file(top)


def _message(item, names, header):
    storage = _storage(item.values, names, header)
    for kind, rows in ("recip", item.recipients), ("attach", item.attachments):
        for number, row in enumerate(rows):
            storage[f"__{kind}_version1.0_#{number:08X}"] = _storage(row, names, 8)
    return storage


def _storage(values, names, header):
    table, storage = bytes(header), {}
    for key, value in values.items():
        id = names.number(key)
        kind, data = (0xD, _message(value, names, 24)) if type(value) is Item else encoded(value)
        name = f"__substg1.0_{id:04X}{kind:04X}"
        if isinstance(data, list):
            storage |= {f"{name}-{number:08X}": each for number, each in enumerate(data)}
            data = b"".join(struct.pack("<I", len(each)) for each in data)
        if kind not in (3, 0xB, 0x40):
            storage[name], data = data, struct.pack("<I", len(data))
        table += struct.pack("<HHI8s", kind, id, 6, data)
    return storage | {"__properties_version1.0": table}


class _Sectors:
    def __init__(self, size):
        self.size, self.data, self.chain = size, bytearray(), []

    def add(self, data):
        first, count = len(self.chain), -(-len(data) // self.size)
        self.data += data.ljust(count * self.size, b"\0")
        self.chain += [*range(first + 1, first + count), END][:count]
        return first if count else END

    def table(self):
        return struct.pack(f"<{len(self.chain)}I", *self.chain) + b"\xff" * (
            -len(self.chain) % 128 * 4
        )


def compound_file(top):
    large, small, entries = _Sectors(512), _Sectors(64), [None]

    def entry(name, kind, links, start, size):
        name = f"{name}\0".encode("utf-16-le")
        return struct.pack("<64sHBB3I36xIQ", name, len(name), kind, 1, *links, start, size)

    def tree(members):
        if not members:
            return FREE
        name, content = members[middle := len(members) // 2]
        sides = tree(members[:middle]), tree(members[middle + 1 :])
        if isinstance(content, dict):
            made = entry(name, 1, (*sides, tree(ordered(content))), 0, 0)
        else:
            start = (small if len(content) < 4096 else large).add(content)
            made = entry(name, 2, (*sides, FREE), start, len(content))
        entries.append(made)
        return len(entries) - 1

    def ordered(storage):
        return sorted(storage.items(), key=lambda member: (len(member[0]), member[0].upper()))

    links = FREE, FREE, tree(ordered(top))
    entries[0] = entry("Root Entry", 5, links, large.add(bytes(small.data)), len(small.data))
    directory, small_table = large.add(b"".join(entries)), large.add(small.table())
    first, count = len(large.chain), -(-len(large.chain) // 127)
    large.chain += [FAT] * count
    header = bytes.fromhex("d0cf11e0a1b11ae1") + struct.pack("<16x5H6x", 0x3E, 3, 0xFFFE, 9, 6)
    header += struct.pack("<5I", 0, count, directory, 0, 4096)
    header += struct.pack("<4I", small_table, len(small.table()) // 512, END, 0)
    header += struct.pack(f"<{count}I", *range(first, first + count))
    return header.ljust(512, b"\xff") + large.data + large.table()

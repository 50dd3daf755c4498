"""A .msg file: one item in a compound file ([MS-OXMSG])."""

import struct
from collections.abc import Iterator, Mapping
from itertools import accumulate
from typing import IO, Any, NamedTuple

import compressed_rtf
import olefile

from desktopsync.core.errors import ItemRejected
from desktopsync.core.messages import msg
from desktopsync.importers.outlook.properties import (
    ATTACH_DATA,
    CHUNK,
    MULTIPLE,
    RTF,
    Attachment,
    Item,
    Name,
    Properties,
    Value,
    name_map,
)

_PROPERTIES, _VALUE = "__properties_version1.0", "__substg1.0_"
_SIZES = {2: 2, 3: 4, 0xB: 1, 0x14: 8, 0x40: 8}
_OBJECT = f"{_VALUE}{ATTACH_DATA:04x}000d"


class _Storage:
    def __init__(self, file: Any, entry: Any) -> None:
        self._file, self.entries = file, entry.kids_dict

    def read(self, name: str) -> bytes:
        if not (entry := self.entries.get(name)):
            return b""
        # By its entry: the public way in searches the storage's names again for each stream.
        data: bytes = self._file._open(entry.isectStart, entry.size).read()
        if len(data) < entry.size:
            raise OSError("cut short")
        return data

    def inner(self, name: str) -> "_Storage":
        return _Storage(self._file, self.entries[name])

    def named(self, prefix: str) -> list[str]:
        return sorted(name for name in self.entries if name.startswith(prefix))

    def values(self, header_size: int) -> dict[int, Value]:
        table = self.read(_PROPERTIES)[header_size:]
        values: dict[int, Value] = {
            id: _Fixed(kind, data[: _SIZES[kind]])
            for kind, id, data in struct.iter_unpack("<HH4x8s", table[: len(table) // 16 * 16])
            if kind in _SIZES
        }
        for name in self.entries:
            if name.startswith(_VALUE) and len(name) == len(_OBJECT):
                values[int(name[-8:-4], 16)] = _Stream(int(name[-4:], 16), self, name)
        return values


class _Fixed(NamedTuple):
    value_type: int
    data: bytes


class _Stream(NamedTuple):
    value_type: int
    storage: _Storage
    name: str

    @property
    def data(self) -> bytes:
        if not self.value_type & MULTIPLE:
            return self.storage.read(self.name)
        each = [self.storage.read(name) for name in self.storage.named(f"{self.name}-")]
        *starts, _ = accumulate(map(len, each), initial=4 + 4 * len(each))
        return struct.pack(f"<{len(each) + 1}I", len(each), *starts) + b"".join(each)


class _Item(Item):
    def __init__(self, storage: _Storage, names: Mapping[Name, int], page: int, start: int) -> None:
        super().__init__(storage.values(start), names, page)
        self._storage, self._attached = storage, storage.named("__attach_version1.0_")

    def recipients(self) -> list[Properties]:
        rows = map(self._storage.inner, self._storage.named("__recip_version1.0_"))
        return [Properties(row.values(8), self.names, self.code_page) for row in rows]

    def attachment_count(self) -> int:
        return len(self._attached)

    def attachment(self, index: int) -> Attachment:
        return _Attachment(self._storage.inner(self._attached[index]), self)

    def rtf(self) -> bytes:
        return bytes(compressed_rtf.decompress(data)) if (data := self.data(RTF)) else b""


class _Attachment(Attachment):
    def __init__(self, storage: _Storage, owner: Item) -> None:
        super().__init__(storage.values(8), owner.names, owner.code_page)
        self._storage, self._name = storage, f"{_VALUE}{ATTACH_DATA:04x}0102"
        if _OBJECT in storage.entries and not self.is_message:
            # An OLE object, such as a picture pasted into RTF.
            self._storage, self._name = storage.inner(_OBJECT), "contents"

    def size(self) -> int:
        entry = self._storage.entries.get(self._name)
        if not entry and self._name == "contents":
            raise OSError("an object that only its own program can read")
        return int(entry.size) if entry else 0

    def chunks(self) -> Iterator[bytes]:
        data = self._storage.read(self._name)
        return (data[at : at + CHUNK] for at in range(0, len(data), CHUNK))

    def message(self) -> Item:
        return _Item(self._storage.inner(_OBJECT), self.names, self.code_page, 24)


def item_in(source: IO[bytes]) -> Item:
    file = olefile.OleFileIO(source)
    top = _Storage(file, file.root)
    if _PROPERTIES not in top.entries:
        raise ItemRejected(msg("It is no Outlook message."))
    names = {}
    for storage in map(top.inner, top.named("__nameid_version1.0")):
        names = name_map(*(storage.read(f"{_VALUE}000{number}0102") for number in (2, 3, 4)))
    return _Item(top, names, 0, 32)

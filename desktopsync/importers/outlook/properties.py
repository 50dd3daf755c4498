"""An item as Outlook stores it: MAPI properties ([MS-OXPROPS]), whichever file they came from."""

import struct
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from functools import cached_property, lru_cache
from itertools import accumulate
from typing import Protocol

from desktopsync.formats.charsets import decoded

# The sets of named properties, each by the first field of its GUID.
APPOINTMENT, TASK, ADDRESS, COMMON = 0x62002, 0x62003, 0x62004, 0x62008
JOURNAL, MEETING, _MAPI, _PUBLIC = 0x6200A, 0x6ED8DA90, 0x20328, 0x20329

Name = tuple[int, int | str]
Key = int | Name

CATEGORIES: Name = _PUBLIC, "Keywords"
BODY, RTF, HTML, MESSAGE_ID = 0x1000, 0x1009, 0x1013, 0x1035
DISPLAY_NAME, SEARCH_KEY, CREATED, MODIFIED = 0x3001, 0x300B, 0x3007, 0x3008
ATTACH_DATA, ATTACH_METHOD = 0x3701, 0x3705
CONTACTS = "ipm.contact", "ipm.distlist"
APPOINTMENTS = "ipm.appointment", "ipm.ole.class.{00061055-0000-0000-c000-000000000046}"
UNICODE, MULTIPLE = 0x1F, 0x1000
EPOCH = datetime(1601, 1, 1)
CHUNK = 57 << 14
"""Of an attachment: whole lines of Base64, and about a megabyte."""

_CLASS, _SUBJECT, _CODE_PAGE, _INTERNET_CODE_PAGE = 0x001A, 0x0037, 0x3FFD, 0x3FDE
_NO_DATE_YEAR = 4500
_CHARSETS = {
    **{28590 + part: f"iso-8859-{part}" for part in range(1, 16)},
    **dict.fromkeys((50220, 50221, 50222), "iso-2022-jp"),
    **dict.fromkeys((20932, 51932), "euc-jp"),
    **dict.fromkeys((936, 20936, 51936, 54936), "gb18030"),
    **dict.fromkeys((949, 51949), "euc-kr"),
    **dict.fromkeys((0, 1200, 20127), ""),
    932: "shift_jis",
    950: "big5",
    10000: "macintosh",
    20866: "koi8-r",
    21866: "koi8-u",
    38598: "iso-8859-8",
    65000: "utf-7",
    65001: "utf-8",
}
# Text is stored in Windows' own encoding for the script, whatever the message travelled in.
_STORED_AS = {
    28591: 1252,
    28605: 1252,
    28592: 1250,
    28595: 1251,
    20866: 1251,
    21866: 1251,
    28597: 1253,
    28599: 1254,
    28598: 1255,
    38598: 1255,
    28596: 1256,
    28594: 1257,
    50220: 932,
    50221: 932,
    50222: 932,
    51932: 932,
    20932: 932,
    65000: 0,
    65001: 0,
}


class Value(Protocol):
    """Several values are laid out as in a PST: their count, where each starts, and the values."""

    @property
    def value_type(self) -> int: ...
    @property
    def data(self) -> bytes | None: ...


class Properties:
    """What is absent reads as empty."""

    def __init__(self, values: Mapping[int, Value], names: Mapping[Name, int], page: int) -> None:
        self.values, self.names = values, names
        travelled = self.number(_INTERNET_CODE_PAGE)
        self.code_page = self.number(_CODE_PAGE) or _STORED_AS.get(travelled, travelled) or page

    def value(self, key: Key) -> Value | None:
        return self.values.get(key if isinstance(key, int) else self.names.get(key, -1))

    def data(self, key: Key) -> bytes:
        value = self.values.get(key if isinstance(key, int) else self.names.get(key, -1))
        return (value.data or b"") if value else b""

    def number(self, key: Key) -> int:
        return int.from_bytes(self.data(key), "little")

    def text(self, *keys: Key) -> str:
        """The first that is not empty."""
        for key in keys:
            if (value := self.value(key)) and (text := self._text(value.data, value.value_type)):
                return text
        return ""

    def several(self, key: Key) -> list[bytes]:
        if not (data := self.data(key)):
            return []
        starts = struct.unpack_from(f"<{int.from_bytes(data[:4], 'little')}I", data, 4)
        return [data[start:end] for start, end in zip(starts, (*starts[1:], None), strict=False)]

    def texts(self, key: Key) -> list[str]:
        if not (value := self.value(key)) or not value.value_type & MULTIPLE:
            return list(filter(None, [self.text(key)]))
        kind = value.value_type & ~MULTIPLE
        return [text for each in self.several(key) if (text := self._text(each, kind))]

    def time(self, *keys: Key) -> datetime | None:
        for key in keys:
            seconds = self.number(key) // 10**7
            if 0 < seconds < (_NO_DATE_YEAR - EPOCH.year) * 365 * 86_400:
                return (EPOCH + timedelta(seconds=seconds)).replace(tzinfo=UTC)
        return None

    def narrow(self, data: bytes) -> str:
        return decoded(data, charset(self.code_page))

    def _text(self, data: bytes | None, kind: int) -> str:
        if not data:
            return ""
        if kind == UNICODE:
            return data.decode("utf-16-le", "replace").rstrip("\0")
        return self.narrow(data.rstrip(b"\0"))


class Attachment(Properties, ABC):
    @abstractmethod
    def size(self) -> int: ...

    @abstractmethod
    def chunks(self) -> Iterator[bytes]: ...

    @abstractmethod
    def message(self) -> "Item": ...

    @cached_property
    def name(self) -> str:
        return self.text(0x3707, 0x3704, DISPLAY_NAME)

    @property
    def is_message(self) -> bool:
        return self.number(ATTACH_METHOD) == 5


class Item(Properties, ABC):
    """A message, an appointment, a contact or the like."""

    @abstractmethod
    def recipients(self) -> Sequence[Properties]: ...

    @abstractmethod
    def attachment_count(self) -> int: ...

    @abstractmethod
    def attachment(self, index: int) -> Attachment: ...

    @abstractmethod
    def rtf(self) -> bytes:
        """Decompressed."""

    def is_damaged(self) -> bool:
        """Whether some of what has been read of it is not what was stored."""
        return False

    def is_a(self, *classes: str) -> bool:
        """Each in lower case. A class includes those that are derived from it."""
        return not self._classes.isdisjoint(classes)

    @cached_property
    def _classes(self) -> frozenset[str]:
        return _with_bases(self.text(_CLASS)[:255])

    @property
    def subject(self) -> str:
        text = self.text(_SUBJECT, 0x0E1D, 0x0070)
        return text[2:] if text.startswith("\x01") else text  # the length of its "RE: "

    def html(self) -> str:
        if not (value := self.value(HTML)) or value.value_type == UNICODE:
            return self.text(HTML)
        page = self.number(_INTERNET_CODE_PAGE) or self.code_page
        return decoded((value.data or b"").rstrip(b"\0"), charset(page))


@lru_cache(maxsize=64)
def _with_bases(name: str) -> frozenset[str]:
    return frozenset(accumulate(name.lower().split("."), "{}.{}".format))


def charset(code_page: int) -> str:
    return _CHARSETS.get(code_page, f"cp{code_page}")


def name_map(guids: bytes, entries: bytes, strings: bytes) -> dict[Name, int]:
    """The number that each named property has in this file ([MS-PST] 2.4.7)."""
    sets = [0, _MAPI, _PUBLIC, *(first for (first,) in struct.iter_unpack("<I12x", guids))]
    names: dict[Name, int] = {}
    for number, kind, index in struct.iter_unpack("<IHH", entries):
        name: int | str = number
        if kind & 1:
            size = min(int.from_bytes(strings[number : number + 4], "little"), 512)
            name = strings[number + 4 : number + 4 + size].decode("utf-16-le", "replace")
        if kind >> 1 < len(sets):
            names[sets[kind >> 1], name] = 0x8000 + index
    return names

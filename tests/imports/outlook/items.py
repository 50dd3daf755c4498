"""Items as MAPI properties, for the writers of .pst and .msg files.

A key is a property's number, or the pair of a set and a name. A value's type gives the property's.
"""

import struct
from dataclasses import dataclass, field
from datetime import UTC, datetime

APPOINTMENT, TASK, ADDRESS, COMMON, MEETING = 0x62002, 0x62003, 0x62004, 0x62008, 0x6ED8DA90
JOURNAL, PUBLIC = 0x6200A, 0x20329
WHEN = datetime(2015, 3, 4, 12, 30, tzinfo=UTC)


class Narrow(bytes):
    """Text in a code page."""


@dataclass
class Item:
    values: dict
    recipients: list = field(default_factory=list)
    attachments: list = field(default_factory=list)
    """An attached message is an Item under 0x3701."""


def note(subject, values=None, *, to=None, attachments=()):
    usual = {0x1A: "IPM.Note", 0x37: subject, 0x1000: f"About {subject}", 0x39: WHEN, 0xE06: WHEN}
    usual |= {0xE07: 1 | 16 * bool(attachments), 0xC1A: "Sender", 0xC1F: "sender@example.com"}
    values = {key: value for key, value in (usual | (values or {})).items() if value is not None}
    return Item(values, to or [recipient("Reader", "reader@example.com")], list(attachments))


def recipient(name, address, kind=1, more=None):
    return {0x3001: name, 0x3003: address, 0xC15: kind} | (more or {})


def file(name, content, more=None):
    return {0x3705: 5 if isinstance(content, Item) else 1, 0x3707: name, 0x3701: content} | (
        more or {}
    )


def stored_rtf(rtf):
    return struct.pack("<II4sI", len(rtf) + 12, len(rtf), b"MELA", 0) + rtf


def encoded(value):
    """Its type, and its bytes or a list of them."""
    match value:
        case bool():
            return 0xB, bytes([value])
        case int():
            return 3, struct.pack("<I", value)
        case str():
            return 0x1F, value.encode("utf-16-le")
        case Narrow():
            return 0x1E, bytes(value)
        case bytes():
            return 0x102, value
        case datetime():
            return 0x40, struct.pack("<Q", (int(value.timestamp()) + 11_644_473_600) * 10**7)
    return 0x1000 | encoded(value[0])[0], [encoded(each)[1] for each in value]


class Names:
    def __init__(self):
        self._known = {(COMMON, 0x8500): 0, (PUBLIC, "Keywords"): 1}

    def number(self, key):
        if isinstance(key, int):
            return key
        return 0x8000 + self._known.setdefault(key, len(self._known))

    def streams(self):
        sets = APPOINTMENT, TASK, ADDRESS, COMMON, MEETING, JOURNAL
        guids = b"".join(struct.pack("<I4xB6xB", first, 0xC0, 0x46) for first in sets)
        entries = strings = b""
        for (group, name), index in self._known.items():
            kind = 2 * (2 if group == PUBLIC else 3 + sets.index(group))
            if isinstance(name, str):
                text = name.encode("utf-16-le")
                name, kind = len(strings), kind | 1
                strings += struct.pack("<I", len(text)) + text + bytes(-len(text) % 4)
            entries += struct.pack("<IHH", name, kind, index)
        return {2: guids, 3: entries, 4: strings}

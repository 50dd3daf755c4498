"""What an item's text says about its file: the name and the time."""

import re
from contextlib import suppress
from datetime import UTC, datetime

from desktopsync.connectors.dav.protocols import CALENDARS, Protocol
from desktopsync.core.model import Entry, File

NO_ETAG = "no etag "
"""Begins the version of an item that the server lists without one."""

_FOLD = re.compile(rb"\r?\n[ \t]")
_COMPONENT = re.compile(rb"\nBEGIN:(V(?:EVENT|TODO|JOURNAL))\s", re.IGNORECASE)
_LINE = rb'\n(?:[\w-]+\.)?(%b)(?:;(?:"[^"\n]*"|[^:"\n])*+)?:([^\r\n]*)'
_OF_EVENT = re.compile(_LINE % b"SUMMARY|DTSTART|DUE|RECURRENCE-ID|BEGIN|END", re.IGNORECASE)
_OF_CARD = re.compile(_LINE % b"FN|N|ORG|EMAIL|TEL", re.IGNORECASE)
_FULL_NAME = re.compile(rb"\nFN:([^\r\n]*)\r?\n(?![ \t])")
_CHANGED = re.compile(rb"\n(?:LAST-MODIFIED|REV):(\d{4}[\dTZ:.+-]{4,30})")
_DAY = re.compile(rb"(\d{4})-?(\d\d)-?(\d\d)")
_ESCAPE = re.compile(r"\\(.)")
_LONGEST_TITLE = 300


def entry_of(protocol: Protocol, id: str, version: str, body: bytes, rank: int = 0) -> Entry:
    """The body travels in the facts, so that what was read for its name is not read again."""
    file = File(title_of(protocol, body), facts=body)
    return Entry(id, version=version, rank=rank, size=len(body), file=file)


def title_of(protocol: Protocol, body: bytes) -> str:
    return (_event_title if protocol is CALENDARS else _card_title)(body) + protocol.extension


def changed_at(body: bytes) -> float | None:
    start = _COMPONENT.search(body)  # a time zone has a LAST-MODIFIED too
    if found := _CHANGED.search(body, start.start() if start else 0):
        with suppress(ValueError, OverflowError):
            when = datetime.fromisoformat(found[1].decode())
            return when.replace(tzinfo=when.tzinfo or UTC).timestamp()
    return None


def _event_title(body: bytes) -> str:
    """Of the series, wherever it stands among its exceptions."""
    start = _COMPONENT.search(body)
    parts: list[dict[bytes, bytes]] = []
    depth = 0
    for name, value in _OF_EVENT.findall(_FOLD.sub(b"", body[start.start() :]) if start else b""):
        if (name := name.upper()) == b"BEGIN":
            if (depth := depth + 1) == 1:
                parts.append({})
        elif name == b"END":
            depth -= 1
        elif depth == 1:
            parts[-1].setdefault(name, value)
    said = next((part for part in parts if b"RECURRENCE-ID" not in part), parts[0] if parts else {})
    title = _text(said.get(b"SUMMARY", b"")) or "Untitled"
    day = _DAY.match(said.get(b"DTSTART") or said.get(b"DUE") or b"")
    return f"{b'-'.join(day.groups()).decode()} {title}" if day else title


def _card_title(body: bytes) -> str:
    if (found := _FULL_NAME.search(body)) and (title := _text(found[1])):
        return title
    lines = _OF_CARD.findall(_FOLD.sub(b"", body))
    said = {name.upper(): value for name, value in reversed(lines) if value.strip(b"; ")}
    values = (said[name] for name in (b"FN", b"N", b"ORG", b"EMAIL", b"TEL") if name in said)
    return _text(re.sub(rb"(?<!\\);", b" ", next(values, b""))) or "Unnamed"


def _text(value: bytes) -> str:
    """With no dot in front, which would hide the file."""
    text = value[: 4 * _LONGEST_TITLE].decode(errors="replace")
    if "\\" in text:
        text = _ESCAPE.sub(lambda found: " " if found[1] in "nN" else found[1], text)
    return " ".join(text.split()).lstrip(". ")[:_LONGEST_TITLE]

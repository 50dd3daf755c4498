"""A file of many events or contacts, as one file for each. An odd one costs only itself.

It goes by lines and parses no values, so that what it does not understand is kept as it is.
"""

import codecs
import hashlib
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime

from msgspec import Struct

from desktopsync.core.codec import LARGEST_RECORD
from desktopsync.core.messages import msg
from desktopsync.formats.charsets import decoded
from desktopsync.formats.ical.components import unfolded
from desktopsync.formats.ical.vcalendar import upgraded
from desktopsync.formats.vcard import cards_in

NO_EVENT = msg("It is a task or a note, and no event.")
_LINE = re.compile(rb"[^\r\n]+")
_BOUNDARY = re.compile(rb"(?:\xef\xbb\xbf|\x1a)*(BEGIN|END):([A-Z-]+)[ \t\x1a]*", re.I)
_PROPERTY = re.compile(rb"[ \t]|[A-Za-z0-9_.-]+[;:]")
_ZONE = re.compile(rb';TZID=(?:"([^"\r\n]*)"|(\([^;\r\n]{1,200}(?=:\d{8})|[^;:\r\n]*))', re.I)
_ITEMS = b"VEVENT", b"VTODO", b"VJOURNAL", b"VFREEBUSY"
_KEPT_ABOVE = b"METHOD", b"CALSCALE", b"X-WR-TIMEZONE"
_STAMPS = re.compile(rb"(DTSTAMP|CREATED|LAST-MODIFIED|SEQUENCE|PRODID|REV|METHOD)[;:]", re.I)
_ZONES = re.compile(rb"^BEGIN:VTIMEZONE.*?(^END:VTIMEZONE|\Z)", re.I | re.M | re.S)


class Record(Struct, frozen=True, gc=False):
    content: bytes
    title: str
    calendar: str = ""
    """The name that the file gives it."""
    fault: str = ""
    """Why it is no whole event or contact."""
    is_cancelled: bool = False
    is_task_or_note: bool = False
    """It is whole, and can be kept, though no calendar service takes it."""


@dataclass(slots=True)
class _Part:
    kind: bytes
    text: bytes
    is_whole: bool


@dataclass(slots=True)
class _Calendar:
    above: list[bytes] = field(default_factory=list)
    zones: dict[bytes, bytes] = field(default_factory=dict)
    parts: list[_Part] = field(default_factory=list)


def from_utf16(data: bytes) -> bytes:
    """As Windows saves "Unicode" text. Any other comes back as it is."""
    is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return data.decode("utf-16", "replace").encode() if is_wide else data


def in_utf8(record: bytes) -> bytes:
    """A card of 2.1 may name the encoding of each value, and then stays as it is."""
    is_named = re.search(rb"(?i);CHARSET=", record)
    return record if is_named or record.isascii() else _refolded(record)


def _refolded(record: bytes) -> bytes:
    """A fold may lie inside a character."""
    whole = unfolded(record)
    text = decoded(whole).encode()
    return record if text == whole else text


def value_of(name: bytes, lines: bytes) -> bytes | None:
    """Of the first such property in unfolded lines."""
    found = re.search(rb'(?im)^%b(?:;(?:"[^"\n]*"|[^:"\n])*+)?:([^\r\n]*)' % name, lines)
    return found[1].strip() if found else None


def gist(content: bytes) -> bytes:
    """Equal for two exports of one version, whatever their stamps, folds and order of lines."""
    blocks: list[list[bytes]] = [[]]
    for line in unfolded(_ZONES.sub(b"", content)).splitlines():
        if line.upper() == b"BEGIN:VEVENT":
            blocks.append([])
        elif line and not _STAMPS.match(line) and line[:4].upper() != b"END:":
            blocks[-1].append(line)
    said = sorted(b"\n".join(sorted(block)) for block in blocks[len(blocks) > 1 :])
    return hashlib.sha256(b"\n\n".join(said)).digest()[:16]


def revised_at(card: bytes) -> float | None:
    with suppress(ValueError, OverflowError, OSError):
        return datetime.fromisoformat((value_of(b"REV", card) or b"").decode()).timestamp()
    return None


def photos(content: bytes) -> set[str]:
    """Those that a card holds, as base64. A link to one is none."""
    lines = (line for card in cards_in(content, lenient=True) for line in card)
    values = ("".join(line.raw.split()) for line in lines if line.name == "PHOTO")
    return {value.rpartition(",")[2] for value in values if value and "://" not in value}


def events_in(data: bytes) -> Iterator[Record]:
    """Each series with its exceptions, and the time zones that it names."""
    for calendar in _calendars(from_utf16(data)):
        above = unfolded(b"\r\n".join(calendar.above))
        name = _text(value_of(b"X-WR-CALNAME", above))
        head = [b"BEGIN:VCALENDAR", b"VERSION:2.0", b"PRODID:-//DesktopSync//Import//EN"]
        head += [line for line in above.splitlines() if line.upper().startswith(_KEPT_ABOVE)]
        for parts in _series(calendar.parts):
            text = b"\r\n".join(part.text for part in parts)
            used = dict.fromkeys((a or b).strip() for a, b in _ZONE.findall(unfolded(text)))
            zones = [calendar.zones[zone] for zone in used if zone in calendar.zones]
            content = b"\r\n".join([*head, *zones, text, b"END:VCALENDAR", b""])
            yield _event(content, parts, name)


def contacts_in(data: bytes) -> Iterator[Record]:
    lines: list[bytes] = []
    depth = 0
    for match in _LINE.finditer(_separated(from_utf16(data))):
        boundary = _BOUNDARY.fullmatch(line := match[0])
        word = boundary[1].upper() if boundary and boundary[2].upper() == b"VCARD" else b""
        if word == b"BEGIN" and not (depth and lines[-1].upper().startswith(b"AGENT")):
            if depth:
                yield _contact(lines, is_whole=False)
            lines, depth = [b"BEGIN:VCARD"], 1
        elif depth:
            # In 2.1 an empty line ends a photo, or a value whose last line has a soft break.
            if match.string.startswith((b"\n\n", b"\r\n\r\n"), match.end()) and not word:
                line += b"\r\n"
            lines.append(b"END:VCARD" if word == b"END" else line)
            depth += (word == b"BEGIN") - (word == b"END")
            if not depth:
                yield _contact(lines, is_whole=True)
    if depth:
        yield _contact(lines, is_whole=False)


def _separated(data: bytes) -> bytes:
    """Files that were joined may have lacked their last line break."""
    return re.sub(rb"(?i)(END:VC(?:ARD|ALENDAR))(?=(?:\xef\xbb\xbf)?BEGIN:)", rb"\1\r\n", data)


def _calendars(data: bytes) -> Iterator[_Calendar]:
    calendar = _Calendar()
    lines: list[bytes] = []
    kind = b""

    def close(*, is_whole: bool) -> None:
        is_old = any(line.strip().upper() == b"VERSION:1.0" for line in calendar.above[:20])
        text = b"\r\n".join(upgraded(lines) if is_old else _mended(lines))
        if kind != b"VTIMEZONE":
            calendar.parts.append(_Part(kind, text, is_whole))
        elif is_whole:
            name = value_of(b"TZID", unfolded(text)) or b""
            calendar.zones[re.sub(rb"\\(.)", rb"\1", name).strip(b'"')] = text

    for match in _LINE.finditer(_separated(data)):
        boundary = _BOUNDARY.fullmatch(line := match[0])
        word, name = (boundary[1].upper(), boundary[2].upper()) if boundary else (b"", b"")
        if name not in (*_ITEMS, b"VTIMEZONE", b"VCALENDAR"):
            (lines if kind else calendar.above).append(line)
            continue
        if kind:
            lines += [line] * (is_whole := (word, name) == (b"END", kind))
            close(is_whole=is_whole)
        kind = name if word == b"BEGIN" and name != b"VCALENDAR" else b""
        lines = [b"BEGIN:" + name]
        if (word, name) == (b"BEGIN", b"VCALENDAR"):
            yield calendar
            calendar = _Calendar()
    if kind:
        close(is_whole=False)
    yield calendar


def _mended(lines: list[bytes]) -> Iterator[bytes]:
    """Some programs break a text's line without the space that marks a fold."""
    in_text = False
    for line in lines:
        if not _PROPERTY.match(line):
            yield b" \\n" + line if in_text else line
            continue
        if line[:1] not in b" \t":
            in_text = line.upper().startswith((b"DESCRIPTION", b"SUMMARY", b"LOCATION", b"X-"))
        yield line


def _series(parts: list[_Part]) -> Iterator[list[_Part]]:
    """A second event with a UID, unless it is an exception, stands alone."""
    groups: list[list[_Part]] = []
    by_uid: dict[bytes, list[_Part]] = {}
    with_main: set[bytes] = set()
    for part in parts:
        lines = unfolded(part.text)
        uid = value_of(b"UID", _own(lines)) if part.is_whole else None
        uid = uid and part.kind + uid
        is_main = value_of(b"RECURRENCE-ID", lines) is None
        if not uid or (is_main and uid in with_main):
            groups.append([part])
            continue
        if uid not in by_uid:
            groups.append(by_uid.setdefault(uid, []))
        by_uid[uid].insert(0 if is_main else len(by_uid[uid]), part)
        with_main.update([uid] * is_main)
    return iter(groups)


def _own(lines: bytes) -> bytes:
    """Apple gives each alarm a UID, and an alarm may have a SUMMARY."""
    return re.sub(rb"(?ims)^BEGIN:VALARM.*?(^END:VALARM|\Z)", b"", lines)


def _event(content: bytes, parts: list[_Part], calendar: str) -> Record:
    lines = _own(unfolded(parts[0].text))
    start = value_of(b"DTSTART", lines) or value_of(b"RECURRENCE-ID", lines) or b""
    day = re.match(r"(\d{4})-?(\d\d)-?(\d\d)", _text(start))
    title = _text(value_of(b"SUMMARY", lines)) or "Untitled"
    fault = ""
    if not parts[0].is_whole:
        fault = msg("It is cut short.")
    elif parts[0].kind != b"VEVENT":
        fault = NO_EVENT
    elif not day:
        fault = msg("It has no date.")
    title = f"{'-'.join(day.groups())} {title}" if day else title
    is_cancelled = len(parts) == 1 and _text(value_of(b"STATUS", lines)).upper() == "CANCELLED"
    is_task_or_note = parts[0].is_whole and parts[0].kind in (b"VTODO", b"VJOURNAL")
    return Record(content, title, calendar, fault, is_cancelled, is_task_or_note)


def _contact(lines: list[bytes], *, is_whole: bool) -> Record:
    content = b"\r\n".join([*lines, b""])
    if len(content) > LARGEST_RECORD:
        return Record(content, "Unnamed")
    card = [line for card in cards_in(content, lenient=True) for line in card]
    said = {line.name: line for line in reversed(card) if line.raw.strip("; ")}
    parts = (said[name].split(";") for name in ("FN", "N", "ORG", "EMAIL", "TEL") if name in said)
    title = " ".join(" ".join(next(parts, [])).split()) or "Unnamed"
    fault = "" if is_whole else msg("It is cut short.")
    if not said.keys() - {"VERSION", "PRODID", "UID", "REV"}:
        fault = msg("It has no name, number or other detail.")
    return Record(content, title, fault=fault)


def _text(value: bytes | None) -> str:
    plain = re.sub(r"\\(.)", lambda m: " " if m[1] in "nN" else m[1], decoded(value or b""))
    return " ".join(plain.split())

"""Contacts. A property and the labels in its group, as Apple writes them, are one entry."""

import re
from collections.abc import Collection, Hashable, Iterator
from itertools import count

from msgspec.structs import replace

from desktopsync.core.errors import ItemRejected
from desktopsync.formats.card_lines import (
    BINARY,
    DATA_URI,
    card_file,
    card_lines,
    in_version,
    types_of,
)
from desktopsync.formats.content_lines import listed, with_value
from desktopsync.formats.ical.components import Line
from desktopsync.formats.merging.entries import (
    Entries,
    Entry,
    Form,
    Overlap,
    changes,
    lacking,
    lines_of,
)

_STAMPS = "VERSION", "PRODID", "REV", "UID", "X-EVOLUTION-WEBDAV-ETAG"
_MEMBERS = "MEMBER", "X-ADDRESSBOOKSERVER-MEMBER"
_LISTS = "CATEGORIES", "NICKNAME"
_MANY = "TEL", "EMAIL", "ADR", "LABEL", "URL", "IMPP", "RELATED", "LANG", "KEY"
_APPLES_MANY = "X-ABDATE", "X-ABRELATEDNAMES", "X-SOCIALPROFILE"
_DATES = "BDAY", "ANNIVERSARY", "X-ABDATE"
_SPELLING = "VALUE", "ENCODING", "TYPE", "PREF"
_USUAL_TYPES = {"INTERNET", "VOICE"}
_GROUP = re.compile(r"\A(?:([\w-]+)\.)?")
_ESCAPE = re.compile(r'\\([\\;,:"nN])')


def merge(base: bytes, local: bytes, remote: bytes) -> bytes | None:
    try:
        was, ours, theirs = map(card_lines, (base, local, remote))
        ours = [in_version(line, theirs[0].value) for line in ours]
        held = _entries(theirs)
        changed = changes(_entries(was), _entries(ours), held, _form)
    except (ItemRejected, Overlap):
        return None
    if not changed:
        return remote
    replaced = {id(line) for name in changed for line in lines_of(held.get(name, ()))}
    kept = [
        line for line in theirs if id(line) not in replaced and not _is_rewritten(line, changed)
    ]
    return card_file([*kept, *_written(changed, set(map(_group, kept)))])


def said(content: bytes) -> dict[str, Entries]:
    """Raises ItemRejected."""
    return {"": _entries(card_lines(content))}


def says_all(rewritten: bytes, sent: bytes, worked_out: Collection[str] = ()) -> bool:
    """But for the properties that the service works out itself."""
    try:
        held, wanted = card_lines(rewritten), card_lines(sent)
    except ItemRejected:
        return False
    uids = [{line.value for line in side if line.name == "UID"} for side in (held, wanted)]
    lost = lacking({"": _entries(held)}, {"": _entries(wanted)}).difference(worked_out)
    has_agent = sent.upper().count(b"BEGIN:VCARD") > 1  # whose card is not read
    return uids[1] <= uids[0] and not (lost or has_agent)


def _form(name: str) -> Form:
    if name in _LISTS + _MEMBERS:
        return Form.SET
    return Form.MANY if name in _MANY + _APPLES_MANY else Form.ONE


def _is_rewritten(line: Line, changed: Entries) -> bool:
    return line.name in changed and (line.name in _LISTS or not _value(line))


def _group(line: Line) -> str:
    found = _GROUP.match(line.source)
    return ((found and found[1]) or "").lower()


def _entries(lines: list[Line]) -> Entries:
    """Programs number their groups anew at each save, so a group's name means nothing."""
    groups: dict[str | int, list[Line]] = {}
    entries: Entries = {}
    for number, line in enumerate(lines):
        if line.name in _LISTS:
            parts = (with_value(line, part) for part in listed(line.value) if part.strip())
            entries.setdefault(line.name, []).extend(Entry(_value(p), lines=(p,)) for p in parts)
        elif line.name not in _STAMPS and _value(line):
            groups.setdefault(_group(line) or number, []).append(line)
    for group in groups.values():
        main, *labels = sorted(group, key=lambda e: (e.name in ("X-ABLABEL", "X-ABADR"), e.name))
        params = _params(main) | {(f".{e.name}", (_value(e), _params(e))) for e in labels}
        entries.setdefault(main.name, []).append(Entry(_value(main), params, (main, *labels)))
    return entries


def _value(line: Line) -> Hashable:
    if line.name in BINARY and (data := DATA_URI.fullmatch(line.value)):
        return data[2]
    if line.name in ("N", "ADR", "ORG"):
        parts = [_text(part) for part in listed(line.value, ";")]
        return "\0".join(parts).rstrip("\0")
    text = _text(line.value)
    if line.name in _DATES:
        return re.sub(r"(?<=\d)[-:]", "", text)
    return text.removeprefix("tel:") if line.name == "TEL" else text


def _text(value: str) -> str:
    return _ESCAPE.sub(lambda found: "\n" if found[1] in "nN" else found[1], value).strip()


def _params(line: Line) -> frozenset[tuple[str, Hashable]]:
    params: dict[str, Hashable] = {k: v for k, v in line.params.items() if k not in _SPELLING}
    types = {word.upper() for word in types_of(line)} - _USUAL_TYPES
    if rank := line.params.get("PREF"):
        types.add("PREF" if rank == "1" else f"PREF={rank}")
    if types and line.name not in BINARY:  # there it is the picture's format
        params["TYPE"] = frozenset(types)
    return frozenset(params.items())


def _written(changed: Entries, taken: set[str]) -> Iterator[Line]:
    """Both sides may have given the same name to a new group."""
    spare = (name for number in count(1) if (name := f"item{number}") not in taken)
    for name, entries in changed.items():
        if name in _LISTS and (lines := lines_of(entries)):
            yield with_value(lines[0], ",".join(line.value for line in lines))
            continue
        for entry in entries:
            group = _group(entry.lines[0])
            if group and group in taken:
                group = next(spare)
                for line in entry.lines:
                    yield replace(line, source=_GROUP.sub(f"{group}.", line.source))
            else:
                yield from entry.lines
            taken.add(group)

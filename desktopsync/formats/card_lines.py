"""One contact, as any program saves it, as the lines of a valid vCard 3.0 or 4.0."""

import re
from collections.abc import Iterable

import icalendar  # noqa: F401  (first, or two threads that load it may get half of it)
from icalendar.parser import param_value
from msgspec.structs import replace

from desktopsync.core.errors import ItemRejected
from desktopsync.core.messages import msg
from desktopsync.formats.content_lines import (
    as_file,
    new_line,
    with_escaped_commas,
    with_param,
    with_value,
)
from desktopsync.formats.ical.components import Line
from desktopsync.formats.ical.lines import escaped
from desktopsync.formats.records import from_utf16
from desktopsync.formats.vcard import Property, cards_in, unreadable

BINARY = "PHOTO", "LOGO", "SOUND", "KEY"
DATA_URI = re.compile(r"data:([^;,]*)[^,]*;base64\\?,(.*)", re.I | re.S)
_TEXTS = "FN", "NOTE", "TITLE", "ROLE", "LABEL", "MAILER", "SORT-STRING"
_SEPARATORS = {"N": ";", "ADR": ";", "ORG": ";", "CATEGORIES": ",", "NICKNAME": ","}
_ENCODINGS = {"QUOTED-PRINTABLE", "BASE64", "8BIT", "7BIT"}
_ESCAPE = re.compile(
    r'\\(?:([:"])|.)'
)  # Apple and Gmail escape these two, and the standard does not
_ONCE = "N", "BDAY", "ANNIVERSARY", "GENDER", "KIND", "PRODID", "REV"
_NAMING = "N", "ORG", "NICKNAME", "EMAIL", "TEL"


def card_lines(content: bytes) -> list[Line]:
    """VERSION comes first. Raises ItemRejected unless the file is one card."""
    cards = cards_in(from_utf16(content))
    if len(cards) != 1:
        raise ItemRejected(
            msg("The file holds more than one contact."), remedy=msg("Give each a file of its own.")
        )
    (card,) = cards
    if all(each.name in ("VERSION", "PRODID", "UID", "REV") for each in card):
        raise unreadable(msg("It has no name, number or other detail."))
    is_new = any(each.name == "VERSION" and each.text == "4.0" for each in card)
    kept = [each for each in card if each.name != "VERSION" and (each.name != "FN" or each.text)]
    lines = [new_line("VERSION", "4.0" if is_new else "3.0"), *map(_line, kept)]
    names = {line.name for line in lines}
    if "FN" not in names:
        lines.insert(1, new_line("FN", escaped(_full_name(card))))
    if "N" not in names and not is_new:
        lines.insert(1, new_line("N", ";;;;"))
    return lines


def card_file(lines: Iterable[Line]) -> bytes:
    return as_file(["BEGIN:VCARD", *(line.source for line in lines), "END:VCARD"])


def as_written_in(content: bytes, lines: list[Line]) -> list[Line]:
    """Those that this card has, without the escapes that `card_lines` has added or taken away."""
    written = {}
    for prop in (each for card in cards_in(content, lenient=True) for each in card):
        if not (prop.old or prop.has_bare_words or prop.params.keys() & {"ENCODING", "CHARSET"}):
            written[_line(prop).source] = prop.source.encode(errors="replace").decode()
    return [replace(line, source=written.get(line.source, line.source)) for line in lines]


def without_alternatives(content: bytes) -> bytes:
    """With only the first of a name or a date that the card gives in several forms."""
    lines: dict[str | int, Line] = {}
    for number, line in enumerate(card_lines(content)):
        lines.setdefault(line.name if line.name in _ONCE else number, line)
    return card_file(lines.values())


def types_of(line: Line) -> list[str]:
    return [word for word in line.params.get("TYPE", "").split(",") if word]


def in_version(line: Line, version: str) -> Line:
    """With what 3.0 and 4.0 write differently: pictures, and which entry is preferred."""
    types = types_of(line)
    if version == "4.0":
        if line.name in BINARY and line.param("ENCODING") == "B":
            kind = {"SOUND": "audio", "KEY": "application"}.get(line.name, "image")
            uri = f"data:{kind}/{(types or ['jpeg'])[0].lower()};base64,{line.value}"
            return with_value(_typed(with_param(line, "ENCODING", []), []), uri)
        if len(others := [word for word in types if word.upper() != "PREF"]) < len(types):
            return with_param(_typed(line, others), "PREF", ["PREF=1"])
    elif line.name in BINARY and (data := DATA_URI.fullmatch(line.value)):
        line = with_param(with_param(line, "VALUE", []), "ENCODING", ["ENCODING=b"])
        return with_value(_typed(line, data[1].upper().split("/")[1:]), data[2])
    elif line.name == "TEL" and line.value.lower().startswith("tel:"):
        return in_version(with_value(with_param(line, "VALUE", []), line.value[4:]), version)
    elif line.param("PREF") == "1":
        return _typed(with_param(line, "PREF", []), [*types, "pref"])
    return line


def _typed(line: Line, types: list[str]) -> Line:
    return with_param(line, "TYPE", [f"TYPE={param_value(word)}" for word in types])


def _line(prop: Property) -> Line:
    is_text = prop.name in _TEXTS or prop.name.startswith("X-")
    encodings = {word.upper() for word in (*prop.types, prop.param("ENCODING"))}
    is_binary = bool(encodings & {"B", "BASE64"})
    text = prop.text  # which refuses what is in no known character set
    if not (prop.old or encodings & _ENCODINGS or "CHARSET" in prop.params or prop.has_bare_words):
        params = {name: ",".join(values) for name, values in prop.params.items()}
        line = Line(prop.name, params, prop.raw, prop.source)
        if is_binary:
            return with_value(line, _base64(text))
        line = with_value(line, _ESCAPE.sub(lambda found: found[1] or found[0], line.value))
        return with_escaped_commas(line) if is_text or prop.name in ("ADR", "ORG") else line
    if is_binary:
        value = _base64(text)
    elif separator := _SEPARATORS.get(prop.name):
        value = separator.join(map(escaped, prop.split(separator)))
    elif prop.name == "GEO":
        value = text.replace(",", ";")
    else:
        value = escaped(text) if is_text else text.replace("\n", r"\n")
    name = re.split("[;:]", prop.source, maxsplit=1)[0]
    line = Line(prop.name, {}, value, f"{name}:{value}")
    for key, values in prop.params.items():
        if key == "VALUE":
            values = ["uri" if word.upper() == "URL" else word for word in values]
        if key not in ("TYPE", "CHARSET", "ENCODING"):
            line = with_param(line, key, [f"{key}={','.join(map(param_value, values))}"])
    line = _typed(line, [word for word in prop.types if word.upper() not in _ENCODINGS])
    return with_param(line, "ENCODING", ["ENCODING=b"] * is_binary)


def _base64(text: str) -> str:
    """Android has written pictures with the wrong padding."""
    data = "".join(text.split()).rstrip("=")
    data = data[:-1] if len(data) % 4 == 1 else data
    return data + "=" * (-len(data) % 4)


def _full_name(card: list[Property]) -> str:
    for prop in (each for name in _NAMING for each in card if each.name == name):
        parts = prop.split(";")
        if prop.name == "N":
            family, given, middle, before, after = (*parts, "", "", "", "")[:5]
            parts = [before, given, middle, family, after]
        if name := " ".join(filter(None, parts)):
            return name
    return "Unnamed"

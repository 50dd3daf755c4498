"""The properties of each card in a file, in vCard 2.1, 3.0 or 4.0.

vobject unfolds and splits the lines. Its object model is left out: it cuts a value at an unescaped
comma, which Gmail and Outlook write.
"""

import io
import quopri
import re

import vobject  # noqa: F401  (first, or two threads that load it may get half of it)
from msgspec import Struct
from vobject.base import ParseError, getLogicalLines, parseLine

from desktopsync.core.errors import ItemRejected
from desktopsync.core.messages import msg

_MOST_PROPERTIES = 2000
_LINE_END = re.compile(r"\r{0,2}\n|\r")  # iOS has written two CRs
_PADDED_BREAK = re.compile(r"=[ \t]+\n(?![ \t])")  # quoted-printable allows the padding
_SAMSUNG_LABEL = re.compile(r"(?i)\A([^:(]*);X-CUSTOM\(([^:]*?)\)(?=[;:])")
_ESCAPE = re.compile(r'\\([\\;,:"nN])')
_OLD_ESCAPE = re.compile(r"\\([;,])")  # in 2.1 the \n of C:\new is no line break


class Property(Struct, frozen=True):
    number: int
    group: str
    name: str
    params: dict[str, list[str]]
    """The bare words of 2.1 are among those of TYPE."""
    raw: str
    old: bool
    """It is of vCard 2.1."""
    lenient: bool
    source: str
    """The whole line, unfolded."""
    has_bare_words: bool

    def param(self, name: str) -> str:
        return self.params.get(name, [""])[0]

    @property
    def types(self) -> list[str]:
        return [word for words in self.params.get("TYPE", ()) for word in words.split(",")]

    @property
    def text(self) -> str:
        return self._unescaped(self._decoded())

    def split(self, separator: str) -> list[str]:
        part = rf"(?:\A|{separator})((?:\\.?|[^\\{separator}])*+)"
        return list(map(self._unescaped, re.findall(part, separator + self._decoded(), re.S)[1:]))

    def _unescaped(self, text: str) -> str:
        escape = _OLD_ESCAPE if self.old else _ESCAPE
        return escape.sub(lambda m: "\n" if m[1] in "nN" else m[1], text).strip()

    def _decoded(self) -> str:
        data = self.raw.encode(errors="surrogateescape")
        errors = "replace" if self.lenient else "strict"
        if "QUOTED-PRINTABLE" in map(str.upper, (self.param("ENCODING"), *self.types)):
            data = quopri.decodestring(data)
            if self.param("CHARSET"):
                errors = "replace"  # Android cuts long values in the middle of a character
        try:
            text = data.decode(self.param("CHARSET") or "utf-8", errors)
            text.encode()
        except (ValueError, LookupError):
            if not self.lenient:
                raise ItemRejected(
                    msg(
                        "Line {number} is not in UTF-8, or in a character set that it names.",
                        number=self.number,
                    ),
                    remedy=msg("Save the file as UTF-8."),
                ) from None
            text = data.decode(errors="replace")
        return _LINE_END.sub("\n", text)


def cards_in(data: bytes, *, lenient: bool = False) -> list[list[Property]]:
    """At least one, or ItemRejected.

    What is to be sent is read strictly. `lenient` never raises, and takes every property that it
    can read, even one outside a card. It may find no card.
    """
    text = _LINE_END.sub("\n", data.decode("utf-8-sig", "surrogateescape"))
    if not lenient and not re.search("BEGIN:VCARD", text, re.I):
        raise ItemRejected(
            msg("The file holds no contact: it has no line BEGIN:VCARD."),
            remedy=msg("Save it as a vCard in UTF-8, or move it out of this folder."),
        )
    cards: list[list[Property]] = []
    depth = 0
    old = False
    for logical, number in getLogicalLines(io.StringIO(_PADDED_BREAK.sub("=\n", text))):
        logical = logical.strip(" \t\ufeff\x1a")  # files joined by cat or copy
        if not logical or not (line := _line(logical, number, old, lenient)):
            continue
        if line.name == "BEGIN":
            depth += 1
            if depth == 1:
                cards.append([])
                old = False
        elif not depth and not lenient:
            raise unreadable(
                msg("Line {number} is outside BEGIN:VCARD and END:VCARD.", number=number)
            )
        elif line.name == "END":
            depth = max(depth - 1, 0)
        elif depth == 1 or lenient:  # deeper lies the card of an AGENT
            cards = cards or [[]]
            cards[-1].append(line)
            if len(cards[-1]) > _MOST_PROPERTIES and not lenient:
                raise unreadable(
                    msg(
                        "A card has more than {most_properties:,} properties.",
                        most_properties=_MOST_PROPERTIES,
                    )
                )
            old |= line.name == "VERSION" and line.text == "2.1"
    if depth and not lenient:
        raise unreadable(msg("A card has no line END:VCARD, so the file may be cut short."))
    return cards


def unreadable(cause: str) -> ItemRejected:
    return ItemRejected(cause, remedy=msg("Correct the file, or export the contact again."))


def _line(logical: str, number: int, old: bool, lenient: bool) -> Property | None:
    labels = []
    if custom := _SAMSUNG_LABEL.match(logical):
        logical = custom[1] + logical[custom.end() :]
        labels = [_samsung_label(custom[2])]
    try:
        name, listed, raw, group = parseLine(logical)
    except ParseError:
        if lenient:
            return None
        raise unreadable(
            msg("Line {number} is not a vCard property, such as TEL:555 0100.", number=number)
        ) from None
    params: dict[str, list[str]] = {"X-CUSTOM": labels} if labels else {}
    for key, *values in listed:
        params.setdefault(key.upper() if values else "TYPE", []).extend(values or [key])
    is_bare = bool(labels) or any(len(param) == 1 for param in listed)
    group = (group or "").lower()
    return Property(number, group, name.upper(), params, raw, old, lenient, logical, is_bare)


def _samsung_label(inside: str) -> str:
    """As in X-CUSTOM(CHARSET=UTF-8,ENCODING=QUOTED-PRINTABLE,=43=61=62=69=6E)."""
    label = re.sub(r"(?i)\A((CHARSET|ENCODING)=[^,]*,)*", "", inside)
    data = label.encode(errors="surrogateescape")
    is_quoted = "QUOTED-PRINTABLE" in inside.upper()
    return (quopri.decodestring(data) if is_quoted else data).decode(errors="replace")

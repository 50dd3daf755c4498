"""An iCalendar file as a tree of its lines.

icalendar's own tree is of no use here: it keeps the first definition of each custom time zone for
the whole process, and Outlook gives different zones the same name.
"""

import re
from collections.abc import Iterator

import icalendar  # noqa: F401  (first, or two threads that load it may get half of it)
from icalendar.parser import Contentline, unescape_backslash
from msgspec import Struct

from desktopsync.core.messages import msg
from desktopsync.text.quoting import quoted

_FOLD = re.compile(rb"(?<![\r\n])[\r\n]++[ \t]")  # it may lie inside a character
_BARE_ZONE = re.compile(r'\A([\w;=-]{1,80};TZID=)(\([^";]{1,200})(?=:\d{8})')
_PLAIN = re.compile(r"([\w-]+)((?:;[\w-]+=[\w/.@+-]+)*+):(.*)", re.ASCII)
_DEEPEST = 8
_MOST_LINES = 2_000_000


class Unreadable(ValueError):
    def __init__(self, cause: str) -> None:
        super().__init__(cause)
        self.cause = cause
        """It completes "This file cannot be sent, because"."""


class Line(Struct, frozen=True):
    name: str
    params: dict[str, str]
    value: str
    source: str

    @property
    def text(self) -> str:
        return str(unescape_backslash(self.value))

    @property
    def word(self) -> str:
        return self.value.strip().upper()

    def param(self, name: str) -> str:
        return self.params.get(name, "").upper()

    def invalid(self) -> Unreadable:
        return Unreadable(msg("the line {source} is not valid", source=quoted(self.source[:100])))


class Component(Struct, frozen=True):
    name: str
    lines: list[Line] = []
    parts: "list[Component]" = []

    def all(self, *names: str) -> list[Line]:
        return [line for line in self.lines if line.name in names]

    def last(self, name: str) -> Line | None:
        return next(reversed(self.all(name)), None)

    def text(self, name: str) -> str:
        return line.text if (line := self.last(name)) else ""

    def word(self, name: str) -> str:
        return self.text(name).strip().upper()

    def within(self, name: str) -> "list[Component]":
        return [part for part in self.parts if part.name == name]

    def walk(self) -> "Iterator[Component]":
        """Itself, and then all within it."""
        yield self
        for part in self.parts:
            yield from part.walk()

    def sources(self) -> Iterator[str]:
        yield f"BEGIN:{self.name}"
        yield from (line.source for line in self.lines)
        for part in self.parts:
            yield from part.sources()
        yield f"END:{self.name}"


def unfolded(content: bytes) -> bytes:
    return _FOLD.sub(b"", content)


def parse(content: bytes, *, lenient: bool = False) -> Component:
    """Several calendars in one file come as one.

    What is to be sent is read strictly. `lenient` takes what it can from a damaged file, and
    raises only if there are too many lines.
    """
    if max(map(content.count, b"\r\n")) > _MOST_LINES:
        raise Unreadable(msg("it has more than {most:,} lines", most=_MOST_LINES))
    try:
        text = unfolded(content).decode("utf-8-sig", "replace" if lenient else "strict")
    except UnicodeDecodeError as error:
        raise Unreadable(msg("it is not text in UTF-8")) from error
    sources = [source for source in re.split(r"[\r\n]+", text.strip()) if source.strip()]
    if not sources or sources[0].strip().upper() != "BEGIN:VCALENDAR":
        if not lenient:
            raise Unreadable(msg("it does not start with BEGIN:VCALENDAR"))
        sources.insert(0, "BEGIN:VCALENDAR")
    opened = [Component("")]
    for source in sources:
        try:
            _add(_line(source), opened)
        except Unreadable:
            if not lenient:
                raise
    if len(opened) > 1 and not lenient:
        raise Unreadable(msg("it ends before {line}", line=quoted("END:" + opened[-1].name)))
    calendars = opened[0].within("VCALENDAR")
    return Component("VCALENDAR", calendars[0].lines, [p for c in calendars for p in c.parts])


def _add(line: Line, opened: list[Component]) -> None:
    if line.name == "BEGIN" and len(opened) < _DEEPEST:
        opened[-1].parts.append(part := Component(line.word))
        opened.append(part)
    elif line.name == "END" and opened[-1].name == line.word != "":
        opened.pop()
    elif line.name in ("BEGIN", "END"):
        raise Unreadable(msg("the line {source} is out of place", source=quoted(line.source[:100])))
    else:
        opened[-1].lines.append(line)


def _line(source: str) -> Line:
    if plain := _PLAIN.fullmatch(source):  # most are, and icalendar takes five times as long
        pairs = (each.split("=") for each in plain[2].split(";")[1:])
        return Line(plain[1].upper(), {key.upper(): text for key, text in pairs}, plain[3], source)
    try:
        # Exchange leaves out the quotes around a zone's name, although it has a colon.
        mended = _BARE_ZONE.sub(r'\1"\2"', source) if "=(" in source else source
        name, params, value = Contentline(mended).raw_parts()  # type: ignore[no-untyped-call]
    except ValueError as error:
        if source[:2].upper() == "X-":  # Apple's places break the grammar, and are not sent
            return Line("X-", {}, "", source)
        raise Line("", {}, "", source).invalid() from error
    # A name with a comma that should have been quoted comes as a list.
    texts = {k.upper(): v if isinstance(v, str) else ",".join(v) for k, v in params.items()}
    return Line(name.upper(), texts, value, mended)

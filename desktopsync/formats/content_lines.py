"""Small changes to a line of iCalendar or vCard, which leave the rest of it as it was written."""

import re
from collections.abc import Iterable

from msgspec.structs import replace

from desktopsync.formats.ical.components import Line
from desktopsync.formats.ical.lines import folded

_HEAD = re.compile(r'(?:"[^"]*"|[^:"])*+')
_PARAM = re.compile(r'(?:"[^"]*"|[^;"])++')
_ESCAPE_OR_COMMA = re.compile(r"(\\.)|,")
_CONTROL = re.compile("[\x00-\x08\x0a-\x1f\x7f]")


def new_line(name: str, value: str) -> Line:
    return Line(name, {}, value, f"{name}:{value}")


def with_value(line: Line, value: str) -> Line:
    return replace(line, value=value, source=f"{_head(line)}:{value}")


def written_param(line: Line, name: str) -> list[str]:
    """As in NAME=value. It may be given several times."""
    return [each for each in _PARAM.findall(_head(line))[1:] if _name(each) == name]


def with_param(line: Line, name: str, written: list[str]) -> Line:
    start, *params = _PARAM.findall(_head(line))
    head = ";".join([start, *(each for each in params if _name(each) != name), *written])
    values = {key: value for key, value in line.params.items() if key != name}
    if written:
        values[name] = ",".join(each.partition("=")[2].strip('"') for each in written)
    return Line(line.name, values, line.value, f"{head}:{line.value}")


def with_escaped_commas(line: Line) -> Line:
    """For a text. People and programs leave them bare, and Radicale cuts the text at the first."""
    if "," not in line.value or line.param("VALUE") not in ("", "TEXT"):
        return line
    return with_value(line, _ESCAPE_OR_COMMA.sub(lambda found: found[1] or r"\,", line.value))


def listed(value: str, separator: str = ",") -> list[str]:
    """Its parts, which keep their escapes."""
    return re.findall(rf"{separator}((?:\\.?|[^\\{separator}])*+)", separator + value)


def as_file(sources: Iterable[str]) -> bytes:
    """A control character, which neither format allows, becomes a space."""
    return b"".join(folded(_CONTROL.sub(" ", source)) + b"\r\n" for source in sources)


def _head(line: Line) -> str:
    found = _HEAD.match(line.source)
    assert found
    return found[0]


def _name(param: str) -> str:
    return param.partition("=")[0].strip().upper()

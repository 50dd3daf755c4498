"""Content lines. Everything in a file passes through here, so that text stays text.

They are made and folded here because icalendar's folding alone doubles the time that a file takes.
"""

import json
import re
from functools import lru_cache
from typing import Any

import icalendar  # noqa: F401  (first, or two threads that load it may get half of it)
from icalendar.parser import param_value

# No line may hold a control character, and some readers take the last three for line ends.
_FORBIDDEN = re.compile("[\x00-\x08\x0a-\x1f\x7f\x85\u2028\u2029]")
# icalendar's vText would turn the \N of "C:\New" into a line break.
_ESCAPES = str.maketrans({"\\": r"\\", ";": r"\;", ",": r"\,", "\n": r"\n", "\r": r"\n"})
_WORD = re.compile(r"[A-Z]?[a-z0-9]+|[A-Z]+")
_FOLD = re.compile(rb".{1,74}(?![\x80-\xbf])")  # never inside a character


class Lines:
    def __init__(self) -> None:
        self.written: list[bytes] = []
        self.altered = False
        """A character that iCalendar forbids has become a space."""

    def add(self, name: str, value: str, params: dict[str, str] | None = None) -> None:
        """For a value that takes no escapes, such as a date."""
        for key, text in (params or {}).items():
            name += f";{key}=" + param_value(text, always_quote="\\" in text)
        line, forbidden = _FORBIDDEN.subn(" ", name + ":" + value)
        self.altered |= bool(forbidden)
        self.written.append(folded(line))

    def uri(self, name: str, value: str, params: dict[str, str] | None = None) -> None:
        # Readers undo text escapes here too, though a URI has none.
        self.add(name, value.replace("\\", "%5C"), params)

    def text(self, name: str, value: str) -> None:
        self.add(name, escaped(value))


def escaped(text: str) -> str:
    return text.replace("\r\n", "\n").translate(_ESCAPES)


def folded(line: str) -> bytes:
    return b"\r\n ".join(_FOLD.findall(line.encode()))


def extras(fields: dict[str, Any]) -> dict[str, str]:
    """What iCalendar has no place for, by X- name: text as it is, and anything else as JSON."""
    return {
        _x_name(field): value if isinstance(value, str) else as_json(value)
        for field, value in fields.items()
    }


as_json = json.JSONEncoder(separators=(",", ":"), sort_keys=True).encode


@lru_cache(maxsize=1024)
def _x_name(field: str) -> str:
    return "-".join(["X-GOOGLE", *(_WORD.findall(field) or ["FIELD"])]).upper()

"""Text for people, kept as a template and its values, so that each reader gets their own language.

A `Message` is its English text wherever a string will do: in logs, in JSON and in comparisons.
`text.language.shown` translates it. Formatting, slicing and `str` leave only the English.
"""

from abc import ABC
from collections.abc import Iterable
from functools import lru_cache
from string import Formatter
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec

T = TypeVar("T")

EITHER = "{terminal|window}"
"""The template of what `with_command` makes."""
_PACKED = "\x1e"
_FORMATTER = Formatter()

if TYPE_CHECKING:
    Wording = str
else:

    class Wording(ABC):  # noqa: B024
        """The type of a struct's field in which `decode` keeps a Message. Any string fits."""

    Wording.register(str)


class Message(str):
    __slots__ = ("template", "values")
    template: str
    values: dict[str, str]
    """Formatted already. Those that are no Message are never translated."""

    def __add__(self, other: str) -> "Message":
        return _join("", (self, other))

    def __radd__(self, other: str) -> "Message":
        return _join("", (other, self))


def msg(template: str, /, **values: object) -> Message:
    """`template` is a literal, with {names} as for `str.format`. It is the catalogues' key."""
    english, formatted = [], {}
    for literal, name, spec, conversion in pieces(template):
        english.append(literal)
        if name is not None:
            value = _FORMATTER.convert_field(_FORMATTER.get_field(name, (), values)[0], conversion)
            whole = isinstance(value, Message) and not spec
            formatted[name] = value if whole else format(value, spec or "")
            english.append(formatted[name])
    return _message("".join(english), template, formatted)


def term(english: object) -> Message:
    """Words from a fixed set that the code does not spell out here, such as `error.strerror`.

    They stay English unless a catalogue has exactly these words. Never a user's text.
    """
    if isinstance(english, Message):
        return english
    return _message(text := format(english), text.replace("{", "{{").replace("}", "}}"), {})


def count(number: int, noun: str, *, plural: str = "s") -> Message:
    """As in "2 files". The key is in the singular: "{number} file"."""
    english = f"{number:,} {noun}" + ("" if number == 1 else plural)
    return _message(english, f"{{number}} {noun}", {"number": f"{number:,}"})


def sentences(*parts: str) -> Message:
    """With spaces between them. Empty parts are left out."""
    return _join(" ", parts)


def series(parts: Iterable[str]) -> Message:
    """With the reader's own comma between them. Empty parts are left out."""
    return _join("{comma}", parts, comma=msg(", "))


def with_command(terminal: str, window: str = "") -> Message:
    """Advice that names a command, and what the window, which has buttons, says in its place."""
    return _message(terminal, EITHER, {"terminal": terminal, "window": window})


def redacted(text: str, secret: str, instead: str) -> str:
    """The same message, with `secret` replaced in all of its values."""
    english = text.replace(secret, instead)
    if not isinstance(text, Message):
        return english
    values = {name: redacted(value, secret, instead) for name, value in text.values.items()}
    return _message(english, text.template, values)


def with_values(text: Message, values: dict[str, str]) -> Message:
    """The same template, with these in place of its formatted values."""
    parts = (literal + values.get(name or "", "") for literal, name, _, _ in pieces(text.template))
    return _message("".join(parts), text.template, values)


@lru_cache(maxsize=4096)
def pieces(template: str) -> tuple[tuple[str, str | None, str | None, str | None], ...]:
    return tuple(_FORMATTER.parse(template))


def encode(value: object) -> bytes:
    """JSON that keeps the messages in `Wording` fields, for `decode` to read."""
    return _ENCODER.encode(value)


def decode(data: bytes | str | msgspec.Raw, kind: type[T], *, templates: bool = True) -> T:
    """Without `templates`, each message becomes its English, as an ordinary `str`."""
    read = _revived if templates else _english
    return msgspec.json.decode(data, type=kind, dec_hook=lambda _, saved: read(saved))


def plain(value: object) -> Any:
    """As lists, dicts and English strings, for the JSON that other programs read."""
    return msgspec.to_builtins(value, enc_hook=lambda message: _saved(message)[0])


def pack(text: str) -> str:
    """For a column of text. `unpack` reads it, and takes any other text as it is."""
    if isinstance(text, Message) or text.startswith(_PACKED):
        return _PACKED + encode(text).decode()
    return text


def unpack(saved: str) -> str:
    return decode(saved[1:], Wording) if saved.startswith(_PACKED) else saved


def _message(english: str, template: str, values: dict[str, str]) -> Message:
    message = Message(english)
    message.template = template
    message.values = values
    return message


def _join(between: str, parts: Iterable[str], **values: str) -> Message:
    named = {f"part{number}": part for number, part in enumerate(filter(None, parts))}
    if len(named) == 1 and isinstance(only := named["part0"], Message):
        return only
    return msg(between.join(f"{{{name}}}" for name in named), **named, **values)


def _saved(message: object) -> tuple[str, str, dict[str, str]]:
    if not isinstance(message, Message):
        raise TypeError(f"Encoding objects of type {type(message).__name__} is unsupported")
    return str(message), message.template, message.values


def _english(saved: Any) -> str:
    return saved if isinstance(saved, str) else str(saved[0])


def _revived(saved: Any) -> str:
    if isinstance(saved, str):
        return saved
    english, template, values = saved
    return _message(english, template, {name: _revived(value) for name, value in values.items()})


_ENCODER = msgspec.json.Encoder(enc_hook=_saved)

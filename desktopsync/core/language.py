"""The language of the window. It is set once, before anything is worded."""

from collections.abc import Mapping

_translations: dict[str, str] = {}


def use(translations: Mapping[str, str]) -> None:
    _translations.clear()
    _translations.update(translations)


def tr(english: str, /, **values: object) -> str:
    """`english` is a literal, with {names} for the values, which are never translated."""
    text = _translations.get(english, english)
    return text.format(**values) if values else text

"""The language of the window or the command line. It is set once, before anything is worded."""

from collections.abc import Iterable, Mapping

from desktopsync.core.messages import EITHER, Message, msg, pieces

_translations: dict[str, str] = {}
_WIDE_STOPS = "。", "？"
"""No space follows them."""


def use(translations: Mapping[str, str]) -> None:
    _translations.clear()
    _translations.update(translations)


def current() -> Mapping[str, str]:
    return _translations


def tr(english: str, /, **values: object) -> str:
    """`english` is a literal, with {names} for the values. Only Messages are translated."""
    return shown(msg(english, **values))


def shown(text: str, *, commands: bool = True) -> str:
    """A Message in the reader's language, and any other text as it is.

    Without `commands`, it is worded for the window.
    """
    return translated(text, _translations, commands=commands)


def translated(text: str, catalogue: Mapping[str, str], *, commands: bool = True) -> str:
    if not isinstance(text, Message):
        return text
    if text.template == EITHER:
        chosen = text.values["terminal" if commands else "window"]
        return translated(chosen, catalogue, commands=commands)
    template = catalogue.get(text.template)
    if template is None and not any(isinstance(each, Message) for each in text.values.values()):
        return str(text)
    said = ""
    for literal, name, _, _ in pieces(text.template if template is None else template):
        said += literal.lstrip(" ") if said.endswith(_WIDE_STOPS) else literal
        if name is not None:
            said += translated(text.values[name], catalogue, commands=commands)
    return said


def listed(parts: Iterable[str]) -> str:
    """With the language's own comma. Empty parts are left out."""
    return tr(", ").join(filter(None, parts))


def joined(sentences: Iterable[str]) -> str:
    """Chinese has no space after its full stop."""
    return " ".join(sentences).replace("。 ", "。")

"""The language of the window or the command line. It is set once, before anything is worded."""

import re
from collections.abc import Iterable, Mapping
from functools import cache, lru_cache

from desktopsync.core.messages import EITHER, Message, msg, pieces

_translations: dict[str, str] = {}
_WIDE_STOPS = "。", "？"
"""No space follows them."""

HOLE = re.compile(r"\{(\d)(\*?)\}")
"""In the engine's patterns. A translation stars a hole with more words to translate."""
_SENTENCE_END = re.compile(r"(?<=[.?])( +)|(\n\s*)")

_COUNT = re.compile(r"([\d,]+) (.+)")
_MOST_STOPS_IN_VALUES = 2
_DEEPEST = 3


def use(translations: Mapping[str, str]) -> None:
    _translations.clear()
    _translations.update(translations)
    _patterns.cache_clear()
    _retell.cache_clear()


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


def told(message: str) -> str:
    """Translate what the engine worded in English. What is not its own wording stays."""
    message = shown(message)
    return _retell(message, _DEEPEST) if _translations else message


@lru_cache(maxsize=2048)
def _retell(message: str, depth: int) -> str:
    stops = [found.span() for found in _SENTENCE_END.finditer(message)]
    starts = [0, *(after for _, after in stops), len(message)]
    ends = [*(before for before, _ in stops), len(message)]
    parts, first = [], 0
    while first < len(ends):
        # A name such as "Dr. Who" splits its sentence, so the next pieces are tried with it.
        for last in range(first, min(first + 1 + _MOST_STOPS_IN_VALUES, len(ends))):
            if said := _sentence(message[starts[first] : ends[last]], depth):
                gap = message[ends[last] : starts[last + 1]]
                parts += [said, gap.lstrip(" ") if said[-1] in "。？" else gap]
                first = last + 1
                break
        else:
            parts.append(message[starts[first] : starts[first + 1]])
            first += 1
    return "".join(parts)


def _sentence(english: str, depth: int) -> str | None:
    if not HOLE.search(english) and english in _translations:
        return _translations[english]
    if counted := _COUNT.fullmatch(english):
        for what in counted[2], counted[2].removesuffix("s"):
            if entry := _translations.get(f"{{number}} {what}"):
                return entry.format(number=counted[1])
    for fixed, translation in _patterns():
        fits = english.startswith(fixed[0]) and english.endswith(fixed[-1])
        if fits and (values := _values(english, fixed)):
            return _fill(translation, values, depth)
    return None


def _fill(translation: str, values: list[str], depth: int) -> str:
    def value(hole: re.Match[str]) -> str:
        text = values[int(hole[1])]
        return _retell(text, depth - 1) if hole[2] and depth else text

    return HOLE.sub(value, translation)


def _values(text: str, pieces: list[str]) -> list[str] | None:
    """What stands between the pieces. Nothing is tried twice, whatever a server has sent."""
    head, *middle, tail = pieces
    at, end = len(head), len(text) - len(tail)
    if at > end:
        return None
    values = []
    for piece in middle:
        if (found := text.find(piece, at, end)) < 0:
            return None
        values.append(text[at:found])
        at = found + len(piece)
    return [*values, text[at:end]]


@cache
def _patterns() -> list[tuple[list[str], str]]:
    """Those that spell out the most come first."""
    split = ((HOLE.split(english)[::3], other) for english, other in _translations.items())
    return sorted((p for p in split if len(p[0]) > 1), key=lambda p: -sum(map(len, p[0])))

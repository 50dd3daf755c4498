"""Edits the text of a search, one operator at a time, and leaves the rest as it was typed."""

import re
from collections.abc import Collection, Iterator

from desktopsync.search.query import quoted

_QUOTES = '"“”„\uff02'
_TOKEN = re.compile(
    rf"""[(){{}}] | (?=\S)(?P<minus>-)? (?:(?P<operator>[A-Za-z_]+):\s*)?
    (?P<value>[{_QUOTES}][^{_QUOTES}]*[{_QUOTES}]? | [^\s(){{}}{_QUOTES}]*)""",
    re.VERBOSE,
)
_PLAIN = re.compile(r"\w[\w@.+/-]*")
_JOINERS = "OR", "AND", "|"


def term(operator: str, value: str) -> str:
    """Nothing in the value acts as an operator."""
    value = " ".join(quoted(value)[1:-1].split())
    if not value:
        return ""
    plain = _PLAIN.fullmatch(value) and value not in _JOINERS
    return f"{operator}:{value}" if plain else f"{operator}:{quoted(value)}"


def value(text: str, operator: str, among: Collection[str] = ()) -> str:
    """What every hit must have for this operator. `among` names the values that are of interest."""
    return next((_value(each) for each in _required(text, operator, among)), "")


def changed(text: str, operator: str, new: str, among: Collection[str] = ()) -> str:
    """With `new` in place of that value, or with no such term if it is empty."""
    if old := next(_required(text, operator, among), None):
        start, end = old.span()
    else:
        start = end = 0  # the last word may be unfinished, and has to stay last
    parts = text[:start].rstrip(), term(operator, new), text[end:].lstrip()
    return " ".join(filter(None, parts))


def year(text: str) -> int | None:
    """The one year that the dates are narrowed to."""
    after, before = value(text, "after"), value(text, "before")
    if re.fullmatch("[0-9]{4}", after) and before == str(int(after) + 1):
        return int(after)
    return None


def with_year(text: str, chosen: int | None) -> str:
    after, before = (f"{chosen:04}", str(chosen + 1)) if chosen else ("", "")
    return changed(changed(text, "before", before), "after", after)


def _value(token: re.Match[str]) -> str:
    return token["value"].strip(_QUOTES)


def _required(text: str, operator: str, among: Collection[str]) -> Iterator[re.Match[str]]:
    """Not those in brackets, beside an OR or after a minus."""
    tokens, depth = list(_TOKEN.finditer(text)), 0
    for place, token in enumerate(tokens):
        depth = max(0, depth + (token[0] in ("(", "{")) - (token[0] in (")", "}")))
        beside = {each[0] for each in tokens[max(0, place - 1) : place + 2]}
        alone = not (depth or token["minus"] or beside & {"OR", "|"})
        named = (token["operator"] or "").lower() == operator and _value(token)
        if alone and named and (not among or _value(token).lower() in among):
            yield token

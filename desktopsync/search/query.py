"""Reads what a person types into the search box."""

import re
import unicodedata
from datetime import datetime
from typing import get_args

from msgspec import Struct

from desktopsync.core.errors import BadInput
from desktopsync.core.hits import Kind
from desktopsync.core.messages import msg
from desktopsync.mirror.names import as_text
from desktopsync.search.words import STOPS, label_key, stands_alone, words

LONGEST_QUERY = 2000

_COLUMNS = {"from": "sender", "to": "recipients", "subject": "title"}
_DATED = ("before", "after")
_QUOTES = '"“”„\uff02'
_TERM = re.compile(
    rf"""(?P<minus>[-\uff0d])?
    (?:(?P<operator>(?ai:from|to|subject|label|account|kind|has|before|after))[:\uff1a])?
    (?:[{_QUOTES}](?P<quoted>[^{_QUOTES}]*)(?P<closed>[{_QUOTES}])? | (?P<bare>[^\s{_QUOTES}]*))
    """,
    re.VERBOSE,
)
_CLAUSE_END = re.compile(f"[{STOPS}]|(?<=[^\x00-\u2e7f])[,.;:!?]")
_DATE = re.compile(r"(\d{4})(?:[-/.](\d\d?)(?:[-/.](\d\d?))?)?")
_LIKE_A_DATE = re.compile(r"\d[-/.\d]*")
_UNFINISHED_DATE = re.compile(r"\d{1,3}|\d{4}[-/.](?:\d\d?[-/.])?0?")


class Phrase(Struct, frozen=True):
    words: list[str]
    column: str | None = None
    prefix: bool = False
    """Its last word is still being typed."""


class Terms(Struct):
    phrases: list[list[Phrase]] = []
    """Each term's clauses, all of which it takes to match."""
    labels: list[str] = []
    accounts: list[str] = []
    kinds: list[str] = []
    attachment: bool = False


class Query(Struct):
    wanted: Terms
    unwanted: Terms
    after: float | None = None
    """From this moment on."""
    before: float | None = None


def parse(text: str) -> Query | None:
    """None if it asks for nothing. Raises BadInput for a wrong date, and for nothing else typed."""
    if len(text) > LONGEST_QUERY:
        raise BadInput(
            msg(
                "A search can be {longest_query:,} characters long at most.",
                longest_query=LONGEST_QUERY,
            ),
            remedy=msg("Shorten it."),
        )
    query = Query(Terms(), Terms())
    for match in _TERM.finditer(as_text(text)):
        if value := (match["quoted"] or match["bare"] or "").strip():
            operator, minus = (match["operator"] or "").lower(), bool(match["minus"])
            typing = match.end() == len(text) and not match["closed"]
            if operator in _DATED:
                value = unicodedata.normalize("NFKC", value)
                if typing and _UNFINISHED_DATE.fullmatch(value):
                    continue
            _add(query, operator, value, minus, typing and not minus)
    return None if query == Query(Terms(), Terms()) else query


def _add(query: Query, operator: str, value: str, minus: bool, prefix: bool) -> None:
    terms = query.unwanted if minus else query.wanted
    singular = "".join(words(value)).removesuffix("s")
    if operator in _DATED and _LIKE_A_DATE.fullmatch(value):
        moment = _midnight(operator, value)
        if (operator == "after") != minus:
            query.after = moment if query.after is None else max(moment, query.after)
        else:
            query.before = moment if query.before is None else min(moment, query.before)
    elif operator == "label":
        terms.labels.append(label_key(value))
    elif operator == "account":
        terms.accounts.append(value)
    elif operator == "kind" and singular in get_args(Kind):
        terms.kinds.append(singular)
    elif operator == "has" and singular == "attachment":
        terms.attachment = True
    else:
        column = _COLUMNS.get(operator)
        clauses = _CLAUSE_END.split(value if column else f"{operator} {value}")
        if found := [each for clause in clauses if (each := words(clause))]:
            prefix = prefix and not stands_alone(found[-1][-1][0])
            terms.phrases.append([Phrase(w, column, prefix and w is found[-1]) for w in found])


def _midnight(operator: str, value: str) -> float:
    """In this computer's time zone."""
    try:
        if date := _DATE.fullmatch(value):
            year, month, day = map(int, date.groups("1"))
            return datetime(year, month, day).timestamp()
    except (ValueError, OverflowError, OSError):
        pass
    raise BadInput(
        msg("{value!r} is not a date.", value=value),
        remedy=msg(
            "Write the year, month and day, as in {operator}:2024-03-31.", operator=operator
        ),
    )

"""What each operator and its value stand for."""

import re
from collections.abc import Mapping
from typing import get_args
from urllib.parse import unquote

from msgspec import Struct

from desktopsync.core.errors import BadInput
from desktopsync.core.hits import Kind, Subkind
from desktopsync.core.messages import msg
from desktopsync.search import amounts, labels
from desktopsync.search.terms import (
    EVERYTHING,
    Account,
    Dates,
    Inside,
    Label,
    Not,
    Phrase,
    Size,
    Term,
    Trait,
    all_of,
    any_of,
)
from desktopsync.search.words import (
    STOPS,
    hashed_trait,
    joined_number,
    label_key,
    stands_alone,
    trait,
    words,
)

PEOPLE = "sender", "recipients", "cc", "bcc"

_COLUMNS = {
    "": (),
    "from": PEOPLE[:1],
    "to": PEOPLE[1:],
    "cc": ("cc",),
    "bcc": ("bcc",),
    "subject": ("title",),
    "filename": ("files",),
}
_MAIL = Trait(trait("kind", "mail"))
_UNREAD = Label((labels.UNREAD,))
_CATEGORIES = "personal", "social", "promotions", "updates", "forums"
_GOOGLE_FILES = {
    "document": Phrase(("docs", "google", "com", "document"), exact=True),
    "spreadsheet": Phrase(("docs", "google", "com", "spreadsheets"), exact=True),
    "presentation": Phrase(("docs", "google", "com", "presentation"), exact=True),
}
_CHOICES: dict[str, Mapping[str, Term]] = {
    "kind": {k: Trait(trait("kind", k)) for k in (*get_args(Kind), *get_args(Subkind)) if k},
    "is": {
        "unread": _UNREAD,
        "read": all_of([_MAIL, Not(_UNREAD)]),
        "starred": Label((labels.STARRED,)),
        "unstarred": all_of([_MAIL, Not(Label((labels.STARRED,)))]),
        "important": Label(("important",)),
        "sent": Label(("in:sent",)),
        "draft": Label(("in:drafts",)),
        "deleted": Label((labels.DELETED,)),
    },
    "has": {
        "attachment": Trait(trait("attachment")),
        "problem": Trait(trait("problem")),
        **_GOOGLE_FILES,
        "drive": any_of(Phrase((s, "google", "com"), exact=True) for s in ("drive", "docs")),
        "youtube": any_of(Phrase(w, exact=True) for w in (("youtube", "com"), ("youtu", "be"))),
    },
    "category": {"primary": Label(("category personal",))}
    | {name: Label((f"category {name}",)) for name in _CATEGORIES[1:]},
}
_MARKS = {"starred": labels.STARRED, "unread": labels.UNREAD, "removed": labels.DELETED}
_PLACES = {
    **{role: f"in:{role}" for role in ("inbox", "sent", "drafts", "trash", "spam", "archive")},
    "draft": "in:drafts",
    "bin": "in:trash",
    "junk": "in:spam",
}
_DATED = {"after": True, "newer": True, "before": False, "older": False}
_AGED = {"newer_than": True, "older_than": False}
_SIZED = {"larger": True, "larger_than": True, "size": True, "smaller": False}
NAMES = (
    *filter(None, _COLUMNS),
    *_CHOICES,
    *_DATED,
    *_AGED,
    *_SIZED,
    *("label", "in", "folder", "account", "rfc822msgid"),
)
_INSTEAD = {"deliveredto": "to", "list": "to", "sender": "from", "date": "after", "type": "kind"}
_CLAUSE_END = re.compile(f"[{STOPS}]|(?<=[^\x00-\u2e7f])[,.;:!?]")


class Value(Struct, frozen=True):
    text: str
    quoted: bool
    typing: bool
    """More of it may follow."""
    excluded: bool


def term_of(operator: str, value: Value) -> Term | None:
    """None for a value that has no words, or is only half typed."""
    text = value.text.strip()
    if operator == "from" and text[0] + text[-1] == "<>":
        return Trait(hashed_trait("from", text[1:-1].lower()))
    if operator in _COLUMNS:
        return _text(value, _COLUMNS[operator])
    if operator in _CHOICES:
        return _choice(operator, text, value.typing)
    if operator in _SIZED:
        size = amounts.size(operator, text, value.typing)
        return None if size is None else Size(_SIZED[operator], size)
    if operator in _DATED or operator in _AGED:
        read = amounts.date if operator in _DATED else amounts.age
        if (moment := read(operator, text, value.typing)) is None:
            return None
        return Dates(start=moment) if (_DATED | _AGED)[operator] else Dates(end=moment)
    if operator == "account":
        return Account(text)
    if operator == "folder":
        account, slash, place = value.text.partition("/")
        return Account(unquote(account), unquote(place)) if slash else _label("in", text)
    if operator == "rfc822msgid":
        return Trait(hashed_trait("id", text.strip("<>")))
    return _label(operator, text)


def nearest(name: str) -> str | None:
    from difflib import get_close_matches

    return next(iter(get_close_matches(name.lower(), NAMES, 1, 0.75)), None)


def unknown(name: str, word: str) -> BadInput:
    if meant := _INSTEAD.get(name.lower()) or nearest(name):
        remedy = msg('Try {meant}:, or put the text in quotes: "{word}".', meant=meant, word=word)
    else:
        remedy = msg(
            'To find this text, put it in quotes: "{word}". The operators are {names}.',
            word=word,
            names=" ".join(f"{each}:" for each in NAMES),
        )
    return BadInput(msg("{name}: is not a search operator.", name=name), remedy=remedy)


def _text(value: Value, columns: tuple[str, ...]) -> Term | None:
    text = value.text.strip()
    if not (clauses := [tuple(w) for clause in _CLAUSE_END.split(text) if (w := words(clause))]):
        return None
    *others, last = clauses
    spaced = not stands_alone(last[-1][0])
    if not value.quoted and text[0] == "*" and spaced and not others and len(last) == 1:
        return Inside(last[0], columns)
    starred = text[-1] == "*" and not value.quoted
    prefix = spaced and (starred or (value.typing and not value.excluded))
    exact = value.quoted or starred or text[0] == "+"
    term: Term = Phrase(last, columns, prefix, exact)
    if not value.quoted and (number := joined_number(last)):
        term = any_of([term, Phrase((number,), columns, prefix, exact)])
    return all_of([*(Phrase(each, columns, False, exact) for each in others), term])


def _choice(operator: str, text: str, typing: bool) -> Term | None:
    choices, name = _CHOICES[operator], "".join(words(text))
    if term := choices.get(name) or choices.get(name.removesuffix("s")):
        return term
    if typing and any(choice.startswith(name) for choice in choices):
        return None
    raise BadInput(
        msg("{operator}:{value} is not something to search for.", operator=operator, value=text),
        remedy=msg(
            "Use one of these: {choices}.", choices=" ".join(f"{operator}:{c}" for c in choices)
        ),
    )


def _label(operator: str, text: str) -> Term:
    key = label_key(text)
    if operator == "in" and key in ("anywhere", "all"):
        return EVERYTHING
    if operator == "in" and key in _PLACES:
        return Label((_PLACES[key],), text)
    if also := _MARKS.get(key) or _PLACES.get(key):
        return Label((key, also))
    return Label((key,), text)

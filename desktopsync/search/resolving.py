"""Fits a query to what the index holds: its accounts, its labels and its words."""

from collections.abc import Mapping
from functools import cached_property
from typing import get_args

import apsw
from msgspec import Struct
from msgspec.structs import replace

from desktopsync.core.hits import Kind
from desktopsync.core.messages import msg
from desktopsync.mirror.names import folded
from desktopsync.search import lexicon
from desktopsync.search.database import IndexedAccount
from desktopsync.search.labels import place_key
from desktopsync.search.operators import PEOPLE
from desktopsync.search.selection import statement
from desktopsync.search.terms import (
    EVERYTHING,
    NOTHING,
    Account,
    Inside,
    Label,
    Not,
    Phrase,
    Term,
    Trait,
    all_of,
    any_of,
    rewritten,
    wanted_phrases,
)
from desktopsync.search.words import stands_alone, trait, words

FEW = 5
"""A word with fewer hits is also looked for in other forms."""
MOST_WIDENED = 8

_KINDS = [Trait(trait("kind", kind)) for kind in get_args(Kind)]


class Resolved(Struct, frozen=True):
    term: Term
    notes: list[str]
    words: list[str]
    wide: Phrase | None
    """A prefix of so many words that FTS5 is slow to give even its first hit."""


class Resolver:
    """`accounts` has None for those that the index still holds but the settings do not."""

    def __init__(self, db: apsw.Connection, accounts: Mapping[int, IndexedAccount | None]) -> None:
        self._db, self._accounts = db, accounts
        self._notes: list[str] = []
        self._wide: list[Phrase] = []
        self._widened = 0

    def resolve(self, term: Term, *, widen: bool) -> Resolved:
        gone = [Not(Trait(trait("account", id))) for id, it in self._accounts.items() if not it]
        self._asked = all_of([rewritten(term, self._named), *gone])
        self._plain = rewritten(self._asked, self._completed)
        found = rewritten(self._asked, self._widen) if widen else self._asked
        marked = list(dict.fromkeys(map(str, wanted_phrases(found))))
        found = self._plain if found == self._asked else rewritten(found, self._completed)
        if "or" in [*map(str, wanted_phrases(self._asked))][1:-1] and self._has_few_hits:
            self._notes.append(msg("To find either of two words, write OR in capitals."))
        notes = list(dict.fromkeys(self._notes))
        return Resolved(found, notes, marked, self._wide[0] if self._wide else None)

    def _named(self, term: Term, wanted: bool) -> Term:
        match term:
            case Account(name, place):
                for id, account in self._accounts.items():
                    if account and folded(account.name) == folded(name):
                        if place:
                            return Label((place_key(id, place),))
                        alone = len(self._accounts) == 1
                        return EVERYTHING if alone else Trait(trait("account", id))
                self._notes.append(msg("The index has no account called {name!r}.", name=name))
                return NOTHING
            case Label(_, typed) if typed and not self._count(term, 1):
                self._notes.append(msg("No folder or label {name!r} holds anything.", name=typed))
            case Phrase(("me",), columns) if columns and columns[0] in PEOPLE:
                own = [a.user for a in self._accounts.values() if a and "@" in a.user]
                mine = [Phrase(tuple(words(user)), columns, exact=True) for user in own]
                return any_of(mine) if mine else term
            case Inside(word, columns):
                longer = self._longer(word, lexicon.holding(self._db, word))
                return any_of(Phrase((each,), columns, exact=True) for each in [word, *longer])
            case Trait() if not wanted and term in _KINDS:
                # Asking for the other kinds is quicker than passing over every message.
                return Not(any_of(kind for kind in _KINDS if kind != term))
        return term

    def _completed(self, term: Term, _wanted: bool) -> Term:
        """For a prefix that is not indexed, FTS5 first reads the whole list of files of each word
        that starts so. Where those words are few, they are asked for by name instead.
        """
        if not isinstance(term, Phrase) or not term.prefix:
            return term
        *start, last = term.words
        if (endings := lexicon.completions(self._db, last)) is None:
            self._wide.append(term)
            return term
        return any_of(Phrase((*start, word), term.columns, prefix) for word, prefix in endings)

    def _widen(self, term: Term, wanted: bool) -> Term:
        if not (wanted and isinstance(term, Phrase)) or term.exact or term in self._wide:
            return term
        if any(stands_alone(word[0]) for word in term.words) or self._widened >= MOST_WIDENED:
            return term
        hits = self._count(self._completed(term, True), FEW)
        one_word = len(term.words) == 1
        of_people = bool(term.columns) and term.columns[0] in PEOPLE
        typed, forms = " ".join(term.words), list[Phrase]()
        # Someone who names Anna, and has mail from her, does not mean Joanna.
        if hits < (FEW if one_word and not of_people else 1):
            self._widened += 1
            found = lexicon.around(self._db, term.words, term.prefix, short=not hits)
            forms = [Phrase(each, term.columns) for each in found]
            if forms and self._count(any_of(forms[: lexicon.MOST_FORMS]), 1):
                if len(forms) > lexicon.MOST_FORMS:
                    self._note_too_many(typed)
                self._notes.append(msg("Also looked for {word!r} inside longer words.", word=typed))
            else:
                forms = []
        forms = forms[: lexicon.MOST_FORMS]
        if one_word and not of_people:
            for other in lexicon.other_numbers(typed):
                form = replace(term, words=(other,), prefix=False)
                if form in forms or (term.prefix and other.startswith(typed)):
                    continue
                if self._count(form, 1) and (hits < FEW or self._has_few_hits):
                    forms.append(form)
                    self._notes.append(msg("Also looked for {word!r}.", word=other))
        return any_of([term, *forms] if hits else forms)  # what has none is not looked for twice

    @cached_property
    def _has_few_hits(self) -> bool:
        return not self._wide and self._count(self._plain, FEW) < FEW

    def _longer(self, word: str, found: list[str]) -> list[str]:
        if len(found) > lexicon.MOST_FORMS:
            self._note_too_many(word)
        return found[: lexicon.MOST_FORMS]

    def _note_too_many(self, word: str) -> None:
        self._notes.append(
            msg(
                "Many words hold {word!r}, and only the {most} shortest were looked for."
                " Type more of it.",
                word=word,
                most=lexicon.MOST_FORMS,
            )
        )

    def _count(self, term: Term, most: int) -> int:
        ids = statement(term)
        return len(self._db.execute(f"{ids.sql} LIMIT {most}", ids.values).fetchall())

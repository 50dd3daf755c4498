"""A query as a tree."""

from collections.abc import Callable, Iterable, Iterator

from msgspec import Struct


class Phrase(Struct, frozen=True):
    words: tuple[str, ...]
    columns: tuple[str, ...] = ()
    """Empty for all of them."""
    prefix: bool = False
    exact: bool = False
    """It is never looked for in other forms."""

    def __str__(self) -> str:
        return " ".join(self.words) + "*" * self.prefix


class Inside(Struct, frozen=True):
    """`*word*`."""

    word: str
    columns: tuple[str, ...]


class Trait(Struct, frozen=True):
    word: str


class Label(Struct, frozen=True):
    keys: tuple[str, ...]
    """Any one of them."""
    typed: str = ""
    """The name that the person gave, which may be wrong."""


class Account(Struct, frozen=True):
    name: str
    place: str = ""
    """One node of its tree, instead of all of it."""


class Dates(Struct, frozen=True):
    start: float | None = None
    end: float | None = None


class Size(Struct, frozen=True):
    larger: bool
    bytes: int


class Not(Struct, frozen=True):
    term: "Term"


class AllOf(Struct, frozen=True):
    terms: "tuple[Term, ...]"


class AnyOf(Struct, frozen=True):
    terms: "tuple[Term, ...]"


Term = Phrase | Inside | Trait | Label | Account | Dates | Size | Not | AllOf | AnyOf

EVERYTHING = Dates()
NOTHING = Trait("§")


def all_of(terms: Iterable[Term]) -> Term:
    flat = [x for term in terms for x in (term.terms if isinstance(term, AllOf) else [term])]
    flat = [term for term in dict.fromkeys(flat) if term != EVERYTHING]
    return AllOf(tuple(flat)) if len(flat) > 1 else flat[0] if flat else EVERYTHING


def any_of(terms: Iterable[Term]) -> Term:
    flat = [x for term in terms for x in (term.terms if isinstance(term, AnyOf) else [term])]
    flat = list(dict.fromkeys(flat))
    return AnyOf(tuple(flat)) if len(flat) > 1 else flat[0] if flat else NOTHING


def negated(term: Term) -> Term:
    match term:
        case Not(inner):
            return inner
        case Dates(start, end) if (start is None) != (end is None):
            return Dates(end, start)
    return Not(term)


def rewritten(term: Term, change: Callable[[Term, bool], Term], wanted: bool = True) -> Term:
    """`change` gets each leaf, and whether it is wanted rather than excluded."""
    match term:
        case Not(inner):
            return negated(rewritten(inner, change, not wanted))
        case AllOf(terms):
            return all_of(rewritten(each, change, wanted) for each in terms)
        case AnyOf(terms):
            return any_of(rewritten(each, change, wanted) for each in terms)
    return change(term, wanted)


def wanted_phrases(term: Term, wanted: bool = True) -> Iterator[Phrase]:
    match term:
        case Not(inner):
            yield from wanted_phrases(inner, not wanted)
        case AllOf(terms) | AnyOf(terms):
            for each in terms:
                yield from wanted_phrases(each, wanted)
        case Phrase() if wanted:
            yield term

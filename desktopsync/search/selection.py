"""Turns a query into SQL for the ids of its hits."""

from collections.abc import Sequence

from msgspec import Struct

from desktopsync.search.database import first_id
from desktopsync.search.terms import AllOf, AnyOf, Dates, Label, Not, Phrase, Size, Term, Trait

EVERY_ID = 1 << 62


class Statement(Struct, frozen=True):
    sql: str
    values: tuple[str, ...] = ()
    compound: bool = False


def statement(term: Term, *, rising: bool = False) -> Statement:
    """Its parts are lists of ids in order, so SQLite merges them and can stop early."""
    order = "ORDER BY 1" if rising else "ORDER BY 1 DESC"
    ids = _select(term, -EVERY_ID, EVERY_ID, order)
    return Statement(f"{ids.sql} {order}", ids.values)


def expression(term: Term) -> str | None:
    """For FTS5, if it can answer alone. Words hold no ASCII punctuation, so none is syntax."""
    match term:
        case Trait(word):
            return word
        case Phrase(words, columns, prefix):
            text = f'"{" ".join(words)}"' + "*" * prefix
            return f"{{{' '.join(columns)}}}: {text}" if columns else text
        case AnyOf(terms):
            return _joined(" OR ", terms)
        case AllOf(terms):
            kept, dropped = _sides(terms)
            wanted = _joined(" AND ", kept)
            if not dropped or not wanted:
                return wanted
            unwanted = _joined(" OR ", dropped)
            return unwanted and f"({wanted} NOT {unwanted})"
    return None


def _joined(operator: str, terms: Sequence[Term]) -> str | None:
    parts = [part for term in terms if (part := expression(term))]
    return f"({operator.join(parts)})" if parts and len(parts) == len(terms) else None


def _sides(terms: Sequence[Term]) -> tuple[list[Term], list[Term]]:
    excluded = (term.term for term in terms if isinstance(term, Not))
    dropped = [x for term in excluded for x in (term.terms if isinstance(term, AnyOf) else [term])]
    return [term for term in terms if not isinstance(term, Not)], dropped


def _select(term: Term, first: int, end: int, order: str) -> Statement:
    for each in term.terms if isinstance(term, AllOf) else [term]:
        if isinstance(each, Dates):
            first = first if each.start is None else max(first, first_id(each.start))
            end = end if each.end is None else min(end, first_id(each.end))
    within = f"id >= {first} AND id < {end}"
    every = f"SELECT id FROM files INDEXED BY files_by_date WHERE {within}"
    if match := expression(term):
        sql = "SELECT rowid AS id FROM words WHERE words MATCH ?"
        return Statement(f"{sql} AND rowid >= {first} AND rowid < {end}", (match,))

    def parts(operator: str, terms: Sequence[Term]) -> list[tuple[str, Statement]]:
        return [(operator, _select(each, first, end, order)) for each in terms]

    match term:
        case Label(keys):
            sql = f"SELECT id FROM labels WHERE label = ? AND {within}"
            return _compound([("UNION", Statement(sql, (key,))) for key in keys], order)
        case Size(larger, size):
            return Statement(f"{every} AND size {'>' if larger else '<'} {size}")
        case AnyOf(terms):
            words, others = _apart(terms)
            return _compound(parts("UNION", [AnyOf(words)] * bool(words) + others), order)
        case AllOf() | Not():
            kept, dropped = _sides(term.terms if isinstance(term, AllOf) else [term])
            words, others = _apart([each for each in kept if not isinstance(each, Dates)])
            unwanted, dropped = _apart(dropped)
            if words:
                others.insert(0, AllOf((*words, *map(Not, unwanted))))
            elif unwanted:
                dropped.insert(0, AnyOf(unwanted))
            keep = parts("INTERSECT", others) or [("", Statement(every))]
            keep.sort(key=lambda part: not part[1].compound)
            return _compound(keep + parts("EXCEPT", dropped), order)
    return Statement(every)


def _apart(terms: Sequence[Term]) -> tuple[tuple[Term, ...], list[Term]]:
    """Those that one match can hold, and the others."""
    words: list[Term] = []
    others: list[Term] = []
    for term in terms:
        (words if expression(term) else others).append(term)
    return tuple(words), others


def _compound(parts: list[tuple[str, Statement]], order: str) -> Statement:
    """SQL has no brackets for these, and reads them from the left. A later part that needs
    brackets is read in full.
    """
    (_, head), *rest = parts
    sql, values = head.sql, head.values
    for operator, part in rest:
        inner = f"SELECT id FROM ({part.sql} {order})" if part.compound else part.sql
        sql, values = f"{sql} {operator} {inner}", values + part.values
    return Statement(sql, values, head.compound or bool(rest))

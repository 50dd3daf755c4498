"""Finds the words of the index by their parts."""

import re
from itertools import islice, product

import apsw

from desktopsync.search.words import SHORTEST_LISTED

INDEXED_PREFIX = 2
MOST_FORMS = 200

_MOST_COMPLETIONS = 24
_LAST = "\U0010ffff"
_STARTS = """
WITH RECURSIVE found (word) AS (
    SELECT (SELECT substr(term, 1, :length) FROM vocabulary
            WHERE term >= :start || '0' AND term <= :end LIMIT 1)
    UNION ALL
    SELECT (SELECT substr(term, 1, :length) FROM vocabulary
            WHERE term >= word || :skip AND term <= :end LIMIT 1)
    FROM found WHERE word NOT NULL LIMIT :most
)
SELECT group_concat(word, ' ') FROM found
"""
_ENDINGS = (
    *(("", "s"), ("y", "ies"), ("f", "ves"), ("fe", "ves"), ("man", "men"), ("sis", "ses")),
    *((end, f"{end}es") for end in ("s", "x", "z", "ch", "sh", "o")),
    *(("child", "children"), ("person", "people"), ("foot", "feet"), ("tooth", "teeth")),
    *(("ung", "ungen"), ("ion", "ionen"), ("eau", "eaux"), ("ion", "iones")),
)


def completions(db: apsw.Connection, start: str) -> list[tuple[str, bool]] | None:
    """The words and indexed prefixes, told apart, that make up a prefix. None if they are many."""
    if len(start) == INDEXED_PREFIX:
        return [(start, True)]
    short = len(start) < INDEXED_PREFIX
    most = MOST_FORMS if short else _MOST_COMPLETIONS
    values = {"start": start, "end": start + _LAST, "most": most + 1}
    values |= (
        {"length": INDEXED_PREFIX, "skip": _LAST} if short else {"length": 1 << 20, "skip": "0"}
    )
    found = (db.execute(_STARTS, values).get or "").split()
    return None if len(found) > most else [(start, False), *((word, short) for word in found)]


def holding(db: apsw.Connection, part: str, pattern: str = "*{}*") -> list[str]:
    """Longer words, the shortest first. One more than MOST_FORMS shows that there are more."""
    sql = """SELECT word FROM lexicon WHERE word GLOB ? AND word != ?
        ORDER BY length(word), word LIMIT ?"""
    return [word for (word,) in db.execute(sql, (pattern.format(part), part, MOST_FORMS + 1))]


def around(
    db: apsw.Connection, words: tuple[str, ...], prefix: bool, *, short: bool
) -> list[tuple[str, ...]]:
    """Longer words or phrases that hold these words, and that a `prefix` would not find anyway.

    Three letters stand inside too many words to be of use, unless `short` ones are wanted.
    """
    first, last = words[0], words[-1]
    if len("".join(words)) < SHORTEST_LISTED - short:
        return []
    if len(words) == 1:
        found = holding(db, first, "?*{}*" if prefix else "*{}*")
        return [(word,) for word in found if not (prefix and word.startswith(first))]
    starts = [first, *holding(db, first, "*{}")]
    ends = [last, *holding(db, last, "{}*")]
    pairs = sorted(product(starts, ends), key=lambda pair: (first != pair[0]) + (last != pair[1]))
    return [(start, *words[1:-1], end) for start, end in islice(pairs, 1, MOST_FORMS + 2)]


def other_numbers(word: str) -> list[str]:
    """What its plural or singular may be. Only those that the index has are used."""
    if not re.fullmatch("[a-z]{3,}", word):
        return []
    pairs = [*_ENDINGS, *((plural, singular) for singular, plural in _ENDINGS)]
    forms = (word.removesuffix(old) + new for old, new in pairs if word.endswith(old))
    return [form for form in dict.fromkeys(forms) if len(form) > 2]

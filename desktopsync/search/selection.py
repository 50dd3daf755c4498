"""Turns a query into SQL for the ids of its hits, newest first."""

from typing import get_args

import apsw
from msgspec import Struct

from desktopsync.core.hits import Kind
from desktopsync.mirror.names import folded
from desktopsync.search.database import IndexedAccount, first_id, trait
from desktopsync.search.query import Phrase, Query, Terms

EVERY_ID = 1 << 62

_INDEXED_PREFIX = 2
_MOST_COMPLETIONS = 24
_COMPLETIONS = """
WITH RECURSIVE found (word) AS (
    SELECT (SELECT term FROM vocabulary WHERE term >= :start AND term <= :end LIMIT 1)
    UNION ALL
    SELECT (SELECT term FROM vocabulary WHERE term >= word || '0' AND term <= :end LIMIT 1)
    FROM found WHERE word NOT NULL LIMIT :most
)
SELECT group_concat(word, ' ') FROM found
"""


class Statement(Struct):
    sql: str
    values: list[str]


class Selection:
    """`accounts` has None for those that the index still holds but the settings do not.

    For a long prefix, FTS5 first reads the whole list of files of each word that starts so. Where
    those words are few, they are asked for by name instead. Otherwise the prefix is `wide`.
    """

    def __init__(
        self, db: apsw.Connection, accounts: dict[int, IndexedAccount | None], query: Query
    ) -> None:
        self._query = query
        self._ids = {folded(account.name): id for id, account in accounts.items() if account}
        self._gone = [trait("account", id) for id, account in accounts.items() if not account]
        self._completions: list[str] = []
        self.wide: Phrase | None = None
        typed = query.wanted.phrases[-1][-1] if query.wanted.phrases else None
        if typed and typed.prefix and len(start := typed.words[-1]) > _INDEXED_PREFIX:
            values = {"start": start, "end": f"{start}\U0010ffff", "most": _MOST_COMPLETIONS + 1}
            found = (db.execute(_COMPLETIONS, values).get or "").split()
            if len(found) > _MOST_COMPLETIONS:
                self.wide = typed
            else:
                self._completions = found

    def statement(self, *, loose: bool = False) -> Statement:
        """Its parts are lists of ids in order, so SQLite merges them and can stop early.

        A `loose` one cuts a wide prefix to the length that is indexed: it is quick, and finds more.
        """
        query = self._query
        first = -EVERY_ID if query.after is None else first_id(query.after)
        end = EVERY_ID if query.before is None else first_id(query.before)
        match = (
            f"SELECT rowid FROM words WHERE words MATCH ? AND rowid >= {first} AND rowid < {end}"
        )
        label = f"SELECT id FROM labels WHERE label = ? AND id >= {first} AND id < {end}"
        every = f"SELECT id FROM files WHERE id >= {first} AND id < {end}"
        wanted = " AND ".join(self._expressions(query.wanted, loose) + self._kinds())
        unwanted = " OR ".join(self._expressions(query.unwanted, loose) + self._gone)
        if wanted and unwanted:
            wanted, unwanted = f"({wanted}) NOT ({unwanted})", ""
        keep = [(match, wanted)] * bool(wanted) + [(label, x) for x in query.wanted.labels]
        drop = [(match, unwanted)] * bool(unwanted) + [(label, x) for x in query.unwanted.labels]
        kept = " INTERSECT ".join(sql for sql, _ in keep) or every
        compound = " EXCEPT ".join([kept, *(sql for sql, _ in drop)])
        return Statement(f"{compound} ORDER BY 1 DESC", [value for _, value in keep + drop])

    def _kinds(self) -> list[str]:
        """Asking for the other kinds is quicker than passing over every message."""
        wanted, unwanted = self._query.wanted.kinds, self._query.unwanted.kinds
        others = " OR ".join(trait("kind", kind) for kind in get_args(Kind) if kind not in unwanted)
        kinds = [trait("kind", kind) for kind in wanted]
        return [*kinds, f"({others or trait('kind')})"] if unwanted else kinds

    def _expressions(self, terms: Terms, loose: bool) -> list[str]:
        return [
            *(f"({' AND '.join(self._phrase(p, loose) for p in term)})" for term in terms.phrases),
            *(trait("account", self._ids.get(folded(name), "")) for name in terms.accounts),
            *[trait("attachment")] * terms.attachment,
        ]

    def _phrase(self, phrase: Phrase, loose: bool) -> str:
        """Words hold no ASCII punctuation, so nothing that was typed is ever syntax."""
        *start, last = phrase.words
        if not phrase.prefix:
            text = _quoted(*start, last)
        elif self._completions:
            text = " OR ".join(_quoted(*start, word) for word in self._completions)
        else:
            text = f"{_quoted(*start, last[:_INDEXED_PREFIX] if loose else last)}*"
        return f"{phrase.column}: ({text})" if phrase.column else f"({text})"


def _quoted(*words: str) -> str:
    return f'"{" ".join(words)}"'

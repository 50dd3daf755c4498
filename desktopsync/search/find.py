"""Answers a query from the index."""

import os
from collections.abc import Sequence
from pathlib import Path

import apsw

from desktopsync.core.errors import BadInput
from desktopsync.core.hits import Hit, HitPreview
from desktopsync.mirror.names import folded
from desktopsync.search.database import Account, first_id, trait, unpacked
from desktopsync.search.query import Phrase, Query, Terms
from desktopsync.search.snippet import Snippets
from desktopsync.search.walk import is_removed

_INDEXED_PREFIX = 3
_MOST_COMPLETIONS = 24
_EVERY_ID = 1 << 62
_COMPLETIONS = """
WITH RECURSIVE found (word) AS (
    SELECT (SELECT term FROM vocabulary WHERE term >= :start AND term <= :end LIMIT 1)
    UNION ALL
    SELECT (SELECT term FROM vocabulary WHERE term >= word || '0' AND term <= :end LIMIT 1)
    FROM found WHERE word NOT NULL LIMIT :most
)
SELECT group_concat(word, ' ') FROM found
"""
_PLACES = """
SELECT account, path, name, packed FROM files
JOIN directories ON directories.id = directory JOIN contents ON contents.id = content
"""


def find(db: apsw.Connection, accounts: Sequence[Account], query: Query, limit: int) -> list[Hit]:
    """Nothing of an account that is not among `accounts`, though the index may still have it."""
    by_key = {account.key: account for account in accounts}
    snippets = Snippets(phrase for clauses in query.wanted.phrases for phrase in clauses)
    with db:
        known = {id: by_key.get(key) for id, key in db.execute("SELECT id, key FROM accounts")}
        ids, values = _newest_ids(db, known, query)
        sql = f"{_PLACES} WHERE files.id IN ({ids} LIMIT ?) ORDER BY files.id DESC"
        rows = db.execute(sql, (*values, min(limit, _EVERY_ID))).fetchall()
    return [
        _hit(account, f"{directory}/{name}", packed, snippets)
        for id, directory, name, packed in rows
        if (account := known.get(id)) and isinstance(packed, bytes)
    ]


def preview(db: apsw.Connection, accounts: Sequence[Account], path: str) -> HitPreview:
    sql = f"{_PLACES} JOIN accounts ON accounts.id = account WHERE (key, path, name) = (?, ?, ?)"
    for account in accounts:
        if Path(path).is_relative_to(account.root):
            place = Path(path).relative_to(account.root)
            for *_, packed in db.execute(sql, (account.key, place.parent.as_posix(), place.name)):
                content = unpacked(packed)
                return HitPreview(content.title, content.fields, content.text, content.attachments)
    raise not_indexed(path)


def not_indexed(path: str) -> BadInput:
    return BadInput(
        f"{path} is not in the search index.", remedy="Search again: it may have moved."
    )


def _hit(account: Account, place: str, packed: bytes, snippets: Snippets) -> Hit:
    content = unpacked(packed)
    others = ", ".join(content.attachments), content.title, content.sender, content.recipients
    snippet, marks = snippets.of(content.text, *others)
    return Hit(
        account=account.name,
        kind=content.kind,
        title=content.title,
        date=content.date,
        path=os.path.normpath(f"{account.root}/{place}"),
        removed=is_removed(place),
        who=content.sender,
        snippet=snippet,
        marks=marks,
    )


def _newest_ids(
    db: apsw.Connection, accounts: dict[int, Account | None], query: Query
) -> tuple[str, list[str]]:
    """Each part is a list of ids in order, so SQLite merges them and reads no more than it must."""
    first = -_EVERY_ID if query.after is None else first_id(query.after)
    end = _EVERY_ID if query.before is None else first_id(query.before)
    matching = f"SELECT rowid FROM words WHERE words MATCH ? AND rowid >= {first} AND rowid < {end}"
    labelled = f"SELECT id FROM labels WHERE label = ? AND id >= {first} AND id < {end}"
    wanted = " AND ".join(_expressions(db, accounts, query.wanted))
    gone = [trait("account", id) for id, account in accounts.items() if not account]
    unwanted = " OR ".join(_expressions(db, accounts, query.unwanted) + gone)
    if wanted and unwanted:
        wanted, unwanted = f"({wanted}) NOT ({unwanted})", ""
    keep = [(matching, wanted)] * bool(wanted) + [(labelled, x) for x in query.wanted.labels]
    drop = [(matching, unwanted)] * bool(unwanted) + [(labelled, x) for x in query.unwanted.labels]
    kept = " INTERSECT ".join(sql for sql, _ in keep)
    every = f"SELECT id FROM files WHERE id >= {first} AND id < {end}"
    compound = " EXCEPT ".join([kept or every, *(sql for sql, _ in drop)])
    return f"{compound} ORDER BY 1 DESC", [value for _, value in keep + drop]


def _expressions(
    db: apsw.Connection, accounts: dict[int, Account | None], terms: Terms
) -> list[str]:
    ids = {folded(account.name): id for id, account in accounts.items() if account}
    return [
        *(f"({' AND '.join(_phrase(db, p) for p in clauses)})" for clauses in terms.phrases),
        *(trait("account", ids.get(folded(name), "")) for name in terms.accounts),
        *(trait("kind", kind) for kind in terms.kinds),
        *[trait("attachment")] * terms.attachment,
    ]


def _phrase(db: apsw.Connection, phrase: Phrase) -> str:
    """Words hold no ASCII punctuation, so nothing that was typed is ever syntax."""
    *start, last = phrase.words
    if not phrase.prefix:
        text = _quoted(*start, last)
    elif len(last) > _INDEXED_PREFIX and (completions := _completions(db, last)):
        text = " OR ".join(_quoted(*start, word) for word in completions)
    else:
        text = f"{_quoted(*start, last)}*"
    return f"{phrase.column}: ({text})" if phrase.column else f"({text})"


def _completions(db: apsw.Connection, start: str) -> list[str]:
    """The words that start so, if they are few. FTS5 would read each one's whole list of files."""
    values = {"start": start, "end": f"{start}\U0010ffff", "most": _MOST_COMPLETIONS + 1}
    found: list[str] = (db.execute(_COMPLETIONS, values).get or "").split()
    return found if len(found) <= _MOST_COMPLETIONS else []


def _quoted(*words: str) -> str:
    return f'"{" ".join(words)}"'

"""Reads hits and previews from the index."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import apsw

from desktopsync.core.errors import BadInput
from desktopsync.core.hits import Hit, HitPreview
from desktopsync.core.messages import msg
from desktopsync.search.database import IndexedAccount, IndexedText, unpacked
from desktopsync.search.query import Query
from desktopsync.search.selection import EVERY_ID, Selection, Statement
from desktopsync.search.snippet import Snippets, pattern_of
from desktopsync.search.walk import is_removed

_MOST_SIFTED = 300
_PLACES = """
SELECT account, path || '/' || name, packed FROM files
JOIN directories ON directories.id = directory JOIN contents ON contents.id = content
"""

_Found = tuple[int, str, IndexedText]


def find(
    db: apsw.Connection, accounts: Sequence[IndexedAccount], query: Query, limit: int
) -> list[Hit]:
    """Nothing of an account that is not among `accounts`, though the index may still have it."""
    by_key = {account.key: account for account in accounts}
    with db:
        known = {id: by_key.get(key) for id, key in db.execute("SELECT id, key FROM accounts")}
        selection = Selection(db, known, query)
        sifted = _sifted(db, selection, limit)
        rows = [*_read(db, selection.statement(), limit)] if sifted is None else sifted
    snippets = Snippets(phrase for clauses in query.wanted.phrases for phrase in clauses)
    return [_hit(owner, place, c, snippets) for id, place, c in rows if (owner := known[id])]


def paths(db: apsw.Connection, account: IndexedAccount, query: Query) -> list[str]:
    with db:
        rows = db.execute("SELECT id, key FROM accounts")
        known = {id: account if key == account.key else None for id, key in rows}
        ids = Selection(db, known, query).statement()
        sql = (
            "SELECT path || '/' || name FROM files JOIN directories ON directories.id = directory"
            f" WHERE files.id IN ({ids.sql})"
        )
        found = db.execute(sql, ids.values).fetchall()
    return [str(path) for (path,) in found]


def preview(db: apsw.Connection, accounts: Sequence[IndexedAccount], path: str) -> HitPreview:
    sql = f"{_PLACES} JOIN accounts ON accounts.id = account WHERE (key, path, name) = (?, ?, ?)"
    for account in accounts:
        if Path(path).is_relative_to(root := os.path.normpath(account.root)):
            place = Path(path).relative_to(root)
            for *_, packed in db.execute(sql, (account.key, place.parent.as_posix(), place.name)):
                content = unpacked(packed)
                return HitPreview(content.title, content.fields, content.text, content.attachments)
    raise not_indexed(path)


def not_indexed(path: str) -> BadInput:
    return BadInput(
        msg("{path} is not in the search index.", path=path),
        remedy=msg("Search again: it may have moved."),
    )


def _sifted(db: apsw.Connection, selection: Selection, limit: int) -> list[_Found] | None:
    """The hits of a wide prefix, picked from a few loose ones. None if those do not decide it,
    in which case the prefix is too rare to be slow.
    """
    if not (phrase := selection.wide):
        return None
    pattern, hits, seen = pattern_of(phrase), [], 0
    for found in _read(db, selection.statement(loose=True), _MOST_SIFTED):
        seen += 1
        columns = found[2].columns()
        texts = [columns[phrase.column]] if phrase.column else columns.values()
        if any(pattern.search(text.lower()) for text in texts):
            hits.append(found)
            if len(hits) == limit:
                return hits
    return hits if seen < _MOST_SIFTED else None


def _read(db: apsw.Connection, ids: Statement, limit: int) -> Iterator[_Found]:
    sql = f"{_PLACES} WHERE files.id IN ({ids.sql} LIMIT ?) ORDER BY files.id DESC"
    for account, place, packed in db.execute(sql, (*ids.values, min(limit, EVERY_ID))):
        yield account, place, unpacked(packed)


def _hit(account: IndexedAccount, place: str, content: IndexedText, snippets: Snippets) -> Hit:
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

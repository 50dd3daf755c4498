"""Every question that the index answers."""

from collections.abc import Iterator, Sequence
from typing import get_args

from desktopsync.core.errors import BadInput
from desktopsync.core.hits import (
    Hit,
    HitPreview,
    LibraryFolder,
    Results,
    Sort,
    TopSender,
    Totals,
)
from desktopsync.core.messages import msg
from desktopsync.search import threads, tree
from desktopsync.search.database import IndexedAccount
from desktopsync.search.find import Hits
from desktopsync.search.index import Index, IndexNotBuilt
from desktopsync.search.query import Query, parse
from desktopsync.search.snapshot import not_indexed
from desktopsync.search.snippet import Snippets


class Library:
    """Gives nothing of other accounts, though the index may still have them.

    Methods raise IndexNotBuilt if it is missing, damaged or of another version.
    """

    def __init__(self, index: Index, accounts: Sequence[IndexedAccount]) -> None:
        self.index, self.accounts = index, accounts

    def search(
        self, query: str, limit: int = 50, offset: int = 0, sort: Sort = "newest"
    ) -> Results:
        asked = request(query, limit, offset, sort)
        if not self.accounts:
            return Results()
        with self.index.snapshot(self.accounts) as index:
            if not asked.term:
                return Results(notes=[*asked.notes])
            hits = Hits(index, asked.term)
            snippets = Snippets(hits.query.words)
            page = [row.hit(snippets) for row in index.rows(hits.page(sort, offset, limit))]
            return Results(page, notes=[*asked.notes, *hits.query.notes], words=hits.query.words)

    def totals(self, query: str) -> Totals:
        if not (term := parse(query).term) or not self.accounts:
            return Totals()
        with self.index.snapshot(self.accounts) as index:
            return Hits(index, term).totals()

    def top_senders(self, query: str = "in:anywhere", limit: int = 20) -> list[TopSender]:
        if not (term := request(query, limit).term) or not self.accounts:
            return []
        with self.index.snapshot(self.accounts) as index:
            return Hits(index, term).senders(limit)

    def folders(self) -> list[LibraryFolder]:
        try:
            with self.index.snapshot(self.accounts) as index:
                return tree.accounts(index, self.accounts)
        except IndexNotBuilt:
            return [tree.account(account, {}) for account in self.accounts]

    def thread(self, path: str) -> list[Hit]:
        with self.index.snapshot(self.accounts) as index:
            return [row.hit(Snippets([])) for row in threads.thread(index, index.row_at(path))]

    def preview(self, path: str) -> HitPreview:
        try:
            with self.index.snapshot(self.accounts) as index:
                content = index.row_at(path).content
        except IndexNotBuilt:
            raise not_indexed(path) from None
        return HitPreview(content.title, content.fields, content.text, content.attachments)

    def located(self, query: str, *, widen: bool = True) -> Iterator[tuple[IndexedAccount, str]]:
        """All hits, oldest first, each with its path from the root of its account's copy."""
        sql = """SELECT account, directories.path || '/' || name FROM json_each(?) AS asked
            CROSS JOIN files ON files.id = asked.value
            JOIN directories ON directories.id = directory"""
        if (term := parse(query).term) and self.accounts:
            with self.index.snapshot(self.accounts) as index:
                ids = Hits(index, term, widen=widen).all()
                for start in range(0, len(ids), 1000):
                    rows = index.db.execute(sql, (str(list(ids[start : start + 1000])),))
                    yield from ((it, place) for id, place in rows if (it := index.accounts[id]))

    def places(self, query: str) -> list[str]:
        """Of just what was asked for, from the root of its copy. Nothing is widened or guessed."""
        if (asked := parse(query)).notes:
            raise BadInput(asked.notes[0], remedy=msg("Try it as a search first."))
        return [place for _, place in self.located(query, widen=False)]


def request(query: str, limit: int, offset: int = 0, sort: Sort = "newest") -> Query:
    """Raises BadInput, before any work is done."""
    if limit < 1:
        raise BadInput(
            msg("A search cannot give {limit} hits.", limit=limit), remedy=msg("Ask for 1 or more.")
        )
    if offset < 0:
        raise BadInput(
            msg("A search cannot skip {offset} hits.", offset=offset),
            remedy=msg("Skip 0 or more."),
        )
    if sort not in get_args(Sort):
        raise BadInput(
            msg("Hits cannot be sorted by {sort!r}.", sort=sort),
            remedy=msg("Use one of these: {choices}.", choices=" ".join(get_args(Sort))),
        )
    return parse(query)

"""The hits of one query: a page of them in any order, their number, and who sent them."""

from array import array
from bisect import bisect_left
from collections.abc import Sequence
from datetime import datetime
from itertools import filterfalse

from msgspec.structs import replace

from desktopsync.core.hits import Sort, TopSender, Totals
from desktopsync.search.database import IDS_PER_SECOND, first_id
from desktopsync.search.lexicon import INDEXED_PREFIX
from desktopsync.search.people import address_of
from desktopsync.search.query import quoted
from desktopsync.search.resolving import Resolver
from desktopsync.search.selection import EVERY_ID, expression, statement
from desktopsync.search.snapshot import Snapshot
from desktopsync.search.snippet import pattern_of
from desktopsync.search.terms import (
    EVERYTHING,
    AllOf,
    Dates,
    Phrase,
    Term,
    all_of,
    any_of,
    negated,
    wanted_phrases,
)
from desktopsync.text.hits import local_time

MOST_RANKED = 2000
"""The newest so many hits are ranked, and as many with a word in their title."""

_MOST_SIFTED = 300
_FEW_TO_SORT = {"largest": 100_000, "sender": 70_000}
_TRIED_FIRST = 5000
_ORDERS = {
    "largest": ("files_by_size", "size DESC, id DESC"),
    "sender": ("files_by_sender", "sender, id DESC"),
}
_SCORES = """
SELECT rowid AS id FROM words(?) WHERE rowid >= ? AND +rowid IN (SELECT value FROM json_each(?))
ORDER BY bm25(words, 1, 8, 4, 1, 1, 1, 3), rowid DESC LIMIT -1
"""
_SENDERS = """
SELECT count(*), sum(size), max(id), sender FROM files INDEXED BY files_by_sender
WHERE is_mail {} GROUP BY sender
"""


class Hits:
    def __init__(self, index: Snapshot, term: Term, *, widen: bool = True) -> None:
        self._index = index
        resolver = Resolver(index.db, index.accounts)
        self.query = index.kept(("query", term, widen), lambda: resolver.resolve(term, widen=widen))
        self._term = self.query.term

    def all(self) -> Sequence[int]:
        """Oldest first."""

        def read() -> Sequence[int]:
            ids = statement(self._term, rising=True)
            return array("q", self._index.numbers(f"{ids.sql} LIMIT -1", ids.values))

        return self._index.kept(("all", self._term), read)

    def page(self, sort: Sort, offset: int, limit: int) -> Sequence[int]:
        offset, limit = min(offset, EVERY_ID), min(limit, EVERY_ID - 1)
        end = offset + limit
        if sort in _ORDERS and self._term == EVERYTHING:
            return self._in_order(sort, offset, limit)
        if sort in _ORDERS:
            return self._index.kept((sort, self._term), lambda: self._sorted(sort))[offset:end]
        if sort == "best" and self.query.words:
            best = self._index.kept((sort, self._term), self._best)
            if end > len(best) >= MOST_RANKED:
                ranked = set(best)
                best = best + [id for id in reversed(self.all()) if id not in ranked]
            return best[offset:end]
        if sort != "oldest" and (sifted := self._sifted(end)) is not None:
            return sifted[offset:]
        if self.query.wide:
            return (self.all() if sort == "oldest" else self.all()[::-1])[offset:end]
        near_top = sort != "oldest" and end <= _MOST_SIFTED
        if near_top and len(recent := self._among_newest(offset, limit)) == limit:
            return recent
        return self._by_date(self._term, limit, offset, rising=sort == "oldest")

    def totals(self) -> Totals:
        ids, years, at = self.all(), dict[int, int](), 0
        while at < len(ids):
            year = local_time(ids[at] // IDS_PER_SECOND).year
            try:
                end = bisect_left(ids, first_id(datetime(year + 1, 1, 1).timestamp()), at + 1)
            except (ValueError, OverflowError, OSError):  # a year that the system does not know
                end = at + 1
            years[year], at = years.get(year, 0) + end - at, end
        return Totals(len(ids), sorted(years.items()))

    def senders(self, limit: int) -> list[TopSender]:
        """One for each address, under the name that it last had."""
        ids = statement(self._term)
        everything = self._term == EVERYTHING
        sql = _SENDERS.format("" if everything else f"AND +id IN ({ids.sql})")
        sums: dict[str, tuple[int, int, int]] = {}
        for count, size, newest, who in self._index.db.execute(sql, ids.values):
            if address := address_of(who):
                had = sums.get(address, (0, 0, newest))
                sums[address] = had[0] + count, had[1] + size, max(had[2], newest)
        top = sorted(sums.items(), key=lambda pair: pair[1], reverse=True)[:limit]
        rows = self._index.rows([newest for _, (_, _, newest) in top])
        return [
            TopSender(row.content.sender, f"from:{quoted(f'<{address}>')} kind:mail", count, size)
            for row, (address, (count, size, _)) in zip(rows, top, strict=True)
        ]

    def _by_date(self, term: Term, limit: int, offset: int = 0, rising: bool = False) -> list[int]:
        ids = statement(term, rising=rising)
        return self._index.numbers(f"{ids.sql} LIMIT {limit} OFFSET {offset}", ids.values)

    def _among_newest(self, offset: int, limit: int) -> list[int]:
        """Groups within groups are read in full, so a first page tries the newest files alone."""
        starts = self._by_date(EVERYTHING, 1, _TRIED_FIRST)
        newest = [all_of([self._term, Dates(id // IDS_PER_SECOND)]) for id in starts]
        return self._by_date(newest[0], limit, offset) if newest else []

    def _in_order(self, sort: str, offset: int = 0, limit: int = -1) -> list[int]:
        name, order = _ORDERS[sort]
        sql = f"SELECT id FROM files INDEXED BY {name} ORDER BY {order} LIMIT ? OFFSET ?"
        return self._index.numbers(sql, (limit, offset))

    def _sorted(self, sort: str) -> Sequence[int]:
        """Picking many hits from a list of all files is quicker than looking each one up."""
        index, hits = self._index, statement(self._term)
        count = index.db.execute(f"SELECT count(*) FROM ({hits.sql} LIMIT -1)", hits.values).get
        if count <= _FEW_TO_SORT[sort]:
            files = "files INDEXED BY files_by_date" if sort == "largest" else "files"
            sql = f"SELECT id FROM ({hits.sql} LIMIT -1) CROSS JOIN {files} USING (id)"
            sql += f" ORDER BY {_ORDERS[sort][1]} LIMIT -1"
            return array("q", index.numbers(sql, hits.values))
        everything = index.kept(sort, lambda: array("q", self._in_order(sort)))
        if count <= len(everything) // 2:
            return array("q", filter(set(self.all()).__contains__, everything))
        others = set(self._by_date(negated(self._term), -1, rising=True))
        return array("q", filterfalse(others.__contains__, everything)) if others else everything

    def _best(self) -> list[int]:
        phrases = list(wanted_phrases(self._term))
        ids = self._by_date(self._term, MOST_RANKED)
        titled = [replace(phrase, columns=("title",)) for phrase in phrases if not phrase.columns]
        if len(ids) == MOST_RANKED and titled:
            older = self._by_date(all_of([self._term, any_of(titled)]), MOST_RANKED)
            ids += [id for id in older if id < ids[MOST_RANKED - 1]]
        if not ids:
            return []
        match = expression(any_of(phrases)) or ""
        scored = self._index.numbers(_SCORES, (match, ids[-1], str(ids)))
        return list(dict.fromkeys(scored + ids))

    def _sifted(self, wanted: int) -> list[int] | None:
        """The newest hits of a wide prefix, picked from those of its first letters. None if a
        few of those do not decide it, in which case the prefix is too rare to be slow.
        """
        terms = self._term.terms if isinstance(self._term, AllOf) else (self._term,)
        phrase = self.query.wide
        if not phrase or phrase not in terms or wanted > _MOST_SIFTED:
            return None
        *start, last = phrase.words
        if len(last) < INDEXED_PREFIX:
            return None
        loose = Phrase((*start, last[:INDEXED_PREFIX]), phrase.columns, prefix=True)
        ids = self._by_date(all_of(loose if t == phrase else t for t in terms), _MOST_SIFTED)
        pattern, hits = pattern_of(str(phrase), across_gaps=False), []
        for row in self._index.rows(ids):
            columns = row.content.columns()
            if any(pattern.search(columns[name].decode()) for name in phrase.columns or columns):
                hits.append(row.id)
                if len(hits) == wanted:
                    return hits
        return hits if len(ids) < _MOST_SIFTED else None

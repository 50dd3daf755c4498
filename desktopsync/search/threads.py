"""A message's conversation, across folders and accounts."""

import re
from collections.abc import Iterable

from desktopsync.search.people import addresses
from desktopsync.search.selection import statement
from desktopsync.search.snapshot import Row, Snapshot
from desktopsync.search.terms import Dates, Phrase, Term, Trait, all_of, any_of
from desktopsync.search.walk import is_removed
from desktopsync.search.words import hashed_trait, trait, words

LONGEST_THREAD = 1000

_CLOSE_S = 30 * 86_400
_MOST_NAMESAKES = 200
_MOST_SUBJECTS = 5
_IDS_AT_ONCE = 200
_REPLY = re.compile(r"(?i)(?:\s*(?:re|aw|sv|antw|回复|答复|回覆)(?:\[\d+\])?\s*[:\uff1a])+")


def thread(index: Snapshot, start: Row) -> list[Row]:
    """Oldest first. Of a message that is filed twice, `start` or else one that is not deleted."""
    if start.content.kind != "mail":
        return [start]
    found, new = {start.id: start}, [start]
    asked: set[str] = set()
    subjects: list[tuple[str, ...]] = []
    links: list[tuple[int, int]] = []
    while new and len(found) < LONGEST_THREAD:
        named = sorted({id for row in new for id in row.content.thread_ids()} - asked)
        asked.update(named)
        ids: set[int] = set()
        for at in range(0, len(named), _IDS_AT_ONCE):
            some = named[at : at + _IDS_AT_ONCE]
            traits = (Trait(hashed_trait(name, id)) for id in some for name in ("id", "ref"))
            ids.update(_ids(index, any_of(traits), LONGEST_THREAD))
        for row in new:
            subject = _subject(row)
            if subject and subject not in subjects and len(subjects) < _MOST_SUBJECTS:
                subjects.append(subject)
                links += _by_subject(index, row)
        ids.update(id for link in links if found.keys() & link for id in link)
        room = LONGEST_THREAD - len(found)
        new = list(index.rows(sorted(ids - found.keys(), key=lambda id: abs(id - start.id))[:room]))
        found.update((row.id, row) for row in new)
    once: dict[str | int, Row] = {}
    for row in sorted(
        found.values(), key=lambda row: (row is not start, is_removed(row.directory))
    ):
        once.setdefault(row.content.message_id or row.id, row)
    return sorted(once.values(), key=lambda row: row.id)


def _by_subject(index: Snapshot, row: Row) -> Iterable[tuple[int, int]]:
    """Joins each reply that names no parent to the last message between the same people."""
    subject, date = _subject(row), row.content.date
    titled: list[Term] = [Phrase(subject, ("title",)), Trait(trait("kind", "mail"))]
    before = _ids(index, all_of([*titled, Dates(date - _CLOSE_S, date)]), _MOST_NAMESAKES)
    later = all_of([*titled, Dates(date, date + _CLOSE_S)])
    ids = before[::-1] + _ids(index, later, _MOST_NAMESAKES, rising=True)
    earlier: list[tuple[int, set[str]]] = []
    for each in index.rows(ids):
        if _subject(each) != subject:
            continue
        people = set(addresses(" ".join(each.content.people())))
        if not each.content.references and _REPLY.match(each.content.title):
            for id, others in reversed(earlier):
                # One is not enough: the owner of the mailbox is in every message.
                if len(people & others) >= (min(2, len(people), len(others)) or 1):
                    yield each.id, id
                    break
        earlier.append((each.id, people))


def _subject(row: Row) -> tuple[str, ...]:
    title = row.content.title
    return tuple(words(title[reply.end() :] if (reply := _REPLY.match(title)) else title))


def _ids(index: Snapshot, term: Term, most: int, *, rising: bool = False) -> list[int]:
    ids = statement(term, rising=rising)
    return index.numbers(f"{ids.sql} LIMIT {most}", ids.values)

"""A book's table of contents, and the moves that an edit of it asks for."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from typing import Protocol, runtime_checkable

from msgspec import Struct

from desktopsync.core.model import Collection


class Chapter(Struct, frozen=True, array_like=True, gc=False):
    """A line. In a list of them, each comes after its parent."""

    id: str
    """Empty only for the book itself. What the service has yet to list makes one up."""
    parent: str
    title: str
    page: str = ""
    """The id of its article. A group has none."""


class Placing(Struct, frozen=True):
    chapter: Chapter
    behind: tuple[str, ...]
    """The chapters that precede it under its parent, nearest first."""


class Rearrangement(Struct, frozen=True):
    placings: list[Placing]
    titles: dict[str, str]
    """New ones for groups, by id."""
    known: frozenset[str]
    """The chapters that were there before the edit."""


@runtime_checkable
class Rearranges(Protocol):
    def rearrange(self, collection: Collection, wanted: Rearrangement) -> Iterator[None]:
        """Yields after each write. It deletes nothing, and may be repeated."""


_MOST_NEIGHBOURS = 20


def rearrangement(before: list[Chapter], after: list[Chapter]) -> Rearrangement:
    """The fewest moves, so that those which others have made meanwhile stand."""
    old = {chapter.id: (number, chapter) for number, chapter in enumerate(before)}
    families = defaultdict[str, list[Chapter]](list)
    for chapter in after:
        families[chapter.parent].append(chapter)
    placings = []
    for parent, family in families.items():
        ids = [chapter.id for chapter in family]
        still = _longest_run(
            [old[id][0] for id in ids if id in old and old[id][1].parent == parent]
        )
        placings += [
            Placing(chapter, tuple(reversed(ids[max(0, at - _MOST_NEIGHBOURS) : at])))
            for at, chapter in enumerate(family)
            if chapter.id not in old or old[chapter.id][0] not in still
        ]
    groups = (chapter for chapter in after if not chapter.page and chapter.id in old)
    titles = {each.id: each.title for each in groups if each.title != old[each.id][1].title}
    return Rearrangement(placings, titles, frozenset(old))


def _longest_run(numbers: list[int]) -> set[int]:
    """The most of them that are in rising order."""
    ends: list[int] = []
    previous: dict[int, int | None] = {}
    for number in numbers:
        at = bisect_left(ends, number)
        previous[number] = ends[at - 1] if at else None
        ends[at : at + 1] = [number]
    run: set[int] = set()
    last = ends[-1] if ends else None
    while last is not None:
        run.add(last)
        last = previous[last]
    return run

"""Which blocks of a page are which blocks of an earlier one: kept, moved, edited or new."""

from bisect import bisect_left
from collections import defaultdict, deque
from collections.abc import Hashable, Sequence
from difflib import SequenceMatcher
from itertools import pairwise, product

from desktopsync.formats.markdown.blocks import Block

Origins = list[int | None]
"""For each new block, the index of the old one that it is. No index comes twice."""

_MOST_PAIRS = 250_000
_ALIKE_NEARBY = 0.3
_ALIKE_ANYWHERE = 0.6


def origins(old: Sequence[Block], new: Sequence[Block]) -> Origins:
    found: Origins = [None] * len(new)
    _pair_equal(old, new, found)
    # Blocks are near each other if they follow the same block that stayed as and where it was.
    fixed = in_place(found)
    old_spots = _spots(range(len(old)), fixed)
    new_spots = _spots(found, fixed)
    taken = set(found)
    gone = [index for index in range(len(old)) if index not in taken]
    come = [index for index, origin in enumerate(found) if origin is None]

    scored = []
    if len(gone) * len(come) <= _MOST_PAIRS:
        before, after = {i: _pairs(old[i]) for i in gone}, {j: _pairs(new[j]) for j in come}
        for i, j in product(gone, come):
            score = 2 * len(before[i] & after[j]) / (len(before[i]) + len(after[j]))
            near = old_spots[i] == new_spots[j]
            kinds = {old[i].kind, new[j].kind}
            related = len(kinds) == 1 or kinds == {"heading", "paragraph"}
            if related and score >= (_ALIKE_NEARBY if near else _ALIKE_ANYWHERE):
                scored.append((not near, -score, i, j))
    for *_, i, j in sorted(scored):
        if found[j] is None and i not in taken:
            found[j] = i
            taken.add(i)

    # What is left was rewritten, if a block of its kind stands in its place.
    fixed = in_place(found)
    old_spots, new_spots = _spots(range(len(old)), fixed), _spots(found, fixed)
    left: dict[Hashable, deque[int]] = defaultdict(deque)
    for i in gone:
        if i not in taken:
            left[old_spots[i], old[i].kind].append(i)
    for j in come:
        if found[j] is None and (waiting := left[new_spots[j], new[j].kind]):
            found[j] = waiting.popleft()
    return found


def in_place(found: Sequence[int | None]) -> set[int]:
    """The most old blocks that are still in order. The others count as moved."""
    tails: list[int] = []
    previous: dict[int, int | None] = {}
    for origin in found:
        if origin is not None:
            length = bisect_left(tails, origin)
            previous[origin] = tails[length - 1] if length else None
            tails[length : length + 1] = [origin]
    kept, last = set(), tails[-1] if tails else None
    while last is not None:
        kept.add(last)
        last = previous[last]
    return kept


def _pair_equal(old: Sequence[Block], new: Sequence[Block], found: Origins) -> None:
    numbers: dict[Block, int] = {}
    a, b = ([numbers.setdefault(block, len(numbers)) for block in side] for side in (old, new))
    matcher = SequenceMatcher(None, a, b, autojunk=len(a) * len(b) > _MOST_PAIRS)
    for i, j, size in matcher.get_matching_blocks():
        found[j : j + size] = range(i, i + size)
    spare: dict[int, deque[int]] = defaultdict(deque)
    for i in sorted(set(range(len(a))) - set(found)):
        spare[a[i]].append(i)
    for j, number in enumerate(b):
        if found[j] is None and spare[number]:
            found[j] = spare[number].popleft()


def _spots(order: Sequence[int | None], fixed: set[int]) -> list[int]:
    spots, spot = [], -1
    for origin in order:
        spot = origin if origin is not None and origin in fixed else spot
        spots.append(spot)
    return spots


def _pairs(block: Block) -> set[tuple[str, str]]:
    """Of neighbouring characters, since Chinese has no spaces to find words by."""
    words = (
        part.text + "".join(run.text + run.image for run in part.runs) for part in block.walk()
    )
    return set(pairwise(f" {' '.join(filter(None, words))} "))

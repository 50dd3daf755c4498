"""Knows a page that was both renamed and edited, as Git does: its rich content must not be lost."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import pairwise, product
from pathlib import Path

from desktopsync.core.merge import LARGEST_TEXT
from desktopsync.state.rows import Item
from desktopsync.sync.layouts.workspace import Workspace

_WORD = re.compile(r"[^\W\u2e80-\ud7ff]+|\w")  # in Chinese, Japanese and Korean, a character
_ALIKE = 0.5
_MOST_COMPARISONS = 100_000


def alike(
    workspace: Workspace, newcomers: list[Item], lost: list[Item]
) -> Iterator[tuple[Item, Item]]:
    """(newcomer, lost item), the surest first."""

    @cache
    def phrases(item: Item) -> frozenset[tuple[str, str]]:
        content = None if item.name else workspace.store.bases.get(item)
        with suppress(OSError):
            if item.name and (path := Path(workspace.at(item.path))).stat().st_size <= LARGEST_TEXT:
                content = path.read_bytes()
        return frozenset(pairwise(["", *_WORD.findall((content or b"").decode(errors="replace"))]))

    def similarity(pair: tuple[Item, Item]) -> float:
        one, other = map(phrases, pair)
        return len(one & other) / max(1, len(one), len(other))

    by_place = {item.place: item for item in lost}
    in_place = [(new, by_place[new.place]) for new in newcomers if new.place in by_place]
    yield from (in_place := [pair for pair in in_place if similarity(pair) >= _ALIKE])
    taken = {item for pair in in_place for item in pair}
    newcomers, lost = ([item for item in side if item not in taken] for side in (newcomers, lost))
    if len(newcomers) * len(lost) <= _MOST_COMPARISONS:
        found = (pair for pair in product(newcomers, lost) if similarity(pair) >= _ALIKE)
        yield from sorted(found, key=similarity, reverse=True)

"""Knows a page that was both renamed and edited, as Git does: its rich content must not be lost."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import product
from pathlib import Path

from desktopsync.core.likeness import ALIKE, Phrases, likeness, phrases_of
from desktopsync.core.merge import LARGEST_TEXT
from desktopsync.state.rows import Item
from desktopsync.sync.layouts.workspace import Workspace

_MOST_COMPARISONS = 100_000


def alike(
    workspace: Workspace, newcomers: list[Item], lost: list[Item]
) -> Iterator[tuple[Item, Item]]:
    """(newcomer, lost item), the surest first."""

    @cache
    def phrases(item: Item) -> Phrases:
        content = None if item.name else workspace.store.bases.get(item)
        with suppress(OSError):
            if item.name and (path := Path(workspace.at(item.path))).stat().st_size <= LARGEST_TEXT:
                content = path.read_bytes()
        return phrases_of(content or b"")

    def similarity(pair: tuple[Item, Item]) -> float:
        return likeness(*map(phrases, pair))

    by_place = {item.place: item for item in lost}
    in_place = [(new, by_place[new.place]) for new in newcomers if new.place in by_place]
    yield from (in_place := [pair for pair in in_place if similarity(pair) >= ALIKE])
    taken = {item for pair in in_place for item in pair}
    newcomers, lost = ([item for item in side if item not in taken] for side in (newcomers, lost))
    if len(newcomers) * len(lost) <= _MOST_COMPARISONS:
        found = (pair for pair in product(newcomers, lost) if similarity(pair) >= ALIKE)
        yield from sorted(found, key=similarity, reverse=True)

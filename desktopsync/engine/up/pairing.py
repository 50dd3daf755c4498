"""Knows a file that seems new for one that was lost, so that a move is no deletion and upload."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Iterator

from desktopsync.state.rows import NEW, Item
from desktopsync.state.store import Store

Marks = Callable[[Item], Iterable[Hashable]]

_BY_SURENESS: tuple[Marks, ...] = (
    lambda item: [item.stamp],
    lambda item: [item.place],
    lambda item: [item.digest, item.edited],
)


def pairs(store: Store) -> Iterator[tuple[Item, Item]]:
    """(newcomer, lost item). A lost newcomer that was sent keeps the id it was sent under."""
    newcomers = [item for item in store.outgoing.newcomers() if item.digest and not item.sent]
    lost = [i for i in store.outgoing.lost() if i.collection != NEW or i.sent] if newcomers else []
    for marks in _BY_SURENESS:
        by_mark: dict[Hashable, deque[Item]] = defaultdict(deque)
        for item in lost:
            for mark in filter(None, marks(item) if item.digest else ()):
                by_mark[mark].append(item)
        paired: set[Item] = set()
        for newcomer in newcomers:
            for line in (by_mark[mark] for mark in marks(newcomer) if mark in by_mark):
                while line and line[0] in paired:
                    line.popleft()
                if line and newcomer not in paired:
                    paired |= {newcomer, line[0]}
                    yield newcomer, line[0]
        newcomers = [item for item in newcomers if item not in paired]
        lost = [item for item in lost if item not in paired]

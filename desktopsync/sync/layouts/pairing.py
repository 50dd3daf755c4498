"""Knows a file that seems new for one that was lost, so that a move is no deletion and upload."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import partial

from desktopsync.state.rows import NEW, Item
from desktopsync.state.store import Store

Matcher = Callable[[list[Item], list[Item]], Iterable[tuple[Item, Item]]]
"""From the newcomers and the lost, to candidates among them."""


def _by(
    marks: Callable[[Item], Iterable[Hashable]], newcomers: list[Item], lost: list[Item]
) -> Iterator[tuple[Item, Item]]:
    lines: dict[Hashable, deque[Item]] = defaultdict(deque)
    for item in lost:
        for mark in filter(None, marks(item)):
            lines[mark].append(item)
    for newcomer in newcomers:
        if line := next(filter(None, map(lines.get, marks(newcomer))), None):
            yield newcomer, line.popleft()


BY_STAMP: Matcher = partial(
    _by, lambda item: [item.stamp and (item.stamp, item.edited or item.digest)]
)
"""With its content, since a file of the same size and time may be given a free inode."""
BY_PLACE: Matcher = partial(_by, lambda item: [item.place])
BY_CONTENT: Matcher = partial(_by, lambda item: [item.digest, item.edited])


def pairs(store: Store, matchers: Sequence[Matcher]) -> Iterator[tuple[Item, Item]]:
    """(newcomer, lost item). A lost newcomer that was sent keeps the id it was sent under."""
    newcomers = [item for item in store.outgoing.newcomers() if not item.sent]
    newcomers = [item for item in newcomers if not item.path.endswith("/")]
    lost = [i for i in store.outgoing.lost() if i.collection != NEW or i.sent] if newcomers else []
    lost = [item for item in lost if item.digest is not None]  # and so no folder
    for matcher in matchers:
        paired: set[Item] = set()
        for pair in matcher(newcomers, lost):
            if paired.isdisjoint(pair):
                paired.update(pair)
                yield pair
        newcomers = [item for item in newcomers if item not in paired]
        lost = [item for item in lost if item not in paired]

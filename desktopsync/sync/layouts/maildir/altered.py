"""Messages that were sent from here, and that the server holds with another header.

Sending them again would change nothing, so each is a problem until it is dismissed or deleted.
"""

from collections.abc import Iterator

from desktopsync.core.change import ALTERED
from desktopsync.state.rows import Item, ProblemRow
from desktopsync.state.store import Store

_FACT = "altered uploads"


def note_altered(store: Store, items: list[Item]) -> None:
    if items:
        store.facts.put(_FACT, [(item.collection, item.id) for item in {*_altered(store), *items}])


def altered_problems(store: Store) -> Iterator[ProblemRow]:
    for item in _altered(store):
        yield ProblemRow("", item.path, ALTERED, key=item.collection, id=item.id)


def _altered(store: Store) -> list[Item]:
    noted: list[tuple[int, str]] = store.facts.get(_FACT, list[tuple[int, str]]) or []
    items = (store.item(*key) for key in sorted(noted))
    return [item for item in items if item and item.name and item.version is not None]

"""Keeps each calendar and shared drive in its directory when a namesake comes or goes."""

from collections.abc import Callable

from desktopsync.core.model import Collection
from desktopsync.state.store import Store
from desktopsync.sync.layouts.files.places import roots

SUFFIX = " (imported)"
"""Of a directory whose files came from an export, and are not synced."""
_ROOTS = "roots by title"
_Titled = dict[int, tuple[tuple[str, ...], str]]


def lasting_roots(
    store: Store, top: str, collections: dict[int, Collection], retitle: Callable[[str], str]
) -> dict[int, str]:
    """Otherwise a new file that was put into one would be sent to the other."""
    before: _Titled = store.facts.get(_ROOTS, _Titled) or {}
    known = {
        key: root
        for key, (path, root) in before.items()
        if key in collections and collections[key].path == path
    }
    found = roots(top, collections, lambda title: _unlike_imports(retitle(title)), known)
    if found != known:
        store.facts.put(_ROOTS, {key: (collections[key].path, root) for key, root in found.items()})
    return found


def known_roots(store: Store) -> set[str]:
    """As of the last listing."""
    known: _Titled = store.facts.get(_ROOTS, _Titled) or {}
    return {root for _, root in known.values()}


def _unlike_imports(title: str) -> str:
    return f"{title}_" if title.casefold().endswith(SUFFIX) else title

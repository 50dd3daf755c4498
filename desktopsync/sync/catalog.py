"""A source's collections: those that it lists, and those that it has not said to be deleted."""

from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace

from desktopsync.core.accounts import Books
from desktopsync.core.choosing import with_unique_names
from desktopsync.core.errors import ItemRejected, Transient, Unavailable
from desktopsync.core.messages import msg
from desktopsync.core.model import Collection
from desktopsync.core.registry import Content
from desktopsync.core.source import Gap, Source
from desktopsync.mirror.maildir import collection_key
from desktopsync.state.rows import ProblemRow
from desktopsync.sync.changes.filing import KNOWN_COLLECTIONS
from desktopsync.sync.layouts.copy import Copy
from desktopsync.sync.pins import Pinning, resolved

_UNLISTED = msg(
    "It is no longer listed, perhaps only because a list was refused. Its copy is kept."
)


class Catalog:
    """Making one asks the source, and sets the copy up with the answer."""

    def __init__(self, copy: Copy, source: Source) -> None:
        store = copy.store
        self._copy = copy
        found = {
            collection_key(copy.workspace.folder.identity, c.id): c for c in source.collections()
        }
        gaps = source.gaps
        names = store.remote.names()
        self.unreadable: dict[int, str] = {}
        """Those that are kept as they are, and why."""
        known: dict[int, Collection] | None = store.facts.get(
            KNOWN_COLLECTIONS, dict[int, Collection]
        )
        self.failure = next((g.error for g in gaps if isinstance(g.error, Transient)), None)
        self._listed_ids = {each.id.casefold() for each in found.values()}
        for key in sorted(names.keys() - found.keys()):
            if collection := self._confirmed(source, key, (known or {}).get(key), names[key]):
                found[key] = collection
        self.problems: list[ProblemRow] = []
        if copy.workspace.content is not Content.MAIL:
            found = dict(zip(found, with_unique_names(found.values()), strict=True))
            self._pin(found, {} if known else names, complete=not gaps)
        with store.transaction():
            store.facts.put(
                KNOWN_COLLECTIONS, {k: replace(c, token=None) for k, c in found.items()}
            )
            store.remote.set_collections(found)
            copy.workspace.changes.note_collections(known or {}, found)
            for key, why in self.unreadable.items():
                store.remote.refuse(key, why)
        copy.layout.use(found)
        self.collections = found
        self.problems += self._shown(gaps)

    def _confirmed(
        self, source: Source, key: int, known: Collection | None, name: str
    ) -> Collection | None:
        if known and known.id:
            # A server that ignores letter case would confirm the old name of a renamed folder.
            if known.id.casefold() in self._listed_ids:
                return None
            if self._is_given_up(key, known):
                self.unreadable[key] = _UNLISTED
                return known
            try:
                return source.confirm(known)
            except Unavailable:
                raise
            except (ItemRejected, Transient) as error:
                self.failure = error if isinstance(error, Transient) else self.failure
                self.unreadable[key] = str(error)
                return known
        if not source.gaps:
            return None
        # A state that has only its name gives nothing to ask with.
        self.unreadable[key] = _UNLISTED
        levels = name.split("/", 1) if self._copy.workspace.content is Content.FILES else [name]
        return known or Collection("", tuple(levels))

    def _is_given_up(self, key: int, known: Collection) -> bool:
        """It was refused and has been left out of the choice, so it is not worth a call."""
        copy = self._copy
        if not (isinstance(copy.workspace.choice, Books) and copy.store.remote.any_refused([key])):
            return False
        return not resolved(
            copy.context.choice, [known], copy.workspace.folder, copy.workspace.service
        ).selects(known.name)

    def _pin(self, found: dict[int, Collection], names: dict[int, str], *, complete: bool) -> None:
        copy = self._copy
        listed = {key: each for key, each in found.items() if each.id}
        earlier = [Collection(c.id, (names[key],)) for key, c in listed.items() if names.get(key)]
        unlisted = [c for c in listed.values() if c.id.casefold() not in self._listed_ids]
        pinning = Pinning(
            copy.workspace.folder, copy.workspace.service, list(listed.values()), unlisted, complete
        )
        pinning.pin(copy.context.choice, earlier, partial(_pushers, copy, listed))
        self.problems += pinning.problems

    def _shown(self, gaps: Sequence[Gap]) -> list[ProblemRow]:
        """None for someone who has named all the books that they want, and has them."""
        copy = self._copy
        lacking = not self.unreadable.keys().isdisjoint(copy.workspace.selected)
        named = isinstance(copy.workspace.choice, Books) and copy.workspace.choice.only
        if (
            gaps
            and named
            and not (lacking or copy.workspace.choice.unknown(copy.layout.folder_names))
        ):
            return []
        return [ProblemRow(gap.name, "", str(gap.error)) for gap in gaps]


def _pushers(copy: Copy, collections: dict[int, Collection], url: str) -> set[str]:
    from desktopsync.sync.layouts.git.copy import BookCopy

    assert isinstance(copy, BookCopy)
    return {collections[key].id for key in copy.layout.folders.pushed_to(url, collections)}

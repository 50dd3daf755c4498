"""Which collections a pass covers, and when it looks at them again."""

from collections.abc import Iterable

from desktopsync.core.choosing import meaning
from desktopsync.core.errors import NoSuchCollection, Postponed, Transient
from desktopsync.core.messages import msg
from desktopsync.core.model import Collection
from desktopsync.core.source import Source
from desktopsync.core.tasks import Look, Phase
from desktopsync.state.rows import ProblemRow
from desktopsync.sync.catalog import Catalog
from desktopsync.sync.changes.filing import KNOWN_COLLECTIONS
from desktopsync.sync.context import SyncContext
from desktopsync.sync.layouts.copy import Copy
from desktopsync.sync.listing import Listing

_MOST_NAMED = 30
_PROBLEMS = "catalog problems"


class RemoteScan:
    def __init__(self, only: str | None, look: Look = Look.EXACT) -> None:
        self.only = only
        self._owed = look
        """Until a listing has ended with no failure."""
        self.collections: dict[int, Collection] = {}
        self.chosen: list[int] = []
        """Those that this pass covers."""
        self.problems: list[ProblemRow] = []
        """With the list of collections, and with the names that the settings give them."""
        self.again_at = 0.0
        self.pages = 0
        """Counts the pages that brought a listing nearer its end."""
        self._listing: Listing | None = None
        self.rewind = self.retry = False
        """What the next look begins with."""
        self._listed_once = False

    @property
    def failure(self) -> Transient | None:
        """Why some collection could not be listed."""
        return self._listing.failure if self._listing else None

    @property
    def postponed(self) -> Postponed | None:
        return self._listing.postponed if self._listing else None

    @property
    def saw_only_news(self) -> bool:
        """Then the other collections are as an earlier pass left them."""
        return bool(self._listing and self._listing.look is Look.NEWS)

    def expire(
        self, look: Look = Look.ROUTINE, *, rewind: bool = False, retry: bool = False
    ) -> None:
        """Look again next time: with `rewind` from scratch, with `retry` at failed items too."""
        self._listing = None
        self._owed = max(self._owed, look)
        self.rewind |= rewind
        self.retry |= retry

    def update(self, copy: Copy, source: Source, context: SyncContext) -> bool:
        """List what is due. False if it stopped early, for new mail or to yield."""
        started = context.clock.now()
        listing = self._listing
        if listing and listing.finished and started < self.again_at:
            return True
        context.check_halt()
        context.report(Phase.FETCHING)
        self._listing = None  # one that fails is not resumed
        if not listing or listing.finished:
            news = None if listing else self._begin_with_news(copy, source, context)
            listing = news or self._begin(copy, source, context)
        pages = listing.pages
        try:
            listing.run(source, copy.store, context)
        finally:
            self.pages += 0 if listing.failure else listing.pages - pages
        self._listing = listing
        if listing.finished and not listing.failure:
            self._owed = Look.NEWS
        if listing.finished and self.saw_only_news and copy.store.count_vanished():
            self.expire()  # they may have moved to another collection
            return self.update(copy, source, context)
        now = context.clock.now()
        # Where every look costs a whole listing, looking takes a tenth of the time at most.
        rest_s = 10 * (now - started) if self._listed_once and listing.finished else 0
        self._listed_once |= listing.finished
        self.again_at = now + max(copy.layout.poll_s, min(rest_s, context.settings.sync.interval_s))
        return listing.finished

    def _begin_with_news(self, copy: Copy, source: Source, context: SyncContext) -> Listing | None:
        """None unless that is all that was asked for, and all else has been listed before."""
        if self._owed > Look.NEWS or self.rewind or self.retry or self.only is not None:
            return None
        store = copy.store
        if (ids := source.news()) is None:
            return None
        known: dict[int, Collection] = (
            store.facts.get(KNOWN_COLLECTIONS, dict[int, Collection]) or {}
        )
        if not (heard := {key for key, collection in known.items() if collection.id in ids}):
            return None
        copy.layout.use(known)
        chosen, positions = copy.workspace.selected, store.remote.positions()
        unlisted = (key for key in chosen if positions[key].paging or not positions[key].cursor)
        if not all(store.remote.any_refused([key]) for key in unlisted):
            return None
        self.collections, self.chosen = known, chosen
        self.problems = store.facts.get(_PROBLEMS, list[ProblemRow]) or []
        return Listing({k: known[k] for k in chosen if k in heard}, store, context, Look.NEWS)

    def _begin(self, copy: Copy, source: Source, context: SyncContext) -> Listing:
        store = copy.store
        catalog = Catalog(copy, source)
        self.collections = catalog.collections
        self.problems = catalog.problems
        store.facts.put(_PROBLEMS, catalog.problems or None)
        self.chosen = [
            key for key in self._choose(copy.workspace.selected) if key not in catalog.unreadable
        ]
        if self.rewind:
            store.check()
            self._read_deletions(copy, source, context)
            store.remote.rewind(self.chosen)
        if self.retry:
            store.retry_all()
        self.rewind = self.retry = False
        self._owed = max(self._owed, Look.ROUTINE)
        chosen = {key: self.collections[key] for key in self.chosen}
        listing = Listing(chosen, store, context, self._owed)
        listing.failure = catalog.failure
        return listing

    def _read_deletions(self, copy: Copy, source: Source, context: SyncContext) -> None:
        """Before cursors are dropped: a whole listing cannot tell them from events that age out."""
        positions = copy.store.remote.positions()
        calendars = {
            key: each
            for key in self.chosen
            if (each := self.collections[key]).window and each.extension and positions[key].cursor
        }
        listing = Listing(calendars, copy.store, context, Look.EXACT)
        while not (listing.finished or context.should_yield()):
            listing.run(source, copy.store, context)

    def _choose(self, selected: list[int]) -> list[int]:
        if self.only is None:
            return selected
        chosen = {key: self.collections[key] for key in selected}
        if keys := called(self.only, chosen):
            return keys
        raise no_such_collection(self.only, (each.name for each in chosen.values()))


def called(name: str, collections: dict[int, Collection]) -> list[int]:
    for fold in (str, str.casefold):
        if keys := [key for key, each in collections.items() if fold(each.name) == fold(name)]:
            return keys
    meant = meaning(name, list(collections.values()), {})
    return [key for key, each in collections.items() if each.id in meant.ids and not meant.inside]


def no_such_collection(name: str, others: Iterable[str]) -> NoSuchCollection:
    shown = sorted(others)
    if len(shown) > _MOST_NAMED:
        shown[_MOST_NAMED:] = ["…"]
    return NoSuchCollection(
        msg("There is no collection called {only!r}.", only=name),
        remedy=msg("Choose from: {names}", names=", ".join(shown)),
    )

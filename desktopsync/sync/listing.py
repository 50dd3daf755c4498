"""Brings the remote view up to date, several collections at a time.

A rough token is stored with the number of the rotation's present round, so it goes out of date by
itself. Each collection's rounds begin at a time of its own, which spreads the work.
"""

import math
from collections import deque
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from functools import partial
from typing import Any

from desktopsync.core import tracing
from desktopsync.core.errors import CursorExpired, ItemRejected, Postponed, Transient, Unavailable
from desktopsync.core.model import Collection, Cursor, Entry, Page
from desktopsync.core.source import Source
from desktopsync.core.tasks import Look
from desktopsync.state.store import Store
from desktopsync.sync.context import SyncContext
from desktopsync.sync.titling import Titling

_PATIENCE_S = 0.25  # a short listing ends first, so that a moved message is known as one
_MOST_NEWS = 100  # more are probably moved, and need no download once their old folder is listed
_ROUND_S = 3600  # the longest that a change waits which no token shows
_ROUND_SYNCS = 12
_PHASES = 1000


class Listing:
    """One reading of every collection's changes. It can span slices."""

    def __init__(
        self, collections: dict[int, Collection], store: Store, context: SyncContext, look: Look
    ) -> None:
        positions = store.remote.positions()
        interval_s = context.settings.sync.interval_s
        # A collection is read by the first sync after its turn, up to an interval later.
        round_s = min(_ROUND_S, _ROUND_SYNCS * interval_s) - interval_s
        self._rounds = context.clock.now() / round_s if round_s > 0 else None
        self.look = look
        self.pages = 0
        self.failure: Transient | None = None
        """Why some collection was left out. The others go on."""
        self.postponed: Postponed | None = None
        self._collections = collections
        self._todo: deque[tuple[int, Cursor | None]] = deque(
            (key, positions[key].cursor)
            for key in collections
            if not self._is_current(key, positions[key].token)
        )
        # Such services also count logins, and nobody is waiting.
        self._one_by_one = (
            look is not Look.EXACT
            and any(collection.rough for collection in collections.values())
            and any(cursor for _, cursor in self._todo)
        )
        # A listing that began before its token was read may have missed what the token covers.
        self._resumed = {key for key, position in positions.items() if position.paging}
        self._rewound: set[int] = set()
        self._titlings: dict[int, Titling] = {}
        self._news = 0

    @property
    def finished(self) -> bool:
        return not (self._todo or self._titlings)

    def run(self, source: Source, store: Store, context: SyncContext) -> None:
        """Until finished, or it is time to yield or to fetch the new mail that it has found.

        After an error, start a new Listing.
        """
        running: dict[Future[Any], tuple[int, Callable[[Any], None]]] = {}
        patient_until = context.clock.now() + _PATIENCE_S
        self._news = 0
        width = 1 if self._one_by_one else math.inf

        def stopping() -> bool:
            has_news = 0 < self._news <= _MOST_NEWS
            return context.should_yield() or (has_news and context.clock.now() > patient_until)

        with tracing.thread_pool(source.concurrency, "list") as pool:
            while True:
                most = min(width, source.concurrency)
                while self._todo and len(running) < most and not stopping():
                    key, cursor = self._todo.popleft()
                    future = pool.submit(source.changes, self._collections[key], cursor)
                    running[future] = key, partial(self._take, key, store, source.fetch_size)
                for key, titling in self._titlings.items():
                    while titling.batches and len(running) < most and not stopping():
                        asked = titling.batches.popleft()
                        titled = pool.submit(source.read_titles, self._collections[key], asked)
                        running[titled] = key, partial(self._take_titles, key, store, asked)
                if not running:
                    return
                ready = wait(running, return_when=FIRST_COMPLETED).done
                context.check_halt()
                for future in ready:
                    self._settle(*running.pop(future), future, store)

    def _is_current(self, key: int, stored: str | None) -> bool:
        sufficient = {self._token(key, rough=False)}
        if self.look is not Look.EXACT:
            sufficient.add(self._token(key, rough=True))
        elif self._is_rough(key):
            return False
        return stored is not None and stored in sufficient

    def _is_rough(self, key: int) -> bool:
        return self._collections[key].rough or bool(self._collections[key].shortfall)

    def _token(self, key: int, *, rough: bool) -> str | None:
        """As it is stored. A shortfall may begin or end while nothing else changes."""
        collection = self._collections[key]
        if collection.token is None or not (rough or self._is_rough(key)):
            return collection.token
        if self._rounds is None:
            return None
        turn = math.floor(self._rounds + key % _PHASES / _PHASES)
        return f"{collection.token} round {turn}{' short' * bool(collection.shortfall)}"

    def _settle(
        self, key: int, take: Callable[[Any], None], future: Future[Any], store: Store
    ) -> None:
        if future.exception():
            self._titlings.pop(key, None)
        try:
            result = future.result()
        except CursorExpired as error:
            store.remote.rewind([key])
            if key in self._rewound:
                self.failure = Transient(error.message, remedy=error.remedy)
            else:
                self._rewound.add(key)
                self._resumed.discard(key)
                self._todo.appendleft((key, None))
        except ItemRejected as error:
            store.remote.refuse(key, str(error))
        except Postponed as error:
            self.postponed = error
        except Unavailable:
            raise
        except Transient as error:
            self.failure = error
        else:
            take(result)

    def _take(self, key: int, store: Store, batch_size: int, page: Page) -> None:
        if (titling := Titling(key, page, store, batch_size)).left:
            self._titlings[key] = titling
        else:
            self._commit(key, store, page)

    def _take_titles(self, key: int, store: Store, asked: list[Entry], titled: list[Entry]) -> None:
        if titling := self._titlings.get(key):
            titling.take(asked, titled, store)
            self.pages += 1
            if not titling.left:
                self._commit(key, store, self._titlings.pop(key).page())

    def _commit(self, key: int, store: Store, page: Page) -> None:
        token = None if key in self._resumed else self._token(key, rough=page.rough)
        store.remote.apply(key, page, token)
        self._news += sum(not entry.rank for entry in page.entries)
        if page.more:
            self.pages += 1
            self._todo.appendleft((key, page.cursor))
        elif shortfall := page.shortfall or self._collections[key].shortfall:
            lasts = page.rough or not page.shortfall
            store.remote.refuse(key, shortfall, token if lasts else None)

"""Brings the remote view up to date, several collections at a time."""

from collections import deque
from concurrent.futures import FIRST_COMPLETED, Future, wait

from desktopsync.core import tracing
from desktopsync.core.errors import CursorExpired, ItemRejected, Transient, Unavailable
from desktopsync.core.model import Collection, Cursor, Page
from desktopsync.core.source import Source
from desktopsync.state.store import Store
from desktopsync.sync.context import SyncContext

_PATIENCE_S = 0.25  # a short listing ends first, so that a moved message is known as one
_MOST_NEWS = 100  # more are probably moved, and need no download once their old folder is listed


class Listing:
    """One reading of every collection's changes. It can span slices."""

    def __init__(self, collections: dict[int, Collection], store: Store) -> None:
        positions = store.remote.positions()
        self.pages = 0
        self.failure: Transient | None = None
        """Why some collection was left out. The others go on."""
        self._collections = collections
        self._todo: deque[tuple[int, Cursor | None]] = deque(
            (key, positions[key].cursor)
            for key, collection in collections.items()
            if collection.token is None or collection.token != positions[key].token
        )
        # A listing that began before its token was read may have missed what the token covers.
        self._resumed = {key for key, position in positions.items() if position.paging}
        self._rewound: set[int] = set()
        self._news = 0

    @property
    def finished(self) -> bool:
        return not self._todo

    def run(self, source: Source, store: Store, context: SyncContext) -> None:
        """Until finished, or it is time to yield or to fetch the new mail that it has found.

        After an error, start a new Listing.
        """
        running: dict[Future[Page], int] = {}
        patient_until = context.clock.now() + _PATIENCE_S
        self._news = 0

        def stopping() -> bool:
            has_news = 0 < self._news <= _MOST_NEWS
            return context.should_yield() or (has_news and context.clock.now() > patient_until)

        with tracing.thread_pool(source.concurrency, "list") as pool:
            while True:
                while self._todo and len(running) < source.concurrency and not stopping():
                    key, cursor = self._todo.popleft()
                    running[pool.submit(source.changes, self._collections[key], cursor)] = key
                if not running:
                    return
                ready = wait(running, return_when=FIRST_COMPLETED).done
                context.check_halt()
                for future in ready:
                    self._take(running.pop(future), future, store)

    def _take(self, key: int, future: Future[Page], store: Store) -> None:
        try:
            page = future.result()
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
        except Unavailable:
            raise
        except Transient as error:
            self.failure = error
        else:
            token = None if key in self._resumed else self._collections[key].token
            store.remote.apply(key, page, token)
            self._news += sum(not entry.rank for entry in page.entries)
            if page.more:
                self.pages += 1
                self._todo.appendleft((key, page.cursor))
            elif shortfall := page.shortfall or self._collections[key].shortfall:
                store.remote.refuse(key, shortfall)

"""On a small daily budget, a book is first listed only if that leaves calls for pages."""

import threading
from collections.abc import Callable

from desktopsync.core.errors import Postponed, Throttled
from desktopsync.core.model import Page
from desktopsync.net.quota import Meter

_CALLS_PER_LISTING = 2


class FirstListings:
    """Safe in any thread."""

    def __init__(self, meter: Meter) -> None:
        self._meter = meter
        self._turn = threading.Lock()  # each listing must know what the one before has cost
        self._unfetched: dict[str, set[str]] = {}

    def listing(self, book: str, read: Callable[[], Page]) -> Page:
        with self._turn:
            # Half a day at most, so that one large book does not keep the others out.
            owed = min(sum(map(len, self._unfetched.values())), self._meter.budget[0] // 2)
            try:
                self._meter.check(backlog=True, calls=_CALLS_PER_LISTING + owed)
                page = read()
            except Throttled as error:
                until, backlog_only = error.until, error.backlog_only
                raise Postponed(error.message, until=until, backlog_only=backlog_only) from error
            self._unfetched[book] = {entry.id for entry in page.entries if entry.id.isdecimal()}
            return page

    def fetched(self, book: str, id: str) -> None:
        self._unfetched.get(book, set()).discard(id)

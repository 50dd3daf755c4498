"""Asks the engine for what the list shows, and keeps that fresh."""

import time
from functools import partial

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtGui import QGuiApplication

from desktopsync.core.hits import Results, Totals
from desktopsync.core.status import Fault
from desktopsync.gui.bridge import Bridge
from desktopsync.gui.latest import Latest
from desktopsync.gui.library.hit_list import HitList
from desktopsync.gui.library.model import PAGE_ROWS, Listing, pages_of
from desktopsync.ipc.client import Client

_ASK_AGAIN_S = 2
_IDLE_PER_BUSY = 20
"""A search that is slow is asked again that much less often."""

_DRIFT = 10
"""How many rows a hit is looked for from where it is expected."""

_Fresh = tuple[dict[int, Results], Totals]


class Finder(QObject):
    answered = Signal()
    """The list has begun anew, or the search was refused."""
    changed = Signal()

    def __init__(self, bridge: Bridge, hits: HitList) -> None:
        super().__init__(hits)
        self._list = hits
        self._searches, self._counts, self._renewals = (Latest(bridge) for _ in range(3))
        self.listing = Listing()
        """What was last asked for."""
        self.results = Results()
        self.totals: Totals | None = None
        """None while they are being counted."""
        self.fault: Fault | None = None
        self._select, self._due_at = False, 0.0

    @property
    def busy(self) -> bool:
        return self._searches.busy

    def find(self, listing: Listing, *, select: bool) -> None:
        """The rows on show stay until the answer comes."""
        self.listing, self._select = listing, select
        self._searches.ask(partial(listing.page, number=0), self._begin, self._refuse)

    def renew(self) -> None:
        """Mail arrives and moves while it is on show."""
        started = time.monotonic()
        if started < self._due_at or self.busy or self._counts.busy or self._renewals.busy:
            return
        if self.fault:
            self.find(self.listing, select=self._select)
            return
        listing, rows, had = self.listing, self._list.needed_rows(), self._list.rows.rowCount()

        def fetch(client: Client) -> _Fresh:
            totals = client.totals(listing.query)
            shifted = (row + totals.count - had + by for row in rows for by in (-_DRIFT, _DRIFT))
            numbers = pages_of(row for row in (*rows, *shifted) if row < totals.count) or {0}
            return {number: listing.page(client, number) for number in numbers}, totals

        def take(fresh: _Fresh) -> None:
            self._wait(_IDLE_PER_BUSY * (time.monotonic() - started))
            moved_on = self.busy or listing != self.listing or had != self._list.rows.rowCount()
            held = QGuiApplication.mouseButtons() != Qt.MouseButton.NoButton
            if not (moved_on or held) and pages_of(self._list.needed_rows()) <= pages_of(rows):
                pages, self.totals = fresh
                self.results = pages[min(pages)]
                self._list.renew({n: page.hits for n, page in pages.items()}, self.totals.count)
                self.changed.emit()

        self._renewals.ask(fetch, take, lambda _: self._wait())

    def _wait(self, seconds: float = 0) -> None:
        self._due_at = time.monotonic() + max(_ASK_AGAIN_S, seconds)

    def _begin(self, results: Results, fault: Fault | None = None) -> None:
        self.results, self.totals, self.fault = results, None, fault
        self._wait()
        self._list.begin(self.listing, results.hits, select=self._select)
        if results.hits:
            call = partial(Client.totals, query=self.listing.query)
            self._counts.ask(call, partial(self._counted, self.listing), lambda _: None)
        else:
            self.totals = Totals()
        self.answered.emit()
        self.changed.emit()

    def _refuse(self, fault: Fault) -> None:
        self._begin(Results(), fault)

    def _counted(self, listing: Listing, totals: Totals) -> None:
        if listing == self._list.rows.listing and not self.fault:
            self.totals = totals
            if self._list.rows.rowCount() >= PAGE_ROWS:
                self._list.grow(totals.count)
            self.changed.emit()

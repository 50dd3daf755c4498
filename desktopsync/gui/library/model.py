"""Every hit of a search as a row, of which only the pages near the eye are held."""

from collections.abc import Callable, Iterable
from functools import partial

from msgspec import Struct
from PySide6.QtCore import QModelIndex, QObject, Signal
from PySide6.QtGui import QStandardItemModel

from desktopsync.core.hits import Hit, Results, Sort
from desktopsync.gui.bridge import Bridge
from desktopsync.gui.latest import Latest
from desktopsync.gui.library.rows import spoken
from desktopsync.gui.widgets.table import Index, Role
from desktopsync.ipc.client import Client
from desktopsync.text.language import tr

PAGE_ROWS = 100
_MOST_PAGES = 30
_WORDED = frozenset(map(int, (Role.DisplayRole, Role.AccessibleTextRole)))

Pages = dict[int, list[Hit]]


class Listing(Struct, frozen=True):
    query: str = ""
    sort: Sort = "newest"

    def page(self, client: Client, number: int) -> Results:
        return client.search(self.query, PAGE_ROWS, number * PAGE_ROWS, self.sort)


def pages_of(rows: Iterable[int]) -> set[int]:
    return {row // PAGE_ROWS for row in rows if row >= 0}


def hit_at(pages: Pages, row: int) -> Hit | None:
    number, place = divmod(row, PAGE_ROWS)
    page = pages.get(number, [])
    return page[place] if place < len(page) else None


class HitModel(QStandardItemModel):
    """It has no items. The base class counts and selects rows without a call into Python each."""

    arrived = Signal()
    failed = Signal(object)

    def __init__(self, parent: QObject, bridge: Bridge, needed: Callable[[], list[int]]) -> None:
        """`needed` gives the rows that have to be at hand, the most urgent first."""
        super().__init__(0, 1, parent)
        self.listing = Listing()
        self.pages: Pages = {}
        self._needed, self._fetches = needed, Latest(bridge)

    def at(self, row: int) -> QModelIndex:
        return self.index(row, 0)

    def hit(self, row: int) -> Hit | None:
        return hit_at(self.pages, row)

    def data(self, index: Index, role: int = 0) -> str | None:
        if role not in _WORDED:
            return None
        hit = self.hit(index.row())
        return spoken(hit) if hit else tr("Loading…")

    def fill(self, listing: Listing, pages: Pages, count: int) -> None:
        self.listing, self.pages = listing, pages
        self.setRowCount(count)

    def fetch(self) -> None:
        """One page at a time, so that the places a scroll bar is dragged past cost nothing."""
        if self._fetches.busy:
            return
        numbers = (row // PAGE_ROWS for row in self._needed() if 0 <= row < self.rowCount())
        number = next((number for number in numbers if number not in self.pages), None)
        if number is not None:
            call = partial(self.listing.page, number=number)
            self._fetches.ask(call, partial(self._take, self.pages, number), self.failed.emit)

    def _take(self, pages: Pages, number: int, results: Results) -> None:
        if pages is self.pages:
            pages[number] = results.hits
            needed = pages_of(self._needed())
            for old in [each for each in pages if each not in needed][:-_MOST_PAGES]:
                del pages[old]
            self.arrived.emit()
        self.fetch()

"""The list of hits, with its selection and its place."""

import time
from collections.abc import Callable, Iterable

from msgspec import Struct
from PySide6.QtCore import QItemSelection, QItemSelectionModel, QModelIndex, Qt, Signal
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QHeaderView, QTableView

from desktopsync.core.hits import Hit
from desktopsync.gui.bridge import Bridge
from desktopsync.gui.library.model import PAGE_ROWS, HitModel, Listing, Pages, hit_at, pages_of
from desktopsync.gui.library.rows import RowPainter
from desktopsync.ipc.client import Client
from desktopsync.text.language import tr

_Flag = QItemSelectionModel.SelectionFlag
_MOST_HELD = 2000
"""A selection of up to this many is fetched whole, and followed hit by hit."""


class Selection(Struct, frozen=True):
    listing: Listing
    spans: list[range]
    pages: Pages
    whole: bool
    """It is all that the query finds."""

    @property
    def count(self) -> int:
        return sum(map(len, self.spans))

    def known(self) -> list[Hit]:
        """Those of its hits that have been fetched."""
        return [
            hit
            for number, page in sorted(self.pages.items())
            for row, hit in enumerate(page, number * PAGE_ROWS)
            if any(row in span for span in self.spans)
        ]

    def hits(self, client: Client) -> list[Hit]:
        pages, rows = dict(self.pages), [row for span in self.spans for row in span]
        for number in {row // PAGE_ROWS for row in rows} - pages.keys():
            pages[number] = self.listing.page(client, number).hits
        return list({hit.path: hit for row in rows if (hit := hit_at(pages, row))}.values())


class HitList(QTableView):
    """A table of one column, since a QListView lays out every row."""

    chosen = Signal()
    """The selection has changed, or its hits have arrived."""
    dragged = Signal()
    deselected = Signal()
    """The selection could not be followed through a change of the list."""

    def __init__(self, bridge: Bridge) -> None:
        super().__init__()
        self.rows = HitModel(self, bridge, self.needed_rows)
        self._painter = RowPainter(self, self.rows.hit)
        self.setModel(self.rows)
        self.setItemDelegate(self._painter)
        self.setAccessibleName(tr("Results"))
        self.setObjectName("bare")
        self.setShowGrid(False)
        self.setTabKeyNavigation(False)
        self.setDragEnabled(True)
        self.setEditTriggers(QTableView.EditTrigger.NoEditTriggers)
        self.setSelectionMode(QTableView.SelectionMode.ExtendedSelection)
        self.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        self.setVerticalScrollMode(QTableView.ScrollMode.ScrollPerItem)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        self.verticalHeader().setDefaultSectionSize(self._painter.row_height())
        for header in self.horizontalHeader(), self.verticalHeader():
            header.hide()
        self.verticalScrollBar().valueChanged.connect(self.rows.fetch)
        self.selectionModel().selectionChanged.connect(self._announce)
        self.rows.arrived.connect(self.viewport().update)
        self.rows.arrived.connect(self.chosen)
        self._arranging = False

    @property
    def current(self) -> Hit | None:
        """The hit, if just one is selected."""
        selection = self.selection()
        return self.rows.hit(selection.spans[0].start) if selection.count == 1 else None

    def selection(self) -> Selection:
        chosen = self.selectionModel().selection()
        parts = map(chosen.at, range(chosen.size()))
        spans = _merged(range(each.top(), each.bottom() + 1) for each in parts)
        whole = self.rows.rowCount() > 1 and spans == [range(self.rows.rowCount())]
        return Selection(self.rows.listing, spans, dict(self.rows.pages), whole)

    def needed_rows(self) -> list[int]:
        """Those in sight, then those that the selection is known by, then the next in sight."""
        top = self.verticalScrollBar().value()
        bottom = top + self.viewport().height() // self._painter.row_height()
        selection = self.selection()
        spans = [] if selection.whole else selection.spans
        selected = [row for span in spans for row in (span[0], span[-1])]
        if selection.count <= _MOST_HELD:
            selected += [row for span in spans for row in span[::PAGE_ROWS]]
        return [top, bottom, self.currentIndex().row(), *selected, bottom + 20, top - 20]

    def begin(self, listing: Listing, first_page: list[Hit], *, select: bool) -> None:
        """With the first hit selected, or else with none and at the present day."""
        self._arranging = True
        self.selectionModel().clear()
        self._painter.sort = listing.sort
        self._painter.names_accounts = len({hit.account for hit in first_page}) > 1
        self.rows.fill(listing, {0: first_page}, len(first_page))
        self.scrollToTop()
        if select:
            self.selectionModel().setCurrentIndex(self.rows.at(0), _Flag.ClearAndSelect)
        else:  # events that are yet to come lie above
            self.updateGeometries()
            self.verticalScrollBar().setValue(sum(hit.date > time.time() for hit in first_page))
        self._settle()

    def grow(self, count: int) -> None:
        """The first page comes before the number of hits."""
        whole = self.selection().whole
        self.rows.setRowCount(count)
        self.updateGeometries()  # or the scroll bar would lag behind the count
        if whole:
            self.selectAll()
        self.rows.fetch()

    def renew(self, pages: Pages, count: int) -> None:
        """The selection and the place follow their hits, even through a rename."""
        before, top = self.selection(), self.verticalScrollBar().value()
        current, had = self.currentIndex().row(), self.rows.rowCount()
        if count == had and all(before.pages.get(n, page) == page for n, page in pages.items()):
            self.rows.pages = pages
            self.viewport().update()
            return
        moved = _follower(before.pages, pages)
        spans = [range(count)] if before.whole and count else _followed(before, moved)
        self._arranging = True
        self.rows.fill(self.rows.listing, pages, count)
        chooser, selection = self.selectionModel(), QItemSelection()
        if spans != self.selection().spans:
            for span in spans or ():
                selection.select(self.rows.at(span[0]), self.rows.at(span[-1]))
            chooser.select(selection, _Flag.ClearAndSelect)
        if (row := moved(current)) is not None:
            chooser.setCurrentIndex(self.rows.at(row), _Flag.NoUpdate)
        self.updateGeometries()
        shifts = (new - old for old in range(top, top + 20) if (new := moved(old)) is not None)
        self.verticalScrollBar().setValue(top + next(shifts, 0) if top else 0)
        self._settle()
        if spans is None:
            self.deselected.emit()

    def moveCursor(self, action: QTableView.CursorAction, keys: Qt.KeyboardModifier) -> QModelIndex:
        """In a table, Home and End would go along the row."""
        ends = {self.CursorAction.MoveHome: 0, self.CursorAction.MoveEnd: self.rows.rowCount() - 1}
        return self.rows.at(ends[action]) if action in ends else super().moveCursor(action, keys)

    def startDrag(self, actions: Qt.DropAction) -> None:
        self.dragged.emit()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self.rows.fetch()

    def _settle(self) -> None:
        self._arranging = False
        self.viewport().update()
        self._announce()

    def _announce(self) -> None:
        if not self._arranging:
            self.rows.fetch()
            self.chosen.emit()


def _follower(old: Pages, new: Pages) -> Callable[[int], int | None]:
    """Says where the hit of a row has gone."""

    def likeness(hit: Hit) -> object:
        return hit.account, hit.title, hit.date, hit.who

    known = {hit.path for page in old.values() for hit in page}
    rows = [(n * PAGE_ROWS + at, hit) for n, page in new.items() for at, hit in enumerate(page)]
    by_path = {hit.path: row for row, hit in rows}
    renamed = {likeness(hit): row for row, hit in rows if hit.path not in known}

    def moved(row: int) -> int | None:
        hit = hit_at(old, row)
        return by_path.get(hit.path, renamed.get(likeness(hit))) if hit else None

    return moved


def _followed(selection: Selection, moved: Callable[[int], int | None]) -> list[range] | None:
    """None if a span that is known only by its ends no longer holds what it did."""
    found = []
    for span in selection.spans:
        if pages_of((*span[::PAGE_ROWS], span[-1])) <= selection.pages.keys():
            found += [range(row, row + 1) for row in map(moved, span) if row is not None]
            continue
        first, last = moved(span[0]), moved(span[-1])
        if first is None or last != first + len(span) - 1:
            return None
        found.append(range(first, first + len(span)))
    return _merged(found)


def _merged(parts: Iterable[range]) -> list[range]:
    spans: list[range] = []
    for part in sorted(parts, key=lambda part: part.start):
        if spans and part.start <= spans[-1].stop:
            spans[-1] = range(spans[-1].start, max(spans[-1].stop, part.stop))
        else:
            spans.append(part)
    return spans

"""The middle of the page: what was found where, by year and as a list."""

from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtGui import QActionGroup
from PySide6.QtWidgets import QFrame, QMenu, QStackedWidget

from desktopsync.core.hits import Sort
from desktopsync.core.messages import count
from desktopsync.gui.bridge import Bridge
from desktopsync.gui.library import terms
from desktopsync.gui.library.finder import Finder
from desktopsync.gui.library.hit_list import HitList
from desktopsync.gui.library.years import YearChart
from desktopsync.gui.widgets.basic import (
    STRETCH,
    Button,
    ElidedLine,
    Notice,
    Text,
    box,
    column,
    empty_state,
    row,
)
from desktopsync.text import hits
from desktopsync.text.language import joined, shown, tr

PROBLEMS = "has:problem"
_SORTS: dict[Sort, str] = {
    "newest": tr("Newest first"),
    "oldest": tr("Oldest first"),
    "best": tr("Best match"),
    "sender": tr("By sender"),
    "largest": tr("Largest first"),
}
_LONGEST_NOTES = 400


class ResultsCard(QFrame):
    sorted = Signal()
    widened = Signal()

    def __init__(self, bridge: Bridge) -> None:
        super().__init__()
        self._bridge = bridge
        self.list, self.chart = HitList(bridge), YearChart()
        self.finder = Finder(bridge, self.list)
        self.sort: Sort = "newest"
        self._tally, self._notes = ElidedLine(role="strong"), Text(role="caption")
        self._order, menu = Button(_SORTS[self.sort], icon="sort", role="quiet"), QMenu(self)
        self._orders = QActionGroup(self)
        for sort, label in _SORTS.items():
            action = self._orders.addAction(menu.addAction(label, partial(self.sort_by, sort)))
            action.setCheckable(True)
            action.setChecked(sort == self.sort)
        self._order.setMenu(menu)
        self._order.setAccessibleDescription(tr("Order of the list"))
        self._widen = Button(tr("Search everywhere"), self.widened.emit, role="link")
        self._all_years = Button(
            tr("All years"), partial(self.chart.picked.emit, None), role="link"
        )

        hint = tr("Check the spelling, or try fewer words.")
        self._nothing = empty_state("search", tr("Nothing found"), hint)
        self._empty = empty_state("inbox", tr("Nothing here yet"))
        self._all_read = empty_state("search", tr("Nothing here was cut short or unreadable"))
        self._refusal = Notice("info")
        self._refused = box(column(self._refusal, STRETCH, margin=4))
        self._stack = QStackedWidget()
        for state in self.list, self._nothing, self._empty, self._all_read, self._refused:
            self._stack.addWidget(state)
        top = row(8, self._tally, self._order, gap=0)
        top.setStretchFactor(self._tally, 1)
        links = row(3, self._widen, self._all_years, STRETCH, gap=0)
        chart, notes = (row(8, part, 8, gap=0) for part in (self.chart, self._notes))
        layout = column(top, chart, links, notes, self._stack, gap=2, margin=4)
        layout.setStretchFactor(self._stack, 1)
        self.setObjectName("card")
        self.setLayout(layout)

    def sort_by(self, sort: Sort) -> None:
        self.sort = sort
        self._order.relabel(_SORTS[sort], "sort")
        self._orders.actions()[list(_SORTS).index(sort)].setChecked(True)
        self.sorted.emit()

    def present(self, folder: str, typed: str) -> None:
        """`folder` is the name of the one that is looked in, if any."""
        finder, year, searching = self.finder, terms.year(typed), bool(typed)
        results, found = finder.results, self.list.rows.rowCount()
        if finder.fault:
            self._tally.setText("")
        elif finder.totals:
            counted = count(found, "hit") if searching else count(found, "item")
            within = tr("{hits} in {folder}", hits=counted, folder=folder)
            self._tally.setText(within if folder else shown(counted))
        self._widen.setVisible(searching and bool(folder) and not finder.fault)
        self._all_years.setVisible(year is not None)
        self.chart.setVisible(found > 0 or year is not None)

        left = self._bridge.view.overview.index_left
        growing = [hits.growing(left)] if left or results.indexing else []
        notes = [*map(shown, results.notes), *([*map(hits.skipped, results.skipped)] or growing)]
        self._notes.setText(joined(notes)[:_LONGEST_NOTES])
        self._notes.setVisible(bool(notes) and not finder.fault)
        self._refusal.tell(finder.fault)
        lacking = {"": self._empty, PROBLEMS: self._all_read}.get(typed, self._nothing)
        self._stack.setCurrentWidget(
            self._refused if finder.fault else self.list if found else lacking
        )

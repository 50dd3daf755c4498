"""The Library: folders, the hits of a folder or a search, and the chosen one beside them."""

import re
from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QCoreApplication, QEvent, QObject, QPoint, Qt
from PySide6.QtGui import QKeyEvent, QKeySequence, QShortcut
from PySide6.QtWidgets import QLineEdit, QMenu, QSplitter, QStackedWidget, QWidget

from desktopsync.core.hits import Kind, LibraryFolder, Role, Totals
from desktopsync.core.status import Fault
from desktopsync.gui.bridge import Bridge
from desktopsync.gui.latest import Latest
from desktopsync.gui.library import panels, terms
from desktopsync.gui.library.commands import Commands
from desktopsync.gui.library.filters import Filters
from desktopsync.gui.library.model import Listing
from desktopsync.gui.library.results import PROBLEMS, ResultsCard
from desktopsync.gui.library.tree import EVERYTHING, FolderTree
from desktopsync.gui.reader.pane import ReadingPane
from desktopsync.gui.widgets import theme
from desktopsync.gui.widgets.basic import Button, Notice, box, chain_focus, column, restyle, row
from desktopsync.ipc.client import Client
from desktopsync.text.language import shown, tr

Key = Qt.Key

_FOLDERS_AGAIN_S = 4
_KINDS: dict[Role, Kind] = {
    "calendar": "event",
    "contacts": "contact",
    "drive": "file",
    "book": "page",
}
_LEADING_OR = re.compile(r"^(?:(?:OR|\|)\s+)+")
"""It would join the folder to what follows, and so leave the folder."""


class LibraryPage(QWidget):
    def __init__(self, bridge: Bridge) -> None:
        super().__init__()
        self._bridge = bridge
        self._folders, self._years = Latest(bridge), Latest(bridge)
        self._folders_at, self._before_sender = 0.0, ""
        self.answered: str | None = None
        """The text of the box whose hits are on show."""
        self._once_answered: Callable[[], None] | None = None
        self._pinned: QWidget | None = None
        """A panel that was asked for, and stays until a hit is."""

        self.box = QLineEdit()
        self.box.setObjectName("query")
        self.box.setAccessibleName(tr("Search for"))
        self.box.setClearButtonEnabled(True)
        self._lens = self.box.addAction(
            theme.icon("search", "muted"), QLineEdit.ActionPosition.LeadingPosition
        )
        self.tree, self.results, self.pane = FolderTree(), ResultsCard(bridge), ReadingPane(bridge)
        self.list, self.finder = self.results.list, self.results.finder
        self.commands = Commands(bridge, self.list, self.pane)
        self.filters, self.senders = Filters(self.box), panels.Senders(bridge)
        self._exporter = Button(tr("Export…"), self._export, "export")
        self._tips = panels.tips(self._try)
        self._put_back = Button(tr("Put back…"), self.commands.put_back, "changes")
        self._several = panels.Several(
            Button(tr("Export…"), self.commands.export_selection, "export"),
            Button(tr("Print…"), self.commands.print_selection, "print"),
            self._put_back,
        )
        self._notice: Notice = Notice(action=Button(tr("Dismiss"), lambda: self._notice.tell(None)))
        self._beside = QStackedWidget()
        for panel in self._tips, self.pane, self._several, self.senders:
            self._beside.addWidget(panel)
        self._wanted = ""
        self._lay_out()
        self._connect()
        self._ask()

    def begin(self) -> None:
        self.box.setFocus()
        self.box.selectAll()

    def reveal(self, account: str) -> None:
        """As soon as it is listed, unless the person has chosen a folder by then."""
        self.box.clear()
        self._wanted, self._folders_at = account, 0.0
        self._choose_wanted()

    def refresh(self, now: float) -> None:
        if not self._bridge.view.connected:
            return
        self.pane.warm()
        self.finder.renew()
        if not self._folders.busy and abs(now - self._folders_at) > _FOLDERS_AGAIN_S:
            self._folders_at = now
            self._folders.ask(Client.library, self._show_folders, lambda _: None)

    def changeEvent(self, event: QEvent) -> None:
        if event.type() is QEvent.Type.StyleChange:
            self._lens.setIcon(theme.icon("search", "muted"))
        super().changeEvent(event)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """The box and the list act as one: arrows move in the list, and letters go to the box."""
        if not (isinstance(event, QKeyEvent) and event.type() is QEvent.Type.KeyPress):
            return False
        key, text = event.key(), event.text()
        control = event.modifiers() & Qt.KeyboardModifier.ControlModifier
        if key in (Key.Key_Return, Key.Key_Enter):
            self._once_answered = self.pane.reveal if control else self.pane.open
            if not self.finder.busy:  # or it would open a hit of what was typed a moment ago
                self._answered()
        elif key == Key.Key_Escape:
            self.box.clear()
            self.box.setFocus()
        elif key in (Key.Key_Up, Key.Key_Down, Key.Key_PageUp, Key.Key_PageDown):
            self._pin(None)
            self.list.keyPressEvent(event)
        elif watched is self.box or control:
            return False
        elif key == Key.Key_Backspace or (text.strip() and text.isprintable()):
            self.box.setFocus()
            self.box.end(False)
            QCoreApplication.sendEvent(self.box, event)
        else:
            return False
        return True

    def _lay_out(self) -> None:
        narrow = Button(tr("Filter"), icon="filter")
        narrow.setCheckable(True)
        narrow.toggled.connect(self.filters.setVisible)
        narrow.clicked.connect(lambda on: (self.filters.first if on else self.box).setFocus())
        export = self._exporter
        export.setToolTip(tr("Everything in the list, or the selection if it is of several"))
        tips = Button("", partial(self._pin, self._tips), "help", "quiet")
        tips.setAccessibleName(tr("Search tips"))
        tips.setToolTip(tr("Search tips"))
        views = (
            Button(tr("Top senders"), self._show_senders, "people", "view"),
            Button(
                tr("Largest items"), partial(self.results.sort_by, "largest"), "largest", "view"
            ),
            Button(tr("Not fully searchable"), self._show_problems, "problems", "view"),
        )
        panes, line = QSplitter(), self.fontMetrics().height()
        panes.setChildrenCollapsible(False)
        panes.setHandleWidth(8)
        left = box(column(self.tree, 4, *views, gap=0))
        for place, (pane, least) in enumerate(((left, 9), (self.results, 14), (self._beside, 18))):
            pane.setMinimumWidth(least * line)
            panes.addWidget(pane)
            panes.setStretchFactor(place, (0, 1, 2)[place])
        panes.setSizes([11 * line, 17 * line, 21 * line])
        top = row(self.box, narrow, export, tips, gap=6)
        layout = column(top, self.filters, self._notice, panes)
        layout.setStretchFactor(panes, 1)
        self.setLayout(layout)
        self.filters.hide()
        chain_focus(layout)

    def _connect(self) -> None:
        self.box.textChanged.connect(self._ask)
        self.box.textEdited.connect(lambda: self._pin(None))
        self.tree.chosen.connect(self._open_folder)
        self.tree.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self.tree.customContextMenuRequested.connect(self._offer_for_folder)
        self.results.sorted.connect(self._ask)
        self.results.widened.connect(self.tree.choose_everything)
        self.results.chart.picked.connect(
            lambda year: self.box.setText(terms.with_year(self.box.text(), year))
        )
        self.finder.answered.connect(self._answered)
        self.finder.changed.connect(self._present)
        self.list.chosen.connect(self._choose)
        self.list.pressed.connect(lambda: self._pin(None))
        self.list.doubleClicked.connect(lambda: self.pane.open())
        self.senders.picked.connect(
            lambda query: self.box.setText(f"{query} {self._before_sender}")
        )
        self.commands.sender_wanted.connect(self._show_sender)
        for source in self.pane.noticed, self.commands.noticed:
            source.connect(self._tell)
        self.list.rows.failed.connect(lambda fault: self._tell(fault, "error"))
        for keys, act in (
            ("Ctrl+E", self._exporter.click),
            ("Ctrl+P", self.commands.print_selection),
        ):
            QShortcut(QKeySequence(keys), self).activated.connect(act)
        for widget in self.box, self.list:
            widget.installEventFilter(self)

    @property
    def _folder_name(self) -> str:
        return "" if self.tree.folder.query == EVERYTHING else shown(self.tree.folder.name)

    def _query(self, text: str) -> str:
        """A space at its end stays: it says that the last word is complete."""
        return f"{self.tree.folder.query} {_LEADING_OR.sub('', text.lstrip())}"

    def _ask(self) -> None:
        text, folder = self.box.text(), self._folder_name
        self._once_answered = None
        self._notice.tell(None)
        self.results.chart.mark(terms.year(text))
        everywhere = tr("Search mail, events, contacts, files and pages")
        within = tr("Search in {folder}", folder=folder)
        self.box.setPlaceholderText(within if folder else everywhere)
        listing = Listing(self._query(text), self.results.sort)
        at_start = listing == Listing(f"{EVERYTHING} ")
        self.finder.find(listing, select=not at_start)

    def _show_folders(self, accounts: list[LibraryFolder]) -> None:
        self.tree.present(accounts)
        self._choose_wanted()

    def _choose_wanted(self) -> None:
        if self._wanted and self.tree.choose_account(self._wanted):
            self._wanted = ""

    def _open_folder(self) -> None:
        self._wanted = ""
        self._ask()
        if self._pinned is self.senders:
            self._show_senders()
        else:
            self._pinned = None

    def _answered(self) -> None:
        self.answered = self.box.text()
        act, self._once_answered = self._once_answered, None
        if act and self.list.current:
            act()

    def _present(self) -> None:
        if self.finder.busy:
            return
        text, chart = self.box.text(), self.results.chart
        self._exporter.setEnabled(self.list.rows.rowCount() > 0)
        self.results.present(self._folder_name, text.strip())
        if terms.year(text):  # the other years stay on show, to go to

            def plot(totals: Totals) -> None:
                if text == self.box.text():
                    chart.plot(totals.years)

            call = partial(Client.totals, query=self._query(terms.with_year(text, None)))
            self._years.ask(call, plot, lambda _: None)
        elif self.finder.totals:
            chart.plot(self.finder.totals.years)

    def _choose(self) -> None:
        number, hit = self.list.selection().count, self.list.current
        if hit or number != 1:  # a row whose hit is on its way leaves the last one on show
            self.pane.choose(hit, self.finder.results.words)
        if number > 1:
            self._several.present(number)
            self._put_back.setVisible(self.commands.may_put_back())
        usual = self._several if number > 1 else self.pane if number else self._tips
        self._beside.setCurrentWidget(self._pinned or usual)

    def _pin(self, panel: QWidget | None) -> None:
        if panel is not self._pinned:
            self._pinned = panel
            self._choose()

    def _show_senders(self) -> None:
        self._before_sender = terms.changed(self.box.text(), "from", "")
        self.senders.look_in(self._query(self._before_sender))
        self._pin(self.senders)

    def _show_sender(self, address: str) -> None:
        self.tree.choose_everything()
        self.box.setText(terms.term("from", address) + " ")

    def _show_problems(self) -> None:
        self._pinned = None
        self.box.setText(f"{PROBLEMS} ")

    def _export(self) -> None:
        if self.list.selection().count > 1:
            self.commands.export_selection()
        else:
            kind = _KINDS.get(self.tree.folder.role)
            self.commands.export_query(self._query(self.box.text()), self._folder_name, kind)

    def _offer_for_folder(self, spot: QPoint) -> None:
        folder, menu = self.tree.folder, QMenu(self)
        name, kind = shown(folder.name), _KINDS.get(folder.role, "mail")
        export = partial(self.commands.export_query, self._query(""), name, kind)
        menu.addAction(tr("Export…"), export)
        menu.addAction(tr("Top senders"), self._show_senders)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        menu.popup(self.tree.viewport().mapToGlobal(spot))

    def _tell(self, news: Fault | None, tone: str) -> None:
        restyle(self._notice, "tone", tone)
        self._notice.tell(news)

    def _try(self, example: str) -> None:
        """Leaves the example's value selected, to be typed over."""
        self.box.setText(example)
        self.box.setFocus()
        value = example.rpartition(":")[2].strip('"-')
        self.box.setSelection(example.rindex(value), len(value))

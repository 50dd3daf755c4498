"""What can be done with the selected hits."""

from collections.abc import Callable
from email.utils import parseaddr
from functools import partial

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtGui import QDrag, QGuiApplication
from PySide6.QtWidgets import QMenu

from desktopsync.core.hits import Hit, Kind
from desktopsync.core.messages import count
from desktopsync.core.status import Fault
from desktopsync.gui.bridge import Bridge
from desktopsync.gui.dialogs import opening
from desktopsync.gui.dialogs.report import report_when_done
from desktopsync.gui.dialogs.undo import PutBack
from desktopsync.gui.library.hit_list import HitList
from desktopsync.gui.reader.pane import ReadingPane
from desktopsync.gui.widgets import theme
from desktopsync.text import words
from desktopsync.text.language import tr

_MOST_PUT_BACK = 5000


class Commands(QObject):
    noticed = Signal(object, str)
    sender_wanted = Signal(str)

    def __init__(self, bridge: Bridge, hits: HitList, pane: ReadingPane) -> None:
        super().__init__(hits)
        self._bridge, self._list, self._pane = bridge, hits, pane
        self.menu = QMenu(hits)
        self.menu.aboutToShow.connect(self._fill_menu)
        hits.customContextMenuRequested.connect(
            lambda spot: self.menu.popup(hits.viewport().mapToGlobal(spot))
        )
        hits.dragged.connect(self._drag)
        changed = tr("The selection was cleared, since items came or went inside it.")
        hits.deselected.connect(lambda: self.noticed.emit(Fault("", changed, ""), "info"))

    def export_query(self, query: str, name: str = "", kind: Kind | None = None) -> None:
        from desktopsync.gui.dialogs.export import ExportForm

        first = self._list.rows.hit(0)
        kind = kind or (first.kind if first else "mail")
        ExportForm(self._list.window(), self._bridge, query=query, name=name, kind=kind).open()

    def export_selection(self) -> None:
        from desktopsync.gui.dialogs.export import ExportForm

        def ask(hits: list[Hit]) -> None:
            paths = [hit.path for hit in hits]
            ExportForm(self._list.window(), self._bridge, paths=paths, kind=hits[0].kind).open()

        selection = self._list.selection()
        if selection.whole:
            self.export_query(selection.listing.query)
        else:
            self._with_hits(ask)

    def print_selection(self) -> None:
        from desktopsync.gui.printing import MOST_PRINTED, print_items

        def send(hits: list[Hit]) -> None:
            print_items(self._list.window(), self._bridge, [hit.path for hit in hits])

        if self._list.current and self._pane.current:  # which may be another of its conversation
            send([self._pane.current])
        elif self._few_enough(MOST_PRINTED):
            self._with_hits(send)

    def put_back(self) -> None:
        def ask(hits: list[Hit]) -> None:
            window, paths = self._list.window(), [hit.path for hit in hits if hit.removed]
            detail = tr(
                "It all goes back into the account as it was before. Nothing is deleted, and "
                "whatever is replaced stays in the copy."
            )
            if paths:
                PutBack(
                    window,
                    self._bridge,
                    tr("Put back {items}?", items=count(len(paths), "item")),
                    detail,
                    lambda client: client.begin_allow_put_back(*paths),
                    lambda client: client.put_back_all(paths),
                    partial(report_when_done, window, self._bridge),
                ).open()

        if self._list.current:
            self._pane.put_back()
        elif self._few_enough(_MOST_PUT_BACK):
            self._with_hits(ask)

    def may_put_back(self) -> bool:
        selection = self._list.selection()
        return any(hit.removed for hit in selection.known())

    def _few_enough(self, limit: int) -> bool:
        few = self._list.selection().count <= limit
        if not few:
            self._refuse(count(limit, "item"))
        return few

    def _refuse(self, limit: str) -> None:
        most = tr("That takes {items} at most.", items=limit)
        self.noticed.emit(Fault("", most, tr("Select fewer, or export them.")), "info")

    def _fail(self, fault: Fault) -> None:
        self.noticed.emit(fault, "error")

    def _with_hits(self, act: Callable[[list[Hit]], object]) -> None:
        self._bridge.ask(self._list.selection().hits, lambda hits: hits and act(hits), self._fail)

    def _drag(self) -> None:
        from desktopsync.gui.dragging import MOST_DRAGGED, MOST_DRAGGED_BYTES, DraggedFiles

        def start(hits: list[Hit]) -> None:
            if sum(hit.size for hit in hits) > MOST_DRAGGED_BYTES:
                self._refuse(words.size(MOST_DRAGGED_BYTES))
            elif QGuiApplication.mouseButtons() & Qt.MouseButton.LeftButton:
                drag = QDrag(self._list)
                drag.setMimeData(DraggedFiles(hits, self._fail))
                drag.setPixmap(theme.icon("mail", "accent").pixmap(32))
                drag.exec(Qt.DropAction.CopyAction)

        if not self._few_enough(MOST_DRAGGED):
            return
        selection = self._list.selection()
        if len(known := selection.known()) == selection.count:
            start(known)  # some desktops let a drag begin only within the mouse's event
        else:
            self._with_hits(start)

    def _fill_menu(self) -> None:
        menu, pane, hit = self.menu, self._pane, self._list.current
        menu.clear()
        if hit:
            opener = menu.addAction(tr("Open"), pane.open)
            opener.setEnabled(opening.may_open(hit.path, hit.kind == "mail"))
            menu.addAction(tr("Show in folder"), pane.reveal)
            if hit.kind != "mail":
                menu.addAction(tr("Versions…"), pane.show_versions)
            elif hit.who:
                address = parseaddr(hit.who)[1]
                sender = f"<{address}>" if "@" in address else hit.who  # brackets make it exact
                menu.addAction(
                    tr("Mail from this sender"), partial(self.sender_wanted.emit, sender)
                )
            menu.addSeparator()
        if self._list.selection().count:
            menu.addAction(tr("Export…"), self.export_selection)
            menu.addAction(tr("Print…"), self.print_selection)
            if self.may_put_back():
                menu.addAction(tr("Put back…"), self.put_back)
            menu.addSeparator()
        menu.addAction(tr("Select all"), self._list.selectAll)

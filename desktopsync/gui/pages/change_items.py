"""The items of the chosen change, beneath the list of changes."""

from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from desktopsync.core.change_log import CONTAINERS
from desktopsync.core.history import ChangedItem, LoggedChange
from desktopsync.core.registry import Content, content_of
from desktopsync.core.status import Fault
from desktopsync.gui.bridge import Bridge, open_path
from desktopsync.gui.dialogs import opening
from desktopsync.gui.dialogs.undo import Undo, title_of
from desktopsync.gui.dialogs.versions import open_versions
from desktopsync.gui.paged import PAGE_SIZE, Paged
from desktopsync.gui.widgets.basic import Notice, Text, column
from desktopsync.gui.widgets.table import Column, Command, GroupCommand, Table
from desktopsync.ipc.client import Client
from desktopsync.text import words
from desktopsync.text.language import shown, tr

_AFTERWARDS = 2


class ChangeItems(QWidget):
    def __init__(self, bridge: Bridge) -> None:
        super().__init__()
        self._bridge = bridge
        self._change: LoggedChange | None = None
        self._items: Paged[ChangedItem] = Paged(bridge, self._show)
        columns: list[Column[ChangedItem]] = [
            Column(tr("Item"), title_of),
            Column(tr("Was in"), _place, 18),
            Column(tr("Afterwards"), lambda item: shown(item.detail), 22),
            Column(tr("Size"), lambda item: words.size(item.size) if item.size else "", 8),
        ]
        commands: list[Command[ChangedItem] | GroupCommand[ChangedItem]] = [
            Command(tr("Open"), "open", self._open, lambda item: bool(item.file)),
            Command(tr("Versions…"), "history", self._show_versions, self._has_versions),
            GroupCommand(tr("Put back selected"), "changes", self._undo, self._can_undo),
        ]
        hint = Text(tr("Select one change to see its items."), "muted")
        hint.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.table = Table(
            tr("Items of the change"),
            columns,
            commands,
            lambda item: shown(item.detail) or title_of(item),
            hint,
            self._open,
            key=lambda item: item.key,
            dense=True,
        )
        self.table.end_reached.connect(self._items.more)
        self._trouble = Notice()
        self.setLayout(column(self._trouble, self.table))
        self._show()

    def follow(self, change: LoggedChange | None) -> None:
        before, self._change = self._change, change
        if change == before:
            return
        if change and before and change.id == before.id:
            self._items.reload()
        else:
            self.table.grid.clearSelection()  # a key means something only in its own log
            self._items.start(partial(Client.change_items, id=change.id) if change else None)
        self._show()

    @property
    def _is_mail(self) -> bool:
        return self._change is not None and content_of(self._change.service) is Content.MAIL

    def _show(self) -> None:
        self._trouble.tell(self._items.fault)
        rows = self._items.rows
        if self._change and content_of(self._change.service) is Content.PAGES:
            # A page takes its images, its source and its folders with it.
            rows = [item for item in rows if item.what in ("item", "book")] or rows
            if len(rows) < PAGE_SIZE and not self._items.fault:
                self._items.more()
        self.table.set_rows(rows, known=self._change is None)
        self.table.grid.setColumnHidden(_AFTERWARDS, not any(item.detail for item in rows))

    def _can_undo(self, _: ChangedItem) -> bool:
        return self._change is not None and self._change.can_undo

    def _has_versions(self, item: ChangedItem) -> bool:
        return item.what == "item" and bool(item.path) and not self._is_mail

    def _undo(self, items: list[ChangedItem]) -> None:
        if self._change:
            Undo(self.window(), self._bridge, [self._change], items).open()

    def _show_versions(self, item: ChangedItem) -> None:
        open_versions(self.window(), self._bridge, item.file or item.path, item.title)

    def _open(self, item: ChangedItem) -> None:
        def tell(fault: Fault | None) -> None:
            if fault:
                self._bridge.refused.emit(fault)

        if item.file:
            mail = self._is_mail
            self._bridge.ask(
                lambda _: opening.to_open(item.file, mail),
                lambda path: tell(open_path(str(path)) if path else None),
            )


def _place(item: ChangedItem) -> str:
    """A folder, calendar or book is logged as its own place."""
    return "" if item.what in CONTAINERS else item.place

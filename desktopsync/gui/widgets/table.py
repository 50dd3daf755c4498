"""A live table of structs, with actions on the selection. Only visible cells are worded."""

from collections.abc import Callable, Sequence
from functools import partial
from operator import attrgetter
from typing import Any, Generic, TypeVar

from msgspec import Struct
from PySide6.QtCore import (
    QAbstractTableModel,
    QItemSelectionModel,
    QModelIndex,
    QPersistentModelIndex,
    QRectF,
    Qt,
    Signal,
)
from PySide6.QtGui import QAction, QPainter
from PySide6.QtWidgets import (
    QHeaderView,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QTableView,
    QWidget,
)

from desktopsync.gui.condition import Look
from desktopsync.gui.widgets import theme
from desktopsync.gui.widgets.basic import Button, ElidedLine, Text, box, column, row, tip
from desktopsync.text.language import tr

Index = QModelIndex | QPersistentModelIndex
Role = Qt.ItemDataRole
_ADD_ROW = QItemSelectionModel.SelectionFlag.Select | QItemSelectionModel.SelectionFlag.Rows
_ROOT = QModelIndex()
_SHOWN, _SPOKEN, _TIP = Role.DisplayRole, Role.AccessibleTextRole, Role.ToolTipRole
_ICON, _INK, _SHARE = Role.DecorationRole, Role.ForegroundRole, Role.UserRole
_ANSWERED = frozenset(map(int, (_SHOWN, _SPOKEN, _TIP, _ICON, _INK, _SHARE)))


R = TypeVar("R")


class Command(Struct, Generic[R], frozen=True):
    title: str
    icon: str
    run: Callable[[R], object]
    fits: Callable[[R], bool] = lambda _: True


class GroupCommand(Struct, Generic[R], frozen=True):
    """For all the selected rows at once. A table that has one lets several be selected."""

    title: str
    icon: str
    run: Callable[[list[R]], object]
    fits: Callable[[R], bool] = lambda _: True
    """It is offered if any row fits, and is given those that do."""
    role: str = ""


class Column(Struct, Generic[R], frozen=True):
    title: str
    text: Callable[[R], str]
    width: int = 0
    """In digits. Columns with none share what is left."""
    look: Callable[[R], Look | None] | None = None
    share: Callable[[R], float | None] | None = None
    """Draws a progress bar under the text."""
    command: Callable[[R], Command[R]] | None = None
    """The cell is a button."""


def button_column(command: Callable[[R], Command[R]], width: int = 0) -> Column[R]:
    """With no width, it shows the icon alone."""
    return Column(
        "", lambda each: command(each).title if width else "", width or 2, command=command
    )


class Rows(QAbstractTableModel):
    def __init__(
        self, parent: QWidget, columns: Sequence[Column[Any]], key: Callable[[Any], object]
    ) -> None:
        super().__init__(parent)
        self.rows: list[Any] = []
        self.columns, self.key = columns, key

    def replace(self, rows: Sequence[object]) -> None:
        """The selection follows its row, so that a click never acts on another that slid in."""
        self.layoutAboutToBeChanged.emit()
        old, self.rows = self.rows, list(rows)
        if held := self.persistentIndexList():
            wanted = {self.key(old[index.row()]) for index in held}
            places = {key: place for place, key in enumerate(map(self.key, rows)) if key in wanted}
            moved = [self.index(places.get(self.key(old[i.row()]), -1), i.column()) for i in held]
            self.changePersistentIndexList(held, moved)
        self.layoutChanged.emit()

    def rowCount(self, parent: Index = _ROOT) -> int:
        return 0 if parent.isValid() else len(self.rows)

    def columnCount(self, parent: Index = _ROOT) -> int:
        return len(self.columns)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> str | None:
        titled = role == _SHOWN and orientation is Qt.Orientation.Horizontal
        return self.columns[section].title if titled else None

    def data(self, index: Index, role: int = 0) -> object:
        if role not in _ANSWERED:  # most calls, of the hundreds in each frame
            return None
        item, spec = self.rows[index.row()], self.columns[index.column()]
        command = spec.command(item) if spec.command else None
        if role == _SHOWN:
            return spec.text(item)
        if role in (_SPOKEN, _TIP):
            text = command.title if command else spec.text(item)
            return tip(text) if text and role == _TIP else text
        if role == _ICON and command:
            return theme.icon(command.icon, "accent_text")
        if role == _ICON and spec.look and (look := spec.look(item)):
            return theme.state_icon(look)
        if role == _INK and command:
            return theme.color("accent_text")
        if role == _SHARE and spec.share:
            return spec.share(item)
        return None


class _Progress(QStyledItemDelegate):
    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        super().paint(painter, option, index)
        if (share := index.data(_SHARE)) is None:
            return
        cell = QRectF(option.rect)  # type: ignore[attr-defined,unused-ignore]
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(Qt.PenStyle.NoPen)
        for name, part in ("line", 1), ("accent", share):
            painter.setBrush(theme.color(name))
            bar = QRectF(cell.x() + 11, cell.bottom() - 9, (cell.width() - 22) * part, 4)
            painter.drawRoundedRect(bar, 2, 2)
        painter.restore()


class Table(QWidget, Generic[R]):
    selection_changed = Signal()
    end_reached = Signal()
    """It was scrolled to its last rows."""

    def __init__(
        self,
        name: str,
        columns: Sequence[Column[R]],
        commands: Sequence[Command[R] | GroupCommand[R]],
        describe: Callable[[R], str],
        empty: QWidget,
        activate: Callable[[R], object] | None = None,
        *,
        key: Callable[[R], object] = attrgetter("id"),
        dense: bool = False,
    ) -> None:
        """`describe` gives the text shown under the table for the selected row.

        `activate` answers Enter and a double click. `key` tells the rows apart. `dense` is for
        a table that shares its page.
        """
        super().__init__()
        self.model = Rows(self, columns, key)
        self.grid = self._make_grid(name, columns)
        padding = 12 if dense else 24
        self.grid.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + padding)
        self._describe, self._empty, self._activate = describe, empty, activate
        self._detail = Text(role="muted")
        self._commands: list[tuple[Command[R] | GroupCommand[R], Button, QAction]] = []
        for command in commands:
            run = partial(self._run, command)
            action = self.grid.addAction(command.title, run)
            role = ""
            if isinstance(command, GroupCommand):
                role = command.role
                self.grid.setSelectionMode(QTableView.SelectionMode.ExtendedSelection)
            self._commands.append((command, Button(command.title, run, command.icon, role), action))
        self.tools = row()
        self._no_match = ElidedLine(tr("Nothing matches the filter."), "muted")
        self._no_match.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.grid.setLayout(column(self._no_match))
        strip = row(self._detail, *(button for _, button, _ in self._commands))
        strip.setStretch(0, 1)
        self._strip = box(strip)
        frame = box(column(self.grid, margin=4), "card")
        self._content = box(column(self.tools, frame, self._strip, gap=10))
        self.setLayout(column(self._content, empty))
        self.grid.selectionModel().selectionChanged.connect(self._show_selected)
        self.grid.selectionModel().selectionChanged.connect(self.selection_changed)
        self.grid.verticalScrollBar().valueChanged.connect(self._scrolled)
        self.grid.clicked.connect(self._clicked)
        self.grid.activated.connect(self._activated)

    def set_rows(self, rows: Sequence[R], *, filtered: bool = False, known: bool = True) -> None:
        """If a filter hides every row, its controls stay on show.

        Until the rows are `known`, it does not say that there are none.
        """
        if rows != self.model.rows:
            self.model.replace(rows)
        empty = known and not (rows or filtered)
        self._content.setVisible(not empty)
        self._empty.setVisible(empty)
        self._no_match.setVisible(known and not rows)
        self._show_selected()

    def select(self, *keys: object) -> None:
        places = [n for n, item in enumerate(self.model.rows) if self.model.key(item) in keys]
        if places:
            self.grid.clearSelection()
            self.grid.selectRow(places[0])
            self.grid.setFocus()
        for place in places[1:]:
            self.grid.selectionModel().select(self.model.index(place, 0), _ADD_ROW)

    def selected(self) -> list[R]:
        places = sorted(index.row() for index in self.grid.selectionModel().selectedRows())
        return [self.model.rows[place] for place in places]

    def _clicked(self, index: QModelIndex) -> None:
        if command := self.model.columns[index.column()].command:
            item = self.model.rows[index.row()]
            command(item).run(item)

    def _activated(self, index: QModelIndex) -> None:
        if self._activate and not self.model.columns[index.column()].command:
            self._activate(self.model.rows[index.row()])

    def _scrolled(self, value: int) -> None:
        bar = self.grid.verticalScrollBar()
        if value and value >= bar.maximum() - bar.pageStep():
            self.end_reached.emit()

    def _show_selected(self) -> None:
        items = self.selected()
        several = tr("{number:,} selected", number=len(items))
        self._detail.setText(self._describe(items[0]) if len(items) == 1 else several)
        self._strip.setVisible(bool(items))
        for command, button, action in self._commands:
            allowed = isinstance(command, GroupCommand) or len(items) == 1
            fits = allowed and any(map(command.fits, items))
            button.setVisible(fits)
            action.setEnabled(fits)

    def _run(self, command: Command[R] | GroupCommand[R]) -> None:
        if not (items := list(filter(command.fits, self.selected()))):
            return
        if isinstance(command, GroupCommand):
            command.run(items)
        else:
            command.run(items[0])

    def _make_grid(self, name: str, columns: Sequence[Column[R]]) -> QTableView:
        grid = QTableView()
        grid.setModel(self.model)
        grid.setAccessibleName(name)
        grid.setShowGrid(False)
        grid.setWordWrap(False)
        grid.setTabKeyNavigation(False)
        grid.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        grid.setSelectionMode(QTableView.SelectionMode.SingleSelection)
        grid.setContextMenuPolicy(Qt.ContextMenuPolicy.ActionsContextMenu)
        grid.verticalHeader().hide()
        header = grid.horizontalHeader()
        header.setHighlightSections(False)
        header.setDefaultAlignment(Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter)
        for place, spec in enumerate(columns):
            if spec.width:
                digits = grid.fontMetrics().horizontalAdvance("0" * spec.width)
                header.resizeSection(place, digits + 24)
            else:
                header.setSectionResizeMode(place, QHeaderView.ResizeMode.Stretch)
            if spec.share:
                grid.setItemDelegateForColumn(place, _Progress(grid))
        return grid

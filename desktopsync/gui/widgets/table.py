"""A live table of structs, with actions on the selected row. Only visible cells are worded."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Generic, Protocol, TypeVar

from msgspec import Struct
from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, QRectF, Qt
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
_ROOT = QModelIndex()
_SHOWN, _SPOKEN, _TIP = Role.DisplayRole, Role.AccessibleTextRole, Role.ToolTipRole
_ICON, _INK, _SHARE = Role.DecorationRole, Role.ForegroundRole, Role.UserRole
_ANSWERED = frozenset(map(int, (_SHOWN, _SPOKEN, _TIP, _ICON, _INK, _SHARE)))


class Identified(Protocol):
    @property
    def id(self) -> object: ...


R = TypeVar("R", bound=Identified)


class Command(Struct, Generic[R], frozen=True):
    title: str
    icon: str
    run: Callable[[R], object]
    fits: Callable[[R], bool] = lambda _: True


class Column(Struct, Generic[R], frozen=True):
    title: str
    text: Callable[[R], str]
    width: int = 0
    """In digits. Columns with none share what is left."""
    look: Callable[[R], Look] | None = None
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
    def __init__(self, parent: QWidget, columns: Sequence[Column[Any]]) -> None:
        super().__init__(parent)
        self.rows: list[Any] = []
        self.columns = columns

    def replace(self, rows: Sequence[Identified]) -> None:
        """The selection follows its row, so that a click never acts on another that slid in."""
        self.layoutAboutToBeChanged.emit()
        old, self.rows = self.rows, list(rows)
        if held := self.persistentIndexList():
            wanted = {old[index.row()].id for index in held}
            places = {item.id: place for place, item in enumerate(rows) if item.id in wanted}
            moved = [self.index(places.get(old[i.row()].id, -1), i.column()) for i in held]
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
        if role == _ICON and spec.look:
            return theme.state_icon(spec.look(item))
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
    def __init__(
        self,
        name: str,
        columns: Sequence[Column[R]],
        commands: Sequence[Command[R]],
        describe: Callable[[R], str],
        empty: QWidget,
        activate: Callable[[R], object] | None = None,
    ) -> None:
        """`describe` gives the text shown under the table for the selected row.

        `activate` answers Enter and a double click.
        """
        super().__init__()
        self.model = Rows(self, columns)
        self.grid = self._make_grid(name, columns)
        self._describe, self._empty, self._activate = describe, empty, activate
        self._detail = Text(role="muted")
        self._commands: list[tuple[Command[R], Button, QAction]] = []
        for command in commands:
            run = partial(self._run, command)
            action = self.grid.addAction(command.title, run)
            self._commands.append((command, Button(command.title, run, command.icon), action))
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
        self.grid.clicked.connect(self._clicked)
        self.grid.activated.connect(self._activated)

    def set_rows(self, rows: Sequence[R], *, filtered: bool = False) -> None:
        """If a filter hides every row, its controls stay on show."""
        if rows != self.model.rows:
            self.model.replace(rows)
        self._content.setVisible(bool(rows) or filtered)
        self._empty.setVisible(not rows and not filtered)
        self._no_match.setVisible(not rows)
        self._show_selected()

    def select(self, id: object) -> None:
        for place, item in enumerate(self.model.rows):
            if item.id == id:
                self.grid.selectRow(place)
                self.grid.setFocus()

    def _clicked(self, index: QModelIndex) -> None:
        if command := self.model.columns[index.column()].command:
            item = self.model.rows[index.row()]
            command(item).run(item)

    def _activated(self, index: QModelIndex) -> None:
        if self._activate and not self.model.columns[index.column()].command:
            self._activate(self.model.rows[index.row()])

    def _selected(self) -> R | None:
        indexes = self.grid.selectionModel().selectedRows()
        return self.model.rows[indexes[0].row()] if indexes else None

    def _show_selected(self) -> None:
        item = self._selected()
        self._detail.setText(self._describe(item) if item else "")
        self._strip.setVisible(item is not None)
        for command, button, action in self._commands:
            fits = item is not None and command.fits(item)
            button.setVisible(fits)
            action.setEnabled(fits)

    def _run(self, command: Command[R]) -> None:
        if item := self._selected():
            command.run(item)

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
        grid.verticalHeader().setDefaultSectionSize(grid.fontMetrics().height() + 24)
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

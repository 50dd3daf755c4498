"""Two versions of a text side by side, with what differs marked."""

from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import (
    QFontDatabase,
    QTextCharFormat,
    QTextLength,
    QTextOption,
    QTextTableCell,
    QTextTableFormat,
)
from PySide6.QtWidgets import QTextEdit

from desktopsync.gui.widgets import theme
from desktopsync.ipc.conflicts import Row, alike
from desktopsync.text.language import tr


class Differences(QTextEdit):
    """Built cell by cell, so that nothing in a file is ever read as markup."""

    def __init__(self, rows: list[Row]) -> None:
        super().__init__()
        self.setAccessibleName(tr("Differences"))
        self.setReadOnly(True)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setUndoRedoEnabled(False)
        self.setWordWrapMode(QTextOption.WrapMode.WrapAtWordBoundaryOrAnywhere)
        font = QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont)
        font.setPointSizeF(self.font().pointSizeF())
        self.document().setDefaultFont(font)
        self._plain = QTextCharFormat()
        self._plain.setFont(font)

        shape = QTextTableFormat()
        shape.setBorder(0)
        shape.setCellSpacing(0)
        shape.setCellPadding(3)
        share = partial(QTextLength, QTextLength.Type.PercentageLength)
        shape.setWidth(share(100))
        shape.setColumnWidthConstraints([share(49), share(2), share(49)])
        cursor = self.textCursor()
        cursor.beginEditBlock()
        table = cursor.insertTable(len(rows), 3, shape)
        for number, pair in enumerate(rows):
            self._fill(table.cellAt(number, 0), pair.local, pair.remote, "accent")
            self._fill(table.cellAt(number, 2), pair.remote, pair.local, "warning")
        cursor.endEditBlock()
        self.moveCursor(cursor.MoveOperation.Start)

    def _fill(self, cell: QTextTableCell, line: str | None, other: str | None, tone: str) -> None:
        cursor = cell.firstCursorPosition()
        if line == other:
            cursor.insertText("⋯" if line is None else line, self._plain)
            return
        wash = cell.format()
        wash.setBackground(theme.color("hover" if line is None else f"{tone}_wash"))
        cell.setFormat(wash)
        if line:
            marked = QTextCharFormat(self._plain)
            marked.setBackground(theme.color(f"{tone}_line"))
            marked.setFontWeight(700)  # for those who cannot tell the colours apart
            start, end = alike(line, other or "")
            cursor.insertText(line[:start], self._plain)
            cursor.insertText(line[start : len(line) - end], marked)
            cursor.insertText(line[len(line) - end :], self._plain)

"""The list of hits. Rows are painted, so no text in them is ever read as markup."""

import time
from pathlib import PurePath

from PySide6.QtCore import QAbstractListModel, QModelIndex, QRect, QSize, Qt
from PySide6.QtGui import QFont, QFontMetrics, QPainter
from PySide6.QtWidgets import QListView, QStyledItemDelegate, QStyleOptionViewItem, QWidget

from desktopsync.core.hits import Hit
from desktopsync.core.messages import term
from desktopsync.gui.widgets import theme
from desktopsync.gui.widgets.table import Index, Role
from desktopsync.text import hits
from desktopsync.text.language import shown, tr

_ICONS = {"page": "book"}
_ROOT = QModelIndex()
_LINE = Qt.AlignmentFlag.AlignVCenter | Qt.TextFlag.TextSingleLine
_PAD, _GAP, _ICON = 9, 8, 18
_MONTHS = "Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"


def _day(hit: Hit) -> str:
    when = hits.local_time(hit.date)
    month = term(_MONTHS[when.month - 1])
    if when.year == time.localtime().tm_year:
        return tr("{day} {month}", day=when.day, month=month)
    return tr("{day} {month} {year}", day=when.day, month=month, year=when.year)


class _Hits(QAbstractListModel):
    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.rows: list[Hit] = []

    def rowCount(self, parent: Index = _ROOT) -> int:
        return 0 if parent.isValid() else len(self.rows)

    def data(self, index: Index, role: int = 0) -> str | None:
        if role not in (Role.DisplayRole, Role.AccessibleTextRole):
            return None
        hit = self.rows[index.row()]
        state = "Removed" if hit.removed else ""
        parts = (
            hits.title(hit),
            state,
            shown(term(hit.kind)),
            hit.who,
            _day(hit),
            hit.account,
            hit.snippet,
        )
        return ", ".join(filter(None, parts))


class HitList(QListView):
    def __init__(self) -> None:
        super().__init__()
        self._model = _Hits(self)
        self.setModel(self._model)
        self.setItemDelegate(_Row(self))
        self.setAccessibleName(tr("Results"))
        self.setObjectName("bare")
        self.setUniformItemSizes(True)
        self.setVerticalScrollMode(QListView.ScrollMode.ScrollPerPixel)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)

    @property
    def hits(self) -> list[Hit]:
        return self._model.rows

    @property
    def current(self) -> Hit | None:
        return self.hits[self.currentIndex().row()] if self.currentIndex().isValid() else None

    def replace(self, found: list[Hit], *, keep_place: bool) -> None:
        """With `keep_place`, the selection follows its hit, even through a rename."""
        old, scrolled = self.current if keep_place else None, self.verticalScrollBar().value()
        self._model.beginResetModel()
        self._model.rows = found
        self._model.endResetModel()
        self.doItemsLayout()
        place = max(range(len(found)), key=lambda n: _likeness(found[n], old), default=0)
        self.setCurrentIndex(self._model.index(place))
        self.verticalScrollBar().setValue(scrolled if keep_place else 0)


def _likeness(hit: Hit, old: Hit | None) -> tuple[bool, bool]:
    if old is None:
        return False, False
    alike = (hit.account, hit.title, hit.date) == (old.account, old.title, old.date)
    return hit.path == old.path, alike


class _Row(QStyledItemDelegate):
    def __init__(self, view: HitList) -> None:
        super().__init__(view)
        self._view = view

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        return QSize(1, 3 * self._line_height() + 2 * _PAD)

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        view, height = self._view, self._line_height()
        hit, cell = view.hits[index.row()], view.visualRect(index)
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        if chosen := index == view.currentIndex():
            painter.setPen(theme.color("accent" if view.hasFocus() else "accent_wash"))
            painter.setBrush(theme.color("accent_wash"))
            painter.drawRoundedRect(cell.toRectF().adjusted(0.5, 0.5, -0.5, -0.5), 7, 7)
        inner = cell.adjusted(_PAD + _ICON + _PAD, _PAD, -_PAD, -_PAD)
        top, middle, bottom = (
            QRect(inner.x(), inner.y() + n * height, inner.width(), height) for n in range(3)
        )
        icon = theme.icon(_ICONS.get(hit.kind, hit.kind), "accent_text" if chosen else "muted")
        icon.paint(painter, QRect(cell.x() + _PAD, top.y(), _ICON, height))

        usual, strong, small = view.font(), view.font(), view.font()
        strong.setWeight(QFont.Weight.DemiBold)
        small.setPointSizeF(usual.pointSizeF() * 0.9)
        _right(painter, top, _day(hit), small, "muted")
        in_title = hit.snippet == hit.title
        for text, marked in hits.pieces(hits.title(hit), hit.marks if in_title else ()):
            _left(painter, top, text, strong, "text", "warning_line" if marked else "")
        _right(painter, middle, hit.account, small, "muted")
        if hit.removed:
            _left(painter, middle, " Removed ", small, "text", "error_line")
            middle.setLeft(middle.left() + _GAP)
        _left(painter, middle, _who(hit), usual, "text")
        runs = _from_first_mark(hit, QFontMetrics(usual), bottom.width())
        for text, marked in runs if hit.snippet and not in_title else [(_where(hit), False)]:
            if marked:
                _left(painter, bottom, text, strong, "text", "warning_line")
            else:
                _left(painter, bottom, text, usual, "muted")
        painter.restore()

    def _line_height(self) -> int:
        return self._view.fontMetrics().height() + 3


def _who(hit: Hit) -> str:
    """The name without its address, which the preview has."""
    return hit.who.partition(" <")[0].strip('"') or shown(term(hit.kind)).capitalize()


def _where(hit: Hit) -> str:
    folder = PurePath(hit.path).parent
    return tr("In {folder}", folder=(folder.parent if hit.kind == "mail" else folder).name)


def _from_first_mark(hit: Hit, metrics: QFontMetrics, width: int) -> list[tuple[str, bool]]:
    """The snippet, cut at its start if the first match would otherwise be out of sight."""
    runs = list(hits.pieces(hit.snippet, hit.marks))
    if len(runs) > 1 and metrics.horizontalAdvance(runs[0][0] + runs[1][0]) > 0.85 * width:
        runs[0] = metrics.elidedText(runs[0][0], Qt.TextElideMode.ElideLeft, width // 3), False
    return runs


def _left(painter: QPainter, room: QRect, text: str, font: QFont, ink: str, wash: str = "") -> None:
    """Write at the left of `room`, and take the space used from it."""
    metrics = QFontMetrics(font)
    shown = metrics.elidedText(text, Qt.TextElideMode.ElideRight, room.width())
    width = metrics.horizontalAdvance(shown)
    if wash and shown:
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(theme.color(wash))
        painter.drawRoundedRect(room.x() - 1, room.y() + 1, width + 2, room.height() - 2, 3, 3)
    painter.setFont(font)
    painter.setPen(theme.color(ink))
    painter.drawText(room, _LINE, shown)
    room.setLeft(room.left() + (width if shown == text else room.width()))


def _right(painter: QPainter, room: QRect, text: str, font: QFont, ink: str) -> None:
    width = min(QFontMetrics(font).horizontalAdvance(text) + 2, room.width() // 2)
    _left(painter, QRect(room.right() - width, room.y(), width, room.height()), text, font, ink)
    room.setRight(room.right() - width - _GAP)

"""A hit as a row. It is painted, so no text in it is ever read as markup."""

import time
from collections.abc import Callable
from pathlib import PurePath

from PySide6.QtCore import QRect, Qt
from PySide6.QtGui import QFont, QFontMetrics, QPainter
from PySide6.QtWidgets import QAbstractItemView, QStyledItemDelegate, QStyleOptionViewItem

from desktopsync.core.hits import Hit, Sort
from desktopsync.core.messages import term
from desktopsync.gui.widgets import theme
from desktopsync.gui.widgets.table import Index
from desktopsync.text import hits, words
from desktopsync.text.language import shown, tr

_ICONS = {"page": "book"}
_LINE = Qt.AlignmentFlag.AlignVCenter | Qt.TextFlag.TextSingleLine
_PAD, _GAP, _ICON = 6, 8, 16
_MONTHS = "Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"


def _day(hit: Hit) -> str:
    when = hits.local_time(hit.date)
    month = term(_MONTHS[when.month - 1])
    if when.year == time.localtime().tm_year:
        return tr("{day} {month}", day=when.day, month=month)
    return tr("{day} {month} {year}", day=when.day, month=month, year=when.year)


def spoken(hit: Hit) -> str:
    """All that the row shows, for a screen reader."""
    parts = (
        hits.title(hit),
        "Removed" if hit.removed else "",
        shown(term(hit.subkind or hit.kind)),
        hit.who,
        _day(hit),
        tr("Unread") if hit.unread else "",
        tr("Starred") if hit.starred else "",
        tr("Has an attachment") if hit.has_attachment else "",
        words.size(hit.size),
        hit.account,
        shown(term(hit.problem)),
        hit.snippet,
    )
    return ", ".join(filter(None, parts))


class RowPainter(QStyledItemDelegate):
    def __init__(self, view: QAbstractItemView, hit_at: Callable[[int], Hit | None]) -> None:
        super().__init__(view)
        self._view, self._hit_at = view, hit_at
        self.sort: Sort = "newest"
        self.names_accounts = False

    def row_height(self) -> int:
        return 3 * self._view.fontMetrics().height() + 2 * _PAD

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        view = self._view
        cell, height = view.visualRect(index), view.fontMetrics().height()
        inner = cell.adjusted(_GAP + _ICON + _GAP, _PAD, -_GAP, -_PAD)
        lines = [QRect(inner.x(), inner.y() + n * height, inner.width(), height) for n in range(3)]
        selected = view.selectionModel().isSelected(index)
        focused = view.hasFocus() and index == view.currentIndex()
        painter.save()
        painter.fillRect(QRect(inner.x(), cell.bottom(), inner.width(), 1), theme.color("hover"))
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        if selected or focused:
            painter.setPen(theme.color("accent" if focused else "accent_wash"))
            painter.setBrush(theme.color("accent_wash" if selected else "surface"))
            painter.drawRoundedRect(cell.toRectF().adjusted(0.5, 0.5, -0.5, -1.5), 7, 7)
        if hit := self._hit_at(index.row()):
            self._paint_margin(painter, hit, cell.x() + _GAP, lines)
            self._paint_text(painter, hit, *lines)
        else:
            for line, share in zip(lines, (0.4, 0.8, 0.6), strict=True):
                bar = QRect(line.x(), line.y() + 5, round(line.width() * share), height - 10)
                painter.fillRect(bar, theme.color("hover"))
        painter.restore()

    def _paint_margin(self, painter: QPainter, hit: Hit, x: int, lines: list[QRect]) -> None:
        top, middle, _ = (QRect(x, line.y(), _ICON, line.height()) for line in lines)
        if hit.unread:
            theme.icon("unread", "accent").paint(painter, top)
        else:
            theme.icon(_ICONS.get(hit.kind, hit.kind), "faint").paint(painter, top)
        if hit.starred:
            theme.icon("star", "warning_deep").paint(painter, middle)

    def _paint_text(
        self, painter: QPainter, hit: Hit, top: QRect, middle: QRect, bottom: QRect
    ) -> None:
        usual, strong, small = self._view.font(), self._view.font(), self._view.font()
        strong.setWeight(QFont.Weight.DemiBold)
        small.setPointSizeF(usual.pointSizeF() * 0.9)
        _right(painter, top, _day(hit), small, "accent_text" if hit.unread else "muted")
        if hit.removed:
            _left(painter, top, " Removed ", small, "text", "error_line")
            top.setLeft(top.left() + _GAP)
        mail = hit.kind == "mail"  # which is known by its sender, and the rest by their titles
        for_who, for_title = (top, middle) if mail else (middle, top)

        if self.sort == "largest":
            _right(painter, middle, words.size(hit.size), strong, "text")
        if hit.has_attachment:
            spot = QRect(middle.right() - _ICON, middle.y(), _ICON, middle.height())
            theme.icon("paperclip", "muted").paint(painter, spot)
            middle.setRight(spot.left() - 2)
        in_title, font = hit.snippet == hit.title, strong if hit.unread or not mail else usual
        _left(painter, for_who, _who(hit), strong if mail else usual, "text")
        for text, marked in hits.pieces(hits.title(hit), hit.marks if in_title else ()):
            _left(painter, for_title, text, font, "text", "warning_line" if marked else "")

        if self.names_accounts:
            _right(painter, bottom, hit.account, small, "muted")
        if hit.problem and not hit.marks:
            _left(painter, bottom, shown(term(hit.problem)), small, "text", "warning_wash")
        elif hit.snippet and not in_title:
            for text, marked in _from_first_mark(hit, QFontMetrics(small), bottom.width()):
                ink, wash = ("text", "warning_line") if marked else ("muted", "")
                _left(painter, bottom, text, small, ink, wash)
        else:
            _left(painter, bottom, _where(hit), small, "muted")


def _who(hit: Hit) -> str:
    """The name without its address, which the reading pane has."""
    return (
        hit.who.partition(" <")[0].strip('"') or shown(term(hit.subkind or hit.kind)).capitalize()
    )


def _where(hit: Hit) -> str:
    folder = PurePath(hit.path).parent
    return (folder.parent if hit.kind == "mail" else folder).name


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

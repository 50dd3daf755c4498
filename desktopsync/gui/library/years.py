"""Hits by year, as bars that narrow the dates."""

from PySide6.QtCore import QEvent, QRectF, Qt, Signal
from PySide6.QtGui import QKeyEvent, QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from desktopsync.core.messages import count
from desktopsync.gui.widgets import theme
from desktopsync.text.language import listed, tr

_MOST_YEARS = 30
"""Over a longer span, as with one birthday or one wrong date, empty years take no room."""
_WIDEST_STEP = 56


class YearChart(QWidget):
    picked = Signal(object)
    """A year, or None for all."""

    def __init__(self) -> None:
        super().__init__()
        self._bars: list[tuple[int, int]] = []
        self._year: int | None = None
        self._pointed: int | None = None
        self.setAccessibleName(tr("Hits by year"))
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setMouseTracking(True)
        self.setFixedHeight(round(2.3 * self.fontMetrics().height()))

    def plot(self, years: list[tuple[int, int]]) -> None:
        counts = dict(years)
        span = range(min(counts, default=0), max(counts, default=-1) + 1)
        self._bars = [(y, counts.get(y, 0)) for y in span] if len(span) <= _MOST_YEARS else years
        self.setAccessibleDescription(listed(_worded(*bar) for bar in years))
        self.update()

    def mark(self, year: int | None) -> None:
        self._year = year
        self.update()

    def area_of(self, year: int) -> QRectF:
        step = min(_WIDEST_STEP, self.width() / len(self._bars))
        left = (self.width() - step * len(self._bars)) / 2
        place = [each for each, _ in self._bars].index(year)
        return QRectF(left + place * step, 0, step, self.height())

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        bar = self._bar_at(event)
        self._pointed = bar[0] if bar else None
        self.setToolTip(_worded(*bar) if bar else "")
        self.update()

    def leaveEvent(self, event: QEvent) -> None:
        self._pointed = None
        self.update()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() is Qt.MouseButton.LeftButton and (bar := self._bar_at(event)):
            self.picked.emit(None if bar[0] == self._year else bar[0])

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Left and Right go round the years that have hits, and all of them."""
        if event.key() not in (Qt.Key.Key_Left, Qt.Key.Key_Right):
            super().keyPressEvent(event)
            return
        stops = [None, *(year for year, hits in self._bars if hits)]
        place = stops.index(self._year) if self._year in stops else 0
        self.picked.emit(
            stops[(place + (1 if event.key() == Qt.Key.Key_Right else -1)) % len(stops)]
        )

    def paintEvent(self, event: QPaintEvent) -> None:
        font = self.font()
        font.setPointSizeF(font.pointSizeF() * 0.8)
        most = max((hits for _, hits in self._bars), default=0) or 1
        with QPainter(self) as painter:
            painter.setFont(font)
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            metrics, labelled = painter.fontMetrics(), list[QRectF]()
            floor, wide = self.height() - metrics.height(), metrics.horizontalAdvance("00000")
            special = self._pointed, self._year
            for year, hits in sorted(self._bars, key=lambda bar: (bar[0] not in special, -bar[0])):
                area, lit = self.area_of(year), year in special
                height = max(3, (floor - 2) * hits / most) if hits else 1
                gap = min(3, area.width() / 6)
                painter.setPen(Qt.PenStyle.NoPen)
                painter.setBrush(
                    theme.color("accent" if lit else "accent_line" if hits else "line")
                )
                bar = QRectF(area.x() + gap, floor - height, area.width() - 2 * gap, height)
                painter.drawRoundedRect(bar, 2, 2)
                left = min(max(0, area.center().x() - wide / 2), self.width() - wide)
                label = QRectF(left, floor, wide, metrics.height())
                if not any(label.intersects(other) for other in labelled):
                    labelled.append(label)
                    painter.setPen(theme.color("accent_text" if lit else "muted"))
                    painter.drawText(label, Qt.AlignmentFlag.AlignCenter, str(year))
            if self.hasFocus():
                painter.setPen(theme.color("accent"))
                painter.setBrush(Qt.BrushStyle.NoBrush)
                painter.drawRoundedRect(QRectF(self.rect()).adjusted(0.5, 0.5, -0.5, -0.5), 5, 5)

    def _bar_at(self, event: QMouseEvent) -> tuple[int, int] | None:
        spot = event.position()
        return next(
            (bar for bar in self._bars if bar[1] and self.area_of(bar[0]).contains(spot)), None
        )


def _worded(year: int, hits: int) -> str:
    return tr("{year}: {hits}", year=year, hits=count(hits, "hit"))

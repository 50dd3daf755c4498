"""How fast things were downloaded, as bars over time."""

from collections.abc import Iterable

from PySide6.QtCore import QLineF, QRectF, Qt
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from desktopsync.core.status import TaskStatus
from desktopsync.gui.widgets import theme
from desktopsync.text import words
from desktopsync.text.language import shown, tr

_BARS = 60
_SPANS_S = 120, 600, 3_600, 6 * 3_600, 86_400, 7 * 86_400, 30 * 86_400


def throughput(tasks: Iterable[TaskStatus], now: float) -> tuple[int, list[float]]:
    """The seconds covered, and each bar's bytes. A task's are spread over the time it took."""
    runs = [
        (task.started_at, task.finished_at or now, task.downloaded_bytes)
        for task in tasks
        if task.downloaded_bytes and task.started_at
    ]
    age_s = now - min((start for start, _, _ in runs), default=now)
    span_s = next((span_s for span_s in _SPANS_S if age_s < span_s * 0.98), _SPANS_S[-1])
    step_s = span_s / _BARS
    origin = (now // step_s + 1) * step_s - span_s  # whole steps, or the bars would quiver
    bars = [0.0] * _BARS
    for start, end, size in runs:
        left = (start - origin) / step_s
        right = max((end - origin) / step_s, left + 1e-3)
        for bar in range(max(0, int(left)), min(_BARS, int(right) + 1)):
            bars[bar] += size * max(0, min(right, bar + 1) - max(left, bar)) / (right - left)
    return span_s, bars


def rate(bytes_per_s: float) -> str:
    return tr("{size}/s", size=words.size(bytes_per_s))


class Chart(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName(tr("Throughput"))
        self.setFixedHeight(6 * self.fontMetrics().height())
        self.plot([], 0)

    def plot(self, tasks: Iterable[TaskStatus], now: float) -> None:
        span_s, self._bars = throughput(tasks, now)
        self._span = shown(words.span(span_s))
        self._peak = rate(max(self._bars) * _BARS / span_s)
        self.setAccessibleDescription(
            tr(
                "{size} downloaded in the last {span}, at up to {rate}.",
                size=words.size(sum(self._bars)),
                span=self._span,
                rate=self._peak,
            )
        )
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        line, top = self.fontMetrics().height() + 4, max(self._bars)
        area = QRectF(self.rect()).adjusted(0, line, 0, -line)
        align, step = Qt.AlignmentFlag, area.width() / _BARS
        with QPainter(self) as painter:
            painter.setPen(theme.color("muted"))
            for place, text in (
                (align.AlignTop | align.AlignLeft, self.accessibleName()),
                (align.AlignTop | align.AlignRight, self._peak if top else ""),
                (align.AlignBottom | align.AlignLeft, tr("{span} ago", span=self._span)),
                (align.AlignBottom | align.AlignRight, tr("Now")),
            ):
                painter.drawText(self.rect(), place, text)
            painter.setPen(theme.color("line"))
            for y in area.top(), area.center().y(), area.bottom():
                painter.drawLine(QLineF(area.left(), y, area.right(), y))
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(theme.color("accent"))
            for number, size in enumerate(self._bars):
                if size:
                    height = max(2, area.height() * size / top)
                    bar = QRectF(number * step + 1.5, area.bottom() - height, step - 3, height)
                    painter.drawRoundedRect(bar, 2, 2)

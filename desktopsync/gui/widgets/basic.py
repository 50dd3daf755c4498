"""The small parts that screens are made of. Every one shows its text as plain text."""

import html
from collections.abc import Callable
from itertools import pairwise

from PySide6.QtCore import QEvent, QPoint, QRectF, QSize, Qt
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import (
    QBoxLayout,
    QCheckBox,
    QFrame,
    QHBoxLayout,
    QLabel,
    QLayout,
    QProgressBar,
    QPushButton,
    QRadioButton,
    QSplitter,
    QVBoxLayout,
    QWidget,
)

from desktopsync.core.status import Fault
from desktopsync.gui.widgets import theme
from desktopsync.text.language import shown
from desktopsync.text.words import without_commands

STRETCH = None
Part = QWidget | QLayout | int | None
"""A number is a gap of that many pixels."""

_MAX_MESSAGE = 600


def row(*parts: Part, gap: int = 8, margin: int = 0) -> QBoxLayout:
    return _fill(QHBoxLayout(), parts, gap, margin)


def column(*parts: Part, gap: int = 8, margin: int = 0) -> QBoxLayout:
    return _fill(QVBoxLayout(), parts, gap, margin)


def _fill(layout: QBoxLayout, parts: tuple[Part, ...], gap: int, margin: int) -> QBoxLayout:
    layout.setSpacing(gap)
    layout.setContentsMargins(margin, margin, margin, margin)
    for part in parts:
        if part is None:
            layout.addStretch(1)
        elif isinstance(part, int):
            layout.addSpacing(part)
        elif isinstance(part, QLayout):
            layout.addLayout(part)
        else:
            layout.addWidget(part)
    return layout


def box(layout: QLayout, name: str = "") -> QFrame:
    frame = QFrame()
    frame.setObjectName(name)
    frame.setLayout(layout)
    return frame


def focus_stops(layout: QLayout | None) -> list[QWidget]:
    stops = []
    for item in map(layout.itemAt, range(layout.count())) if layout else ():
        widget = item.widget() if item else None
        if widget and widget.focusPolicy() & Qt.FocusPolicy.TabFocus:
            stops.append(widget)
        elif isinstance(widget, QSplitter):
            for pane in map(widget.widget, range(widget.count())):
                stops += focus_stops(pane.layout())
        elif item:
            stops += focus_stops(widget.layout() if widget else item.layout())
    return stops


def chain_focus(layout: QLayout) -> None:
    """Make Tab follow the layout. Left alone, it follows the order in which parts were added."""
    for one, other in pairwise(focus_stops(layout)):
        QWidget.setTabOrder(one, other)


def tip(text: str) -> str:
    """A tooltip guesses whether it holds markup, so give it markup that spells out the text."""
    return f"<p style='white-space: pre-wrap'>{html.escape(text[:_MAX_MESSAGE])}</p>"


def restyle(widget: QWidget, name: str, value: str) -> None:
    if widget.property(name) != value:
        widget.setProperty(name, value)
        widget.style().polish(widget)


class Text(QLabel):
    """Wraps."""

    def __init__(self, text: str = "", role: str = "") -> None:
        super().__init__()
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setProperty("role", role)
        self.setWordWrap(True)
        self.setMinimumWidth(1)  # or one long word would widen the window
        self.setText(text)


class ElidedLine(Text):
    """One line, cut short with an ellipsis where it does not fit."""

    def __init__(self, text: str = "", role: str = "") -> None:
        super().__init__(text, role)
        self.setWordWrap(False)

    def paintEvent(self, event: QPaintEvent) -> None:
        text = self.fontMetrics().elidedText(
            self.text(), Qt.TextElideMode.ElideRight, self.width() + 1
        )
        self.setToolTip("" if text == self.text() else tip(self.text()))
        with QPainter(self) as painter:
            painter.drawText(self.rect(), self.alignment() | Qt.TextFlag.TextSingleLine, text)


class Glyph(QFrame):
    """An icon on its own."""

    def __init__(self, name: str, side: int, tint: str = "text", padding: int = 0) -> None:
        super().__init__()
        self._name, self._tint, self._padding = name, tint, padding
        self.setFixedSize(side + 2 * padding, side + 2 * padding)

    def set_icon(self, name: str) -> None:
        if name != self._name:
            self._name = name
            self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        inset = self._padding
        with QPainter(self) as painter:
            area = self.rect().adjusted(inset, inset, -inset, -inset)
            theme.icon(self._name, self._tint).paint(painter, area)


class Button(QPushButton):
    def __init__(
        self, text: str, act: Callable[[], object] | None = None, icon: str = "", role: str = ""
    ) -> None:
        super().__init__()
        self._icon = ""
        self.setProperty("role", role)
        self.setAutoDefault(False)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.relabel(text, icon)
        if act:
            self.clicked.connect(lambda: act())

    def relabel(self, text: str, icon: str = "") -> None:
        self.setText(f" {text}" if text and icon else text)  # Qt sets the two too close
        self.setAccessibleName(text)
        if icon != self._icon:
            self._icon = icon
            self._tint()

    def changeEvent(self, event: QEvent) -> None:
        if event.type() is QEvent.Type.StyleChange:
            self._tint()
        super().changeEvent(event)

    def _tint(self) -> None:
        if self._icon:
            tint = "on_accent" if self.property("role") == "primary" else "muted"
            self.setIcon(theme.icon(self._icon, tint))


class Switch(QCheckBox):
    def sizeHint(self) -> QSize:
        metrics = self.fontMetrics()
        return QSize(metrics.horizontalAdvance(self.text()) + 48, max(24, metrics.height()))

    def hitButton(self, point: QPoint) -> bool:
        return self.rect().contains(point)

    def paintEvent(self, event: QPaintEvent) -> None:
        on = self.isChecked()
        track = QRectF(self.width() - 33, self.height() / 2 - 9, 32, 18)
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(theme.color("text" if self.isEnabled() else "faint"))
            painter.drawText(self.rect(), Qt.AlignmentFlag.AlignVCenter, self.text())
            if not self.hasFocus():
                painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(theme.color("accent" if on and self.isEnabled() else "faint"))
            painter.drawRoundedRect(track, 9, 9)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(theme.color("on_accent"))
            painter.drawEllipse(QRectF(track.x() + (16 if on else 2), track.y() + 2, 14, 14))


class Bar(QProgressBar):
    def __init__(self, name: str) -> None:
        super().__init__()
        self.setTextVisible(False)
        self.setAccessibleName(name)
        self.setMaximum(0)

    def set_share(self, share: float | None) -> None:
        """None for work of unknown length."""
        self.setMaximum(0 if share is None else 1000)
        self.setValue(round(1000 * min(1, share or 0)))


class Figure(QWidget):
    """A value under its caption."""

    def __init__(self, caption: str, role: str = "strong") -> None:
        super().__init__()
        self.value = ElidedLine(role=role)
        self.setAccessibleName(caption)
        self.line = row(self.value)
        self.setLayout(column(ElidedLine(caption, "caption"), self.line, gap=2))


class Notice(QFrame):
    """A cause, its remedy and at most one action. Hidden while there is nothing to say."""

    def __init__(self, tone: str = "error", action: Button | None = None) -> None:
        super().__init__()
        self.setObjectName("notice")
        self.setProperty("tone", tone)
        self.message, self.remedy = Text(role="strong"), Text()
        for label in self.message, self.remedy:
            label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        layout = row(column(self.message, self.remedy, gap=2), gap=16)
        layout.setContentsMargins(12, 9, 10, 9)
        layout.setStretch(0, 1)
        if action:
            layout.addWidget(action)
        self.setLayout(layout)
        self.hide()

    def tell(self, fault: Fault | None) -> None:
        if fault:
            fault = without_commands(fault)
            self.message.setText(shown(fault.message)[:_MAX_MESSAGE])
            self.remedy.setText(shown(fault.remedy)[:_MAX_MESSAGE])
            self.remedy.setVisible(bool(fault.remedy))
            self.setAccessibleName(shown(str(fault)))
        self.setVisible(fault is not None)


def explained(tick: QCheckBox | QRadioButton, meaning: str) -> QBoxLayout:
    tick.setAccessibleDescription(meaning)
    return column(tick, row(24, Text(meaning, "muted"), gap=0), gap=2)


def empty_state(icon: str, title: str, detail: str = "", action: Button | None = None) -> QFrame:
    labels = [Text(title, "name"), *([Text(detail, "muted")] if detail else [])]
    for label in labels:
        label.setAlignment(Qt.AlignmentFlag.AlignCenter)
    glyph = row(STRETCH, Glyph(icon, 56, "faint"), STRETCH)
    below: list[Part] = [12, row(STRETCH, action, STRETCH)] if action else []
    return box(column(STRETCH, glyph, 8, *labels, *below, 40, STRETCH, gap=6, margin=24))

"""One step of a guide through a provider's web pages."""

from collections.abc import Callable
from dataclasses import dataclass

from PySide6.QtCore import Qt
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QBoxLayout, QLineEdit, QWidget

from desktopsync.gui.widgets.basic import Button, ElidedLine, Text, box, column, row
from desktopsync.text.language import tr

APP_NAME = "DesktopSync"


@dataclass(frozen=True)
class GuideStep:
    title: str
    why: str
    url: Callable[[], str]
    actions: tuple[str, ...]
    values: tuple[tuple[str, str], ...] = ()
    """What to paste there, each after its caption."""

    def checklist(self) -> QWidget:
        lines = (_numbered(number, action) for number, action in enumerate(self.actions, 1))
        values = (_to_copy(caption, value) for caption, value in self.values if value)
        return box(column(*lines, *values, gap=10, margin=16), "card")


def _numbered(number: int, action: str) -> QBoxLayout:
    mark = Text(f"{number}.", "strong")
    mark.setFixedWidth(mark.fontMetrics().height())
    mark.setAlignment(Qt.AlignmentFlag.AlignTop)
    return row(mark, Text(action))


def _to_copy(caption: str, value: str) -> QBoxLayout:
    label, edit = ElidedLine(caption, "muted"), QLineEdit(value)
    label.setFixedWidth(9 * label.fontMetrics().height())
    edit.setReadOnly(True)
    edit.setAccessibleName(caption)
    copy = Button(tr("Copy"), lambda: QGuiApplication.clipboard().setText(value))
    copy.setAccessibleName(f"{copy.text()}: {caption}")
    return row(label, edit, copy)

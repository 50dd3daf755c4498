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
        return box(column(*lines, *self.value_rows(), gap=10, margin=16), "card")

    def value_rows(self) -> list[QBoxLayout]:
        return [to_copy(caption, QLineEdit(value)) for caption, value in self.values if value]


def _numbered(number: int, action: str) -> QBoxLayout:
    mark = Text(f"{number}.", "strong")
    mark.setFixedWidth(mark.fontMetrics().height())
    mark.setAlignment(Qt.AlignmentFlag.AlignTop)
    return row(mark, Text(action))


def captioned(caption: str, edit: QLineEdit, *beside: QWidget) -> QBoxLayout:
    label = ElidedLine(caption, "muted")
    label.setFixedWidth(9 * label.fontMetrics().height())
    edit.setAccessibleName(caption)
    return row(label, edit, *beside)


def to_copy(caption: str, edit: QLineEdit) -> QBoxLayout:
    edit.setReadOnly(True)
    copy = Button(tr("Copy"), lambda: QGuiApplication.clipboard().setText(edit.text()))
    copy.setAccessibleName(f"{copy.text()}: {caption}")
    return captioned(caption, edit, copy)

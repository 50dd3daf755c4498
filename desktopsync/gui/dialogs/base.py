"""The shapes of dialog: a question, and a form that the engine checks."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any, TypeVar

from PySide6.QtCore import QEvent, Qt
from PySide6.QtWidgets import (
    QDialog,
    QDialogButtonBox,
    QFileDialog,
    QLayout,
    QLineEdit,
    QRadioButton,
    QWidget,
)

from desktopsync.core.status import Fault
from desktopsync.gui.bridge import Bridge
from desktopsync.gui.widgets.basic import (
    STRETCH,
    Bar,
    Button,
    ElidedLine,
    Notice,
    Part,
    Text,
    box,
    chain_focus,
    column,
    focus_stops,
    row,
)
from desktopsync.ipc.client import Client
from desktopsync.text import history
from desktopsync.text.language import tr

T = TypeVar("T")

_TIGHT = 8
"""The gaps of a dialog whose buttons would otherwise be below the screen."""


def _is_empty(widget: QWidget) -> bool:
    """Whether it is on show and still has to be filled in."""
    needed = widget.property("required") and widget.isVisibleTo(widget.window())
    return isinstance(widget, QLineEdit) and bool(needed) and not widget.text().strip()


class Dialog(QDialog):
    width_in_lines = 32
    least_height_in_lines = 0

    def __init__(self, parent: QWidget, title: str, detail: str, confirm: str) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.body = column(gap=12)
        self.cancel = Button(tr("Cancel"), self.reject)
        self.confirm = Button(confirm, self.submit, role="primary")
        self.buttons = QDialogButtonBox()
        self.buttons.addButton(self.cancel, QDialogButtonBox.ButtonRole.RejectRole)
        self.buttons.addButton(self.confirm, QDialogButtonBox.ButtonRole.AcceptRole)
        self._title, self._detail = Text(title, "title"), Text(detail, "muted")
        self._heading = column(self._title, self._detail, gap=6)
        self.footer = row(self.buttons)
        self._layout = column(self._heading, self.body, STRETCH, self.footer, gap=18, margin=24)
        self._layout.setSizeConstraint(QLayout.SizeConstraint.SetNoConstraint)
        self.setLayout(self._layout)
        self.confirm.setDefault(True)

    def submit(self) -> None:
        self.accept()

    def open(self) -> None:
        self._fit()
        chain_focus(self._layout)
        self._focus_first()
        super().open()

    def event(self, event: QEvent) -> bool:
        if event.type() is QEvent.Type.LayoutRequest:
            self._fit()
        return super().event(event)

    def _focus_first(self) -> None:
        self._focus_in(self.body)

    def _focus_in(self, layout: QLayout) -> None:
        stops = [stop for stop in focus_stops(layout) if stop.isVisibleTo(self)]
        stops = [s for s in stops if not isinstance(s, QRadioButton) or s.isChecked()] or stops
        [*filter(_is_empty, stops), *stops, self.confirm][0].setFocus()

    def _fit(self) -> None:
        # Qt does not grow a window for wrapped text that appears later.
        self.ensurePolished()
        line = self.fontMetrics().height()
        width = min(self.width_in_lines * line, self.screen().availableSize().width() - 2 * line)
        least = self.least_height_in_lines * line
        height = self._layout.totalHeightForWidth(width)
        if height > self.screen().availableSize().height() - 2 * line:
            # For good, since each change of the margins asks for another fit.
            if self._layout.spacing() != _TIGHT:
                self._layout.setSpacing(_TIGHT)
                self._layout.setContentsMargins(24, _TIGHT, 24, _TIGHT)
            height = self._layout.totalHeightForWidth(width)
        self.setFixedSize(width, max(least, height))
        overhang = self.frameGeometry().bottom() - self.screen().availableGeometry().bottom()
        if self.isVisible() and overhang > 0:
            self.move(self.x(), max(0, self.y() - overhang))


class Form(Dialog):
    """Stays open, with all that was typed, until the engine accepts it."""

    def __init__(
        self, parent: QWidget, bridge: Bridge, title: str, detail: str, confirm: str
    ) -> None:
        super().__init__(parent, title, detail, confirm)
        self.bridge = bridge
        self.closed = False
        self.error = Notice()
        self.status = Text(role="muted")
        self._rows = column(gap=12)
        self._fields = box(self._rows)
        self.bar = Bar(tr("Working"))
        self._busy = box(column(self.status, self.bar))
        for widget in self._fields, self.error, self._busy:
            self.body.addWidget(widget)
        self._busy.hide()

    def add(self, *parts: Part) -> None:
        self._rows.addLayout(row(*parts, gap=12))

    def fold(self, label: str, *parts: Part) -> Button:
        """What most people leave alone, behind the button that is returned."""

        def reveal() -> None:
            hidden.show()
            self._focus_in(layout)
            button.hide()

        layout = column(*parts, gap=12)
        hidden, button = box(layout), Button(label, reveal, "more", "quiet")
        self.add(column(row(button, STRETCH), hidden, gap=0))
        hidden.hide()
        return button

    def field(self, caption: str, hint: str = "", *, required: bool = False) -> "FormField":
        field = FormField(caption, hint)
        field.edit.setProperty("required", required)
        return field

    def submit(self) -> None:
        if empty := next(filter(_is_empty, focus_stops(self.body)), None):
            message = tr("“{field}” is not filled in.", field=empty.accessibleName())
            self.error.tell(Fault("BadInput", message, tr("Fill it in and try again.")))
            empty.setFocus()
        else:
            self.send()

    @abstractmethod
    def send(self) -> None:
        """Hand what was filled in to the engine."""

    def wait_for(
        self,
        status: str,
        call: Callable[[Client], T],
        done: Callable[[T], None],
        failed: Callable[[Fault], None] | None = None,
    ) -> None:
        """`done` is called even if the dialog was closed meanwhile."""
        self.error.tell(None)
        self.status.setText(status)
        self.set_busy(True)
        self.bridge.ask(call, done, failed or self.fail)

    def fail(self, fault: Fault) -> None:
        if not self.closed:
            self.set_busy(False)
            self.error.tell(fault)

    def done(self, result: int) -> None:
        self.closed = True
        super().done(result)

    def set_busy(self, busy: bool) -> None:
        self._fields.setEnabled(not busy)
        self.confirm.setEnabled(not busy)
        self._busy.setVisible(busy)
        if not busy:
            self._focus_first()


def tell_only_copies(notice: Notice, number: int) -> None:
    """In a question about erasing."""
    notice.tell(Fault("", history.only_copies(number)) if number else None)


def open_form(
    form: Callable[[QWidget, Bridge, str, Any], Dialog], window: QWidget, bridge: Bridge, name: str
) -> None:
    """For a form that starts from the account's settings."""
    bridge.ask(
        lambda client: client.account_settings(name),
        lambda settings: form(window, bridge, name, settings).open(),
    )


def browse(
    parent: QWidget, title: str, start: str, name_filter: str | None, take: Callable[[str], object]
) -> None:
    """For a file that matches, or for a folder."""
    chooser = QFileDialog(parent, title, start, name_filter or "")
    modes = QFileDialog.FileMode
    chooser.setFileMode(modes.ExistingFile if name_filter else modes.Directory)
    chooser.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    chooser.fileSelected.connect(take)
    chooser.open()


def ask_where_to_save(parent: QWidget, suggested: str, take: Callable[[str], object]) -> None:
    chooser = QFileDialog(parent, tr("Save as…"), suggested)
    chooser.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    chooser.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    chooser.fileSelected.connect(take)
    chooser.open()


class FormField(QWidget):
    def __init__(self, caption: str, hint: str = "") -> None:
        super().__init__()
        self.edit = QLineEdit()
        self.edit.setAccessibleName(caption)
        self.edit.setPlaceholderText(hint)
        self._row = row(self.edit)
        self.setLayout(column(ElidedLine(caption), self._row, gap=5))

    @property
    def text(self) -> str:
        return self.edit.text().strip()

    def browse_for(self, name_filter: str | None) -> "FormField":
        """Add a chooser for files that match, or for a folder."""
        caption, label = self.edit.accessibleName(), tr("Choose…")
        button = Button(
            label, lambda: browse(self, caption, self.text, name_filter, self.edit.setText)
        )
        button.setAccessibleName(f"{label.removesuffix('…')}: {caption}")
        return self.beside(button)

    def beside(self, button: Button) -> "FormField":
        self._row.addWidget(button)
        return self

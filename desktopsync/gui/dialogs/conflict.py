"""One conflict, with all that is needed to answer it in one click."""

from functools import partial

from PySide6.QtWidgets import QDialogButtonBox, QPlainTextEdit, QWidget

from desktopsync.core.status import Conflict, Fault, Keep
from desktopsync.gui.bridge import Bridge, open_path
from desktopsync.gui.dialogs import opening
from desktopsync.gui.dialogs.base import Form
from desktopsync.gui.widgets.basic import Button, ElidedLine, Text, box, column, row
from desktopsync.gui.widgets.differences import Differences
from desktopsync.ipc.client import Client
from desktopsync.ipc.conflicts import (
    ANSWERS,
    LOCAL,
    REMOTE,
    Comparison,
    Version,
    compare,
    kept,
)
from desktopsync.text.language import shown, tr

_NOTHING_LOST = tr("Nothing is lost: a version that you do not keep goes to Removed/.")
_LONGEST_NAME = 48


def open_conflict(window: QWidget, bridge: Bridge, conflict: Conflict) -> None:
    if conflict.kind == "brake":
        BrakeQuestion(window, bridge, conflict).open()
    else:
        bridge.ask(
            lambda _: compare(conflict),
            lambda found: Versions(window, bridge, conflict, found).open(),
        )


class _Question(Form):
    def __init__(self, parent: QWidget, bridge: Bridge, conflict: Conflict, title: str) -> None:
        super().__init__(parent, bridge, title, shown(conflict.message), tr("Dismiss"))
        self._id = conflict.id
        self.cancel.relabel(tr("Later") if conflict.choices else tr("Close"))

    def answer(self, keep: Keep) -> None:
        self.wait_for(
            tr("Settling it…"), partial(Client.resolve, id=self._id, keep=keep), self._close
        )

    def send(self) -> None:
        self.wait_for(tr("Dismissing it…"), partial(Client.dismiss, id=self._id), self._close)

    def set_busy(self, busy: bool) -> None:
        for button in self.buttons.buttons():
            button.setEnabled(not busy or button is self.cancel)
        super().set_busy(busy)

    def _close(self, _: object) -> None:
        if not self.closed:
            self.accept()


class BrakeQuestion(_Question):
    def __init__(self, parent: QWidget, bridge: Bridge, conflict: Conflict) -> None:
        super().__init__(parent, bridge, conflict, tr("Did you mean to make these changes?"))
        examples = QPlainTextEdit("\n".join(conflict.examples))
        examples.setAccessibleName(tr("Some of the files"))
        examples.setReadOnly(True)
        examples.setLineWrapMode(QPlainTextEdit.LineWrapMode.NoWrap)
        lines = min(len(conflict.examples), 10) + 2
        examples.setFixedHeight(lines * self.fontMetrics().height())
        self.add(
            column(
                ElidedLine(tr("Some of the files, in {account}:", account=conflict.account)),
                examples,
                gap=5,
            )
        )
        undo = tr(
            "These are not sent yet. Undoing brings the service's files back to this computer."
        )
        self.add(Text(f"{undo}\n{_NOTHING_LOST}", "muted"))
        send = Button(shown(ANSWERS["brake"]["local"]), partial(self.answer, "local"))
        self.buttons.addButton(send, QDialogButtonBox.ButtonRole.DestructiveRole)
        self.confirm.relabel(shown(ANSWERS["brake"]["remote"]))

    def open(self) -> None:
        super().open()
        self.confirm.setFocus()

    def send(self) -> None:
        self.answer("remote")


class Versions(_Question):
    width_in_lines = 52

    def __init__(
        self, parent: QWidget, bridge: Bridge, conflict: Conflict, found: Comparison
    ) -> None:
        name = conflict.path.rpartition("/")[2]
        short = name if len(name) <= _LONGEST_NAME else f"{name[:_LONGEST_NAME]}…"
        title = f"{conflict.account}  ›  {short}"
        super().__init__(parent, bridge, conflict, title)
        sides = row(
            self._side(shown(LOCAL), found.local), self._side(shown(REMOTE), found.remote), gap=12
        )
        for place in range(2):
            sides.setStretch(place, 1)
        self.add(sides)
        if found.rows:
            differences = Differences(found.rows)
            lines = min(22, 4 + round(1.5 * len(found.rows)))
            differences.setFixedHeight(lines * self.fontMetrics().height())
            self.add(differences)
        notes = found.note, *([_NOTHING_LOST] if conflict.choices else kept(conflict))
        self.add(Text("\n".join(filter(None, notes)), "muted"))
        for keep in conflict.choices:
            button = Button(shown(ANSWERS[conflict.kind][keep]), partial(self.answer, keep))
            self.buttons.addButton(button, QDialogButtonBox.ButtonRole.ActionRole)
        if conflict.choices:  # no version is the obvious one, so Enter picks none
            self.buttons.removeButton(self.confirm)
            self.confirm.setParent(self)
            self.confirm.setDefault(False)
            self.confirm.hide()

    def open(self) -> None:
        super().open()
        self.cancel.setFocus()

    def _side(self, title: str, version: Version) -> QWidget:
        file = version.file or ""
        label = tr("Show in folder") if file and not opening.may_open(file) else tr("Open")
        opener = Button(label, partial(self._hand_over, file))
        opener.setAccessibleName(tr("{name}: {state}", name=label, state=title))
        opener.setEnabled(version.file is not None)
        layout = row(
            column(ElidedLine(title, "strong"), ElidedLine(version.facts, "muted"), gap=2),
            margin=12,
        )
        layout.setStretch(0, 1)
        layout.addWidget(opener)
        return box(layout, "card")

    def _hand_over(self, file: str) -> None:
        def tell(fault: Fault | None) -> None:
            if not self.closed:
                self.error.tell(fault)

        self.bridge.ask(
            lambda _: opening.to_open(file),
            lambda path: tell(open_path(str(path)) if path else None),
            tell,
        )

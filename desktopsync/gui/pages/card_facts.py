"""The lines of a card that say whether the copy is safe."""

from collections.abc import Callable

from PySide6.QtWidgets import QGridLayout, QWidget

from desktopsync.core.messages import count
from desktopsync.core.status import AccountStatus
from desktopsync.gui.condition import Look
from desktopsync.gui.widgets.basic import STRETCH, Button, ElidedLine, Glyph, box, row
from desktopsync.ipc import errands
from desktopsync.text import history, words
from desktopsync.text.language import tr


class Facts(QWidget):
    def __init__(self, show_changes: Callable[[], object]) -> None:
        super().__init__()
        self._held, self._place, self._check, self._deleted = (
            ElidedLine(role="muted") for _ in range(4)
        )
        self._verdict = Glyph("state-waiting", 14)
        self._see = Button(tr("See changes"), show_changes, role="link")
        deleted = row(Glyph("changes", 14, "muted"), self._deleted, self._see, STRETCH, gap=6)
        grid = QGridLayout(self)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setHorizontalSpacing(16)
        grid.setVerticalSpacing(6)
        grid.addLayout(row(Glyph("inbox", 14, "muted"), self._held, gap=6), 0, 0)
        grid.addLayout(row(Glyph("folder", 14, "muted"), self._place, gap=6), 0, 1)
        grid.addLayout(row(self._verdict, self._check, gap=6), 1, 0)
        self._deleted_line = box(deleted)
        grid.addWidget(self._deleted_line, 1, 1)
        self._only = ElidedLine(role="muted")
        self._only_line = box(row(Glyph("history", 14, "muted"), self._only, gap=6))
        grid.addWidget(self._only_line, 2, 0, 1, 2)
        for place in range(2):
            grid.setColumnStretch(place, 1)

    def refresh(self, account: AccountStatus, now: float) -> None:
        self._held.setText(_held(account))
        self.setToolTip(words.removed(account.removed_bytes) if account.removed_bytes else "")
        self._only.setText(history.only_copies(account.only_copies))
        self._only_line.setVisible(bool(account.only_copies) and not account.archive)
        free = account.free_bytes
        folder = words.short_path(account.folder)
        room = tr("{size} free at {folder}", size=words.size(free or 0), folder=folder)
        self._place.setText(folder if free is None else room)
        if last := account.verified:
            self._verdict.set_icon(f"state-{Look.ATTENTION if last.faults else Look.SYNCED}")
            self._check.setText(errands.verified(last, now))
        else:
            self._verdict.set_icon(f"state-{Look.WAITING}")
            self._check.setText(tr("Not verified yet"))
        deleted = account.recently_deleted
        self._deleted.setText(
            tr("{items} deleted in 30 days", items=count(deleted, "item"))
            if deleted
            else tr("No recent deletions")
        )
        self._see.setVisible(bool(deleted))
        self._deleted_line.setVisible(bool(deleted) or not account.archive)


def _held(account: AccountStatus) -> str:
    size = words.size(account.size + account.removed_bytes)
    if account.since is None:
        return size
    return tr("{size}, going back to {day}", size=size, day=history.day(account.since))

"""The versions of a file, event, contact or page: read, compared, saved or made current."""

import time
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QCheckBox, QPlainTextEdit, QStackedWidget, QWidget

from desktopsync.core.history import ItemVersion
from desktopsync.core.status import Fault, TaskStatus
from desktopsync.gui.bridge import Bridge, open_path
from desktopsync.gui.condition import Look
from desktopsync.gui.dialogs import opening
from desktopsync.gui.dialogs.base import Dialog, ask_where_to_save, browse
from desktopsync.gui.dialogs.readable import in_words
from desktopsync.gui.dialogs.report import report_when_done
from desktopsync.gui.dialogs.undo import put_back_file
from desktopsync.gui.latest import Latest
from desktopsync.gui.widgets.basic import ElidedLine, Notice, Text, column, restyle, row
from desktopsync.gui.widgets.differences import Differences
from desktopsync.gui.widgets.table import Column, Command, Table
from desktopsync.ipc.client import Client
from desktopsync.ipc.conflicts import Comparison, compare_files
from desktopsync.text import words
from desktopsync.text.language import tr

_LONGEST_TITLE = 60
_MOST_LETTERS = 100_000


def open_versions(window: QWidget, bridge: Bridge, path: str, title: str = "") -> None:
    bridge.ask(
        partial(Client.versions, path=path),
        lambda found: VersionsDialog(window, bridge, title or Path(path).name, found).open(),
    )


def choose_file(window: QWidget, bridge: Bridge, start: str) -> None:
    take = partial(open_versions, window, bridge)
    browse(window, tr("Choose a file of a copy"), start, tr("All files (*)"), take)


class VersionsDialog(Dialog):
    width_in_lines = 48

    def __init__(
        self, parent: QWidget, bridge: Bridge, name: str, versions: list[ItemVersion]
    ) -> None:
        short = name if len(name) <= _LONGEST_TITLE else f"{name[:_LONGEST_TITLE]}…"
        detail = tr("Choose one to read it, or two to compare them.")
        if len(versions) < 2:
            detail = tr("The copy holds no other version.")
        super().__init__(parent, tr("Versions of “{title}”", title=short), detail, tr("Close"))
        self.cancel.hide()
        self._window, self._bridge, self._reads = parent, bridge, Latest(bridge)
        self._closed = False
        self._current = next((each for each in versions if each.current and each.file), None)
        self.table = self._make_table()
        self._compare = QCheckBox(tr("Compare with the current version"))
        self._compare.setChecked(True)
        self._left, self._right = ElidedLine(role="strong"), ElidedLine(role="strong")
        sides = row(self._left, self._right)
        for place in range(2):
            sides.setStretch(place, 1)
        self._viewer, self._note, self._notice = QStackedWidget(), Text(role="muted"), Notice()
        line = self.fontMetrics().height()
        self.table.setFixedHeight(5 * line + 10 + min(3, len(versions)) * (line + 12))
        spare = self.screen().availableSize().height() - self.table.height() - 15 * line
        self._viewer.setFixedHeight(max(5 * line, min(14 * line, spare)))
        self.body.addWidget(self.table)
        self.body.addLayout(column(sides, self._viewer, self._note, self._notice, gap=6))
        self.footer.insertWidget(0, self._compare)
        self._compare.toggled.connect(self._read)
        self.table.selection_changed.connect(self._read)
        self.table.set_rows(versions)
        older = [each for each in versions if each.file and not each.current]
        for first in [*older, *versions][:1]:
            self.table.select(first)

    def done(self, result: int) -> None:
        self._closed = True
        super().done(result)

    def _make_table(self) -> Table[ItemVersion]:
        def kept(version: ItemVersion) -> bool:
            return bool(version.file)

        columns: list[Column[ItemVersion]] = [
            Column(tr("Version"), _name, look=lambda v: Look.SYNCED if v.current else Look.WAITING),
            Column(tr("Until"), _until),
            Column(tr("Size"), lambda version: words.size(version.size), 10),
        ]
        commands = [
            Command(tr("Open"), "open", self._open, kept),
            Command(tr("Save as…"), "folder", self._choose_place, kept),
            Command(
                tr("Make current"), "changes", self._put_back, lambda v: kept(v) and not v.current
            ),
        ]
        table = Table(
            tr("Versions"), columns, commands, lambda _: "", QWidget(), key=lambda v: v, dense=True
        )
        table.grid.setSelectionMode(table.grid.SelectionMode.ExtendedSelection)
        return table

    def _read(self) -> None:
        chosen = [version for version in self.table.selected() if version.file]
        comparable = len(chosen) == 1 and self._current not in (None, chosen[0])
        self._compare.setVisible(comparable)
        if comparable and self._current and self._compare.isChecked():
            chosen.insert(0, self._current)
        old, new = (chosen[-1], chosen[0]) if chosen else (None, None)
        self._reads.ask(
            lambda _: compare_files(old.file, new.file, in_words) if old and new else None,
            partial(self._show, old, new),
            self._tell,
        )

    def _show(
        self, old: ItemVersion | None, new: ItemVersion | None, found: Comparison | None
    ) -> None:
        if self._closed:
            return
        lines = found.local.lines if found else None
        note = found.note if found and old != new else ""
        viewer: QWidget
        if found and found.rows:
            viewer = Differences(found.rows)
        else:
            text = "\n".join(lines or ())
            viewer = QPlainTextEdit(text[:_MOST_LETTERS])
            viewer.setAccessibleName(tr("Text of the version"))
            viewer.setReadOnly(True)
            viewer.setTabChangesFocus(True)
            if found and lines is None:
                viewer.setPlaceholderText(tr("It cannot be shown here. Open it, or save it."))
            if len(text) > _MOST_LETTERS:
                note = tr("This is only the beginning. Open it for the rest.")
        if before := self._viewer.currentWidget():
            self._viewer.removeWidget(before)
            before.deleteLater()
        self._viewer.addWidget(viewer)
        self._left.setText(_name(old) if old else "")
        self._right.setText(_name(new) if new and found and found.rows else "")
        self._note.setText(note)

    def _tell(self, news: Fault | None, tone: str = "error") -> None:
        if not self._closed:
            restyle(self._notice, "tone", tone)
            self._notice.tell(news)
        elif news and tone == "error":
            self._bridge.refused.emit(news)

    def _open(self, version: ItemVersion) -> None:
        self._bridge.ask(
            lambda _: opening.to_open(version.file),
            lambda path: self._tell(open_path(str(path)) if path else None),
            self._tell,
        )

    def _choose_place(self, version: ItemVersion) -> None:
        named = Path((self._current or version).file)
        stamp = time.strftime("%Y-%m-%d %H.%M", time.localtime(version.at))
        suggested = Path.home() / f"{named.stem} ({stamp}){named.suffix}"
        ask_where_to_save(self, str(suggested), partial(self._save, version))

    def _save(self, version: ItemVersion, to: str) -> None:
        copies = [account.folder for account in self._bridge.view.accounts.values()]
        self._bridge.ask(
            lambda _: opening.save_as(version.file, to, copies),
            lambda _: self._tell(Fault("", tr("Saved as {file}", file=to)), "info"),
            self._tell,
        )

    def _put_back(self, version: ItemVersion) -> None:
        def queued(tasks: list[TaskStatus]) -> None:
            if not self._closed:
                self.accept()
            report_when_done(self._window, self._bridge, tasks)

        detail = tr(
            "The version of {time} takes its place on the server. The one that is there now "
            "stays in the copy.",
            time=_name(version),
        )
        title = tr("Make this version current?")
        question = put_back_file(self, self._bridge, title, detail, version.file, queued)
        question.confirm.relabel(tr("Make current"))
        question.open()


def _name(version: ItemVersion) -> str:
    when = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(version.at))
    if version.current:
        return tr("{time} (current)", time=when)
    return when if version.file else tr("{time} (erased)", time=when)


def _until(version: ItemVersion) -> str:
    return words.moment(version.until, 0) if version.until else ""

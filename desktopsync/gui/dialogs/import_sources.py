"""The list of what to import: files that the person brings, and other programs' mail."""

from collections.abc import Iterable
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFileDialog, QHeaderView, QTreeWidget, QTreeWidgetItem, QWidget

from desktopsync.core.old_mail import OldMail
from desktopsync.gui.dialogs.base import browse
from desktopsync.gui.widgets import theme
from desktopsync.gui.widgets.basic import STRETCH, Button, Notice, Text, box, column, row, tip
from desktopsync.text.language import tr
from desktopsync.text.words import short_path

_HEIGHT_IN_LINES = 6
_TICKED, _UNTICKED = Qt.CheckState.Checked, Qt.CheckState.Unchecked


class Sources(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._items: dict[str, QTreeWidgetItem] = {}
        self._list = QTreeWidget()
        self._list.setAccessibleName(tr("What to import"))
        self._list.setColumnCount(2)
        self._list.setHeaderHidden(True)
        self._list.setRootIsDecorated(False)
        self._list.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self._list.header().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        hint = Text(tr("Drop files or folders here, or add them below."), "muted")
        hint.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._empty = box(column(hint), "tile")
        for each in self._list, self._empty:
            each.setFixedHeight(_HEIGHT_IN_LINES * self.fontMetrics().height())
        self._denied = Notice("info")
        files = Button(tr("Add files…"), self._choose_files, "file")
        folder = Button(tr("Add a folder…"), self._choose_folder, "folder")
        self.setLayout(column(self._list, self._empty, row(files, folder, STRETCH), self._denied))
        self._list.hide()

    def chosen(self) -> list[str]:
        return [path for path, item in self._items.items() if item.checkState(0) is _TICKED]

    def add(self, paths: Iterable[str]) -> None:
        for path in map(Path, paths):
            icon = "folder" if path.is_dir() else "file"
            item = self._item(str(path), icon, path.name or str(path), short_path(str(path.parent)))
            item.setCheckState(0, _TICKED)
            self._list.scrollToItem(item)

    def offer(self, found: Iterable[OldMail]) -> None:
        """Unticked, since the person may have come with something else."""
        for each in found:
            if each.fault:
                self._denied.tell(each.fault)
            else:
                name = f"{each.program} ({each.name})" if each.name else each.program
                self._item(each.path, "mail", name, tr("Found on this computer"))

    def _item(self, path: str, icon: str, name: str, place: str) -> QTreeWidgetItem:
        if path not in self._items:
            item = self._items[path] = QTreeWidgetItem(self._list, [name, place])
            item.setCheckState(0, _UNTICKED)
            item.setIcon(0, theme.icon(icon, "muted"))
            item.setForeground(1, theme.color("muted"))
            for place_in_row in range(2):
                item.setToolTip(place_in_row, tip(path))
            self._empty.hide()
            self._list.show()
        return self._items[path]

    def _choose_files(self) -> None:
        """With no filter: an mbox often has no extension."""
        chooser = QFileDialog(self.window(), tr("What to import"))
        chooser.setFileMode(QFileDialog.FileMode.ExistingFiles)
        chooser.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        chooser.filesSelected.connect(self.add)
        chooser.open()

    def _choose_folder(self) -> None:
        browse(self.window(), tr("What to import"), "", None, lambda path: self.add([path]))

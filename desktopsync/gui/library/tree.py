"""The accounts and their folders, with counts."""

from PySide6.QtCore import QEvent, Qt, Signal
from PySide6.QtWidgets import QHeaderView, QTreeWidget, QTreeWidgetItem

from desktopsync.core.hits import LibraryFolder
from desktopsync.gui.widgets import theme
from desktopsync.gui.widgets.basic import tip
from desktopsync.text.language import shown, tr

EVERYTHING = "in:anywhere"
_ICONS = {
    "account": "accounts",
    "calendar": "event",
    "contacts": "contact",
    "drive": "cloud",
    "deleted": "erase",
}
_MOST_OPEN = 3
"""With more accounts than this, they start folded."""
_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter


class _Item(QTreeWidgetItem):
    def __init__(self, folder: LibraryFolder) -> None:
        super().__init__()
        self.folder = folder
        self.below: list[_Item] = []
        """Made when it is first unfolded."""
        self.setTextAlignment(1, _RIGHT)
        self.present(folder)
        self.tint()

    def present(self, folder: LibraryFolder) -> None:
        self.folder, name, policy = folder, shown(folder.name), self.ChildIndicatorPolicy
        self.setText(0, name)
        self.setToolTip(0, tip(name))
        self.setText(1, f"{folder.count:,}" if folder.count else "")
        self.setChildIndicatorPolicy(
            policy.ShowIndicator if folder.children else policy.DontShowIndicatorWhenChildless
        )

    def tint(self) -> None:
        role = self.folder.role
        name = "library" if self.folder.query == EVERYTHING else _ICONS.get(role, role)
        self.setIcon(0, theme.icon(name, "muted"))
        self.setForeground(1, theme.color("muted"))
        for item in self.below:
            item.tint()


class FolderTree(QTreeWidget):
    chosen = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName(tr("Folders"))
        self.setObjectName("folders")
        self.setColumnCount(2)
        self.setHeaderHidden(True)
        self.setUniformRowHeights(True)
        self.setIndentation(12)
        self.setAllColumnsShowFocus(True)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.header().setStretchLastSection(False)
        self.header().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        self._top: list[_Item] = []
        self._arranging = False
        self.present([])
        self.choose_everything()
        self.currentItemChanged.connect(self._announce)
        self.itemExpanded.connect(self._unfold)

    @property
    def folder(self) -> LibraryFolder:
        item = self.currentItem()
        return (item if isinstance(item, _Item) else self._top[0]).folder

    def choose_everything(self) -> None:
        self.setCurrentItem(self._top[0])

    def choose_account(self, name: str) -> bool:
        """Whether it is listed."""
        item = next((item for item in self._top[1:] if item.folder.name == name), None)
        if item:
            item.setExpanded(True)
            self.setCurrentItem(item)
        return item is not None

    def present(self, accounts: list[LibraryFolder]) -> None:
        """Only what differs is touched, so the choice, the folds and the place stay."""
        total, chosen = sum(account.count for account in accounts), self.currentItem()
        everything = LibraryFolder(tr("Everything"), "folder", EVERYTHING, total)
        known = {item.folder.query for item in self._top}
        self._arranging = True
        self._top = self._arrange(self.invisibleRootItem(), self._top, [everything, *accounts])
        self._arranging = False
        for item in self._top:
            if item.folder.query not in known and len(accounts) <= _MOST_OPEN:
                item.setExpanded(True)
        self.setColumnWidth(1, self.fontMetrics().horizontalAdvance(f"{total:,}") + 14)
        if chosen and self.currentItem() is not chosen:  # it has gone
            self._arranging = True
            self.choose_everything()
            self._arranging = False
            self.chosen.emit()

    def changeEvent(self, event: QEvent) -> None:
        if event.type() is QEvent.Type.StyleChange:
            for item in self._top:
                item.tint()
        super().changeEvent(event)

    def _announce(self) -> None:
        if not self._arranging:
            self.chosen.emit()

    def _unfold(self, item: _Item) -> None:
        item.below = self._arrange(item, item.below, item.folder.children)

    def _arrange(
        self, parent: QTreeWidgetItem, items: list[_Item], folders: list[LibraryFolder]
    ) -> list[_Item]:
        if not items:
            items = [_Item(folder) for folder in folders]
            parent.addChildren(items)
            return items
        wanted = {(folder.query, folder.name) for folder in folders}
        kept = {}
        for item in items:
            if (key := (item.folder.query, item.folder.name)) in wanted:
                kept[key] = item
            else:
                parent.removeChild(item)
        arranged = []
        for place, folder in enumerate(folders):
            key = folder.query, folder.name
            item = kept.pop(key) if key in kept else _Item(folder)
            if parent.child(place) is not item:
                parent.removeChild(item)
                parent.insertChild(place, item)
            if item.folder != folder:
                item.present(folder)
                if item.below or item.isExpanded():
                    self._unfold(item)
            arranged.append(item)
        return arranged

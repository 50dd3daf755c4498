"""Choosing Drive's folders by their sizes, and how Drive is copied."""

from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QComboBox, QHeaderView, QTreeWidgetItem, QWidget

from desktopsync.connectors.google.settings import GoogleAccount
from desktopsync.core.errors import BadInput
from desktopsync.core.status import Fault, Folder
from desktopsync.gui.bridge import Bridge
from desktopsync.gui.dialogs.base import tell_only_copies
from desktopsync.gui.dialogs.folders import Chooser
from desktopsync.gui.widgets.basic import STRETCH, ElidedLine, Notice, Text, column, row
from desktopsync.ipc.client import Client
from desktopsync.text import services, words
from desktopsync.text.language import shown, tr

_HEIGHT_IN_LINES = 12
_FIGURES = {1: tr("Files"), 2: tr("Size")}
_SAVED_AS = {
    "docs": tr("Docs as"),
    "sheets": tr("Sheets as"),
    "slides": tr("Slides as"),
    "drawings": tr("Drawings as"),
}
_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter


class ChooseDrive(Chooser):
    """If Drive is off, confirming switches it on."""

    def __init__(self, parent: QWidget, bridge: Bridge, name: str, account: GoogleAccount) -> None:
        self._starts = "drive" not in account.services
        detail = (
            tr("Nothing is downloaded until you confirm. If you cancel, Drive stays off.")
            if self._starts
            else tr(
                "Only what is ticked is synced for {name}. What is already copied stays.", name=name
            )
        )
        confirm = tr("Start copying") if self._starts else tr("Save")
        super().__init__(parent, bridge, tr("Choose Drive folders"), detail, confirm)
        self._free_bytes = 0
        self._total = Text(role="strong")
        unsized = Text(tr("Docs, Sheets and Slides have no size until they are exported."), "muted")
        self.add_tree(name, "drive", account.drive, _HEIGHT_IN_LINES, self._total, unsized)
        self.tree.setHeaderLabels([tr("Folder"), *_FIGURES.values()])
        self.tree.setHeaderHidden(False)
        self.tree.header().setStretchLastSection(False)
        self.tree.header().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        for place in _FIGURES:
            self.tree.headerItem().setTextAlignment(place, _RIGHT)
            self.tree.setColumnWidth(place, 5 * self.fontMetrics().height())

        self._shared = {
            "shared_drives": QCheckBox(tr("Shared drives")),
            "shared_with_me": QCheckBox(tr("Shared with me")),
            "computers": QCheckBox(tr("Computers")),
        }
        for key, tick in self._shared.items():
            tick.setChecked(getattr(account.drive, key))
            tick.toggled.connect(lambda: self.load())
        self.add(*self._shared.values(), STRETCH)

        self._formats = {kind: QComboBox() for kind in services.EXPORTED}
        for kind, menu in self._formats.items():
            menu.setAccessibleName(_SAVED_AS[kind])
            menu.addItems(services.formats(kind))
            menu.setCurrentText(getattr(account.drive, kind))
        menus = (column(ElidedLine(m.accessibleName()), m, gap=5) for m in self._formats.values())

        self._cap = self.field(
            tr("Cap on Removed/, in GB"), tr("Off: old versions are kept for ever")
        )
        if cap := account.drive.removed_cap_bytes:
            self._cap.edit.setText(f"{cap / 1e9:.12g}")
        only = Notice("warning")
        held = bridge.view.accounts[name].services
        at_stake = sum(service.only_copies for service in held if service.name == "drive")
        self._cap.edit.textEdited.connect(
            lambda cap: tell_only_copies(only, at_stake if cap else 0)
        )
        limit = column(self._cap, Text(shown(services.CAP), "muted"), only, gap=5)
        self._flagged = QCheckBox(tr("Download my files that Google has flagged"))
        self._flagged.setChecked(account.drive.flagged_files)
        warning = Text(tr("They may be malware: open only those that you trust."), "muted")
        flagged = column(self._flagged, warning, gap=5)
        self.fold(tr("More options"), row(*menus, gap=12), limit, flagged)
        self._options: dict[str, Any] = {}
        self.load()

    def load(self) -> None:
        self._options = {key: tick.isChecked() for key, tick in self._shared.items()}
        super().load()

    def send(self) -> None:
        try:
            cap = services.cap_bytes(self._cap.text) if self._cap.text else None
        except BadInput as error:
            self.fail(Fault.of(error))
            return
        self._options["removed_cap_bytes"] = cap
        self._options["flagged_files"] = self._flagged.isChecked()
        self._options |= {kind: menu.currentText() for kind, menu in self._formats.items()}
        super().send()

    def fetch(self, client: Client) -> list[Folder]:
        self._free_bytes = client.free_bytes(self.name)
        return client.folders(self.name, "drive", **self._options)

    def save(self, client: Client, only: list[str], skip: list[str]) -> None:
        client.choose_folders(self.name, "drive", only=only, skip=skip, **self._options)
        if self._starts and (sign_in := client.switch_services(self.name, on=["drive"])):
            client.cancel_sign_in(sign_in)
            raise BadInput(
                tr("The sign-in no longer allows Drive."), remedy=tr("Switch it on again.")
            )

    def decorate(self, item: QTreeWidgetItem, folder: Folder) -> None:
        assert isinstance(folder, services.DriveFolder)
        for place, text in zip(
            _FIGURES, (f"{folder.files:,}", words.size(folder.size)), strict=True
        ):
            item.setText(place, text)
            item.setTextAlignment(place, _RIGHT)

    def unfold(self) -> None:
        self.tree.expandToDepth(0)

    def describe(self) -> None:
        super().describe()
        self._total.setText(services.total(self.ticked(), self._free_bytes))

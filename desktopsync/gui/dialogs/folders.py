"""Choosing which folders, calendars or books of an account are copied."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QTreeWidget, QTreeWidgetItem, QWidget

from desktopsync.core.accounts import Account, Choice
from desktopsync.core.registry import Content, Setup, content_of, provider
from desktopsync.core.status import Fault, Folder
from desktopsync.gui.bridge import Bridge
from desktopsync.gui.dialogs.base import Form, open_form
from desktopsync.gui.widgets.basic import STRETCH, Button, Text, column
from desktopsync.ipc.client import Client
from desktopsync.text.language import tr
from desktopsync.text.services import lineage

_HEIGHT_IN_LINES = 17


class Chooser(Form):
    """A tree of ticks, which is saved as the fewest rules."""

    kinds = tr("Folders")
    nothing = tr("No folder is ticked.")
    later = (
        tr("New folders are synced, except inside unticked ones."),
        tr("New folders are synced, only inside ticked ones."),
    )
    """What becomes of new ones: without an `only` rule, and with one."""

    def add_tree(self, name: str, service: str, saved: Choice, lines: int, *notes: Text) -> None:
        self.name = name
        self._service = service
        self._had_only = bool(saved.only)
        self._label = self.confirm.text()
        self._listed = False
        self._items: dict[str, tuple[Folder, QTreeWidgetItem]] = {}
        """By folded name, as the rules compare them."""
        self.tree = QTreeWidget()
        self.tree.setAccessibleName(self.kinds)
        self.tree.setHeaderHidden(True)
        self.tree.setUniformRowHeights(True)
        self.tree.setFixedHeight(lines * self.fontMetrics().height())
        self.tree.itemChanged.connect(lambda item: self._tick(item, _ticked(item)))
        self._later = Text(role="muted")
        self.add(self.tree)
        self.add(
            Button(tr("Tick all"), lambda: self._tick(self.tree.invisibleRootItem(), True)),
            Button(tr("Tick none"), lambda: self._tick(self.tree.invisibleRootItem(), False)),
            STRETCH,
        )
        self.add(column(*notes, self._later, gap=2))

    def load(self) -> None:
        self._listed = False
        self.wait_for(tr("Asking the server…"), self.fetch, self._show)

    def fetch(self, client: Client) -> list[Folder]:
        """Off the GUI thread, like `save`."""
        return client.folders(self.name, self._service)

    def save(self, client: Client, only: list[str], skip: list[str]) -> None:
        client.choose_folders(self.name, self._service, only=only, skip=skip)

    def decorate(self, item: QTreeWidgetItem, folder: Folder) -> None:
        """Fill in any further columns."""

    def unfold(self) -> None:
        self.tree.expandAll()

    def ticked(self) -> list[Folder]:
        return [folder for folder, item in self._items.values() if _ticked(item)]

    def send(self) -> None:
        if not self._listed:
            self.load()
        elif not self.ticked():
            self.fail(Fault("BadInput", self.nothing, tr("Tick at least one.")))
        else:
            only, skip = self._rules()
            self.wait_for(tr("Saving…"), partial(self.save, only=only, skip=skip), self._saved)

    def fail(self, fault: Fault) -> None:
        super().fail(fault)
        if not (self.closed or self._listed):
            self.confirm.relabel(tr("Try again"))

    def _show(self, folders: list[Folder]) -> None:
        """A second list keeps the ticks, and what it adds at the top is ticked."""
        if self.closed:
            return
        before = {key: _ticked(item) for key, (_, item) in self._items.items()}
        self._items = {}
        self.tree.clear()
        for folder in folders:
            if (key := folder.name.casefold()) in self._items:
                continue
            above = next((self._items[k] for k in lineage(key) if k in self._items), None)
            item = QTreeWidgetItem([folder.name[len(above[0].name) + 1 if above else 0 :]])
            on = before.get(key, not above or _ticked(above[1])) if before else folder.selected
            item.setCheckState(0, _state(on))
            self.decorate(item, folder)
            (above[1] if above else self.tree.invisibleRootItem()).addChild(item)
            self._items[key] = folder, item
        self._listed = True
        self.unfold()
        self.confirm.relabel(self._label)
        self.describe()
        self.set_busy(False)

    def _saved(self, _: object) -> None:
        if not self.closed:
            self.accept()

    def _tick(self, top: QTreeWidgetItem, on: bool) -> None:
        """Subfolders follow, and can then be changed one by one."""
        self.tree.blockSignals(True)
        waiting = [top]
        while waiting:
            item = waiting.pop()
            item.setCheckState(0, _state(on))
            waiting += map(item.child, range(item.childCount()))
        self.tree.blockSignals(False)
        self.describe()

    def describe(self) -> None:
        self._later.setText(self.later[bool(self._rules()[0])])

    def _rules(self) -> tuple[list[str], list[str]]:
        """The fewest names that give these ticks: each folder that differs from the one above."""

        def differing(at_top: bool) -> tuple[list[str], list[str]]:
            found: dict[bool, list[str]] = {True: [], False: []}
            for folder, item in self._items.values():
                above = item.parent()
                if _ticked(item) != (_ticked(above) if above else at_top):
                    found[_ticked(item)].append(folder.name)
            return found[True], found[False]

        only, skip = differing(at_top=True)
        # Once any name is in `only`, whatever no name covers is left out.
        return differing(at_top=False) if only or (skip and self._had_only) else (only, skip)


class ChooseFolders(Chooser):
    """For mail."""

    def __init__(
        self, parent: QWidget, bridge: Bridge, name: str, account: Account, service: str
    ) -> None:
        detail = tr(
            "Only the ticked folders of {name} are synced. Mail that is already copied stays, "
            "and nothing changes on the server.",
            name=name,
        )
        super().__init__(parent, bridge, tr("Choose folders"), detail, tr("Save"))
        self.add_tree(name, service, account.choice(service), _HEIGHT_IN_LINES)
        self.load()


@dataclass(frozen=True)
class FolderTexts:
    """Whole sentences for each kind of collection, since a noun cannot be swapped in Chinese."""

    menu: str
    title: str
    kinds: str
    everything: str
    only_chosen: str
    later: tuple[str, str]
    nothing: str


def wording(service: str, *others: str) -> FolderTexts:
    if others:
        return replace(
            wording(service),
            everything=tr("All of them"),
            only_chosen=tr("Only those that I choose"),
            later=(tr("New ones are synced."), tr("New ones are left out.")),
        )
    if content_of(service) is Content.PAGES:
        return FolderTexts(
            tr("C&hoose books…"),
            tr("Choose books"),
            tr("Books"),
            tr("All my books"),
            tr("Only the books that I choose"),
            (tr("New books are synced."), tr("New books are left out.")),
            tr("No book is ticked."),
        )
    if content_of(service) is Content.EVENTS:
        return FolderTexts(
            tr("Choose c&alendars…"),
            tr("Choose calendars"),
            tr("Calendars"),
            tr("All my calendars"),
            tr("Only the calendars that I choose"),
            (tr("New calendars are synced."), tr("New calendars are left out.")),
            tr("No calendar is ticked."),
        )
    if content_of(service) is Content.CONTACTS:
        return FolderTexts(
            tr("C&hoose address books…"),
            tr("Choose address books"),
            tr("Address books"),
            tr("All my address books"),
            tr("Only the address books that I choose"),
            (tr("New address books are synced."), tr("New address books are left out.")),
            tr("No address book is ticked."),
        )
    return FolderTexts(
        tr("C&hoose folders…"),
        tr("Choose folders"),
        tr("Folders"),
        tr("All my folders"),
        tr("Only the folders that I choose"),
        (tr("New folders are synced."), tr("New folders are left out.")),
        tr("No folder is ticked."),
    )


class ChooseFlat(Chooser):
    """For what has no subfolders. Saving starts an account that was added to be chosen from."""

    def __init__(
        self,
        parent: QWidget,
        bridge: Bridge,
        name: str,
        account: Account,
        service: str,
        then: Sequence[str] = (),
    ) -> None:
        """`then` are further services to choose from before it starts."""
        texts = wording(service)
        detail = tr(
            "Only what is ticked is synced for {name}. What is already copied stays.", name=name
        )
        self._waits = not account.enabled and provider(account.kind).setup is Setup.FIELDS
        self._starts = self._waits and not then
        confirm = tr("Continue") if then else tr("Save and start") if self._starts else tr("Save")
        super().__init__(parent, bridge, texts.title, detail, confirm)
        if then:
            following = partial(ChooseFlat, service=then[0], then=then[1:])
            self.accepted.connect(partial(open_form, following, parent, bridge, name))
        self.kinds = texts.kinds
        self.later = texts.later
        self.nothing = texts.nothing
        self.add_tree(name, service, account.choice(service), _HEIGHT_IN_LINES * 2 // 3)
        self.tree.setRootIsDecorated(False)
        self.load()

    def send(self) -> None:
        if self._waits and self._listed and not self._items:  # an empty list must not hold it up
            self.wait_for(tr("Saving…"), self._start, self._saved)
        else:
            super().send()

    def save(self, client: Client, only: list[str], skip: list[str]) -> None:
        super().save(client, only, skip)
        self._start(client)

    def _start(self, client: Client) -> None:
        if self._starts:
            client.set_enabled(self.name, True)


def _state(on: bool) -> Qt.CheckState:
    return Qt.CheckState.Checked if on else Qt.CheckState.Unchecked


def _ticked(item: QTreeWidgetItem) -> bool:
    return item.checkState(0) is Qt.CheckState.Checked

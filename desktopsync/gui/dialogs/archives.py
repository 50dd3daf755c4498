"""Opening a copy that no account has, and turning a live account into an archive."""

from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QWidget

from desktopsync.core.status import AccountStatus, Fault
from desktopsync.gui.bridge import Bridge
from desktopsync.gui.dialogs.base import Form
from desktopsync.gui.dialogs.importing import ImportForm
from desktopsync.gui.dialogs.naming import Naming
from desktopsync.gui.dropping import Drops
from desktopsync.gui.widgets.basic import Notice
from desktopsync.ipc.archives import FoundCopy
from desktopsync.ipc.client import Client
from desktopsync.text import services
from desktopsync.text.language import joined, listed, tr

STOP_SYNCING = tr("Stop syncing, keep searchable")
WHAT_STAYS = tr(
    "The account becomes an archive, which you can search, read, export and restore from. Its "
    "login is forgotten, and nothing changes on the server. Sign in again to sync it again."
)


def take_dropped(window: QWidget, bridge: Bridge, paths: list[str]) -> None:
    def ask(found: FoundCopy | None) -> None:
        if found and Path(found.folder) == Path(paths[0]):
            OpenCopy(window, bridge, found.folder).open()
        else:
            ImportForm(window, bridge, paths=paths).open()

    if len(paths) == 1 and Path(paths[0]).is_dir():
        bridge.ask(partial(Client.look_at_copy, folder=paths[0]), ask, lambda _: ask(None))
    else:
        ask(None)


class OpenCopy(Form):
    """A folder is opened only after the person has been told what is in it."""

    width_in_lines = 36

    def __init__(self, parent: QWidget, bridge: Bridge, folder: str = "") -> None:
        detail = tr(
            "A copy that DesktopSync made, perhaps on another computer or disk. It opens as an "
            "archive that you can search and read. No login is needed."
        )
        super().__init__(parent, bridge, tr("Open an existing copy"), detail, tr("Open"))
        self._found: FoundCopy | None = None
        self._folder = self.field(tr("The folder of the copy"), "~/DesktopSync/NAME", required=True)
        self._about = Notice("info")
        self._naming = Naming(self, tr("Archive name"), tr("Old mail"))
        self.add(self._folder.browse_for(None))
        self.add(self._about)
        self.add(self._naming.name)
        self._folder.edit.textChanged.connect(self._look)
        Drops(self, lambda paths: self._folder.edit.setText(paths[0]))
        self._describe(None)
        self._folder.edit.setText(folder)

    def send(self) -> None:
        if not (found := self._found):
            call = partial(Client.look_at_copy, folder=self._folder.text)
            self.wait_for(tr("Checking the folder…"), call, self._checked)
        elif found.used_by:
            self._browse(found.used_by)
        else:
            add = partial(Client.add_archive, name=self._naming.name.text, folder=found.folder)
            self.wait_for(tr("Opening the copy…"), add, lambda account: self._browse(account.name))

    def _look(self, text: str) -> None:
        def seen(found: FoundCopy | None) -> None:
            if found and not self.closed and text == self._folder.edit.text():
                self._describe(found)

        self._describe(None)
        if folder := self._folder.text:
            self.bridge.ask(partial(Client.look_at_copy, folder=folder), seen, lambda _: None)

    def _checked(self, found: FoundCopy | None) -> None:
        if not found:
            remedy = tr(
                "Choose the folder that has the account's name. For another program's mail, "
                "use Import old mail."
            )
            self.fail(Fault("BadInput", tr("That folder holds no copy."), remedy))
        elif not self.closed:
            self._describe(found)
            self.set_busy(False)

    def _describe(self, found: FoundCopy | None) -> None:
        self._found = found
        self.error.tell(None)
        self._about.tell(_about(found) if found else None)
        self._naming.name.setVisible(bool(found and not found.used_by))
        self.confirm.relabel(tr("Browse") if found and found.used_by else tr("Open"))
        if found:
            self._naming.suggest(Path(found.folder).name or tr("Old mail"))

    def _browse(self, name: str) -> None:
        if not self.closed:
            self.accept()
            self.bridge.library_wanted.emit(name)


def _about(found: FoundCopy) -> Fault:
    whose = tr("This is the copy of {owner}.", owner=found.address)
    said = [tr("It holds: {contents}.", contents=listed(map(services.content, found.services)))]
    if found.used_by:
        said.append(tr("It is open already, as {name}.", name=found.used_by))
    elif found.read_only:
        said.append(tr("The disk is read-only, so nothing can be imported into it."))
    return Fault("", whose if found.address else tr("This folder holds a copy."), joined(said))


class CloseAccount(Form):
    def __init__(self, parent: QWidget, bridge: Bridge, account: AccountStatus) -> None:
        title = tr("Stop syncing {name}?", name=account.name)
        super().__init__(parent, bridge, title, WHAT_STAYS, STOP_SYNCING)
        self._name = account.name

    def send(self) -> None:
        call = partial(Client.close_account, name=self._name)
        self.wait_for(tr("Stopping…"), call, lambda _: self.accept() if not self.closed else None)

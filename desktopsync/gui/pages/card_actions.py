"""What can be done to an account: its card's menu, and the button for each fault."""

from collections.abc import Callable
from functools import partial
from typing import Any

from PySide6.QtWidgets import QMenu, QWidget

from desktopsync.core import registry
from desktopsync.core.accounts import Account
from desktopsync.core.errors import Action
from desktopsync.core.registry import Content, Provider, Setup
from desktopsync.core.status import AccountState, AccountStatus, Fault
from desktopsync.gui.accounts.fields import FieldLogin
from desktopsync.gui.accounts.google import GoogleLogin, ServicesForm
from desktopsync.gui.accounts.mail import MailLogin
from desktopsync.gui.bridge import Bridge, open_path
from desktopsync.gui.dialogs.archives import STOP_SYNCING, CloseAccount
from desktopsync.gui.dialogs.base import Dialog, open_form
from desktopsync.gui.dialogs.copies import FindCopy, MoveCopy, RemoveAccount
from desktopsync.gui.dialogs.drive import ChooseDrive
from desktopsync.gui.dialogs.folders import ChooseFlat, ChooseFolders, wording
from desktopsync.gui.dialogs.importing import ImportForm
from desktopsync.gui.dialogs.probe import ProbeForm
from desktopsync.gui.dialogs.report import report_when_done, review_losses
from desktopsync.gui.dialogs.restore import MoveToAccount, UndoLoss
from desktopsync.gui.dialogs.two_way import TwoWayForm
from desktopsync.gui.widgets.basic import Button
from desktopsync.ipc.client import Client
from desktopsync.text.language import tr

_LOGINS = {Setup.FIELDS: FieldLogin, Setup.GOOGLE: GoogleLogin, Setup.MAIL: MailLogin}


class Actions(QMenu):
    def __init__(self, card: QWidget, bridge: Bridge, name: str) -> None:
        super().__init__(card)
        self._card = card
        self._bridge = bridge
        self._name = name
        self.aboutToShow.connect(self._fill)

    @property
    def _account(self) -> AccountStatus:
        return self._bridge.view.accounts[self._name]

    @property
    def _provider(self) -> Provider:
        return registry.provider(self._account.kind)

    def remedy(self, fault: Fault | None) -> tuple[str, Callable[[], None]]:
        if not (self._account.services or self._account.archive):
            return tr("Services…"), partial(self._open, ServicesForm)
        if not fault and self._account.lost:
            return tr("See which…"), partial(
                review_losses, self._card.window(), self._bridge, self._name
            )
        match fault.action if fault else None:
            case Action.SIGN_IN:
                return tr("Sign in again"), self.sign_in
            case Action.ACCEPT_HOST:
                return tr("Same server…"), self._accept_host
            case Action.FIND_COPY:
                return tr("Find the copy…"), partial(self._find_copy, lost=True)
            case Action.SERVER_SETTINGS if self._provider.setup is Setup.MAIL:
                return tr("Sign in again"), partial(self._open, partial(MailLogin, unfolded=True))
        if self._account.archive:
            return tr("Verify"), self.verify
        return tr("Try again"), partial(self.ask, Client.sync)

    def _fill(self) -> None:
        self.clear()
        if self._account.archive:
            self._fill_for_archive()
        else:
            self._fill_for_live()
        self.addAction(tr("&Move the copy…"), partial(self._show, MoveCopy))
        self.addAction(tr("Fi&nd the copy…"), self._find_copy)
        self.addSeparator()
        if not self._account.archive:
            self.addAction(f"{STOP_SYNCING}…", partial(self._show, CloseAccount))
        self.addAction(tr("&Remove…"), partial(self._show, RemoveAccount))

    def _fill_for_archive(self) -> None:
        if self._bridge.view.conditions[self._name].task:
            self.addAction(tr("&Cancel"), lambda: self.ask(Client.cancel))
        if self._account.status is AccountState.DISABLED:
            self.addAction(tr("Ena&ble"), lambda: self.ask(partial(Client.set_enabled, on=True)))
        self.addAction(tr("Restore fr&om it…"), self._restore_from)
        if self._provider.setup in _LOGINS:
            self.addAction(tr("&Sign in again…"), self.sign_in)
        self.addSeparator()

    def _fill_for_live(self) -> None:
        view = self._bridge.view
        enabled = self._account.status is not AccountState.DISABLED
        condition = view.conditions[self._name]
        ready = view.connected and enabled and not condition.paused
        full = self.addAction(
            tr("Compare &everything again"), lambda: self.ask(partial(Client.sync, full=True))
        )
        full.setEnabled(ready)
        cancel = self.addAction(tr("&Cancel"), lambda: self.ask(Client.cancel))
        cancel.setEnabled(condition.task is not None)
        self.addSeparator()
        opening = self._card.window(), self._bridge, self._name
        for action in (
            self.addAction(tr("&Verify that the copy is intact"), self.verify),
            self.addAction(tr("Im&port…"), self.import_into),
        ):
            action.setEnabled(ready)
        self.addAction(tr("&Undo a loss…"), lambda: UndoLoss(*opening).open())
        self.addAction(tr("Move to an&other account…"), self._restore_from)
        self.addSeparator()
        self.addAction(
            tr("&Disable") if enabled else tr("Ena&ble"),
            lambda: self.ask(partial(Client.set_enabled, on=not enabled)),
        )
        if self._provider.setup is Setup.GOOGLE:
            self.addAction(tr("Serv&ices…"), partial(self._open, ServicesForm))
        running = [service.name for service in self._account.services]
        for service in filter(running.__contains__, self._provider.account.choices):
            self._add_chooser(service)
        if running and self._provider.two_way:
            self.addAction(tr("&Two-way sync…"), partial(self._open, TwoWayForm))
        self.addAction(tr("&Sign in again…"), self.sign_in)
        self.addAction(tr("Chec&k the provider…"), lambda: ProbeForm(*opening).open())

    def _add_chooser(self, service: str) -> None:
        if service == "drive":
            self.addAction(tr("C&hoose Drive folders…"), partial(self._open, ChooseDrive))
            return
        form = ChooseFolders if registry.content_of(service) is Content.MAIL else ChooseFlat
        self.addAction(wording(service).menu, partial(self._open, partial(form, service=service)))

    def ask(self, call: Callable[[Client, str], object]) -> None:
        self._bridge.ask(lambda client: call(client, self._name))

    def import_into(self) -> None:
        ImportForm(self._card.window(), self._bridge, self._name).open()

    def _restore_from(self) -> None:
        MoveToAccount(self._card.window(), self._bridge, self._name).open()

    def verify(self) -> None:
        report = partial(report_when_done, self._card.window(), self._bridge)
        self._bridge.ask(partial(Client.verify, name=self._name), report)

    def open_folder(self) -> None:
        if fault := open_path(self._account.folder):
            self._bridge.refused.emit(fault)

    def sign_in(self) -> None:
        self._open(_LOGINS[self._provider.setup])

    def _open(self, form: Callable[[QWidget, Bridge, str, Any], Dialog]) -> None:
        open_form(form, self._card.window(), self._bridge, self._name)

    def _show(self, form: Callable[[QWidget, Bridge, AccountStatus], Dialog]) -> None:
        form(self._card.window(), self._bridge, self._account).open()

    def _find_copy(self, *, lost: bool = False) -> None:
        """Downloading again comes second: it does not bring back what the server has deleted."""
        form = FindCopy(self._card.window(), self._bridge, self._account)
        if lost and not self._account.archive:
            again = Button(tr("Download again…"), form.reject, role="quiet")
            again.clicked.connect(self._download_again)
            form.footer.insertWidget(0, again)
            form.footer.insertStretch(1)
        form.open()

    def _download_again(self) -> None:
        def start_over(client: Client, name: str) -> None:
            client.start_over(name)
            client.sync(name)

        detail = tr(
            "A new copy will be made in {folder}. If the old one is on a disk "
            "that is not connected, cancel and connect it instead: what the server has "
            "since deleted cannot be downloaded again.",
            folder=self._account.folder,
        )
        dialog = Dialog(
            self._card.window(),
            tr("Download {name} again?", name=self._name),
            detail,
            tr("Download again"),
        )
        dialog.accepted.connect(lambda: self.ask(start_over))
        dialog.open()

    def _accept_host(self) -> None:
        def go_on(client: Client, name: str) -> None:
            client.accept_host(name)
            client.sync(name)

        def question(window: QWidget, _: Bridge, name: str, account: Account) -> Dialog:
            detail = tr(
                "If {host} is a new name of the server that this copy came from, the copy goes on "
                "and your login is sent there. Whatever that server lacks is kept.",
                host=account.server or account.identity,
            )
            dialog = Dialog(window, tr("Is it the same server?"), detail, tr("It is the same"))
            dialog.accepted.connect(lambda: self.ask(go_on))
            return dialog

        self._open(question)

"""Adding a Yuque account, choosing its books and signing in to it again."""

from functools import partial

from PySide6.QtWidgets import QCheckBox, QRadioButton, QWidget

from desktopsync.connectors.yuque.host import USUAL_HOST
from desktopsync.connectors.yuque.settings import YuqueAccount
from desktopsync.core.status import AccountStatus
from desktopsync.gui.accounts.wizard import Wizard
from desktopsync.gui.bridge import Bridge
from desktopsync.gui.dialogs.base import Field, open_form
from desktopsync.gui.dialogs.folders import ChooseFlat
from desktopsync.gui.dialogs.signin import SignInForm
from desktopsync.gui.widgets.basic import Text, column, explained
from desktopsync.ipc.client import Client
from desktopsync.text.language import told, tr
from desktopsync.text.yuque import PAID, TOKENS_URL, TRIAL


def _token_field(form: SignInForm) -> Field:
    field = form.password_field(tr("Token"))
    link = form.link(tr("Make a token"), lambda: TOKENS_URL)
    link.setToolTip(TOKENS_URL)
    form.add(column(field.beside(link), Text(told(PAID), "muted"), gap=6))
    return field


def _trial_switch(form: SignInForm, on: bool) -> QCheckBox:
    tick = QCheckBox(tr("My plan allows only 50 calls a day"))
    tick.setChecked(on)
    form.add(explained(tick, told(TRIAL)))
    return tick


class AddYuque(Wizard):
    def __init__(self, parent: QWidget, bridge: Bridge) -> None:
        super().__init__(parent, bridge, tr("Add a Yuque account"), tr("Add account"))
        detail = tr("Each book becomes a folder of Markdown files, with its history in Git.")
        self.page(tr("What should be copied?"), detail)
        everything = QRadioButton(tr("All my books"))
        self._choose = QRadioButton(tr("Only the books that I choose"))
        self.add(explained(everything, tr("New books are synced.")))
        self.add(explained(self._choose, tr("You choose before anything is downloaded.")))
        everything.setChecked(True)
        self.name_page(tr("Yuque"))

        self.page(tr("Paste your Yuque token"), tr("It stays in your keyring."), self._begin)
        self._token, self._trial = _token_field(self), _trial_switch(self, False)
        self._host = self.field(tr("Address, if a space has its own"), USUAL_HOST)
        self.fold(tr("More options"), self._host)

    def _begin(self) -> None:
        call = partial(
            Client.begin_add_yuque,
            name=self.name.text,
            host=self._host.text,
            trial=self._trial.isChecked(),
            folder=self.folder.text,
            two_way=self.two_way.isChecked(),
            disabled=self._choose.isChecked(),
        )
        self.begin(call, self._token.text)

    def signed_in(self, account: AccountStatus | None) -> None:
        if account and self._choose.isChecked():
            open_form(ChooseBooks, self.owner, self.bridge, account.name)


class YuqueLogin(SignInForm):
    def __init__(self, parent: QWidget, bridge: Bridge, name: str, account: YuqueAccount) -> None:
        who = account.identity
        if account.token_command:
            detail = tr(
                "The token command is run again, for {user}. The copy stays as it is.", user=who
            )
        else:
            detail = tr("Paste a token of {user}. The copy stays as it is.", user=who)
        super().__init__(parent, bridge, tr("Sign in to {name}", name=name), detail, tr("Sign in"))
        self._name = name
        self._token = None if account.token_command else _token_field(self)
        self._trial = _trial_switch(self, account.trial)
        self._host = self.field(tr("Address, if a space has its own"), USUAL_HOST)
        self._host.edit.setText(account.host)
        self.fold(tr("More options"), self._host)

    def send(self) -> None:
        call = partial(
            Client.begin_login_yuque,
            name=self._name,
            trial=self._trial.isChecked(),
            host=self._host.text or USUAL_HOST,
        )
        self.begin(call, self._token.text if self._token else None)


class ChooseBooks(ChooseFlat):
    service, title, kinds = "yuque", tr("Choose books"), tr("Books")
    later = tr("New books are synced."), tr("New books are left out.")
    nothing = tr("No book is ticked.")

    def __init__(self, parent: QWidget, bridge: Bridge, name: str, account: YuqueAccount) -> None:
        self._starts = not account.enabled
        super().__init__(
            parent, bridge, name, account, tr("Save and start") if self._starts else tr("Save")
        )

    def save(self, client: Client, only: list[str], skip: list[str]) -> None:
        super().save(client, only, skip)
        if self._starts:
            client.set_enabled(self.name, True)

"""Adding a Yuque account, choosing its books and signing in to it again."""

from functools import partial

from PySide6.QtWidgets import QCheckBox, QWidget

from desktopsync.config.yuque import USUAL_HOST
from desktopsync.core.settings import YuqueAccount
from desktopsync.core.status import AccountStatus
from desktopsync.gui.bridge import Bridge
from desktopsync.gui.dialogs import Field, open_form
from desktopsync.gui.folders import ChooseFlat
from desktopsync.gui.signin import SignInForm
from desktopsync.gui.widgets import Button, Text, column, explained
from desktopsync.ipc.client import Client
from desktopsync.ipc.yuque import PAID, TOKENS_URL, TRIAL


class _TokenForm(SignInForm):
    def token_field(self) -> Field:
        import webbrowser

        field = self.password_field("Token")
        link = Button(
            "Make a token",
            lambda: self.bridge.ask(lambda _: webbrowser.open(TOKENS_URL)),
            "link",
        )
        link.setToolTip(TOKENS_URL)
        self.add(column(field.beside(link), Text(PAID, "muted"), gap=6))
        return field

    def trial_switch(self, on: bool) -> QCheckBox:
        tick = QCheckBox("My plan allows only 50 calls a day")
        tick.setChecked(on)
        self.add(explained(tick, TRIAL))
        return tick


class AddYuque(_TokenForm):
    def __init__(self, parent: QWidget, bridge: Bridge) -> None:
        detail = "Each book becomes a Git repository of Markdown. The token stays in your keyring."
        super().__init__(parent, bridge, "Add a Yuque account", detail, "Add account")
        self._parent = parent
        self._name = self.field("Account name", "notes", required=True)
        self._host = self.field("Address, if a space has its own", USUAL_HOST)
        self.add(self._name, self._host)
        self._token = self.token_field()
        self._trial = self.trial_switch(False)
        self._choose = QCheckBox("Choose the books before anything is downloaded")
        self.add(self._choose)
        self._two_way = self.two_way_switch()
        self._folder = self.folder_field()
        self.add_advanced(self._folder)

    def send(self) -> None:
        call = partial(
            Client.begin_add_yuque,
            name=self._name.text,
            host=self._host.text,
            trial=self._trial.isChecked(),
            folder=self._folder.text,
            two_way=self._two_way.isChecked(),
            disabled=self._choose.isChecked(),
        )
        self.begin(call, self._token.text)

    def signed_in(self, account: AccountStatus | None) -> None:
        if account and self._choose.isChecked():
            open_form(ChooseBooks, self._parent, self.bridge, account.name)


class YuqueLogin(_TokenForm):
    def __init__(self, parent: QWidget, bridge: Bridge, name: str, account: YuqueAccount) -> None:
        how = "The token command is run again, for" if account.token_command else "Paste a token of"
        detail = f"{how} {account.identity}. The copy stays as it is."
        super().__init__(parent, bridge, f"Sign in to {name}", detail, "Sign in")
        self._name = name
        self._token = None if account.token_command else self.token_field()
        self._trial = self.trial_switch(account.trial)

    def send(self) -> None:
        call = partial(Client.begin_login_yuque, name=self._name, trial=self._trial.isChecked())
        self.begin(call, self._token.text if self._token else None)


class ChooseBooks(ChooseFlat):
    service, noun = "yuque", "book"

    def __init__(self, parent: QWidget, bridge: Bridge, name: str, account: YuqueAccount) -> None:
        self._starts = not account.enabled
        super().__init__(
            parent, bridge, name, account, "Save and start" if self._starts else "Save"
        )

    def save(self, client: Client, only: list[str], skip: list[str]) -> None:
        super().save(client, only, skip)
        if self._starts:
            client.set_enabled(self.name, True)

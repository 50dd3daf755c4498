"""Adding an account and signing in to it again, with the fields that its provider declares."""

from collections.abc import Callable
from functools import partial
from typing import Any

from msgspec.structs import asdict
from PySide6.QtWidgets import QRadioButton, QWidget

from desktopsync.core import registry
from desktopsync.core.accounts import Account
from desktopsync.core.messages import term
from desktopsync.core.registry import Provider
from desktopsync.core.status import AccountStatus, Fault, SignIn
from desktopsync.gui.accounts.inputs import Inputs
from desktopsync.gui.accounts.wizard import Wizard
from desktopsync.gui.bridge import Bridge
from desktopsync.gui.dialogs.base import open_form
from desktopsync.gui.dialogs.folders import ChooseFlat, wording
from desktopsync.gui.dialogs.signin import SignInForm
from desktopsync.gui.widgets.basic import Notice, explained
from desktopsync.ipc.client import Client
from desktopsync.text.language import shown, tr
from desktopsync.text.services import not_found


class AddAccount(Wizard):
    def __init__(
        self,
        parent: QWidget,
        bridge: Bridge,
        provider: Provider,
        address: str = "",
        values: dict[str, Any] | None = None,
    ) -> None:
        title = shown(term(provider.title))
        super().__init__(
            parent, bridge, tr("Add a {provider} account", provider=title), tr("Add account")
        )
        self._provider = provider
        self._inputs = Inputs(self, provider, {"user": address} | (values or {}))
        self._choose: QRadioButton | None = None
        self._destination = Notice("info")
        if provider.account.choices or any(field.among for field in provider.fields):
            self._what_page()
        self.name_page(shown(term(provider.tile)) or title, two_way=provider.two_way)
        heading = shown(term(provider.heading)) or tr("Sign in to {name}", name=title)
        fields = [field for field in provider.fields if not field.among]
        if provider.prepare and provider.secret:
            detail = tr("You see the server before you type the {noun}.", noun=term(provider.noun))
            self.page(heading, detail, self._prepare)
            self._inputs.add(field for field in fields if not field.secret)
            heading, fields = tr("Sign in"), [provider.secret]
        self._last = self.page(heading, _where_kept(provider), self._begin)
        self.add(self._destination)
        self._inputs.add(fields)

    def take_over(self, name: str, folder: str, secret: str, said: Fault, fault: Fault) -> None:
        """From another form, which has tried to add this account and met with `fault`."""
        self.name.edit.setText(name)
        self.folder.edit.setText(folder)
        if field := self._inputs.secret_field:
            field.edit.setText(secret)
        self.open()
        self.show_page(self._last)
        self._destination.tell(said)
        self.fail(fault)

    def _what_page(self) -> None:
        def check() -> None:
            if self._inputs.are_ticked():
                self.go_on()

        provider = self._provider
        self.page(tr("What should be copied?"), shown(term(provider.layout)), check)
        self._inputs.add(field for field in provider.fields if field.among)
        if services := list(provider.account.choices):
            texts = wording(*services)
            everything = QRadioButton(texts.everything)
            self._choose = QRadioButton(texts.only_chosen)
            self.add(explained(everything, texts.later[0]))
            self.add(explained(self._choose, tr("You choose before anything is downloaded.")))
            everything.setChecked(True)

    @property
    def _chooses_first(self) -> bool:
        return bool(self._choose and self._choose.isChecked())

    def _call(self) -> Callable[[Client], SignIn]:
        return partial(
            Client.begin_add,
            kind=self._provider.kind,
            name=self.name.text,
            folder=self.folder.text,
            two_way=self.two_way.isChecked(),
            disabled=self._chooses_first,
            **self._inputs.options(),
        )

    def _prepare(self) -> None:
        begin = self._call()

        def look(client: Client) -> SignIn:
            client.cancel_sign_in(started := begin(client))
            return started

        def show(started: SignIn) -> None:
            if not self.closed:
                noun = term(self._provider.noun)
                said = tr("The {noun} goes to {server}.", noun=noun, server=started.password_for)
                self._destination.tell(Fault("", said, started.advice))
                self.go_on()

        self.wait_for(tr("Looking for the server…"), look, show)

    def _begin(self) -> None:
        self.begin(self._call(), self._inputs.secret)

    def fail(self, fault: Fault) -> None:
        super().fail(fault)
        self._inputs.ask_about_host(fault)

    def conclude(self, account: AccountStatus | None) -> None:
        if account and not self.closed:
            wanted = self._inputs.options().get("services")
            say_what_lacks(self, account, wanted, partial(super().conclude, account))

    def signed_in(self, account: AccountStatus | None) -> None:
        if account and self._chooses_first:
            running = {service.name for service in account.services}
            first, *rest = (each for each in self._provider.account.choices if each in running)
            chooser = partial(ChooseFlat, service=first, then=rest)
            open_form(chooser, self.owner, self.bridge, account.name)


class FieldLogin(SignInForm):
    def __init__(self, parent: QWidget, bridge: Bridge, name: str, account: Account) -> None:
        provider = registry.provider(account.kind)
        title = tr("Sign in to {name}", name=name)
        super().__init__(parent, bridge, title, _login_detail(provider, account), tr("Sign in"))
        self._name = name
        self._inputs = Inputs(self, provider, asdict(account))
        typed = None if provider.secret_command(account) else provider.secret
        self._inputs.add(f for f in provider.fields if f is typed or f in provider.changeable)

    def send(self) -> None:
        if self._inputs.are_ticked():
            call = partial(Client.begin_login, name=self._name, **self._inputs.options())
            self.begin(call, self._inputs.secret)

    def fail(self, fault: Fault) -> None:
        super().fail(fault)
        self._inputs.ask_about_host(fault)


def say_what_lacks(
    form: SignInForm, account: AccountStatus, wanted: list[str] | None, then: Callable[[], None]
) -> None:
    if form.closed or not (said := not_found(account, wanted)):
        then()
        return
    notice = Notice("info")
    form.say_first(tr("The account is added"), [notice], then)
    notice.tell(Fault("", said))


def _where_kept(provider: Provider) -> str:
    if not provider.secret:
        return ""
    return tr("The {secret} stays in your keyring.", secret=shown(term(provider.noun)))


def _login_detail(provider: Provider, account: Account) -> str:
    user = account.user if "@" in account.user else account.identity
    user = user.removesuffix(f" at {account.kind}")
    if not provider.secret:
        return tr("The login of {user} is checked again. The copy stays as it is.", user=user)
    secret = shown(term(provider.noun))
    if provider.secret_command(account):
        return tr(
            "The {secret} command is run again, for {user}. The copy stays as it is.",
            secret=secret,
            user=user,
        )
    return tr("Enter a {secret} of {user}. The copy stays as it is.", secret=secret, user=user)

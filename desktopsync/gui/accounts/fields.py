"""Adding an account and signing in to it again, with the fields that its provider declares."""

from functools import partial
from typing import Any

from msgspec import NODEFAULT
from PySide6.QtWidgets import QCheckBox, QRadioButton, QWidget

from desktopsync.core import registry
from desktopsync.core.accounts import Account
from desktopsync.core.messages import term
from desktopsync.core.registry import Provider
from desktopsync.core.status import AccountStatus
from desktopsync.gui.accounts.wizard import Wizard
from desktopsync.gui.bridge import Bridge
from desktopsync.gui.dialogs.base import FormField, open_form
from desktopsync.gui.dialogs.folders import ChooseFlat, wording
from desktopsync.gui.dialogs.signin import SignInForm
from desktopsync.gui.widgets.basic import Part, Text, column, explained
from desktopsync.ipc.client import Client
from desktopsync.text.language import shown, tr


class _Inputs:
    """Adds an input for each field to the form. Texts that have a default are folded away."""

    def __init__(self, form: SignInForm, provider: Provider, saved: Account | None = None) -> None:
        self._form = form
        self._provider = provider
        self._switches: dict[str, QCheckBox] = {}
        self._texts: dict[registry.Field, FormField] = {}
        self._secret: FormField | None = None
        folded = []
        for field in provider.fields:
            default = provider.default(field)
            value = getattr(saved, field.name, None)
            if field.secret:
                if not (saved and provider.secret_command(saved)):
                    self._secret = form.password_field(shown(term(field.title)))
                    form.add(self._with_help(field, self._secret))
            elif saved and field not in provider.changeable:
                continue
            elif isinstance(default, bool):
                form.add(self._switch(field, bool(value if saved else default)))
            elif default is NODEFAULT:
                form.add(self._text(field, value))
            else:
                folded.append(self._text(field, value))
        if folded:
            form.fold(tr("More options"), *folded)

    @property
    def secret(self) -> str | None:
        return self._secret.edit.text() if self._secret else None

    def options(self) -> dict[str, Any]:
        """A text that was left empty stands for its default."""
        texts = {f.name: line.text or self._provider.default(f) for f, line in self._texts.items()}
        return texts | {name: tick.isChecked() for name, tick in self._switches.items()}

    def _switch(self, field: registry.Field, on: bool) -> Part:
        tick = self._switches[field.name] = QCheckBox(shown(term(field.title)))
        tick.setChecked(on)
        return explained(tick, shown(term(field.help))) if field.help else tick

    def _text(self, field: registry.Field, value: object) -> Part:
        default = self._provider.default(field)
        required = default is NODEFAULT
        hint = "" if required or default is None else str(default)
        line = self._texts[field] = self._form.field(
            shown(term(field.title)), hint, required=required
        )
        line.edit.setText("" if value is None else str(value))
        return self._with_help(field, line.browse_for(None) if field.directory else line)

    def _with_help(self, field: registry.Field, line: FormField) -> Part:
        if field.link:
            label, url = field.link
            link = self._form.link(shown(term(label)), lambda: url)
            link.setToolTip(url)
            line.beside(link)
        return column(line, Text(shown(term(field.help)), "muted"), gap=6) if field.help else line


class AddAccount(Wizard):
    def __init__(self, parent: QWidget, bridge: Bridge, provider: Provider) -> None:
        title = shown(term(provider.title))
        super().__init__(
            parent, bridge, tr("Add a {provider} account", provider=title), tr("Add account")
        )
        self._provider = provider
        self._service = next(iter(provider.account.choices), None)
        """The one whose collections can be chosen first."""
        self._choose: QRadioButton | None = None
        if self._service:
            texts = wording(self._service)
            self.page(tr("What should be copied?"), shown(term(provider.layout)))
            everything = QRadioButton(texts.everything)
            self._choose = QRadioButton(texts.only_chosen)
            self.add(explained(everything, texts.later[0]))
            self.add(explained(self._choose, tr("You choose before anything is downloaded.")))
            everything.setChecked(True)
        self.name_page(title, two_way=provider.two_way)
        heading = shown(term(provider.heading)) or tr("Sign in to {name}", name=title)
        self.page(heading, _where_kept(provider), self._begin)
        self._inputs = _Inputs(self, provider)

    @property
    def _chooses_first(self) -> bool:
        return bool(self._choose and self._choose.isChecked())

    def _begin(self) -> None:
        call = partial(
            Client.begin_add,
            kind=self._provider.kind,
            name=self.name.text,
            folder=self.folder.text,
            two_way=self.two_way.isChecked(),
            disabled=self._chooses_first,
            **self._inputs.options(),
        )
        self.begin(call, self._inputs.secret)

    def signed_in(self, account: AccountStatus | None) -> None:
        if account and self._service and self._chooses_first:
            chooser = partial(ChooseFlat, service=self._service)
            open_form(chooser, self.owner, self.bridge, account.name)


class FieldLogin(SignInForm):
    def __init__(self, parent: QWidget, bridge: Bridge, name: str, account: Account) -> None:
        provider = registry.provider(account.kind)
        title = tr("Sign in to {name}", name=name)
        super().__init__(parent, bridge, title, _login_detail(provider, account), tr("Sign in"))
        self._name = name
        self._inputs = _Inputs(self, provider, account)

    def send(self) -> None:
        call = partial(Client.begin_login, name=self._name, **self._inputs.options())
        self.begin(call, self._inputs.secret)


def _where_kept(provider: Provider) -> str:
    if not provider.secret:
        return ""
    return tr("The {secret} stays in your keyring.", secret=shown(term(provider.secret.name)))


def _login_detail(provider: Provider, account: Account) -> str:
    user = account.identity
    if not provider.secret:
        return tr("The login of {user} is checked again. The copy stays as it is.", user=user)
    secret = shown(term(provider.secret.name))
    if provider.secret_command(account):
        return tr(
            "The {secret} command is run again, for {user}. The copy stays as it is.",
            secret=secret,
            user=user,
        )
    return tr("Enter a {secret} of {user}. The copy stays as it is.", secret=secret, user=user)

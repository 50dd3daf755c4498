"""Adding an IMAP or POP3 account, and signing in to one again."""

from functools import partial

from PySide6.QtWidgets import QRadioButton, QWidget

from desktopsync.connectors.mail.settings import USUAL_PORTS, MailAccount, MailKind
from desktopsync.core.accounts import Security
from desktopsync.core.status import AccountState, AccountStatus, Fault, MailServer
from desktopsync.gui.accounts.wizard import Wizard
from desktopsync.gui.bridge import Bridge
from desktopsync.gui.dialogs.base import Form, FormField
from desktopsync.gui.dialogs.signin import SignInForm
from desktopsync.gui.widgets.basic import STRETCH, Button, ElidedLine, Notice, Part, Text, box, row
from desktopsync.ipc.accounts import ServerOptions
from desktopsync.ipc.client import Client
from desktopsync.text import words
from desktopsync.text.language import shown, tr

_WITH_MICROSOFT = tr("Sign in with Microsoft")


class _Connection:
    """The fields that say how a server is reached."""

    def __init__(self, form: Form, kind: MailKind) -> None:
        self._form = form
        self._usual_ports = USUAL_PORTS[kind]
        self.port = form.field(tr("Port"))
        self.port.edit.setMaxLength(5)
        self.port.setFixedWidth(form.fontMetrics().horizontalAdvance("0" * 12))
        self._tls = QRadioButton("TLS")
        self._starttls = QRadioButton("STARTTLS")
        self.encryption: tuple[Part, ...] = ElidedLine(tr("Encryption")), self._tls, self._starttls
        self.ca_file = form.field(tr("CA file"), tr("Optional: for a private certificate"))
        self.ca_file.browse_for(tr("Certificates (*.pem *.crt);;All files (*)"))
        self._tls.toggled.connect(lambda: self._hint_port())
        self._tls.setChecked(True)

    def show(self, port: int | None, security: Security) -> None:
        self._tls.setChecked(security == "tls")
        self._starttls.setChecked(security != "tls")
        self.port.edit.setText("" if port in (None, self._usual_ports[security]) else str(port))

    def options(self) -> ServerOptions | None:
        """None once the form says what is wrong."""
        port = self.port.text
        if port and not (port.isdecimal() and 0 < int(port) < 65_536):
            remedy = tr("Give a number from 1 to 65535, or leave it empty.")
            self._form.fail(Fault("BadInput", tr("“{port}” is not a port.", port=port), remedy))
            return None
        number = int(port) if port else None
        return ServerOptions(port=number, security=self._security, ca_file=self.ca_file.text)

    @property
    def _security(self) -> Security:
        return "tls" if self._tls.isChecked() else "starttls"

    def _hint_port(self) -> None:
        self.port.edit.setPlaceholderText(str(self._usual_ports[self._security]))


class AddMail(Wizard):
    """The server is shown before any password is sent."""

    def __init__(self, parent: QWidget, bridge: Bridge, kind: MailKind) -> None:
        title = tr("Add a mail account") if kind == "imap" else tr("Add a POP3 account")
        super().__init__(parent, bridge, title, tr("Add account"))
        self._kind = kind
        self._microsoft = False
        self._looked_up: str | None = None

        detail = tr("To find the server, only the part after the @ is looked up.")
        self.page(tr("What is your mail address?"), detail, self._look_up)
        self._mail = self.field(tr("Mail address"), "you@example.com", required=True)
        self.add(self._mail)
        self.add(Button(tr("Enter the server myself"), self._skip, "server", "quiet"), STRETCH)
        self.name_page(tr("Mail"), two_way=kind == "imap")

        detail = tr("The login stays in your keyring.")
        if kind == "pop3":
            detail = tr("The login stays in your keyring, and your mail stays on the server.")
        self.page(tr("Sign in to your mail"), detail, self._begin)
        self._found = Notice("info")
        self._user = self.field(tr("User name"), "you@example.com", required=True)
        self._password, self._client_id = self.password_field(), _client_id_field(self)
        self._host = self.field(
            tr("Server"), f"{kind.removesuffix('3')}.example.com", required=True
        )
        self._connection = connection = _Connection(self, kind)
        self._authority = self.field(tr("Microsoft authority"), tr("Optional: for one tenant"))
        self._switch = Button("", self._switch_login, role="quiet")

        self.add(self._found)
        self.add(self._user, self._password, self._client_id)
        self._unfold = self.fold(
            tr("Server settings"),
            row(self._host, connection.port, gap=12),
            box(row(*connection.encryption, STRETCH, self._switch, gap=12)),
            connection.ca_file,
            self._authority,
        )
        self._show_choices()

    def _look_up(self) -> None:
        if self._mail.text == self._looked_up:  # keep what was corrected on the later pages
            self.go_on()
        else:
            call = partial(Client.look_up, address=self._mail.text, kind=self._kind)
            self.wait_for(tr("Looking for the server…"), call, self._take)

    def _skip(self) -> None:
        self._found.tell(None)
        self._user.edit.setText(self._user.text or self._mail.text)
        self._unfold.click()
        self.go_on()

    def _take(self, found: MailServer | None) -> None:
        if self.closed:
            return
        self._looked_up = address = self._mail.text
        self.naming.suggest(address.rpartition("@")[2].partition(".")[0])
        self._user.edit.setText(found.user if found else address)
        self._host.edit.setText(found.host if found else "")
        # What was typed for another address must not go to this one's server.
        self._password.edit.clear()
        self._connection.port.edit.clear()
        self._microsoft = bool(found and found.microsoft)
        self._switch.setVisible(not (found and found.bundled))
        self.go_on()
        if found:
            check = tr("Check that it is your provider's: it gets your login.")
            advice = f"{'' if found.bundled else check} {shown(found.help)}".strip()
            said = tr("Found {host} in {place}.", host=found.host, place=shown(found.found_in))
            self._found.tell(Fault("", said, advice))
            self._connection.show(found.port, found.security)
        else:
            said = tr("No {kind} server was found.", kind=self._kind.upper())
            remedy = tr("Your provider's help pages give its name and port.")
            self._found.tell(Fault("", said, remedy))
            self._unfold.click()
        self._show_choices()

    def _begin(self) -> None:
        if not (server := self._connection.options()):
            return
        server["host"] = self._host.text
        call = partial(
            Client.begin_add_mail,
            kind=self._kind,
            name=self.name.text,
            user=self._user.text,
            client_id=self._client_id.text if self._microsoft else None,
            authority=self._authority.text if self._microsoft else None,
            folder=self.folder.text,
            two_way=self.two_way.isChecked(),
            **server,
        )
        self.begin(call, None if self._microsoft else self._password.edit.text())

    def _switch_login(self) -> None:
        self._microsoft = not self._microsoft
        self._show_choices()
        self.confirm.relabel(self.finish_label)
        (self._client_id if self._microsoft else self._password).edit.setFocus()

    def _show_choices(self) -> None:
        self._password.setVisible(not self._microsoft)
        for field in self._client_id, self._authority:
            field.setVisible(self._microsoft)
        self.finish_label = _WITH_MICROSOFT if self._microsoft else tr("Add account")
        self._switch.relabel(
            tr("Use a password") if self._microsoft else tr("Use Microsoft's sign-in")
        )


class MailLogin(SignInForm):
    """The user says whose copy it is, so that cannot be changed."""

    def __init__(
        self,
        parent: QWidget,
        bridge: Bridge,
        name: str,
        account: MailAccount,
        *,
        unfolded: bool = False,
    ) -> None:
        detail = _login_detail(account, words.server(account.host, account.port, account.security))
        super().__init__(parent, bridge, tr("Sign in to {name}", name=name), detail, tr("Sign in"))
        self._name = name
        self._password: FormField | None = None
        self._client_id: FormField | None = None
        if not account.password_command:
            if account.login == "xoauth2":
                self._client_id = _client_id_field(self)
                self._client_id.edit.setText(account.client_id or "")
                self.confirm.relabel(_WITH_MICROSOFT)
            else:
                self._password = self.password_field()
            self.add(self._password or self._client_id)
        self._connection = connection = _Connection(self, account.kind)
        self._host = self.field(tr("Server"), required=True)
        self._saved_host = account.host
        self._host.edit.setText(account.host)
        same = tr("Change the server only if it has a new name. Another needs its own account.")
        unfold = self.fold(
            tr("Server settings"),
            row(self._host, connection.port, gap=12),
            Text(same, "muted"),
            box(row(*connection.encryption, STRETCH, gap=12)),
            connection.ca_file,
        )
        connection.show(account.port, account.security)
        connection.ca_file.edit.setText(account.ca_file or "")
        self._saved = connection.options()
        # From then on the fields say how the server is reached.
        for signal in unfold.clicked, self._host.edit.textChanged:
            signal.connect(lambda: self._detail.setText(_login_detail(account, self._host.text)))
        if unfolded:
            unfold.click()

    def send(self) -> None:
        if not (server := self._connection.options()):
            return
        client_id = self._client_id.text if self._client_id else None
        changed = server if server != self._saved else ServerOptions()
        if self._host.text != self._saved_host:
            changed["host"] = self._host.text
        call = partial(Client.begin_login_mail, name=self._name, client_id=client_id, **changed)
        self.begin(call, self._password.edit.text() if self._password else None)

    def signed_in(self, account: AccountStatus | None) -> None:
        # Only a sync takes the old settings' fault off the card.
        enabled = account and account.status is not AccountState.DISABLED
        now = self._host.text, self._connection.options()
        if enabled and now != (self._saved_host, self._saved):
            self.bridge.ask(partial(Client.sync, name=self._name))


def _login_detail(account: MailAccount, server: str) -> str:
    user = account.user
    if account.password_command:
        return tr(
            "The password command of {user} is run again, for {server}. The copy stays as it is.",
            user=user,
            server=server,
        )
    return tr("Sign in as {user} at {server}. The copy stays as it is.", user=user, server=server)


def _client_id_field(form: Form) -> FormField:
    return form.field(
        tr("Client ID"), tr("The application ID of your app registration"), required=True
    )

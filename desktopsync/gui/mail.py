"""Adding an IMAP or POP3 account, and signing in to one again."""

from functools import partial

from PySide6.QtWidgets import QRadioButton, QWidget

from desktopsync.core import words
from desktopsync.core.settings import USUAL_PORTS, MailAccount, MailKind, Security
from desktopsync.core.status import Fault, MailServer
from desktopsync.gui.bridge import Bridge
from desktopsync.gui.dialogs import Field, Form
from desktopsync.gui.signin import SignInForm
from desktopsync.gui.widgets import STRETCH, Button, Line, Notice, box, row
from desktopsync.ipc.client import Client

_PEM = "Certificates (*.pem *.crt);;All files (*)"
_TITLES = {"imap": "Add an IMAP account", "pop3": "Add a POP3 account"}
_PROMISES = {
    "imap": "Without two-way sync, mail is only read.",
    "pop3": "Mail is only read, and stays on the server: POP3 cannot sync both ways.",
}
_WITH_MICROSOFT = "Sign in with Microsoft"


class AskAddress(Form):
    """The first step. It leads to `AddMail`, which shows the server before any password is sent."""

    def __init__(self, parent: QWidget, bridge: Bridge, kind: MailKind) -> None:
        detail = (
            "For most providers the address is enough. To find the server, only the part after "
            "the @ is looked up."
        )
        super().__init__(parent, bridge, _TITLES[kind], detail, "Continue")
        self._parent, self._kind = parent, kind
        self._address = self.field("Mail address", "you@example.com", required=True)
        by_hand = Button("Enter the server myself", partial(self._go_on, None), "server", "quiet")
        self.add(self._address)
        self.add(by_hand, STRETCH)

    def send(self) -> None:
        call = partial(Client.look_up, address=self._address.text, kind=self._kind)
        self.wait_for("Looking for the server…", call, partial(self._go_on, looked=True))

    def _go_on(self, found: MailServer | None, *, looked: bool = False) -> None:
        if self.closed:
            return
        form = AddMail(self._parent, self.bridge, self._kind, self._address.text)
        if looked:
            form.take(found)
        self.accept()
        form.open()


class AddMail(SignInForm):
    def __init__(self, parent: QWidget, bridge: Bridge, kind: MailKind, address: str) -> None:
        detail = f"The login stays in your keyring. {_PROMISES[kind]}"
        super().__init__(parent, bridge, _TITLES[kind], detail, "Add account")
        self._kind = kind
        self._found = Notice("info")
        self._name = self.field("Account name", "work", required=True)
        self._user = self.field("User name", "you@example.com", required=True)
        self._user.edit.setText(address)
        self._host = self.field("Server", f"{kind.removesuffix('3')}.example.com", required=True)
        self._port = self.field("Port")
        self._port.edit.setMaxLength(5)
        self._port.setFixedWidth(self.fontMetrics().horizontalAdvance("0" * 12))
        self._tls, self._starttls = QRadioButton("TLS"), QRadioButton("STARTTLS")
        self._tls.setChecked(True)
        self._password, self._client_id = self.password_field(), _client_id_field(self)
        self._microsoft = False
        self._ca_file = self.field("CA file", "Optional: for a private certificate")
        self._folder = self.folder_field()
        self._authority = self.field("Microsoft authority", "Optional: for an app of one tenant")
        self._switch = Button("", self._switch_login, role="quiet")

        self.add(self._found)
        self.add(self._name, self._user)
        self.add(self._host, self._port)
        self.add(box(row(Line("Encryption"), self._tls, self._starttls, STRETCH, gap=12)))
        self.add(self._password, self._client_id)
        self._two_way = self.two_way_switch() if kind == "imap" else None
        self.add_advanced(
            self._folder, self._ca_file.browse_for(_PEM), self._authority, beside=self._switch
        )
        self._tls.toggled.connect(self._show_choices)
        self._show_choices()

    def take(self, found: MailServer | None) -> None:
        if not found:
            remedy = "Your provider's help pages give its name and port."
            self._found.tell(Fault("", f"No {self._kind.upper()} server was found.", remedy))
            return
        check = "" if found.bundled else "Check that it is your provider's: it gets your login."
        advice = f"{check} {found.help}".strip()
        self._found.tell(Fault("", f"Found {found.host} in {found.found_in}.", advice))
        self._name.edit.setText(self._user.text.rpartition("@")[2].partition(".")[0])
        self._user.edit.setText(found.user)
        self._host.edit.setText(found.host)
        (self._tls if found.security == "tls" else self._starttls).setChecked(True)
        if found.port != USUAL_PORTS[self._kind][found.security]:
            self._port.edit.setText(str(found.port))
        self._microsoft = found.microsoft
        self._switch.setVisible(not found.bundled)
        self._show_choices()

    def send(self) -> None:
        port = self._port.text
        if port and not (port.isdecimal() and 0 < int(port) < 65_536):
            remedy = "Give a number from 1 to 65535, or leave it empty."
            self.fail(Fault("BadInput", f"“{port}” is not a port.", remedy))
            return
        call = partial(
            Client.begin_add_mail,
            kind=self._kind,
            name=self._name.text,
            user=self._user.text,
            host=self._host.text,
            port=int(port) if port else None,
            security=self._security,
            ca_file=self._ca_file.text,
            client_id=self._client_id.text if self._microsoft else None,
            authority=self._authority.text if self._microsoft else None,
            folder=self._folder.text,
            two_way=bool(self._two_way and self._two_way.isChecked()),
        )
        self.begin(call, None if self._microsoft else self._password.edit.text())

    @property
    def _security(self) -> Security:
        return "tls" if self._tls.isChecked() else "starttls"

    def _switch_login(self) -> None:
        self._microsoft = not self._microsoft
        self._show_choices()
        (self._client_id if self._microsoft else self._password).edit.setFocus()

    def _show_choices(self) -> None:
        self._port.edit.setPlaceholderText(str(USUAL_PORTS[self._kind][self._security]))
        self._password.setVisible(not self._microsoft)
        for field in self._client_id, self._authority:
            field.setVisible(self._microsoft)
        self.confirm.relabel(_WITH_MICROSOFT if self._microsoft else "Add account")
        self._switch.relabel("Use a password" if self._microsoft else "Use Microsoft's sign-in")


class MailLogin(SignInForm):
    def __init__(self, parent: QWidget, bridge: Bridge, name: str, account: MailAccount) -> None:
        server = words.server(account.host, account.port, account.security)
        if account.password_command:
            detail = f"The password command of {account.user} is run again, for {server}."
        else:
            detail = f"Sign in as {account.user} at {server}."
        super().__init__(
            parent, bridge, f"Sign in to {name}", f"{detail} The copy stays as it is.", "Sign in"
        )
        self._name = name
        self._password: Field | None = None
        self._client_id: Field | None = None
        if account.password_command:
            return
        if account.login == "xoauth2":
            self._client_id = _client_id_field(self)
            self._client_id.edit.setText(account.client_id or "")
            self.confirm.relabel(_WITH_MICROSOFT)
        else:
            self._password = self.password_field()
        self.add(self._password or self._client_id)

    def send(self) -> None:
        client_id = self._client_id.text if self._client_id else None
        call = partial(Client.begin_login_mail, name=self._name, client_id=client_id)
        self.begin(call, self._password.edit.text() if self._password else None)


def _client_id_field(form: Form) -> Field:
    return form.field("Client ID", "The application ID of your app registration", required=True)

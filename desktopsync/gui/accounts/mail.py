"""Adding an IMAP or POP3 account, and signing in to one again."""

from functools import partial

from PySide6.QtWidgets import QCheckBox, QRadioButton, QWidget

from desktopsync.config import built_in
from desktopsync.connectors.mail.settings import GMAIL_HOSTS, USUAL_PORTS, MailAccount, MailKind
from desktopsync.core.accounts import Security
from desktopsync.core.errors import EngineGone, Interrupted
from desktopsync.core.status import AccountState, AccountStatus, Fault, MailServer
from desktopsync.gui.accounts import microsoft_guide
from desktopsync.gui.accounts.fields import say_what_lacks
from desktopsync.gui.accounts.google_guide import app_password_step
from desktopsync.gui.accounts.offers import OfferTick
from desktopsync.gui.accounts.wizard import Wizard
from desktopsync.gui.bridge import Bridge
from desktopsync.gui.dialogs.base import Form, FormField
from desktopsync.gui.dialogs.blocked import BlockedHelp
from desktopsync.gui.dialogs.signin import SignInForm
from desktopsync.gui.widgets.basic import (
    STRETCH,
    Button,
    ElidedLine,
    Notice,
    Part,
    Text,
    box,
    explained,
    row,
)
from desktopsync.ipc.accounts import ServerOptions
from desktopsync.ipc.client import Client
from desktopsync.text import sign_in, words
from desktopsync.text.language import shown, tr

_WITH_MICROSOFT = tr("Sign in with Microsoft")
_THIS_COMPUTER = "127.0.0.1", "localhost", "::1"
_BRIDGE_PORTS = {"imap": 1143, "pop3": 1110}


class _Connection:
    """The fields that say how a server is reached. Those for a bridge show only for its host."""

    def __init__(self, form: Form, kind: MailKind) -> None:
        self._form = form
        self._usual_ports = USUAL_PORTS[kind]
        self.host = form.field(tr("Server"), f"{kind.removesuffix('3')}.example.com", required=True)
        self.port = form.field(tr("Port"))
        self.port.edit.setMaxLength(5)
        self.port.setFixedWidth(form.fontMetrics().horizontalAdvance("0" * 12))
        self._ways: dict[Security, QRadioButton] = {
            "tls": QRadioButton("TLS"),
            "starttls": QRadioButton("STARTTLS"),
            "none": QRadioButton(tr("None")),
        }
        self._ways["none"].setAccessibleName(tr("No encryption"))
        caption = ElidedLine(tr("Encryption"))
        caption.setMinimumWidth(caption.sizeHint().width())
        self.encryption: tuple[Part, ...] = caption, *self._ways.values()
        self.self_signed = QCheckBox(tr("Trust the bridge's own certificate, as it is now"))
        self.ca_file = form.field(tr("CA file"), tr("Optional: for a private certificate"))
        self.ca_file.browse_for(tr("Certificates (*.pem *.crt);;All files (*)"))

    def placed(self) -> None:
        """Call it once the fields are in the form: a widget shown before would be a window."""
        for way in self._ways.values():
            way.toggled.connect(lambda: self._follow())
        self.host.edit.textChanged.connect(lambda: self._follow())
        self._ways["tls"].setChecked(True)

    def show(self, host: str, port: int | None, security: Security) -> None:
        self.host.edit.setText(host)
        self._ways[security].setChecked(True)
        self.port.edit.setText("" if port in (None, self._usual_ports[security]) else str(port))

    def options(self) -> ServerOptions | None:
        """None once the form says what is wrong."""
        port = self.port.text
        if port and not (port.isdecimal() and 0 < int(port) < 65_536):
            remedy = tr("Give a number from 1 to 65535, or leave it empty.")
            self._form.fail(Fault("BadInput", tr("“{port}” is not a port.", port=port), remedy))
            return None
        return ServerOptions(
            port=int(port) if port else None,
            security=self._security,
            ca_file=self.ca_file.text,
            self_signed=self.self_signed.isChecked() and not self.self_signed.isHidden(),
        )

    @property
    def _security(self) -> Security:
        return next((name for name, way in self._ways.items() if way.isChecked()), "tls")

    def _follow(self) -> None:
        local, plain = self.host.text.lower() in _THIS_COMPUTER, self._security == "none"
        self.port.edit.setPlaceholderText(str(self._usual_ports[self._security]))
        self._ways["none"].setVisible(local or plain)
        self.self_signed.setVisible(local and not plain)
        self.ca_file.setVisible(not plain)


class AddMail(Wizard):
    """The server is shown before any password is sent."""

    def __init__(
        self,
        parent: QWidget,
        bridge: Bridge,
        kind: MailKind = "imap",
        address: str = "",
        found: MailServer | None = None,
        *,
        searched: bool = False,
        local: bool = False,
    ) -> None:
        """With `searched`, a look-up has found nothing. With `local`, it is for a bridge."""
        title = tr("Add a mail account") if kind == "imap" else tr("Add a POP3 account")
        super().__init__(parent, bridge, title, tr("Add account"))
        self._kind = kind
        self._microsoft = bool(found and found.microsoft)
        self._connection = _Connection(self, kind)
        self._offer = OfferTick(self)

        if local:
            self._bridge_page()
        elif found and found.microsoft:
            self._microsoft_pages(found)
        stem = address.partition("@")[2].partition(".")[0]
        self.name_page(stem or tr("Mail"), two_way=kind == "imap")
        if found and found.host.endswith(GMAIL_HOSTS):
            self.guide_page(app_password_step(), tr("Open this step at Google"))
        self._sign_in_page(company=bool(found and found.microsoft and not found.bundled))

        self._user.edit.setText(found.user if found else address)
        self._switch.setVisible(not (local or (found and found.bundled)))
        if found:
            self._take(found)
            self._offer.look_for(address, found.host)
            # The offer was for that address at that provider.
            for field in self._user, self._connection.host:
                field.edit.textChanged.connect(lambda: self._offer.untick())
        else:
            self._unfold.click()
            if searched:
                said = tr("No {kind} server was found.", kind=kind.upper())
                remedy = tr("Your provider's help pages give its name and port.")
                self._found.tell(Fault("", said, remedy))
        self._show_choices()

    def _bridge_page(self) -> None:
        def choose() -> None:
            security: Security = "starttls" if proton.isChecked() else "none"
            self._connection.show(_THIS_COMPUTER[0], _BRIDGE_PORTS[self._kind], security)
            self._connection.self_signed.setChecked(proton.isChecked())
            self.go_on()

        detail = tr(
            "A bridge is a program that fetches your mail and offers it to other programs on this "
            "computer. Start it first. The copy is kept up to date only while it runs."
        )
        self.page(tr("Which bridge do you run?"), detail, choose)
        proton = QRadioButton(tr("Proton Mail Bridge"))
        davmail = QRadioButton(tr("DavMail, or another with no encryption"))
        self.add(explained(proton, tr("Sign in with the user name and password that it shows.")))
        self.add(explained(davmail, tr("Your login goes only to that program, on this computer.")))
        proton.setChecked(True)

    def _microsoft_pages(self, found: MailServer) -> None:
        label = tr("Open this step at Microsoft")
        if built_in.microsoft_client_id():
            if found.bundled:
                self.guide_page(microsoft_guide.protocol_step(self._kind), label)
            return

        def ask_admin() -> None:
            request = sign_in.for_microsoft_admin(found.user, self._kind)
            BlockedHelp(self, tr("Text for your administrator"), (), request).open()

        detail = tr(
            "Microsoft accepts no passwords. It lets a program in only through an app that you "
            "register, which gives you a client ID."
        )
        self.page(tr("What Microsoft needs"), detail)
        personal = QRadioButton(tr("A personal account, such as Outlook.com or Hotmail"))
        company = QRadioButton(tr("An account at a company or school"))
        have = QRadioButton(tr("I already have a client ID"))
        self.add(explained(personal, shown(sign_in.PERSONAL_MICROSOFT)))
        self.add(explained(company, shown(sign_in.COMPANY_MICROSOFT)))
        self.add(12, Button(tr("Text for your administrator"), ask_admin), STRETCH)
        self.add(explained(have, tr("From your administrator, or from another of your accounts.")))
        (personal if found.bundled else company).setChecked(True)
        self.guide_page(microsoft_guide.azure_step(), label, personal.isChecked)
        for step in microsoft_guide.registration_steps(self._kind):
            self.guide_page(step, label, lambda: not have.isChecked())
        self.guide_page(
            microsoft_guide.protocol_step(self._kind),
            label,
            lambda: personal.isChecked() or (have.isChecked() and found.bundled),
        )

    def _sign_in_page(self, *, company: bool) -> None:
        detail = tr("The login stays in your keyring.")
        if self._kind == "pop3":
            detail = tr("The login stays in your keyring, and your mail stays on the server.")
        self.page(tr("Sign in to your mail"), detail, self._begin)
        connection = self._connection
        self._found = Notice("info")
        self._user = self.field(tr("User name"), "you@example.com", required=True)
        self._password, self._client_id = self.password_field(), _client_id_field(self)
        hint = tr("Optional: the tenant ID, for an app of one organisation")
        self._authority = self.field(tr("Microsoft authority"), hint)
        self._switch = Button("", self._switch_login, role="quiet")
        built = bool(built_in.microsoft_client_id())
        shown_app, folded_app = ((), [self._client_id]) if built else ((self._client_id,), [])

        self.add(self._found)
        self.add(self._user, self._password, *shown_app)
        self.add(self._offer.widget)
        if company and not built:  # an administrator answers with both IDs
            self.add(self._authority)
        else:
            folded_app.append(self._authority)
        self._unfold = self.fold(
            tr("Server settings"),
            row(connection.host, connection.port, gap=12),
            box(row(*connection.encryption, STRETCH, self._switch, gap=12)),
            connection.self_signed,
            connection.ca_file,
            row(*folded_app, gap=12),
        )
        connection.placed()
        if self._microsoft:  # the fields then name the server, and a small screen needs the room
            self._unfold.clicked.connect(self._found.hide)

    def _take(self, found: MailServer) -> None:
        check = tr("Check that it is your provider's: it gets your login.")
        advice = f"{'' if found.bundled else check} {shown(found.help)}".strip()
        said = tr("Found {host} in {place}.", host=found.host, place=shown(found.found_in))
        self._found.tell(Fault("", said, advice))
        self._connection.show(found.host, found.port, found.security)
        self._connection.self_signed.setChecked(found.self_signed)

    def _begin(self) -> None:
        if not (server := self._connection.options()):
            return
        server["host"] = self._connection.host.text
        call = partial(
            Client.begin_add_mail,
            kind=self._kind,
            name=self.name.text,
            user=self._user.text,
            login="xoauth2" if self._microsoft else None,
            client_id=self._client_id.text if self._microsoft else None,
            authority=self._authority.text if self._microsoft else None,
            folder=self.folder.text,
            two_way=self.two_way.isChecked(),
            **server,
        )
        self.begin(call, None if self._microsoft else self._password.edit.text())

    def conclude(self, account: AccountStatus | None) -> None:
        close = partial(super().conclude, account)
        if self.closed or self._microsoft or not self._offer.wanted:
            close()
            return
        password = self._password.edit.text()

        def failed(fault: Fault) -> None:
            if not self.closed:
                self._offer.hand_over(password, fault)
                close()

        added = partial(say_what_lacks, self, wanted=None, then=close)
        self._offer.add(password, self._connection.ca_file.text, added, failed)

    def fail(self, fault: Fault) -> None:
        show = partial(super().fail, fault)
        tried = self._sign_in and not (self.closed or fault.is_a(EngineGone, Interrupted))
        if not tried or self._microsoft or not self._offer.wanted:
            show()
            return

        def added(other: AccountStatus) -> None:
            if not self.closed:
                said = tr("{name} is added, but not yet your mail.", name=other.name)
                self._found.tell(Fault("", said))
                show()

        # The password may be right, and only mail switched off or out of reach.
        password, ca_file = self._password.edit.text(), self._connection.ca_file.text
        self._offer.add(password, ca_file, added, lambda _: show())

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
        self._host, self._saved_host = connection.host, account.host
        same = tr("Change the server only if it has a new name. Another needs its own account.")
        unfold = self.fold(
            tr("Server settings"),
            row(self._host, connection.port, gap=12),
            Text(same, "muted"),
            box(row(*connection.encryption, STRETCH, gap=12)),
            connection.self_signed,
            connection.ca_file,
        )
        connection.placed()
        connection.show(account.host, account.port, account.security)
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
    if built_in.microsoft_client_id():
        return form.field(tr("Client ID"), tr("Optional: of your own app"))
    return form.field(
        tr("Client ID"), tr("The application ID of your app registration"), required=True
    )

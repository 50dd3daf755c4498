"""Adding a Google account, signing in to one again, and switching its services."""

from functools import partial

from PySide6.QtGui import QDragEnterEvent, QDragLeaveEvent, QDropEvent
from PySide6.QtWidgets import QCheckBox, QComboBox, QRadioButton, QWidget

from desktopsync.connectors.google.settings import SERVICES, GoogleAccount
from desktopsync.core.accounts import Account
from desktopsync.core.status import AccountStatus, Fault
from desktopsync.gui.accounts.google_guide import DropZone, GuideStep, client_filter, steps
from desktopsync.gui.accounts.wizard import Wizard
from desktopsync.gui.bridge import Bridge
from desktopsync.gui.dialogs.base import open_form
from desktopsync.gui.dialogs.drive import ChooseDrive
from desktopsync.gui.dialogs.signin import SignInForm
from desktopsync.gui.widgets.basic import STRETCH, Notice, box, column, explained, row
from desktopsync.ipc.client import Client
from desktopsync.text import services, words
from desktopsync.text.language import shown, tr

_NOTHING_TICKED = Fault("BadInput", tr("No service is ticked."), tr("Tick at least one."))
_COPIES = {
    "gmail": tr("Every message, with its labels."),
    "calendar": tr("An .ics file for each event."),
    "contacts": tr("A .vcf file for each person."),
    "drive": tr("You see the sizes and choose folders before anything is downloaded."),
}
_UNVERIFIED = Fault(
    "",
    tr("Google may say that it has not verified this app."),
    tr(
        "That is expected: the app is the client that you made. On Google's page, press "
        "“Advanced”, and then the “Go to…” link that is marked unsafe."
    ),
)


def _warn(form: SignInForm) -> Notice:
    """Above the fields, which are greyed just when it has to be read."""
    form.body.insertWidget(0, warning := Notice("warning"))
    warning.tell(_UNVERIFIED)
    return warning


class _Ticks(dict[str, QCheckBox]):
    """One for each service, added to `form`."""

    def __init__(self, form: SignInForm, on: tuple[str, ...]) -> None:
        super().__init__({service: QCheckBox(services.title(service)) for service in SERVICES})
        for service, tick in self.items():
            tick.setChecked(service in on)
            form.add(explained(tick, _COPIES[service]))

    def chosen(self) -> list[str]:
        return [service for service, tick in self.items() if tick.isChecked()]


class AddGoogle(Wizard):
    def __init__(self, parent: QWidget, bridge: Bridge) -> None:
        super().__init__(parent, bridge, tr("Add a Google account"), tr("Sign in with Google"))
        self._file = ""
        self._reused: GoogleAccount | None = None
        """The account whose client is used again."""
        self.setAcceptDrops(True)

        detail = tr("You can change this later.")
        self.page(tr("What should be copied?"), detail, self._check_services)
        self._ticks = _Ticks(self, ("gmail",))
        self._client_page()
        for step in steps():
            self.page(step.title, step.why, wanted=partial(self._needs, step))
            link = self.link(tr("Open this step at Google"), partial(self._url_of, step))
            link.clicked.connect(lambda: self.confirm.setFocus())
            self.add(link, STRETCH)
            self.add(step.checklist())

        detail = tr("It is probably in Downloads, with a name that starts with client_secret.")
        self._file_page = self.page(
            tr("Add the client file"), detail, self._check_file, lambda: not self._reused
        )
        self._zone = DropZone(self._take)
        self._good = Notice("info")
        self.add(self._zone)
        self.add(self._good)
        self.name_page("Google")
        self._sign_in_page()

    def signed_in(self, account: AccountStatus | None) -> None:
        if account and "drive" in self._ticks.chosen():
            open_form(ChooseDrive, self.owner, self.bridge, account.name)

    def show_page(self, number: int) -> None:
        if not self.closed:
            self._warning.setVisible(number == len(self._pages) - 1)
            super().show_page(number)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        urls = event.mimeData().urls()
        # Once a service is chosen, the file may come at any step.
        ready = self.confirm.isEnabled() and self._ticks.chosen()
        if ready and len(urls) == 1 and urls[0].isLocalFile():
            event.acceptProposedAction()
            self._zone.light(True)

    def dragLeaveEvent(self, event: QDragLeaveEvent) -> None:
        self._zone.light(False)

    def dropEvent(self, event: QDropEvent) -> None:
        self._zone.light(False)
        self._take(event.mimeData().urls()[0].toLocalFile())

    def _client_page(self) -> None:
        detail = tr(
            "Google lets a program in only with a key called an OAuth client. Yours is free, and "
            "your data goes straight from Google to this computer."
        )
        self.page(tr("Get your key to Google"), detail, self._choose_client)
        self._reuse = QRadioButton(tr("Use the client of an account that is already here"))
        self._guide = QRadioButton(tr("Guide me through making one"))
        self._have = QRadioButton(tr("I already have a client file"))
        self._client_owner = QComboBox()
        self._client_owner.setAccessibleName(tr("Account with a client"))
        accounts = self.bridge.view.accounts.values()
        self._client_owner.addItems(sorted(a.name for a in accounts if a.kind == "google"))
        if self._client_owner.count():
            self.add(column(self._reuse, row(24, self._client_owner, STRETCH, gap=0), gap=6))
        self.add(explained(self._guide, tr("Five short steps in your browser, and only once.")))
        self.add(explained(self._have, tr("The JSON file of a “Desktop app” client.")))
        self._reuse.toggled.connect(self._client_owner.setEnabled)
        (self._reuse if self._client_owner.count() else self._guide).setChecked(True)

    def _sign_in_page(self) -> None:
        detail = tr("Your browser opens next. Choose the account, and tick every box.")
        self.page(tr("Sign in to Google"), detail, self._begin)
        self._warning = _warn(self)
        self._fast = QCheckBox(tr("Use the fast route"))
        fast = box(explained(self._fast, shown(words.FAST_ROUTE)))
        self._ticks["gmail"].toggled.connect(fast.setVisible)
        self._api_url = self.field(tr("API address"), tr("Optional: Google's own"))
        self._token = self.field(tr("Token exported by gogcli"), tr("Optional"))
        self._token.browse_for(tr("All files (*)"))
        self.fold(tr("More options"), fast, row(self._api_url, self._token, gap=12))

    def _check_services(self) -> None:
        if self._ticks.chosen():
            self.go_on()
        else:
            self.fail(_NOTHING_TICKED)

    def _choose_client(self) -> None:
        def take(settings: Account | None) -> None:
            self._reused = settings if isinstance(settings, GoogleAccount) else None
            self.go_on()

        if self._reuse.isChecked():
            call = partial(Client.account_settings, name=self._client_owner.currentText())
            self.wait_for(tr("Checking…"), call, take)
        else:
            take(None)

    def _needs(self, step: GuideStep) -> bool:
        if self._reused:
            return step.enables_apis and not set(self._ticks.chosen()) <= set(self._reused.services)
        return self._guide.isChecked()

    def _url_of(self, step: GuideStep) -> str:
        return step.url(self._ticks.chosen(), self._reused.project if self._reused else "")

    def _take(self, path: str) -> None:
        def good(project: str) -> None:
            if not self.closed:
                self._file = path
                said = tr("This is the right kind of file.")
                self._good.tell(Fault("", said, project))
                self.set_busy(False)
                self.confirm.setFocus()

        if self._reuse.isChecked():
            self._have.setChecked(True)
        self._file = ""
        self._reused = None
        self._good.tell(None)
        self.show_page(self._file_page)
        self.wait_for(tr("Checking…"), partial(Client.check_google_client, path=path), good)

    def _check_file(self) -> None:
        if self._file:
            self.go_on()
        else:
            remedy = tr("Drop the file that you downloaded here, or choose it.")
            self.fail(Fault("BadInput", tr("There is no client file yet."), remedy))

    def _begin(self) -> None:
        chosen = self._ticks.chosen()
        self.begin(
            partial(
                Client.begin_add_google,
                name=self.name.text,
                client_secrets=self._file,
                client_of=self._client_owner.currentText() if self._reused else None,
                api_url=self._api_url.text or None,
                folder=self.folder.text,
                fast=self._fast.isChecked() and "gmail" in chosen,
                services=chosen,
                gogcli_token=self._token.text or None,
                hold_drive=True,
                two_way=self.two_way.isChecked(),
            )
        )


class GoogleLogin(SignInForm):
    def __init__(self, parent: QWidget, bridge: Bridge, name: str, account: GoogleAccount) -> None:
        detail = tr("Sign in as {user}. The copy stays as it is.", user=account.user)
        title = tr("Sign in to {name}", name=name)
        super().__init__(parent, bridge, title, detail, tr("Sign in with Google"))
        self._name = name
        _warn(self)
        forgotten = account.is_archive  # with the login, when it was closed
        hint = "" if forgotten else tr("Optional: the same client as before")
        self._file = self.field(tr("Client file"), hint, required=forgotten)
        self.add(self._file.browse_for(client_filter()))
        self._fast = QCheckBox(tr("Use the fast route"))
        self._fast.setChecked(account.fast)
        self.add(fast := box(explained(self._fast, shown(words.FAST_ROUTE))))
        fast.setVisible("gmail" in account.services)

    def send(self) -> None:
        self.begin(
            partial(
                Client.begin_login_google,
                name=self._name,
                client_secrets=self._file.text,
                fast=self._fast.isChecked(),
            )
        )


class ServicesForm(SignInForm):
    def __init__(self, parent: QWidget, bridge: Bridge, name: str, account: GoogleAccount) -> None:
        detail = tr(
            "Google is asked only for the ticked ones, so a new one may need a sign-in. "
            "A service that you switch off keeps its copy."
        )
        super().__init__(parent, bridge, tr("Services of {name}", name=name), detail, tr("Save"))
        self._window = parent
        self._name = name
        self._before = account.services
        self._ticks = _Ticks(self, account.services)

    def send(self) -> None:
        chosen = self._ticks.chosen()
        on = [service for service in chosen if service not in self._before]
        off = [service for service in self._before if service not in chosen]
        if not chosen:
            self.fail(_NOTHING_TICKED)
        elif on or off:
            self.begin(
                partial(Client.switch_services, name=self._name, on=on, off=off, hold_drive=True)
            )
        else:
            self.accept()

    def signed_in(self, account: AccountStatus | None) -> None:
        if "drive" in self._ticks.chosen() and "drive" not in self._before:
            open_form(ChooseDrive, self._window, self.bridge, self._name)

"""Adding a Google account, signing in to one again, and switching its services."""

import time
from functools import partial

from PySide6.QtGui import QDragEnterEvent, QDragLeaveEvent, QDropEvent
from PySide6.QtWidgets import QCheckBox, QComboBox, QRadioButton, QWidget

from desktopsync.config import built_in
from desktopsync.connectors.google.settings import SERVICES, GoogleAccount
from desktopsync.core.accounts import Account
from desktopsync.core.status import AccountStatus, Fault
from desktopsync.gui.accounts.google_guide import (
    DropZone,
    client_filter,
    project_steps,
    services_step,
)
from desktopsync.gui.accounts.wizard import Wizard
from desktopsync.gui.bridge import Bridge
from desktopsync.gui.dialogs.base import open_form
from desktopsync.gui.dialogs.drive import ChooseDrive
from desktopsync.gui.dialogs.signin import SignInForm
from desktopsync.gui.widgets.basic import STRETCH, Notice, Text, box, column, explained, row
from desktopsync.ipc.client import Client
from desktopsync.text import services, sign_in, words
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


def _notices(account: AccountStatus, forecast: str = "") -> list[Notice]:
    """What has to be read after a sign-in."""
    pace = Fault("", tr("How long the first download takes"), forecast) if forecast else None
    ending = sign_in.login_end(account, time.time())
    notices = []
    for tone, fault in ("warning", ending), ("info", pace):
        if fault:
            notices.append(notice := Notice(tone))
            notice.tell(fault)
    return notices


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
    def __init__(
        self, parent: QWidget, bridge: Bridge, address: str = "", *, own: bool | None = None
    ) -> None:
        """`own` is whether the person wants their own project, if they have said."""
        super().__init__(parent, bridge, tr("Add a Google account"), tr("Sign in with Google"))
        self._user = address
        self._file = ""
        self._reused: GoogleAccount | None = None
        """The account whose client is used again."""
        self.setAcceptDrops(True)

        detail = tr("You can change this later.")
        self.page(tr("What should be copied?"), detail, self._check_services)
        self._ticks = _Ticks(self, ("gmail",) if own is None else SERVICES)
        self.add(pace := Text(shown(words.GMAIL_PACE), "muted"))
        self._ticks["gmail"].toggled.connect(pace.setVisible)
        self._client_page(own)
        apis = services_step(self._ticks.chosen, self._project)
        for step in project_steps(address, apis):
            wanted = self._lacks_apis if step is apis else self._guide.isChecked
            self.guide_page(step, tr("Open this step at Google"), wanted)

        detail = tr("It is probably in Downloads, with a name that starts with client_secret.")
        self._file_page = self.page(
            tr("Add the client file"), detail, self._check_file, self._needs_file
        )
        self._zone = DropZone(self._take)
        self._good = Notice("info")
        self.add(self._zone)
        self.add(self._good)
        self.name_page("Google")
        self._sign_in_page()

    def conclude(self, account: AccountStatus | None) -> None:
        close = partial(super().conclude, account)
        if self.closed or not account:
            close()
            return

        def tell(forecast: str) -> None:
            self.say_first(tr("The account is added"), _notices(account, forecast), close)

        # The account is saved, so there is nothing left to cancel.
        self.cancel.setEnabled(False)
        self._after_reading = close
        self._warning.hide()
        call = partial(Client.download_forecast, name=account.name)
        self.wait_for(tr("Checking…"), call, tell, lambda _: tell(""))

    def signed_in(self, account: AccountStatus | None) -> None:
        if account and "drive" in self._ticks.chosen():
            open_form(ChooseDrive, self.owner, self.bridge, account.name)

    def show_page(self, number: int) -> None:
        if not self.closed:
            last = number == len(self._pages) - 1
            self._warning.setVisible(last and not self._built_in.isChecked())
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

    def _client_page(self, own: bool | None) -> None:
        detail = tr(
            "Google lets a program in only with a key called an OAuth client. Yours is free, and "
            "your data goes straight from Google to this computer."
        )
        self.page(
            tr("Get your key to Google"), detail, self._choose_client, lambda: own is not False
        )
        self._built_in = QRadioButton(tr("Use the one that is built in"))
        self._reuse = QRadioButton(tr("Use the client of an account that is already here"))
        self._guide = QRadioButton(tr("Guide me through making one"))
        self._have = QRadioButton(tr("I already have a client file"))
        self._client_owner = QComboBox()
        self._client_owner.setAccessibleName(tr("Account with a client"))
        accounts = self.bridge.view.accounts.values()
        self._client_owner.addItems(sorted(a.name for a in accounts if a.kind == "google"))
        offered = not own and built_in.google_client_file()
        if offered:
            self.add(explained(self._built_in, tr("There is nothing to set up.")))
        if self._client_owner.count():
            self.add(column(self._reuse, row(24, self._client_owner, STRETCH, gap=0), gap=6))
        self.add(explained(self._guide, tr("Seven short steps in your browser, and only once.")))
        self.add(explained(self._have, tr("The JSON file of a “Desktop app” client.")))
        self._reuse.toggled.connect(self._client_owner.setEnabled)
        usual = self._reuse if self._client_owner.count() else self._guide
        (self._built_in if offered else usual).setChecked(True)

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

    def _lacks_apis(self) -> bool:
        if self._reused:
            return not set(self._ticks.chosen()) <= set(self._reused.services)
        return self._guide.isChecked()

    def _needs_file(self) -> bool:
        return not (self._reused or self._built_in.isChecked())

    def _project(self) -> str:
        return self._reused.project if self._reused else ""

    def _take(self, path: str) -> None:
        def good(project: str) -> None:
            if not self.closed:
                self._file = path
                said = tr("This is the right kind of file.")
                self._good.tell(Fault("", said, project))
                self.set_busy(False)
                self.confirm.setFocus()

        if not self._guide.isChecked():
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
                client_secrets=self._file if self._needs_file() else None,
                user=self._user or None,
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
        self._warning = _warn(self)
        bundled = built_in.google_client_id() == account.client_id
        self._warning.setVisible(not bundled)
        forgotten = account.is_archive and not bundled  # with the login, when it was closed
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

    def conclude(self, account: AccountStatus | None) -> None:
        if account and not self.closed:
            self._warning.hide()
            title = tr("Signed in to {name}", name=account.name)
            self.say_first(title, _notices(account), partial(super().conclude, account))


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

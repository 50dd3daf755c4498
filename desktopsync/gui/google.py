"""Adding a Google account, signing in to one again, and switching its services."""

from functools import partial

from PySide6.QtWidgets import QCheckBox, QWidget

from desktopsync.core import words
from desktopsync.core.settings import GoogleAccount
from desktopsync.core.status import AccountStatus, Fault
from desktopsync.gui.bridge import Bridge
from desktopsync.gui.dialogs import open_form
from desktopsync.gui.drive import ChooseDrive
from desktopsync.gui.signin import SignInForm
from desktopsync.gui.widgets import STRETCH, Line, Text, box, column, explained, row
from desktopsync.ipc.client import Client
from desktopsync.ipc.services import GOOGLE

_JSON = "OAuth client (*.json);;All files (*)"
_NOTHING_TICKED = Fault("BadInput", "No service is ticked.", "Tick at least one.")
_COPIES = {
    "gmail": "Every message, with its labels.",
    "calendar": "An .ics file for each event.",
    "contacts": "A .vcf file for each person.",
    "drive": "You see the sizes and choose folders before anything is downloaded.",
}


class _GoogleForm(SignInForm):
    def __init__(self, parent: QWidget, bridge: Bridge, title: str, detail: str) -> None:
        super().__init__(parent, bridge, title, detail, "Sign in with Google")
        self.fast = QCheckBox("Use the fast route")
        self.fast.setAccessibleDescription(words.FAST_ROUTE)

    def add_fast(self) -> QWidget:
        self.add(part := box(column(4, self.fast, Text(words.FAST_ROUTE, "muted"), gap=5)))
        return part


class _Ticks(dict[str, QCheckBox]):
    """One for each service."""

    def __init__(self, on: tuple[str, ...]) -> None:
        super().__init__({service: QCheckBox(title) for service, title in GOOGLE.items()})
        for service in on:
            self[service].setChecked(True)

    def chosen(self) -> list[str]:
        return [service for service, tick in self.items() if tick.isChecked()]


class AddGoogle(_GoogleForm):
    def __init__(self, parent: QWidget, bridge: Bridge) -> None:
        detail = (
            "You sign in with your own OAuth client: the JSON file of a “Desktop app” client "
            "from the Google Cloud console. Without two-way sync, your data is only read."
        )
        super().__init__(parent, bridge, "Add a Google account", detail)
        self._name = self.field("Account name", "personal", required=True)
        self._file = self.field("Client file", "client_secret.json", required=True)
        self._folder = self.folder_field()
        self._api_url = self.field("API address", "Optional: Google's own")
        self._token = self.field("Token exported by gogcli", "Optional: instead of signing in")
        self.add(self._name)
        self.add(self._file.browse_for(_JSON))
        self._window, self._ticks = parent, _Ticks(("gmail",))
        self.add(column(Line("What to copy"), row(*self._ticks.values(), STRETCH, gap=18), gap=7))
        self._two_way = self.two_way_switch()
        self._ticks["gmail"].toggled.connect(self.add_fast().setVisible)
        self.add_advanced(self._folder, self._api_url, self._token.browse_for("All files (*)"))

    def signed_in(self, account: AccountStatus | None) -> None:
        if account and "drive" in self._ticks.chosen():
            open_form(ChooseDrive, self._window, self.bridge, account.name)

    def send(self) -> None:
        if not (chosen := self._ticks.chosen()):
            self.fail(_NOTHING_TICKED)
            return
        self.begin(
            partial(
                Client.begin_add_google,
                name=self._name.text,
                client_secrets=self._file.text,
                api_url=self._api_url.text or None,
                folder=self._folder.text,
                fast=self.fast.isChecked() and "gmail" in chosen,
                services=chosen,
                gogcli_token=self._token.text or None,
                hold_drive=True,
                two_way=self._two_way.isChecked(),
            )
        )


class GoogleLogin(_GoogleForm):
    def __init__(self, parent: QWidget, bridge: Bridge, name: str, account: GoogleAccount) -> None:
        detail = f"Sign in as {account.user}. The copy stays as it is."
        super().__init__(parent, bridge, f"Sign in to {name}", detail)
        self._name = name
        self._file = self.field("Client file", "Optional: the same client as before")
        self.add(self._file.browse_for(_JSON))
        self.fast.setChecked(account.fast)
        self.add_fast().setVisible("gmail" in account.services)

    def send(self) -> None:
        self.begin(
            partial(
                Client.begin_login_google,
                name=self._name,
                client_secrets=self._file.text,
                fast=self.fast.isChecked(),
            )
        )


class Services(SignInForm):
    def __init__(self, parent: QWidget, bridge: Bridge, name: str, account: GoogleAccount) -> None:
        detail = (
            "Google is asked only for the ticked ones, so a new one may need a sign-in. "
            "A service that you switch off keeps its copy."
        )
        super().__init__(parent, bridge, f"Services of {name}", detail, "Save")
        self._window, self._name, self._before = parent, name, account.services
        self._ticks = _Ticks(account.services)
        for service, tick in self._ticks.items():
            self.add(explained(tick, _COPIES[service]))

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

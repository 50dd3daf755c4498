"""The Settings page. Each change is saved and applied at once."""

from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from operator import attrgetter
from pathlib import Path
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtGui import QShowEvent, QWheelEvent
from PySide6.QtWidgets import QComboBox, QFileDialog, QFrame, QScrollArea, QWidget

from desktopsync.core.errors import SyncError
from desktopsync.core.messages import count
from desktopsync.core.settings import Settings
from desktopsync.core.status import Fault
from desktopsync.gui import autostart
from desktopsync.gui.bridge import Bridge, open_path
from desktopsync.gui.widgets.basic import (
    STRETCH,
    Button,
    Notice,
    Switch,
    Text,
    box,
    chain_focus,
    column,
    row,
)
from desktopsync.ipc.client import Client
from desktopsync.text import words
from desktopsync.text.language import shown, tr

_READ_EVERY_S = 0.9  # config.yaml may be edited while the page is open
_HOUR_S, _DAY_S = 3600, 86_400
_SPEEDS = None, 100_000, 250_000, 500_000, 10**6, 2 * 10**6, 5 * 10**6, 10**7, 25 * 10**6


class _Menu(QComboBox):
    """A value from config.yaml that is not on offer is added, so that the page never lies."""

    def __init__(self, word: Callable[[Any], str], *values: object) -> None:
        super().__init__()
        self._word, self.values = word, list(values)
        self.addItems([word(value) for value in values])
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setMinimumWidth(22 * self.fontMetrics().horizontalAdvance("0"))

    def select(self, value: object) -> None:
        if value not in self.values:
            self.values.append(value)
            self.addItem(self._word(value))
        if not self.view().isVisible():
            self.setCurrentIndex(self.values.index(value))

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()  # scrolling the page must change no setting


class _Row(QFrame):
    """A control with its name, its meaning and what last went wrong with it."""

    def __init__(self, title: str, detail: str, control: QWidget | None) -> None:
        super().__init__()
        self.detail, self.notice = Text(detail, "muted"), Notice()
        text = column(Text(title), self.detail, gap=2)
        self.detail.setVisible(bool(detail))
        line = row(text, gap=24)
        line.setStretch(0, 1)
        if control:
            line.addWidget(control)
            control.setAccessibleName(control.accessibleName() or title)
            control.setAccessibleDescription(detail)
        self.setLayout(column(line, self.notice))


class SettingsPage(QWidget):
    def __init__(self, bridge: Bridge) -> None:
        super().__init__()
        self._bridge = bridge
        self._shows: dict[str, Callable[[Any], object]] = {}
        self._read_at = 0.0
        self._changes = self._saving = 0
        self._groups = [
            _group(tr("General"), *self._general()),
            _group(tr("Notifications"), *self._notifications()),
            _group(tr("Sync schedule"), *self._syncing()),
            _group(tr("Network"), *self._network()),
        ]
        layout = column(*self._groups, _group(tr("Help"), *self._help()), STRETCH, gap=18)
        layout.setContentsMargins(0, 0, 8, 0)
        scroll = QScrollArea()
        scroll.setWidgetResizable(True)
        scroll.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        scroll.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        scroll.setWidget(box(layout, "page"))
        self.setLayout(column(scroll))
        chain_focus(layout)

    def showEvent(self, event: QShowEvent) -> None:
        self._login.setChecked(autostart.is_on())

    def refresh(self, now: float) -> None:
        connected = self._bridge.view.connected
        for group in self._groups:
            group.setEnabled(connected)
        if connected and abs(now - self._read_at) >= _READ_EVERY_S:
            self._read_at = now
            self._read()
            self._bridge.ask(Client.proxies, self._show_proxies, self._proxy.notice.tell)

    def _general(self) -> list[_Row]:
        self._login = Switch()
        login = _Row(tr("Start at login"), tr("In the tray, with no window."), self._login)
        self._login.clicked.connect(lambda on: self._set_login(login, on))
        system = tr("Same as the system")
        languages = {"system": system, "en": "English", "zh_CN": "简体中文"}
        themes = {"system": system, "light": tr("Light"), "dark": tr("Dark")}
        return [
            login,
            self._setting(
                "app.language",
                tr("Language"),
                tr("It changes when DesktopSync next starts."),
                _Menu(languages.__getitem__, *languages),
            ),
            self._setting("app.theme", tr("Theme"), "", _Menu(themes.__getitem__, *themes)),
        ]

    def _notifications(self) -> list[_Row]:
        return [
            self._setting(
                "app.notifications",
                tr("Show notifications"),
                tr("Only when something needs your attention."),
                Switch(),
            ),
            self._setting(
                "app.stale_after_s",
                tr("Warn when a copy is out of date"),
                tr("After an account has not synced for this long."),
                _Menu(_period, _HOUR_S, 6 * _HOUR_S, _DAY_S, 3 * _DAY_S, 7 * _DAY_S),
            ),
        ]

    def _syncing(self) -> list[_Row]:
        return [
            self._setting(
                "sync.auto",
                tr("Sync automatically"),
                tr("When this is off, nothing syncs until you ask."),
                Switch(),
            ),
            self._setting(
                "sync.interval_s",
                tr("Time between syncs"),
                tr("New mail usually arrives sooner."),
                _Menu(_period, 60, 300, 900, 1800, _HOUR_S, 6 * _HOUR_S, _DAY_S),
            ),
            self._setting(
                "sync.max_parallel",
                tr("Syncs at the same time"),
                tr("Fewer are easier on this computer."),
                _Menu(str, 1, 2, 4, 8, 16),
            ),
        ]

    def _network(self) -> list[_Row]:
        self._proxy = _Row(tr("Proxy"), "", None)
        return [
            self._setting(
                "network.bytes_per_second",
                tr("Speed limit"),
                tr("For all accounts together, down and up."),
                _Menu(_speed, *_SPEEDS),
            ),
            self._setting(
                "network.hold_when_metered",
                tr("Hold back on metered networks"),
                tr("On a phone's hotspot, for example, sync only when you ask."),
                Switch(),
            ),
            self._proxy,
        ]

    def _help(self) -> list[_Row]:
        self._support = _Row(
            tr("Support file"),
            tr("To send with a report. It holds no passwords, messages or addresses."),
            Button(tr("Save support file…"), self._ask_where),
        )
        self._config = _Row(
            tr("All other settings"),
            tr("The file explains each one. Changes apply when you save it."),
            Button(tr("Open config.yaml"), self._open_config),
        )
        self._logs = _Row(tr("Logs"), "", Button(tr("Open log folder"), self._open_logs))
        about = _Row(tr("Version"), f"DesktopSync {version('desktopsync')}", None)
        return [self._config, self._logs, self._support, about]

    def _setting(self, path: str, title: str, detail: str, control: Switch | _Menu) -> _Row:
        line = _Row(title, detail, control)
        save = partial(self._save, line, path)
        if isinstance(control, Switch):
            self._shows[path] = control.setChecked
            control.clicked.connect(lambda on: save(on))
        else:
            self._shows[path] = control.select
            control.activated.connect(lambda index: save(control.values[index]))
        self._shows[path](attrgetter(path)(Settings()))
        return line

    def _save(self, line: _Row, path: str, value: object) -> None:
        def ended(fault: Fault | None) -> None:
            self._saving -= 1
            line.notice.tell(fault)
            self._read()

        self._changes += 1
        self._saving += 1
        self._bridge.ask(lambda client: client.put_setting(path.split("."), value), ended, ended)

    def _read(self) -> None:
        changes = self._changes

        def show(settings: Settings) -> None:
            if changes == self._changes:  # or it would undo a newer choice
                for path, show_value in self._shows.items():
                    show_value(attrgetter(path)(settings))

        if not self._saving:
            self._bridge.ask(Client.settings, show, lambda _: None)  # the window tells of it

    def _set_login(self, line: _Row, on: bool) -> None:
        try:
            autostart.set_on(on)
            line.notice.tell(None)
        except SyncError as error:
            line.notice.tell(Fault.of(error))
        self._login.setChecked(autostart.is_on())

    def _show_proxies(self, proxies: dict[str, str]) -> None:
        web, mail = (proxies.get(use, tr("no proxy")) for use in ("https", "mail"))
        if not proxies:
            text = tr("None. DesktopSync follows this computer's proxy settings.")
        elif web == mail:
            text = tr("{proxy}, from this computer's settings.", proxy=web)
        else:
            text = tr("Web services: {web}. Mail servers: {mail}.", web=web, mail=mail)
        self._proxy.detail.setText(text)
        self._proxy.detail.show()
        self._proxy.notice.tell(None)

    def _open_config(self) -> None:
        def ensure(client: Client) -> Path:
            if not client.profile.config_file.exists():
                client.put_setting(("sync", "auto"), None)  # which writes the template
            return client.profile.config_file

        self._open(self._config, ensure)

    def _open_logs(self) -> None:
        self._open(self._logs, lambda client: client.profile.log_dir)

    def _open(self, line: _Row, find: Callable[[Client], Path]) -> None:
        tell = line.notice.tell
        self._bridge.ask(find, lambda path: tell(open_path(str(path))), tell)

    def _ask_where(self) -> None:
        suggested = str(Path.home() / "desktopsync-support.json")
        dialog = QFileDialog(self, tr("Support file"), suggested)
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        dialog.fileSelected.connect(self._write_support_file)
        dialog.open()

    def _write_support_file(self, path: str) -> None:
        line, meaning = self._support, self._support.detail.text()

        def ended(fault: Fault | None) -> None:
            line.detail.setText(meaning if fault else tr("Saved as {path}", path=path))
            line.notice.tell(fault)

        line.detail.setText(tr("Checking the keyring, folders and logins…"))
        self._bridge.ask(lambda client: client.write_support_file(path), ended, ended)


def _group(title: str, *rows: _Row) -> QFrame:
    return box(column(Text(title, "name"), box(column(*rows, gap=14, margin=16), "card")))


def _period(seconds: float) -> str:
    for unit, unit_s in ("day", _DAY_S), ("hour", _HOUR_S), ("minute", 60):
        if seconds % unit_s == 0:
            return shown(count(int(seconds // unit_s), unit))
    return shown(words.span(seconds))


def _speed(bytes_per_s: int | None) -> str:
    return tr("{size} a second", size=words.size(bytes_per_s)) if bytes_per_s else tr("No limit")

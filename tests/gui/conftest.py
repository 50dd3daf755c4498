import webbrowser
from pathlib import Path

import pytest

from desktopsync.demo.google import GoogleSimulator, Limits
from tests.gui.person import ADDRESS, PROGRAM, Person
from tests.rig import dovecot  # noqa: F401

CONFIG = """\
sync: {auto: false}
services:
  gmail: {user_units_per_minute: 10000000}
"""


@pytest.fixture
def browser(monkeypatch):
    """The addresses that the app has opened."""
    opened = []
    monkeypatch.setattr(webbrowser, "open", lambda url: opened.append(url) or True)
    return opened


@pytest.fixture
def opened(monkeypatch):
    """The files that the app has handed to the desktop."""
    from PySide6.QtGui import QDesktopServices

    paths = []
    record = lambda url: paths.append(Path(url.toLocalFile())) or True  # noqa: E731
    monkeypatch.setattr(QDesktopServices, "openUrl", record)
    return paths


@pytest.fixture
def google():
    with GoogleSimulator(limits=Limits(units_per_minute=10**9)) as simulator:
        simulator.add_user(ADDRESS)
        yield simulator


@pytest.fixture
def client_file(google, tmp_path):
    return google.write_client_file(tmp_path / "client.json")


@pytest.fixture
def configured(profile):
    profile.create()
    profile.config_file.write_text(CONFIG)
    return profile


@pytest.fixture
def launch(desktop, qtbot, configured, browser, monkeypatch, tmp_path):
    """Starts the app, which starts its engine as a process of its own."""
    from desktopsync.gui.shell.app import App

    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))  # which holds what starts at login
    apps = []

    def start(command=(*PROGRAM, "daemon"), **options):
        apps.append(App(configured, command, **options))
        return Person(qtbot, apps[-1])

    yield start
    for app in apps:
        app.close()
        app.window.deleteLater()


@pytest.fixture
def person(launch):
    person = launch()
    person.sees("Keep a copy of your mail and documents on your own disk.")
    return person

"""The app and its engine start, stop and recover together."""

import re
import shlex
import signal
import subprocess
from pathlib import Path

import pytest
from PySide6.QtWidgets import QLineEdit

from desktopsync.core.errors import EngineGone
from desktopsync.daemon.host import Host
from desktopsync.ipc.client import Client
from tests.gui.conftest import CONFIG
from tests.gui.person import PROGRAM, notifications
from tests.support import eventually


def engine_answers():
    try:
        return Client().overview()
    except EngineGone:
        return None


def test_a_killed_engine_is_restarted(person, dovecot):
    person.add_imap("work", dovecot, dovecot.mailbox(4))
    person.app.bridge.supervisor.process.kill()
    person.until(lambda: notifications("The sync engine stopped."))
    person.sync()
    person.sees("4 items from 1 account")


def test_a_broken_config_is_shown_until_it_is_fixed(launch, configured):
    configured.config_file.write_text("sync: {max_parallel: many}")
    person = launch()
    person.sees("max_parallel")
    assert person.app.tray.toolTip() == "DesktopSync: Syncing has stopped"
    configured.config_file.write_text(CONFIG)
    person.sees("Keep a copy of your mail")

    configured.config_file.write_text("sync: {batch_size: few}")
    person.sees("batch_size")
    assert person.app.tray.toolTip() == "DesktopSync: The settings file has a mistake"
    configured.config_file.write_text(CONFIG)
    person.until(lambda: "batch_size" not in person.text())


def test_the_app_takes_over_from_an_inline_engine(launch, configured):
    with Host(configured, scheduling=False):
        person = launch()
        person.sees("Keep a copy of your mail")
        assert person.app.bridge.supervisor.process is None
    person.until(lambda: person.app.bridge.view.overview.scheduling)


def test_quit_leaves_an_engine_that_was_already_running(launch, configured):
    with Host(configured):
        person = launch(sample=True)
        person.sees("This is sample data.")
        person.sees("Keep a copy of your mail")
        person.app.close()
        assert engine_answers()


def test_the_demo_takes_no_real_account(launch, configured):
    with Host(configured):
        person = launch(None, sample=True)
        person.click("Add account")
        person.sees("run desktopsync, without the word demo")
        assert not person.dialog.findChildren(QLineEdit)


def test_the_engine_ends_with_a_killed_app(desktop, configured):
    with subprocess.Popen(PROGRAM) as app:
        try:
            eventually(engine_answers)
        finally:
            app.kill()
    eventually(lambda: not engine_answers())


def test_a_tray_that_draws_the_menu_itself_shows_names_as_they_are(configured):
    account = "{kind: imap, user: me, host: localhost}"
    accounts = "".join(f"  {name}: {account}\n" for name in ("my_old_mail", "R&D&Q", "R&D_2"))
    configured.config_file.write_text(f"{CONFIG}accounts:\n{accounts}")
    rig = Path(__file__).parents[1] / "rig/desktop.sh"
    watcher = "org.kde.StatusNotifierWatcher"
    script = f"""
        {shlex.join(PROGRAM)} &
        ask() {{ gdbus call --session --dest "$1" --object-path "$2" --method "${{@:3}}"; }}
        until [[ $menu == *synced* ]] || ((SECONDS > 30)); do
            sleep 0.1
            item=$(ask {watcher} /StatusNotifierWatcher org.freedesktop.DBus.Properties.Get \\
                {watcher} RegisteredStatusNotifierItems | grep -oP "(?<=')[^'/]+" | head -1)
            menu=$(ask "$item" /MenuBar com.canonical.dbusmenu.GetLayout 0 1 "['label']")
        done
        echo "$menu"
    """
    command = [rig, "--tray", "sni", "--keyring", "none", "bash", "-c", script]
    menu = subprocess.run(command, capture_output=True, text=True).stdout
    assert re.findall("'([^']*): new", menu) == ["my__old__mail", "R_&D&Q", "R＆D__2"], menu


def test_with_no_tray_closing_asks_and_minimises(desktop, qtbot, monkeypatch, launch):
    monkeypatch.setattr("desktopsync.gui.shell.tray_icon.TrayIcon.is_seen", lambda _: False)
    person = launch(None)
    person.window.close()
    person.click("Keep syncing")
    assert person.window.isVisible()
    person.until(person.window.isMinimized)


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGINT])
def test_a_second_launch_raises_the_window_and_a_signal_quits(desktop, configured, ending):
    with subprocess.Popen(PROGRAM, stderr=subprocess.PIPE) as app:

        def windows():
            search = "search", "--all", "--onlyvisible", "--pid", str(app.pid)
            command = ["xdotool", *search, "--name", "^DesktopSync$"]
            return set(subprocess.run(command, capture_output=True, text=True).stdout.split())

        try:
            eventually(engine_answers)
            shown = eventually(windows)
            for window in shown:
                subprocess.run(["xdotool", "windowminimize", window], check=True)
            hidden = eventually(lambda: shown - windows())
            assert subprocess.run(PROGRAM).returncode == 0
            eventually(lambda: hidden <= windows())
        finally:
            app.send_signal(ending)
        assert b"Traceback" not in app.communicate()[1]
    assert app.returncode == 0
    assert not engine_answers()


def test_with_a_dead_display_the_remedy_is_the_daemon(monkeypatch, tmp_path):
    monkeypatch.setenv("DISPLAY", f"unix:{tmp_path}/no-display")
    for name in "WAYLAND_DISPLAY", "QT_QPA_PLATFORM":
        monkeypatch.delenv(name, raising=False)
    result = subprocess.run(PROGRAM, capture_output=True, text=True)
    assert result.returncode == 1
    assert "desktopsync daemon" in result.stderr

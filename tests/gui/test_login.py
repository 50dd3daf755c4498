"""Starting at login."""

import os
import plistlib
import shlex
import subprocess
from pathlib import Path

import pytest

from desktopsync.config.app_choices import app_choices
from desktopsync.core.errors import DiskError
from desktopsync.gui import autostart
from tests.gui.person import PROGRAM
from tests.support import eventually


@pytest.fixture
def entry(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    return tmp_path / "autostart/desktopsync.desktop"


def test_the_desktop_starts_a_bundle_hidden_wherever_it_lies(entry, monkeypatch, tmp_path):
    bundle = tmp_path / 'my "apps" $HOME \\ 程序'
    bundle.write_text('#!/bin/sh\necho "$@" > "$XDG_CONFIG_HOME/got"\n')
    bundle.chmod(0o700)
    monkeypatch.setattr("sys.frozen", True, raising=False)
    monkeypatch.setattr("sys.executable", str(bundle))
    assert not autostart.is_on()
    autostart.set_on(True)
    assert autostart.is_on()
    subprocess.run(["gio", "launch", entry], check=True)
    got = tmp_path / "got"
    assert eventually(lambda: got.exists() and got.read_text()) == "--hidden\n"
    autostart.set_on(False)
    assert not entry.exists()


def test_switching_it_off_in_the_desktop_s_own_settings_counts(entry):
    autostart.set_on(True)
    entry.write_text(entry.read_text() + "Hidden=true\n")
    assert not autostart.is_on()


def test_an_entry_that_cannot_be_written_is_explained(entry):
    entry.parent.touch()
    with pytest.raises(DiskError, match="Starting at login could not be changed"):
        autostart.set_on(True)


def test_macos_and_windows_get_the_command_with_no_console():
    command = [r"C:\My apps\python.exe", "-m", "desktopsync", "--hidden"]
    assert autostart.run_value(command) == r'"C:\My apps\pythonw.exe" -m desktopsync --hidden'
    agent = plistlib.loads(autostart.launch_agent(command))
    assert (agent["ProgramArguments"], agent["RunAtLoad"]) == (command, True)


def test_it_opens_no_window_and_finds_a_tray_that_starts_later(configured):
    watcher = "org.kde.StatusNotifierWatcher"
    script = f"""
        {shlex.join(PROGRAM)} --hidden & app=$!
        ask() {{
            gdbus call --session --dest "$1" --object-path "$2" \\
                --method org.freedesktop.DBus.Properties.Get "$3" "$4"
        }}
        until [[ -e $ENGINE_LOCK ]] || ((SECONDS > 30)); do sleep 0.1; done
        status-notifier-watcher >&2 &
        gdbus wait --session {watcher}
        gtk-sni-tray-standalone >&2 &
        until [[ $tip == *账户* ]] || ((SECONDS > 30)); do
            sleep 0.1
            item=$(ask {watcher} /StatusNotifierWatcher {watcher} RegisteredStatusNotifierItems |
                grep -oP "(?<=')[^'/]+" | head -1)
            tip=$(ask "$item" /StatusNotifierItem org.kde.StatusNotifierItem ToolTip)
        done
        echo "$tip, windows: [$(xdotool search --all --onlyvisible --pid $app --name .)]"
    """
    configured.config_file.write_text("app: {language: zh_CN}")
    rig = Path(__file__).parents[1] / "rig/desktop.sh"
    command = [rig, "--tray", "none", "--keyring", "none", "--notify", "none", "bash", "-c", script]
    env = os.environ | {"ENGINE_LOCK": str(configured.data_dir / "engine.lock"), "LANG": "C.UTF-8"}
    seen = subprocess.run(command, capture_output=True, text=True, env=env).stdout
    assert "DesktopSync：" in seen
    assert "账户" in seen
    assert "windows: []" in seen


def test_a_remembered_language_gives_way_to_an_edited_file(configured):
    for language in "zh_CN", "en":
        configured.config_file.write_text(f"app: {{language: {language}}}")
        assert [app_choices(configured).language for _ in range(2)] == [language, language]
    configured.config_file.write_text("app: [")
    assert app_choices(configured).language == "system"

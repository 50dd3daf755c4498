"""Starting at login, with no window. The system's own entry is the only record of the choice."""

import os
import plistlib
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from desktopsync.config.program import program
from desktopsync.core.errors import DiskError
from desktopsync.core.messages import term
from desktopsync.text.language import tr

_NAME = "DesktopSync"
_RUN_KEY = r"Software\Microsoft\Windows\CurrentVersion\Run"
_SWITCHED_OFF = re.compile(rb"^(Hidden *= *true|X-GNOME-Autostart-enabled *= *false)", re.M)


def is_on() -> bool:
    try:
        return _is_on()
    except OSError:
        return False


def set_on(on: bool) -> None:
    try:
        _set([*program(), "--hidden"] if on else None)
    except OSError as error:
        raise DiskError(
            tr(
                "Starting at login could not be changed: {reason}.",
                reason=term(error.strerror),
            ),
            remedy=tr("Check the permissions of {place}.", place=error.filename or _RUN_KEY),
        ) from error


if sys.platform == "win32":
    import winreg

    def _is_on() -> bool:
        with winreg.OpenKey(winreg.HKEY_CURRENT_USER, _RUN_KEY) as key:
            return bool(winreg.QueryValueEx(key, _NAME)[0])

    def _set(command: list[str] | None) -> None:
        with winreg.CreateKey(winreg.HKEY_CURRENT_USER, _RUN_KEY) as key:
            if command:
                winreg.SetValueEx(key, _NAME, 0, winreg.REG_SZ, run_value(command))
            else:
                with suppress(FileNotFoundError):
                    winreg.DeleteValue(key, _NAME)

else:

    def _is_on() -> bool:
        return not _SWITCHED_OFF.search(_file().read_bytes())

    def _set(command: list[str] | None) -> None:
        if command:
            entry = launch_agent if sys.platform == "darwin" else desktop_entry
            _file().parent.mkdir(parents=True, exist_ok=True)
            _file().write_bytes(entry(command))
        else:
            _file().unlink(missing_ok=True)

    def _file() -> Path:
        if sys.platform == "darwin":
            return Path.home() / "Library/LaunchAgents" / f"{_NAME}.plist"
        config = os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config"
        return Path(config, "autostart/desktopsync.desktop")


def desktop_entry(command: list[str]) -> bytes:
    """Exec is quoted as a command, and then escaped once more as a value."""
    quoted = " ".join('"' + re.sub(r'["`$\\]', r"\\\g<0>", word) + '"' for word in command)
    value = quoted.replace("\\", "\\\\").replace("\n", r"\n").replace("%", "%%")
    lines = "[Desktop Entry]", "Type=Application", f"Name={_NAME}", "Icon=desktopsync"
    return os.fsencode("\n".join([*lines, f"Exec={value}", ""]))


def launch_agent(command: list[str]) -> bytes:
    agent = {"Label": _NAME, "ProgramArguments": command, "RunAtLoad": True}
    return plistlib.dumps(agent | {"ProcessType": "Interactive"})


def run_value(command: list[str]) -> str:
    """python.exe would open a console."""
    executable = re.sub(r"(?i)\bpython\.exe$", "pythonw.exe", command[0])
    return subprocess.list2cmdline([executable, *command[1:]])

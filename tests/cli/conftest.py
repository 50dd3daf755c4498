"""The command line as a person meets it: in a process of its own, on pipes or on a terminal."""

import contextlib
import json
import os
import pty
import select
import subprocess
import sys
import termios

import pytest

from desktopsync.config.profile import Profile
from desktopsync.core.errors import EngineGone
from desktopsync.demo.google import GoogleSimulator, Limits
from desktopsync.ipc.client import Client
from tests.rig import dovecot, mailrig  # noqa: F401
from tests.support import eventually

PROGRAM = [sys.executable, "-m", "desktopsync"]


def daemon_answers():
    with contextlib.suppress(EngineGone):
        return Client().overview().scheduling


def address_shown(process):
    return next(line.strip() for line in process.stdout if line.startswith("http"))


class Cli:
    def __init__(self, stack):
        self._stack = stack

    def __call__(self, *args, status=0, **options):
        """All that the command printed."""
        return self.finish(self.start(*args, **options), status)

    def start(self, *args, **options):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        process = subprocess.Popen([*PROGRAM, *map(str, args)], text=True, **pipes | options)
        self._stack.enter_context(process)
        self._stack.callback(process.kill)
        return process

    def finish(self, process, status=0):
        said = "".join(filter(None, process.communicate(timeout=60)))
        assert "Traceback" not in said
        assert "has a bug" not in said, (Profile.current().log_dir / "app.log").read_text()
        assert process.returncode == status, said
        return said

    def json(self, command):
        return json.loads(self.start(command, "--json").communicate()[0])

    def daemon(self):
        process = self.start("daemon")
        eventually(daemon_answers)
        return process

    def on_terminal(self, *args):
        ours, theirs = pty.openpty()
        termios.tcsetwinsize(theirs, (24, 200))
        self._stack.callback(os.close, ours)
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
        process = self.start(*args, **streams, start_new_session=True)
        os.close(theirs)
        return Terminal(ours, process)


class Terminal:
    def __init__(self, handle, process):
        self._handle, self._process, self._shown = handle, process, b""

    def wait_for(self, text):
        while text.encode() not in self._shown:
            assert self._read(), self._shown.decode()

    def answer(self, question, text):
        self.wait_for(question)
        os.write(self._handle, f"{text}\n".encode())

    def finish(self, status=0):
        while self._read():
            pass
        assert self._process.wait(30) == status, self._shown.decode()
        return self._shown.decode()

    def _read(self):
        assert select.select([self._handle], [], [], 30)[0], self._shown.decode()
        with contextlib.suppress(OSError):  # Linux's way to say that the other end has closed
            self._shown += (data := os.read(self._handle, 65536))
            return data


@pytest.fixture
def cli(request, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BROWSER", "true")
    monkeypatch.setenv("TERM", "xterm")
    if "desktop" not in request.fixturenames:
        monkeypatch.setenv("PYTHON_KEYRING_BACKEND", "keyring.backends.fail.Keyring")
    with contextlib.ExitStack() as stack:
        yield Cli(stack)


@pytest.fixture
def imap(dovecot):  # noqa: F811
    """Gives the options of `add imap` for a user, with any of them changed or left out."""

    def options(user, **changed):
        usual = {
            "user": user,
            "host": mailrig.HOST,
            "port": dovecot.imaps,
            "ca_file": dovecot.ca_file,
            "password_command": f"echo {mailrig.PASSWORD}",
        }
        given = (usual | changed).items()
        return [f"--{name.replace('_', '-')}={value}" for name, value in given if value]

    return options


@pytest.fixture
def google(desktop, tmp_path):
    with GoogleSimulator(limits=Limits(units_per_minute=10**6)) as simulator:
        simulator.write_client_file(tmp_path / "client.json")
        yield simulator

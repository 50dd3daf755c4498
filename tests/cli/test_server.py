"""`desktopsync daemon` as an administrator runs it: no desktop, signals, and a log of JSON."""

import json
import logging
import re
import signal
import socket
import subprocess
import sys
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from desktopsync.config.logs import json_logging
from desktopsync.demo.google import GoogleSimulator, Limits
from desktopsync.ipc.client import Client
from tests.cli.conftest import daemon_answers
from tests.support import eventually

ME = "me@example.com"
UNIT = Path(__file__).parents[2] / "packaging/desktopsync.service"
CONFIG = """
sync: {batch_size: 5}
services: {gmail: {user_units_per_minute: null}}
secrets: {store: file}
"""
SERVER_CODE = (
    *("opentelemetry", "prometheus_client", "procrastinate", "psycopg", "desktopsync.fleet"),
    *("daemon.worker", "daemon.otlp", "auth.file_vault", "auth.command_vault"),
    *("daemon.domain", "monitor.metrics", "monitor.endpoint"),
)


class Daemon:
    def __init__(self, cli):
        self.process, self.log = cli.start("daemon"), []

    def until(self, **fields):
        for line in self.process.stderr:
            self.log.append(entry := json.loads(line))
            if fields.items() <= entry.items():
                return entry
        raise AssertionError(self.log)

    def stop(self):
        self.process.terminate()
        self.until(event="stop", level="info")
        assert (self.process.wait(), self.process.stderr.read()) == (0, "")


def last_page(url):
    """Where a browser on another computer is sent once the person has agreed."""
    parts = urlsplit(url)
    browser = HTTPConnection(parts.netloc)
    browser.request("GET", f"{parts.path}?{parts.query}&user={ME}")
    return browser.getresponse().headers["Location"]


def test_a_server_signs_in_with_no_browser_stops_mid_download_and_goes_on(
    cli, profile, tmp_path, monkeypatch
):
    for name in ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)
    profile.create()
    profile.config_file.write_text(CONFIG)
    (tmp_path / "desktopsync.passphrase").write_text("open sesame\n")

    def start():
        with monkeypatch.context() as service:  # the commands never see the passphrase
            service.setenv("CREDENTIALS_DIRECTORY", str(tmp_path))
            return Daemon(cli)

    first = start()
    with GoogleSimulator(limits=Limits(units_per_minute=10**6)) as google:
        box, client = google.add_user(ME), google.write_client_file(tmp_path / "client.json")
        for number in range(200):
            box.deliver(b"Subject: Zeppelin %d\r\n\r\n" % number)
        first.until(event="start")
        terminal = cli.on_terminal(
            "add", "google", "Home", "--client-secrets", client, "--api-url", google.url
        )
        terminal.wait_for("address here")
        url = re.search(r"http\S+", terminal._shown.decode())[0]
        terminal.answer("address here", url)
        page, google.delay_s = last_page(url), 0.1
        terminal.answer("did not end at that address", f" {page} ")
        terminal.wait_for("Added Home")
        eventually(lambda: any(task.done for task in Client().queue()))
        first.stop()
        assert 0 < len(list(tmp_path.glob("DesktopSync/Home/Mail/*/[cn]*/*"))) < 200

        google.delay_s, second = 0, start()
        task = second.until(event="task", state="completed")
        second.stop()
    assert (task["account"], task["service"], task["problems"]) == ("Home", "gmail", 0)
    assert min(task["items"], task["bytes"], task["duration_s"]) > 0
    assert len(list(tmp_path.glob("DesktopSync/Home/Mail/*/[cn]*/*"))) == 200
    assert {entry["level"] for entry in first.log + second.log} == {"info"}
    assert not re.search("Zeppelin|sesame", json.dumps(first.log + second.log))


def test_a_reload_is_logged_and_a_broken_file_keeps_the_last_good_settings(
    cli, profile, monkeypatch
):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind("notify")
        monkeypatch.setenv("NOTIFY_SOCKET", "notify")
        daemon = Daemon(cli)
        assert systemd.recv(99) == b"READY=1"
    daemon.process.send_signal(signal.SIGHUP)
    daemon.until(event="reload", level="info", accounts=0)

    account = "{kind: imap, user: me, host: 127.0.0.1, port: 1}"
    profile.config_file.write_text(f"app: {{theme: dark}}\naccounts: {{Work: {account}}}")
    Client().overview()  # or the next tick would notice
    daemon.until(event="reload", level="info", accounts=1)
    assert daemon.until(event="task", account="Work", state="waiting")["level"] == "warning"

    profile.config_file.write_text("app: {them: light}")
    daemon.process.send_signal(signal.SIGHUP)
    assert "Did you mean theme?" in daemon.until(event="reload", level="error")["message"]
    assert Client().overview().app.theme == "dark"
    daemon.stop()


def test_signals_during_the_start_end_it_cleanly(cli):
    daemon = Daemon(cli)
    status, term = Path(f"/proc/{daemon.process.pid}/status"), 1 << signal.SIGTERM - 1
    masks = re.compile(r"Sig(?:Blk|Cgt):\s(\w+)")
    while not any(int(mask, 16) & term for mask in masks.findall(status.read_text())):
        pass  # Python itself is still starting
    daemon.process.send_signal(signal.SIGHUP)
    daemon.stop()


def test_the_log_leaves_out_what_libraries_and_bugs_quote(capsys):
    with json_logging():
        logging.getLogger("urllib3").warning("GET /?token=hunter2")
        try:
            int("hunter2")
        except ValueError as error:
            logging.getLogger("desktopsync.x").exception("Two\nlines: %s", error)
    said = capsys.readouterr().err
    library, bug = map(json.loads, said.splitlines())
    assert (library["logger"], bug["message"]) == ("urllib3", "Two\nlines: ValueError")
    assert bug["frames"][0].startswith("test_server.py:")
    assert "hunter2" not in said


def test_systemd_accepts_the_unit_and_rates_it_as_confined(tmp_path):
    unit = tmp_path / UNIT.name
    unit.write_text(UNIT.read_text().replace("/usr/bin/desktopsync", sys.executable))
    verified = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert (verified.returncode, verified.stderr) == (0, "")
    rating = ["systemd-analyze", "security", "--offline=true", "--threshold=20", unit]
    subprocess.run(rating, check=True, capture_output=True)


@pytest.mark.parametrize("tied", [False, True])
def test_the_daemon_and_commands_load_no_qt_and_the_apps_engine_no_server_code(
    cli, monkeypatch, tmp_path, tied
):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    with open(tmp_path / "imports", "w+") as imports:
        daemon = cli.start("daemon", *["--tied"] * tied, stdin=subprocess.PIPE, stderr=imports)
        eventually(daemon_answers)
        daemon.terminate()
        daemon.wait()
    loaded = (tmp_path / "imports").read_text()
    if tied:
        loaded += cli("status")
        assert [name for name in SERVER_CODE if name in loaded] == []
    else:
        loaded += cli("--help")  # which loads every command
    assert "desktopsync.engine.engine" in loaded
    assert "PySide6" not in loaded


def test_the_window_loads_no_server_code():
    code = "import sys, desktopsync.__main__, desktopsync.gui.shell.launch; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert "PySide6.QtWidgets" in loaded
    assert [name for name in (*SERVER_CODE, "desktopsync.daemon") if name in loaded] == []

"""The endpoint, on a real engine and on a stream of updates, as promtool sees it."""

import queue
import re
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
import requests
from prometheus_client.parser import text_string_to_metric_families

from desktopsync.auth.vault import MemoryVault
from desktopsync.core.errors import SyncError
from desktopsync.core.settings import Metrics, Settings
from desktopsync.core.status import BudgetUse, Fault, Overview, Update
from desktopsync.core.tasks import State, Wait
from desktopsync.daemon import monitor
from desktopsync.daemon.host import Host
from desktopsync.daemon.monitor.sent import JournalSentAlerts
from desktopsync.ipc.client import Client
from tests.monitor.samples import HOUR_S, account, task
from tests.support import FastClock, add_imap, eventually, finished

RULES = Path(__file__).parents[2] / "packaging/prometheus"
BUDGETS = BudgetUse("bytes", 1, 4, "gmail"), BudgetUse("units", 1, 2, "gmail", "p")


@pytest.fixture
def port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


def get(port, path="/metrics"):
    return requests.get(f"http://127.0.0.1:{port}{path}", timeout=20)


def scrape(port):
    """By the name without its prefix, and then the labels' values in the order of their names."""
    return {
        (sample.name.removeprefix("desktopsync_"), *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(get(port).text)
        for sample in family.samples
    }


def promtool(*words, text=""):
    done = subprocess.run(["promtool", *words], input=text.encode(), capture_output=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture
def fed(journal, port):
    """Monitors a stream that starts with these accounts, and gives a way to add to it."""

    @contextmanager
    def fed(*accounts, tasks=(), **options):
        updates = queue.SimpleQueue()
        updates.put(Update(overview=Overview(), accounts=accounts, tasks=tasks))
        parts = Settings, MemoryVault(), JournalSentAlerts(journal), port
        with monitor.monitoring(lambda: iter(updates.get, "end"), *parts, **options):
            yield lambda *tasks: updates.put(Update(overview=Overview(), tasks=tasks))
        updates.put("end")

    return fed


def test_a_real_engine_is_counted_and_its_failures_reach_the_webhook(
    profile, dovecot, port, receiver, monkeypatch
):
    monkeypatch.setattr(monitor, "_LOOK_EVERY_S", 0.05)
    profile.create()
    profile.config_file.write_text(
        "sync: {auto: false}\nretry: {request_tries: 1, task_delay_s: 0.3}\n"
        f"metrics: {{port: {port}}}\n"
        f"alerts: {{webhook: json, webhook_command: \"echo '{receiver.url}'\"}}\n"
    )
    with Host(profile, vault=MemoryVault()):
        client = Client(profile)
        assert get(port, "/healthz").text == "ok\n"
        assert scrape(port)["sync_errors_total", "Unreachable", "imap"] == 0
        add_imap(client, "work", dovecot, dovecot.mailbox(20, 3))
        done = finished(client, client.sync("work"))
        eventually(lambda: scrape(port)["syncs_total", "completed", "imap"] == 1)
        figures = scrape(port)
        assert figures["items_synced_total", "imap"] == figures["items", "imap"] == done.done > 0
        assert figures["downloaded_bytes_total", "imap"] == done.downloaded_bytes
        assert figures["sync_duration_seconds_sum", "incremental", "imap"] == done.busy_s
        (source,) = client.accounts()[0].services
        assert source.checkpoint_at == source.synced_at

        with socket.socket() as deaf:
            deaf.bind(("127.0.0.1", 0))
            text = profile.config_file.read_text()
            profile.config_file.write_text(
                text.replace(f"port: {dovecot.imaps}", f"port: {deaf.getsockname()[1]}")
            )
            assert finished(client, client.sync("work")).state is State.FAILED
        (message,) = eventually(lambda: receiver.got)
        assert "work: Syncing imap has failed 3 times in a row." in message["text"]
        assert [alert.cause for alert in client.overview().alerts] == ["failures"]
        figures = scrape(port)
        assert figures["sync_errors_total", "Unreachable", "imap"] == 3
        assert figures["alerts", "failures"] == 1
        promtool("check", "metrics", text=get(port).text)
    log = (profile.log_dir / "engine.log").read_text()
    assert log.count("Syncing keeps failing") == 1
    assert "hush" not in log


def test_a_download_has_a_checkpoint_before_it_has_finished(profile, dovecot):
    profile.create()
    profile.config_file.write_text("sync: {auto: false}\n")
    with Host(profile, vault=MemoryVault()) as host:
        add_imap(Client(profile), "work", dovecot, dovecot.mailbox(3, 1))
        state = host.engine.state
        finished(Client(profile), host.engine.sync())
        with state.lock:
            record = state.account("work").record.sources["imap"]
            record.synced_at = None
            assert host.engine.reports.status(state.account("work")).services[0].checkpoint_at


def test_the_rules_are_sound_and_name_only_metrics_that_exist(fed, port):
    promtool("check", "rules", RULES / "alerts.yml")
    promtool("test", "rules", RULES / "alerts.test.yml")
    odd = 'a"} 1\nforged{b="\\n 语雀'
    by_minute = BudgetUse("units_per_minute", 1, 100, "gmail", "p")
    with fed(account(odd, budgets=(*BUDGETS, by_minute))):
        promtool("check", "metrics", text=get(port).text)
        figures = scrape(port)
    assert figures["account_quota_used_ratio", odd, "gmail", "bytes"] == 0.25
    named = set(re.findall(r"desktopsync_(\w+)", (RULES / "alerts.yml").read_text()))
    assert named - {name for name, *_ in figures} == set()


def test_ten_thousand_accounts_give_a_few_hundred_series(fed, port):
    with fed(*(account(f"user {n}", budgets=BUDGETS) for n in range(10_000))):
        figures = scrape(port)
    assert len(figures) < 500
    assert figures["accounts", "idle"] == 10_000
    assert figures["project_quota_used_ratio", "p", "gmail"] == 0.5


def test_a_download_is_counted_as_it_goes_but_not_what_an_earlier_process_did(fed, port):
    with fed(tasks=[task(State.QUEUED, queued_at=1, done=500, downloaded_bytes=9000)]) as send:
        send(task(State.RUNNING, queued_at=1, done=520, downloaded_bytes=9300))
        assert eventually(lambda: scrape(port)["queue_depth", "running"]) == 1
        figures = scrape(port)
    assert figures["items_synced_total", "gmail"] == 20
    assert figures["downloaded_bytes_total", "gmail"] == 300


def test_silence_raises_the_lag_alert_and_fails_the_health_check(fed, port, monkeypatch):
    clock, reasons = FastClock(2000), ["The database is away."]
    old = account(checkpoint_at=clock.now() - 2 * HOUR_S)
    with fed(old, clock=clock, health_error=lambda: reasons and reasons.pop()):
        assert get(port, "/healthz").text == "The database is away.\n"
        assert get(port, "/healthz").status_code == 200
        assert eventually(lambda: scrape(port)["alerts", "lag"]) == 1
        assert scrape(port)["checkpoint_lag_seconds", "gmail"] > 2 * HOUR_S
        monkeypatch.setattr(monitor, "_SILENT_S", 0)
        assert get(port, "/healthz").status_code == 503


def test_a_port_in_use_stops_the_daemon_before_any_work(profile, tmp_path):
    profile.create()
    profile.config_file.write_text(
        f"accounts:\n  work: {{kind: imap, user: a, host: 127.0.0.1, folder: {tmp_path}/copy}}\n"
    )
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        command = [sys.executable, "-m", "desktopsync", "daemon", "--metrics-port", str(port)]
        ended = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert ended.returncode == 1
    assert f"port {port} of 127.0.0.1: address already in use. Free that port" in ended.stderr
    assert not (tmp_path / "copy").exists()


def test_without_the_extra_the_message_says_how_to_install_it(fed, monkeypatch):
    monkeypatch.delitem(sys.modules, "desktopsync.daemon.monitor.metrics", raising=False)
    monkeypatch.setitem(sys.modules, "prometheus_client", None)
    with pytest.raises(SyncError, match=r'pip install "\.\[server\]"'), fed():
        pass


def test_a_locked_keyring_is_counted_and_a_domains_fault_is_not_the_configs(journal, port):
    locked = Fault("KeyringUnavailable", "The passphrase is wrong.")
    wait = {"error": locked, "waiting_for": Wait.KEYRING, "queued_at": 1e10}
    overview = Overview(domain_faults={"corp": Fault("UsersUnknown", "Nobody.")})
    tasks = [task(State.WAITING, resume_at=at, **wait) for at in (1, 1, 2)]
    updates = iter([Update(overview=overview, tasks=[each]) for each in tasks])
    with monitor.monitoring(
        lambda: updates, Settings, MemoryVault(), JournalSentAlerts(journal), port
    ):
        eventually(lambda: scrape(port)["sync_errors_total", "KeyringUnavailable", "gmail"] == 2)
        assert scrape(port)[("config_ok",)] == 1


def test_the_endpoint_stays_until_it_can_move(journal, port, caplog, monkeypatch):
    monkeypatch.setattr(monitor, "_LOOK_EVERY_S", 0.02)
    now, sent = [Settings(metrics=Metrics(port=port))], JournalSentAlerts(journal)
    updates = iter([Update(overview=Overview())])
    with monitor.monitoring(lambda: updates, lambda: now[-1], MemoryVault(), sent):
        with socket.create_server(("127.0.0.1", 0)) as busy:
            other = busy.getsockname()[1]
            now.append(Settings(metrics=Metrics(port=other)))
            eventually(lambda: f"cannot be served on port {other}" in caplog.text)
            assert get(port, "/healthz").text == "ok\n"
        eventually(lambda: is_open(other) and not is_open(port))


def test_a_silent_client_holds_up_no_other_and_only_get_has_a_body(fed, port):
    with fed(), socket.create_connection(("127.0.0.1", port), 20) as silent:
        silent.sendall(b"HEAD /healthz?probe HTTP/1.0\r\n")
        assert get(port, "/other").status_code == 404
        silent.sendall(b"\r\n")
        head, _, body = silent.makefile("rb").read().partition(b"\r\n\r\n")
    assert (head.split()[1], b"Content-Length: 3" in head, body) == (b"200", True, b"")


def is_open(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0

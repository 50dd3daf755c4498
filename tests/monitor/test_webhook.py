"""What reaches the webhook, and that its address reaches nothing else."""

import socket

import pytest
from click.testing import CliRunner

from desktopsync.auth.vault import MemoryVault
from desktopsync.cli.alerts import alerts as command
from desktopsync.config import file
from desktopsync.core.errors import BadInput, SyncError
from desktopsync.core.settings import Alerts
from desktopsync.core.status import Alert
from desktopsync.daemon.host import Host
from desktopsync.daemon.monitor import hook
from desktopsync.daemon.monitor.digest import TITLES, grouped
from desktopsync.daemon.monitor.sender import AlertSender
from desktopsync.daemon.monitor.sent import JournalSentAlerts
from tests.monitor.samples import HOUR_S, START

STANDING = {"failures/work": Alert("failures", "work", "No answer.")}
LOUD = "<!channel> <@all> *&*\nforged"


@pytest.fixture
def sender(journal, receiver):
    """Makes one, as at a start."""
    vault = MemoryVault()
    vault.set(hook.VAULT_KEY, receiver.url)
    return lambda: AlertSender(JournalSentAlerts(journal), vault)


@pytest.mark.parametrize(
    ("form", "refusal", "cause"),
    [
        ("slack", (500, b"hush"), "HTTP status 500"),
        ("json", (302, b""), "HTTP status 302"),
        ("wecom", (200, b'{"errcode":45009,"errmsg":"hush"}'), "WeCom's error 45009"),
        ("wecom", (200, b"<html>"), "something that WeCom does not say"),
    ],
)
def test_a_refused_message_is_sent_again_until_taken_and_then_never(
    sender, receiver, caplog, form, refusal, cause
):
    receiver.answers, first, alerts = [refusal] * 2, sender(), Alerts(webhook=form)
    for after_s in range(0, 170, 10):
        first.deliver(STANDING, alerts, START + after_s)
    assert len(receiver.got) == 2
    assert caplog.text.count(cause) == 1
    assert "hush" not in caplog.text
    for _ in range(2):
        sender().deliver(STANDING, alerts, START + HOUR_S)
    assert receiver.got == [receiver.got[0]] * 3


def test_an_outage_that_spreads_for_an_hour_takes_eight_messages(sender, receiver):
    standing, one = {}, sender()
    for step in range(500):
        for n in range(2 * step, min(2 * step + 2, 720)):
            standing[f"failures/{n}"] = Alert("failures", f"user {n}", "No answer.")
        one.deliver(standing, Alerts(webhook="json"), START + 10 * step)
    assert len(receiver.got) == 8
    assert sum(message["causes"][0]["count"] for message in receiver.got) == 720


def test_a_name_becomes_no_mention_no_markup_and_no_line(receiver):
    for form in "slack", "wecom", "json":
        hook.post(receiver.url, form, grouped([Alert("lag", LOUD, "Late.")]))
    slack, wecom, plain = receiver.got
    assert slack["text"].endswith("\n- &lt;!channel&gt; &lt;@all&gt; *&amp;* forged: Late.")
    assert slack["mrkdwn"] is False
    assert wecom["msgtype"] == "text"
    assert wecom["text"]["content"].endswith("\n- ＜!channel＞ ＜＠all＞ *&* forged: Late.")
    assert plain["causes"][0]["alerts"] == [{"cause": "lag", "account": LOUD, "message": "Late."}]


def test_every_cause_fits_in_a_wecom_message(receiver):
    many = [Alert(cause, "@" * 200, "语" * 3000) for cause in TITLES for _ in range(2000)]
    hook.post(receiver.url, "wecom", grouped(many))
    text = receiver.got[0]["text"]["content"]
    assert len(text.encode()) <= 2048
    assert text.count("and 1,997 more") == len(TITLES)


@pytest.mark.parametrize(
    "url",
    [
        *("http://example.com/hush", "http://localhost@example.com/hush", "example.com/hush"),
        *("https:///hush", "https://example.com:hush/", "https://example.com/hush\nmore", ""),
    ],
)
def test_an_address_that_is_not_private_is_refused_without_being_repeated(url):
    with pytest.raises(BadInput, match="https://") as refusal:
        hook.checked(url)
    assert "hush" not in str(refusal.value)


def test_a_webhook_that_is_down_is_not_named():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(SyncError, match=r"^Could not connect to the webhook: "):
            hook.post(f"http://127.0.0.1:{deaf.getsockname()[1]}/hush", "json", [])


@pytest.fixture
def vault(profile):
    """One that only the running engine can open."""
    with Host(profile, vault=(vault := MemoryVault()), scheduling=False):
        yield vault


def test_the_address_is_saved_only_once_it_works_and_only_in_the_vault(profile, receiver, vault):
    run = CliRunner().invoke
    receiver.answers, typed = [(404, b"")], f"\ufeff{receiver.url}\r\n\r\n"
    assert "404" in str(run(command, ["connect", "slack"], typed).exception)
    assert vault.get(hook.VAULT_KEY) is None

    assert run(command, ["connect", "WeCom"], typed).exit_code == 0
    assert vault.get(hook.VAULT_KEY) == receiver.url
    assert file.load(profile.config_file).alerts == Alerts(webhook="wecom")
    assert run(command, ["test"]).exit_code == 0
    assert "This is a test" in receiver.got[2]["text"]["content"]

    assert run(command, ["disconnect"]).exit_code == 0
    assert vault.get(hook.VAULT_KEY) is None
    assert file.load(profile.config_file).alerts == Alerts()

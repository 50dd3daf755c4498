import contextlib
import shutil
import signal

import pytest

from desktopsync.config.file import put
from desktopsync.core.errors import EngineGone
from desktopsync.ipc.client import Client
from tests.rig import mailrig
from tests.support import eventually


@pytest.fixture(autouse=True)
def only_when_asked(profile):
    put(profile.config_file, ("sync",), {"auto": False, "checkpoint_s": 0.1, "batch_size": 5})


@pytest.fixture
def slow(cli, dovecot, imap):
    """An account behind a slow link. Gives the link and the user."""
    user = dovecot.mailbox(200)
    with contextlib.closing(mailrig.Proxy(dovecot.imaps, mbit=0.6)) as link:
        cli("add", "imap", "[b]Slow", *imap(user, port=link.port), "--folder", "slow")
        yield link, user


def under_way():
    def task():
        with contextlib.suppress(EngineGone):
            return next((task for task in Client().queue() if task.done), None)

    return eventually(task)


def test_a_terminal_gets_progress_bars_and_keeps_each_result(cli, dovecot, imap, slow):
    cli("add", "imap", "Quick", *imap(dovecot.mailbox(1)))
    shown = cli.on_terminal("sync").finish()
    after_result = shown.partition("Quick: synced 1 item")[2].partition("Slow")[0]
    assert after_result
    assert "\x1b[1A" not in after_result  # the cursor never moves back up over it
    assert "━" in shown
    assert "/200" in shown
    assert shown.count("[b]Slow") > 2
    assert "[b]Slow: synced 200 items" in shown


def test_ctrl_c_detaches_and_another_command_can_pause_and_cancel(cli, slow):
    cli.daemon()
    syncing = cli.start("sync")
    task = under_way()
    syncing.send_signal(signal.SIGINT)
    assert "The sync goes on" in cli.finish(syncing, 130)
    cli("pause", "--task", task.id)
    assert f"desktopsync resume --task {task.id}" in cli("sync", status=1)
    assert cli("queue").splitlines()[1].split()[-1] == "paused"
    cli("cancel", task.id)
    assert [(t["id"], t["state"]) for t in cli.json("history")] == [(task.id, "cancelled")]


def test_a_cancelled_sync_exits_1(cli, slow):
    syncing = cli.start("sync")
    under_way()
    Client().cancel()
    assert "cancelled after" in cli.finish(syncing, 1)


def test_sync_carries_on_when_its_engine_goes_away(cli, dovecot, slow, tmp_path):
    daemon = cli.daemon()
    syncing = cli.start("sync")
    under_way()
    daemon.kill()
    cli.finish(syncing)
    assert mailrig.verify(dovecot.root, tmp_path / "slow", user=slow[1]).exact


def test_an_unreachable_server_is_reported_and_the_others_finish(cli, dovecot, imap, slow):
    cli("add", "imap", "Work", *imap(dovecot.mailbox(5)))
    slow[0].close()
    cli.daemon()
    said = cli("sync", status=1)
    assert "Work: synced 5 items" in said
    assert "It is tried again in the background." in said
    assert [(t["account"], t["state"]) for t in cli.json("queue")] == [("[b]Slow", "waiting")]


def test_a_pause_outlives_the_engine_and_says_how_to_end_it(cli, dovecot, imap):
    cli("add", "imap", "Work", *imap(dovecot.mailbox(5)))
    cli("pause", "Work")
    assert cli("sync", status=1) == "Work: paused. To go on, run: desktopsync resume Work\n"
    cli("pause")
    assert cli("sync", status=1) == "Work: paused. To go on, run: desktopsync resume\n"
    cli("resume")
    cli("sync")
    assert cli.json("status")[0]["items"] == 5


def test_a_lost_copy_is_made_again_only_when_asked(cli, dovecot, imap, tmp_path):
    cli("add", "imap", "Work", *imap(dovecot.mailbox(5)), "--folder", "copy")
    cli("sync")
    shutil.rmtree(tmp_path / "copy")
    assert "--start-over" in cli("sync", status=1)
    assert not (tmp_path / "copy").exists()
    assert "synced 5 items" in cli("sync", "Work", "--start-over")


def test_switches_history_and_totals_work_on_a_daemon(cli, dovecot, imap, tmp_path):
    daemon = cli.daemon()
    assert "already" in cli("daemon", status=1)
    cli("add", "imap", "Work", *imap(dovecot.mailbox(20, 3)), "--folder", "copy")
    cli("sync", "Work", "--collection", "INBOX")
    inbox = list(tmp_path.glob("copy/Mail/INBOX/*/*"))
    assert 0 < len(inbox) == cli.json("stats")["items_synced"] < 20
    assert "sync, INBOX  completed" in cli("history")
    assert "Choose from" in cli("sync", "Work", "--collection", "Nowhere", status=2)
    cli("history", "--clear")
    assert Client().history() == []
    cli("disable", "Work")
    assert "desktopsync enable" in cli("sync", status=2)
    cli("enable", "Work")
    cli("auto", "on")
    assert Client().overview().auto_sync
    daemon.terminate()
    cli.finish(daemon)

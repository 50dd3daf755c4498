"""The engine never freezes, and no work mixes two versions of an account's settings."""

import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from msgspec.structs import replace

from desktopsync.core import locks
from desktopsync.core.errors import BadInput, Transient
from desktopsync.core.locks import Lock, Rank
from desktopsync.core.status import Errand
from desktopsync.core.tasks import State
from desktopsync.engine import outcome
from desktopsync.engine.queue import Queue
from desktopsync.engine.task import Task
from desktopsync.jobs.verify import Verify
from desktopsync.state.journal import Journal
from tests import lock_rules
from tests.engine.fake import Service, raising
from tests.support import eventually


@pytest.fixture
def threads():
    with ThreadPoolExecutor(2) as pool:
        yield pool


def fail_once(monkeypatch, owner, name):
    real, failed = getattr(owner, name), threading.Event()

    def method(*args):
        if not failed.is_set():
            failed.set()
            raise RuntimeError("a bug")
        return real(*args)

    monkeypatch.setattr(owner, name, method)
    return failed


def block(world, name):
    """Its next listing hangs until the result is set, even if we disconnect."""
    entered, go = threading.Event(), threading.Event()

    def before(call, _):
        if call == "collections" and not entered.is_set():
            entered.set()
            assert go.wait(20)

    world.services[name].before = before
    return entered, go


def change(world, name, **settings):
    world.accounts[name] = replace(world.accounts[name], **settings)
    world.engine.reconfigure()


def test_the_rules_catch_a_wrong_order_and_slow_work(tmp_path):
    with Lock(Rank.JOURNAL), Lock(Rank.GOVERNOR):
        pass
    with Lock(Rank.ENGINE):
        (tmp_path / "file").write_text("")
    order, slow = lock_rules.take_violations()
    assert order.startswith("GOVERNOR taken under ['JOURNAL']")
    assert slow.startswith(f"open {tmp_path}/file under the lock ENGINE")


def test_deferred_work_runs_in_order_after_the_last_lock_even_if_some_fails():
    done = []
    with Lock(Rank.SETTINGS):
        with Lock(Rank.ENGINE):
            with Lock(Rank.GOVERNOR):
                for action in (lambda: done.append(1), lambda: 1 / 0, lambda: done.append(2)):
                    locks.defer(action)
            assert done == []
        assert done == [1, 2]


def test_a_verify_that_is_dropped_under_a_lock_removes_its_scratch_state_afterwards():
    job = Verify("run", "imap", Errand("verify"))
    scratch = Path(job._new_scratch().name)
    with Lock(Rank.ENGINE):
        del job
        assert scratch.exists()
    assert not scratch.exists()


def test_status_answers_while_the_journals_disk_hangs_and_a_pause_returns_once_saved(
    world, threads, monkeypatch
):
    real, hanging, go = Journal._write, threading.Event(), threading.Event()

    def write(*args):
        hanging.set()
        assert go.wait(20)
        real(*args)

    monkeypatch.setattr(Journal, "_write", write)
    pausing = threads.submit(world.engine.pause, "a")
    assert hanging.wait(20)
    assert (world.status("a").paused, pausing.done()) == (True, False)
    go.set()
    pausing.result(20)
    world.restart()
    assert world.status("a").paused


def test_status_answers_while_a_connection_closes_and_the_source_waits_for_that(world, threads):
    service, closing, go = world.services["a"], threading.Event(), threading.Event()
    entered, listed = block(world, "a")
    service.close = lambda: closing.is_set() or (closing.set(), go.wait(20))
    id = world.sync("a")
    assert entered.wait(20)
    threads.submit(world.engine.pause, "a")
    assert closing.wait(20)
    listed.set()
    world.reaches(id, State.PAUSED)
    world.engine.resume("a")
    world.reaches(world.sync("b"))
    assert world.task(id).state is State.QUEUED
    go.set()
    world.reaches(id)


def test_the_dispatcher_survives_a_bug(world, monkeypatch):
    monkeypatch.setattr("desktopsync.engine.orchestrator._DELAY_AFTER_BUG_S", 0)
    failed = fail_once(monkeypatch, Queue, "first")
    world.reaches(world.sync("a"))
    assert failed.is_set()


@pytest.mark.parametrize("where", [(Task, "begin_slice"), (outcome, "_note_success")])
def test_a_bug_at_either_end_of_a_slice_fails_that_task_alone(world, monkeypatch, where):
    fail_once(monkeypatch, *where)
    assert "fault of its own" in world.reaches(world.sync("a"), State.FAILED).error.message
    world.engine.pause()
    world.engine.resume()
    world.reaches(world.sync("a"))


def test_an_account_that_takes_over_a_folder_waits_for_the_old_ones_slice(world):
    entered, go = block(world, "a")
    world.sync("a")
    assert entered.wait(20)
    folder = str(world.state.accounts["a"].path)
    world.accounts["renamed"] = replace(world.accounts.pop("a"), folder=folder)
    world.engine.reconfigure()
    id = world.sync("renamed")
    world.reaches(world.sync("b"))
    assert (world.task(id).state, world.task(id).error) == (State.QUEUED, None)
    go.set()
    assert world.reaches(id).attempt == 1
    assert world.status("renamed").error is None


def test_a_source_that_is_made_during_a_change_of_settings_is_closed_and_not_used(
    world, monkeypatch
):
    made, making, go = {}, threading.Event(), threading.Event()

    def connect(name, account, secret, meter, service):
        making.set()
        assert go.wait(20)
        made[account.port] = Service(INBOX=2)
        return made[account.port]

    monkeypatch.setattr(world, "_connect", connect)
    world.restart()
    id = world.sync("a")
    assert making.wait(20)
    change(world, "a", port=1234)
    go.set()
    world.reaches(id)
    old, new = made.values()
    assert (old.fetched.total(), old.closed > 0, new.fetched.total()) == (0, True, 2)


def test_a_connection_that_was_kept_for_the_next_slice_closes_with_its_settings(world):
    entered, go = block(world, "a")
    world.sync("a")
    assert entered.wait(20)
    world.engine.drain()
    go.set()
    eventually(lambda: not world.stats().active_tasks)
    closed = world.services["a"].closed
    change(world, "a", port=1234)
    assert world.services["a"].closed > closed


def test_a_preview_starts_over_with_the_new_settings(world, threads):
    service = world.services["a"]
    service.deliver("Junk")
    entered, go = block(world, "a")
    previewing = threads.submit(world.engine.preview, "a")
    assert entered.wait(20)
    change(world, "a", only_folders=("Junk",))
    go.set()
    (preview,) = previewing.result(20)
    assert sum(preview.counts.values()) == 1


def test_a_removal_waits_for_a_preview(world, threads):
    entered, go = block(world, "a")
    account = world.state.accounts["a"]
    previewing = threads.submit(world.engine.preview, "a")
    assert entered.wait(20)
    del world.accounts["a"]
    world.engine.reconfigure()
    waiting = threads.submit(lambda: world.engine.wait_until_idle(account) or go.is_set())
    world.reaches(world.sync("b"))
    go.set()
    assert (waiting.result(20), previewing.result(20)) == (True, [])


def test_an_erased_history_leaves_no_trace_in_the_journals_files(world):
    world.services["a"].before = raising(BadInput("A private subject."), "collections")
    world.reaches(world.sync("a"), State.FAILED)
    world.reaches(world.sync("b"))
    account = world.state.accounts["a"]
    del world.accounts["a"]
    world.engine.reconfigure()
    world.journal.put("account", account.id, None)
    world.engine.erase_history(account)
    assert b"private" not in b"".join(f.read_bytes() for f in world.root.glob("journal.db*"))
    world.restart()
    assert [task.account for task in world.state.history] == ["b"]


def test_a_task_of_a_service_that_is_now_off_is_not_retried(world):
    world.services["a"].before = raising(Transient("Busy."), "collections")
    world.set("retry", request_tries=1, task_tries=1)
    failed = world.reaches(world.sync("a"), State.FAILED)
    with world.state.lock:
        world.state.history[0] = replace(failed, service="drive")
    with pytest.raises(BadInput, match="drive is off for a"):
        world.engine.retry(str(failed.id))

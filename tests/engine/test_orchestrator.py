"""Who runs when, and what pausing, cancelling and restarting do."""

import threading
import time

import pytest
from msgspec.structs import replace

from desktopsync.connectors.imap.settings import ImapAccount
from desktopsync.core.errors import BadInput, SyncError
from desktopsync.core.status import AccountState, Snapshot
from desktopsync.core.tasks import Mode, Priority, State
from tests.engine.fake import Service, raising
from tests.support import eventually


def occupy(world, names, priority=Priority.NORMAL):
    gates = [world.stall(name) for name in names]
    for name in names:
        world.reaches(world.sync(name, priority=priority), State.RUNNING)
    return gates


def finishing_order(world, requests, between=lambda: None):
    world.set("sync", max_parallel=1, slice_s=10**6)
    (gate,) = occupy(world, "a")
    ids = []
    for name, priority in requests:
        ids.append(world.sync(name, priority=priority))
        between()
    gate.set()
    return "".join(t.account for t in sorted(map(world.reaches, ids), key=lambda t: t.started_at))


def test_higher_priorities_go_first_and_equals_in_order_of_arrival(world):
    low, normal = Priority.LOW, Priority.NORMAL
    requests = [("b", Priority.BACKGROUND), ("c", low), ("d", normal), ("e", low), ("f", normal)]
    assert finishing_order(world, requests) == "dfceb"


def test_a_task_that_has_waited_long_overtakes(world):
    requests = [("b", Priority.BACKGROUND), ("c", Priority.NORMAL)]
    assert finishing_order(world, requests, lambda: world.advance(601)) == "bc"


def test_four_run_at_once_and_a_fifth_slot_is_for_sync_now(world):
    gates = occupy(world, "abcd")
    waiting = world.sync("e", priority=Priority.NORMAL)
    world.advance(3000)  # ageing does not open the reserved slot
    world.reaches(world.sync("f"))
    occupy(world, "g", Priority.MANUAL)
    sixth = world.sync("h")
    time.sleep(0.05)
    assert [world.task(id).state for id in (waiting, sixth)] == [State.QUEUED] * 2
    assert (world.stats().active_tasks, world.stats().queued_tasks) == (5, 2)
    gates[0].set()
    world.reaches(sixth)


def test_the_number_of_slots_changes_without_a_restart(world):
    occupy(world, "abcd")
    waiting = world.sync("e", priority=Priority.NORMAL)
    world.set("sync", max_parallel=5)
    world.reaches(waiting)


def test_a_source_runs_one_task_at_a_time(world):
    (gate,) = occupy(world, "a")
    second = world.sync("a", collection="INBOX")
    world.reaches(world.sync("b"))
    assert world.task(second).state is State.QUEUED
    gate.set()
    world.reaches(second)


def test_repeated_requests_merge_and_keep_the_highest_priority(world):
    world.engine.pause()
    ids = {
        world.sync("a", priority=Priority.LOW, full=True),
        world.sync("a", priority=Priority.HIGH),
        world.sync("a", priority=Priority.BACKGROUND),
    }
    (task,) = map(world.task, ids)
    assert (task.priority, task.mode) == (Priority.HIGH, Mode.FULL)


def test_sync_now_during_a_sync_gets_the_mail_that_came_since_it_began(world):
    gate = world.stall("a", after=1)
    id = world.sync("a", priority=Priority.NORMAL)
    eventually(lambda: world.task(id).done)
    world.services["a"].deliver()
    assert world.sync("a") == id
    gate.set()
    assert world.reaches(id).done == 4
    assert world.is_exact("a")


def test_a_long_download_gives_way_and_then_finishes(world):
    world.set("sync", max_parallel=1, slice_s=0.05)
    world.services["a"] = service = Service(INBOX=300)
    slow = threading.Event()
    service.before = lambda *_: slow.wait(0.02) and None
    long = world.sync("a", priority=Priority.NORMAL)
    world.reaches(long, State.RUNNING)
    world.reaches(world.sync("b", priority=Priority.NORMAL))
    assert world.task(long).done < 300
    slow.set()
    assert world.reaches(long).done == 300
    assert set(service.fetched.values()) == {1}


@pytest.mark.parametrize("scope", ["task", "account", "all"])
def test_a_pause_stops_a_download_survives_a_restart_and_is_resumed(world, scope):
    world.services["a"] = service = Service(INBOX=10)
    gate = world.stall("a", after=4)
    id = world.sync("a")
    eventually(lambda: world.task(id).done == 4)
    name = "a" if scope == "account" else None
    world.engine.pause_task(id) if scope == "task" else world.engine.pause(name)
    assert world.reaches(id, State.PAUSED).error is None
    gate.set()
    world.restart()
    world.engine.sync_if_automatic("a")
    world.reaches(world.sync("b"), State.PAUSED if scope == "all" else State.COMPLETED)
    assert (world.task(id).state, service.fetched.total()) == (State.PAUSED, 4)
    world.engine.resume_task(id) if scope == "task" else world.engine.resume(name)
    assert world.reaches(id).done == service.fetched.total() == 10
    assert world.is_exact("a")


@pytest.mark.parametrize("scope", ["task", "account", "all"])
def test_cancelling_keeps_what_has_arrived(world, scope):
    gate = world.stall("a", after=2)
    id = world.sync("a")
    eventually(lambda: world.task(id).done == 2)
    name = "a" if scope == "account" else None
    world.engine.cancel_task(id) if scope == "task" else world.engine.cancel(name)
    world.reaches(id, State.CANCELLED)
    status = world.status("a")
    assert (status.items, status.synced_at, status.error) == (2, None, None)
    gate.set()
    assert world.reaches(world.engine.retry(str(id)).id).done == 1


def test_resuming_one_account_leaves_the_others_paused(world):
    world.engine.pause()
    first, second = world.sync("a"), world.sync("b")
    with pytest.raises(BadInput, match="paused with its account"):
        world.engine.resume_task(second)
    world.engine.resume("a")
    world.reaches(first)
    assert world.task(second).state is State.PAUSED


def test_an_unfinished_task_goes_on_after_a_restart_but_not_in_an_inline_engine(world):
    gate = world.stall("a", after=1)
    id = world.sync("a")
    eventually(lambda: world.task(id).done)
    world.restart(scheduling=False)
    gate.set()
    world.reaches(world.sync("b"))
    assert world.task(id).state is State.QUEUED
    assert world.status("a").status is AccountState.INITIALIZING
    world.restart()
    assert world.reaches(id).done == 3


def test_a_finished_task_cannot_move(world):
    gate = world.stall("a")
    id = world.sync("a")
    task = world.state.tasks[id]
    gate.set()
    world.reaches(id)
    with pytest.raises(ValueError, match="cannot go from completed to queued"):
        task.move(State.QUEUED)


def test_an_account_goes_through_its_states(world):
    assert world.status("a").status is AccountState.INITIALIZING
    (gate,) = occupy(world, "a")
    assert world.status("a").status is AccountState.SYNCING
    gate.set()
    eventually(lambda: world.status("a").status is AccountState.IDLE)
    synced = world.status("a")
    assert (synced.items, synced.total_synced, synced.error) == (3, 3, None)
    world.services["a"].before = raising(SyncError("Broken."), "collections")
    world.reaches(world.sync("a"), State.FAILED)
    failed = world.status("a")
    assert (failed.status, failed.synced_at) == (AccountState.ERROR, synced.synced_at)
    assert str(failed.error) == "Broken."
    world.accounts["a"] = replace(world.accounts["a"], enabled=False)
    world.engine.reconfigure()
    assert world.status("a").status is AccountState.DISABLED
    with pytest.raises(SyncError, match="disabled"):
        world.sync("a")


def test_removing_an_account_from_the_settings_stops_its_download(world):
    occupy(world, "a")
    del world.accounts["a"]
    world.engine.reconfigure()
    assert world.reaches(1, State.CANCELLED).account == "a"


def test_history_and_totals_survive_a_restart_and_history_keeps_the_newest(world):
    world.set("sync", history_size=3)
    world.services["e"].before = raising(SyncError("Broken."), "collections")
    for name in "abcd":
        world.reaches(world.sync(name))
    world.reaches(world.sync("e"), State.FAILED)
    stats = world.stats()
    size = sum(len(message[1]) for message in world.services["a"].truth())
    assert (stats.syncs, stats.succeeded, stats.failed, stats.accounts) == (5, 4, 1, 8)
    assert (stats.items_synced, stats.downloaded_bytes) == (12, 4 * size)
    world.restart()
    assert [task.account for task in world.state.history] == ["e", "d", "c"]
    with world.state.lock:
        world.state.clear_history()
    world.restart()
    assert (list(world.state.history), world.stats()) == ([], stats)
    assert world.sync("a") == 6


def test_a_damaged_journal_costs_the_history_and_no_mail(world):
    world.reaches(world.sync("a"))
    world.stop()
    (world.root / "journal.db").write_bytes(b"garbage" * 1000)
    world.start()
    assert world.reaches(world.sync("a")).done == 0
    assert world.status("a").items == 3


def test_a_week_brings_a_full_reconciliation_at_background_priority(world):
    world.reaches(world.sync("a"))
    for days in (6, 1.1, 1):
        world.advance(days * 86_400)
        world.engine.sync_if_automatic("a")
        eventually(lambda: not (stats := world.stats()).active_tasks + stats.queued_tasks)
    usual, full = (Mode.INCREMENTAL, Priority.NORMAL), (Mode.FULL, Priority.BACKGROUND)
    assert [(t.mode, t.priority) for t in world.state.history][:4] == [usual, full, usual, usual]


def test_with_auto_sync_off_only_requests_run(world):
    world.set("sync", auto=False)
    world.engine.catch_up()
    assert (world.sync("a"), world.status("a").next_sync_at) == (1, None)


def test_accounts_are_spread_over_the_interval_the_same_way_every_time(world):
    world.accounts.update({f"n{i}": ImapAccount(user=str(i), host="h") for i in range(200)})
    world.engine.reconfigure()

    def offsets():
        return [round(world.status(name).next_sync_at % 300) for name in world.accounts]

    before = offsets()
    assert all(25 <= sum(o // 60 == minute for o in before) <= 60 for minute in range(5))
    world.restart()
    assert offsets() == before


def test_a_followers_updates_add_up_to_the_engines_state(world):
    snapshot, updates = Snapshot(), world.engine.reports.follow()
    snapshot.apply(next(updates))
    occupy(world, "a")
    for name in "bc":
        world.reaches(world.sync(name))
    del world.accounts["d"]
    world.engine.reconfigure()
    snapshot.apply(next(updates))
    updates.close()
    assert snapshot.history == list(world.state.history)
    assert [task.account for task in snapshot.queue.values()] == ["a"]
    assert snapshot.accounts.keys() == world.accounts.keys()
    assert snapshot.accounts["b"].items == 3


def test_five_long_manual_downloads_starve_nobody_and_leave_the_reserve_free(world):
    world.set("sync", slice_s=0.02, ageing_s=0.05)
    slow = threading.Event()
    for name in "abcde":
        world.services[name] = Service(INBOX=500)
        world.services[name].before = lambda *_: slow.wait(0.02) and None
    long = [world.sync(name) for name in "abcde"]
    world.reaches(world.sync("f", priority=Priority.NORMAL))
    eventually(lambda: all(world.task(id).done for id in long))
    eventually(lambda: world.stats().active_tasks <= 4)
    assert not any(world.task(id).state.finished for id in long)
    slow.set()


def test_two_accounts_with_the_same_messages_each_hold_them_all(world):
    assert world.services["a"].truth() == world.services["b"].truth()
    for name in "ab":
        world.reaches(world.sync(name))
    assert world.is_exact("a")
    assert world.is_exact("b")


def test_a_download_says_when_it_should_end(world):
    world.services["a"] = service = Service(INBOX=100)
    gate = world.stall("a", after=20)
    stall = service.before
    service.before = lambda *call: world.clock.advance(1) or stall(*call)
    id = world.sync("a")
    task = eventually(lambda: (task := world.task(id)).done == 20 and task)
    assert task.finish_at - world.clock.now() == pytest.approx(80 * task.busy_s / 20, rel=0.1)
    gate.set()
    assert world.reaches(id).finish_at is None

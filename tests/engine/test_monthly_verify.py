"""Verify runs by itself, behind all other work, and the status shows what still holds of it."""

import threading

import pytest
from msgspec.structs import replace

from desktopsync.core.errors import ItemRejected
from desktopsync.core.status import Update, Verification
from desktopsync.core.tasks import Phase, Priority, State
from desktopsync.engine import verifications
from desktopsync.engine.account import SourceRecord
from desktopsync.gui.condition import Look
from desktopsync.gui.shell.news import NewsTracker
from desktopsync.gui.view import EngineView
from desktopsync.jobs.verify import Verify
from desktopsync.sync.results import Yielded
from tests.support import eventually

DAY_S = 86_400


def at_rest(world):
    eventually(lambda: not world.state.tasks)


def verifies(world):
    with world.state.lock:
        tasks = [task.status for task in world.state.tasks.values()] + list(world.state.history)
    return [task for task in tasks if task.errand]


def after(world, days, names="a"):
    world.advance(days * DAY_S)
    for name in names:
        world.reaches(world.sync(name))


@pytest.fixture
def long_verify(world, monkeypatch):
    """The monthly verify of a, which goes on until the event is set."""
    real, go = Verify.run_slice, threading.Event()

    def run_slice(work, folder, source, turn):
        while not go.wait(0.005):
            turn.check_halt()
            if turn.should_yield():
                return Yielded()
        return real(work, folder, source, turn)

    monkeypatch.setattr(Verify, "run_slice", run_slice)
    world.set("sync", full_interval_s=10**8, max_parallel=1)
    after(world, 0)
    after(world, 32)
    yield world.reaches(verifies(world)[0].id, State.RUNNING).id, go
    go.set()


def test_it_runs_a_month_after_the_first_sync_and_then_monthly_across_restarts(world):
    counts = []
    for days in (0, 29, 2.1, 29, 2.1):
        after(world, days)
        at_rest(world)
        counts.append(len(verifies(world)))
        world.restart()
    assert counts == [0, 0, 1, 1, 2]
    assert {(t.priority, t.state) for t in verifies(world)} == {
        (Priority.BACKGROUND, State.COMPLETED)
    }
    assert world.status("a").verified.intact == 3


@pytest.mark.parametrize("setting", [{"auto": False}, {"verify_interval_s": None}])
def test_it_can_be_switched_off(world, setting):
    world.set("sync", **setting)
    after(world, 0)
    after(world, 400)
    at_rest(world)
    assert verifies(world) == []


def test_a_profile_that_does_not_know_its_first_sync_counts_from_its_last_full_one(world):
    after(world, 0)
    world.state.accounts["a"].record.sources["imap"].first_synced_at = None
    after(world, 32)
    eventually(lambda: world.status("a").verified)


def test_accounts_that_were_added_together_are_spread_over_a_day():
    record = SourceRecord(first_synced_at=1)
    due = [
        sum(verifications.is_due(record, 30 * DAY_S, n / 1000, days * DAY_S) for n in range(1000))
        for days in (30, 30.25, 31.1)
    ]
    assert due == [0, 250, 1000]


def test_it_gives_way_at_once_takes_no_slot_and_runs_alone(world, long_verify):
    id, go = long_verify
    world.advance(DAY_S)  # no age makes it more urgent
    for name in "ab":
        world.reaches(world.sync(name, priority=Priority.LOW))
    world.reaches(id, State.RUNNING)
    after(world, 32, "b")
    eventually(lambda: world.task(id).state is State.RUNNING and len(verifies(world)) == 2)
    assert [task.state for task in verifies(world)] == [State.RUNNING, State.QUEUED]
    go.set()
    at_rest(world)
    assert world.status("a").verified
    assert world.status("b").verified


def test_it_obeys_a_pause_and_a_metered_network_and_survives_a_restart(world, long_verify):
    id, go = long_verify
    for on in (True, False):
        world.engine.set_metered(on)
        world.reaches(id, State.PAUSED if on else State.RUNNING)
    world.engine.pause("a")
    world.reaches(id, State.PAUSED)
    world.restart()
    go.set()
    world.engine.resume("a")
    world.reaches(id)


def test_it_ends_when_automatic_sync_is_switched_off(world, long_verify):
    world.set("sync", auto=False)
    world.reaches(long_verify[0], State.CANCELLED)


def test_one_that_is_cancelled_comes_back_the_next_day(world, long_verify):
    world.engine.cancel("a")
    at_rest(world)
    after(world, 0.5)
    assert len(verifies(world)) == 1
    after(world, 0.6)
    assert len(verifies(world)) == 2


def test_one_that_is_asked_for_replaces_it(world, long_verify):
    id, go = long_verify
    (asked,) = world.engine.verify("a", accept_losses=True)
    world.reaches(id, State.CANCELLED)
    go.set()
    assert world.reaches(asked.id).errand.accept_losses
    assert not world.engine.retry(str(asked.id)).errand.accept_losses


def test_a_repaired_fault_stops_being_shown_and_one_that_is_not_stays(world):
    service = world.services["a"]
    after(world, 0)
    for file in (world.root / "DesktopSync/a/Mail/INBOX").glob("*/*"):
        file.write_bytes(b"rot")
    service.before = lambda call, entry: (
        call == "fetch" and entry.id == "000002" and ItemRejected("No.")
    )
    assert world.reaches(world.engine.verify("a")[0].id).report.faults == 3
    at_rest(world)
    shown = world.status("a").verified
    assert (shown.intact, shown.faults, shown.repairing) == (2, 1, False)
    service.before = lambda *_: None
    after(world, 0)
    assert world.status("a").verified == replace(shown, intact=3, faults=0)


@pytest.mark.parametrize(("repairing", "left"), [(True, 2), (False, 5)])
def test_a_sync_repairs_no_loss_and_nothing_that_verify_could_not_hand_to_it(repairing, left):
    record = SourceRecord(verified=Verification(1, 10, 5, repairing, lost=2), lost=2, items=13)
    verifications.note_sync(record)
    assert (record.verified.faults, record.verified.lost) == (left, 2)


def test_an_account_with_a_loss_is_amber_and_is_announced_once(world, monkeypatch):
    def run_slice(work, folder, source, turn):
        turn.report(Phase.PROCESSING, lost=2)
        raise ItemRejected("Stopped.")

    monkeypatch.setattr(Verify, "run_slice", run_slice)
    world.reaches(world.engine.verify("a")[0].id, State.FAILED)
    world.restart()
    account = replace(world.status("a"), error=None, synced_at=1)
    view, tracker = EngineView(connected=True), NewsTracker()
    view.apply(Update(overview=world.engine.reports.overview(), accounts=[account]))
    assert (view.headline()[0], view.conditions["a"].label) == (Look.ATTENTION, "Items lost")
    assert "2 items" in tracker.follow(view)["lost"].detail
    assert tracker.follow(view) == {}

"""Retries, quota waits and problems, as the orchestrator handles them."""

import itertools
import shutil

from desktopsync.core.errors import (
    ItemRejected,
    KeyringUnavailable,
    NeedsLogin,
    Throttled,
    Transient,
    Unreachable,
)
from desktopsync.core.status import AccountState
from desktopsync.core.tasks import Priority, State, Wait
from tests.engine.fake import Service, raising
from tests.support import eventually


def sit_out(world, id):
    """Skips each wait of a task, and gives its length and the attempt that it belongs to."""
    while True:
        task = eventually(
            lambda: (t := world.task(id)).state not in (State.QUEUED, State.RUNNING) and t
        )
        if task.state.finished:
            return
        wait_s = task.resume_at - world.clock.now()
        yield wait_s, task.attempt
        world.advance(wait_s)
        eventually(lambda: world.task(id).resume_at != task.resume_at)  # noqa: B023


def test_a_request_is_tried_five_times_and_a_task_three_times(world):
    world.services["a"].before = raising(Transient("HTTP 503."), "collections")
    id = world.sync("a")
    waits, attempts = zip(*sit_out(world, id), strict=True)
    tries = [5, 10, 20, 40]
    for wait, due in zip(waits, [*tries, 30, *tries, 30, *tries], strict=True):
        assert 0.9 * due - 2 <= wait <= 1.1 * due  # the clock runs on while we look
    assert attempts == (1,) * 4 + (2,) * 5 + (3,) * 5
    assert len({round(wait, 1) for wait in waits[3::5] + waits[2::5]}) > 2  # jitter
    assert str(world.reaches(id, State.FAILED).error) == "HTTP 503."
    world.services["a"].before = lambda *_: None
    world.engine.sync_if_automatic("a")
    world.reaches(id + 1)
    assert world.status("a").error is None


def test_a_passing_failure_alarms_nobody_but_an_unreachable_server_shows_at_once(world):
    world.services["a"].before = raising(Transient("Cut."), "collections")
    world.services["b"].before = raising(Unreachable("No route."), "collections")
    for name in "ab":
        world.reaches(world.sync(name), State.WAITING)
    assert [world.status(name).status for name in "ab"] == [
        AccountState.SYNCING,
        AccountState.ERROR,
    ]


def test_a_link_that_keeps_breaking_is_not_given_up_while_mail_arrives(world):
    world.services["a"] = service = Service(INBOX=40)
    calls = itertools.count()

    def flaky(call, _):
        if call == "fetch" and next(calls) % 4 > 0:
            raise Unreachable("No route.")

    service.before = flaky
    id = world.sync("a")
    assert len(list(sit_out(world, id))) > 15
    assert world.reaches(id).done == 40


def test_catching_up_ends_a_wait(world):
    world.set("retry", first_delay_s=3600, max_delay_s=3600)
    world.services["a"].before = raising(Unreachable("No route."), "collections", times=1)
    world.reaches(id := world.sync("a"), State.WAITING)
    world.engine.catch_up()
    world.reaches(id)


def test_waking_from_sleep_drops_a_silent_connection(world):
    world.stall("a", after=1)
    id = world.sync("a")
    eventually(lambda: world.task(id).done)
    world.services["a"].before = lambda *_: None
    world.engine.catch_up(reconnect=True)
    assert world.reaches(id).failed == 0


def test_a_deadline_frees_the_slot_binds_sync_now_and_survives_a_restart(world):
    world.set("sync", max_parallel=1)
    service, until, sent = world.services["a"], world.clock.now() + 7200, []

    def limited(call, _):
        service.meter.spend(call)
        sent.append(call)
        if len(sent) == 1:
            raise service.meter.hold("Rest.", until=until)

    service.before = limited
    id = world.sync("a", priority=Priority.NORMAL)
    world.reaches(world.sync("b", priority=Priority.NORMAL))
    for again in (lambda: None, lambda: world.sync("a"), world.restart):
        again()
        task = world.reaches(id, State.WAITING)
        assert (task.waiting_for, task.resume_at, len(sent)) == (Wait.QUOTA, until, 1)
    assert world.status("a").error is None
    world.advance(7200)
    world.reaches(id)


def test_new_mail_arrives_while_the_backlog_waits_for_tomorrow(world):
    service, until = world.services["a"], world.clock.now() + 86_400

    def budget(call, entry):
        if call == "fetch" and entry.rank:
            raise Throttled("Spent.", until=until, backlog_only=True)

    service.before = budget
    id = world.sync("a")
    assert world.reaches(id, State.WAITING).resume_at == until
    new = service.deliver()
    world.advance(15)
    eventually(lambda: world.task(id).done)
    assert list(service.fetched) == [new]


def test_a_locked_keyring_is_waited_for_as_long_as_it_takes(world):
    world.services["a"].before = raising(KeyringUnavailable("Locked."), "collections", times=20)
    id = world.sync("a")
    assert world.reaches(id, State.WAITING).waiting_for is Wait.KEYRING
    assert max(wait_s for wait_s, _ in sit_out(world, id)) <= 66
    assert (world.task(id).state, world.status("a").error) == (State.COMPLETED, None)


def test_a_refused_login_is_not_retried_for_an_hour_and_others_go_on(world):
    world.services["a"].before = raising(NeedsLogin("Refused."), "collections")
    world.reaches(world.sync("a"), State.FAILED)
    for seconds, failures in ((300, 1), (3600, 2)):
        world.advance(seconds)
        world.engine.catch_up()
        eventually(lambda: not (stats := world.stats()).active_tasks + stats.queued_tasks)
        assert world.stats().failed == failures
    assert world.status("b").status is AccountState.IDLE


def test_a_problem_is_listed_with_its_cause_and_can_be_retried(world):
    service = world.services["a"]
    service.before = lambda _, about: getattr(about, "id", 0) == "000002" and ItemRejected("Bad.")
    task = world.reaches(world.sync("a"))
    status = world.status("a")
    assert (task.done, task.failed, status.not_copied, status.total_failed) == (2, 1, 1, 1)
    assert status.synced_at
    world.restart()
    (problem,) = world.engine.reports.problems()
    assert (problem.collection, problem.item, problem.cause) == ("INBOX", "000002", "Bad.")
    service.before = lambda *_: None
    assert world.reaches(world.engine.retry(problem.id).id).failed == 0
    assert (world.engine.reports.problems(), world.is_exact("a")) == ([], True)


def test_a_missing_folder_is_not_made_anew(world):
    world.reaches(world.sync("a"))
    shutil.rmtree(folder := world.root / "DesktopSync" / "a")
    world.restart()
    assert world.reaches(world.sync("a", full=True), State.FAILED).error.kind == "CopyMissing"
    assert not folder.exists()


def test_a_bug_fails_one_task_and_spares_the_engine(world):
    world.services["a"].before = raising(KeyError("secret"), "fetch")
    error = world.reaches(world.sync("a"), State.FAILED).error
    assert "KeyError" in error.message
    assert "secret" not in str(error)
    world.reaches(world.sync("b"))


def test_a_mistyped_collection_fails_its_task_and_not_the_account(world):
    world.reaches(world.sync("a", collection="Inbx"), State.FAILED)
    assert world.status("a").error is None

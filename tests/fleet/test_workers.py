"""Real workers, PostgreSQL and commands, against the Google simulator."""

import json
import signal
import socket
import urllib.request

import pytest

from desktopsync.config.languages import translations
from desktopsync.core.errors import BadInput
from desktopsync.core.status import Intent
from desktopsync.core.tasks import State
from desktopsync.daemon.host import connect
from desktopsync.text.language import translated
from tests.fleet.rig import fill
from tests.support import eventually, finished

ONE = "corp/user1@example.com"


def test_status_and_sync_work_across_the_fleet_and_with_no_worker(fleet, google):
    boxes = google.workspace.populate(6)
    fill(boxes, 5)
    workers = fleet.start(2)
    fleet.wait_until_synced(0)
    fill(boxes, 2)

    assert fleet.run("sync").count("synced 2 items") == 6
    assert fleet.inexact() == []
    assert google.downloads == 6 * 7
    rows = json.loads(fleet.run("status", "--json"))
    assert [(row["status"], row["items"]) for row in rows] == [("idle", 7)] * 6
    assert "The fleet has 2 workers." in fleet.run("status")
    assert sum(len(fleet.log(worker, "task")) for worker in workers) == 12

    for worker in workers:
        worker.terminate()
    assert [worker.wait(20) for worker in workers] == [0, 0]
    fill(boxes[1:2], 1)
    assert "No worker is running" in fleet.run("sync", ONE, status=1)
    assert google.downloads == 6 * 7
    fleet.start()
    eventually(lambda: google.downloads == 6 * 7 + 1)


def test_commands_reach_an_account_in_the_middle_of_its_job(fleet, google, profile):
    boxes = google.workspace.populate(2)
    fill(boxes[1:], 599)  # far more than is downloaded while the commands are given
    fill(boxes, 1)
    google.delay_s = 0.2
    fleet.start()
    with connect(profile) as client:
        task = eventually(lambda: next((t for t in client.queue() if t.done > 1), None))
        [preview] = client.preview(ONE)
        assert 0 < preview.counts[Intent.DOWNLOAD] < 600
        client.pause_task(task.id)
        eventually(lambda: [t.state for t in client.queue()] == [State.PAUSED])
        assert google.downloads < 601
        client.cancel_task(task.id)
        assert finished(client, [task]).state is State.CANCELLED

        google.delay_s = 0
        assert finished(client, [client.retry(task.id)]).state is State.COMPLETED
        assert finished(client, client.verify(ONE)).report.counts["intact"] == 600
        assert client.stats().items_synced == 601
        client.pause("corp")
        assert [account.paused for account in client.accounts()] == [True, True]
        client.resume(ONE)
        assert [account.paused for account in client.accounts()] == [True, False]
        for unknown in ("7", "p99000000001", "x", "9" * 30):
            with pytest.raises(BadInput, match="no task or problem"):
                client.retry(unknown)
    assert fleet.inexact() == []


def test_a_full_listing_that_outlasts_a_job_ends_and_accounts_alternate(fleet, google, profile):
    fill(google.workspace.populate(3), 12)
    gmail = fleet.settings["services"]["gmail"] | {"page_size": 2}
    fleet.configure(services={"gmail": gmail}, fleet={"turn_s": 1}, sync={"max_parallel": 1})
    fleet.start()
    fleet.wait_until_synced(0)
    google.delay_s, listed = 0.1, google.calls["messages.list"]
    with connect(profile) as client:
        [task] = client.sync(ONE, full=True)
        assert finished(client, [task], 30).state is State.COMPLETED
    assert google.calls["messages.list"] - listed == listed / 3
    assert fleet.inexact() == []


def test_a_dead_workers_accounts_do_not_wait_for_long_jobs_to_end(fleet, google):
    fill(google.workspace.populate(8), 400)
    google.delay_s = 0.5  # no download ends within the test
    [killed] = fleet.start()
    eventually(lambda: len(fleet.locked_by(killed)) == 4)
    [other] = fleet.start()
    eventually(lambda: len(fleet.locked_by(other)) == 4)
    orphans = fleet.freeze(killed)
    killed.kill()
    eventually(lambda: len(fleet.locked_by(other) & orphans) > 1)  # the reserved slot holds one


def test_removing_waits_for_a_live_worker_and_frees_the_address_from_a_dead_one(fleet, google):
    fill(boxes := google.workspace.populate(2), 100)
    google.delay_s, domains = 0.2, fleet.settings["domains"]
    [killed] = fleet.start()
    eventually(lambda: all(len(box.downloads) > 16 for box in boxes))
    killed.kill()
    assert "sets it up" not in fleet.run("doctor")
    fleet.run("remove", "corp", "--erase")
    assert list(fleet.copies.rglob("*@*")) == []

    fleet.configure(domains={"again": domains["corp"]})
    [worker] = fleet.start()
    eventually(lambda: len(fleet.locked_by(worker)) == 2)
    fleet.run("remove", "again", "--erase")
    assert list(fleet.copies.rglob("*@*")) == []


def test_copies_are_exact_and_the_quota_holds_through_a_kill_a_freeze_and_a_restart(
    fleet, google, profile, postgres
):
    fill(google.workspace.populate(16), 20)
    per_second = 2_000
    gmail = fleet.settings["services"]["gmail"] | {"project_units_per_minute": 60 * per_second}
    fleet.configure(services={"gmail": gmail}, sync={"max_parallel": 2})
    killed, frozen, _ = fleet.start(3)

    fleet.freeze(killed)
    killed.kill()
    held = fleet.freeze(frozen)
    postgres.stop()
    postgres.start()
    fleet.wait_until_synced(0, but=[f"corp/{user}" for user in held])
    assert fleet.locked_by(frozen) == held
    assert "Another DesktopSync is working" in fleet.run("sync", f"corp/{min(held)}", status=1)

    frozen.send_signal(signal.SIGCONT)
    eventually(lambda: not fleet.locked_by(frozen))
    fleet.run("sync")
    assert fleet.inexact() == []
    assert fleet.most_spent_in(5) <= 5 * per_second
    assert frozen.poll() is None


def test_two_workers_alert_once_and_each_shows_the_whole_fleet(fleet, google):
    fill(google.workspace.populate(2), 1)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
        assert "in use" in fleet.run(
            "worker", "--database", fleet.database, "--metrics-port", str(port), status=1
        )
    assert google.downloads == 0
    google.inject(400, "labels.list", times=None)
    [first] = fleet.start()
    eventually(lambda: len(fleet.log(first, "task")) == 2)
    first.terminate()
    first.wait()
    workers = [*fleet.start(1, "--metrics-port", port), *fleet.start()]

    def alerts():
        return [entry for worker in workers for entry in fleet.log(worker, "alert")]

    eventually(alerts)
    with urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics") as page:
        assert 'desktopsync_accounts{state="error"} 2' in page.read().decode()
    sent = [entry["message"] for entry in alerts()]
    assert len(sent) == len(set(sent))


def test_a_workers_error_reaches_another_process_with_its_template(fleet, google, profile):
    fill(google.workspace.populate(1), 1)
    google.inject(400, "labels.list", times=None)
    fleet.start()
    with connect(profile, templates=True) as client:
        fault = eventually(lambda: next((a.error for a in client.accounts() if a.error), None))
        [task] = eventually(client.history)
    for message in fault.message, task.error.message:
        assert message.isascii()
        assert not translated(message, translations("zh_CN")).isascii()


@pytest.mark.parametrize(
    ("url", "status", "said"),
    [
        ("postgresql://sync@127.0.0.1:{closed}/x", 1, "cannot be reached"),
        ("postgresql://sync@127.0.0.1:{open}/absent", 1, "does not exist"),
        ("postgresql://sync:s3cret@127.0.0.1:{open}/postgres", 2, "PGPASSFILE"),
        ("mysql://sync:s3cret@127.0.0.1/x", 2, "not the address"),
    ],
)
def test_a_bad_database_is_named_and_leaves_the_profile_alone(fleet, postgres, url, status, said):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = url.format(open=postgres.port, closed=closed.getsockname()[1])
        message = json.loads(fleet.run("worker", "--database", url, status=status))["message"]
    assert said in message
    assert "s3cret" not in message
    assert not fleet.profile.fleet_file.exists()

"""Problems that can never be solved."""

import pytest

from desktopsync.auth.vault import MemoryVault
from desktopsync.core.errors import BadInput
from desktopsync.core.tasks import State
from desktopsync.daemon.host import Host
from desktopsync.ipc.client import Client
from desktopsync.sync import issue_report
from tests.drive.parts import engine
from tests.google.parts import ADDRESS
from tests.support import finished


@pytest.fixture
def flagged(store):
    store.add_file("Fine", b"fine")
    return store.add_file("App", b"app", abusive=True)


@pytest.fixture
def client(google, profile, flagged):
    """It has dismissed the one problem."""
    with engine(google, profile, services=["drive"]) as client:
        assert sync(client) == (1, 0)
        client.dismiss(client.problems()[0].id)
        yield client


def sync(client, **options):
    """How many problems are open, and how many dismissed."""
    tasks = [finished(client, [task]) for task in client.sync(**options)]
    (account,) = client.accounts()
    assert sum(task.failed for task in tasks) == account.open_problems
    return account.open_problems, account.dismissed


def verify(client):
    report = finished(client, client.verify()).report
    return report.counts, report.faults


def test_it_stays_counted_and_listed_until_it_is_brought_back(client):
    assert sync(client, full=True) == (0, 1)
    assert client.accounts()[0].not_copied == 1
    assert verify(client) == ({"intact": 1, "not copied and dismissed": 1}, 0)
    sync(client)
    verified = client.accounts()[0].verified
    assert (verified.intact, verified.faults, verified.dismissed) == (1, 0, 1)
    (problem,) = client.problems()
    assert problem.dismissed
    client.bring_back(problem.id)
    assert sync(client) == (1, 0)
    assert verify(client) == ({"intact": 1, "missing": 1}, 1)


def test_it_outlasts_a_restart(google, profile, flagged):
    with engine(google, profile, vault := MemoryVault(), services=["drive"]) as client:
        sync(client)
        client.dismiss(client.problems()[0].id)
    with Host(profile, vault=vault, clock=google.clock, scheduling=False):
        assert sync(Client(profile)) == (0, 1)


def test_it_comes_back_with_new_content_or_a_new_cause_but_not_a_new_name(store, client, flagged):
    store.rename(flagged, "Renamed")
    assert sync(client) == (0, 1)
    store.write(flagged, b"newer")
    assert sync(client) == (1, 0)
    client.dismiss(client.problems()[0].id)
    store.update(flagged, can_download=False)
    assert sync(client) == (1, 0)


def test_one_that_is_solved_after_all_is_copied(client):
    client.choose_folders("work", "drive", flagged_files=True)
    assert sync(client) == (0, 0)
    assert verify(client) == ({"intact": 2}, 0)


def test_dismissed_ones_leave_room_in_the_list(store, client, monkeypatch):
    monkeypatch.setattr(issue_report, "_MOST_LISTED", 1)
    for name in "BC":
        store.add_file(name, b"x", abusive=True)
    assert sync(client) == (2, 1)
    client.dismiss()
    assert sorted(problem.dismissed for problem in client.problems()) == [False, True]
    with pytest.raises(BadInput, match="no problem 'p99'"):
        client.dismiss("p99")


def test_a_whole_calendar_can_be_dismissed_until_it_has_been_readable(google, profile):
    busy = google.calendar.add_calendar(ADDRESS, "Busy")
    busy.readable = False
    with engine(google, profile, services=["calendar"]) as client:
        sync(client)
        client.dismiss(client.problems()[0].id)
        assert verify(client) == ({"not copied and dismissed": 1}, 0)
        for readable, counts in (False, (0, 1)), (True, (0, 0)), (False, (1, 0)):
            busy.readable = readable
            assert sync(client) == counts


def test_a_collection_gets_a_task_only_in_the_service_that_has_it(google, profile):
    with engine(google, profile, services=["gmail", "calendar", "contacts", "drive"]) as client:
        team = google.calendar.add_calendar(ADDRESS, "Team")
        for name, service in ("team", "calendar"), (team.id, "calendar"), ("Archive", "gmail"):
            (task,) = client.sync("work", collection=name)
            assert (task.service, finished(client, [task]).state) == (service, State.COMPLETED)
        client.choose_folders("work", "calendar", skip=["Team"])
        for name in "Nowhere", "Team":
            with pytest.raises(BadInput, match=r"no collection called.*Archive"):
                client.sync("work", collection=name)
        assert client.stats().failed == 0

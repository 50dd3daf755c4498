"""What every connector promises, through the real engine against its server."""

import shutil
from pathlib import Path

import pytest

from desktopsync.core.tasks import State
from tests.conformance.backend import GENERATED, for_services
from tests.support import finished

pytestmark = for_services()

OURS = {".desktopsync", ".git", ".yuque", *GENERATED}


class Account:
    def __init__(self, client, backend):
        self.client = client
        self.backend = backend
        self.folder = Path(backend.add_account(client, "mine").folder)
        self.keys = [backend.add() for _ in range(10)]

    def sync(self, **options):
        task = finished(self.client, self.client.sync(**options))
        assert (task.state, task.failed) == (State.COMPLETED, 0), task.error
        self.backend.assert_exact(self.folder)
        return task

    def files(self):
        return {
            path: (path.stat().st_ino, path.stat().st_mtime_ns, path.read_bytes())
            for path in self.folder.rglob("*")
            if path.is_file() and OURS.isdisjoint(path.parts) and path.suffix != ".jsonl"
        }


@pytest.fixture
def account(client, backend):
    return Account(client, backend)


def test_the_first_sync_is_exact_and_a_second_touches_nothing(account):
    assert account.sync().done >= 10
    before = account.files()
    assert [account.sync(full=full).downloaded_bytes for full in (False, True)] == [0, 0]
    assert account.files() == before
    assert {path.stat().st_mode & 0o077 for path in before} == {0}


def test_changes_arrive_and_nothing_that_was_copied_is_lost(account):
    account.sync()
    before = {content for _, _, content in account.files().values()}
    account.backend.change(account.keys[2])
    account.backend.delete(account.keys[4])
    account.backend.add()
    assert account.sync().done <= 4
    assert before < {content for _, _, content in account.files().values()}


def test_an_expired_cursor_misses_nothing_and_rewrites_nothing(account):
    account.sync()
    before = set(account.files().values())
    account.backend.delete(account.keys[0])
    account.backend.add()
    account.backend.expire()
    account.sync()
    assert before < set(account.files().values())
    assert len(account.files()) == len(before) + 1


def test_lost_state_is_rebuilt_with_no_second_copy(account):
    account.sync()
    before = account.files()
    for database in account.folder.glob(".desktopsync/*.db"):
        database.unlink()
    account.sync()
    assert account.files() == before


def test_what_is_deleted_here_comes_back(account):
    account.sync()
    min(account.files()).unlink()
    account.sync()
    for top in account.folder.glob("[A-Z]*"):
        shutil.rmtree(top)
    assert account.sync().done >= 10


@pytest.mark.parametrize("after", [0, 2])
def test_a_cut_connection_ends_in_an_exact_copy(account, after):
    account.backend.cut(after)
    account.sync()
    assert not (account.folder / "Removed").exists()

"""What every connector promises, through the real engine against its server."""

import contextlib
import itertools
import shutil
from pathlib import Path

import pytest

from desktopsync.auth.vault import MemoryVault
from desktopsync.core.tasks import State
from desktopsync.daemon.host import Host
from desktopsync.demo.google import GoogleSimulator, Limits, Wire
from desktopsync.demo.yuque import YuqueSimulator
from desktopsync.ipc.client import Client
from tests.calendar_.backend import Backend as Calendar
from tests.conformance.mail import Gmail, Imap, Pop3
from tests.contacts.backend import Backend as Contacts
from tests.drive.backend import Backend as Drive
from tests.rig import dovecot  # noqa: F401
from tests.rig.mailrig import HOST, PASSWORD, Proxy
from tests.support import finished
from tests.yuque.backend import LOGIN
from tests.yuque.backend import Backend as Yuque

ADDRESS = "owner@example.com"
GOOGLE = {"gmail": Gmail, "calendar": Calendar, "contacts": Contacts, "drive": Drive}
MAIL = {"imap": Imap, "pop3": Pop3}
SERVICES = [*GOOGLE, *MAIL, "yuque"]
OURS = {".desktopsync", ".git", ".yuque"}
CONFIG = """
sync: {batch_size: 3}
retry: {first_delay_s: 0.01, task_delay_s: 0.01}
services:
""" + "".join(f"  {s}: {{page_size: 4, user_units_per_minute: null}}\n" for s in SERVICES)


class Account:
    def __init__(self, client, status, backend, cut):
        self.client, self.folder, self.cut = client, Path(status.folder), cut
        self.backend, self.keys = backend, [backend.add() for _ in range(10)]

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


@pytest.fixture(params=SERVICES)
def account(request, profile, tmp_path):
    service, client = request.param, Client(profile)
    profile.create()
    profile.config_file.write_text(CONFIG)
    with contextlib.ExitStack() as stack:
        stack.enter_context(Host(profile, vault=MemoryVault(), scheduling=False))
        if service in GOOGLE:
            google = stack.enter_context(GoogleSimulator(limits=Limits(units_per_minute=10**9)))
            google.add_user(ADDRESS)
            secrets = google.write_client_file(tmp_path / "client.json")
            sign_in = client.begin_add_google(
                "mine", client_secrets=secrets, services=[service], api_url=google.url
            )
            google.approve(sign_in.url, ADDRESS)
            status, backend = client.finish_sign_in(sign_in), GOOGLE[service](google, ADDRESS)

            def cut(after):
                calls = itertools.count()
                google.observer = lambda *_: next(calls) == after and google.inject(Wire.CUT)
        elif service == "yuque":
            yuque = stack.enter_context(YuqueSimulator())
            backend = Yuque(yuque)
            status = client.add_yuque("mine", yuque.add_user(LOGIN), host=yuque.url)

            def cut(after):
                calls = itertools.count()
                yuque.before = lambda *_: next(calls) == 4 * after and yuque.inject(Wire.CUT)
        else:
            server = request.getfixturevalue("dovecot")
            backend = MAIL[service](server)
            link = stack.enter_context(Proxy(getattr(server, f"{service}s")))
            status = getattr(client, f"add_{service}")(
                "mine",
                user=backend.user,
                host=HOST,
                port=link.port,
                ca_file=server.ca_file,
                password=PASSWORD,
            )

            def cut(after):
                link.cut_after(2500 + 700 * after)

        yield Account(client, status, backend, cut)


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
    account.cut(after)
    account.sync()
    assert not (account.folder / "Removed").exists()

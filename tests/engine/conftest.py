import threading
from collections import defaultdict

import pytest
from msgspec.structs import replace

from desktopsync.auth.vault import MemoryVault
from desktopsync.connectors.imap.settings import ImapAccount
from desktopsync.core.settings import Settings, Sync
from desktopsync.core.tasks import State
from desktopsync.engine.dependencies import Dependencies
from desktopsync.engine.engine import Engine
from desktopsync.net.quota import Governor
from desktopsync.state.journal import Journal
from tests.engine.fake import Service, held
from tests.support import FastClock, eventually


class World:
    """A real engine, journal and disk, with a service in memory for each account."""

    def __init__(self, root):
        self.root, self.clock = root, FastClock()
        self.services = defaultdict(lambda: Service(INBOX=3))
        self.accounts = {n: ImapAccount(user=n, host="example.com") for n in "abcdefgh"}
        self.settings = Settings(sync=Sync(checkpoint_s=0.02, slice_s=3600), accounts=self.accounts)
        self.start()

    def start(self, scheduling=True):
        self.journal = Journal(self.root / "journal.db")
        governor = Governor(lambda: self.settings, self.journal, self.clock)
        parts = Dependencies(
            lambda: self.settings, self.journal, MemoryVault(), governor, self.clock
        )
        self.engine = Engine(replace(parts, connect=self._connect), scheduling=scheduling)
        self.state = self.engine.state
        self.engine.start()

    def stop(self):
        self.engine.stop()
        self.journal.close()

    def restart(self, **options):
        self.stop()
        self.start(**options)

    def set(self, section, **values):
        changed = replace(getattr(self.settings, section), **values)
        self.settings = replace(self.settings, **{section: changed})
        self.engine.reconfigure()

    def advance(self, seconds):
        self.clock.advance(seconds)
        with self.state.lock:
            self.state.lock.notify_all()

    def sync(self, name, **options):
        return self.engine.sync(name, **options)[0].id

    def task(self, id):
        with self.state.lock:
            tasks = [task.status for task in self.state.tasks.values()] + list(self.state.history)
        return next(task for task in tasks if task.id == id)

    def reaches(self, id, state=State.COMPLETED):
        return eventually(lambda: (task := self.task(id)).state is state and task)

    def status(self, name):
        with self.state.lock:
            return self.engine.reports.status(self.state.account(name))

    def stats(self):
        with self.state.lock:
            return self.engine.reports.overview().stats

    def is_exact(self, name):
        return held(self.root / "DesktopSync" / name / "Mail") == self.services[name].truth()

    def stall(self, name, after=0):
        """Its download hangs after so many items, until the result is set or we disconnect."""
        service, go = self.services[name], threading.Event()

        def before(call, _):
            closed = service.closed
            if call == "fetch" and service.fetched.total() >= after:
                while not go.wait(0.005) and service.closed == closed:
                    pass

        service.before = before
        return go

    def _connect(self, name, account, secret, meter, service):
        self.services[account.user].meter = meter
        return self.services[account.user]


@pytest.fixture
def world(tmp_path):
    world = World(tmp_path)
    yield world
    world.stop()

from pathlib import Path

import pytest

from desktopsync.auth.vault import MemoryVault
from desktopsync.core.tasks import State
from desktopsync.daemon.host import Host
from desktopsync.ipc.client import Client
from desktopsync.mirror.change_log import ChangeLog
from tests.feeds.parts import Calendar
from tests.rig.httprelay import Relay
from tests.support import FastClock, finished

CONFIG = """
sync: {settle_s: 0.01}
retry: {first_delay_s: 0.01, task_delay_s: 0.01}
services:
  ical: {page_size: 7, largest_bytes: 1000000}
"""


@pytest.fixture
def relay():
    with Relay(tls=False) as relay:
        yield relay


@pytest.fixture
def calendar(relay):
    calendar = Calendar(relay)
    calendar.add("Dentist", "Concert", "Picnic")
    return calendar


@pytest.fixture
def clock():
    return FastClock()


@pytest.fixture
def host(profile, clock):
    profile.create()
    profile.config_file.write_text(CONFIG)
    with Host(profile, vault=MemoryVault(), clock=clock, scheduling=False) as host:
        yield host


@pytest.fixture
def client(profile, host):
    return Client(profile)


class Copy:
    def __init__(self, client, url, **options):
        self._client = client
        self.root = Path(client.add_ical("Planted", url, **options).folder)

    def attempt(self, **options):
        return finished(self._client, self._client.sync(**options))

    def sync(self, **options):
        task = self.attempt(**options)
        assert (task.state, task.error) == (State.COMPLETED, None)
        return task

    def titles(self, top="Calendar"):
        return sorted(path.stem[11:] for path in self.root.glob(f"{top}/*/*.ics"))

    def text(self, title):
        (path,) = self.root.glob(f"Calendar/*/*{title}.ics")
        return path.read_text()

    def files(self):
        paths = self.root.rglob("*.ics")
        return {path: (path.stat().st_ino, path.read_bytes()) for path in paths}

    def log(self):
        return [line.kind for _, _, line in ChangeLog(self.root, "ical").forwards()]


@pytest.fixture
def copy(client, calendar):
    copy = Copy(client, calendar.url)
    copy.sync()
    return copy

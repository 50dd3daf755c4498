import pytest

from desktopsync.auth.vault import MemoryVault
from desktopsync.daemon.host import Host
from desktopsync.ipc.client import Client
from tests.rig import cyrus, dav, new_dav, radicale, server_name, xandikos  # noqa: F401
from tests.support import FastClock

CONFIG = """
sync: {settle_s: 0.01}
retry: {first_delay_s: 0.01, task_delay_s: 0.01}
"""


@pytest.fixture
def clock():
    return FastClock()


@pytest.fixture
def client(profile, clock):
    profile.create()
    profile.config_file.write_text(CONFIG)
    with Host(profile, vault=MemoryVault(), clock=clock, scheduling=False):
        yield Client(profile)

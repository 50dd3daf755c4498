import pytest

from desktopsync.auth.vault import MemoryVault
from desktopsync.daemon.host import Host
from desktopsync.ipc.client import Client
from tests.rig import courier, cyrus, dovecot, mailutils  # noqa: F401
from tests.support import FastClock

CONFIG = """
sync: {poll_s: 3600}
services:
  gmail: {user_units_per_minute: null, page_size: 4}
  drive: {page_size: 4}
  contacts: {user_units_per_minute: null}
"""


@pytest.fixture
def clock():
    """The probe's pauses pass quickly."""
    return FastClock(40)


@pytest.fixture
def client(profile, clock):
    profile.create()
    profile.config_file.write_text(CONFIG)
    with Host(profile, vault=MemoryVault(), clock=clock, scheduling=False):
        yield Client(profile)

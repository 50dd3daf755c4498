import contextlib

import pytest

from desktopsync.auth.vault import MemoryVault
from desktopsync.daemon.host import Host
from desktopsync.ipc.client import Client
from tests.conformance.backend import backend_of
from tests.rig import courier, cyrus, dav, dovecot, new_dav, radicale, xandikos  # noqa: F401

CONFIG = """
sync: {batch_size: 3, settle_s: 0.01}
retry: {first_delay_s: 0.01, task_delay_s: 0.01}
services:
  %s: {page_size: 4, user_units_per_minute: null}
"""


@pytest.fixture
def backend(request, service, server_name):
    with contextlib.ExitStack() as stack:
        yield backend_of(service)(request, stack)


@pytest.fixture
def client(profile, service, backend):
    profile.create()
    profile.config_file.write_text(CONFIG % service)
    with Host(profile, vault=MemoryVault(), clock=backend.clock, scheduling=False):
        yield Client(profile)

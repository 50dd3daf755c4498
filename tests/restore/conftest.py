import contextlib
import json

import pytest

from desktopsync.auth.vault import MemoryVault
from desktopsync.config.profile import Profile
from desktopsync.daemon.host import Host
from desktopsync.demo.google import GoogleSimulator, Limits
from desktopsync.ipc.client import Client
from tests.google.parts import UNPACED
from tests.imap.conftest import connect  # noqa: F401
from tests.restore.parts import NEW, OLD, Computer
from tests.rig import cyrus, dav, dovecot, mailutils, new_dav, radicale, server_name, xandikos  # noqa: F401
from tests.support import FastClock


@pytest.fixture
def google():
    with GoogleSimulator(FastClock(20), Limits(units_per_minute=10**9)) as simulator:
        simulator.add_user(OLD)
        simulator.add_user(NEW)
        yield simulator


@pytest.fixture
def computer(tmp_path):
    """Starts an engine with a profile of its own."""
    with contextlib.ExitStack() as stack:

        def start(name="one", clock=None, **limits):
            profile = Profile.at(tmp_path / name / "profile")
            profile.create()
            services = dict.fromkeys(("gmail", "calendar", "contacts", "drive"), UNPACED | limits)
            services |= {"calendar": UNPACED, "contacts": UNPACED}
            settings = {"retry": {"first_delay_s": 0.01}, "services": services}
            profile.config_file.write_text(json.dumps(settings))
            host = Host(profile, vault=MemoryVault(), scheduling=False, clock=clock or FastClock())
            stack.enter_context(host)
            return Computer(Client(profile), tmp_path / name)

        yield start

"""Real servers for tests. Import their fixtures where they are needed."""

import contextlib
import os
import tempfile
from pathlib import Path

import pytest

from tests.rig.davservers import Radicale, Xandikos
from tests.rig.davuser import DavUser
from tests.rig.mailrig import DOVECOT, Server
from tests.rig.mailrig import PASSWORD as PASSWORD
from tests.rig.otherservers import Courier, Cyrus, Mailutils

DAV_SERVERS = "radicale", "xandikos", "cyrus"
on_every_dav_server = pytest.mark.parametrize("server_name", DAV_SERVERS)


@contextlib.contextmanager
def _server_folder(name, within=None):
    # Not under tmp_path: root's mail belongs to `nobody`, who must be able to reach it.
    with tempfile.TemporaryDirectory(prefix=f"{name}-", dir=within) as folder:
        Path(folder).chmod(0o755)
        yield Path(folder)


def _memory():
    """A folder in memory, if there is a roomy one: Cyrus flushes several times for each item."""
    with contextlib.suppress(OSError):
        disk = os.statvfs("/dev/shm")
        if disk.f_bavail * disk.f_frsize > 2**31 and not disk.f_flag & os.ST_NOEXEC:
            return "/dev/shm"
    return None


@contextlib.contextmanager
def running_dovecot(**options):
    """Takes the options of `Server.start`."""
    if not DOVECOT:
        pytest.skip("needs Dovecot")
    with _server_folder("dovecot") as folder, Server.start(folder, **options) as server:
        yield server


@contextlib.contextmanager
def running(kind):
    if not kind.files().exists():
        pytest.skip(f"needs {kind.name}: run packaging/run tests")
    with _server_folder(kind.name, _memory()) as folder, kind(folder) as server:
        yield server


def _shared(kind):
    """The fixture of a shared server. Its `new_user()` gives a test a mailbox of its own."""

    @pytest.fixture(scope="session", name=kind.name)
    def fixture():
        with running(kind) as server:
            yield server

    return fixture


cyrus, courier, mailutils = map(_shared, (Cyrus, Courier, Mailutils))
radicale, xandikos = map(_shared, (Radicale, Xandikos))


@pytest.fixture
def server_name():
    """For the tests that do not choose."""
    return "cyrus"


@pytest.fixture
def new_dav(request, server_name):
    with contextlib.ExitStack() as stack:
        yield lambda name=server_name: stack.enter_context(DavUser(request.getfixturevalue(name)))


@pytest.fixture
def dav(new_dav):
    return new_dav()


@pytest.fixture(scope="session")
def dovecot():
    """A shared server. `dovecot.mailbox(...)` gives a test a user of its own."""
    with running_dovecot() as server:
        yield server

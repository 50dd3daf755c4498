"""Real servers for tests. Import their fixtures where they are needed."""

import contextlib
import tempfile
from pathlib import Path

import pytest

from tests.rig.mailrig import DOVECOT, Server
from tests.rig.otherservers import Courier, Cyrus, Mailutils
from tests.rig.unpacked import top_of


@contextlib.contextmanager
def _server_folder(name):
    # Not under tmp_path: root's mail belongs to `nobody`, who must be able to reach it.
    with tempfile.TemporaryDirectory(prefix=f"{name}-") as folder:
        Path(folder).chmod(0o755)
        yield Path(folder)


@contextlib.contextmanager
def running_dovecot(**options):
    """Takes the options of `Server.start`."""
    if not DOVECOT:
        pytest.skip("needs Dovecot")
    with _server_folder("dovecot") as folder, Server.start(folder, **options) as server:
        yield server


def _shared(kind):
    """The fixture of a shared server. Its `new_user()` gives a test a mailbox of its own."""

    @pytest.fixture(scope="session", name=kind.name)
    def fixture():
        if not top_of(kind.name).exists():
            pytest.skip(f"needs {kind.name}: run tests/rig/unpacked.py")
        with _server_folder(kind.name) as folder, kind(folder) as server:
            yield server

    return fixture


cyrus, courier, mailutils = map(_shared, (Cyrus, Courier, Mailutils))


@pytest.fixture(scope="session")
def dovecot():
    """A shared server. `dovecot.mailbox(...)` gives a test a user of its own."""
    with running_dovecot() as server:
        yield server

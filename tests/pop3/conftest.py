import pytest

from desktopsync.connectors.pop3.settings import Pop3, Pop3Account
from desktopsync.connectors.pop3.source import Pop3Source
from desktopsync.core.settings import Services, Settings
from tests.imap.conftest import any_name_is_loopback, certificate, script, start  # noqa: F401
from tests.pop3.scripted import ScriptedPop3
from tests.rig import courier, cyrus, dovecot, mailutils  # noqa: F401
from tests.rig.mailrig import HOST, PASSWORD
from tests.support import make_meter


@pytest.fixture
def server(script):  # noqa: F811
    return script(kind=ScriptedPop3)


@pytest.fixture
def connect():
    """Makes a source. Other arguments go to the account."""
    sources = []

    def make(server, *, secret=lambda: PASSWORD, limits=None, clock=None, **account):
        usual = {"user": "user", "host": HOST, "ca_file": str(server.ca_file)}
        account = usual | {"port": getattr(server, "port", None)} | account
        meter = make_meter("pop3", Settings(services=Services(pop3=Pop3(**limits or {}))), clock)
        sources.append(Pop3Source(Pop3Account(**account), secret, meter))
        return sources[-1]

    yield make
    for source in sources:
        source.close()

import contextlib
import socket

import pytest

from desktopsync.auth.vault import MemoryVault
from desktopsync.connectors.imap.settings import Imap, ImapAccount
from desktopsync.connectors.imap.source import ImapSource
from desktopsync.connectors.imap.wire import Wire
from desktopsync.core.clock import Clock
from desktopsync.core.settings import Services, Settings
from desktopsync.daemon.host import Host
from desktopsync.ipc.client import Client
from tests.imap.helpers import Tap, configure
from tests.imap.relay import EXCHANGE, Relay
from tests.imap.relayed import Account
from tests.imap.scripted import Scripted, make_certificate
from tests.rig import courier, cyrus, dovecot, mailutils, running_dovecot  # noqa: F401
from tests.rig.mailrig import HOST, PASSWORD
from tests.support import make_meter


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    return make_certificate(tmp_path_factory.mktemp("certificate"))


@pytest.fixture
def script(certificate):
    """Starts scripted servers."""
    servers = []

    def start(certificate=certificate, kind=Scripted, **options):
        servers.append(kind(certificate, **options))
        return servers[-1]

    yield start
    for server in servers:
        server.close()


@pytest.fixture
def server(script):
    return script()


@pytest.fixture
def any_name_is_loopback(monkeypatch):
    """Lets a scripted server go by a provider's name."""
    resolve = socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", lambda _, *rest: resolve(HOST, *rest))


@pytest.fixture(scope="session")
def bare_dovecot():
    with running_dovecot(offers="IMAP4rev1") as server:
        yield server


@pytest.fixture(scope="session")
def condstore_dovecot():
    """No QRESYNC or LIST-STATUS, and two connections for each user."""
    with running_dovecot(offers="IMAP4rev1 CONDSTORE UNSELECT", connections=2) as server:
        yield server


@pytest.fixture(scope="session")
def uidplus_dovecot():
    """No MOVE, and every folder is under INBOX."""
    with running_dovecot(offers="IMAP4rev1 UIDPLUS LITERAL- NAMESPACE", prefix="INBOX.") as server:
        yield server


@pytest.fixture
def tap(monkeypatch):
    """Hears what every IMAP connection sends."""
    tap, send, readline = Tap(), Wire.send, Wire.readline
    monkeypatch.setattr(Wire, "send", lambda wire, data: send(wire, tap.hear(wire, data)))
    monkeypatch.setattr(Wire, "readline", lambda wire: tap.deliver(wire, readline(wire)))
    return tap


@pytest.fixture
def start(profile):
    """Starts an engine. Takes the arguments of `configure`, and gives its client and the copy."""
    with contextlib.ExitStack() as stack:

        def start(*where, scheduling=False, clock=None, **options):
            copy = configure(profile, *where, **options)
            clock = clock or Clock()
            stack.enter_context(
                Host(profile, vault=MemoryVault(), scheduling=scheduling, clock=clock)
            )
            return Client(profile), copy

        yield start


@pytest.fixture
def connect():
    """Makes a source for either kind of server. Other arguments go to the account."""
    sources = []

    def make(server, user="user", *, secret=lambda: PASSWORD, limits=None, clock=None, **account):
        port = server.imaps if hasattr(server, "imaps") else server.port
        account = {"host": HOST, "port": port, "ca_file": str(server.ca_file)} | account
        settings = Settings(services=Services(imap=Imap(**limits or {})))
        meter = make_meter("imap", settings, clock)
        source = ImapSource(ImapAccount(user=user, **account), secret, meter)
        source.meter = meter
        sources.append(source)
        return source

    yield make
    for source in sources:
        source.close()


@pytest.fixture(scope="session")
def exchange():
    with running_dovecot(offers=EXCHANGE) as server:
        yield server


@pytest.fixture
def relay():
    with contextlib.ExitStack() as stack:
        yield lambda server: stack.enter_context(contextlib.closing(Relay(server)))


@pytest.fixture
def relayed(relay, connect, tmp_path):
    def make(server, user, **options):
        link = relay(server)
        made = Account(tmp_path / "copy", connect(link, user, **options))
        made.link = link
        return made

    return make

"""Fixtures that the tests of the engine, the command line and the window share."""

import pytest

from desktopsync.auth.vault import MemoryVault
from desktopsync.config import built_in
from desktopsync.config.file import put
from desktopsync.core.errors import KeyringUnavailable
from desktopsync.daemon.host import Host
from desktopsync.ipc.client import Client
from tests.providers.internet import DATABASE, Internet
from tests.providers.microsoft import CLIENT_ID, Microsoft
from tests.rig import running_dovecot
from tests.support import FastClock


class LockableVault(MemoryVault):
    """As with the real keyring, what it has read stays readable while it is locked."""

    locked = False

    @property
    def saved(self):
        return list(self._secrets.values())

    def get(self, account_id):
        return super().get(account_id) or self._check()

    def set(self, account_id, secret):
        self._check()
        super().set(account_id, secret)

    def delete(self, account_id):
        self._check()
        super().delete(account_id)

    def _check(self):
        if self.locked:
            raise KeyringUnavailable("The keyring is locked.", remedy="Unlock it.")


@pytest.fixture
def vault():
    return LockableVault()


@pytest.fixture
def clock():
    return FastClock()


@pytest.fixture
def client(profile, vault, clock):
    """Of an engine in this process, where nothing but loopback can be reached."""
    with Host(profile, vault=vault, clock=clock, scheduling=False):
        yield Client(profile)


@pytest.fixture
def internet(profile, tmp_path, monkeypatch):
    internet = Internet(tmp_path)
    for name in "https_proxy", "http_proxy", "HTTPS_PROXY", "HTTP_PROXY":
        monkeypatch.setenv(name, f"http://127.0.0.1:{internet.web.port}")
    for name in "no_proxy", "NO_PROXY":
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(internet.ca_file))
    places = {"database": DATABASE, "dns_server": "127.0.0.1", "dns_port": internet.dns_port}
    put(profile.config_file, ("look_up",), places)
    yield internet
    internet.stop()


@pytest.fixture
def bundled_clients(google, tmp_path, monkeypatch):
    """As in a bundle that was built with the clients of `google` and `microsoft`."""
    (folder := tmp_path / "clients").mkdir()
    google.write_client_file(folder / built_in.GOOGLE_FILE)
    (folder / built_in.MICROSOFT_FILE).write_text(CLIENT_ID)
    monkeypatch.setenv("DESKTOPSYNC_CLIENTS", str(folder))


@pytest.fixture(scope="session")
def microsoft_and_exchange():
    microsoft = Microsoft()
    with running_dovecot(introspection=microsoft.introspection) as server:
        yield microsoft, server
    microsoft.stop()


@pytest.fixture
def microsoft(microsoft_and_exchange):
    microsoft = microsoft_and_exchange[0]
    microsoft.refreshes, microsoft.before_answering = 0, lambda: None
    microsoft.refresh_tokens.clear()
    microsoft.scopes.clear()
    return microsoft


@pytest.fixture
def exchange(microsoft_and_exchange):
    """A Dovecot that takes only the tokens of `microsoft`, each for its own user."""
    return microsoft_and_exchange[1]

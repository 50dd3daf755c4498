import pytest

from desktopsync.auth.vault import MemoryVault
from desktopsync.daemon.host import Host
from desktopsync.ipc.client import Client


@pytest.fixture
def vault():
    return MemoryVault()


@pytest.fixture
def client(profile, vault, key):
    with Host(profile, vault=vault, scheduling=False):
        yield Client(profile)


@pytest.fixture
def key(google, profile, tmp_path):
    """Of a workspace with three users, who have one message each."""
    profile.create()
    profile.config_file.write_text("services:\n  gmail:\n    user_units_per_minute: 1000000000\n")
    google.limits.units_per_minute = 10**9
    for box in google.workspace.populate(3):
        box.deliver(f"Subject: for {box.address}\r\n\r\nledger\r\n".encode())
    return google.write_key_file(tmp_path / "key.json")


@pytest.fixture
def add(google, key, profile):
    def add(**options):
        if not options.keys() & {"users", "users_file"}:
            options.setdefault("admin", "user0@example.com")
        file = None if "key_command" in options else key
        return Client(profile).add_domain("corp", file, api_url=google.url, **options)

    return add

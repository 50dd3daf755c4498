import socket

import pytest

from desktopsync.connectors.google.auth.login import read_client_file
from desktopsync.demo.google import GoogleSimulator, Limits
from tests.google.parts import ADDRESS, Reader, account_at, sign_in
from tests.support import FastClock


@pytest.fixture
def google():
    with GoogleSimulator(FastClock(), Limits(units_per_minute=10**9)) as simulator:
        simulator.add_user(ADDRESS)
        yield simulator


@pytest.fixture
def box(google):
    return google.mailboxes[ADDRESS]


@pytest.fixture
def client_file(google, tmp_path):
    return google.write_client_file(tmp_path / "client.json")


@pytest.fixture
def client(client_file):
    return read_client_file(client_file)


@pytest.fixture
def secret(google, client):
    return sign_in(google, client)


@pytest.fixture
def connect(google, client, secret):
    readers = []

    def connect(api_url=google.url, get_secret=lambda: secret, **limits):
        readers.append(Reader(account_at(api_url, client), get_secret, google.clock, **limits))
        return readers[-1]

    yield connect
    for reader in readers:
        reader.source.close()


@pytest.fixture
def reader(connect):
    return connect()


@pytest.fixture
def writer(google, client, connect):
    secret = sign_in(google, client, two_way=["gmail"])
    return connect(get_secret=lambda: secret)


@pytest.fixture
def dead_url():
    """A port that is ours, and on which nothing listens."""
    with socket.socket() as sock:
        sock.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{sock.getsockname()[1]}"

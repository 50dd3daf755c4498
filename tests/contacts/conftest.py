import pytest

from desktopsync.connectors.google.auth.login import BrowserSignIn, read_client_file
from tests.contacts.parts import Copy
from tests.google.parts import ADDRESS, account_at


@pytest.fixture
def book(google):
    return google.people.books[ADDRESS]


@pytest.fixture
def connect(google, tmp_path):
    client, copies = read_client_file(google.write_client_file(tmp_path / "client.json")), []

    def connect(service="contacts", two_way=(), **limits):
        flow = BrowserSignIn(client, [service], two_way=two_way, clock=google.clock)
        google.approve(flow.url, ADDRESS)
        copies.append(Copy(account_at(google.url, client), flow.wait(), google.clock, **limits))
        return copies[-1]

    yield connect
    for copy in copies:
        copy.source.close()


@pytest.fixture
def copy(connect):
    return connect()


@pytest.fixture
def writer(google, connect):
    google.people.limits.units_per_minute = 10_000
    return connect(two_way=["contacts"])

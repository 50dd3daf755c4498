import base64
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from desktopsync.auth.vault import MemoryVault
from desktopsync.core.clock import Clock
from desktopsync.core.errors import BadInput, Transient
from desktopsync.core.limits import Limits
from desktopsync.core.tasks import State
from desktopsync.daemon.host import Host
from desktopsync.demo.server import Reply, Server
from desktopsync.ipc.client import Client
from desktopsync.net import bandwidth
from desktopsync.net.http import Http
from desktopsync.net.quota import Meter
from tests.support import add_imap, eventually, finished


class Time:
    """Passes only when the limit waits."""

    passed_s = 0.0

    def monotonic(self):
        return 100 + self.passed_s

    def sleep(self, seconds):
        self.passed_s += max(seconds, 1e-6)


@pytest.fixture(autouse=True)
def lifted():
    yield
    bandwidth.limit(None)


@pytest.fixture
def server():
    server = Server(lambda _: Reply(200, bytes(1_000_000)), Clock())
    yield server
    server.stop()


@pytest.fixture
def clock(monkeypatch):
    clock = Time()
    monkeypatch.setattr(bandwidth, "time", clock)
    monkeypatch.setattr("desktopsync.net.http.time", clock)
    return clock


def test_both_ways_are_limited_and_the_wait_is_not_held_against_the_server(server, clock):
    bandwidth.limit(10_000)
    reply = Http(lambda: Limits(timeout_s=20)).send("POST", server.url, {}, bytes(500_000))
    assert (len(reply.body), round(clock.passed_s)) == (1_000_000, 150)
    assert reply.first_byte_s == pytest.approx(0, abs=1e-6)


def test_nothing_waits_without_a_limit(server, clock):
    assert len(Http(Limits).send("POST", server.url, {}, bytes(500_000)).body) == 1_000_000
    assert clock.passed_s == 0


def test_a_transfer_under_way_can_be_halted_or_set_free(server):
    bandwidth.limit(100)  # hours for either
    halted, freed = Http(Limits), Http(Limits)
    with ThreadPoolExecutor() as pool:
        calls = [pool.submit(http.send, "GET", server.url, {}) for http in (halted, freed)]
        eventually(lambda: len(server.connections) == 2)
        halted.close()
        assert type(calls[0].exception(20)) is Transient
        assert not calls[1].done()
        bandwidth.limit(None)
        assert len(calls[1].result(20).body) == 1_000_000


def test_the_setting_limits_mail_without_a_timeout_or_a_slower_pace(
    profile, dovecot, clock, monkeypatch
):
    failures = []
    monkeypatch.setattr(Meter, "failed", lambda meter: failures.append(meter))
    user, large = dovecot.mailbox(2), base64.encodebytes(os.urandom(300_000))
    with dovecot.connect(user) as imap:
        imap.append("INBOX", None, None, b"Subject: Large\n\n" + large)
    with Host(profile, vault=MemoryVault(), scheduling=False):
        client = Client(profile)
        add_imap(client, "work", dovecot, user)
        with pytest.raises(BadInput, match="10000"):
            client.put_setting(("network", "bytes_per_second"), 5)
        client.put_setting(("network", "bytes_per_second"), 10_000)
        client.put_setting(("services", "imap", "connections"), 1)
        client.put_setting(("services", "imap", "timeout_s"), 1)
        task = finished(client, client.sync())
        assert (task.state, task.done, failures) == (State.COMPLETED, 3, [])
        assert client.accounts()[0].pace == 1
    assert clock.passed_s > 10, "longer than any one answer may take"

"""Names that end in .invalid reach a server only through these proxies."""

import base64
import os
import select
import socket
import socketserver
import threading
import traceback
from contextlib import closing, suppress

import pytest

from desktopsync.auth.vault import MemoryVault
from desktopsync.connectors.mail import pool, transport
from desktopsync.core.clock import Clock
from desktopsync.core.errors import SyncError, Unreachable
from desktopsync.core.limits import Limits
from desktopsync.daemon.host import Host
from desktopsync.demo.server import Reply, Server
from desktopsync.ipc.client import Client
from desktopsync.net.http import Http
from desktopsync.net.proxy import proxy_for
from tests.rig.mailrig import PASSWORD
from tests.support import add_imap, finished

LOGIN, WRITTEN = b"me:hush/hush", "me:hush%2Fhush"


class Tunnel(socketserver.StreamRequestHandler):
    """SOCKS5 or HTTP CONNECT, with a login. Every name leads to loopback."""

    def handle(self):
        socks = self.rfile.peek(1)[:1] == b"\5"
        if not (target := self.socks() if socks else self.connect()):
            return
        self.server.asked.add(target[0].decode())
        with socket.create_connection(("127.0.0.1", int(target[1]))) as far, suppress(OSError):
            # A greeting travels in one packet with the proxy's answer.
            greeting = far.recv(4096) if int(target[1]) in self.server.greeting_ports else b""
            yes = b"\5\0\0\1" + bytes(6) if socks else b"HTTP/1.1 200 OK\r\n\r\n"
            self.wfile.write(yes + greeting)
            other = {far: self.request, self.request: far}
            while data := (ready := select.select(list(other), [], [])[0][0]).recv(1 << 16):
                other[ready].sendall(data)

    def field(self):
        return self.rfile.read(self.rfile.read(1)[0])

    def socks(self):
        self.rfile.read(1), self.field(), self.wfile.write(b"\5\2"), self.rfile.read(1)
        known = self.field() + b":" + self.field() == LOGIN
        self.wfile.write(b"\1\0" if known else b"\1\1")
        if known and self.rfile.read(4) == b"\5\1\0\3":
            return self.field(), int.from_bytes(self.rfile.read(2))
        return None

    def connect(self):
        head = b"".join(iter(self.rfile.readline, b"\r\n"))
        if base64.b64encode(LOGIN) in head:
            return head.split()[1].split(b":")
        self.wfile.write(b"HTTP/1.1 407 Who?\r\n\r\n")
        return None


@pytest.fixture(autouse=True)
def no_other_proxy(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture
def proxy():
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Tunnel) as server:
        server.daemon_threads, server.asked, server.greeting_ports = True, set(), ()
        server.at = f"127.0.0.1:{server.server_address[1]}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def client(profile):
    with Host(profile, vault=MemoryVault(), scheduling=False):
        yield Client(profile)


def get(url):
    with closing(Http(Limits)) as http:
        return http.send("GET", url, {})


@pytest.mark.parametrize("scheme", ["http", "socks5"])
def test_mail_is_copied_through_a_proxy_and_verified(client, proxy, dovecot, monkeypatch, scheme):
    monkeypatch.setenv("all_proxy", f"{scheme}://{WRITTEN}@{proxy.at}")
    proxy.greeting_ports, user = (dovecot.pop3,), dovecot.mailbox(3)
    with pytest.raises(SyncError, match=r"mail\.invalid was made for another host"):
        add_imap(client, "imap", dovecot, user, host="mail.invalid")

    context = transport.tls_context(str(dovecot.ca_file))
    context.check_hostname = False
    monkeypatch.setattr(pool, "tls_context", lambda _: context)
    add_imap(client, "imap", dovecot, user, host="mail.invalid")
    server = {"host": "pop.invalid", "port": dovecot.pop3, "security": "starttls"}
    client.add_pop3("pop", user=user, password=PASSWORD, **server)
    assert [finished(client, client.sync(name)).done for name in ("imap", "pop")] == [3, 3]
    assert proxy.asked == {"mail.invalid", "pop.invalid"}
    assert client.proxies() == dict.fromkeys(["https", "mail"], f"{scheme}://{proxy.at}")


def test_http_goes_through_a_socks_proxy(proxy, monkeypatch):
    monkeypatch.setenv("all_proxy", f"socks5h://{WRITTEN}@{proxy.at}")
    server = Server(lambda _: Reply(200, b"hi"), Clock())
    try:
        assert get(server.url.replace("127.0.0.1", "web.invalid")).body == b"hi"
    finally:
        server.stop()
    assert proxy.asked == {"web.invalid"}


@pytest.mark.parametrize("scheme", ["http", "socks5"])
@pytest.mark.parametrize("trouble", ["cannot be reached", "would not connect to mail.invalid"])
def test_a_failing_proxy_is_named_without_its_password(client, proxy, monkeypatch, scheme, trouble):
    monkeypatch.setenv("https_proxy", f"{scheme}://me:hush@{proxy.at}")
    if trouble == "cannot be reached":
        proxy.shutdown(), proxy.server_close()
    for attempt in (
        lambda: get("https://mail.invalid/"),
        lambda: client.add_imap("work", user="me", password="x", host="mail.invalid"),
    ):
        with pytest.raises(Unreachable, match=f"The proxy {scheme}://{proxy.at} {trouble}") as said:
            attempt()
        assert "hush" not in "".join(traceback.format_exception(said.value))


@pytest.mark.parametrize("url", ["http://me:12/hush@proxy.invalid", "ftp://me:hush@a", "http://"])
def test_an_unusable_address_is_neither_repeated_nor_passed_by(monkeypatch, url):
    monkeypatch.setenv("https_proxy", url)
    with pytest.raises(SyncError, match="proxy settings cannot be used") as said:
        get("https://web.invalid/")
    assert "hush" not in str(said.value)


def test_loopback_and_the_exceptions_go_direct(monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", "proxy.invalid:3128")
    monkeypatch.setenv("no_proxy", ".example.com, 192.0.2.0/24")
    for host in "LocalHost", "127.0.0.2", "::1", "imap.example.com", "192.0.2.7":
        assert proxy_for("mail", host, 993) is None
    assert str(proxy_for("mail", "imap.example.org", 993)) == "http://proxy.invalid:3128"

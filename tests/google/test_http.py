import socket
import ssl
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from desktopsync.core.clock import Clock
from desktopsync.core.errors import Transient, Unreachable
from desktopsync.core.limits import Limits
from desktopsync.demo.server import Reply, Server
from desktopsync.net.http import Http


@pytest.fixture
def http():
    http = Http(lambda: Limits(timeout_s=600, connect_timeout_s=600))
    yield http
    http.close()


@pytest.fixture
def server():
    """Echoes the Authorization header, with a redirect to itself."""

    def answer(request):
        return Reply(302, request.authorization.encode(), {"Location": "/again"})

    server = Server(answer, Clock())
    yield server
    server.stop()


@pytest.fixture
def listener():
    with socket.create_server(("127.0.0.1", 0)) as sock:
        sock.settimeout(20)
        yield sock


@pytest.fixture
def tls(tmp_path):
    command = "openssl req -x509 -nodes -subj /CN=test -keyout key.pem -out cert.pem -newkey ec"
    command += " -pkeyopt ec_paramgen_curve:P-256"
    command += " -addext subjectAltName=IP:127.0.0.1,DNS:service.invalid"
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "cert.pem", tmp_path / "key.pem")
    return context


def address(listener):
    return f"127.0.0.1:{listener.getsockname()[1]}"


def test_no_redirect_is_followed_and_netrc_replaces_no_token(http, server, tmp_path):
    (tmp_path / ".netrc").write_text("default login someone password something\n")
    reply = http.send("GET", server.url, {"Authorization": "Bearer t"})
    assert (reply.status, reply.body) == (302, b"Bearer t")


def test_connections_are_reused(http, server):
    http.send("GET", server.url, {})
    first = server.connections.copy()
    http.send("GET", server.url, {})
    assert len(first) == 1
    assert server.connections == first


def test_loopback_never_goes_through_a_proxy(http, server, dead_url, monkeypatch):
    monkeypatch.setenv("http_proxy", dead_url)
    monkeypatch.setenv("no_proxy", "")
    assert http.send("GET", server.url, {}).status == 302


def test_other_hosts_go_through_the_proxy_with_tls_verified(
    http, listener, tls, tmp_path, monkeypatch
):
    monkeypatch.setenv("https_proxy", f"http://{address(listener)}")
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "cert.pem"))
    with ThreadPoolExecutor() as pool:
        call = pool.submit(http.send, "GET", "https://service.invalid/", {})
        tunnel, _ = listener.accept()
        assert tunnel.recv(4096).startswith(b"CONNECT service.invalid:443")
        tunnel.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        with tls.wrap_socket(tunnel, server_side=True) as inner:
            inner.recv(4096)
            inner.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nhi")
            assert call.result(20).body == b"hi"


def test_an_untrusted_certificate_is_explained(http, listener, tls):
    with ThreadPoolExecutor() as pool:
        call = pool.submit(http.send, "GET", f"https://{address(listener)}/", {})
        with pytest.raises(OSError, match=r"(?i)unknown.ca|reset|EOF"):
            tls.wrap_socket(listener.accept()[0], server_side=True)
        with pytest.raises(Unreachable, match="not trusted: self-signed"):
            call.result(20)


@pytest.mark.parametrize("stage", ["handshake", "body"])
def test_close_aborts_a_tls_call_at_any_stage(http, listener, tls, tmp_path, monkeypatch, stage):
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "cert.pem"))
    with ThreadPoolExecutor() as pool:
        call = pool.submit(http.send, "GET", f"https://{address(listener)}/", {})
        peer, _ = listener.accept()
        with tls.wrap_socket(peer, server_side=True) if stage == "body" else peer as peer:
            peer.recv(4096)
            if stage == "body":
                peer.sendall(b"HTTP/1.1 200 OK\r\n\r\nonly the end of the connection ends this")
            http.close()
            assert type(call.exception(20)) is Transient


def test_a_slow_but_steady_reply_may_outlast_the_timeout(listener):
    sizes = []
    http = Http(lambda: Limits(timeout_s=1), sizes.append)
    with ThreadPoolExecutor() as pool:
        call = pool.submit(http.send, "GET", f"http://{address(listener)}/", {})
        with listener.accept()[0] as peer:
            peer.recv(4096)
            peer.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            for _ in range(15):
                peer.sendall(b"x" * 10_000)
                threading.Event().wait(0.1)
        assert len(call.result(20).body) == 150_000 < sum(sizes) < 150_100  # with the header

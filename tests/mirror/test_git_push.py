"""Pushes to folders and to servers on the loopback address."""

import base64
import os
import socket
import ssl
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from desktopsync.core.errors import ItemRejected, Transient
from desktopsync.mirror.git import Repository, push
from tests.mirror.git_book import Book, git


@pytest.fixture
def book(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    book = Book(tmp_path / "book")
    book.sync({"a.md": b"a"})
    return book


@pytest.fixture
def remote(tmp_path):
    git(tmp_path, "init", "--bare", "-b", "main", "remote.git")
    return tmp_path / "remote.git"


def script(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o700)


@contextmanager
def https(remote, certificate, key):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if self.headers["Authorization"] != f"Basic {base64.b64encode(b'me:s3cret').decode()}":
                self.wfile.write(b"HTTP/1.0 401 No\r\nWWW-Authenticate: Basic\r\n\r\n")
                return
            path, _, query = self.path.partition("?")
            env = os.environ | {
                "GIT_PROJECT_ROOT": str(remote),
                "GIT_HTTP_EXPORT_ALL": "1",
                "REMOTE_USER": "me",
                "REQUEST_METHOD": self.command,
                "PATH_INFO": path,
                "QUERY_STRING": query,
                "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            }
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            reply = subprocess.check_output(["git", "http-backend"], input=body, env=env)
            head, _, content = reply.partition(b"\r\n\r\n")
            length = b"\r\nContent-Length: %d\r\n\r\n" % len(content)
            self.wfile.write(b"HTTP/1.0 200 OK\r\n" + head + length + content)

        do_POST = do_GET

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"https://127.0.0.1:{server.server_port}/"
        finally:
            server.shutdown()


def test_only_named_branches_go_and_only_when_they_moved_and_no_hook_runs(book, remote):
    book.publish("public", {"b.md": b"b"})
    book.git("branch", "private")
    for hook in ("pre-push", "reference-transaction"):
        script(book.root / ".git/hooks" / hook, "exit 1")
    book.repository.push(str(remote), ["main", "public", "unborn"])
    assert git(remote, "show-ref") == book.git("show-ref", "main", "public")
    remote.rename(remote.with_name("away"))
    Repository(book.root).push(str(remote), ["main", "public"])
    assert book.sync({"a.md": b"2"}) == 1
    with pytest.raises(ItemRejected, match="does not exist"):
        book.repository.push(str(remote), ["main"])


def test_a_push_is_never_forced(book, remote, tmp_path):
    other = Book(tmp_path / "other")
    other.sync({"theirs.md": b""})
    other.repository.push(remote.as_uri(), ["main"])
    with pytest.raises(ItemRejected, match="has commits that the book lacks"):
        book.repository.push(remote.as_uri(), ["main"])
    assert git(remote, "ls-tree", "--name-only", "main") == ["theirs.md"]


def test_a_declined_push_is_tried_again(book, remote):
    script(remote / "hooks/pre-receive", "echo s3cret; exit 1")
    with pytest.raises(ItemRejected, match="declined") as caught:
        book.repository.push(str(remote), ["main"])
    assert "s3cret" not in str(caught.value)
    (remote / "hooks/pre-receive").unlink()
    book.repository.push(str(remote), ["main"])
    assert git(remote, "show-ref") == book.git("show-ref")


def test_an_unfit_address_is_refused_and_not_repeated(book):
    logins = ["https://me:s3cret@", "https://s3cret@", "ssh://me:s3cret@", "me:s3cret@"]
    others = ["origin", "--force", "ext::true", "git://example.com/x", "http://example.com/x", ""]
    for url in [*(f"{login}example.com/x" for login in logins), *others]:
        with pytest.raises(ItemRejected, match="address") as caught:
            book.repository.push(url, [])
        assert "s3cret" not in str(caught.value)
    for url in ["git@example.com:a/b.git", "ssh://git@example.com:22/b", "https://example.com/b"]:
        book.repository.push(url, [])


def test_https_needs_a_trusted_certificate_and_takes_the_helpers_login(book, remote, tmp_path):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    command = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=test"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-out", certificate, "-keyout", key]
    subprocess.run([*command.split(), *names], check=True, capture_output=True)
    with https(remote, certificate, key) as url, pytest.MonkeyPatch.context() as patch:
        patch.delenv("GIT_SSL_CAINFO", raising=False)
        book.git("config", "http.sslVerify", "false")
        with pytest.raises(ItemRejected, match="not trusted"):
            book.repository.push(url, ["main"])
        book.git("config", "http.sslCAInfo", str(certificate))
        script(tmp_path / "ask", f"touch {tmp_path}/asked")
        book.git("config", "core.askPass", str(tmp_path / "ask"))
        with pytest.raises(ItemRejected, match="did not accept your login"):
            book.repository.push(url, ["main"])
        assert not (tmp_path / "asked").exists()
        script(tmp_path / "helper", "echo username=me; echo password=s3cret")
        book.git("config", "credential.helper", str(tmp_path / "helper"))
        book.repository.push(url, ["main"])
    assert git(remote, "show-ref") == book.git("show-ref")


def test_ssh_is_told_to_check_the_host_and_ask_nothing(book, tmp_path, monkeypatch):
    said = "echo Host key verification failed. >&2; exit 255"
    script(tmp_path / "bin/ssh", f'echo "$@" > {tmp_path}/arguments; {said}')
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)
    with pytest.raises(ItemRejected, match="host key"):
        book.repository.push("git@127.0.0.1:book.git", ["main"])
    assert "-o BatchMode=yes -o StrictHostKeyChecking=yes" in (tmp_path / "arguments").read_text()


@pytest.mark.parametrize(("silent_s", "is_due"), [(0.2, False), (1000, True)])
def test_a_push_ends_if_the_server_is_silent_or_its_time_is_up(book, monkeypatch, silent_s, is_due):
    monkeypatch.setattr(push, "SILENT_S", silent_s)
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/book.git"
        with pytest.raises(Transient, match="did not finish"):
            book.repository.push(url, ["main"], lambda: is_due)

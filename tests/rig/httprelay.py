"""An HTTP server on loopback that passes requests on, notes them, and lets a test change them."""

import contextlib
import functools
import http.client
import socket
import ssl
import tempfile
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Self

from requests.structures import CaseInsensitiveDict

from tests.rig import mailrig
from tests.rig.mailrig import HOST

_OF_ONE_HOP = "Connection", "Keep-Alive", "Content-Length", "Transfer-Encoding", "Upgrade"


@dataclass
class Request:
    method: str
    path: str
    """As it was sent: percent-encoded, and with its query."""
    headers: CaseInsensitiveDict = field(default_factory=CaseInsensitiveDict)
    body: bytes = b""
    status: int | None = None
    """Of the reply, once there is one."""


@dataclass
class Reply:
    status: int = 200
    body: bytes | Iterable[bytes] = b""
    """An iterable is sent in chunks."""
    headers: CaseInsensitiveDict = field(default_factory=CaseInsensitiveDict)
    cut_at: int | None = None
    """The connection drops after so many bytes of the body."""

    def __post_init__(self) -> None:
        self.headers = CaseInsensitiveDict(self.headers)


Forward = Callable[[Request], Reply | None]
Switch = Callable[[Request, Forward], Reply | None]
"""With None for a reply, the connection drops."""


def as_headers(keywords: dict[str, str]) -> CaseInsensitiveDict:
    return CaseInsensitiveDict({name.replace("_", "-"): text for name, text in keywords.items()})


def answer(status: int, body: bytes = b"", **headers: str) -> Switch:
    return lambda request, forward: Reply(status, body, as_headers(headers))


def lose_reply(request: Request, forward: Forward) -> None:
    forward(request)


def cut_reply(request: Request, forward: Forward) -> Reply | None:
    reply = forward(request)
    reply.cut_at = len(reply.body) // 2
    return reply if reply.body else None


def exchange(connection: http.client.HTTPConnection, request: Request) -> Reply:
    """Sends the request uncompressed, and closes the connection."""
    headers = _end_to_end(request.headers.items())
    headers["Accept-Encoding"] = "identity"
    with contextlib.closing(connection):
        connection.request(request.method, request.path, request.body or None, dict(headers))
        # Cyrus holds its reply back until the end of the handshake is acknowledged: 40 ms.
        connection.sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
        response = connection.getresponse()
        return Reply(response.status, response.read(), _end_to_end(response.getheaders()))


def _end_to_end(fields: Iterable[tuple[str, str]]) -> CaseInsensitiveDict:
    headers = CaseInsensitiveDict()
    for name, text in fields:
        headers[name] = f"{headers[name]}, {text}" if name in headers else text
    for name in _OF_ONE_HOP:
        headers.pop(name, None)
    return headers


@functools.cache
def _certificates() -> tempfile.TemporaryDirectory:
    folder = tempfile.TemporaryDirectory(prefix="relay-")
    mailrig._make_certificates(Path(folder.name))
    return folder


class Relay:
    """The first of `switches` sees a request first, and `server` sees it last."""

    def __init__(self, server: Forward = lambda _: Reply(404), *, tls: bool = True) -> None:
        self.requests: list[Request] = []
        self.switches: list[Switch] = []
        self._server, self._context = server, None
        keys = Path(_certificates().name)
        self.ca_file = keys / "ca.pem"
        if tls:
            self._context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            self._context.load_cert_chain(keys / "server.pem", keys / "server.key")
        self._listener = socket.create_server((HOST, 0))
        self._open: set[socket.socket] = {self._listener}
        self.port = self._listener.getsockname()[1]
        self.url = f"{'https' if tls else 'http'}://{HOST}:{self.port}/"

    def __enter__(self) -> Self:
        threading.Thread(target=self._accept, name="relay", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        for each in list(self._open):
            with contextlib.suppress(OSError):
                socket.socket.shutdown(each, socket.SHUT_RDWR)
        self._listener.close()

    def once(self, switch: Switch, when: Callable[[Request], object] = lambda _: True) -> None:
        unused = threading.Lock()

        def first(request: Request, forward: Forward) -> Reply | None:
            is_due = not unused.locked() and when(request) and unused.acquire(blocking=False)
            return switch(request, forward) if is_due else forward(request)

        self.switches.insert(0, first)

    def reply_to(self, request: Request) -> Reply | None:
        self.requests.append(request)
        forward = self._pass_on
        for switch in self.switches[::-1]:
            forward = functools.partial(lambda s, f, r: s(r, f), switch, forward)
        if reply := forward(request):
            request.status = reply.status
        return reply

    def _pass_on(self, request: Request) -> Reply | None:
        reply = self._server(request)
        # A server behind the relay does not know that its clients speak TLS.
        plain = f"http://{request.headers.get('Host')}/"
        if self._context and reply and reply.headers.get("Location", "").startswith(plain):
            reply.headers["Location"] = "https" + reply.headers["Location"].removeprefix("http")
        return reply

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                client = self._listener.accept()
                threading.Thread(target=self._serve, args=client, name="relay", daemon=True).start()

    def _serve(self, client: socket.socket, address: tuple[str, int]) -> None:
        with contextlib.suppress(OSError):
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if self._context:
                client = self._context.wrap_socket(client, server_side=True)
            self._open.add(client)
            _Handler(client, address, self)
        self._open.discard(client)
        client.close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def __getattr__(self, name: str) -> Callable[[], None]:
        if name.startswith("do_"):
            return self._relay
        raise AttributeError(name)

    def _relay(self) -> None:
        request = Request(self.command, self.path, _end_to_end(self.headers.items()), self._body())
        if not (reply := self.server.reply_to(request)):
            self.close_connection = True
            return
        self.send_response_only(reply.status)
        for name, text in reply.headers.items():
            self.send_header(name, text)
        is_whole = isinstance(reply.body, bytes)
        if not is_whole:
            self.send_header("Transfer-Encoding", "chunked")
        elif "Content-Length" not in reply.headers:
            self.send_header("Content-Length", str(len(reply.body)))
        self.end_headers()
        if self.command == "HEAD":
            return
        left = reply.cut_at
        for chunk in filter(None, [reply.body] if is_whole else reply.body):
            if sent := chunk[:left]:
                self.wfile.write(sent if is_whole else b"%x\r\n%b\r\n" % (len(sent), sent))
            if left is not None and (left := left - len(chunk)) <= 0:
                break
        if left is not None:
            self.close_connection = True
        elif not is_whole:
            self.wfile.write(b"0\r\n\r\n")

    def _body(self) -> bytes:
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        chunks = []
        while size := int(self.rfile.readline() or b"0", 16):
            chunks.append(self.rfile.read(size + 2)[:-2])
        self.rfile.readline()
        return b"".join(chunks)

    def log_message(self, *_: object) -> None:
        pass

"""The shell of a simulator: an HTTP server on loopback that can be told to misbehave."""

import socket
import sys
import threading
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from email.utils import formatdate
from enum import Enum, auto
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import BaseRequestHandler, ThreadingTCPServer
from typing import Any, Self
from urllib.parse import parse_qs, unquote

import msgspec
from msgspec import Struct

from desktopsync.core.clock import Clock


class Request(Struct, frozen=True):
    method: str
    path: str
    params: dict[str, list[str]]
    """From the query and from a form in the body."""
    authorization: str
    body: bytes = b""
    headers: Mapping[str, str] = {}
    """Their names are in lower case."""

    def get(self, name: str, default: str = "") -> str:
        return self.params.get(name, [default])[0]


class Wire(Enum):
    """How a reply travels."""

    WHOLE = auto()
    CUT = auto()
    """The connection is closed halfway through the body."""
    LOST = auto()
    """The request is carried out, and the connection is closed without a reply."""
    SILENT = auto()
    """Nothing is sent, and the connection stays open."""
    TRICKLE = auto()
    """One byte at a time, twenty a second."""


class Reply(Struct, frozen=True):
    status: int
    body: bytes = b""
    headers: Mapping[str, str] = {}
    wire: Wire = Wire.WHOLE
    chunks: Iterable[bytes] = ()
    """Follow `body`, for what is too large to hold. `headers` must then give the Content-Length."""

    @classmethod
    def json(cls, value: object, status: int = 200) -> Self:
        kind = "application/json; charset=UTF-8"
        return cls(status, msgspec.json.encode(value), {"Content-Type": kind})

    @classmethod
    def html(cls, text: str, status: int = 200) -> Self:
        return cls(status, text.encode(), {"Content-Type": "text/html; charset=utf-8"})


class Refusal(Exception):
    """Ends the handling of a request with this reply."""

    def __init__(self, reply: Reply) -> None:
        self.reply = reply


class LoopbackServer(ThreadingTCPServer):
    """Serves from the moment it is made until `stop`."""

    allow_reuse_address = sys.platform != "win32"  # there it would share a port that is in use
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, handler: type[BaseRequestHandler], port: int = 0) -> None:
        super().__init__(("127.0.0.1", port), handler)
        self.port = self.server_address[1]
        self.stopping = threading.Event()
        self.connections: set[socket.socket] = set()
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def stop(self) -> None:
        self.stopping.set()
        self.shutdown()
        self.server_close()
        for connection in self.connections.copy():
            with suppress(OSError):
                socket.socket.shutdown(connection, socket.SHUT_RDWR)

    def finish_request(self, request: Any, client_address: Any) -> None:
        self.connections.add(request)
        try:
            super().finish_request(request, client_address)
        finally:
            self.connections.discard(request)

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), OSError):  # clients are killed at any moment
            super().handle_error(request, client_address)


class Server(LoopbackServer):
    def __init__(self, answer: Callable[[Request], Reply], clock: Clock, port: int = 0) -> None:
        self.answer = answer
        self.clock = clock
        super().__init__(_Handler, port)
        self.url = f"http://127.0.0.1:{self.port}"


class _Handler(BaseHTTPRequestHandler):
    server: Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        path, _, query = self.path.partition("?")
        body = self._body()
        if self.headers.get_content_type() == "application/x-www-form-urlencoded":
            query += f"&{body.decode('latin-1')}"
        params = parse_qs(query)
        authorization = self.headers.get("Authorization", "")
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(self.command, unquote(path), params, authorization, body, headers)
        self._send(self.server.answer(request))

    do_POST = do_PUT = do_PATCH = do_DELETE = do_GET

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def _body(self) -> bytes:
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self._read(int(self.headers.get("Content-Length", 0)))
        chunks = []
        while chunk := self._read(int(self.rfile.readline() or b"0", 16) + 2)[:-2]:
            chunks.append(chunk)
        return b"".join(chunks)

    def _read(self, size: int) -> bytes:
        if len(data := self.rfile.read(size)) < size:
            raise ConnectionAbortedError
        return data

    def _send(self, reply: Reply) -> None:
        headers = {
            "Date": formatdate(self.server.clock.now(), usegmt=True),
            "Content-Length": len(reply.body),
            **reply.headers,
        }
        lines = [f"HTTP/1.1 {reply.status} {HTTPStatus(reply.status).phrase}"]
        lines += [f"{name}: {value}" for name, value in headers.items()]
        body = reply.body if reply.wire is Wire.WHOLE else b"".join([reply.body, *reply.chunks])
        data = "\r\n".join([*lines, "", ""]).encode() + body
        self.close_connection |= reply.wire is not Wire.WHOLE
        match reply.wire:
            case Wire.WHOLE:
                self.wfile.write(data)
                self.wfile.writelines(reply.chunks)
            case Wire.CUT:
                self.wfile.write(data[: -1 - len(body) // 2])
            case Wire.SILENT:
                self.rfile.read()
            case Wire.TRICKLE:
                for index in range(len(data)):
                    self.wfile.write(data[index : index + 1])
                    self.server.stopping.wait(0.05)

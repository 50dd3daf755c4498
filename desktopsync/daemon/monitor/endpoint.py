"""Serves /metrics and /healthz."""

import os
import socket
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer

from desktopsync.core.errors import SyncError

_PLAIN = "text/plain; charset=utf-8"


class Endpoint(ThreadingTCPServer):
    daemon_threads = True
    allow_reuse_address = sys.platform != "win32"  # where it would share a port that is in use

    def __init__(
        self, bind: str, port: int, metrics: Callable[[], bytes], unwell: Callable[[], str | None]
    ) -> None:
        self.metrics, self.unwell = metrics, unwell
        self.address_family = socket.AF_INET6 if ":" in bind else socket.AF_INET
        try:
            super().__init__((bind, port), _Handler)
        except OSError as error:
            cause = os.strerror(error.errno or 0).lower()
            raise SyncError(
                f"Metrics cannot be served on port {port} of {bind}: {cause}.",
                remedy="Free that port, or choose another with --metrics-port or under metrics in "
                "config.yaml.",
            ) from None
        threading.Thread(target=self.serve_forever, args=[0.2], name="metrics", daemon=True).start()

    def close(self) -> None:
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    server: Endpoint
    timeout = 10

    def handle(self) -> None:
        with suppress(ConnectionError):  # a scraper that gave up
            super().handle()

    def do_GET(self) -> None:
        match self.path.partition("?")[0]:
            case "/metrics":
                self._answer(200, self.server.metrics(), f"{_PLAIN}; version=0.0.4")
            case "/healthz":
                reason = self.server.unwell()
                self._answer(503 if reason else 200, f"{reason or 'ok'}\n".encode())
            case _:
                self._answer(404, b"Try /metrics or /healthz.\n")

    def do_HEAD(self) -> None:
        self.do_GET()

    def log_message(self, format: str, *args: object) -> None:
        """Standard error is the log's."""

    def _answer(self, status: int, body: bytes, kind: str = _PLAIN) -> None:
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

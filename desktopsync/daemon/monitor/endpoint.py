"""Serves /metrics and /healthz."""

import logging
import os
from collections.abc import Callable
from wsgiref.types import StartResponse, WSGIEnvironment

from desktopsync.core.errors import SyncError
from desktopsync.core.messages import msg, term
from desktopsync.net.wsgi import WsgiServer

log = logging.getLogger(__name__)

_PLAIN = "text/plain; charset=utf-8"


class Endpoint:
    def __init__(
        self,
        bind: str,
        port: int,
        metrics: Callable[[], bytes],
        health_error: Callable[[], str | None],
    ) -> None:
        self._metrics = metrics
        self._health_error = health_error
        try:
            self._server = WsgiServer("metrics", self._answer, bind, port, dual_stack=True)
        except OSError as error:
            cause = os.strerror(error.errno or 0).lower()
            raise SyncError(
                msg(
                    "Metrics cannot be served on port {port} of {bind}: {cause}.",
                    port=port,
                    bind=bind,
                    cause=term(cause),
                ),
                remedy=msg(
                    "Free that port, or choose another with --metrics-port or under metrics in "
                    "config.yaml."
                ),
            ) from None

    def close(self) -> None:
        self._server.close()

    def _answer(self, request: WSGIEnvironment, respond: StartResponse) -> list[bytes]:
        method = request["REQUEST_METHOD"]
        try:
            status, kind, body = self._reply(method, request["PATH_INFO"])
        except Exception:
            log.exception("Serving the metrics hit a bug")  # waitress's own log is off
            raise
        respond(status, [("Content-Type", kind), ("Content-Length", str(len(body)))])
        return [] if method == "HEAD" else [body]

    def _reply(self, method: str, path: str) -> tuple[str, str, bytes]:
        if method not in ("GET", "HEAD"):
            return "501 Not Implemented", _PLAIN, b"Use GET.\n"
        if path == "/metrics":
            return "200 OK", f"{_PLAIN}; version=0.0.4", self._metrics()
        if path != "/healthz":
            return "404 Not Found", _PLAIN, b"Try /metrics or /healthz.\n"
        if reason := self._health_error():
            return "503 Service Unavailable", _PLAIN, f"{reason}\n".encode()
        return "200 OK", _PLAIN, b"ok\n"

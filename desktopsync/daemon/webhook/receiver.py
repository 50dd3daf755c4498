"""The HTTP side. Waitress reads all requests in one loop, so a slow one holds up no other."""

import logging
import socket
import threading
from collections import deque
from collections.abc import Callable
from ipaddress import ip_address, ip_network
from typing import Any
from wsgiref.types import StartResponse, WSGIEnvironment

from waitress import create_server, wasyncore

from desktopsync.core.settings import Settings, Webhook
from desktopsync.daemon.webhook.address import owner
from desktopsync.daemon.webhook.events import Merger, Poke, changed_book

logging.getLogger("waitress").setLevel(logging.CRITICAL + 1)  # it logs paths, which hold secrets

_MOST_CONNECTIONS = 200
_SILENT_S = 10


class _Ready(deque[Any]):
    """Takes the place of waitress's threads, which spin while they wait for one another."""

    add_task = deque.append


class Receiver:
    """Raises OSError if it cannot listen."""

    def __init__(self, webhook: Webhook, settings: Callable[[], Settings], poke: Poke) -> None:
        self._settings = settings
        self._allowed = [ip_network(each, strict=False) for each in webhook.allow]
        family = socket.AF_INET6 if ":" in webhook.bind else socket.AF_INET
        # Waitress leaves threads and sockets behind when it fails to bind, so try that first.
        socket.create_server((webhook.bind, webhook.port), family=family).close()
        self._channels: dict[int, Any] = {}
        self._ready = _Ready()
        self._server = create_server(
            self._answer,
            map=self._channels,
            host=f"[{webhook.bind}]" if family is socket.AF_INET6 else webhook.bind,
            port=webhook.port,
            _dispatcher=self._ready,  # an answer never waits for anything
            max_request_body_size=webhook.max_body_bytes + 1,
            max_request_header_size=32_000,
            connection_limit=_MOST_CONNECTIONS,
            channel_timeout=_SILENT_S,
            cleanup_interval=1,
            ident="DesktopSync",
        )
        self._merger = Merger(poke)
        self._thread = threading.Thread(target=self._run, name="webhook", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._server.trigger.pull_trigger(lambda: wasyncore.close_all(self._channels))
        self._thread.join()
        self._merger.close()

    def _run(self) -> None:
        while self._channels:
            wasyncore.loop(timeout=1, use_poll=True, map=self._channels, count=1)
            while self._ready and self._channels:
                self._ready.popleft().service()

    def _answer(self, request: WSGIEnvironment, respond: StartResponse) -> list[bytes]:
        respond(self._take(request), [("Content-Length", "0")])
        return []

    def _take(self, request: WSGIEnvironment) -> str:
        if self._allowed:
            sender = ip_address(request["REMOTE_ADDR"])
            if not any(sender in network for network in self._allowed):
                return "403 Forbidden"
        if (name := owner(self._settings(), request["PATH_INFO"])) is None:
            return "404 Not Found"
        if request["REQUEST_METHOD"] != "POST":
            return "405 Method Not Allowed"
        try:
            book = changed_book(request["wsgi.input"].read())
        except ValueError:
            return "400 Bad Request"
        if book:
            self._merger.add(name, book)
        return "200 OK"

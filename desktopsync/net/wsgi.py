"""A small HTTP server. Waitress reads all requests in one loop, so a slow one holds up no other."""

import logging
import socket
import sys
import threading
from collections import deque
from typing import Any
from wsgiref.types import WSGIApplication

from waitress import wasyncore
from waitress.server import TcpWSGIServer

logging.getLogger("waitress").setLevel(logging.CRITICAL + 1)  # it logs paths, which hold secrets

_MOST_CONNECTIONS = 200
_SILENT_S = 10


class _Ready(deque[Any]):
    """Takes the place of waitress's threads, which spin while they wait for one another."""

    add_task = deque.append


class WsgiServer:
    """Raises OSError if it cannot listen. One thread calls `answer`, which must never wait."""

    def __init__(
        self,
        name: str,
        answer: WSGIApplication,
        bind: str,
        port: int,
        *,
        max_body_bytes: int = 0,
        dual_stack: bool = False,
    ) -> None:
        """With `dual_stack`, an IPv6 address takes IPv4 connections too."""
        ipv6 = ":" in bind
        # Waitress leaves threads and sockets behind when it fails to bind, so it is given a socket.
        listener = socket.create_server(
            (bind, port),
            family=socket.AF_INET6 if ipv6 else socket.AF_INET,
            dualstack_ipv6=dual_stack and ipv6 and socket.has_dualstack_ipv6(),
        )
        self._channels: dict[int, Any] = {}
        self._ready = _Ready()
        self._server = TcpWSGIServer(
            answer,
            map=self._channels,
            _sock=listener,
            bind_socket=False,
            host=f"[{bind}]" if ipv6 else bind,
            port=port,
            sockinfo=(listener.family, listener.type, listener.proto, listener.getsockname()),
            dispatcher=self._ready,
            max_request_body_size=max_body_bytes + 1,
            max_request_header_size=32_000,
            outbuf_high_watermark=sys.maxsize,  # above it, the one thread would wait for itself
            outbuf_overflow=sys.maxsize,  # above it, a reply would need room on the disk
            connection_limit=_MOST_CONNECTIONS,
            channel_timeout=_SILENT_S,
            cleanup_interval=1,
            ident="DesktopSync",
        )
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._server.trigger.pull_trigger(lambda: wasyncore.close_all(self._channels))
        self._thread.join()

    def _run(self) -> None:
        while self._channels:
            wasyncore.loop(timeout=1, use_poll=True, map=self._channels, count=1)
            while self._ready and self._channels:
                self._ready.popleft().service()

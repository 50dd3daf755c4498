"""The proxy that the environment or the system's settings name, and tunnels through it."""

import base64
import ipaddress
import os
import socket
import sys
from typing import Any, Literal
from urllib.parse import unquote, urlsplit

from desktopsync.core.errors import SyncError, Unreachable
from desktopsync.core.messages import msg, term

Use = Literal["http", "https", "mail"]

_SETTINGS = {
    "http": ("http", "all", "socks"),
    "https": ("https", "all", "socks"),
    "mail": ("all", "socks", "https"),  # a proxy for the web often allows no other port
}
_USUAL_PORTS = {"http": 80, "https": 443, "socks4": 1080, "socks5": 1080}
_ALIASES = {"socks": "socks5", "socks5h": "socks5", "socks4a": "socks4"}
_LONGEST_LINE = 8192


def is_loopback(host: str | None) -> bool:
    try:
        name = (host or "").lower()
        return name == "localhost" or ipaddress.ip_address(name).is_loopback
    except ValueError:
        return False


class Proxy:
    """`url` may hold a password. Show only what `str` gives."""

    def __init__(self, url: str) -> None:
        try:
            parts = urlsplit(url)
            self.scheme = _ALIASES.get(parts.scheme, parts.scheme)
            usual_port = _USUAL_PORTS[self.scheme]
            self.host, self.port = parts.hostname or "", parts.port or usual_port
            # With a bare / or # in the password, part of it would pass for the host and port.
            sound = self.host.encode("idna") and url.count("@") == parts.netloc.count("@")
        except (ValueError, KeyError):
            sound = False
        if not sound:
            raise SyncError(
                msg("The address in this computer's proxy settings cannot be used."),
                remedy=msg(
                    "Write it as http://host:port or socks5://host:port. Signs in a password must "
                    "be percent-encoded."
                ),
            )
        self.url, self.is_socks = url, self.scheme.startswith("socks")
        self._user, self._password = unquote(parts.username or ""), unquote(parts.password or "")

    def __str__(self) -> str:
        return f"{self.scheme}://{_authority(self.host, self.port)}"

    def tunnel(self, sock: socket.socket, host: str, port: int) -> None:
        """Have `sock`, which is connected to the proxy, lead to `host`. The proxy resolves it."""
        from http.client import HTTPException

        name = host.encode("idna").decode()
        if not name.isprintable() or " " in name:
            raise ValueError("not a host name")
        if self.scheme == "https":
            raise SyncError(
                msg(
                    "Mail cannot go through the proxy {proxy}, which itself needs TLS.", proxy=self
                ),
                remedy=msg(
                    "Name an HTTP or SOCKS5 proxy, or add {host} to the exceptions (no_proxy).",
                    host=host,
                ),
            )
        try:
            (self._socks if self.is_socks else self._connect)(sock, name, port)
        except (OSError, HTTPException) as error:
            raise self.down(error) from None

    def down(self, error: Exception) -> Unreachable:
        cause = getattr(error, "strerror", None) or msg("no usable answer")
        return Unreachable(
            msg("The proxy {proxy} cannot be reached: {cause}.", proxy=self, cause=term(cause)),
            remedy=msg("Start the proxy, or correct this computer's proxy settings."),
        )

    def refused(self, host: str, port: int | None) -> Unreachable:
        return Unreachable(
            msg(
                "The proxy {proxy} would not connect to {host}, port {port}.",
                proxy=self,
                host=host,
                port=port,
            ),
            remedy=msg(
                "Check the server's name and the proxy's user name and password, or add the "
                "server to the proxy's exceptions (no_proxy)."
            ),
        )

    def _connect(self, sock: socket.socket, host: str, port: int) -> None:
        import http.client

        target = _authority(host, port)
        lines = [f"CONNECT {target} HTTP/1.1", f"Host: {target}"]
        if self._user:
            login = base64.b64encode(f"{self._user}:{self._password}".encode()).decode()
            lines.append(f"Proxy-Authorization: Basic {login}")
        sock.sendall("\r\n".join([*lines, "", ""]).encode())
        # The libraries read ahead, and so lose a mail server's greeting that follows at once.
        with sock.makefile("rb", buffering=0) as reply:
            version, _, status = reply.readline(_LONGEST_LINE).partition(b" ")
            if not version.startswith(b"HTTP/"):
                raise http.client.BadStatusLine("")
            if not status.startswith(b"2"):
                raise self.refused(host, port)
            http.client.parse_headers(reply)

    def _socks(self, sock: socket.socket, host: str, port: int) -> None:
        from python_socks import ProxyError, ProxyType
        from python_socks.sync import Proxy as Socks

        kind = ProxyType[self.scheme.upper()]
        dialled: Any = _Dialled(sock)
        socks = Socks(kind, self.host, self.port, self._user, self._password, True, dialled)
        try:
            socks.connect(host, port)
        except ProxyError:
            raise self.refused(host, port) from None


class _Dialled:
    """Hands python-socks our own socket, which another thread can shut down."""

    def __init__(self, sock: socket.socket) -> None:
        self._sock = sock

    def connect(self, **_: object) -> socket.socket:
        return self._sock


def system_proxy(use: Use) -> Proxy | None:
    named = _named_proxies()
    for setting in _SETTINGS[use]:
        if url := named.get(setting, "").strip():
            if setting == "socks" and not url.startswith("socks"):
                url = f"socks5://{url.removeprefix('http://')}"  # as macOS writes it
            return Proxy(url if "://" in url else f"http://{url}")
    return None


def proxy_for(use: Use, host: str, port: int) -> Proxy | None:
    if is_loopback(host) or not _named_proxies().keys() & _SETTINGS[use]:
        return None
    from requests import utils  # unlike urllib, it knows address ranges

    bypass = utils.should_bypass_proxies(f"https://{_authority(host, port)}", None)
    return None if bypass else system_proxy(use)


def _named_proxies() -> dict[str, str]:
    """Linux has only the environment, and loading urllib would slow every mail sync."""
    if sys.platform == "linux" and not any(name.lower().endswith("_proxy") for name in os.environ):
        return {}
    from urllib.request import getproxies

    return getproxies()


def _authority(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"

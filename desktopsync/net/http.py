"""HTTP through requests, with what it lacks: a deadline for the whole reply, and a way to abort."""

import http.client
import io
import ipaddress
import os
import socket
import ssl
import threading
import time
import weakref
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from functools import partial
from typing import Any
from urllib.parse import urlsplit

import requests
import urllib3
from msgspec import Struct
from requests.adapters import HTTPAdapter
from urllib3.connection import HTTPConnection, HTTPSConnection

from desktopsync.core import tracing
from desktopsync.core.errors import Action, BadInput, ItemRejected, Transient, Unreachable
from desktopsync.core.limits import Limits
from desktopsync.core.messages import msg, term
from desktopsync.net.bandwidth import Tap
from desktopsync.net.proxy import Proxy, Use, is_loopback, proxy_for

SUCCESS = (200, 206, 207)
REDIRECTS = (301, 302, 303, 307, 308)
_LONGEST_WAIT_S = 86_400
_SLOWEST_BYTES_PER_S = 2_000
_LARGEST_REPLY = 300_000_000  # Gmail's largest message, 150 MB, grows by a third in base64
_NAT64 = ipaddress.ip_network("64:ff9b::/96")
_FAILURES = (OSError, ValueError, http.client.HTTPException, urllib3.exceptions.HTTPError)


class Untrusted(Unreachable):
    """The server's certificate could not be verified."""


class Reply(Struct, frozen=True):
    status: int
    headers: Mapping[str, str]
    body: bytes
    first_byte_s: float
    size: int = 0
    """Of the body once it is unpacked, also if it went to a reader."""


class ReplyStream(Iterator[bytes]):
    """A reply that is still arriving. Its reader may raise `most_bytes`."""

    def __init__(
        self,
        status: int,
        headers: Mapping[str, str],
        chunks: Iterator[bytes],
        most_bytes: int = _LARGEST_REPLY,
    ) -> None:
        self.status, self.headers = status, headers
        self.most_bytes = most_bytes
        self._chunks, self.size = chunks, 0

    def __next__(self) -> bytes:
        chunk = next(self._chunks)
        self.size += len(chunk)
        if self.size > self.most_bytes:
            raise Transient(
                msg("A reply was larger than {size} MB.", size=self.most_bytes // 10**6)
            )
        return chunk


def asked_wait_s(retry_after: str, now: float, usual_s: float) -> float:
    """From a Retry-After header, which has seconds or a date."""
    wait_s = usual_s
    with suppress(ValueError, OverflowError):
        if retry_after.strip().isdecimal():
            wait_s = int(retry_after)
        else:
            wait_s = parsedate_to_datetime(retry_after).timestamp() - now
    return min(max(wait_s, 1), _LONGEST_WAIT_S)


def is_public(address: str) -> bool:
    """Not this machine's, nor a private network's, nor one of those wrapped in IPv6."""
    ip = ipaddress.ip_address(address)
    if isinstance(ip, ipaddress.IPv6Address):
        if inner := ip.ipv4_mapped or ip.sixtofour:
            return is_public(str(inner))
        if ip in _NAT64:
            return is_public(str(ipaddress.IPv4Address(ip.packed[-4:])))
        if ip.is_site_local:
            return False
    return ip.is_global and not (ip.is_multicast or ip.is_reserved)


def _resolve(host: str | None, port: int | None, *, public_only: bool) -> list[Any]:
    found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    if public_only and not all(is_public(str(address[0])) for *_, address in found):
        raise ItemRejected(
            msg(
                "{host} is this computer or on a private network, so nothing is fetched from it.",
                host=host,
            ),
            remedy=msg("If you trust the link, open it in a browser."),
        )
    return found


class Http:
    """Sends each request once and follows no redirect, so a token goes only where it was sent.

    Safe in any thread. `received` hears of bytes as they cross the wire: with the headers, still
    compressed, and whether or not the reply ends.
    With `public_only`, an address that is not public is an ItemRejected, and is never dialled.
    With `ca_file`, only the certificates in that file are trusted.
    """

    def __init__(
        self,
        limits: Callable[[], Limits],
        received: Callable[[int], None] = lambda size: None,
        *,
        public_only: bool = False,
        ca_file: str | None = None,
        most_bytes: int = _LARGEST_REPLY,
    ) -> None:
        self._limits, self._ca_file, self._most_bytes = limits, ca_file, most_bytes
        self._pool = _Pool(public_only, received)

    def send(
        self,
        method: str,
        url: str,
        headers: Mapping[str, str],
        body: object = None,
        into: Callable[[ReplyStream], object] | None = None,
    ) -> Reply:
        """Any status is a reply. Raises Unreachable, or Transient if the reply does not arrive.

        The body of a 200, 206 or 207 goes piece by piece to `into`, if given, and is not kept.
        """
        # A host that must be public is named by a link in a document, so it counts as content.
        host = None if self._pool.public_only else urlsplit(url).hostname
        with tracing.span("HTTP", client=True).http(method, host) as span:
            reply = self._send(method, url, headers, body, into)
            span.status(reply.status)
            return reply

    def _send(
        self,
        method: str,
        url: str,
        headers: Mapping[str, str],
        body: object,
        into: Callable[[ReplyStream], object] | None,
    ) -> Reply:
        pool, limits, host = self._pool, self._limits(), urlsplit(url).hostname
        started = time.monotonic()
        if isinstance(body, str | bytes) and body:
            # A stream goes in blocks, each with its own timeout: a large body may take minutes.
            body = io.BytesIO(body.encode() if isinstance(body, str) else body)
        try:
            request = requests.Request(method, url, headers, data=body).prepare()
            route = _route(request.url or "", pool.public_only)
            if self._ca_file and route:
                route["verify"] = _checked(self._ca_file)
            # Straight to the adapter: a Session would add cookies and logins from ~/.netrc.
            with pool.send(
                request,
                stream=True,
                timeout=(limits.connect_timeout_s, limits.timeout_s),
                **route,
            ) as response:
                connection: Any = response.raw.connection
                first_byte_s = connection.tap.now() - started
                content, status = io.BytesIO(), response.status_code
                chunks = ReplyStream(
                    status, response.headers, self._read(response, pool), self._most_bytes
                )
                (into if into and status in SUCCESS else content.writelines)(chunks)
        except _FAILURES as error:
            pool.check_open()
            raise Transient(
                msg("The connection to {host} broke or fell silent.", host=host),
                remedy=msg("Check the network."),
            ) from error
        return Reply(status, response.headers, content.getvalue(), first_byte_s, chunks.size)

    def close(self) -> None:
        """End the calls in flight with Transient. A later call connects again."""
        pool, self._pool = self._pool, _Pool(self._pool.public_only, self._pool.received)
        pool.abort()

    def _read(self, response: requests.Response, pool: "_Pool") -> Iterator[bytes]:
        yield from response.iter_content(1 << 16)
        pool.check_open()  # a reply with no stated length looks whole when it is aborted


def _checked(ca_file: str) -> str:
    """Or a file that is missing would pass for a fault of the network."""
    path = os.path.join(os.path.expanduser("~"), os.path.expanduser(ca_file))
    with suppress(OSError, ValueError), open(path, "rb") as file:
        if b"CERTIFICATE-----" in file.read(1 << 20):
            return path
    raise BadInput(
        msg("No certificate could be read from {ca_file}.", ca_file=ca_file),
        remedy=msg("The CA file must be a readable file in PEM format."),
        action=Action.SERVER_SETTINGS,
    )


def _route(url: str, public_only: bool) -> dict[str, Any]:
    """The proxy and the trusted certificates, as the environment names them."""
    parts = urlsplit(url)
    host, secure = parts.hostname or "", parts.scheme == "https"
    if is_loopback(host) and not secure:
        return {}
    proxy = proxy_for("https" if secure else "http", host, parts.port or (443 if secure else 80))
    if proxy and public_only:
        _resolve(host, None, public_only=True)  # the proxy will dial
    verify = os.environ.get("REQUESTS_CA_BUNDLE") or os.environ.get("CURL_CA_BUNDLE") or True
    # A SOCKS proxy is left to the connection, so that it can be aborted like any other.
    return {"proxies": {"all": proxy.url} if proxy and not proxy.is_socks else {}, "verify": verify}


class _Pool(HTTPAdapter):
    """Knows its sockets: only shutting one down wakes the thread that waits on it."""

    def __init__(self, public_only: bool, received: Callable[[int], None]) -> None:
        super().__init__(pool_maxsize=64)
        self.received = received
        self.public_only = public_only
        self._lock = threading.Lock()
        self._sockets: weakref.WeakSet[socket.socket] = weakref.WeakSet()
        self._hosts: weakref.WeakSet[Any] = weakref.WeakSet()
        self.aborted = False

    def get_connection_with_tls_context(self, *args: Any, **kwargs: Any) -> Any:
        hosts: Any = super().get_connection_with_tls_context(*args, **kwargs)
        hosts.ConnectionCls = partial(_Tls if hosts.scheme == "https" else _Plain, self)
        with self._lock:
            self._hosts.add(hosts)
        return hosts

    def watch(self, sock: socket.socket) -> None:
        with self._lock:
            self.check_open()
            self._sockets.add(sock)

    def check_open(self) -> None:
        if self.aborted:
            raise Transient(msg("The connection was closed."))

    def abort(self) -> None:
        with self._lock:
            self.aborted = True
            for sock in self._sockets:
                with suppress(OSError):
                    # Not SSLSocket's own, which takes the TLS state from under its reader.
                    socket.socket.shutdown(sock, socket.SHUT_RDWR)
            for hosts in self._hosts:
                hosts.close()  # urllib3 leaves that to the garbage collector
        self.close()


class _Hurried(io.RawIOBase):
    """Gives a reply its timeout plus time for what has come, so a trickle cannot last for ever."""

    def __init__(
        self, raw: io.RawIOBase, timeout_s: float, tap: Tap, received: Callable[[int], None]
    ) -> None:
        self._raw, self._tap, self._received = raw, tap, received
        self._timeout_s = timeout_s
        self._deadline = tap.now() + timeout_s

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int | None:
        size, now = self._tap.receive(self._raw.readinto, buffer), self._tap.now()
        self._received(size)
        earned_s = size / _SLOWEST_BYTES_PER_S
        self._deadline = min(self._deadline + earned_s, now + self._timeout_s)
        if now > self._deadline:
            raise TimeoutError
        return size

    def close(self) -> None:
        self._raw.close()
        super().close()


class _Response(http.client.HTTPResponse):
    def __init__(
        self, sock: Any, *args: Any, tap: Tap, received: Callable[[int], None], **kwargs: Any
    ) -> None:
        super().__init__(sock, *args, **kwargs)
        self.fp = io.BufferedReader(_Hurried(self.fp.detach(), sock.gettimeout(), tap, received))


class _Plain(HTTPConnection):
    def __init__(self, pool: _Pool, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._owner = pool
        self._twin: socket.socket | None = None
        self.tap = Tap(lambda: pool.aborted)
        self.response_class: Any = partial(_Response, tap=self.tap, received=pool.received)

    def putrequest(self, *args: Any, **kwargs: Any) -> None:
        self.tap.waited_s = 0
        super().putrequest(*args, **kwargs)

    def send(self, data: Any) -> None:
        self.tap.send(super().send, data)

    def connect(self) -> None:
        host, port = self._tunnel_host or self.host, self._tunnel_port  # a failure clears them
        try:
            super().connect()
        except Unreachable:
            self._owner.check_open()
            raise
        except _FAILURES as error:
            self._owner.check_open()
            if self.proxy and str(error).startswith("Tunnel connection failed"):
                raise Proxy(self.proxy.url).refused(host, port) from error
            raise _unreachable(host, error) from error
        finally:
            if self._twin:
                self._twin.close()
        # TLS inside a proxy's TLS is a wrapper that holds the socket.
        self._owner.watch(getattr(self.sock, "socket", self.sock))

    def _new_conn(self) -> socket.socket:
        use: Use = "https" if isinstance(self, HTTPSConnection) else "http"
        proxy = Proxy(self.proxy.url) if self.proxy else proxy_for(use, self.host, self.port)
        if not proxy:
            return self._reach(self.host, self.port, public_only=self._owner.public_only)
        try:
            sock = self._reach(proxy.host, proxy.port, public_only=False)
        except OSError as error:
            raise proxy.down(error) from error
        if not self.proxy:
            with sock:
                proxy.tunnel(sock, self.host, self.port)
                return sock.dup()
        return sock

    def _reach(self, host: str, port: int, *, public_only: bool) -> socket.socket:
        # One address of each family: urllib3 would wait out each of a big service's dozens.
        found = _resolve(host, port, public_only=public_only)
        addresses: dict[int, Any] = {}
        for family, *_, address in found:
            addresses.setdefault(family, address)
        *others, last = addresses.items()
        for other in others:
            with suppress(OSError):
                return self._dial(*other, share=0.5)
        return self._dial(*last, share=1)

    def _dial(self, family: int, address: Any, share: float) -> socket.socket:
        timeout_s: Any = self.timeout
        with socket.socket(family) as sock:
            self._owner.watch(sock)
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            sock.settimeout(timeout_s * share)
            sock.connect(address)
            sock.settimeout(timeout_s)
            # The TLS handshake takes over the socket it is given, so a twin is kept to abort it.
            self._twin = sock.dup()
            self._owner.watch(self._twin)
            return sock.dup()


class _Tls(_Plain, HTTPSConnection):
    pass


def _unreachable(host: str, error: Exception) -> Unreachable:
    if isinstance(error, ssl.SSLCertVerificationError):
        return Untrusted(
            msg(
                "The certificate shown for {host} is not trusted: {reason}.",
                host=host,
                reason=term(error.verify_message),
            ),
            remedy=msg(
                "Check this computer's clock, and whether the network wants a login. Behind a "
                "proxy that inspects traffic, name its certificate in REQUESTS_CA_BUNDLE."
            ),
        )
    cause = getattr(error, "strerror", None) or msg("no usable answer")
    return Unreachable(
        msg("Could not connect to {host}: {cause}.", host=host, cause=term(cause)),
        remedy=msg("Check the network and any proxy."),
    )

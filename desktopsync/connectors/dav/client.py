"""Requests to a WebDAV server. Every address is checked here before the password goes to it."""

import base64
import re
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from types import SimpleNamespace
from typing import Any
from urllib.parse import urlsplit
from urllib.request import parse_http_list, parse_keqv_list

from requests import auth

from desktopsync.connectors.dav.errors import Answer, Insecure, Unapproved, error_of, not_dav
from desktopsync.connectors.dav.multistatus import (
    DAV,
    LARGEST_ROW,
    Row,
    document,
    joined,
    prop,
    read_rows,
)
from desktopsync.connectors.dav.settings import DavAccount, origin_of
from desktopsync.core.errors import NeedsLogin, SyncError, Throttled, Transient
from desktopsync.core.limits import Limits
from desktopsync.core.messages import msg
from desktopsync.net.http import REDIRECTS, Http, Reply, ReplyStream, asked_wait_s
from desktopsync.net.quota import Meter

XML = {"Content-Type": "application/xml; charset=utf-8"}
_HEADERS = {"User-Agent": "DesktopSync", "Accept-Encoding": "gzip"}
_PAIR = re.compile(r"\w+=.+")
_MOST_REDIRECTS = 8
_LARGEST_LISTING = 200_000_000
_USUAL_WAIT_S = 60

_Reader = Callable[[ReplyStream, str], object]


class Client:
    """Safe in any thread."""

    def __init__(
        self,
        account: DavAccount,
        password: Callable[[], str],
        limits: Callable[[], Limits],
        meter: Meter | None = None,
    ) -> None:
        self._account, self._meter = account, meter
        self._ask_for_password = password
        self._password: str | None = None  # asking the keyring takes longer than a request
        self._lock = threading.Lock()
        self._digests: dict[str, Any] = {}
        """By origin, of the servers that want Digest."""
        received = meter.received if meter else lambda size: None
        self._http = Http(limits, received, ca_file=account.ca_file, most_bytes=LARGEST_ROW)

    def request(
        self,
        method: str,
        url: str,
        body: bytes = b"",
        headers: Mapping[str, str] | None = None,
        into: _Reader | None = None,
    ) -> Answer:
        """Follows redirects with the same method and body.

        Raises NeedsLogin and Throttled; any other status is an answer.
        """
        for _ in range(_MOST_REDIRECTS):
            reply = self._logged_in(method, url, body, headers or {}, into)
            if reply.status not in REDIRECTS or "Location" not in reply.headers:
                return Answer(reply.status, reply.headers, reply.body, url)
            asked, url = url, joined(url, reply.headers["Location"])
        raise not_dav(asked, msg("redirects in a circle"))

    def propfind(self, url: str, tags: Iterable[str], depth: int = 0) -> list[Row]:
        rows: list[Row] = []
        body = document(f"{DAV}propfind", prop(tags))
        self.multistatus("PROPFIND", url, body, depth, rows.append)
        return rows

    def multistatus(
        self, method: str, url: str, body: bytes, depth: int, take: Callable[[Row], object]
    ) -> str:
        """Returns the reply's sync token, if any. Rows are a whole list only once it returns."""
        tokens = []

        def read(stream: ReplyStream, url: str) -> None:
            stream.most_bytes = _LARGEST_LISTING
            tokens.append(read_rows(stream, url, take))

        answer = self.request(method, url, body, XML | {"Depth": str(depth)}, read)
        if not tokens:
            raise error_of(answer)
        return tokens[0]

    def close(self) -> None:
        self._password = None
        self._http.close()

    def _logged_in(
        self, method: str, url: str, body: bytes, headers: Mapping[str, str], into: _Reader | None
    ) -> Reply:
        if not (origin := origin_of(url)):
            raise Insecure
        if not self._account.approves(url):
            raise Unapproved(origin)
        for _ in range(2):
            login = {"Authorization": self._authorization(method, url, origin)}
            reply = self._send(method, url, body, {**_HEADERS, **headers, **login}, into)
            if reply.status != 401:
                return reply
            if not self._takes_challenge(origin, reply.headers.get("WWW-Authenticate", "")):
                break
        self._password = None
        raise NeedsLogin(
            msg(
                "{host} does not accept the password of {user}.",
                host=urlsplit(url).hostname,
                user=self._account.user,
            ),
            remedy=msg("Sign in again. Many providers want an app password, made on their site."),
        )

    def _authorization(self, method: str, url: str, origin: str) -> str:
        """Basic goes unasked: that saves a request, and Yahoo never asks."""
        user = self._account.login_name or self._account.user
        with self._lock:
            password = self._password = self._password or self._ask_for_password()
            if digest := self._digests.get(origin):
                digest.username, digest.password = user, password
                if header := digest.build_digest_header(method, url):
                    return str(header).encode().decode("latin-1")
        return f"Basic {base64.b64encode(f'{user}:{password}'.encode()).decode()}"

    def _takes_challenge(self, origin: str, offers: str) -> bool:
        """Whether Digest is worth a try. A server that offers Basic has refused the password."""
        if not offers.lower().startswith("digest ") or "basic realm" in offers.lower():
            return False
        challenge = parse_keqv_list(
            [part for part in parse_http_list(offers[7:]) if _PAIR.fullmatch(part)]
        )
        if not (challenge.get("nonce") and "realm" in challenge):
            return False
        with self._lock:
            # The server counts a nonce's uses, which requests would count for each thread.
            state = SimpleNamespace(chal=challenge, last_nonce="", nonce_count=0)
            self._digests[origin] = auth.HTTPDigestAuth("", "")
            self._digests[origin]._thread_local = state
        return True

    def _send(
        self, method: str, url: str, body: bytes, headers: Mapping[str, str], into: _Reader | None
    ) -> Reply:
        meter = self._meter
        if meter:
            meter.spend(method)
        read = (lambda stream: into(stream, url)) if into else None
        try:
            reply = self._http.send(method, url, headers, body, read)
        except Transient:
            if meter:
                meter.failed()
            raise
        if reply.status == 429 or (reply.status == 503 and "Retry-After" in reply.headers):
            raise self._busy(url, reply.headers.get("Retry-After", ""))
        if meter and reply.status >= 500:
            meter.failed()
        elif meter:
            meter.answered(reply.first_byte_s)
        return reply

    def _busy(self, url: str, retry_after: str) -> SyncError:
        said = msg("{host} asks for a pause.", host=urlsplit(url).hostname)
        wait_s = asked_wait_s(retry_after, time.time(), _USUAL_WAIT_S)
        if not (meter := self._meter):
            return Throttled(said, until=time.time() + wait_s)
        meter.failed()
        return meter.hold(said, until=meter.clock.now() + wait_s)

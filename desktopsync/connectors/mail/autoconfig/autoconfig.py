"""Thunderbird's config-v1.1.xml: fetching one, and choosing a server from it."""

import re
import threading
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import closing, suppress
from time import monotonic
from urllib.parse import urljoin, urlsplit
from xml.etree.ElementTree import Element, ParseError

from defusedxml.ElementTree import fromstring

from desktopsync.connectors.mail.autoconfig.address import Address, host_name
from desktopsync.connectors.mail.settings import MailKind
from desktopsync.core.accounts import Security
from desktopsync.core.errors import SyncError
from desktopsync.core.limits import Limits
from desktopsync.core.messages import msg
from desktopsync.core.status import MailServer
from desktopsync.net.http import Http

MAX_BYTES = 200_000
_MOST_REDIRECTS = 3
_SECURITY: dict[str, Security] = {"ssl": "tls", "starttls": "starttls"}


def first_answer(
    urls: Sequence[str], address: Address, kind: MailKind, timeout_s: float
) -> MailServer | None:
    """All are asked at once, and the earliest in `urls` that names a usable server wins."""
    deadline = monotonic() + timeout_s
    fetches = [_Fetch(url, timeout_s) for url in urls]
    try:
        for url, fetch in zip(urls, fetches, strict=True):
            with suppress(TimeoutError):
                xml = fetch.result.result(max(0, deadline - monotonic()))
                if found := _choose(
                    xml, address, kind, msg("the settings at {netloc}", netloc=urlsplit(url).netloc)
                ):
                    return found
    finally:
        for fetch in fetches:
            fetch.http.close()
    return None


class _Fetch:
    """In a thread that nobody waits for, since resolving a name has no deadline of its own."""

    def __init__(self, url: str, timeout_s: float) -> None:
        limits = Limits(timeout_s=timeout_s, connect_timeout_s=timeout_s)
        self.http = Http(lambda: limits, self._count)
        self.result: Future[bytes] = Future()
        self._size = 0
        threading.Thread(target=self._run, args=(url,), name="look-up", daemon=True).start()

    def _run(self, url: str) -> None:
        xml = b""
        with closing(self.http), suppress(SyncError, ValueError):
            for _ in range(1 + _MOST_REDIRECTS):
                if urlsplit(url).scheme != "https":
                    break
                reply = self.http.send("GET", url, {})
                if reply.status not in (301, 302, 303, 307, 308):
                    xml = reply.body if reply.status == 200 else b""
                    break
                url = urljoin(url, reply.headers.get("Location", ""))
        self.result.set_result(xml)

    def _count(self, size: int) -> None:
        self._size += size
        if self._size > MAX_BYTES:
            raise SyncError(msg("The settings are too long."))


def _choose(xml: bytes, address: Address, kind: MailKind, found_in: str) -> MailServer | None:
    try:
        root = fromstring(xml, forbid_dtd=True)
    except (ParseError, ValueError, LookupError):  # the last two: a DTD, an unknown encoding
        return None
    offers = root.iterfind("emailProvider/incomingServer")
    usable = [
        server
        for offer in offers
        if offer.get("type", "").lower() == kind and (server := _read(offer, address, found_in))
    ]
    return min(usable, key=lambda server: server.security != "tls", default=None)


def _read(offer: Element, address: Address, found_in: str) -> MailServer | None:
    def text(tag: str) -> str:
        return offer.findtext(tag, "").strip()

    parts = {"ADDRESS": address.text, "LOCALPART": address.local_part, "DOMAIN": address.domain}
    user = re.sub(f"%EMAIL({'|'.join(parts)})%", lambda found: parts[found[1]], text("username"))
    host = host_name(text("hostname").replace("%EMAILDOMAIN%", address.domain))
    port = int(text("port")) if re.fullmatch("[0-9]{1,5}", text("port")) else 0
    security = _SECURITY.get(text("socketType").lower())
    if not (host and security and 0 < port < 65_536 and len(user) <= 500 and user.isprintable()):
        return None
    user = user or address.text
    return MailServer(host=host, port=port, security=security, user=user, found_in=found_in)

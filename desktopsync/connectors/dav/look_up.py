"""Finds the servers of a domain, as RFC 6764 says. No login is sent, and no name but the domain."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from urllib.parse import quote

from msgspec import Struct
from publicsuffixlist import PublicSuffixList

from desktopsync.connectors.dav import presets
from desktopsync.connectors.dav.client import XML
from desktopsync.connectors.dav.discovery import PRINCIPAL, well_known
from desktopsync.connectors.dav.multistatus import DAV, document, joined, prop
from desktopsync.connectors.dav.settings import DavAccount, origin_of
from desktopsync.connectors.mail.autoconfig import records
from desktopsync.connectors.mail.autoconfig.presets import of_exchanger
from desktopsync.core.errors import Transient
from desktopsync.core.limits import Limits
from desktopsync.core.messages import msg
from desktopsync.core.settings import LookUp
from desktopsync.net.http import Http

_MOST_SERVERS = 3
_MOST_REDIRECTS = 5
_LARGEST_REPLY = 1_000_000


class Start(Struct, frozen=True):
    url: str
    named_in: str


def search(domain: str, account: DavAccount, settings: LookUp) -> dict[str, Start]:
    """By service. Anyone on the network may have had a say, so each needs the person's yes."""
    if not (settings.online and PublicSuffixList().privatesuffix(domain)):
        return {}
    limits = Limits(timeout_s=settings.timeout_s, connect_timeout_s=settings.timeout_s)
    found: dict[str, Start]
    with (
        closing(Http(lambda: limits, ca_file=account.ca_file, most_bytes=_LARGEST_REPLY)) as http,
        ThreadPoolExecutor(thread_name_prefix="look-up") as pool,
    ):
        starts = pool.map(partial(_start, http, domain, settings), account.services)
        found = {s: start for s, start in zip(account.services, starts, strict=True) if start}
    if found or not (exchanger := records.exchanger(domain, settings)):
        return found
    preset = of_exchanger(exchanger)
    if preset and preset.dav.instead:
        raise presets.not_offered(preset)
    urls = presets.starts(preset) if preset else {}
    return {s: Start(urls[s], records.IN_DNS) for s in account.services if s in urls}


def _start(http: Http, domain: str, settings: LookUp, service: str) -> Start | None:
    name = f"_{service}s._tcp.{domain}"  # never the records of the service without TLS
    if servers := records.servers(name, settings)[:_MOST_SERVERS]:
        texts = records.texts(name, settings)
        paths = [quote(t[len("path=") :], "/%@") for t in texts if t.lower().startswith("path=/")]
        origins = [origin_of(f"https://{host}:{port}") for host, port in servers]
        for origin in origins:
            for url in *(origin + path for path in paths[:1]), well_known(origin, service):
                if found := _wants_login(http, url):
                    moved = origin_of(found) != origin
                    return Start(found, _redirect_from(origin) if moved else records.IN_DNS)
        # The sign-in will try further, and say what is wrong with it.
        return Start(origins[0] + (paths[0] if paths else "/"), records.IN_DNS)
    origin = f"https://{domain}"
    if found := _wants_login(http, well_known(origin, service)):
        moved = origin_of(found) != origin
        return Start(found, _redirect_from(origin) if moved else msg("your address"))
    return None


def _redirect_from(origin: str) -> str:
    return msg("a reply from {host}", host=origin.removeprefix("https://"))


def _wants_login(http: Http, url: str) -> str | None:
    """Where the redirects end, if that may be a WebDAV server."""
    body = document(f"{DAV}propfind", prop([PRINCIPAL]))
    for _ in range(_MOST_REDIRECTS):
        if not origin_of(url).startswith("https://"):
            break
        try:
            reply = http.send("PROPFIND", url, XML | {"Depth": "0"}, body)
        except Transient:
            break
        if not (300 <= reply.status < 400 and "Location" in reply.headers):
            return url if reply.status in (207, 401) else None
        url = joined(url, reply.headers["Location"])
    return None

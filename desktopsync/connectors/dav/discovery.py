"""From an address on a server to the homes of a person's calendars or address books."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from urllib.parse import unquote, urlsplit

from desktopsync.connectors.dav.client import Client
from desktopsync.connectors.dav.errors import Insecure, NotDav, Refused, ServerFault, Unapproved
from desktopsync.connectors.dav.multistatus import DAV, Row
from desktopsync.connectors.dav.protocols import BY_SERVICE, Protocol
from desktopsync.connectors.dav.settings import origin_of
from desktopsync.core.errors import NeedsLogin, SyncError
from desktopsync.core.messages import msg

PRINCIPAL = f"{DAV}current-user-principal"
_TYPE = f"{DAV}resourcetype"
_COLLECTIONS = {protocol.resource_type for protocol in BY_SERVICE.values()}
_MOST_HOMES = 20
_WORST_FIRST = Unapproved, Insecure, ServerFault, NotDav, Refused


def well_known(origin: str, service: str) -> str:
    return f"{origin}/.well-known/{service}"


def find_homes(client: Client, protocol: Protocol, starts: Iterable[str]) -> list[str]:
    """Empty if the server knows the person, but has no such home for them.

    Each start may be a server, a principal, a home or one collection.
    """
    failures: dict[str, SyncError] = {}
    knows_person = False
    for url in dict.fromkeys(each for start in starts for each in _tries(start, protocol.service)):
        try:
            homes = _homes_from(client, protocol, url)
        except (*_WORST_FIRST, NeedsLogin) as error:
            if isinstance(error, NeedsLogin) and not knows_person:
                raise  # more tries could lock the account
            failures[url] = error
            continue
        if homes:
            return homes
        knows_person |= homes is not None
    for kind in _WORST_FIRST:
        for url, failure in failures.items():
            # Once the server has answered, all else was a guess, unless it points to another.
            points_away = kind is Unapproved and url == well_known(origin_of(url), protocol.service)
            if isinstance(failure, kind) and (points_away or not knows_person):
                raise failure
    return []


def _tries(start: str, service: str) -> Iterator[str]:
    origin, path = origin_of(start), urlsplit(start).path.rstrip("/")
    if path:
        yield start
        yield f"{origin}{path}/"
    yield well_known(origin, service)
    yield f"{origin}/"
    # Nextcloud, whose web server often lacks the redirect. People paste any of its pages.
    top = path.partition("/index.php")[0].partition("/apps/")[0].partition("/remote.php")[0]
    yield f"{origin}{top}/remote.php/dav/"


def _homes_from(client: Client, protocol: Protocol, url: str) -> list[str] | None:
    """None if `url` leads to no principal, and holds no collection."""
    here = _ask(client, url, _TYPE, PRINCIPAL, protocol.home_set)
    if f"{DAV}unauthenticated" in here.children(PRINCIPAL):
        raise NeedsLogin(msg("{host} did not accept the login.", host=urlsplit(url).hostname))
    named, principals = here.urls(protocol.home_set), here.urls(PRINCIPAL)
    if principals and not named:
        named = _ask(client, principals[0], protocol.home_set).urls(protocol.home_set)
    homes = [home for home in list(dict.fromkeys(named))[:_MOST_HOMES] if _exists(client, home)]
    places = {_place(home) for home in homes}
    types, place = here.children(_TYPE), _place(here.url)
    if protocol.resource_type in types:
        if place.rpartition("/")[0] not in places:  # such as one that another person shares
            homes.append(here.url)
    elif place not in places and not types & _COLLECTIONS and _is_home(client, protocol, here.url):
        homes.append(here.url)
    return homes if homes or principals else None


def _ask(client: Client, url: str, *tags: str) -> Row:
    return next(iter(client.propfind(url, tags)), Row(url, url, 404, {}))


def _exists(client: Client, home: str) -> bool:
    """A server may name a home for a service that is switched off."""
    try:
        return _ask(client, home, _TYPE).status == 200
    except Refused as error:
        if error.status in (404, 405, 410, 501):
            return False
        raise


def _is_home(client: Client, protocol: Protocol, url: str) -> bool:
    with suppress(Refused, NotDav, ServerFault):
        rows = client.propfind(url, [_TYPE], depth=1)
        return any(protocol.resource_type in row.children(_TYPE) for row in rows)
    return False


def _place(url: str) -> str:
    return origin_of(url) + unquote(urlsplit(url).path).rstrip("/")

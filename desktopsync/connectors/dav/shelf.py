"""The calendars or address books in an account's homes. One request lists each home."""

import re
from urllib.parse import unquote

from msgspec import Struct

from desktopsync.connectors.dav.client import Client
from desktopsync.connectors.dav.errors import Refused, not_dav
from desktopsync.connectors.dav.multistatus import APPLE, CALDAV, DAV, SERVER, SYNC_TOKEN, Row
from desktopsync.connectors.dav.paths import collection_id
from desktopsync.connectors.dav.protocols import CALENDARS, Protocol
from desktopsync.connectors.dav.settings import DavAccount, origin_of
from desktopsync.core.errors import ItemRejected, NeedsLogin
from desktopsync.core.messages import msg
from desktopsync.core.model import Collection, Window

_TYPE, _NAME, _CTAG = f"{DAV}resourcetype", f"{DAV}displayname", f"{SERVER}getctag"
_COLOUR, _PRIVILEGES = f"{APPLE}calendar-color", f"{DAV}current-user-privilege-set"
_COMPONENTS = f"{CALDAV}supported-calendar-component-set"
_ASKED = _TYPE, _NAME, SYNC_TOKEN, _CTAG, _PRIVILEGES
_WRITING = {f"{DAV}{name}" for name in ("all", "write", "write-content", "bind")}
_IN_TRASH = "{http://nextcloud.com/ns}deleted-calendar"
_LONGEST_NAME = 500
_WITH_GROUP_CARDS = ".icloud.com", ".fastmail.com", ".messagingengine.com"
_SHORTEST_WINDOW = Window(0, days=28)


class Info(Struct, frozen=True):
    url: str
    may_write: bool = True
    """Also if the server does not say."""
    components: frozenset[str] = frozenset()
    """Such as VTODO. Empty: any."""


class Shelf:
    def __init__(self, client: Client, account: DavAccount, protocol: Protocol) -> None:
        self._client, self._account, self._protocol = client, account, protocol
        self._asked = (*_ASKED, _COLOUR, _COMPONENTS) if protocol is CALENDARS else _ASKED
        self._infos: dict[str, Info] = {}

    def collections(self) -> list[Collection]:
        found: dict[str, Collection] = {}
        for home in self._homes():
            if not (rows := self._client.propfind(home, self._asked, depth=1)):
                raise not_dav(home, msg("sent a reply that is damaged or cut short"))
            found |= {each.id: each for each in map(self._collection, rows) if each}
        return list(found.values())

    def confirm(self, collection: Collection) -> Collection | None:
        try:
            rows = self._client.propfind(self.url_of(collection), self._asked)
        except Refused as error:
            if error.status in (404, 410):
                return None
            raise
        for row in rows[:1]:
            if row.status in (404, 410) or _TYPE in row.props:
                return self._collection(row)
        raise ItemRejected(
            msg("The server no longer lists it, and does not say why. Its copy is kept.")
        )

    def info(self, collection: Collection) -> Info:
        if collection.id not in self._infos:
            self.collections()
        return self._infos.get(collection.id) or Info(self.url_of(collection))

    def url_of(self, collection: Collection) -> str:
        if info := self._infos.get(collection.id):
            return info.url
        homes = self._homes()
        above = (home for home in homes if collection.id.startswith(collection_id(home)))
        return origin_of(next(above, homes[0])) + collection.id

    def _homes(self) -> tuple[str, ...]:
        if homes := self._account.homes(self._protocol.service):
            return homes
        raise NeedsLogin(
            msg("The settings do not say where the account's calendars or address books are."),
            remedy=msg("Sign in again to have them found."),
        )

    def _collection(self, row: Row) -> Collection | None:
        types = row.children(_TYPE)
        if self._protocol.resource_type not in types or _IN_TRASH in types:
            return None
        id = collection_id(row.url)
        # A server behind a proxy may write http:// where it was asked over TLS.
        origin = origin_of(row.url) or origin_of(row.base)
        granted = {each.tag for found in row.props.get(_PRIVILEGES, ()) for each in found}
        components = (each.get("name", "").upper() for each in row.props.get(_COMPONENTS, ()))
        may_write = not granted or bool(granted & _WRITING)
        self._infos[id] = Info(origin + id, may_write, frozenset(components))
        name = " ".join(row.text(_NAME)[:_LONGEST_NAME].split())
        name = name or unquote(id.rstrip("/").rpartition("/")[2]) or "Untitled"
        notes = {"displayname": name}
        # Apple adds the opacity, which khal does not take.
        if colour := re.match(r"#[0-9A-Fa-f]{6}", row.text(_COLOUR)):
            notes["color"] = colour[0].upper()
        tokens = row.text(SYNC_TOKEN), row.text(_CTAG)
        is_calendar = self._protocol is CALENDARS
        return Collection(
            id,
            (name,),
            token="\n".join(tokens) if any(tokens) else None,
            keeps_absent=is_calendar and self._account.has_window,
            extension=self._protocol.extension,
            window=_SHORTEST_WINDOW if is_calendar else None,
            notes=notes,
            group_cards=not is_calendar and self._account.is_at(_WITH_GROUP_CARDS),
        )


def sync_token_in(token: str | None) -> str:
    """Of a collection's token, which has the ctag too: some servers move only one of them."""
    return (token or "").partition("\n")[0]

"""A user of a CalDAV and CardDAV server, whose data a test reaches with no code of the product."""

import uuid
from typing import Self
from urllib.parse import quote, unquote
from xml.etree import ElementTree
from xml.sax.saxutils import escape

from tests.rig.davservers import basic_login
from tests.rig.httprelay import Relay, Reply, Request, as_headers

CALDAV, CARDDAV = "urn:ietf:params:xml:ns:caldav", "urn:ietf:params:xml:ns:carddav"
_SPACES = f'xmlns="DAV:" xmlns:C="{CALDAV}" xmlns:A="{CARDDAV}"'


class DavUser:
    """Has a calendar, Personal, and an address book, Contacts. Paths are percent-decoded.

    The product connects to `url`, a relay. The methods here go straight to the server.
    """

    def __init__(self, server) -> None:
        self.server, self.name = server, server.new_user()
        if "imaps" in server.protocols:  # Cyrus makes no calendar until there is a mailbox
            server.connect(self.name).logout()
        self.address = f"{self.name}@localhost"
        self.calendar_home = server.calendar_home.format(user=self.name)
        self.book_home = server.book_home.format(user=self.name)
        self.calendar = self._only(self.calendars(), self.make_calendar, "Personal")
        self.book = self._only(self.books(), self.make_book, "Contacts")
        self.relay = self.new_relay()
        self.url, self.ca_file = self.relay.url, self.relay.ca_file

    def __enter__(self) -> Self:
        self.relay.__enter__()
        return self

    def __exit__(self, *_: object) -> None:
        self.relay.__exit__()

    def new_relay(self) -> Relay:
        return Relay(self.server.forward)

    def request(self, method: str, path: str, body: bytes = b"", **headers: str) -> Reply:
        headers = {"Authorization": basic_login(self.name)} | headers
        return self.server.forward(Request(method, quote(path), as_headers(headers), body))

    def make_calendar(self, title: str, name: str | None = None) -> str:
        path = f"{self.calendar_home}{name or uuid.uuid4()}/"
        self._xml("MKCALENDAR", path, "C:mkcalendar", _setting(title))
        return path

    def make_book(self, title: str, name: str | None = None) -> str:
        path = f"{self.book_home}{name or uuid.uuid4()}/"
        kind = "<resourcetype><collection/><A:addressbook/></resourcetype>"
        self._xml("MKCOL", path, "mkcol", _setting(title, kind))
        return path

    def rename(self, path: str, title: str) -> None:
        self._xml("PROPPATCH", path, "propertyupdate", _setting(title))

    def calendars(self) -> dict[str, str]:
        """Their paths, by title."""
        return self._collections(self.calendar_home, f"{{{CALDAV}}}calendar")

    def books(self) -> dict[str, str]:
        return self._collections(self.book_home, f"{{{CARDDAV}}}addressbook")

    def put(
        self, path: str, text: bytes | str, name: str | None = None, *, scheduling: bool = False
    ) -> str:
        """Adds to a collection, or replaces an item. Returns the item's path."""
        body = text.encode() if isinstance(text, str) else text
        is_card = body.upper().startswith(b"BEGIN:VCARD")
        if path.endswith("/"):
            path += name or f"{uuid.uuid4()}.{'vcf' if is_card else 'ics'}"
        headers = {} if scheduling else {"Scheduling_Enabled": "F"}
        kind = f"text/{'vcard' if is_card else 'calendar'}; charset=utf-8"
        self._checked("PUT", path, body, Content_Type=kind, **headers)
        return path

    def get(self, path: str) -> bytes:
        return self._checked("GET", path)

    def delete(self, path: str) -> None:
        self._checked("DELETE", path, Scheduling_Enabled="F")

    def paths(self, collection: str) -> list[str]:
        return list(self.etags(collection))

    def etags(self, collection: str) -> dict[str, str]:
        rows = self._members(collection).items()
        return {path: row.findtext(".//{DAV:}getetag") for path, row in rows if path[-1] != "/"}

    def items(self, collection: str) -> dict[str, bytes]:
        return {path: self.get(path) for path in self.paths(collection)}

    def invitations(self) -> list[bytes]:
        """What Cyrus has delivered to this user."""
        return list(self.items(f"{self.calendar_home}Inbox/").values())

    def _only(self, made_by_server, make, title: str) -> str:
        if not made_by_server:
            return make(title, title.lower())
        (path,) = made_by_server.values()
        self.rename(path, title)
        return path

    def _collections(self, home: str, kind: str) -> dict[str, str]:
        return {
            row.findtext(".//{DAV:}displayname"): path
            for path, row in self._members(home).items()
            if row.find(f".//{{DAV:}}resourcetype/{kind}") is not None
        }

    def _members(self, path: str) -> dict[str, ElementTree.Element]:
        wanted = "<prop><resourcetype/><displayname/><getetag/></prop>"
        rows = ElementTree.fromstring(self._xml("PROPFIND", path, "propfind", wanted, Depth="1"))
        return {unquote(row.findtext("{DAV:}href")): row for row in rows}

    def _xml(self, method: str, path: str, root: str, inner: str, **headers: str) -> bytes:
        body = f'<?xml version="1.0" encoding="utf-8"?><{root} {_SPACES}>{inner}</{root}>'
        return self._checked(method, path, body.encode(), Content_Type="application/xml", **headers)

    def _checked(self, method: str, path: str, body: bytes = b"", **headers: str) -> bytes:
        reply = self.request(method, path, body, **headers)
        assert reply.status < 300, f"{method} {path}: {reply.status} {reply.body[:500]!r}"
        return reply.body


def _setting(title: str, more: str = "") -> str:
    return f"<set><prop>{more}<displayname>{escape(title)}</displayname></prop></set>"

"""The People API's routes, its two listings, and the photos that they point to."""

import re
import zlib
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections import defaultdict
from collections.abc import Callable
from typing import Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from desktopsync.core.clock import Clock
from desktopsync.demo.google.api import Call
from desktopsync.demo.google.errors import invalid
from desktopsync.demo.google.people_book import SYSTEM_GROUPS, AddressBook, Json
from desktopsync.demo.google.people_contacts import Contacts
from desktopsync.demo.google.people_view import PLACEHOLDER, View, refusal
from desktopsync.demo.google.quota import Limits, Window
from desktopsync.demo.server import Reply, Request

SCOPES = frozenset(f"https://www.googleapis.com/auth/contacts{end}" for end in ("", ".readonly"))
_TOKEN_LIFE_S = 7 * 86_400
_PHOTO = re.compile(r"/contacts/(\w+)=s(\d+)")


class _Token(Struct, frozen=True, array_like=True):
    parameters: int
    """A checksum of those that may not change."""
    epoch: int
    full_sync_at: float
    revision: int = 0
    """The last one that has been reported."""


class People:
    def __init__(self, clock: Clock, root: Callable[[], str]) -> None:
        self.limits = Limits(units_per_minute=90, prices={})
        self.enabled = True
        self.full_syncs_per_minute = 10
        """Google does not publish the number."""
        self.expiry: Literal["reason", "text", "gone"] = "reason"
        """An expired token gets a 400 with its reason, a 400 with only the words, or a 410."""
        self.lag_s = 0.0
        """How long a change takes to show in a listing of contacts."""
        self.photo_root = root
        self._photos = {PLACEHOLDER: b"\xff\xd8\xff an initial on a coloured ground"}
        self.books: defaultdict[str, AddressBook] = defaultdict(
            lambda: AddressBook(clock, self._photos)
        )
        self._full_syncs: defaultdict[str, Window] = defaultdict(lambda: Window(60))
        self._clock = clock
        self._contacts = Contacts(self.books, lambda: self.photo_root())

    def route(self, request: Request) -> Call | None:
        match request.method, request.path:
            case "GET", "/v1/people/me/connections":
                return Call("people.connections.list", SCOPES, self._connections)
            case "GET", "/v1/contactGroups":
                return Call("contactGroups.list", SCOPES, self._groups)
        return self._contacts.route(request)

    def photo(self, request: Request) -> Reply:
        """Needs no login. Scaling keeps as many bytes as the side has pixels."""
        match = _PHOTO.fullmatch(request.path)
        if not match or match[1] not in self._photos:
            return Reply.html("<h1>Not Found</h1>", 404)
        data = self._photos[match[1]][: int(match[2]) or None]
        kind = "image/png" if data.startswith(b"\x89PNG") else "image/jpeg"
        return Reply(200, data, {"Content-Type": kind})

    def _groups(self, address: str, request: Request) -> Reply:
        book, size, start = self.books[address], _page_size(request, 30), request.get("pageToken")
        if start and not start.isdecimal():
            raise invalid("Invalid page token.")
        with book.lock:
            groups = list(book.groups.items())
        end = int(start or 0) + size
        page = [
            {
                "resourceName": id,
                "name": name,
                "formattedName": name,
                "groupType": f"{'SYSTEM' if id in SYSTEM_GROUPS else 'USER'}_CONTACT_GROUP",
            }
            for id, name in groups[end - size : end]
        ]
        following = {"nextPageToken": str(end)} if end < len(groups) else {}
        return Reply.json({"contactGroups": page, "totalItems": len(groups), **following})

    def _connections(self, address: str, request: Request) -> Reply:
        book, size = self.books[address], _page_size(request, 100)
        view = View.of(book, self.photo_root(), request.get("personFields"), request.params)
        syncing = bool(request.get("syncToken"))
        people: list[Json] = []
        with book.lock:
            token = self._token(address, request)
            revision, (latest, known) = token.revision, (book.revision, book.people)
            if self.lag_s:
                latest, known = book.as_of(self._clock.now() - self.lag_s)
            while revision < latest and len(people) < size:
                id, revision = book.log[revision], revision + 1
                person = known.get(id)
                if person and person.revision == revision and (syncing or not person.deleted):
                    people.append(view.show(id, person, syncing))
            reply: Json = {"connections": people} if people else {}
            if not syncing:
                reply["totalItems"] = sum(not person.deleted for person in known.values())
            following = _encode(replace(token, revision=revision))
            if revision < latest:
                reply["nextPageToken"] = following
            elif request.get("requestSyncToken") == "true":
                reply["nextSyncToken"] = following
        return Reply.json(reply)

    def _token(self, address: str, request: Request) -> _Token:
        """Where this request starts."""
        fixed = {k: v for k, v in request.params.items() if k not in ("pageToken", "syncToken")}
        parameters = zlib.crc32(msgspec.json.encode(fixed, order="sorted"))
        now, epoch = self._clock.now(), self.books[address].epoch
        if not (text := request.get("pageToken") or request.get("syncToken")):
            if self._full_syncs[address].total(now) >= self.full_syncs_per_minute:
                raise refusal(429, "RESOURCE_EXHAUSTED", "Sync quota exceeded.")
            self._full_syncs[address].add(now, 1)
            return _Token(parameters, epoch, now)
        try:
            token = msgspec.json.decode(urlsafe_b64decode(text), type=_Token)
        except ValueError:
            raise invalid("Invalid token.") from None
        if token.parameters != parameters:
            raise invalid("Request parameters must match the call that provided the token.")
        if token.epoch != epoch or now - token.full_sync_at > _TOKEN_LIFE_S:
            raise refusal(
                410 if self.expiry == "gone" else 400,
                "FAILED_PRECONDITION",
                "Sync token is expired. Clear local cache and retry call without the sync token.",
                reason="" if self.expiry == "text" else "EXPIRED_SYNC_TOKEN",
            )
        return token


def _page_size(request: Request, default: int) -> int:
    size = request.get("pageSize", "0")
    if not size.isdecimal() or int(size) > 1000:
        raise invalid("Page size must be between 1 and 1000.")
    return int(size) or default


def _encode(token: _Token) -> str:
    return urlsafe_b64encode(msgspec.json.encode(token)).decode()

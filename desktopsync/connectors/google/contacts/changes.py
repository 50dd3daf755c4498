"""Who is in the address book, and who has changed.

Google reports no change to a person when a group of theirs is renamed. So every round first reads
the groups, and if one that has members is not called what it was, everyone is listed afresh.

A sync token expires 7 days after its full listing, and Google has a separate, unpublished limit on
full listings. The feed can be some minutes behind.
"""

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from desktopsync.connectors.google.api import Denied, Unusable
from desktopsync.connectors.google.contacts.book import LAG_S, ContactBook
from desktopsync.connectors.google.contacts.groups import list_groups
from desktopsync.connectors.google.contacts.person import Record, entry_of
from desktopsync.core.errors import CursorExpired
from desktopsync.core.messages import msg
from desktopsync.core.model import Cursor, Entry, Page, Part
from desktopsync.net.quota import Meter


class _Connections(Struct, frozen=True, rename="camel"):
    connections: list[Record] = []
    next_page_token: str | None = None
    next_sync_token: str | None = None
    total_items: int = 0


class _Metadata(Struct, frozen=True, rename="camel"):
    deleted: bool = False
    previous_resource_names: list[str] = []


class _Identity(Struct, frozen=True, rename="camel"):
    resource_name: str
    metadata: _Metadata = _Metadata()


class _Place(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """What a cursor holds."""

    page_size: int
    """A token is good only with the parameters of the call that began its listing."""
    sync_token: str | None = None
    page: str | None = None
    groups: dict[str, str] = {}
    """Their names when this round began."""
    used: frozenset[str] = frozenset()
    """The groups that anyone was in, also those too new to be in `groups`."""
    listed: int | None = None
    """How many people an unfinished snapshot has had."""


class Changes:
    def __init__(self, book: ContactBook, meter: Meter) -> None:
        self._book, self._api, self._meter = book, book.api, meter

    def after(self, cursor: Cursor | None) -> Page:
        place = _read(cursor) if cursor else _Place(self._meter.limits.page_size)
        if not place.page:
            groups = {id: group.name for id, group in list_groups(self._api).items()}
            if any(groups.get(group) != place.groups.get(group) for group in place.used):
                raise CursorExpired(msg("A label of contacts was renamed or deleted."))
            place = replace(place, groups=groups)
        reply = self._connections(place)
        more, part = bool(reply.next_page_token), Part.DELTA
        if not place.sync_token:
            part = Part.SNAPSHOT if place.page else Part.FIRST
            part = part if more else part | Part.LAST
            if place.listed is not None or not place.page:
                listed = (place.listed or 0) + len(reply.connections)
                if not more and listed < reply.total_items:
                    return _short(place, reply, listed)
                place = replace(place, listed=listed if more else None)
        people = self._caught_up(reply.connections, closing=Part.CLOSES in part)
        entries, removed, used = _sort_out(people, place)
        token = place.sync_token if more else reply.next_sync_token
        place = replace(place, sync_token=token, page=reply.next_page_token or None, used=used)
        cursor = msgspec.json.encode(place, order="deterministic").decode()
        return Page(cursor=cursor, part=part, entries=entries, removed=removed, more=more)

    def _caught_up(self, people: list[Record], closing: bool) -> list[Record]:
        """A listing may lag behind our own writes. Whom it shows as before them is read afresh."""
        unlisted, now = self._book.unlisted, self._meter.clock.now()
        for id, (written_at, _) in unlisted.copy().items():
            if now - written_at > LAG_S:
                unlisted.pop(id, None)
        doubtful = []
        for person in people:
            if (id := str(person.get("resourceName"))) in unlisted:
                if person.get("metadata") == unlisted[id][1].get("metadata"):
                    del unlisted[id]
                else:
                    doubtful.append(id)
        doubtful = list(unlisted) if closing else doubtful
        live = self._book.get(doubtful)
        gone = ({"resourceName": id, "metadata": {"deleted": True}} for id in doubtful)
        return [*people, *gone, *live.values()]

    def _connections(self, place: _Place) -> _Connections:
        try:
            reply = self._book.call(
                "people.connections.list",
                _Connections,
                resourceName="people/me",
                requestSyncToken=True,
                pageSize=place.page_size,
                syncToken=place.sync_token,
                pageToken=place.page,
            )
        except Denied as error:
            if error.status in (400, 410) and (place.sync_token or place.page):
                raise CursorExpired(error.message) from error
            raise
        # Only the sync token proves that a listing is whole.
        following = reply.next_page_token
        if following == place.page if following else not reply.next_sync_token:
            raise Unusable(msg("Google Contacts sent a list of contacts that has no end."))
        return reply


def _short(place: _Place, reply: _Connections, listed: int) -> Page:
    """The end of a snapshot that falls short of Google's own count. The next sync starts anew."""
    return Page(
        cursor=msgspec.json.encode(_Place(place.page_size)).decode(),
        entries=_sort_out(reply.connections, place)[0],
        shortfall=msg(
            "Google listed {listed:,} of {total_items:,} contacts. None is removed.",
            listed=listed,
            total_items=reply.total_items,
        ),
    )


def _sort_out(people: list[Record], place: _Place) -> tuple[list[Entry], list[str], frozenset[str]]:
    """Who is there, who is gone, and the groups that are in use from now on."""
    try:
        identities = msgspec.convert(people, list[_Identity])
    except msgspec.ValidationError as error:
        raise Unusable(msg("Google Contacts listed someone without saying who.")) from error
    entries: dict[str, Entry] = {}
    gone, used = set(), set(place.used)
    for person, identity in zip(people, identities, strict=True):
        id = identity.resource_name
        gone.update(identity.metadata.previous_resource_names)
        if identity.metadata.deleted:
            gone.add(id)
            entries.pop(id, None)
        else:
            entries[id], member_of = entry_of(person, place.groups, rank=int(not place.sync_token))
            used |= member_of
    # A resource name can come back, when a link to a profile is undone.
    return list(entries.values()), sorted(gone - entries.keys()), frozenset(used)


def _read(cursor: Cursor) -> _Place:
    try:
        return msgspec.json.decode(cursor, type=_Place)
    except msgspec.DecodeError as error:
        raise CursorExpired(msg("The note of where the last sync ended is unreadable.")) from error

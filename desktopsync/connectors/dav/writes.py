"""Each kind of change as conditional requests. What was written is read back."""

import hashlib
from collections.abc import Generator
from contextlib import suppress
from typing import Protocol

from desktopsync.connectors.dav import protocols
from desktopsync.connectors.dav.client import Client
from desktopsync.connectors.dav.codec import ContactCodec, EventCodec
from desktopsync.connectors.dav.errors import Answer
from desktopsync.connectors.dav.invitations import NO_SCHEDULING, check_silent
from desktopsync.connectors.dav.items import NO_ETAG
from desktopsync.connectors.dav.paths import item_id
from desktopsync.connectors.dav.photos import with_links, with_photos
from desktopsync.connectors.dav.refusals import is_uid_taken, read_only, refusal, wrong_kind
from desktopsync.connectors.dav.settings import DavAccount
from desktopsync.connectors.dav.shelf import Shelf
from desktopsync.core.change import (
    Body,
    Change,
    Create,
    Discard,
    Pushed,
    Receipt,
    Relocate,
    Stale,
    Unconfirmed,
    Update,
    lost,
)
from desktopsync.core.errors import ItemRejected, Transient
from desktopsync.core.messages import msg
from desktopsync.core.model import Collection, Entry, Failed, Gone
from desktopsync.formats.identity import spare_uid

_LARGEST_FILE_MB = 20
_SPARE_UIDS = 3
_CANNOT_MOVE = 405, 501, 502


class Reader(Protocol):
    account: DavAccount
    client: Client
    shelf: Shelf

    def read(self, collection: Collection, id: str) -> Entry | None: ...


class Writer:
    """For one collection."""

    def __init__(
        self, source: Reader, protocol: protocols.Protocol, collection: Collection
    ) -> None:
        self._source, self._protocol, self._collection = source, protocol, collection
        self._is_calendar = protocol is protocols.CALENDARS
        self._codec = EventCodec() if self._is_calendar else ContactCodec()
        self._url = source.shelf.url_of(collection)

    def check(self, change: Change) -> None:
        self._check_takes(self._collection)
        if isinstance(change, Create | Update):
            self._check_takes(self._collection, self._codec.component(_content(change.body)))
        elif isinstance(change, Relocate):
            self._check_takes(change.to)
        if isinstance(change, Update | Discard) and change.entry.version.startswith(NO_ETAG):
            raise ItemRejected(
                msg("The server gives it no version, so a change could destroy somebody else's."),
                remedy=msg("Undo the change here, and make it in your calendar program."),
            )

    def push(self, changes: list[Change]) -> Generator[Receipt, None, None]:
        for change in changes:
            try:
                receipt = self._send(change)
            except (ItemRejected, Unconfirmed) as error:
                receipt = Failed(change.id, error)
            yield receipt

    def _check_takes(self, collection: Collection, component: str = "") -> None:
        info = self._source.shelf.info(collection)
        if not info.may_write:
            raise read_only(collection.name)
        if component and info.components and component not in info.components:
            raise wrong_kind(collection.name)

    def _send(self, change: Change) -> Receipt:
        if isinstance(change, Create):
            return self._create(change)
        if isinstance(change, Update):
            return self._update(change)
        if isinstance(change, Relocate):
            return self._relocate(change)
        assert isinstance(change, Discard)
        return self._discard(change.entry)

    def _create(self, change: Create) -> Pushed:
        """Every try goes to the same name, on condition that it is free. So none can double it."""
        id = change.id + self._protocol.extension
        if change.again and (made := self._read(id)):
            return Pushed(change.id, id, found=True, entries=[made])
        content = _content(change.body)
        own = self._codec.uid(content)
        for uid in filter(None, [own, *(spare_uid(change.id, own, n) for n in range(_SPARE_UIDS))]):
            sent = self._codec.to_send(content, uid)
            answer = self._put(id, sent, {"If-None-Match": "*"})
            if made := self._read(id):
                dropped = self._dropped(made, sent)
                return Pushed(change.id, id, not answer.ok, [made], dropped=dropped)
            if answer.ok:
                raise lost()
            if not is_uid_taken(answer):
                break
            # A server may have it and not list it, for its age.
            holder = next(filter(None, map(item_id, answer.hrefs)), "")
            if holder and (held := self._read(holder)) and self._codec.is_same(_text(held), sent):
                return Pushed(change.id, holder, found=True, entries=[held])
        raise refusal(answer, self._collection.name)

    def _update(self, change: Update) -> Receipt:
        """The server's version gives the UID, which may not change, and the meeting's people."""
        if not (held := self._read(change.id)):
            return Stale(change.id)  # or the collection is no longer shared: a listing tells
        content, old = _content(change.body), _text(held)
        uid = self._codec.uid(old) or self._codec.uid(content) or spare_uid(_hex(change.id), "", 0)
        sent = self._codec.to_send(content, uid, old)
        if not self._is_calendar:
            sent = with_links(sent, old, self._source.client, self._source.account)
        if not _is_same_version(held, change.entry):
            has_arrived = self._codec.is_same(old, sent)
            return Pushed(change.id, entries=[held]) if has_arrived else Stale(change.id)
        self._check_silent(old, sent)
        answer = self._put(change.id, sent, _if_unchanged(change.entry))
        if not answer.ok:
            return self._not_made(answer, change.entry)
        now = self._read(change.id)
        if not now or (_text(now) == old and not self._codec.is_same(old, sent)):
            raise ItemRejected(msg("The service accepted the change, but does not have it."))
        return Pushed(change.id, entries=[now], dropped=self._dropped(now, sent))

    def _discard(self, entry: Entry) -> Receipt:
        if not (held := self._read(entry.id)):
            return Gone(entry.id)
        if not _is_same_version(held, entry):
            return Stale(entry.id)
        self._check_silent(_text(held), None)
        answer = self._request("DELETE", entry.id, _if_unchanged(entry))
        return Pushed(entry.id) if answer.ok else self._not_made(answer, entry)

    def _relocate(self, change: Relocate) -> Receipt:
        """MOVE tells nobody, keeps later edits, and never has one UID in two calendars."""
        if change.to.id == self._collection.id:  # the item names the file
            return Pushed(change.id)
        target = Writer(self._source, self._protocol, change.to)
        spare = _hex(self._collection.id + change.id) + self._protocol.extension
        for id in change.id, spare:
            headers = {"Destination": target._url + id, "Overwrite": "F"}
            answer = self._request("MOVE", change.id, headers)
            there = target._read(id)
            if not (held := self._read(change.id)):  # perhaps by an earlier try
                return Pushed(change.id) if there else Stale(change.id)
            is_copied = there and self._codec.is_same(_text(there), _text(held))
            if answer.status in _CANNOT_MOVE and (is_copied or not there):
                self._check_silent(_text(held), None)
                if not there:
                    target._take_copy(id, _text(held))
                return self._discard(held)
            if not there:
                break
        raise refusal(answer, change.to.name)

    def _take_copy(self, id: str, content: bytes) -> None:
        sent = self._codec.to_send(content, self._codec.uid(content) or spare_uid(_hex(id), "", 0))
        if not (answer := self._put(id, sent, {"If-None-Match": "*"})).ok:
            raise refusal(answer, self._collection.name)
        if not self._read(id):
            raise Transient(lost().message)

    def _not_made(self, answer: Answer, entry: Entry) -> Stale:
        """Xandikos answers 412 to an invalid file too. Only another version is a conflict."""
        if answer.status in (404, 409, 410, 412):
            now = self._read(entry.id)
            if not (now and _is_same_version(now, entry)):
                return Stale(entry.id)
        raise refusal(answer, self._collection.name)

    def _check_silent(self, held: bytes, new: bytes | None) -> None:
        if self._is_calendar:
            check_silent(self._source.client, self._url, held, new)

    def _dropped(self, stored: Entry, sent: bytes) -> tuple[str, ...]:
        with suppress(ItemRejected):
            if "PHOTO" in (lost := self._codec.lost(_text(stored), sent)):  # iCloud makes it a link
                card, _ = with_photos(_text(stored), self._source.client, self._source.account)
                lost = self._codec.lost(card, sent)
            return tuple(lost)
        return ()

    def _read(self, id: str) -> Entry | None:
        return self._source.read(self._collection, id)

    def _put(self, id: str, body: bytes, condition: dict[str, str]) -> Answer:
        kind = {"Content-Type": f"{self._protocol.media_type}; charset=utf-8"}
        answer = self._request("PUT", id, kind | condition, body)
        is_invalid = answer.conditions & {"valid-address-data", "valid-calendar-data"}
        if is_invalid and (plainer := self._codec.for_cyrus(body)) != body:
            return self._request("PUT", id, kind | condition, plainer)
        return answer

    def _request(self, method: str, id: str, headers: dict[str, str], body: bytes = b"") -> Answer:
        return self._source.client.request(method, self._url + id, body, NO_SCHEDULING | headers)


def _content(body: Body | None) -> bytes:
    assert body
    if body.size > _LARGEST_FILE_MB * 10**6:
        raise ItemRejected(msg("The file is larger than {size} MB.", size=_LARGEST_FILE_MB))
    return body.read()


def _text(entry: Entry) -> bytes:
    assert entry.file
    return entry.file.facts


def _if_unchanged(entry: Entry) -> dict[str, str]:
    return {"If-Match": entry.version.removeprefix("W/")}


def _is_same_version(read: Entry, listed: Entry) -> bool:
    """A proxy that compresses a reply marks its ETag. If it has none, If-Match alone decides."""
    one, other = (
        e.version.removeprefix("W/").strip('"').removesuffix("-gzip") for e in (read, listed)
    )
    return one == other or read.version.startswith(NO_ETAG)


def _hex(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]

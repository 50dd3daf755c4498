"""What has changed in a collection: by sync-collection, or else by listing all of its ETags."""

import re
from contextlib import suppress

import msgspec
from msgspec import Struct

from desktopsync.connectors.dav.client import Client
from desktopsync.connectors.dav.errors import NotDav, Refused, ServerFault, not_dav
from desktopsync.connectors.dav.items import NO_ETAG
from desktopsync.connectors.dav.multistatus import (
    DAV,
    ETAG,
    SYNC_TOKEN,
    Row,
    document,
    element,
    escaped,
    prop,
)
from desktopsync.connectors.dav.paths import collection_id, item_id
from desktopsync.connectors.dav.shelf import sync_token_in
from desktopsync.core.errors import CursorExpired
from desktopsync.core.messages import msg
from desktopsync.core.model import UNTITLED, Collection, Cursor, Entry, Page, Part

_TYPE = f"{DAV}resourcetype"
_MOST_REPORTS = 2000
_COUNTED = re.compile(r"http://sabre(?:\.io|dav\.org)/ns/sync/(\d{1,18})")


class _Place(Struct, frozen=True):
    """What a cursor holds."""

    sync_token: str = ""
    seen: str | None = None
    """The collection's token before it was listed."""


class _Rows:
    """What the replies of one listing say. A later row about an item replaces an earlier one."""

    def __init__(self, url: str, *, rank: int, unknown_version: str) -> None:
        self.entries: dict[str, Entry] = {}
        self.removed: set[str] = set()
        self.is_cut = self.has_failed = self.any = False
        self._rank, self._unknown_version = rank, unknown_version
        self._own = collection_id(url)
        self._own_name = item_id(self._own[:-1])

    def take(self, row: Row) -> None:
        self.any = True
        id = item_id(row.href)
        if not id or (id == self._own_name and self._is_own(row)):
            self.is_cut |= row.status == 507
            self.has_failed |= row.status >= 400 and row.status != 507 and self._is_own(row)
        elif row.status in (404, 410):
            self.entries.pop(id, None)
            self.removed.add(id)
        elif _TYPE not in row.props or f"{DAV}collection" not in row.children(_TYPE):
            version = row.text(ETAG) or self._unknown_version
            self.entries[id] = Entry(id, version=version, rank=self._rank, file=UNTITLED)
            self.removed.discard(id)

    def _is_own(self, row: Row) -> bool:
        return collection_id(row.url) == self._own


class Lister:
    """For one call of `changes`."""

    def __init__(self, client: Client, url: str, collection: Collection, now: float) -> None:
        self._client, self._url, self._token = client, url, collection.token
        self._unknown_version = f"{NO_ETAG}{collection.token or now}"

    def changes(self, cursor: Cursor | None) -> Page:
        try:
            place = msgspec.json.decode(cursor or "{}", type=_Place)
        except msgspec.DecodeError as error:
            raise _expired() from error
        # The weekly listing tries sync-collection again, where it has failed.
        if place.sync_token or (not cursor and sync_token_in(self._token)):
            try:
                return self._delta(place) if place.sync_token else self.reported()
            except (Refused, ServerFault) as error:
                if place.sync_token and "valid-sync-token" in error.conditions:
                    raise _expired() from error
            except NotDav:
                pass
        return self._plain_listing()

    def _delta(self, place: _Place) -> Page:
        rows = self._rows(rank=0)
        token = self._report(place.sync_token, rows)
        if self._omits(place, token, len(rows.entries) + len(rows.removed)):
            whole = self._plain_listing(token)
            removed = rows.removed - {entry.id for entry in whole.entries}
            return msgspec.structs.replace(whole, removed=sorted(removed))
        return self._page(rows, token, Part.DELTA, sorted(rows.removed))

    def _omits(self, place: _Place, token: str, reported: int) -> bool:
        """Nextcloud prunes old changes and still takes the old token, and has left out deletions.

        Its tokens count the changes. Elsewhere only a change with no row at all shows it.
        """
        before, after = _COUNTED.fullmatch(place.sync_token), _COUNTED.fullmatch(token)
        if before and after and int(after[1]) - int(before[1]) != reported:
            return True
        only_ctag = sync_token_in(place.seen) == sync_token_in(self._token)
        has_moved = token != place.sync_token or (only_ctag and place.seen != self._token)
        return has_moved and not reported

    def reported(self) -> Page:
        """All of it, by sync-collection."""
        rows = self._rows(rank=1)
        token = self._report("", rows)
        # A server that has pruned its changes may take the empty token for an old one.
        return self._page(rows, token, Part.WHOLE) if rows.entries else self._plain_listing(token)

    def _report(self, token: str, rows: _Rows) -> str:
        """With no `limit`: Xandikos would skip the rest without a word."""
        for _ in range(_MOST_REPORTS):
            asked, rows.is_cut = token, False
            inside = element(SYNC_TOKEN, escaped(asked)) + element(f"{DAV}sync-level", "1")
            body = document(f"{DAV}sync-collection", inside + prop([ETAG]))
            token = self._client.multistatus("REPORT", self._url, body, 0, rows.take)
            if token and not rows.is_cut:
                return token
            if token in ("", asked):
                break
        raise not_dav(self._url, msg("sent a reply that is damaged or cut short"))

    def _plain_listing(self, token: str = "") -> Page:
        """`token` must be from before it, so that the next delta misses nothing."""
        rows = self._rows(rank=1)
        body = document(f"{DAV}propfind", prop([ETAG, _TYPE]))
        self._client.multistatus("PROPFIND", self._url, body, 1, rows.take)
        if rows.has_failed or not rows.any:  # an empty collection has its own row
            raise not_dav(self._url, msg("sent a reply that is damaged or cut short"))
        if not rows.is_cut:
            return self._page(rows, token, Part.WHOLE)
        with suppress(Refused, ServerFault, NotDav):
            whole = self._rows(rank=1)
            return self._page(whole, self._report("", whole), Part.WHOLE)
        said = msg("The server lists only a part of it. What was copied stays.")
        return msgspec.structs.replace(self._page(rows, "", Part.DELTA), shortfall=said)

    def _rows(self, rank: int) -> _Rows:
        return _Rows(self._url, rank=rank, unknown_version=self._unknown_version)

    def _page(self, rows: _Rows, token: str, part: Part, removed: list[str] | None = None) -> Page:
        cursor = msgspec.json.encode(_Place(token, self._token)).decode()
        entries = [rows.entries[id] for id in sorted(rows.entries)]
        return Page(cursor=cursor, part=part, entries=entries, removed=removed or [])


def _expired() -> CursorExpired:
    return CursorExpired(msg("The server no longer knows what has changed since the last sync."))

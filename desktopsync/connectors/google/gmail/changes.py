"""What exists, and what has changed.

A snapshot lists ids: by age and size, then all of them, then those of each label, which costs a
five-hundredth of asking each message for its labels. History is then replayed from before the
listing began. It is also read ahead between the pages, so that new mail need not wait.
"""

import logging
import math
from typing import Any, TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from desktopsync.connectors.google.api import Denied, GoogleApi, Refused
from desktopsync.connectors.google.gmail.labels import (
    READ,
    ROUTES,
    label_names,
    retagging,
    retags_of,
    tags_of,
)
from desktopsync.connectors.google.gmail.order import early_bytes, searches
from desktopsync.connectors.google.gmail.raw import COST_PER_BYTE
from desktopsync.connectors.google.gmail.replies import GmailProfile, History, Listing
from desktopsync.core import tracing
from desktopsync.core.errors import CursorExpired
from desktopsync.core.messages import msg
from desktopsync.core.model import Collection, Cursor, Entry, Page, Part, Retag
from desktopsync.net.quota import Meter

log = logging.getLogger(__name__)

T = TypeVar("T")

_NOTHING = Listing(result_size_estimate=0)
_NEAR = 0.9


class _Snapshot(Struct, frozen=True, omit_defaults=True):
    """How far a listing has come."""

    history_id: str
    """From before it began, so that history covers whatever it misses."""
    began_at: float
    messages: int
    polled_at: float
    search: int = 0
    label: str = ""
    """The one being listed, once the searches are done."""
    page: str | None = None
    listed: int = 0
    unfiltered: int | None = None
    """How many the search with no query has found so far."""
    earlier: int | None = None
    """How many it found the time before, if it is being repeated."""
    early_bytes: int | None = None
    """How much more large mail may go before the small."""
    refused: tuple[str, ...] = ()
    """The labels that Gmail names, and will not list."""


class _Place(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """What a cursor holds."""

    history_id: str
    page: str | None = None
    snapshot: _Snapshot | None = None

    @property
    def cursor(self) -> Cursor:
        return msgspec.json.encode(self).decode()


class Changes:
    def __init__(self, api: GoogleApi, meter: Meter) -> None:
        self._api, self._meter = api, meter

    def profile(self) -> GmailProfile:
        return self._api.call("getProfile", GmailProfile, userId="me")

    def collection(self) -> Collection:
        # History says nothing of labels being made, renamed or deleted.
        return Collection("mail", ("Archive",), routes=ROUTES, tag_names=label_names(self._api))

    def after(self, collection: Collection, cursor: Cursor | None) -> Page:
        now = self._meter.clock.now()
        if cursor is None:
            profile = self.profile()
            per_day = (self._meter.limits.user_bytes_per_day or math.inf) / COST_PER_BYTE
            early = early_bytes(profile.messages_total, per_day)
            start = _Snapshot(
                profile.history_id, now, profile.messages_total, now, early_bytes=early
            )
            page = self._search(collection, _Place(profile.history_id), start)
            return replace(page, part=Part.FIRST)
        try:
            place = msgspec.json.decode(cursor, type=_Place)
        except msgspec.DecodeError as error:
            raise CursorExpired(
                msg("The saved place in Gmail's history cannot be read.")
            ) from error
        snapshot = place.snapshot
        if not snapshot or place.page or abs(now - snapshot.polled_at) >= self._meter.poll_s:
            return self._history(place)
        return (self._label if snapshot.label else self._search)(collection, place, snapshot)

    def _page(self, method: str, kind: type[T], token: str | None, **params: Any) -> T:
        size = self._meter.limits.page_size
        try:
            return self._api.call(
                method, kind, userId="me", maxResults=size, pageToken=token, **params
            )
        except Refused as error:
            if token or kind is History:
                raise CursorExpired(
                    msg("Gmail no longer knows where the last sync ended.")
                ) from error
            raise

    def _list(self, snapshot: _Snapshot, **filters: str | None) -> Listing:
        return self._page("messages.list", Listing, snapshot.page, includeSpamTrash=True, **filters)

    def _search(self, collection: Collection, place: _Place, snapshot: _Snapshot) -> Page:
        early = snapshot.early_bytes
        every = searches(snapshot.began_at, snapshot.messages, large_first=early is not None)
        search, *later = every[snapshot.search :]
        try:
            listing = self._list(snapshot, q=search.query or None)
        except Refused:
            if not search.query:
                raise
            listing = _NOTHING  # only the order suffers
        ids, new = [message.id for message in listing.messages], set[str]()
        if search.early and early is not None:
            if len(ids) > (fitting := early // search.size):  # a later search finds the rest
                ids, listing = ids[:fitting], _NOTHING
            snapshot = replace(snapshot, early_bytes=early - len(ids) * search.size)
        if ids and search.finds_new_mail and not snapshot.page:
            # What has arrived since the last poll would keep a place in the backlog for good.
            new = {entry.id for entry in self._history(place).entries}
        entries = [
            Entry(id, rank=0 if id in new else rank, size=search.size)
            for rank, id in enumerate(ids, snapshot.listed + 1)
        ]
        snapshot = replace(snapshot, listed=snapshot.listed + len(ids))
        if not later and (snapshot.unfiltered is not None or not snapshot.page):
            snapshot = replace(snapshot, unfiltered=(snapshot.unfiltered or 0) + len(ids))
        if not (later or listing.next_page_token) and self._is_short(snapshot):
            again = replace(snapshot, page=None, unfiltered=None, earlier=snapshot.unfiltered)
            page = _leading_to(place, again)
        elif later and not listing.next_page_token:
            page = _leading_to(place, replace(snapshot, search=snapshot.search + 1, page=None))
        else:
            page = _leading_on(collection, place, snapshot, listing)
        read = [Retag(id, add=READ) for id in ids]  # until the listing of UNREAD says not
        return replace(page, entries=entries, retags=read)

    def _is_short(self, snapshot: _Snapshot) -> bool:
        """Whether to list again, as the profile counts more. A list can end early, and look whole.

        The count is not promised to be exact, so two lists that agree and come near it are taken.
        """
        found = snapshot.unfiltered
        if found is None or found >= snapshot.messages:
            return False
        if found >= (expected := self.profile().messages_total):
            return False
        if snapshot.earlier is None:
            return True
        if found < max(snapshot.earlier, expected * _NEAR):
            raise CursorExpired(
                msg(
                    "Gmail listed {found:,} of {expected:,} messages.",
                    found=found,
                    expected=expected,
                )
            )
        return False

    def _label(self, collection: Collection, place: _Place, snapshot: _Snapshot) -> Page:
        """Most labels fit one page, so the next few are asked for at the same time."""
        ahead = [] if snapshot.page else _after(collection, snapshot)[: self._meter.concurrency - 1]
        steps = [snapshot, *(replace(snapshot, label=id) for id in ahead)]
        with tracing.thread_pool(len(steps), "list") as pool:
            listings = list(pool.map(self._labelled, steps))
        retags: list[Retag] = []
        refused = snapshot.refused
        for step, answer in zip(steps, listings, strict=True):
            listing = answer or _NOTHING
            refused += () if answer else (step.label,)
            add, remove = retagging(added=[step.label])
            retags += (Retag(message.id, add, remove) for message in listing.messages)
            if listing.next_page_token:
                break
        page = _leading_on(collection, place, replace(step, refused=refused), listing)
        return replace(page, retags=retags)

    def _labelled(self, snapshot: _Snapshot) -> Listing | None:
        """None if Gmail refuses. Each body and the history still tell what has that label."""
        try:
            return self._list(snapshot, labelIds=snapshot.label)
        except Denied as error:
            if snapshot.label not in self.collection().tag_names:
                return _NOTHING  # the label has just been deleted
            log.info("The label %s cannot be listed: %s", snapshot.label, error.message)
            return None

    def _history(self, place: _Place) -> Page:
        reply = self._page("history.list", History, place.page, startHistoryId=place.history_id)
        # The last word on each message counts, whatever order a page is applied in.
        fates: dict[str, Entry | None] = {}
        retags: list[Retag] = []
        for record in reply.history:
            for change in record.messages_added:
                id, labels = change.message.id, change.message.label_ids
                tags = None if labels is None else tags_of(labels)
                fates[id] = Entry(id, tags, revision=int(record.id))
            retags += retags_of(record)
            fates.update((change.message.id, None) for change in record.messages_deleted)
        # The reply's id is the mailbox's newest, so it lies beyond any pages still to come.
        token, snapshot = reply.next_page_token, place.snapshot
        if snapshot:
            snapshot = replace(snapshot, polled_at=self._meter.clock.now())
        return Page(
            cursor=_Place(place.history_id if token else reply.history_id, token, snapshot).cursor,
            entries=[entry for entry in fates.values() if entry],
            retags=retags,
            removed=[id for id, entry in fates.items() if not entry],
            more=bool(token or snapshot),
        )


def _after(collection: Collection, snapshot: _Snapshot) -> list[str]:
    """In the order of their ids, so that labels made or deleted meanwhile shift nothing."""
    return sorted(id for id in {*collection.tag_names, "UNREAD"} if id > snapshot.label)


def _leading_to(place: _Place, snapshot: _Snapshot) -> Page:
    return Page(cursor=replace(place, snapshot=snapshot).cursor, part=Part.SNAPSHOT, more=True)


def _leading_on(
    collection: Collection, place: _Place, snapshot: _Snapshot, listing: Listing
) -> Page:
    """An empty page whose cursor names the listing's next page, or else the next label."""
    if listing.next_page_token:
        return _leading_to(place, replace(snapshot, page=listing.next_page_token))
    if later := _after(collection, snapshot):
        return _leading_to(place, replace(snapshot, label=later[0], page=None))
    add, remove = retagging(added=snapshot.refused)
    cursor = _Place(snapshot.history_id).cursor
    return Page(cursor=cursor, part=Part.LAST, more=True, unlisted_tags=add | remove)

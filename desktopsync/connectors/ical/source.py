"""A feed as a source with one collection. Each change of it is listed as a whole snapshot."""

import threading
from collections.abc import Callable, Generator

from msgspec import DecodeError, Struct, json
from msgspec.structs import replace

from desktopsync.connectors.copied import copied
from desktopsync.connectors.ical.address import Address
from desktopsync.connectors.ical.download import Busy, Downloaded, Downloader
from desktopsync.connectors.ical.feed import TOO_LARGE, Feed
from desktopsync.connectors.ical.ownership import check_calendar
from desktopsync.connectors.ical.settings import FeedAccount
from desktopsync.core.codec import LARGEST_RECORD
from desktopsync.core.errors import CursorExpired, ItemRejected, SyncError
from desktopsync.core.messages import msg
from desktopsync.core.model import (
    Collection,
    Cursor,
    Entry,
    Failed,
    Fetched,
    Outcome,
    Page,
    Part,
    Window,
)
from desktopsync.core.registry import Content
from desktopsync.core.source import Sink, Source
from desktopsync.net.quota import Meter


class _Position(Struct, frozen=True):
    address: str = ""
    """Its digest."""
    conditions: dict[str, str] = {}
    gist: str = ""
    sample: dict[str, str] = {}
    by_uid: bool = True
    listing: str = ""
    """Its digest."""
    after: str = ""
    """The last id that was listed, while more are to come."""


class FeedSource(Source):
    def __init__(
        self, name: str, account: FeedAccount, secret: Callable[[], str], meter: Meter
    ) -> None:
        self._account, self._secret, self._meter = account, secret, meter
        self._downloader = Downloader(lambda: meter.limits, meter.received)
        self._lock = threading.Lock()
        self._feed: Feed | None = None
        self._listed = _Position()
        """It outlasts the cursor, which a full sync drops."""
        self._checked = account.url_digest

    @property
    def fetch_size(self) -> int:
        return 500

    def collections(self) -> list[Collection]:
        """A look may cost the whole feed. So it is rough, which the schedule reads only hourly."""
        token = f"feed {self._account.url_digest}"
        window = Window(0, days=1)  # few feeds say how far back they go
        path = (self._account.user,)
        return [Collection("feed", path, token, keeps_absent=True, rough=True, window=window)]

    def changes(self, collection: Collection, cursor: Cursor | None) -> Page:
        try:
            at = json.decode(cursor or "{}", type=_Position)
        except DecodeError:
            raise CursorExpired(msg("The feed has to be read afresh.")) from None
        with self._lock:
            if at.after and self._feed and self._listed.listing == at.listing:
                return self._page(self._feed, at, Part.SNAPSHOT)
            address = Address(self._secret())
            digest = address.digest(self._account.id)
            is_whole = bool(cursor) and not at.after
            downloaded = self._download(
                address, at.conditions if is_whole and at.address == digest else {}
            )
            if not downloaded:
                return Page(cursor=_cursor(at))
            feed, last = downloaded.feed, at if cursor else self._listed
            now = replace(last, address=digest, conditions=downloaded.conditions, after="")
            if feed.gist != last.gist:
                by_uid = not feed.has_new_uids(last.sample)
                now = replace(now, gist=feed.gist, sample=feed.sample, by_uid=by_uid)
            elif is_whole:
                self._listed = replace(now, listing="")
                return Page(cursor=_cursor(now))
            self._listed = replace(now, listing=feed.give_ids(by_uid=now.by_uid))
            return self._page(feed, self._listed, Part.FIRST)

    def fetch(
        self, collection: Collection, entries: list[Entry], sink: Sink
    ) -> Generator[Outcome, None, None]:
        for entry in entries:
            if entry.file and entry.file.facts:
                yield Failed(entry.id, _rejection(entry.file.facts))
            elif content := self._listed_feed().content(entry):
                yield Fetched(entry, sink.stage([content]), self._meter.clock.now())
            else:
                gone = ItemRejected(msg("The feed no longer shows it."), soon=True)
                yield Failed(entry.id, gone)

    def close(self) -> None:
        self._downloader.close()
        self._feed = None

    def _page(self, feed: Feed, at: _Position, part: Part) -> Page:
        size = self._meter.limits.page_size
        entries = feed.entries(at.after, size)
        more = len(entries) == size
        at = replace(at, after=entries[-1].id if more else "")
        part = part if more else part | Part.CLOSES
        return Page(cursor=_cursor(at), part=part, entries=entries, more=more)

    def _listed_feed(self) -> Feed:
        """After a restart it has to be downloaded again."""
        with self._lock:
            if feed := self._feed:
                return feed
            downloaded = self._download(Address(self._secret()), {})
            assert downloaded
            return downloaded.feed

    def _download(self, address: Address, conditions: dict[str, str]) -> Downloaded | None:
        self._meter.spend("get")
        try:
            downloaded = self._downloader.get(address, conditions)
        except Busy as busy:
            raise self._meter.hold(
                busy.message, until=busy.until(self._meter.clock.now())
            ) from None
        if not downloaded:
            return None
        if not downloaded.feed.count and any(copied(self._account, Content.EVENTS)):
            raise SyncError(
                msg("The feed has no events any more. Those in the copy stay as they are."),
                remedy=msg("Look at the calendar. Syncing goes on once it has an event again."),
            )
        if self._checked not in ("", digest := address.digest(self._account.id)):
            check_calendar(self._account, downloaded.feed)  # a command prints another address now
        self._checked, self._feed = digest, downloaded.feed
        self._listed = replace(self._listed, listing="")  # this download has no ids yet
        return downloaded


def _cursor(at: _Position) -> Cursor:
    return json.encode(at).decode()


def _rejection(fault: bytes) -> ItemRejected:
    if fault == TOO_LARGE:
        size = LARGEST_RECORD // 10**6
        return ItemRejected(msg("An event or a contact may have {size} MB at most.", size=size))
    return ItemRejected(msg("It is cut short."))

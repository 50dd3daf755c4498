"""One account's calendars as a Source.

A sync makes one call for the list of calendars and one for each calendar's changes, and files are
written from those replies. A calendar is listed again when its sync token expires, and when its
default reminders, its time zone or the account's access to it change.
"""

import hashlib
import threading
from collections.abc import Callable, Generator

import msgspec
from msgspec import Struct

from desktopsync.connectors.google.api import Declined, Denied, GoogleApi, Refused, Unusable
from desktopsync.connectors.google.calendar.events import Events, Rest
from desktopsync.connectors.google.calendar.pieces import CalendarDefaults, Listing, sort_out
from desktopsync.connectors.google.settings import GoogleAccount
from desktopsync.core.change import Change, Create, Receipt, Relocate, Update
from desktopsync.core.errors import CursorExpired, ItemRejected
from desktopsync.core.messages import msg
from desktopsync.core.model import (
    Collection,
    Cursor,
    Entry,
    Fetched,
    Outcome,
    Page,
    Part,
    Retag,
)
from desktopsync.core.probing import Probe, Trial
from desktopsync.core.source import Sink, Source, Writable
from desktopsync.net.quota import Meter
from desktopsync.text.quoting import quoted

_CALENDARS_PER_PAGE = 250
_MOST_CALENDAR_PAGES = 200
_CLAIMS = 64
_LISTED_WITHIN_S = 60
LARGEST_FILE_MB = 50
_READ_ONLY = "reader", "freeBusyReader"


class _Calendar(CalendarDefaults, frozen=True, kw_only=True, rename="camel"):
    id: str
    summary: str = ""
    summary_override: str = ""


class _Calendars(Struct, frozen=True, rename="camel"):
    items: list[_Calendar] = []
    next_page_token: str | None = None
    next_sync_token: str | None = None


class _Place(Struct, frozen=True, omit_defaults=True):
    """What a cursor holds."""

    setup: str = ""
    sync_token: str | None = None
    """None during a snapshot."""
    page_token: str | None = None


class CalendarSource(Source, Writable):
    fetch_size = 500

    def __init__(
        self, name: str, account: GoogleAccount, secret: Callable[[], str], meter: Meter
    ) -> None:
        self._api = GoogleApi("Google Calendar", ("calendar", "v3"), name, account, secret, meter)
        self._owner, self._meter = account.user, meter
        self._setups: dict[str, CalendarDefaults] = {}
        self._claims = [threading.Lock() for _ in range(_CLAIMS)]
        self._rest = Rest(meter.clock)
        self._made: dict[tuple[str, ...], float] = {}
        """When each new calendar was made, by its path."""

    @property
    def concurrency(self) -> int:
        return self._meter.concurrency

    def collections(self) -> list[Collection]:
        calendars: dict[str, Collection] = {}
        token = None
        for _ in range(_MOST_CALENDAR_PAGES):
            # Hiding a calendar only tidies Google's own list, and is no reason to lose its copy.
            reply = self._api.call(
                "calendarList.list",
                _Calendars,
                maxResults=_CALENDARS_PER_PAGE,
                showHidden=True,
                pageToken=token,
            )
            calendars |= {calendar.id: self._noted(calendar) for calendar in reply.items}
            if not (token := reply.next_page_token):
                break
        if token or not reply.next_sync_token:
            raise Unusable(msg("Google Calendar's list of calendars has no end."))
        return list(calendars.values())

    @property
    def gaps(self) -> tuple[()]:
        return ()

    def confirm(self, collection: Collection) -> Collection | None:
        try:
            return self._noted(
                self._api.call("calendarList.get", _Calendar, calendarId=collection.id)
            )
        except (Declined, Refused) as error:
            if error.status in (404, 410):
                return None
            raise ItemRejected(
                msg(
                    "This calendar is no longer listed. Its copy is kept. {message}",
                    message=error.message,
                ),
                remedy=msg("Ask its owner for access, or leave the calendar out."),
            ) from error

    def _noted(self, calendar: _Calendar) -> Collection:
        self._setups[calendar.id] = calendar
        name = calendar.summary_override or calendar.summary or calendar.id
        return Collection(calendar.id, (name,), extension=".ics")

    def changes(self, collection: Collection, cursor: Cursor | None) -> Page:
        try:
            place = msgspec.json.decode(cursor or "{}", type=_Place)
        except msgspec.DecodeError as error:
            raise CursorExpired(msg("The calendar's cursor cannot be read.")) from error
        reply = self._events(collection, place)
        setup = _digest(reply)
        self._setups[collection.id] = msgspec.structs.replace(reply, items=[])
        if cursor and setup != place.setup:
            # These bear on every event, and Google reports none of the events as changed.
            raise CursorExpired(msg("The calendar's reminders, time zone or sharing have changed."))
        if more := bool(reply.next_page_token):
            place_after = _Place(setup, place.sync_token, reply.next_page_token)
        else:
            place_after = _Place(setup, reply.next_sync_token)
        part = Part.DELTA
        if not place.sync_token:
            part = (Part.SNAPSHOT if cursor else Part.FIRST) | (Part.DELTA if more else Part.LAST)
        pieces, removed = sort_out(reply.items, reply)
        return Page(
            cursor=msgspec.json.encode(place_after).decode(),
            part=part,
            pieces=pieces,
            removed=removed,
            more=more,
        )

    def fetch(
        self, collection: Collection, entries: list[Entry], sink: Sink
    ) -> Generator[Outcome, None, None]:
        from desktopsync.connectors.google.calendar import ics  # an idle sync needs no icalendar

        for entry in entries:
            assert entry.file
            try:
                body, changed_at = ics.render(entry.file.facts, self._owner)
            except ItemRejected as error:
                yield Fetched(entry, sink.stage([ics.render_as_json(entry.file.facts)]), 0, error)
            else:
                yield Fetched(entry, sink.stage([body]), changed_at)

    def push_size(self, change: Change) -> int:
        return 4

    def check(self, collection: Collection, change: Change) -> None:
        if isinstance(change, Retag) or (isinstance(change, Create) and not change.body):
            raise ItemRejected(
                msg("A calendar holds only events."),
                remedy=msg("Put .ics files straight into its folder."),
            )
        for calendar in collection, change.to if isinstance(change, Relocate) else collection:
            if self._setups.get(calendar.id, CalendarDefaults()).access_role in _READ_ONLY:
                raise ItemRejected(
                    msg(
                        "This account may only read the calendar {name}.",
                        name=quoted(calendar.name),
                    ),
                    remedy=msg("Ask its owner to let you make changes, or use another calendar."),
                )
        body = change.body if isinstance(change, Create | Update) else None
        if body and body.size > LARGEST_FILE_MB * 10**6:
            raise ItemRejected(
                msg(
                    "This calendar file is larger than {largest_file_mb} MB.",
                    largest_file_mb=LARGEST_FILE_MB,
                ),
                remedy=msg("Export it again in parts, or without its attachments."),
            )

    def push(self, collection: Collection, changes: list[Change]) -> Generator[Receipt, None, None]:
        from desktopsync.connectors.google.calendar.sending import EventSender

        if collection.id not in self._setups:
            self.collections()
        sender = EventSender(self._calendar, collection.id, self._claims, self._rest)
        yield from map(sender.send, changes)

    def make_folders(
        self, paths: list[tuple[str, ...]]
    ) -> Generator[tuple[tuple[str, ...], ItemRejected | None], None, None]:
        """Calendars, which are shared with nobody."""
        now = self._meter.clock.now()
        self._made = {path: at for path, at in self._made.items() if now < at + _LISTED_WITHIN_S}
        there = {calendar.path for calendar in self.collections()}
        for path in paths:
            refusal = None
            try:
                if path in there:
                    self._made.pop(path, None)
                elif path not in self._made:
                    self._api.do("calendars.insert", body={"summary": path[-1]})
                    if path not in {calendar.path for calendar in self.collections()}:
                        self._made[path] = now
            except (Denied, ItemRejected) as error:
                refusal = ItemRejected(error.message, remedy=error.remedy)
            yield path, refusal

    def probe(self, trial: Trial) -> Probe:
        from desktopsync.connectors.google.calendar.probe import CalendarProbe

        return CalendarProbe(trial, self._api, self._owner)

    def close(self) -> None:
        self._api.close()

    def _calendar(self, id: str) -> Events:
        return Events(self._api, id, self._setups.get(id, CalendarDefaults()))

    def _events(self, collection: Collection, place: _Place) -> Listing:
        try:
            reply = self._api.call(
                "events.list",
                Listing,
                calendarId=collection.id,
                maxResults=self._meter.limits.page_size,
                syncToken=place.sync_token,
                pageToken=place.page_token,
            )
        except (Declined, Refused) as error:
            if place.setup and error.status in (400, 410):
                raise CursorExpired(error.message) from error
            raise ItemRejected(
                msg("This calendar's events cannot be read. {message}", message=error.message),
                remedy=msg(
                    "Ask its owner to let you see all event details, or leave the calendar out."
                ),
            ) from error
        if reply.next_page_token:
            leads_on = reply.next_page_token != place.page_token
        else:
            leads_on = bool(reply.next_sync_token)  # only this proves that the listing is whole
        if not leads_on or not all(isinstance(event.get("id"), str) for event in reply.items):
            raise Unusable(msg("Google Calendar sent an unusable list of events."))
        return reply


def _digest(setup: CalendarDefaults) -> str:
    facts = setup.access_role, setup.time_zone, sorted(setup.default_reminders)
    return hashlib.sha256(msgspec.json.encode(facts)).hexdigest()[:16]

"""Each kind of change as calls, and Google's answers as receipts."""

from collections.abc import Callable, Sequence
from threading import Lock

from desktopsync.connectors.google.api import Denied
from desktopsync.connectors.google.calendar.creating import Creation
from desktopsync.connectors.google.calendar.editing import EventEdit, Held, Outdated
from desktopsync.connectors.google.calendar.events import GONE, Events, Rest
from desktopsync.connectors.google.calendar.reading import read
from desktopsync.core.change import (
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
from desktopsync.core.errors import ItemRejected, Transient, UploadsSpent
from desktopsync.core.messages import msg
from desktopsync.core.model import Entry, Failed, Gone
from desktopsync.formats.ical.components import Unreadable
from desktopsync.formats.ical.times import moment
from desktopsync.formats.ical.zones import zone_named

_MEANWHILE = msg("This series was changed in Google Calendar while it was being sent.")


class EventSender:
    def __init__(
        self, calendars: Callable[[str], Events], id: str, claims: Sequence[Lock], rest: Rest
    ) -> None:
        self._calendars, self._id, self._calendar = calendars, id, calendars(id)
        self._claims, self._rest = claims, rest

    def send(self, change: Change) -> Receipt:
        if self._rest.lasts:
            return _resting(change)
        try:
            if isinstance(change, Create):
                return Creation(self._calendar, change, self._claims).make()
            if isinstance(change, Update):
                return self._update(change)
            if isinstance(change, Relocate):
                return self._relocate(change)
            assert isinstance(change, Discard)
            return self._discard(change)
        except Outdated:
            return _stale(change)
        except Denied as error:
            return self._denied(change, error)
        except Unreadable as error:
            remedy = msg("Correct the file, or make the change in Google Calendar.")
            said = msg("This file cannot be sent, because {cause}.", cause=error.cause)
            return Failed(change.id, ItemRejected(said, remedy=remedy))
        except (ItemRejected, Unconfirmed) as error:
            return Failed(change.id, error)

    def _denied(self, change: Change, error: Denied) -> Receipt:
        if error.status == 412:
            return _stale(change)
        if error.status in GONE and not isinstance(change, Create):
            # A calendar that is no longer shared answers 404 as well. The next listing tells.
            return Gone(change.id) if error.status == 410 else Stale(change.id)
        if error.reason == "quotaExceeded":
            self._rest.begin()
            return _resting(change)
        remedy = msg("Undo the change here, or try it in Google Calendar.")
        return Failed(change.id, ItemRejected(error.message, remedy=remedy))

    def _update(self, change: Update) -> Receipt:
        calendar, held = self._calendar, _held(change.entry)
        held.meaning()  # refuses one that is kept only as JSON
        zone = zone_named((held.main or held.live[0])["start"].get("timeZone", ""))
        wanted, *others = read(change.body.read(), zone or calendar.zone)
        if others:
            raise Unreadable(msg("it holds a second event, which needs a file of its own"))
        edit = EventEdit(calendar, held, wanted)
        if not edit.is_needed:
            return Pushed(change.id)
        held.confirm(calendar)
        try:
            edit.make()
        except (Outdated, Denied) as error:
            if edit.replies and (isinstance(error, Outdated) or error.status in (412, *GONE)):
                return Failed(change.id, Transient(_MEANWHILE))
            raise
        if edit.strays:
            when = moment(edit.strays[0])
            raise Unreadable(msg("its RECURRENCE-ID {when} is not a date of the series", when=when))
        events = calendar.series(held.live[0])
        before = {event["id"]: event.get("etag") for event in held.live}
        replaced = [
            e["id"] for e in edit.replies if before.get(e["id"]) not in (None, e.get("etag"))
        ]
        if any(e["id"] in replaced and e.get("etag") == before[e["id"]] for e in events):
            return Failed(change.id, Transient(lost().message))
        events = events if held.is_series else edit.replies
        return Pushed(change.id, pieces=calendar.pieces(events))

    def _relocate(self, change: Relocate) -> Receipt:
        if change.to.id == self._id:  # the event names the file, and not the other way round
            return Pushed(change.id)
        if not _held(change.entry).main:
            raise Unreadable(msg("single dates of a series cannot move to another calendar"))
        try:
            self._calendar.move(change.id, change.to.id)
        except Denied:
            # An earlier try may have worked. An invitation, though, is in both calendars.
            if self._calendar.holds(change.id):
                raise
            if not self._calendars(change.to.id).holds(change.id):
                raise
        return Pushed(change.id)

    def _discard(self, change: Discard) -> Receipt:
        held = _held(change.entry)
        try:
            held.confirm(self._calendar)
        except Outdated:
            if held.main and not self._calendar.holds(change.id):
                return Gone(change.id)
            raise
        for event in [held.main] if held.main else held.live:
            self._calendar.delete(event)
        return Pushed(change.id)


def _held(entry: Entry) -> Held:
    assert entry.file
    return Held(entry.file.facts)


def _resting(change: Change) -> Receipt:
    said = msg("Google Calendar takes no more changes from this account for some hours.")
    return Failed(change.id, UploadsSpent(said, remedy=msg("The change is sent after that.")))


def _stale(change: Change) -> Receipt:
    if isinstance(change, Create):
        return Failed(change.id, Transient(_MEANWHILE))
    return Stale(change.id)

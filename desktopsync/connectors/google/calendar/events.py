"""The calls on one calendar's events that sending needs. None of them sends mail."""

from datetime import UTC, tzinfo

import msgspec

from desktopsync.connectors.google.api import Denied, GoogleApi, Unusable
from desktopsync.connectors.google.calendar.pieces import CalendarDefaults, Json, Listing, sort_out
from desktopsync.core.clock import Clock
from desktopsync.core.messages import msg
from desktopsync.core.model import Piece
from desktopsync.formats.ical.zones import zone_named

GONE = 404, 410
_MOST_PAGES = 100
_REST_S = 3 * 3600


class Rest:
    """From sending, once Google's limit against abuse is reached. Reading goes on."""

    def __init__(self, clock: Clock) -> None:
        self._clock, self._until = clock, 0.0

    def begin(self) -> None:
        self._until = self._clock.now() + _REST_S

    @property
    def lasts(self) -> bool:
        return self._clock.now() < self._until


class Events:
    def __init__(self, api: GoogleApi, calendar: str, setup: CalendarDefaults) -> None:
        self._api, self._calendar, self._setup = api, calendar, setup

    @property
    def zone(self) -> tzinfo:
        return zone_named(self._setup.time_zone) or UTC

    def pieces(self, events: list[Json]) -> list[Piece]:
        copies = msgspec.json.decode(msgspec.json.encode(events))
        return sort_out(copies, self._setup)[0]

    def with_uid(self, uid: str) -> list[Json]:
        """Deleted ones too."""
        return self._list("events.list", iCalUID=uid, showDeleted=True)

    def marked(self, name: str, value: str) -> list[Json]:
        return self._list("events.list", privateExtendedProperty=f"{name}={value}")

    def series(self, event: Json) -> list[Json]:
        """What there is now of the series that this event is, or is a date of."""
        id = event.get("recurringEventId", event["id"])
        found = self.with_uid(event.get("iCalUID") or f"{id}@google.com")
        return [each for each in found if each.get("recurringEventId", each["id"]) == id]

    def date(self, series: str, original: str) -> Json | None:
        """Changed, cancelled or plain. None if the series has no such date."""
        params = {"eventId": series, "originalStart": original, "showDeleted": True}
        return next(iter(self._list("events.instances", **params)), None)

    def holds(self, id: str) -> bool:
        try:
            return is_live(self._event("events.get", eventId=id))
        except Denied as error:
            if error.status in GONE:
                return False
            raise

    def add(self, body: Json) -> Json:
        """Google imports an event only into the calendar of its organiser or of a guest."""
        guests, own = body.get("attendees", []), self._calendar
        people = (person["email"].lower() for person in [body.get("organizer"), *guests] if person)
        if "organizer" in body and own.lower() not in people:
            if "@group.calendar." in body["organizer"]["email"]:
                # It was another calendar's own event. As a guest, nobody could change it.
                body = {name: value for name, value in body.items() if name != "organizer"}
            else:
                body = body | {"attendees": [*guests, {"email": own, "responseStatus": "accepted"}]}
        try:
            return self._event("events.import_", body=body, supportsAttachments=True)
        except Denied as error:
            if error.reason != "participantIsNeitherOrganizerNorAttendee":
                raise
        # Without its guests too: as their organiser, this calendar would invite them.
        private = {name: v for name, v in body.items() if name not in ("organizer", "attendees")}
        return self._event("events.import_", body=private, supportsAttachments=True)

    def patch(self, event: Json, body: Json) -> Json:
        return self._event("events.patch", body=body, **_quietly(event))

    def delete(self, event: Json) -> None:
        self._api.do("events.delete", calendarId=self._calendar, **_quietly(event))

    def move(self, id: str, destination: str) -> None:
        self._event("events.move", eventId=id, destination=destination, sendUpdates="none")

    def _event(self, method: str, **params: object) -> Json:
        event = self._api.call(method, Json, calendarId=self._calendar, **params)
        return _checked([event])[0]

    def _list(self, method: str, **params: object) -> list[Json]:
        found, token = [], None
        for _ in range(_MOST_PAGES):
            page = self._api.call(
                method,
                Listing,
                calendarId=self._calendar,
                maxResults=2500,
                pageToken=token,
                **params,
            )
            found += _checked(page.items)
            if not (token := page.next_page_token):
                return found
        raise Unusable(msg("Google Calendar's list of events has no end."))


def is_live(event: Json) -> bool:
    return event.get("status") != "cancelled"


def _quietly(event: Json) -> Json:
    return {"eventId": event["id"], "sendUpdates": "none", "headers": {"If-Match": event["etag"]}}


def _checked(events: list[Json]) -> list[Json]:
    if not all(isinstance(event.get("id"), str) for event in events):
        raise Unusable(msg("Google Calendar sent an unusable event."))
    return events

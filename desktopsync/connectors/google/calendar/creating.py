"""New files as private copies of their events, which invite nobody."""

from collections.abc import Sequence
from threading import Lock

from desktopsync.connectors.google.api import Denied
from desktopsync.connectors.google.calendar.bodies import whole
from desktopsync.connectors.google.calendar.editing import EventEdit, Held
from desktopsync.connectors.google.calendar.events import Events, is_live
from desktopsync.connectors.google.calendar.pieces import Json
from desktopsync.connectors.google.calendar.reading import Series, read
from desktopsync.core.change import Create, Pushed, lost, unanswered
from desktopsync.core.errors import Transient
from desktopsync.core.messages import msg
from desktopsync.formats.ical.components import Unreadable
from desktopsync.formats.identity import first_uid_digest

# Private properties by which a later try knows an event again, whatever its UID has become.
_CREATE, _PART = "desktopsyncCreate", "desktopsyncPart"
_MOST_UIDS = 5


class Creation:
    def __init__(self, calendar: Events, change: Create, claims: Sequence[Lock]) -> None:
        assert change.body
        self._calendar, self._change, self._claims = calendar, change, claims
        self._series = read(change.body.read(), calendar.zone)
        self._earlier: dict[str, Json] = {}
        self._made: list[str] = []
        self._events: list[Json] = []
        self._is_new = self._lost_guests = False

    def make(self) -> Pushed:
        parts = [part for series in self._series for part in _parts(series)]
        if not parts:
            raise Unreadable(msg("its event is cancelled"))
        if self._change.again:
            marked = filter(_is_main, self._calendar.marked(_CREATE, self._change.id))
            self._earlier = {_marks(event).get(_PART, ""): event for event in marked}
        names = [first_uid_digest(p.uid) if p.uid else str(n) for n, p in enumerate(parts)]
        if len(names) == len(self._earlier) == 1:  # its UID may have been edited since
            names = list(self._earlier)
        for part, name in zip(parts, names, strict=True):
            self._part(part, name)
        alone = len(self._made) == len(self._series) == 1
        return Pushed(
            self._change.id,
            made=self._made[0] if alone else None,
            found=not self._is_new,
            pieces=self._calendar.pieces(self._events),
            dropped=("ORGANIZER", "ATTENDEE") if self._lost_guests else (),
        )

    def _part(self, series: Series, name: str) -> None:
        calendar = self._calendar
        main = self._earlier.get(name) or self._add(series, name)
        self._made.append(main["id"])
        if series.main and not main.get("attendees"):
            self._lost_guests |= bool(whole(series.main, series.off).get("attendees"))
        events, strays = [main], []
        if name in self._earlier and main.get("recurrence"):
            events = calendar.series(main) or events
        if series.dates:
            # Only what is missing: what an earlier try made may have been edited since.
            was = (held := Held.of(events, calendar)).meaning()
            missing = {key: event for key, event in series.dates.items() if key not in was.off}
            edit = EventEdit(calendar, held, Series("", was.main, missing | was.dates, was.off))
            edit.make()
            strays = edit.strays
            if edit.replies:
                events = calendar.series(main)
        self._events += events
        for key in strays:
            self._part(Series("", series.dates[key]), f"{name}-{key}")

    def _add(self, series: Series, name: str) -> Json:
        """Google's import may overwrite an event that has the UID, even a deleted one."""
        assert series.main
        marks = {_CREATE: self._change.id, _PART: name}
        body = whole(series.main, series.off) | {"extendedProperties": {"private": marks}}
        derived = (f"{self._change.id}-{name}-{n}@desktopsync" for n in range(_MOST_UIDS))
        for uid in filter(None, (series.uid, *derived)):
            with self._claims[hash(uid) % len(self._claims)]:  # another thread may have a copy
                holders = self._calendar.with_uid(uid)
                for event in filter(_is_main, holders):
                    if [_marks(event).get(n) for n in (_CREATE, _PART)] == [self._change.id, name]:
                        return self._earlier.setdefault(name, event)
                if not holders and self._change.under_way:
                    raise unanswered()
                if not holders and (added := self._import(body, uid, spare=uid != series.uid)):
                    return added
        raise Transient(msg("Google Calendar takes every new event for a duplicate."))

    def _import(self, body: Json, uid: str, *, spare: bool) -> Json | None:
        """None if another UID may do."""
        try:
            event = self._calendar.add(body | {"iCalUID": uid})
        except Denied as error:
            if error.status == 409:  # a deleted event that is no longer listed
                return None
            if error.status == 400 and not spare:  # Google refuses some UIDs that it gave itself
                return None
            raise
        if not self._calendar.holds(event["id"]):
            raise lost()
        self._is_new = True
        return event


def _parts(series: Series) -> list[Series]:
    """Dates that come without their series become events of their own."""
    if series.main:
        return [] if series.main.cancelled else [series]
    return [Series("" if n else series.uid, e) for n, e in enumerate(series.dates.values())]


def _is_main(event: Json) -> bool:
    return is_live(event) and "recurringEventId" not in event


def _marks(event: Json) -> dict[str, str]:
    return dict(event.get("extendedProperties", {}).get("private", {}))

"""What the calls that change events do to a calendar."""

import hashlib
from datetime import UTC, datetime
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from desktopsync.demo.google.calendar_store import Calendar, Json, moment
from desktopsync.demo.google.errors import api_error, invalid, not_found
from desktopsync.demo.server import Refusal

_READ_ONLY = {"id", "etag", "kind", "created", "updated", "creator", "htmlLink", "hangoutLink"}
_SHARED = "summary", "description", "location", "start", "end", "recurrence"
_ZONES = cache(available_timezones)


def import_event(calendar: Calendar, body: Json) -> Json:
    _may_write(calendar)
    if not (uid := body.get("iCalUID")):
        raise invalid("Missing iCalUID.")
    if calendar.refuses_googles_uids and uid.endswith("@google.com"):
        raise invalid("Invalid iCalUID value.")
    _validate(event := _patched({}, body))
    people = [event.get("organizer", {"email": calendar.id}), *event.get("attendees", [])]
    entitled = people if calendar.takes_guest_copies else people[:1]
    if calendar.id.lower() not in (person.get("email", "").lower() for person in entitled):
        said = "The calendar's owner must be the organizer or an attendee of an imported event."
        raise _refusal(400, "participantIsNeitherOrganizerNorAttendee", said)
    id = hashlib.sha256(uid.encode()).hexdigest()[:26]
    for known in calendar.with_uid(uid):
        if known["status"] == "cancelled" and "recurringEventId" not in known:
            raise _refusal(409, "duplicate", "The requested identifier already exists.")
        id = str(known.get("recurringEventId", known["id"]))  # it is overwritten
    for person in people:
        if person.get("email") == calendar.id:
            person["self"] = True
    return calendar.events[calendar.add(event.pop("summary", ""), id=id, **event)]


def patch_event(calendar: Calendar, id: str, body: Json, etag: str | None) -> Json:
    old = _current(calendar, id, etag, cancelled_too=True)
    if old.get("locked") and body.keys() & _SHARED:
        raise _refusal(403, "forbiddenForNonOrganizer", "Only the organizer can change this.")
    _validate(new := _patched(old, {k: v for k, v in body.items() if k != "organizer"}))
    calendar.put(new)
    for each in calendar.exceptions(id):
        if not _occurs(new, each["originalStartTime"]):
            calendar.delete(each["id"])
        elif each["status"] != "cancelled":  # it follows its series in what it has not changed
            follows = [k for k in body if k in _SHARED[:3] and each.get(k) == old.get(k)]
            calendar.put(_patched(each, {name: body[name] for name in follows}))
    return calendar.events[id]


def delete_event(calendar: Calendar, id: str, etag: str | None) -> Json:
    event = _current(calendar, id, etag)
    if "recurringEventId" in event:
        calendar.put(event | {"status": "cancelled"})
    else:
        calendar.trash.append(event)
        calendar.delete(id)
    return event


def move_event(calendar: Calendar, id: str, to: Calendar) -> Json:
    event = _current(calendar, id, None)
    _may_write(to)
    if "recurringEventId" in event:
        raise _refusal(400, "cannotChangeOrganizerOfInstance", "Cannot move an instance.")
    if event["eventType"] != "default":
        raise _refusal(400, "eventTypeRestriction", "This type of event cannot be moved.")
    if event["organizer"].get("email") != calendar.id:
        raise _refusal(403, "forbiddenForNonOrganizer", "Only the organizer can move this event.")
    for each in (event, *calendar.exceptions(id)):
        to.put(each | {"organizer": {"email": to.id, "self": True}})
    calendar.delete(id)
    return to.events[id]


def find(calendar: Calendar, id: str) -> Json | None:
    """Each date of a series has an id, even while it is no exception."""
    series, _, stamp = id.rpartition("_")
    known = calendar.events.get(id)
    if series not in calendar.events or "start" in (known or {}):
        return known
    return instance(calendar, series, stamp) or known


def instance(calendar: Calendar, series: str, original_start: str) -> Json | None:
    main = calendar.events[series]
    try:
        when = datetime.fromisoformat(original_start)
    except ValueError:
        raise invalid("Invalid value for originalStart.") from None
    start = _time_like(main.get("start", {}), when)
    if not _occurs(main, start):
        return None
    plain = calendar.date_of(series, start)
    if "start" in (known := calendar.events.get(plain["id"], {})):
        return known
    end = _time_like(main["end"], when + (_instant(main["end"]) - _instant(main["start"])))
    return plain | {"start": start, "end": end}


def _current(calendar: Calendar, id: str, etag: str | None, *, cancelled_too: bool = False) -> Json:
    _may_write(calendar)
    if not (event := find(calendar, id)):
        raise not_found()
    if "start" not in event or (event["status"] == "cancelled" and not cancelled_too):
        raise _refusal(410, "deleted", "Resource has been deleted")
    if etag not in (None, event["etag"]):
        raise _refusal(412, "conditionNotMet", "Precondition Failed")
    return event


def _may_write(calendar: Calendar) -> None:
    if calendar.role in ("reader", "freeBusyReader"):
        raise _refusal(403, "requiredAccessLevel", "You need writer access to this calendar.")


def _patched(old: Json, body: Json) -> Json:
    """Objects are merged, lists are replaced, and null takes a field away."""
    new = dict(old)
    for name, value in body.items():
        if value in (None, "", []):
            new.pop(name, None)
        elif name not in _READ_ONLY:
            new[name] = _patched(old.get(name, {}), value) if isinstance(value, dict) else value
    return new


def _validate(event: Json) -> None:
    for name in ("start", "end"):
        time = event.get(name, {})
        if ("date" in time) == ("dateTime" in time) or ("date" in time) != (
            "date" in event["start"]
        ):
            raise invalid(f"Invalid {name} time.")
        zone = time.get("timeZone")
        if zone not in _ZONES() and (zone or ("recurrence" in event and "dateTime" in time)):
            raise invalid(f"Missing or invalid time zone definition for {name} time.")
    if _instant(event["end"]) < _instant(event["start"]):
        raise _refusal(400, "timeRangeEmpty", "The specified time range is empty.")
    reminders = event.get("reminders", {})
    minutes = [reminder["minutes"] for reminder in reminders.get("overrides", [])]
    if len(minutes) > 5 * (not reminders.get("useDefault")):
        raise invalid("Too many reminders, or both the default ones and others.")
    if not all(0 <= each <= 40_320 for each in minutes):
        raise invalid("Invalid reminder.")
    try:
        _occurs(event, event["start"])
    except (ValueError, TypeError):
        raise invalid("Invalid recurrence rule.") from None


def _occurs(main: Json, original: Json) -> bool:
    from dateutil.rrule import rrulestr

    if "recurrence" not in main or ("date" in original) != ("date" in main["start"]):
        return False
    start = _instant(main["start"])
    if start.tzinfo:
        start = start.astimezone(ZoneInfo(main["start"]["timeZone"]))
    lines = "\n".join(main["recurrence"]).replace(";VALUE=DATE:", ":")
    return _instant(original) in rrulestr(lines, dtstart=start, compatible=True)


def _instant(time: Json) -> datetime:
    return datetime.fromisoformat(time["date"]) if "date" in time else moment(time).astimezone(UTC)


def _time_like(time: Json, when: datetime) -> Json:
    return {"date": str(when.date())} if "date" in time else time | {"dateTime": when.isoformat()}


def _refusal(status: int, reason: str, message: str) -> Refusal:
    return Refusal(api_error(status, reason, message))

"""A series, with its exceptions and cancelled dates, as one iCalendar file.

Each field is taken out of the event as it is written. Whatever is left goes into X- properties, so
a field that Google adds later is kept as well.
"""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, tzinfo
from functools import cached_property

import msgspec
from icalendar import vRecur

from desktopsync.connectors.google.calendar.pieces import MALFORMED, Json, Reminder, instant
from desktopsync.connectors.google.calendar.repairs import repaired
from desktopsync.core.errors import ItemRejected
from desktopsync.core.messages import msg
from desktopsync.formats.ical.lines import Lines, as_json, extras
from desktopsync.formats.ical.vtimezone import vtimezone
from desktopsync.formats.ical.zones import zone_named
from desktopsync.text.quoting import quoted

_HEAD = (
    b"BEGIN:VCALENDAR\r\nVERSION:2.0\r\n"
    b"PRODID:-//DesktopSync//DesktopSync//EN\r\nCALSCALE:GREGORIAN\r\n"
)
_EPOCH = datetime.fromtimestamp(0, UTC)
TEXTS = {"summary": "SUMMARY", "description": "DESCRIPTION", "location": "LOCATION"}
_LINKS = {"htmlLink": "URL", "hangoutLink": "X-GOOGLE-CONFERENCE"}
_WORDS = {
    "status": ("STATUS", ("confirmed", "tentative")),
    "transparency": ("TRANSP", ("opaque", "transparent")),
    "visibility": ("CLASS", ("public", "private", "confidential")),
}
ANSWERS = {
    "needsAction": "NEEDS-ACTION",
    "accepted": "ACCEPTED",
    "declined": "DECLINED",
    "tentative": "TENTATIVE",
}
_FEATURES = {"video": "VIDEO", "phone": "PHONE", "sip": "AUDIO"}
_PERSON = {"displayName": "CN", "additionalGuests": "X-NUM-GUESTS", "comment": "X-RESPONSE-COMMENT"}
_ATTACHMENT = {"title": "FILENAME", "mimeType": "FMTTYPE"}
_RULE = re.compile(r"(RRULE|EXRULE)(?:;[\w=-]+)*:([\w=;,+-]+)", re.ASCII | re.IGNORECASE)
_DATES = re.compile(
    r'(RDATE|EXDATE)((?:;[\w-]+=(?:"[^"]*"|[^";:]*))*):(\d{8}[\dTZPWDHMS,/]*)',
    re.ASCII | re.IGNORECASE,
)
_PARAMETER = re.compile(r';([\w-]+)=(?:"([^"]*)"|([^";:]*))')


def render(facts: bytes, owner: str) -> tuple[bytes, float]:
    """The file, and when it last changed. `owner` is the address that reminders are mailed to."""
    try:
        return _Series(facts, owner).render()
    except MALFORMED as error:
        raise ItemRejected(
            msg("This event cannot be written as iCalendar: {error}.", error=quoted(str(error))),
            remedy=msg("Open it in Google Calendar and save its time and repetition again."),
        ) from error


def render_as_json(facts: bytes) -> bytes:
    """For an event that `render` refuses: all that Google has of it, and no time."""
    lines = Lines()
    for event in msgspec.json.decode(facts, type=list[Json]):
        lines.add("BEGIN", "VEVENT")
        lines.text("UID", str(event.get("iCalUID") or f"{event['id']}@google.com"))
        lines.add("DTSTAMP", _stamp(_EPOCH))
        lines.text("SUMMARY", str(event.get("summary", "")))
        lines.text("X-GOOGLE-ORIGINAL", as_json(event))
        lines.add("END", "VEVENT")
    return _HEAD + b"\r\n".join([*lines.written, b"END:VCALENDAR", b""])


class _Series:
    def __init__(self, facts: bytes, owner: str) -> None:
        self._facts, self._owner = facts, owner
        self._lines = Lines()
        self._first_years: dict[tzinfo, int] = {}
        self._changed = _EPOCH

    def render(self) -> tuple[bytes, float]:
        events = msgspec.json.decode(self._facts, type=list[Json])
        off = [e["originalStartTime"] for e in events if e.get("status") == "cancelled"]
        live = [e for e in events if e.get("status") != "cancelled"]
        live.sort(key=lambda event: "recurringEventId" in event)
        # Someone who is invited to single dates gets those without their series.
        first = live[0]
        uid = first.get("iCalUID") or f"{first.get('recurringEventId', first['id'])}@google.com"
        zone = (first.get("originalStartTime") or first["start"]).get("timeZone")
        for event in live:
            self._event(event, uid, zone, off)
        zones = b"".join(vtimezone(*used) for used in self._first_years.items())
        body = b"\r\n".join([*self._lines.written, b"END:VCALENDAR", b""])
        return _HEAD + zones + body, self._changed.timestamp()

    @cached_property
    def _originals(self) -> dict[str, Json]:
        return {event["id"]: event for event in msgspec.json.decode(self._facts)}

    def _event(self, event: Json, uid: str, series_zone: str | None, off: list[Json]) -> None:
        lines, id = self._lines, event["id"]
        lines.altered = False
        lines.add("BEGIN", "VEVENT")
        lines.text("UID", uid)
        if event.get("iCalUID") == uid:
            del event["iCalUID"]
        self._times(event, series_zone, off)
        self._stamps(event)
        self._details(event)
        self._people(event)
        reminders = event.pop("reminders", {})
        alarms = reminders.pop("defaults", []) + reminders.pop("overrides", [])
        alarms = sorted(msgspec.convert(alarms, list[Reminder]))
        if reminders:
            event["reminders"] = reminders
        for name, value in extras(event).items():
            lines.text(name, value)
        if lines.altered:  # by a forbidden character, or by the repair of a rule
            lines.text("X-GOOGLE-ORIGINAL", as_json(self._originals[id]))
        for alarm in alarms:
            self._alarm(alarm)
        lines.add("END", "VEVENT")

    def _times(self, event: Json, series_zone: str | None, off: list[Json]) -> None:
        rules = event.pop("recurrence", [])
        zone = event["start"].get("timeZone")
        if rules and "date" not in event["start"] and not zone_named(zone or "UTC"):
            # In UTC its dates would move by an hour with summer time.
            raise ValueError(f"it repeats in the unknown time zone {zone}")
        start = _start(event["start"]) if rules else date.min
        for field, name, its_zone in (
            ("start", "DTSTART", zone),
            ("end", "DTEND", event.get("end", {}).get("timeZone", zone)),
            ("originalStartTime", "RECURRENCE-ID", series_zone),
        ):
            if field in event:
                time = event.pop(field)
                self._time(name, time, its_zone, repeats=bool(rules))
        lines = [line for rule in rules for line in rule.splitlines() if line.strip()]
        if unread := [line for line in lines if not self._has_written(line, start)]:
            event["recurrence"] = unread
        for time in off if rules else ():
            self._time("EXDATE", time, zone)

    def _time(self, name: str, time: Json, zone_name: str | None, *, repeats: bool = False) -> None:
        params, zone = {}, None
        if "date" in time:
            params["VALUE"] = "DATE"
            value = date.fromisoformat(time["date"]).isoformat().replace("-", "")
        else:
            when = datetime.fromisoformat(time["dateTime"])
            if not when.tzinfo:
                raise ValueError(f"the time {when} is in no known time zone")
            zone = zone_named(zone_name or "UTC") or UTC
            when = when.astimezone(zone)
            if when.fold and not repeats:  # a local time that occurs twice always means the first
                when, zone = when.astimezone(UTC), UTC
            if zone is not UTC:
                params["TZID"] = self._use(zone, when.year)
            value = _stamp(when)
        if time.get("timeZone", str(zone)) != str(zone):
            params["X-GOOGLE-TIME-ZONE"] = time["timeZone"]
        self._lines.add(name, value, params)

    def _has_written(self, line: str, start: date) -> bool:
        valid = None
        with suppress(*MALFORMED):
            self._recurrence(fixed := repaired(line, start))
            valid = fixed
        self._lines.altered |= valid != line
        return valid is not None

    def _recurrence(self, line: str) -> None:
        if (rule := _RULE.fullmatch(line.strip())) and "FREQ" in vRecur.from_ical(rule[2].upper()):
            self._lines.add(rule[1].upper(), rule[2].upper().rstrip(";"))
        elif dates := _DATES.fullmatch(line.strip()):
            params = {key.upper(): a or b for key, a, b in _PARAMETER.findall(dates[2])}
            values = dates[3].upper().split(",")
            starts = [datetime.fromisoformat(value.partition("/")[0]) for value in values]
            if name := params.pop("TZID", None):
                if not (zone := zone_named(name)):
                    raise ValueError(f"it repeats in the unknown time zone {name}")
                params["TZID"] = self._use(zone, min(start.year for start in starts))
                if zone is UTC:
                    del params["TZID"]
                    values = [re.sub(r"(\d{8}T\d{6})Z?", r"\1Z", value) for value in values]
            self._lines.add(dates[1].upper(), ",".join(values), params)
        else:
            raise ValueError(f"{line} is no rule of repetition")

    def _use(self, zone: tzinfo, year: int) -> str:
        if zone is not UTC:
            self._first_years[zone] = min(year, self._first_years.get(zone, year))
        return str(zone)

    def _stamps(self, event: Json) -> None:
        stamp = _EPOCH  # never the present: the same event must give the same file
        for field, name in (("created", "CREATED"), ("updated", "LAST-MODIFIED")):
            if when := instant(event, field):
                del event[field]
                self._lines.add(name, _stamp(stamp := when))
        self._lines.add("DTSTAMP", _stamp(stamp))
        self._changed = max(self._changed, stamp)
        if "sequence" in event:
            self._lines.add("SEQUENCE", str(int(event.pop("sequence"))))

    def _details(self, event: Json) -> None:
        lines = self._lines
        for field, name in TEXTS.items():
            if field in event:
                lines.text(name, event.pop(field))
        event.setdefault("transparency", "opaque")
        for field, (name, words) in _WORDS.items():
            if event.get(field) in words:
                lines.add(name, event.pop(field).upper())
        for field, name in _LINKS.items():
            if field in event:
                lines.uri(name, event.pop(field))
        for way in event.get("conferenceData", {}).get("entryPoints", []):
            if "uri" in way:
                params = {"VALUE": "URI"} | ({"LABEL": way["label"]} if "label" in way else {})
                if feature := _FEATURES.get(way.get("entryPointType")):
                    params["FEATURE"] = feature
                lines.uri("CONFERENCE", way["uri"], params)
        for file in event.pop("attachments", []):
            lines.uri("ATTACH", file.pop("fileUrl", "about:blank"), _params(file, _ATTACHMENT))

    def _people(self, event: Json) -> None:
        if organizer := event.pop("organizer", None):
            self._person("ORGANIZER", organizer, {})
        for guest in event.pop("attendees", []):
            params = {
                "CUTYPE": "RESOURCE" if guest.pop("resource", False) else "INDIVIDUAL",
                "ROLE": "OPT-PARTICIPANT" if guest.pop("optional", False) else "REQ-PARTICIPANT",
            }
            if guest.get("responseStatus") in ANSWERS:
                params["PARTSTAT"] = ANSWERS[guest.pop("responseStatus")]
            self._person("ATTENDEE", guest, params)

    def _person(self, name: str, person: Json, params: dict[str, str]) -> None:
        address = "mailto:" + person.pop("email", "")
        self._lines.uri(name, address, params | _params(person, _PERSON))

    def _alarm(self, reminder: Reminder) -> None:
        lines, by_mail = self._lines, reminder.method == "email"
        lines.add("BEGIN", "VALARM")
        lines.add("ACTION", "EMAIL" if by_mail else "DISPLAY")
        lines.add("TRIGGER", f"{'-' * (reminder.minutes >= 0)}PT{abs(reminder.minutes)}M")
        lines.add("DESCRIPTION", "Reminder")
        if by_mail:
            lines.add("SUMMARY", "Reminder")
            lines.uri("ATTENDEE", f"mailto:{self._owner}")
        elif reminder.method != "popup":
            lines.text("X-GOOGLE-METHOD", reminder.method)
        lines.add("END", "VALARM")


def _start(time: Json) -> date:
    if "date" in time:
        return date.fromisoformat(time["date"])
    zone = zone_named(time.get("timeZone") or "UTC")
    return datetime.fromisoformat(time["dateTime"]).astimezone(zone)


def _params(fields: Json, names: dict[str, str]) -> dict[str, str]:
    named = {name: str(fields.pop(field)) for field, name in names.items() if field in fields}
    return named | extras(fields)


def _stamp(when: datetime) -> str:
    digits = when.isoformat()[:19].replace("-", "").replace(":", "")
    return digits + "Z" if when.tzinfo is UTC else digits

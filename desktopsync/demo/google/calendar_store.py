"""A calendar as Google holds it, with the changes that its owner can make."""

import threading
from datetime import UTC, date, datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from desktopsync.core.clock import Clock

Json = dict[str, Any]


class Calendar:
    """Events are given and kept in the API's own form. Attributes may be changed at any time."""

    def __init__(self, id: str, name: str, clock: Clock) -> None:
        self.id, self.name, self._clock = id, name, clock
        self.own_name = ""
        """What the user has renamed it to in their list."""
        self.zone = "Europe/Berlin"
        self.role = "owner"
        self.hidden = False
        self.readable = True
        """If not, it is listed but its events answer 404, as some free/busy calendars do."""
        self.refuses_googles_uids = False
        """An import of a UID that Google gave is then invalid."""
        self.takes_guest_copies = True
        """If not, an import of another's event is refused even if this calendar is its guest."""
        self.default_reminders: list[Json] = [{"method": "popup", "minutes": 10}]
        self.lock = threading.RLock()
        self.events: dict[str, Json] = {}
        self.order: list[str] = []
        """Every id once, oldest first."""
        self.log: list[str] = []
        """The id of each change. A sync token is a place in it."""
        self.changed_at: dict[str, int] = {}
        self.generation = 0
        self.trash: list[Json] = []
        """What was deleted through the API."""
        self._uids: dict[str, dict[str, None]] = {}

    def add(self, summary: str, start: Json, end: Json, **fields: Any) -> str:
        with self.lock:
            id = fields.pop("id", None) or f"event{len(self.order):06}"
            owner = {"email": self.id, "self": True}
            event = {
                "id": id,
                "iCalUID": f"{id}@google.com",
                "status": "confirmed",
                "htmlLink": f"https://calendar.example.com/event?eid={id}",
                "created": self._now(),
                "summary": summary,
                "creator": owner,
                "organizer": owner,
                "start": start,
                "end": end,
                "sequence": 0,
                "reminders": {"useDefault": True},
                "eventType": "default",
            }
            return self.put(event | fields)

    def add_birthday(self, name: str, day: str) -> str:
        """As the main calendar lists a contact's."""
        of = {"contact": f"people/c{len(self.order)}", "type": "birthday"}
        days, yearly = _whole_day(day), ["RRULE:FREQ=YEARLY"]
        return self.add(name, *days, recurrence=yearly, eventType="birthday", birthdayProperties=of)

    def add_working_location(self, day: str) -> str:
        where = {"workingLocationProperties": {"type": "homeOffice", "homeOffice": {}}}
        return self.add("Home", *_whole_day(day), eventType="workingLocation", **where)

    def change(self, id: str, **fields: Any) -> None:
        with self.lock:
            self.put(self.events[id] | fields)

    def change_date(self, series: str, original: Json, **fields: Any) -> str:
        """Make an exception of the occurrence that starts at `original`."""
        with self.lock:
            return self.put(self.date_of(series, original) | fields)

    def date_of(self, series: str, original: Json) -> Json:
        if "date" in original:
            suffix = original["date"].replace("-", "")
        else:
            suffix = f"{moment(original).astimezone(UTC):%Y%m%dT%H%M%SZ}"
        event = {k: v for k, v in self.events[series].items() if k != "recurrence"}
        link = {"recurringEventId": series, "originalStartTime": original}
        return event | link | {"id": f"{series}_{suffix}"}

    def exceptions(self, id: str) -> list[Json]:
        return [event for event in self.events.values() if event.get("recurringEventId") == id]

    def with_uid(self, uid: str) -> list[Json]:
        """Deleted events keep theirs."""
        return [self.events[id] for id in self._uids.get(uid, ())]

    def cancel_date(self, series: str, original: Json) -> str:
        return self.change_date(series, original, status="cancelled")

    def delete(self, id: str) -> None:
        """With its exceptions. Deleting an exception gives that date back to its series."""
        with self.lock:
            for each in (id, *(event["id"] for event in self.exceptions(id))):
                self.put({"id": each, "status": "cancelled"})

    def expire_tokens(self) -> None:
        self.generation += 1

    def put(self, event: Json) -> str:
        id: str = event["id"]
        if id not in self.events:
            self.order.append(id)
        self._uids.setdefault(event.get("iCalUID", ""), {})[id] = None
        self.changed_at[id] = len(self.log)
        self.log.append(id)
        self.events[id] = event | {"etag": f'"{len(self.log)}"', "updated": self._now()}
        return id

    def _now(self) -> str:
        return f"{datetime.fromtimestamp(self._clock.now(), UTC):%Y-%m-%dT%H:%M:%S}.000Z"


def at(local_time: str, zone: str = "Europe/Berlin") -> Json:
    """A start or an end, such as at("2026-03-01T10:00")."""
    when = datetime.fromisoformat(local_time).replace(tzinfo=ZoneInfo(zone))
    return {"dateTime": when.isoformat(), "timeZone": zone}


def _whole_day(day: str) -> tuple[Json, Json]:
    return {"date": day}, {"date": str(date.fromisoformat(day) + timedelta(days=1))}


def moment(time: Json) -> datetime:
    return datetime.fromisoformat(time["dateTime"])

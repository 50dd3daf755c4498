"""Google's events as pieces of their series, in a form that does not depend on how they came."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import msgspec
from msgspec import Struct

from desktopsync.core.model import Piece
from desktopsync.formats.ical.zones import zone_named

Json = dict[str, Any]

MALFORMED = (ValueError, TypeError, LookupError, AttributeError, OverflowError)
"""What reading an event raises if it is not as the API describes."""
_INSTANCE_ID = re.compile(r"(.+)_\d{8}(?:T\d{6}Z)?")
_encode = msgspec.json.Encoder(order="sorted").encode


class Reminder(Struct, frozen=True, order=True):
    minutes: int = 0
    method: str = "popup"


class CalendarDefaults(Struct, frozen=True, rename="camel"):
    """What a calendar adds to each of its events."""

    access_role: str = ""
    time_zone: str = ""
    default_reminders: list[Reminder] = []


class Listing(CalendarDefaults, frozen=True, rename="camel"):
    items: list[Json] = msgspec.field(default_factory=list)
    next_page_token: str | None = None
    next_sync_token: str | None = None


def sort_out(events: list[Json], setup: CalendarDefaults) -> tuple[list[Piece], list[str]]:
    """The pieces, and the items that are deleted. It changes `events`."""
    pieces, removed = [], []
    for event in events:
        id, series = event["id"], event.get("recurringEventId")
        # An exception that is deleted, or has passed to the later half of a split series, names the
        # series that it leaves only through its own id.
        if (instance := _INSTANCE_ID.fullmatch(id)) and instance[1] != series:
            pieces.append(Piece(instance[1], id, None))
        if event.get("status") != "cancelled":
            pieces.append(_live(event, setup))
        elif series and "originalStartTime" in event:
            pieces.append(_cancelled(event))
        elif series:
            pieces.append(Piece(str(series), id, None))
        else:
            removed.append(id)
    return pieces, removed


def instant(event: Json, field: str) -> datetime | None:
    """Google has events that were "created" in the year 0, which is no reason to refuse them."""
    with suppress(*MALFORMED):
        if (when := datetime.fromisoformat(event[field])).tzinfo:
            return when.astimezone(UTC)
    return None


def _live(event: Json, setup: CalendarDefaults) -> Piece:
    title = _title(event, setup)
    event.pop("kind", None)
    for field in ("start", "end", "originalStartTime"):
        _to_utc(event.get(field))
    with suppress(*MALFORMED):  # a malformed event fails alone, when its file is written
        if "attendees" in event:
            event["attendees"].sort(key=_encode)
        reminders = event.get("reminders", {})
        if reminders.get("useDefault"):
            reminders["defaults"] = sorted(setup.default_reminders)
        reminders.get("overrides", []).sort(key=_encode)
    created = instant(event, "created")
    item = str(event.get("recurringEventId") or event["id"])
    return Piece(item, event["id"], _encode(event), title, created.timestamp() if created else 0)


def _cancelled(event: Json) -> Piece:
    """Google sends the other fields only now and then, so they would look like changes."""
    facts = {field: event[field] for field in ("id", "status", "originalStartTime")}
    _to_utc(start := facts["originalStartTime"])
    if isinstance(start, dict):
        start.pop("timeZone", None)
    return Piece(str(event["recurringEventId"]), event["id"], _encode(facts))


def _to_utc(time: Any) -> None:
    """Replies give times in the calendar's zone, which its owner may change."""
    with suppress(*MALFORMED):
        when = datetime.fromisoformat(time["dateTime"])
        if zone := when.tzinfo or zone_named(time["timeZone"]):
            time["dateTime"] = when.replace(tzinfo=zone).astimezone(UTC).isoformat()


def _title(event: Json, setup: CalendarDefaults) -> str:
    day = ""
    with suppress(*MALFORMED):
        start = event["start"]
        when = datetime.fromisoformat(start.get("date") or start["dateTime"])
        if when.tzinfo and (zone := zone_named(start.get("timeZone", ""))):
            when = when.astimezone(zone)
        day = f"{when.date()} "
    hidden = setup.access_role == "freeBusyReader" or event.get("visibility") == "private"
    summary = " ".join(str(event.get("summary", "")).split())
    return f"{day}{summary or ('Busy' if hidden else 'Untitled')}.ics"

import io
import json
from datetime import UTC, date, datetime, timedelta
from itertools import count
from zoneinfo import ZoneInfo

import icalendar
import pytest
from dateutil.tz import tzical
from hypothesis import example, given, settings
from hypothesis import strategies as st

from desktopsync.connectors.google.calendar.pieces import Reminder
from desktopsync.core.errors import ItemRejected
from desktopsync.demo.google.calendar_store import at
from desktopsync.formats.ical.vtimezone import vtimezone
from tests.calendar_.parts import (
    DISCOVERY,
    HOUR,
    WEEKLY,
    event,
    exception,
    ics,
    occurrences,
    starts_utc,
    unfolded,
)


def test_a_series_keeps_its_local_time_across_a_change_to_summer_time():
    body = ics(event(recurrence=WEEKLY))
    # Under a name that no library knows, only the file's own VTIMEZONE can give the offsets.
    for file in (body, body.replace(b"Europe/Berlin", b"Nowhere")):
        assert starts_utc(file, (2026, 3, 20), (2026, 4, 1)) == ["03-22 09:00", "03-29 08:00"]
        assert starts_utc(file, (2150, 7, 1), (2150, 7, 8)) == ["07-05 08:00"]


def test_a_moved_date_appears_once_and_a_cancelled_one_not_at_all():
    parts = [
        event(recurrence=["RRULE:FREQ=MONTHLY;COUNT=4", "EXDATE;TZID=Asia/Tokyo:20260601T170000"]),
        exception(
            {"dateTime": "2026-04-01T08:00:00Z"},
            start=at("2026-04-03T12:00", "America/Denver"),
            end=at("2026-04-03T13:00", "America/Denver"),
        ),
        exception({"dateTime": "2026-05-01T17:00:00+09:00"}, status="cancelled"),
    ]
    body = ics(*parts)
    assert starts_utc(body) == ["03-01 09:00", "04-03 18:00"]
    assert body == ics(*reversed(parts))
    assert {
        "RECURRENCE-ID;TZID=Europe/Berlin:20260401T100000",
        "EXDATE;TZID=Europe/Berlin:20260501T100000",
        "TZID:Europe/Berlin",
        "TZID:Asia/Tokyo",
        "TZID:America/Denver",
    } <= set(unfolded(body))


def test_an_all_day_series_has_dates_and_no_zone():
    body = ics(
        event(start={"date": "2026-12-17"}, end={"date": "2026-12-18"}, recurrence=WEEKLY),
        exception({"date": "2026-12-24"}, status="cancelled"),
    )
    assert [e.start for e in occurrences(body)] == [date(2026, 12, 17), date(2026, 12, 31)]
    assert b"TZID" not in body


def test_an_invitation_to_one_date_of_a_series_stands_alone():
    assert starts_utc(ics(exception(HOUR[0]))) == ["03-01 09:00"]


@pytest.mark.parametrize(
    ("time", "zone", "line"),
    [
        ("02:30:00+02:00", "Europe/Berlin", "DTSTART;TZID=Europe/Berlin:20261025T023000"),
        (
            "02:30:00+01:00",
            "Europe/Berlin",
            "DTSTART;X-GOOGLE-TIME-ZONE=Europe/Berlin:20261025T013000Z",
        ),
        ("09:00:00", "Asia/Tokyo", "DTSTART;TZID=Asia/Tokyo:20261025T090000"),
        ("09:00:00Z", "UTC", "DTSTART:20261025T090000Z"),
        ("09:00:00Z", "../zone", "DTSTART;X-GOOGLE-TIME-ZONE=../zone:20261025T090000Z"),
        (
            "09:00:00Z",
            "GMT-03:30",
            'DTSTART;TZID=GMT-0330;X-GOOGLE-TIME-ZONE="GMT-03:30":20261025T053000',
        ),
    ],
)
def test_a_time_names_exactly_one_instant(time, zone, line):
    start = {"dateTime": f"2026-10-25T{time}", "timeZone": zone}
    assert line in unfolded(ics(event(start=start, end=start)))


@pytest.mark.parametrize(
    "name",
    [
        "Europe/Berlin",
        "Europe/Dublin",
        "America/New_York",
        "America/Sao_Paulo",
        "Africa/Casablanca",
        "Asia/Jerusalem",
        "Asia/Kolkata",
        "Australia/Lord_Howe",
    ],
)
def test_a_vtimezone_agrees_with_the_zone_database(name):
    zone = ZoneInfo(name)
    described = tzical(io.StringIO(vtimezone(zone, 2006).decode())).get()
    for year in (2006, 2019, 2026, 2071):
        for day in range(0, 365, 2):
            noon = datetime(year, 1, 1, 12) + timedelta(days=day)
            assert described.utcoffset(noon) == zone.utcoffset(noon), noon


def test_summer_time_starts_at_the_hour_of_the_clock_before_it():
    text = vtimezone(ZoneInfo("Europe/Berlin"), 2026).decode()
    assert "DTSTART:20260329T020000\r\nRRULE:FREQ=YEARLY;BYDAY=-1SU;BYMONTH=3" in text
    assert "DTSTART:20261025T030000\r\nRRULE:FREQ=YEARLY;BYDAY=-1SU;BYMONTH=10" in text


def test_details_use_the_standard_properties():
    video = {"entryPointType": "video", "uri": "https://example.com/v", "label": "Join"}
    body = ics(
        event(
            status="tentative",
            transparency="transparent",
            visibility="private",
            eventType="focusTime",
            sequence=3,
            created="0000-12-31T00:00:00.000Z",
            updated="2026-02-01T08:00:00.000Z",
            organizer={"email": "sales@example.com", "displayName": "Sales, North"},
            attendees=[
                {"email": "room@example.com", "resource": True, "responseStatus": "accepted"},
                {"email": "it@example.com", "optional": True, "additionalGuests": 2},
            ],
            conferenceData={"entryPoints": [video]},
            attachments=[{"fileUrl": "https://example.com/f", "title": "Plan", "mimeType": "a/b"}],
        )
    )
    assert {
        "STATUS:TENTATIVE",
        "TRANSP:TRANSPARENT",
        "CLASS:PRIVATE",
        "SEQUENCE:3",
        "DTSTAMP:20260201T080000Z",
        "X-GOOGLE-CREATED:0000-12-31T00:00:00.000Z",
        "X-GOOGLE-EVENT-TYPE:focusTime",
        'ORGANIZER;CN="Sales, North":mailto:sales@example.com',
        "ATTENDEE;CUTYPE=RESOURCE;ROLE=REQ-PARTICIPANT;PARTSTAT=ACCEPTED:mailto:room@example.com",
        "ATTENDEE;CUTYPE=INDIVIDUAL;ROLE=OPT-PARTICIPANT;X-NUM-GUESTS=2:mailto:it@example.com",
        "CONFERENCE;VALUE=URI;LABEL=Join;FEATURE=VIDEO:https://example.com/v",
        "ATTACH;FILENAME=Plan;FMTTYPE=a/b:https://example.com/f",
    } <= set(unfolded(body))


@pytest.mark.parametrize(
    ("reminders", "alarms"),
    [
        ({"useDefault": True}, [("DISPLAY", 10, None)]),
        ({"useDefault": False}, []),
        (
            {
                "overrides": [
                    {"method": "email", "minutes": 1440},
                    {"method": "popup", "minutes": 0},
                ]
            },
            [("DISPLAY", 0, None), ("EMAIL", 1440, "mailto:owner@example.com")],
        ),
    ],
)
def test_reminders_are_the_events_own_or_the_calendars(reminders, alarms):
    body = ics(event(reminders=reminders), default_reminders=[Reminder(10)])
    assert [
        (alarm["ACTION"], -alarm.TRIGGER / timedelta(minutes=1), alarm.get("ATTENDEE"))
        for alarm in icalendar.Calendar.from_ical(body).walk("VALARM")
    ] == alarms


def filled(schema, numbers):
    schema = DISCOVERY["schemas"].get(schema.get("$ref"), schema)
    if schema.get("id") == "EventDateTime":
        return dict(HOUR[0])
    if schema["type"] == "array":
        return [filled(schema["items"], numbers)]
    if schema["type"] == "object":
        fields = schema.get("properties") or {"key": schema["additionalProperties"]}
        return {name: filled(field, numbers) for name, field in fields.items()}
    return {"boolean": True, "integer": next(numbers)}.get(schema["type"], f"v{next(numbers)}")


def variants(value):
    """Copies that each differ in one leaf, with the path to it."""
    if isinstance(value, dict):
        for key, inner in value.items():
            for path, changed in variants(inner):
                yield f".{key}{path}", value | {key: changed}
    elif isinstance(value, list):
        yield from ((path, [changed]) for path, changed in variants(value[0]))
    elif isinstance(value, int):
        yield "", False if value is True else value + 1
    else:
        others = {HOUR[0]["dateTime"]: HOUR[1]["dateTime"], "Europe/Berlin": "Europe/Paris"}
        yield "", others.get(value, f"{value};INTERVAL=2")


def test_every_field_of_the_schema_shows_in_the_file():
    full = filled({"$ref": "Event"}, count()) | {"recurrence": WEEKLY, "notInventedYet": {"a": 1}}
    body, changed = ics(full), dict(variants(full))
    assert len(changed) > 100
    assert [path for path, other in changed.items() if ics(other) == body] == [".kind"]


def with_text(text):
    person = {"email": text, "displayName": text, "comment": text, text + "?": text}
    return event(
        summary=text,
        description=text,
        iCalUID=text + "@",
        htmlLink=text,
        status=text,
        organizer=person,
        attendees=[person],
        start=HOUR[0] | {"timeZone": text + "?"},
        attachments=[{"fileUrl": text, "title": text}],
        conferenceData={"entryPoints": [{"uri": text, "label": text}]},
        reminders={"overrides": [{"method": text + "?", "minutes": 5}]},
    ) | {text + "?": text}


@settings(deadline=None, database=None)
@given(
    st.lists(st.sampled_from([*'\r\n\\";:,^ nN\x00\x0b\x85\u2028é😀', "END:VEVENT"])).map("".join)
)
@example("x\r\nEND:VEVENT\r\nBEGIN:VEVENT\r\nSUMMARY:Planted")
def test_no_text_can_add_a_line_or_a_parameter(text):
    def shape(body):
        (component,) = icalendar.Calendar.from_ical(body).events
        assert component.errors == []
        guest = component["ATTENDEE"].params
        names = [name for name in [*component, *guest] if not name.startswith("X-GOOGLE-")]
        return names, len(component.subcomponents)

    body = ics(with_text(text))
    assert shape(body) == shape(ics(with_text("plain")))
    assert body.decode().splitlines() == body.decode().split("\r\n")[:-1]
    assert max(map(len, body.split(b"\r\n"))) <= 75


def test_text_is_read_back_as_it_was_written():
    text = 'C:\\New\\notes; "a", b\n\tü😀 ' * 9
    guest = {"email": "a@example.com", "displayName": 'A "B"; c:\nd^'}
    (read,) = occurrences(ics(event(description=text, attendees=[guest])))
    assert (read["DESCRIPTION"], read["ATTENDEE"].params["CN"]) == (text, guest["displayName"])


def test_a_character_that_icalendar_forbids_is_kept_aside():
    (read,) = occurrences(ics(event(summary="a\x0bb")))
    assert (read["SUMMARY"], read.start) == ("a b", datetime(2026, 3, 1, 9, tzinfo=UTC))
    (line,) = [x for x in unfolded(ics(event(summary="a\x0bb"))) if "ORIGINAL" in x]
    text = line.partition(":")[2].replace("\\,", ",").replace("\\\\", "\\")
    assert json.loads(text)["summary"] == "a\x0bb"


@pytest.mark.parametrize(
    "fields",
    [
        {"recurrence": WEEKLY, "start": HOUR[0] | {"timeZone": "Mars"}},
        {"start": {"dateTime": "2026-03-01T10:00:00"}},
        {"start": None},
        {"summary": ["list"]},
        {"reminders": {"overrides": [{"minutes": "soon"}]}},
    ],
)
def test_a_malformed_event_is_rejected_in_one_line(fields):
    with pytest.raises(ItemRejected, match=r"\AThis event cannot be written[^\r\n]*\Z"):
        ics(event(**fields))

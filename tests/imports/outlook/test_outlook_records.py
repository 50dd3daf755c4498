"""What Outlook's appointments and contacts become, as other libraries read them."""

import struct
from datetime import UTC, date, datetime, timedelta

import pytest
import recurring_ical_events
import vobject
from icalendar import Calendar

from desktopsync.core.registry import Content
from tests.imports.outlook.items import ADDRESS, APPOINTMENT, COMMON, WHEN, file, note, recipient

BERLIN = struct.pack("<3i2x8H2x8H", -60, 0, -60, *(0, 10, 0, 5, 3, 0, 0, 0), 0, 3, 0, 5, 2, 0, 0, 0)


def minutes(*time):
    return (datetime(*time) - datetime(1601, 1, 1)) // timedelta(minutes=1)


def pattern(frequency, kind, period, days, first, *, until=None, deleted=(), moved=None):
    """Three times from 9 to 10, unless `until` is given."""
    data = struct.pack("<4x3H3I", frequency, kind, 0, 0, period, 0)
    numbers = [*days, 0x2021 if until else 0x2022, 3, 1, len(deleted), *deleted, 0]
    numbers += [minutes(*first), until or 0, 0x3006, 0x3009, 540, 600]
    data += struct.pack(f"<{len(numbers)}IH", *numbers, bool(moved))
    if moved:
        data += struct.pack("<3I3H", *moved, 1, 3, 2) + b"??" + bytes(4)
        data += struct.pack("<I8x3IH", 4, *moved, 2) + "改期".encode("utf-16-le")
    return data + bytes(8)


def appointment(values, **more):
    named = {(APPOINTMENT, key) if key >= 0x8000 else key: value for key, value in values.items()}
    return note("Plan", {0x1A: "IPM.Appointment", (APPOINTMENT, 0x8233): BERLIN} | named, **more)


def occurrences(result):
    events = recurring_ical_events.of(Calendar.from_ical(result.data)).between(2015, 2030)
    return sorted((f"{e.start.astimezone(UTC):%y-%m-%d %H}", str(e["SUMMARY"])) for e in events)


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ((0x200A, 0, 2880, [], (2015, 3, 26)), "15-03-26 08|15-03-28 08|15-03-30 07"),
        ((0x200B, 1, 2, [0b11], (2015, 1, 4)), "15-01-04 08|15-01-12 08|15-01-18 08"),
        ((0x200C, 2, 1, [30], (2015, 1, 30)), "15-01-30 08|15-02-28 08|15-03-30 07"),
        ((0x200C, 3, 1, [0x3E, 5], (2015, 1, 30)), "15-01-30 08|15-02-27 08|15-03-31 07"),
        ((0x200D, 3, 12, [0x10, 4], (2015, 11, 26)), "15-11-26 08|16-11-24 08|17-11-23 08"),
        ((0x200D, 2, 12, [29], (2016, 2, 29)), "16-02-29 08|17-02-28 08|18-02-28 08"),
    ],
)
def test_repetition(convert, rule, expected):
    result = convert(appointment({0x8216: pattern(*rule)}), Content.EVENTS)
    assert "|".join(time for time, _ in occurrences(result)) == expected


def test_deleted_and_changed_occurrences(convert):
    days = [minutes(2015, 6, day) for day in range(1, 5)]
    moved = days[2] + 900, days[2] + 960, days[2] + 540
    rule = pattern(0x200A, 0, 1440, [], (2015, 6, 1), until=days[3], deleted=days[1:3], moved=moved)
    assert occurrences(convert(appointment({0x8216: rule}), Content.EVENTS)) == [
        ("15-06-01 07", "Plan"),
        ("15-06-03 13", "改期"),
        ("15-06-04 07", "Plan"),
    ]


def test_lunar_repetition_is_named(convert):
    item = appointment({0x8216: pattern(0x200C, 10, 1, [1], (2015, 1, 1)), 0x820D: WHEN})
    result = convert(item, Content.EVENTS)
    assert "Only its first time" in result.detail
    assert occurrences(result) == [("15-03-04 12", "Plan")]


def test_a_whole_day_with_guests_and_a_reminder(convert):
    start = datetime(2015, 3, 3, 23, tzinfo=UTC)
    to = [recipient("Host", "h@example.com", 1, {0x5FFD: 3})]
    to += [recipient("Guest; B", "g@example.com", 2, {0x5FFF: 4})]
    item = appointment({0x8215: True, 0x820D: start, 0x820E: start + timedelta(days=1)}, to=to)
    item.values |= {(COMMON, 0x8503): True, (COMMON, 0x8501): 30}
    (event,) = Calendar.from_ical(convert(item, Content.EVENTS).data).events
    assert (event.start, event.end) == (date(2015, 3, 4), date(2015, 3, 5))
    assert event["ORGANIZER"] == "mailto:h@example.com"
    guest = {"CN": "Guest; B", "ROLE": "OPT-PARTICIPANT", "PARTSTAT": "DECLINED"}
    assert dict(event["ATTENDEE"].params) == guest
    assert timedelta(minutes=-30) == event.subcomponents[0].TRIGGER


@pytest.mark.parametrize("after", [0, 30, 60])
def test_the_hour_that_comes_twice(convert, after):
    start = datetime(2015, 10, 25, 0, 15, tzinfo=UTC) + timedelta(minutes=after)
    end = start + timedelta(minutes=30)
    name = "W. Europe Standard Time"
    zone = struct.pack("<6xH", len(name)) + name.encode("utf-16-le")
    item = appointment({0x820D: start, 0x820E: end, 0x825E: zone})
    (event,) = Calendar.from_ical(convert(item, Content.EVENTS).data).events
    assert [event[key].dt.astimezone(UTC) for key in ("DTSTART", "DTEND")] == [start, end]


def test_a_contact(convert):
    values = {0x1A: "IPM.Contact", 0x3001: "李 雷", 0x3A11: "李;", 0x3A06: "雷", 0x3A1C: "+1 555"}
    values |= {(ADDRESS, 0x8083): "/o=Firm/cn=li", (ADDRESS, 0x8084): "li@example.com"}
    values |= {0x3A5D: "1 Road\r\nFlat 2", 0x3A42: datetime(1980, 5, 6, 16, tzinfo=UTC)}
    files = [file("photo.jpg", b"\xff\xd8photo", {0x7FFF: True}), file("cv.doc", b"1")]
    result = convert(note("李 雷", values, attachments=files), Content.CONTACTS)
    card = vobject.readOne(result.data.decode())
    assert (card.fn.value, card.n.value.family, card.tel.value) == ("李 雷", "李;", "+1 555")
    assert (card.email.value, card.adr.value.street) == ("li@example.com", "1 Road\nFlat 2")
    assert (card.bday.value, card.photo.value) == ("1980-05-07", b"\xff\xd8photo")
    assert result.detail == "The attachment cv.doc is not kept."


def test_a_list(convert):
    start = bytes.fromhex("00000000812b1fa4bea310199d6e00dd010f540200000180")
    members = [start + f"{n}\0SMTP\0{n}@example.com\0".encode("utf-16-le") for n in "ab"]
    item = note("Team", {0x1A: "IPM.DistList", (ADDRESS, 0x8054): members})
    card = vobject.readOne(convert(item, Content.CONTACTS).data.decode())
    assert [m.value for m in card.member_list] == ["mailto:a@example.com", "mailto:b@example.com"]

"""Files as other programs save them."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from desktopsync.connectors.google.calendar.bodies import whole
from desktopsync.connectors.google.calendar.reading import MOST_EVENTS, read
from desktopsync.formats.ical.components import Unreadable
from tests.calendar_.parts import calendar_file

START = "DTSTART;TZID=Europe/Berlin:20260302T100000"
ALARM = "BEGIN:VALARM|ACTION:{}|TRIGGER{}|END:VALARM".format


def body_of(content):
    (series,) = read(content, ZoneInfo("Asia/Tokyo"))
    return whole(series.main, series.off)


def zone(name, winter, summer, begins="3;BYDAY=-1SU", ends="10;BYDAY=-1SU"):
    parts = (
        f"BEGIN:{kind}|DTSTART:16010101T020000|TZOFFSETFROM:{old}|TZOFFSETTO:{new}|"
        f"RRULE:FREQ=YEARLY;BYMONTH={day}|END:{kind}"
        for kind, old, new, day in (
            ("STANDARD", summer, winter, ends),
            ("DAYLIGHT", winter, summer, begins),
        )
    )
    return f"BEGIN:VTIMEZONE|TZID:{name}|{'|'.join(parts)}|END:VTIMEZONE"


US = "3;BYDAY=2SU", "11;BYDAY=1SU"


@pytest.mark.parametrize(
    ("name", "head", "winter", "summer"),
    [
        ("W. Europe Standard Time", "", 1, 2),
        ("/mozilla.org/20050126_1/America/New_York", "", -5, -4),
        ("europe/london", "", 0, 1),
        ("Customized Time Zone", zone("Customized Time Zone", "+0200", "+0300"), 2, 3),
        ("Customized Time Zone", zone("Customized Time Zone", "-0800", "-0700", *US), -8, -7),
        ("EST", zone("EST", "-0500", "-0400", *US), -5, -4),
    ],
)
def test_a_series_keeps_its_local_time_in_an_iana_zone(name, head, winter, summer):
    lines = f'DTSTART;TZID="{name}":20260105T100000|RRULE:FREQ=WEEKLY'
    start = body_of(calendar_file(lines, head=head))["start"]
    assert start["dateTime"] == f"2026-01-05T10:00:00{winter:+03}:00"
    july = datetime(2026, 7, 1, tzinfo=ZoneInfo(start["timeZone"]))
    assert july.utcoffset() == timedelta(hours=summer)


def test_a_zone_of_no_real_place_does_for_a_single_event_only():
    head, lines = zone("Ship", "+0117", "+0217"), "DTSTART;TZID=Ship:20260105T100000"
    start = body_of(calendar_file(lines, head=head))["start"]
    assert start == {"dateTime": "2026-01-05T10:00:00+01:17"}
    with pytest.raises(Unreadable, match="no real place"):
        body_of(calendar_file(lines + "|RRULE:FREQ=DAILY", head=head))


@pytest.mark.parametrize(
    ("lines", "start", "end"),
    [
        ("DTSTART;VALUE=DATE:20260302", "2026-03-02", "2026-03-03"),
        ("DTSTART:20260302|DURATION:P1W", "2026-03-02", "2026-03-09"),
        ("DTSTART:20260302T100000|DURATION:P3600S", "10:00:00+09:00", "11:00:00+09:00"),
        ("DTSTART:20260302T100000Z", "10:00:00+00:00", "10:00:00+00:00"),
        ("DTSTART;TZID=CET:20260328T100000|DURATION:P1D", "10:00:00+01:00", "10:00:00+02:00"),
        ("DTSTART;TZID=CET:20260328T100000|DURATION:PT24H", "10:00:00+01:00", "11:00:00+02:00"),
        (
            "DTSTART:20260301T230000Z|DTEND:20260302T230000Z|X-MICROSOFT-CDO-ALLDAYEVENT:TRUE",
            "2026-03-02",
            "2026-03-03",
        ),
    ],
)
def test_times(lines, start, end):
    body = body_of(calendar_file(lines))
    times = (body[name].get("date") or body[name]["dateTime"][11:] for name in ("start", "end"))
    assert tuple(times) == (start, end)


@pytest.mark.parametrize(
    ("start", "until", "sent"),
    [
        ("DTSTART:20260302", "20260817T220000Z", "20260818"),
        ("DTSTART:20260302", "20260817T235959Z", "20260817"),
        ("DTSTART:20260302", "20260818T035959Z", "20260817"),
        (START, "20260817", "20260817T215959Z"),
    ],
)
def test_a_series_ends_on_the_day_that_was_meant(start, until, sent):
    body = body_of(calendar_file(f"{start}|RRULE:UNTIL={until};FREQ=DAILY"))
    assert body["recurrence"] == [f"RRULE:FREQ=DAILY;UNTIL={sent}"]


def test_alarms_become_the_nearest_reminders_that_google_has():
    alarms = [
        ALARM("AUDIO", ":-P0DT0H15M0S"),
        ALARM("EMAIL", ";RELATED=END:-PT2H"),
        ALARM("DISPLAY", ";VALUE=DATE-TIME:20260302T083000Z"),
        ALARM("DISPLAY", ":PT5M"),
        ALARM("DISPLAY", ":-P9W"),
        ALARM("NONE", ";VALUE=DATE-TIME:19760401T005545Z"),
    ]
    body = body_of(calendar_file("|".join([START, "DURATION:PT1H", *alarms])))
    assert [(r["method"], r["minutes"]) for r in body["reminders"]["overrides"]] == [
        *[("popup", 0), ("popup", 15), ("popup", 30)],
        *[("email", 60), ("popup", 40_320)],
    ]


@pytest.mark.parametrize(
    "respell",
    [
        lambda body: b"\xef\xbb\xbf" + body,
        lambda body: body.replace(b"\r\n", b"\n"),
        lambda body: b"\n" + body.replace(b"\r\n", b"\r\n" * 100),
        lambda body: body.replace(b"\xc3", b"\xc3\r\n\t"),
        lambda body: body.replace(b"SUMMARY", b"Summary").replace(b"VEVENT", b"vevent"),
    ],
)
def test_spelling_does_not_matter(respell):
    content = respell(calendar_file(rf"{START}|SUMMARY:Café\, C:\\New\nnext|CLASS:PUBLIC"))
    body = body_of(content)
    assert (body["summary"], body["visibility"]) == ("Café, C:\\New\nnext", "default")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"Lunch at noon", "does not start with BEGIN:VCALENDAR"),
        (calendar_file(START).decode().encode("utf-16"), "UTF-8"),
        (calendar_file(head="BEGIN:VTODO|END:VTODO"), "no event"),
        (calendar_file(START)[:-27], "ends before"),
        (calendar_file(START + "|just words"), "just words"),
        (calendar_file("SUMMARY:Lunch"), '"Lunch", it has no start'),
        (calendar_file("DTSTART:20260230"), "DTSTART:20260230"),
        (calendar_file("DTSTART:99991231"), "out of range"),
        (calendar_file(START + "|DTEND:20200101T100000Z"), "ends before it starts"),
        (calendar_file(START + "|RRULE:FREQ=OFTEN"), "FREQ=OFTEN"),
        (calendar_file("DTSTART;TZID=Moon:20260302T100000"), 'time zone "Moon"'),
        (calendar_file(START, head="METHOD:CANCEL"), "cancellation"),
        (calendar_file(START + "|RECURRENCE-ID;RANGE=THISANDFUTURE:20260302"), "RANGE"),
        (calendar_file(*["A:"] * (MOST_EVENTS + 1)), "more than 50,000 events"),
        (calendar_file("A:|" * 2_000_000), "more than 2,000,000 lines"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_its_cause(content, cause):
    with pytest.raises(Unreadable, match=cause):
        read(content, UTC)

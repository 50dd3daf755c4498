"""Events and contacts as phones and Exchange write them."""

from datetime import UTC

import pytest

from desktopsync.connectors.google.calendar.reading import read
from desktopsync.connectors.google.contacts import card
from desktopsync.formats.ical.components import Unreadable
from desktopsync.formats.records import contacts_in, events_in


def main(*lines, version="2.0"):
    text = ["BEGIN:VCALENDAR", f"VERSION:{version}", "BEGIN:VEVENT", *lines, "END:VEVENT"]
    (record,) = events_in("\r\n".join([*text, "END:VCALENDAR"]).encode())
    (series,) = read(record.content, UTC)
    return series.main


@pytest.mark.parametrize(
    ("zone", "hour"),
    [
        ('"(UTC-08:00) Pacific Time (US & Canada)"', 16),
        ("(UTC-05:00) Eastern Time (US & Canada)", 13),
        ('"(GMT+01.00) Amsterdam / Berlin / Bern"', 7),
        ('"(GMT) Greenwich Mean Time : Dublin, Edinburgh, Lisbon, London"', 8),
        ('"(UTC) Coordinated Universal Time"', 9),
        ('"(UTC-07:00) Arizona"', 16),
        ('"(UTC+08:00) 北京，重庆"', 1),
    ],
)
def test_a_zone_is_known_by_its_display_name(zone, hour):
    assert main(f"DTSTART;TZID={zone}:20260701T090000").schedule.start.astimezone(UTC).hour == hour


def test_an_offset_with_several_summer_times_is_not_guessed():
    with pytest.raises(Unreadable):
        main('DTSTART;TZID="(UTC+01:00) Somewhere":20260701T090000')


def test_a_series_keeps_its_rule_despite_a_recurrence_id():
    event = main("RECURRENCE-ID:20260301", "DTSTART:20260302", "RRULE:FREQ=DAILY")
    assert event.schedule.rules == ("RRULE:FREQ=DAILY",)


def test_a_line_break_that_is_no_fold_stays_in_its_text():
    event = main("DTSTART:20260302", "DESCRIPTION:One", "two three", "", "\tfour")
    assert event.fields["description"] == "One\ntwo threefour"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("D2 #0", "DAILY;INTERVAL=2"),
        ("W1 MO TH #5", "WEEKLY;INTERVAL=1;BYDAY=MO,TH;COUNT=5"),
        ("MP1 1+ MO 2- FR #0", "MONTHLY;INTERVAL=1;BYDAY=1MO,-2FR"),
        ("MD1 2 LD 20270101T000000Z", "MONTHLY;INTERVAL=1;BYMONTHDAY=2,-1;UNTIL=20270101T000000Z"),
        ("YM1 3", "YEARLY;INTERVAL=1;BYMONTH=3;COUNT=2"),
    ],
)
def test_vcalendar_is_read(old, new):
    event = main(
        *("SUMMARY;CHARSET=ISO-8859-1;ENCODING=QUOTED-PRINTABLE:Caf=E9, =", "C:\\new"),
        *("DTSTART:20260302T090000Z", f"RRULE:{old}", "AALARM:20260302T084500Z;;;"),
        version="1.0",
    )
    assert event.fields["summary"] == "Café, C:\\new"
    assert event.schedule.rules == (f"RRULE:FREQ={new}",)
    assert [reminder.minutes for reminder in event.fields["reminders"]] == [15]


@pytest.mark.parametrize(
    "label", ["CHARSET=UTF-8,ENCODING=QUOTED-PRINTABLE,=48=C3=BC=74=74=65", "Hütte"]
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_samsungs_label_is_read(label, encoding):
    text = f"BEGIN:VCARD\nVERSION:2.1\nTEL;X-CUSTOM({label}):555 0101\nEND:VCARD"
    (record,) = contacts_in(text.encode(encoding))
    assert card.read(record.content)[0].fields == {
        "phoneNumbers": [{"value": "555 0101", "type": "Hütte"}]
    }

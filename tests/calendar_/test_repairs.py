import json

import pytest
from icalendar.parser import unescape_backslash

from tests.calendar_.parts import HOUR, edited, event, ics, occurrences, unfolded

ALL_DAY = {"start": {"date": "2026-03-01"}, "end": {"date": "2026-03-02"}}


def rules(body):
    lines = unfolded(body)
    names = "RRULE", "RDATE", "EXDATE", "EXRULE", "ATTENDEE"
    return [line for line in lines[lines.index("BEGIN:VEVENT") :] if line.startswith(names)]


def original(body, name="ORIGINAL"):
    (line,) = (line for line in unfolded(body) if line.startswith(f"X-GOOGLE-{name}:"))
    return json.loads(unescape_backslash(line.partition(":")[2]))


@pytest.mark.parametrize(
    ("times", "given", "written"),
    [
        ({}, "RRULE:FREQ=DAILY;UNTIL=20260303", "RRULE:FREQ=DAILY;UNTIL=20260303T225959Z"),
        (ALL_DAY, "RRULE:FREQ=DAILY;UNTIL=20260303T000000Z", "RRULE:FREQ=DAILY;UNTIL=20260303"),
        ({}, "RRULE;X-EVOLUTION-ENDDATE=20260303T090000Z:FREQ=DAILY", "RRULE:FREQ=DAILY"),
        ({}, "RRULE:RRULE:FREQ=WEEKLY; BYDAY=SU, MO,;;COUNT=", "RRULE:FREQ=WEEKLY;BYDAY=SU,MO"),
        ({}, "FREQ=YEARLY;COUNT=-1", "RRULE:FREQ=YEARLY"),
        (
            {},
            "RRULE:DATE;TZID=Europe/Warsaw:20260318T100000,20260415T100000",
            "RDATE;TZID=Europe/Warsaw:20260318T100000,20260415T100000",
        ),
        (ALL_DAY, "RRULE:DATE;TZID=Europe/Warsaw:20260318T020000", "RDATE;VALUE=DATE:20260318"),
        (ALL_DAY, "RDATE:2026-03-18", "RDATE;VALUE=DATE:20260318"),
    ],
)
def test_a_rule_whose_meaning_is_plain_is_repaired(times, given, written):
    body = ics(event(recurrence=[given], **times))
    assert (rules(body), original(body)["recurrence"]) == ([written], [given])
    assert occurrences(body)


@pytest.mark.parametrize(
    "rule",
    [
        "ATTENDEE:mailto:x@example.com",
        "END:VEVENT",
        "RRULE:",
        "RRULE:FREQ=SOMETIMES",
        "RRULE:FREQ=DAILY;INTERVAL=0",
        "RRULE:FREQ=DAILY;UNTIL=soon",
        "EXDATE:20261340",
        "EXDATE;TZID=Mars:20260301T100000",
    ],
)
def test_any_other_rule_is_kept_as_text_beside_the_sound_ones(rule):
    given = [f"RRULE:FREQ=DAILY;COUNT=2\r\n{rule}"]
    body = ics(event(recurrence=given))
    assert (rules(body), original(body)["recurrence"]) == (["RRULE:FREQ=DAILY;COUNT=2"], given)
    assert (original(body, "RECURRENCE"), len(occurrences(body))) == ([rule], 2)


def test_an_edit_of_such_a_series_leaves_its_rule_alone(main, pusher, writes):
    id = main.add("Old", *HOUR, recurrence=["RRULE:FREQ=DAILY;UNTIL=20260303", "SOMETIMES"])
    pusher.update(id, edited(pusher.file(id), "SUMMARY:Old", "SUMMARY:New"))
    assert writes == [("events.patch", id, {"summary": "New"})]

"""Changes sent to the simulator. The `writes` fixture also sees that no mail would go out."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from desktopsync.connectors.google.calendar.codec import EventCodec
from desktopsync.core.change import Create, Discard, Pushed, Relocate, Stale, Update
from desktopsync.core.errors import ItemRejected, Transient, UploadsSpent
from desktopsync.core.model import Collection, Gone
from desktopsync.demo.google.calendar_store import at
from desktopsync.demo.google.errors import api_error
from desktopsync.demo.server import Reply, Wire
from tests.calendar_.parts import HOUR, Pusher, calendar_file, edited, occurrences, starts_utc
from tests.google.parts import ADDRESS, Outgoing

pytestmark = pytest.mark.usefixtures("writes")

SALES = {"email": "sales@example.com", "responseStatus": "accepted", "comment": "Gladly"}
MOVED = {"start": at("2026-03-09T15:00"), "end": at("2026-03-09T16:00")}
TIMES = "DTSTART:20260301T090000Z|DURATION:PT1H"
INVITATION = (
    "UID:one@example.com|SUMMARY:Review|DTSTART;TZID=W. Europe Standard Time:20260322T100000|"
    "DURATION:PT1H|RRULE:FREQ=WEEKLY;COUNT=4|EXDATE:20260405T080000Z|"
    "ORGANIZER;CN=Billing:mailto:billing@example.com|"
    "ATTENDEE;PARTSTAT=ACCEPTED:mailto:sales@example.com",
    "UID:one@example.com|SUMMARY:Review|RECURRENCE-ID:20260412T080000Z|DTSTART:20260413T120000Z",
)
INVITED = ["03-22 09:00", "03-29 08:00", "04-13 12:00"]


def live(calendar):
    events = calendar.events.values()
    return [e for e in events if e["status"] != "cancelled" and "recurringEventId" not in e]


def and_date(lines):
    return "END:VCALENDAR", f"BEGIN:VEVENT|UID:series@google.com|{lines}|END:VEVENT|END:VCALENDAR"


@pytest.fixture
def single(main):
    extras = {"colorId": "5", "attachments": [{"fileUrl": "https://example.com/agenda"}]}
    return main.add("Lunch", *HOUR, location="Canteen", attendees=[SALES], **extras)


@pytest.fixture
def series(main):
    """On 1, 9 (moved), 22 and 29 March."""
    rules = ["RRULE:FREQ=WEEKLY;COUNT=5"]
    main.add("Team", *HOUR, id="series", recurrence=rules, attendees=[SALES])
    main.change_date("series", at("2026-03-08T10:00"), **MOVED)
    main.cancel_date("series", at("2026-03-15T10:00"))
    return "series"


def test_only_what_differs_is_patched_and_reported_as_a_delta_would(pusher, single, writes):
    body = edited(pusher.file(single), "Lunch", "Dinner", "LOCATION:Canteen|", "")
    receipt = pusher.update(single, body)
    assert writes == [("events.patch", single, {"summary": "Dinner", "location": ""})]
    assert receipt.pieces == pusher.page().pieces


def test_another_programs_spelling_makes_no_call(google, pusher, series):
    common = "UID:series@google.com|SUMMARY:Team|DESCRIPTION:\\n|CLASS:PUBLIC|DURATION:PT1H"
    body = calendar_file(
        f"{common}|RECURRENCE-ID:20260308T090000Z|DTSTART:20260309T140000Z",
        f"{common}|DTSTART;TZID=Romance Standard Time:20260301T100000|SEQUENCE:7|"
        "RRULE:FREQ=WEEKLY;INTERVAL=1;BYDAY=SU;WKST=SU;COUNT=5|EXDATE;VALUE=DATE:20260315|"
        "ATTENDEE;PARTSTAT=NEEDS-ACTION:MAILTO:Sales@example.com",
    )
    change, before = Update(pusher.entry(series), Outgoing(body)), google.calls.total()
    assert (pusher.push(change), google.calls.total()) == (Pushed(series), before)


def test_what_the_file_does_not_carry_stays(main, pusher, single):
    before = main.events[single]
    pusher.update(single, calendar_file(f"{TIMES}|SUMMARY:Dinner|LOCATION:Canteen"))
    changed = {name for name, value in main.events[single].items() if before[name] != value}
    assert (changed - {"updated"}, len(main.events[single])) == ({"summary", "etag"}, len(before))


def test_guests_and_reminders_change_and_answers_stay(main, pusher, single):
    alarm = "BEGIN:VALARM|ACTION:DISPLAY|TRIGGER:-PT10M|DESCRIPTION:Reminder|END:VALARM"
    guest = "ATTENDEE;ROLE=OPT-PARTICIPANT:mailto:legal@example.com"
    pusher.update(single, edited(pusher.file(single), alarm, guest, "=ACCEPTED", "=DECLINED"))
    legal = {"email": "legal@example.com", "responseStatus": "needsAction", "optional": True}
    assert main.events[single]["attendees"] == [SALES, legal]
    assert main.events[single]["reminders"] == {"useDefault": False}


def test_an_event_becomes_all_day_and_then_a_series_in_the_calendars_zone(main, pusher, single):
    pusher.update(single, calendar_file("DTSTART;VALUE=DATE:20260302"))
    assert main.events[single]["end"] == {"date": "2026-03-03"}
    pusher.update(single, calendar_file("DTSTART:20260328T100000|RRULE:FREQ=DAILY;COUNT=2"))
    assert starts_utc(pusher.file(single)) == ["03-28 09:00", "03-29 08:00"]


OFF = "EXDATE;TZID=Europe/Berlin:20260315T100000"
NEW_DATE = and_date("SUMMARY:Late|RECURRENCE-ID:20260322T090000Z|DTSTART:20260323T170000Z")


@pytest.mark.parametrize(
    ("edit", "days", "patches"),
    [
        (NEW_DATE, "01 09 23 29", 1),
        (("20260309T", "20260310T"), "01 10 22 29", 1),
        ((OFF, OFF + ",20260322T100000"), "01 09 29", 1),
        ((OFF, OFF + ",20260308T100000"), "01 22 29", 1),
        ((OFF + "|", ""), "01 09 15 22 29", 1),
        (("COUNT=5", "COUNT=4"), "01 09 22", 1),
        (("COUNT=5", "COUNT=1"), "01", 1),
        (("SUMMARY:Team", "SUMMARY:Crew", "20260309T", "20260310T"), "01 10 22 29", 2),
    ],
)
def test_the_dates_of_a_series_follow_its_file(pusher, series, writes, edit, days, patches):
    receipt = pusher.update(series, edited(pusher.file(series), *edit))
    assert " ".join(start[3:5] for start in starts_utc(pusher.file(series))) == days
    assert len(writes) == patches
    assert {p.id: p for p in receipt.pieces if p.facts} == pusher.pieces


def test_a_removed_exception_is_a_plain_date_again(pusher, series):
    body = pusher.file(series)
    pusher.update(series, body[: body.rindex(b"BEGIN:VEVENT")] + b"END:VCALENDAR\r\n")
    assert starts_utc(pusher.file(series))[:2] == ["03-01 09:00", "03-08 09:00"]


def test_a_date_that_the_rules_exclude_comes_back(pusher):
    id = pusher.create(calendar_file(*INVITATION)).made
    pusher.update(id, edited(pusher.file(id), "EXDATE:20260405T080000Z|", ""))
    assert starts_utc(pusher.file(id)) == sorted([*INVITED, "04-05 08:00"])


def test_a_change_made_since_is_neither_overwritten_nor_deleted(main, pusher, single, series):
    changes = []
    for id in (single, series):
        body = Outgoing(edited(pusher.file(id), "SUMMARY:", "SUMMARY:My "))
        changes += Update(pusher.entry(id), body), Discard(pusher.entry(id))
    main.change(single, location="Roof")
    main.cancel_date(series, HOUR[0])
    before = dict(main.events)
    assert [pusher.push(change) for change in changes] == [Stale(c.id) for c in changes]
    assert main.events == before


@pytest.mark.parametrize("lost", ["series", "series_20260308T090000Z", "series_20260322T090000Z"])
def test_an_update_that_breaks_off_is_finished_by_a_merge(google, pusher, series, lost):
    base = pusher.file(series)
    local = edited(base, "SUMMARY:Team", "SUMMARY:Crew", "20260309T", "20260310T", *NEW_DATE)
    change = Update(pusher.entry(series), Outgoing(local))
    google.inject(Wire.LOST, "events.patch", item=lost)
    with pytest.raises(Transient):
        pusher.push(change)
    assert pusher.push(change) == Stale(series)
    pusher.update(series, EventCodec().merge(base, local, pusher.file(series)))
    found = sorted((e.start.day, e["SUMMARY"]) for e in occurrences(pusher.file(series)))
    assert found == [(1, "Crew"), (10, "Crew"), (23, "Late"), (29, "Crew")]


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (("STATUS:CONFIRMED", "STATUS:CANCELLED"), "would delete it"),
        (and_date(TIMES), "second event"),
        (and_date(f"{TIMES}|RECURRENCE-ID:20260303T090000Z"), "not a date of the series"),
    ],
)
def test_an_edit_that_cannot_be_sent_says_why(pusher, series, writes, edit, cause):
    assert cause in pusher.update(series, edited(pusher.file(series), *edit)).error.message
    assert writes == []


def test_a_new_file_is_a_private_copy_with_its_uid_and_organiser(main, pusher):
    receipt = pusher.create(calendar_file(*INVITATION))
    (event,) = live(main)
    assert (receipt.made, receipt.found) == (event["id"], False)
    assert (event["iCalUID"], event["organizer"]["email"]) == (
        "one@example.com",
        "billing@example.com",
    )
    assert starts_utc(pusher.file(receipt.made)) == INVITED
    assert {piece.id: piece for piece in receipt.pieces} == pusher.pieces


@pytest.mark.parametrize("deleted", [False, True])
def test_an_event_with_the_same_uid_is_left_alone(main, pusher, single, deleted):
    copy = edited(pusher.file(single), "Lunch", "Copy")
    if deleted:
        main.delete(single)
    before, made = main.events[single], pusher.create(copy).made
    assert (main.events[single], main.events[made]["summary"]) == (before, "Copy")
    assert main.events[made]["iCalUID"].startswith("a" * 32)


def test_copies_that_are_sent_at_once_do_not_overwrite_each_other(main, pusher):
    def create(name):
        pusher.create(calendar_file(f"UID:same|SUMMARY:{name}|{TIMES}"), name * 32)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(create, "abcd"))
    assert sorted(event["summary"] for event in live(main)) == list("abcd")


@pytest.mark.parametrize("call", ["events.import", "events.instances", "events.patch"])
def test_a_second_try_finishes_a_file_and_makes_nothing_twice(google, main, pusher, call):
    main.add("Taken", *HOUR, iCalUID="one@example.com")
    stray = "UID:one@example.com|SUMMARY:Stray|RECURRENCE-ID:20260101T080000Z|" + TIMES
    off = f"SUMMARY:Off|STATUS:CANCELLED|{TIMES}"
    body = calendar_file(*INVITATION, stray, off, *[f"SUMMARY:No UID|{TIMES}"] * 2)
    google.inject(Wire.LOST, call)
    with pytest.raises(Transient):
        pusher.create(body)
    receipts = [pusher.create(body, again=True) for _ in range(2)]
    assert [(r.made, r.found) for r in receipts] == [(None, False), (None, True)]
    assert [e["summary"] for e in live(main)] == ["Taken", "Review", "Stray", "No UID", "No UID"]
    assert starts_utc(pusher.file(live(main)[1]["id"])) == INVITED


def test_a_second_try_keeps_the_edits_made_since_the_first(main, pusher):
    body = calendar_file(f"UID:one|SUMMARY:First|{TIMES}")
    id = pusher.create(body).made
    main.change(id, summary="Theirs")
    assert pusher.create(body, again=True).made == id
    assert pusher.create(edited(body, "UID:one", "UID:two"), again=True).made == id
    assert [event["summary"] for event in live(main)] == ["Theirs"]


def test_a_series_moves_to_another_calendar_once(google, main, pusher, series):
    other = google.calendar.add_calendar(ADDRESS, "Work")
    change = Relocate(pusher.entry(series), Collection(other.id, ("Work",)))
    assert [pusher.push(change), pusher.push(change)] == [Pushed(series)] * 2
    assert (live(main), len(starts_utc(Pusher(pusher.source, other.id).file(series)))) == ([], 4)


def test_a_discarded_event_is_in_the_trash(main, pusher, single, series):
    for id in (single, series):
        change = Discard(pusher.entry(id))
        assert [pusher.push(change), pusher.push(change)] == [Pushed(id), Gone(id)]
    assert (live(main), [event["summary"] for event in main.trash]) == ([], ["Lunch", "Team"])


def test_what_cannot_be_sent_is_known_without_a_call(google, pusher, single):
    google.calendar.add_calendar(ADDRESS, "Holidays").role = "reader"
    own, holidays = pusher.source.collections()
    for collection, change, cause in [
        (holidays, Create("a", Outgoing(b"x")), 'only read the calendar "Holidays"'),
        (own, Relocate(pusher.entry(single), holidays), "only read"),
        (own, Create("a", None), "only events"),
        (own, Create("a", Outgoing(bytes(50_000_001))), "larger than 50 MB"),
    ]:
        with pytest.raises(ItemRejected, match=cause):
            pusher.source.check(collection, change)


def test_refusals_fail_the_item_and_the_abuse_limit_stops_sending(google, main, source, pusher):
    body = calendar_file(TIMES)
    assert "Sign in again" in Pusher(source).create(body).error.message
    locked = main.add("Theirs", *HOUR, locked=True)
    assert "Only the organizer" in pusher.update(locked, body).error.message
    google.inject(api_error(403, "quotaExceeded", "Calendar usage limits exceeded."))
    assert [type(pusher.create(body).error) for _ in range(2)] == [UploadsSpent] * 2
    assert pusher.entry(locked)  # reading goes on
    google.clock.advance(3 * 3600)
    assert pusher.create(body).made


def test_a_meeting_that_does_not_name_the_calendar_gets_it_as_a_guest(main, pusher):
    made = pusher.create(calendar_file(f"{TIMES}|ORGANIZER:mailto:billing@example.com")).made
    event = main.events[made]
    assert event["organizer"]["email"] == "billing@example.com"
    assert [guest["email"] for guest in event["attendees"]] == [ADDRESS]


def test_an_edit_that_is_accepted_and_lost_is_not_reported_as_sent(google, main, pusher, single):
    google.inject(Reply.json(main.events[single] | {"etag": "new"}), "events.patch")
    receipt = pusher.update(single, edited(pusher.file(single), "Lunch", "Dinner"))
    assert "does not have it" in receipt.error.message

import pytest

from desktopsync.core.errors import CursorExpired, ItemRejected, ServiceOff, Throttled, Transient
from desktopsync.core.model import Entry, File, Part
from desktopsync.demo.google import Reply
from desktopsync.demo.google.calendar_store import at
from tests.calendar_.parts import HOUR, WEEKLY, Follower, facts_of, starts_utc
from tests.google.parts import ADDRESS
from tests.support import MemorySink


def add_series(calendar):
    series = calendar.add("Team meeting", *HOUR, recurrence=["RRULE:FREQ=WEEKLY;COUNT=3"])
    moved = {"start": at("2026-03-09T15:00"), "end": at("2026-03-09T16:00")}
    calendar.change_date(series, at("2026-03-08T10:00"), **moved)
    calendar.cancel_date(series, at("2026-03-15T10:00"))
    return series


def test_every_calendar_is_listed_under_the_name_its_user_sees(google, source):
    calendars = [google.calendar.add_calendar(ADDRESS, f"Room {n}") for n in range(260)]
    calendars[0].hidden, calendars[1].own_name = True, "Lab/2"
    paths = [collection.path for collection in source.collections()]
    assert paths[:3] == [(ADDRESS,), ("Room 0",), ("Lab/2",)]
    assert (len(paths), google.calls["calendarList.list"]) == (261, 2)


@pytest.mark.parametrize("reply", [{}, {"nextPageToken": "again"}])
def test_a_list_of_calendars_without_an_end_is_not_believed(google, source, reply):
    google.inject(Reply.json(reply), "calendarList.list", times=None)
    with pytest.raises(Transient):
        source.collections()


def test_a_listing_takes_the_fewest_calls_and_an_unchanged_calendar_one(google, main, follower):
    for number in range(5000):
        main.add(f"Event {number}", *HOUR)
    assert [page.part for page in follower.follow()] == [Part.FIRST, Part.LAST]
    (idle,) = follower.follow()
    assert (idle.part, idle.pieces, idle.removed) == (Part.DELTA, [], [])
    assert (len(follower.titles), google.calls["events.list"]) == (5000, 3)


def test_short_and_empty_pages_end_neither_a_listing_nor_a_delta(google, main, connect):
    google.calendar.ragged_pages = True
    follower = Follower(connect(page_size=4))
    for parts in ([Part.FIRST, Part.SNAPSHOT, Part.SNAPSHOT, Part.LAST], [Part.DELTA] * 4):
        for _ in range(3):
            main.add("Event", *HOUR)
        pages = follower.follow()
        assert [(p.part, len(p.pieces)) for p in pages] == list(
            zip(parts, [0, 2, 0, 1], strict=True)
        )


def test_a_change_behind_a_listing_comes_in_the_next_delta(main, connect):
    first, second = main.add("First", *HOUR), main.add("Second", *HOUR)
    main.add("Third", *HOUR)
    follower = Follower(connect(page_size=2))
    follower.page()
    main.change(first, summary="Renamed")
    main.delete(second)
    follower.follow()
    follower.follow()
    assert follower.titles == ["2026-03-01 Renamed.ics", "2026-03-01 Third.ics"]


def test_a_series_is_written_from_its_pieces_without_a_call(google, main, follower):
    series = add_series(main)
    follower.follow()
    pieces = list(follower.pieces.values())
    assert [(piece.item, piece.title) for piece in pieces] == [
        (series, "2026-03-01 Team meeting.ics"),
        (series, "2026-03-09 Team meeting.ics"),
        (series, ""),
    ]
    calls, sink = google.calls.total(), MemorySink()
    entry = Entry(series, file=File("", facts=facts_of(pieces)))
    (fetched,) = follower.source.fetch(follower.collection, [entry], sink)
    assert starts_utc(sink[fetched.body.path]) == ["03-01 09:00", "03-09 14:00"]
    assert google.calls.total() == calls


def test_deleting_a_series_leaves_no_piece(main, follower):
    series = add_series(main)
    follower.follow()
    main.delete(series)
    assert series in follower.page().removed
    assert follower.pieces == {}


def test_an_exception_that_is_deleted_by_its_id_alone_leaves_its_series(main, follower):
    series = main.add("Series", *HOUR, recurrence=WEEKLY)
    changed = main.change_date(series, HOUR[0], summary="Once")
    follower.follow()
    main.delete(changed)
    assert [(p.item, p.id, p.facts) for p in follower.page().pieces] == [(series, changed, None)]


def test_a_fresh_listing_gives_the_same_pieces_as_the_deltas_did(google, main, follower, source):
    google.calendar.talkative = True
    follower.follow()
    add_series(main)
    main.add("Abroad", at("2026-03-01T23:30", "America/Denver"), HOUR[1])
    follower.follow()
    main.zone = "Asia/Tokyo"
    main.expire_tokens()
    with pytest.raises(CursorExpired):
        follower.page()
    fresh = Follower(source)
    fresh.follow()
    assert fresh.pieces == follower.pieces
    assert "2026-03-01 Abroad.ics" in fresh.titles


@pytest.mark.parametrize(
    "change", [("default_reminders", []), ("role", "reader"), ("zone", "Asia/Tokyo")]
)
def test_a_setting_that_bears_on_every_event_has_the_calendar_listed_again(main, follower, change):
    follower.follow()
    setattr(main, *change)
    with pytest.raises(CursorExpired):
        follower.page()


def test_a_stale_page_token_or_a_damaged_cursor_starts_over(main, connect):
    add_series(main)
    follower = Follower(connect(page_size=1))
    cursor = follower.page().cursor
    main.expire_tokens()
    for follower.cursor in (cursor, "damaged"):
        with pytest.raises(CursorExpired):
            follower.page()


def test_a_free_busy_calendar_gives_its_times_or_fails_alone(google, source):
    shared = google.calendar.add_calendar(ADDRESS, "Sales")
    shared.role = "freeBusyReader"
    shared.add("Secret", *HOUR)
    follower = Follower(source, shared.id)
    follower.follow()
    assert follower.titles == ["2026-03-01 Busy.ics"]
    shared.readable = False
    with pytest.raises(ItemRejected, match="cannot be read"):
        follower.page()


@pytest.mark.parametrize(
    "reply", [{}, {"items": [{"summary": "No id"}], "nextSyncToken": "t"}, {"items": 7}]
)
def test_an_unusable_page_never_closes_a_listing(google, follower, reply):
    google.inject(Reply.json(reply), "events.list")
    with pytest.raises(Transient, match="unusable"):
        follower.page()


def test_a_page_that_leads_to_itself_is_refused(google, follower):
    google.inject(Reply.json({"nextPageToken": "again"}), "events.list", times=None)
    with pytest.raises(Transient, match="unusable"):
        follower.follow()


def test_an_event_that_cannot_be_converted_fails_alone(main, follower):
    main.add("Bad", {"date": "soon"}, HOUR[1], attendees=7)
    main.add("Good", *HOUR)
    follower.follow()
    entries = [Entry(p.item, file=File("", facts=facts_of([p]))) for p in follower.pieces.values()]
    bad, good = follower.source.fetch(follower.collection, entries, MemorySink())
    assert (type(bad.lacking), good.lacking, good.entry) == (ItemRejected, None, entries[1])


def test_a_missing_scope_or_api_turns_the_service_off(google, connect):
    with pytest.raises(ServiceOff, match="did not allow"):
        connect(services=["gmail"]).collections()
    google.calendar.enabled = False
    with pytest.raises(ServiceOff, match="not enabled"):
        connect().collections()


def test_a_spent_quota_is_waited_for(google, follower):
    google.calendar.limits.units_per_minute = 1
    follower.page()
    with pytest.raises(Throttled):
        follower.page()

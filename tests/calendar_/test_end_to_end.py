"""The whole engine against the simulator."""

import pytest

from desktopsync.demo.google import calendar_samples
from desktopsync.demo.google.calendar_store import at
from tests.calendar_.parts import HOUR, WEEKLY, engine, starts_utc, sync
from tests.google.parts import ADDRESS


@pytest.fixture
def running(google):
    with engine(google) as client_and_folder:
        yield client_and_folder


def files(folder):
    return {str(path.relative_to(folder)): path for path in folder.rglob("*.ics")}


def test_a_series_stays_one_file_as_its_dates_change(main, running):
    client, folder = running
    series = main.add("Team meeting", *HOUR, recurrence=["RRULE:FREQ=MONTHLY;COUNT=3"])
    sync(client)
    moved = {"start": at("2026-04-02T15:00"), "end": at("2026-04-02T16:00")}
    main.change_date(series, at("2026-04-01T10:00"), summary="Moved", **moved)
    main.cancel_date(series, HOUR[0])
    sync(client)
    ((name, path),) = files(folder / "Calendar").items()
    assert name == f"{ADDRESS}/2026-03-01 Team meeting.ics"
    assert starts_utc(path.read_bytes()) == ["04-02 13:00", "05-01 08:00"]
    main.delete(series)
    sync(client)
    assert files(folder / "Calendar") == {}


def test_a_date_that_passes_to_another_series_leaves_the_first(main, running):
    client, folder = running
    old, new = (main.add(name, *HOUR, recurrence=WEEKLY) for name in ("Old", "New"))
    changed = main.change_date(old, HOUR[0], location="Room 2")
    sync(client)
    main.change(changed, recurringEventId=new)
    sync(client)
    holders = [p.name for p in files(folder / "Calendar").values() if b"Room 2" in p.read_bytes()]
    assert holders == ["2026-03-01 New.ics"]


def test_an_expired_token_rewrites_nothing(google, main, running):
    def state():
        return {name: (p.stat().st_ino, p.stat().st_ctime_ns) for name, p in files(folder).items()}

    client, folder = running
    google.calendar.talkative = True
    sync(client)
    calendar_samples.fill(google, ADDRESS)
    sync(client)
    before = state()
    main.expire_tokens()
    sync(client)
    assert (state(), len(before)) == (before, 4)


def test_an_unreadable_calendar_and_a_bad_event_hold_up_nothing_else(google, main, running):
    client, folder = running
    google.calendar.add_calendar(ADDRESS, "Free or busy").readable = False
    main.add("Bad", HOUR[0] | {"timeZone": "Mars"}, HOUR[1], recurrence=WEEKLY)
    main.add("Good", *HOUR)
    sync(client)
    bad, good = sorted(files(folder).values())
    assert (bad.name, good.name) == ("2026-03-01 Bad.ics", "2026-03-01 Good.ics")
    assert b'"timeZone":"Mars"' in bad.read_bytes().replace(b"\r\n ", b"")
    assert len(client.problems()) == 2


def test_calendars_and_events_with_one_name_are_all_kept(google, running):
    client, folder = running
    for name in ("Team", "Team", "team", "../.."):
        calendar = google.calendar.add_calendar(ADDRESS, name)
        calendar.add("../Lunch", *HOUR)
        calendar.add("../Lunch", *HOUR)
    sync(client)
    paths = files(folder / "Calendar").values()
    assert (len(paths), len({str(path.parent).casefold() for path in paths})) == (8, 4)

"""Two-way sync, with the whole engine against the simulator."""

import pytest

from desktopsync.demo.google.calendar_store import at
from desktopsync.demo.server import Wire
from tests.calendar_.parts import HOUR, calendar_file, edited, engine, starts_utc, sync
from tests.google.parts import ADDRESS

TIMES = "DTSTART:20260301T090000Z|DURATION:PT1H"


class Copy:
    def __init__(self, client, folder):
        self.client, self.root, self.folder = client, folder, folder / "Calendar" / ADDRESS

    def sync(self):
        sync(self.client)

    def save(self, name, body):
        (self.folder / name).write_bytes(body)

    def edit(self, *pairs):
        ((name, body),) = self.files.items()
        self.save(name, edited(body, *pairs))

    @property
    def files(self):
        return {path.name: path.read_bytes() for path in self.folder.glob("*.ics")}

    @property
    def removed(self):
        return [path.read_bytes() for path in (self.root / "Removed").rglob("*.ics")]


@pytest.fixture
def copy(google, main, writes):
    google.clock.speed = 20  # for the wait after a lost reply
    rules, guests = ["RRULE:FREQ=WEEKLY;COUNT=3"], [{"email": "sales@example.com"}]
    main.add("Team", *HOUR, id="series", location="Hall", recurrence=rules, attendees=guests)
    with engine(google, two_way=True, send_deletions=True) as running:
        sync(running[0])
        yield Copy(*running)


def test_new_and_edited_files_are_sent_once(google, copy, writes):
    copy.edit("Hall", "Roof")
    copy.save("one.ics", calendar_file(f"UID:one|SUMMARY:One|{TIMES}"))
    copy.save("more.ICS", calendar_file(*(f"SUMMARY:{name}|{TIMES}" for name in ("Two", "Three"))))
    copy.save("bad.ics", b"Lunch at noon")
    google.inject(Wire.LOST, "events.import")
    copy.sync()
    copy.sync()
    assert sorted(name for name, *_ in writes) == ["events.import"] * 3 + ["events.patch"]
    titles = "One", "Team", "Three", "Two"
    assert sorted(copy.files) == [*(f"2026-03-01 {title}.ics" for title in titles), "bad.ics"]
    assert b"LOCATION:Roof" in copy.files["2026-03-01 Team.ics"]
    (problem,) = copy.client.problems()
    assert "BEGIN:VCALENDAR" in problem.cause


def test_different_fields_merge_and_the_loser_of_one_field_is_kept(main, copy):
    copy.edit("Hall", "Roof")
    main.change("series", summary="Crew")
    copy.sync()
    assert [main.events["series"][name] for name in ("summary", "location")] == ["Crew", "Roof"]
    copy.edit("Roof", "Garden")
    main.change("series", location="Cellar")
    copy.sync()
    assert b"LOCATION:Cellar" in copy.files["2026-03-01 Crew.ics"]
    assert sum(b"LOCATION:Garden" in body for body in copy.removed) == 1


def test_two_profiles_converge(google, main, copy, writes):
    with engine(google, two_way=True) as running:
        other = Copy(*running)
        other.sync()
        copy.edit("Hall", "Roof")
        other.edit("RRULE:FREQ=WEEKLY", "EXDATE:20260308T090000Z|RRULE:FREQ=WEEKLY")
        other.save("new.ics", calendar_file(f"SUMMARY:New|{TIMES}"))
        main.cancel_date("series", at("2026-03-15T10:00"))
        for each in (copy, other, copy, other):
            each.sync()
        assert (copy.files, len(copy.files), len(writes)) == (other.files, 2, 3)
    series = copy.files["2026-03-01 Team.ics"]
    assert (starts_utc(series), b"LOCATION:Roof" in series) == (["03-01 09:00"], True)


def test_an_edited_file_is_kept_only_if_google_took_less_than_it_says(copy):
    (overwritten,) = copy.files.values()
    copy.edit("Hall", "Roof")
    copy.sync()
    assert copy.removed == [overwritten]
    copy.edit("LOCATION:Roof", "LOCATION:Garden|CATEGORIES:Outdoors")
    copy.sync()
    assert sorted(b"Outdoors" in body for body in copy.removed) == [False, False, True]
    assert [b"LOCATION:Garden" in body for body in copy.files.values()] == [True]


@pytest.mark.parametrize("to", [ADDRESS, "Work"])
def test_a_file_both_renamed_and_edited_is_still_its_event(google, copy, writes, to):
    google.calendar.add_calendar(ADDRESS, "Work")
    copy.sync()
    copy.edit("Hall", "Roof")
    (name,) = copy.files
    (copy.folder / name).rename(copy.folder.with_name(to) / "Other.ics")
    copy.sync()
    assert [name for name, *_ in writes] == ["events.patch"] + ["events.move"] * (to == "Work")
    (file,) = copy.folder.parent.rglob("*.ics")
    assert (file.parent.name, file.name, b"Roof" in file.read_bytes()) == (to, name, True)

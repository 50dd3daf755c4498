"""An edit whose reply was lost is no rival of the next edit of the same file."""

import pytest

from desktopsync.demo.server import Wire
from tests.calendar_.parts import calendar_file, edited
from tests.calendar_.test_two_way import TIMES, copy  # noqa: F401


def meanwhile(google, call, effect, act):
    """Acts once, while the spoilt call is on its way."""

    def observe(name, *_):
        if name == call:
            google.observer = None
            act()

    google.observer = observe
    google.inject(effect, call)


@pytest.mark.parametrize("last", ["Garden", "Hall"])
def test_an_edit_can_be_changed_or_taken_back(google, main, copy, last):  # noqa: F811
    copy.edit("Hall", "Roof")
    meanwhile(google, "events.patch", Wire.LOST, lambda: copy.edit("Roof", last))
    copy.sync()
    copy.sync()
    assert (main.events["series"]["location"], copy.client.conflicts()) == (last, [])


def test_an_edit_that_never_arrived_is_not_taken_for_agreed(google, main, copy):  # noqa: F811
    def act():
        copy.edit("SUMMARY:Team", "SUMMARY:Crew")
        main.change("series", description="Agenda")

    copy.edit("Hall", "Roof")
    meanwhile(google, "events.patch", 503, act)
    copy.sync()
    copy.sync()
    fields = [main.events["series"][name] for name in ("summary", "location", "description")]
    assert fields == ["Crew", "Roof", "Agenda"]


def test_a_new_file_can_be_edited(google, main, copy):  # noqa: F811
    copy.save("one.ics", first := calendar_file(f"UID:one|SUMMARY:One|{TIMES}"))
    second = edited(first, "SUMMARY:One", "SUMMARY:Two")
    meanwhile(google, "events.import", Wire.LOST, lambda: copy.save("one.ics", second))
    copy.sync()
    copy.sync()
    assert [event["summary"] for event in main.with_uid("one")] == ["Two"]
    assert copy.client.conflicts() == []

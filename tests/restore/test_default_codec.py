"""Events and contacts go to a service whose connector has no codec of its own."""

from desktopsync.core.codec import Codec
from desktopsync.demo.google.calendar_store import at
from desktopsync.jobs.restoring import restorer
from tests.restore.parts import NEW, OLD

SERVICES = ["calendar", "contacts"]


def test_they_are_restored_once(computer, google, monkeypatch):
    monkeypatch.setattr(restorer, "codec_of", lambda _: Codec())
    hour = at("2027-03-01T10:00"), at("2027-03-01T11:00")
    google.calendar.calendars(OLD)[OLD].add("Meeting", *hour)
    google.people.books[OLD].add("Reception", phoneNumbers=[{"value": "555 0101"}])
    one = computer(clock=google.clock)
    origin = one.add_google("old", google, OLD, SERVICES)
    one.add_google("new", google, NEW, SERVICES)
    one.sync("old")
    first = one.reports(one.client.restore("old", "new"))
    assert [first[service].counts["new"] for service in SERVICES] == [1, 1]

    google.clock.advance(3600)
    two = computer("two", clock=google.clock)
    two.add_google("new", google, NEW, SERVICES)
    again = two.reports(two.client.restore(origin, "new"))
    assert [again[service].counts for service in SERVICES] == [{"already there": 1}] * 2

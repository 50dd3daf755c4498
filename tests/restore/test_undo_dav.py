"""Undo, put-back and a restore as of a moment, on real CalDAV and CardDAV servers."""

import pytest

from tests.dav.parts import card, event
from tests.restore.dav_parts import SERIES, add, counts, picture, restore, texts, writes
from tests.rig import on_every_dav_server
from tests.support import FastClock


def later(one, clock):
    """Syncs, and gives a moment just after that."""
    clock.advance(7200)
    one.sync("own")
    clock.advance(2)
    return clock.now() - 1


@on_every_dav_server
def test_a_wiped_account_needs_review_and_is_put_back(computer, dav):
    work, club = dav.make_calendar("Work"), dav.make_book("Club")
    for number in range(10):
        dav.put(work, event(f"Meeting {number}"))
        dav.put(club, card(f"Member {number}"))
    dav.put(dav.calendar, SERIES)
    dav.put(dav.book, card("Reception"))
    before = picture(dav)
    add(one := computer(clock=(clock := FastClock())), "own", dav)
    for path in work, club, *dav.paths(dav.calendar), *dav.paths(dav.book):
        dav.delete(path)
    later(one, clock)
    later(one, clock)
    changes = one.client.changes()
    assert {change.service for change in changes if change.needs_review} == {"caldav", "carddav"}

    one.reports(one.client.undo([change.id for change in changes]))
    assert picture(dav) == before
    assert not any(change.needs_review for change in one.client.changes())
    dav.relay.requests.clear()
    one.reports(one.client.undo([change.id for change in changes]))
    assert [each["already there"] for each in counts(restore(one, "own", "own"))] == [11, 11]
    assert writes(dav) == []


@pytest.mark.parametrize("server_name", ["radicale", "cyrus"])
def test_an_account_goes_back_to_a_moment(computer, dav):
    work, club = dav.make_calendar("Work"), dav.make_book("Club")
    edited = dav.put(work, event("Review", "review", "LOCATION:Room 1"))
    moved = dav.put(work, lunch := event("Lunch"), "lunch.ics")
    renamed = dav.put(dav.book, card("Reception", "reception"))
    twin = dav.put(club, card("Billing"))
    dav.put(dav.book, card("Billing"))
    before = picture(dav)
    add(one := computer(clock=(clock := FastClock())), "own", dav)
    moment = later(one, clock)
    dav.put(edited, event("Review", "review", "LOCATION:Room 2"))
    dav.delete(moved)
    dav.put(dav.calendar, lunch, "lunch.ics")
    dav.put(renamed, card("Front desk", "reception"))
    dav.delete(twin)
    dav.put(work, event("New"))
    later(one, clock)

    restore(one, "own", "own", as_of=moment, query="Review")
    assert "Room 1" in texts(dav, work)["Review"]
    assert picture(dav)["Personal"] == ["Lunch"]
    restore(one, "own", "own", as_of=moment)
    assert picture(dav) == before | {"Work": ["Lunch", "New", "Review"]}
    dav.relay.requests.clear()
    restore(one, "own", "own", as_of=moment)
    assert writes(dav) == []


def test_what_is_put_back_is_there_once(computer, dav):
    items = dav.put(dav.calendar, event("Shopping", kind="VTODO")), dav.put(dav.book, card("Taxi"))
    before = picture(dav)
    copy = add(one := computer(clock=(clock := FastClock())), "own", dav)
    for path in items:
        dav.delete(path)
    later(one, clock)
    for path in [path for path in (copy / "Removed").rglob("*") if path.is_file()]:
        assert one.put_back(path) == {"new": 1}
    assert picture(dav) == before

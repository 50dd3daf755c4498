import pytest

from desktopsync.connectors.ical.pieces import pieces
from desktopsync.core.tasks import State
from tests.feeds.conftest import Copy
from tests.feeds.parts import day, event, zone
from tests.rig.httprelay import Reply, answer
from tests.support import eventually, finished

USUAL = ["Concert", "Dentist", "Picnic"]


def test_a_series_is_one_file_with_its_exceptions_and_its_own_zones(copy, calendar):
    calendar.zones = [zone("Home"), zone("Away")]
    start = f"DTSTART;TZID=Home:{day(7)}T180000"
    calendar.events["main"] = event("Choir", start, "RRULE:FREQ=WEEKLY", uid="choir")
    for days in 14, 21:
        moved = f"RECURRENCE-ID;TZID=Home:{day(days)}T180000"
        calendar.events[days] = event("Late choir", moved, uid="choir", days=days)
    calendar.add("Taxes", kind="VTODO")
    copy.sync()
    assert copy.titles() == ["Choir", *USUAL, "Taxes"]
    text = copy.text("Choir")
    assert (text.count("BEGIN:VEVENT"), text.count("BEGIN:VTIMEZONE")) == (3, 1)
    assert "TZID:Home" in text
    assert "VTIMEZONE" not in copy.text("Picnic")


@pytest.mark.parametrize("new_uids", [False, True])
def test_new_stamps_and_a_new_order_rewrite_nothing_and_log_nothing(client, calendar, new_uids):
    calendar.new_uids = new_uids
    guests = [f"ATTENDEE:mailto:guest{number}@example.com" for number in range(5)]
    calendar.events["guests"] = event("Party", *guests)
    for number in range(3):
        calendar.events[f"no uid {number}"] = event("Bins", f"LOCATION:{number}", uid=None)
        calendar.events[f"one uid {number}"] = event(f"Match {number}", uid="match")
    copy = Copy(client, calendar.url)
    copy.sync()
    before, log = copy.files(), copy.log()
    assert len(before) == 10
    for _ in range(2):
        assert copy.sync().downloaded_bytes == 0
    assert (copy.files(), copy.log()) == (before, log)
    copy.sync(full=True)
    (copy.root / ".desktopsync/ical.db").unlink()
    copy.sync()
    assert (copy.files(), client.changes()) == (before, [])


def test_a_feed_whose_uids_always_change_has_only_its_real_changes_logged(client, copy, calendar):
    calendar.new_uids = True
    before = copy.files()
    calendar.add("Zoo")
    copy.sync()
    assert before.items() < copy.files().items()
    assert client.changes() == []
    logged = len(copy.log())
    calendar.events["Picnic"] = event("Picnic", "LOCATION:Lake")
    del calendar.events["Zoo"]
    copy.sync()
    assert sorted(copy.log()[logged:]) == ["deleted", "replaced"]
    assert "Lake" in copy.text("Picnic")


def test_a_change_to_a_zones_rules_reaches_its_events_and_its_stamp_does_not(copy, calendar):
    calendar.events["Call"] = event("Call", "DTSTART;TZID=Here:20900301T100000")
    calendar.zones = [zone("Here")]
    copy.sync()
    before = copy.files()
    calendar.zones = [
        zone("Here").replace("Here\r\n", "Here\r\nLAST-MODIFIED:20260101T000000Z\r\n")
    ]
    copy.sync()
    assert copy.files() == before
    calendar.zones = [zone("Here").replace("TO:+0100", "TO:+0200")]
    copy.sync()
    assert "TO:+0200" in copy.text("Call")
    assert len(before.items() - copy.files().items()) == 1


def test_an_unchanged_feed_is_not_sent_again(copy, calendar, relay):
    calendar.etags = True
    copy.sync()
    relay.requests.clear()
    copy.sync()
    calendar.add("Zoo")
    copy.sync()
    assert [request.status for request in relay.requests] == [304, 200]
    assert copy.titles() == [*USUAL, "Zoo"]


def test_the_schedule_asks_about_once_an_hour(host, client, calendar, relay, clock):
    Copy(client, calendar.url).sync()
    relay.requests.clear()
    host.engine.state.scheduling = True
    for _ in range(12):
        clock.advance(300)
        host.engine.sync_if_automatic("Planted")
        eventually(lambda: not client.queue())
    assert 1 <= len(relay.requests) <= 2


def test_a_pause_that_the_server_asks_for_is_kept(client, copy, relay, clock):
    relay.switches.insert(0, answer(429, **{"Retry-After": "7200"}))
    relay.requests.clear()
    client.sync()
    task = eventually(lambda: next((t for t in client.queue() if t.state is State.WAITING), None))
    assert task.resume_at - clock.now() == pytest.approx(7200, abs=100)
    assert len(relay.requests) == 1


def test_an_edit_keeps_the_old_version_and_all_can_be_found_and_verified(client, copy, calendar):
    calendar.events["Picnic"] = event("Barbecue", uid="Picnic")
    del calendar.events["Dentist"]
    copy.sync()
    assert copy.titles() == ["Barbecue", "Concert"]
    assert sorted(change.kind for change in client.changes()) == ["deleted", "replaced"]
    (hit,) = eventually(lambda: client.search("barbecue").hits)
    assert len(client.versions(hit.path)) == 2
    assert client.show(hit.path).title == "Barbecue"
    assert finished(client, client.verify()).failed == 0


def test_what_ages_out_stays_but_a_deletion_among_the_old_is_filed(client, copy, calendar):
    for days in 90, 60, 30:
        calendar.add(f"Past {days}", days=-days)
    copy.sync()
    del calendar.events["Past 90"], calendar.events["Past 30"]
    copy.sync()
    copy.sync(full=True)
    assert copy.titles() == ["Concert", "Dentist", "Past 60", "Past 90", "Picnic"]
    assert len(copy.titles("Removed/Calendar")) == 1
    assert not any(change.needs_review for change in client.changes())


def test_one_broken_event_costs_only_itself(client, copy, calendar, relay):
    calendar.add("Zoo")
    calendar.events["undated"] = "VEVENT", ["UID:undated", "SUMMARY:Some day"]
    body = calendar.body()
    end = body.index(b"END:VEVENT\r\n", body.index(b"UID:Picnic"))
    relay.switches.insert(0, answer(200, body[:end] + body[end + 12 :]))
    copy.sync()
    assert len(copy.files()) == 5
    assert "END:VEVENT" in copy.text("Picnic")
    (problem,) = client.problems()
    assert "cut short" in str(problem)
    del relay.switches[0]
    copy.sync()
    assert client.problems() == client.changes() == []


EMPTY = b"BEGIN:VCALENDAR\r\nVERSION:2.0\r\nEND:VCALENDAR\r\n"
FAULTS = {
    "blank or cut short": lambda body: Reply(200, b""),
    "cut short": lambda body: Reply(200, body[: body.index(b"END:VEVENT") + 12]),
    "no events any more": lambda body: Reply(200, EMPTY),
    "a web page": lambda body: Reply(200, b"<!DOCTYPE html><title>Sign in</title>"),
    "status 404": lambda body: Reply(404),
    "status 500": lambda body: Reply(500),
    "status 304": lambda body: Reply(304),
    "larger than 1 MB": lambda body: Reply(200, iter(lambda: body * 50, None)),
    "again and again": lambda body: Reply(302, b"", {"Location": "?again"}),
    "broke or fell silent": lambda body: Reply(200, body, cut_at=200),
}


def test_a_bad_reply_deletes_nothing_and_is_named(client, copy, calendar, relay):
    before = copy.files()
    for said, reply in FAULTS.items():
        relay.switches.insert(0, lambda request, forward, reply=reply: reply(calendar.body()))
        task = copy.attempt(full=True)
        assert task.state is State.FAILED
        assert said in str(task.error)
        assert copy.files() == before
        del relay.switches[0]
    copy.sync()
    assert (copy.files(), client.changes(), client.problems()) == (before, [], [])


def test_a_calendar_that_is_still_empty_is_no_error(client, calendar):
    calendar.events.clear()
    assert Copy(client, calendar.url).sync().done == 0


@pytest.mark.parametrize("size", [1, 7, 33, 500])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_it_is_cut_alike_wherever_the_chunks_end(calendar, size, encoding):
    calendar.add(*map(str, range(20)))
    body = calendar.body()
    data = body.decode().encode(encoding)
    chunks = (data[at : at + size] for at in range(0, len(data), size))
    events = [text for kind, text in pieces(chunks, "host") if kind == b"VEVENT"]
    assert len(events) == 23
    assert b"\r\n".join(events) in body

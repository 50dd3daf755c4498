"""The simulator against Calendar's discovery document."""

import json
import re

from desktopsync.core.change import Discard, Relocate
from desktopsync.demo.google import calendar, calendar_samples
from desktopsync.demo.server import Refusal, Request
from tests.calendar_.parts import DISCOVERY, HOUR, WEEKLY, Follower, calendar_file, edited
from tests.google.parts import ADDRESS

TYPES = {"string": str, "integer": int, "boolean": bool, "array": list, "object": dict}
EVENTS, LIST = (DISCOVERY["resources"][r]["methods"]["list"] for r in ("events", "calendarList"))


def check(value, schema):
    schema = DISCOVERY["schemas"].get(schema.get("$ref"), schema)
    assert type(value) is TYPES[schema["type"]]
    for item in value if isinstance(value, list) else ():
        check(item, schema["items"])
    for name, item in value.items() if isinstance(value, dict) else ():
        check(item, schema.get("additionalProperties") or schema["properties"][name])


def ask(google, path="calendars/primary/events", **params):
    request = Request("GET", f"/calendar/v3/{path}", {k: [v] for k, v in params.items()}, "")
    try:
        reply = google.calendar.route(request).answer(ADDRESS, request)
    except Refusal as refusal:
        return refusal.reply.status
    return json.loads(reply.body)


def test_requests_and_replies_are_as_the_document_describes(google, main, source):
    seen = []
    google.observer = lambda *call: seen.append(call)
    followers = [Follower(source)]
    followers[0].follow()
    calendar_samples.fill(google, ADDRESS)
    main.delete(main.add("Gone", *HOUR))
    followers += [Follower(source, collection.id) for collection in source.collections()]
    assert [len(follower.page().pieces) for follower in followers] == [5, 5, 1]
    methods = {"events.list": EVENTS, "calendarList.list": LIST}
    for name, request, reply in seen:
        if name != "token":
            assert request.params.keys() <= methods[name]["parameters"].keys() | {"alt"}
            check(json.loads(reply.body), methods[name]["response"])


def test_so_are_the_calls_that_write(google, main, pusher):
    seen, other = [], google.calendar.add_calendar(ADDRESS, "Work")
    google.observer = lambda *call: seen.append(call)
    first = "DTSTART:20260301T090000Z|RRULE:FREQ=DAILY|ATTACH:https://example.com/agenda"
    ids = [pusher.create(calendar_file(first), id * 32).made for id in "ab"]
    pusher.update(ids[0], edited(pusher.file(ids[0]), "RRULE", "EXDATE:20260302T090000Z|RRULE"))
    move = Relocate(pusher.entry(ids[0]), Follower(None, other.id).collection)
    for change in (move, move, Discard(pusher.entry(ids[1]))):
        pusher.push(change)
    calls = [(name[7:], *rest) for name, *rest in seen if name.startswith("events.")]
    assert {call[0] for call in calls} == {
        *("list", "get", "instances", "import", "patch", "move", "delete")
    }
    for name, request, reply in calls:
        method = DISCOVERY["resources"]["events"]["methods"][name]
        assert request.method == method["httpMethod"]
        assert request.params.keys() <= method["parameters"].keys() | {"alt"}
        assert google.calendar.route(request).scopes <= set(method["scopes"])
        if reply.status == 200:
            check(json.loads(reply.body), method["response"])


def test_guests_are_mailed_unless_the_call_says_otherwise(google, main):
    for params in ({}, {"sendUpdates": ["none"]}):
        id = main.add("Lunch", *HOUR, attendees=[{"email": "sales@example.com"}])
        request = Request("DELETE", f"/calendar/v3/calendars/primary/events/{id}", params, "")
        google.calendar.route(request).answer(ADDRESS, request)
    assert google.calendar.mails == [("delete", "sales@example.com")]


def test_it_takes_only_scopes_that_google_takes():
    assert set(LIST["scopes"]) == calendar.LIST_SCOPES
    assert calendar.EVENT_SCOPES.issubset(EVENTS["scopes"])


def test_a_sync_token_forbids_what_the_document_says(google):
    named = re.findall(r"^- (\w+)", EVENTS["parameters"]["syncToken"]["description"], re.M)
    assert set(named) == calendar.NOT_WITH_SYNC_TOKEN
    token = ask(google)["nextSyncToken"]
    for name in [*named, "showDeleted"]:
        assert ask(google, syncToken=token, **{name: "false"}) == 400
    assert ask(google, syncToken="unknown") == 410


def test_cancelled_events_have_only_the_sure_fields(google, main):
    token = ask(google)["nextSyncToken"]
    main.cancel_date(main.add("Series", *HOUR, recurrence=WEEKLY), HOUR[0])
    main.delete(main.add("Gone", *HOUR))
    _, cancelled, deleted = ask(google, syncToken=token)["items"]
    assert deleted.keys() == {"kind", "etag", "id", "status"}
    assert cancelled.keys() - deleted.keys() == {"recurringEventId", "originalStartTime"}
    assert ask(google)["items"][1:] == [cancelled]


def test_replies_follow_the_calendars_zone_role_and_hiding(google, main):
    main.add("Doctor", *HOUR, visibility="private")
    main.zone, main.role, main.hidden = "Asia/Tokyo", "reader", True
    (event,) = ask(google)["items"]
    assert event["start"] == {"dateTime": "2026-03-01T18:00:00+09:00", "timeZone": "Europe/Berlin"}
    assert "summary" not in event
    assert ask(google, "users/me/calendarList")["items"] == []

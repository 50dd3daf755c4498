"""No write invites or notifies anybody, on a server that does so for other programs."""

import re
import uuid
from contextlib import suppress

import pytest
from msgspec.structs import replace

from desktopsync.connectors.dav.invitations import check_silent
from desktopsync.core.change import Discard, Pushed, Relocate
from desktopsync.core.errors import ItemRejected
from desktopsync.core.model import Failed
from desktopsync.formats.ical.components import unfolded
from tests.dav.parts import event
from tests.dav.writing import events, new  # noqa: F401
from tests.rig.httprelay import Reply, answer

# ruff: noqa: F811

HEADERS = "Scheduling-Enabled", "Schedule-Reply", "X-NC-Scheduling"


class Meeting:
    """Of the user, another user and somebody outside, far in the future."""

    def __init__(self, dav, other, role):
        self.dav, self.other, self.uid = dav, other, str(uuid.uuid4())
        organiser = {"organiser": dav.address, "guest": other.address}.get(role, "o@example.com")
        people = dav.address, other.address, "outside@example.com"
        self.text = event(
            *("Meeting", self.uid, "DTSTART:20900301T090000Z", "DTEND:20900301T100000Z"),
            f"ORGANIZER:mailto:{organiser}",
            *(f"ATTENDEE;PARTSTAT=ACCEPTED:mailto:{each}" for each in people),
        )
        self.is_mine = role == "organiser"
        if role == "guest":
            other.put(other.calendar, self.text.replace(b"ACCEPTED", b"NEEDS-ACTION"))
        self._before = self._seen_by_others()

    def stored(self, events):
        entry = events.read(self.dav.put(self.dav.calendar, self.text))
        return replace(entry, file=replace(entry.file, facts=unfolded(entry.file.facts)))

    def has_told_anybody(self):
        return self._seen_by_others() != self._before

    def _seen_by_others(self):
        other = self.other
        mailed = self.dav.server.mailed().count(self.uid.encode())
        return other.invitations(), other.items(other.calendar), mailed


def create(events, meeting):
    return events.push(new(meeting.text))


def edit(events, meeting):
    old, new = (b"T09", b"T08") if meeting.is_mine else (b"ACCEPTED", b"DECLINED")
    return events.update(meeting.stored(events), old, new)


def uninvite(events, meeting):
    return events.update(meeting.stored(events), b"ATTENDEE", b"X-ATTENDEE")


def move(events, meeting):
    return events.push(Relocate(meeting.stored(events), events.make("Second")))


def delete(events, meeting):
    return events.push(Discard(meeting.stored(events)))


def without_headers(request, forward):
    for name in HEADERS:
        request.headers.pop(name, None)
    return forward(request)


def without_measures(request, forward):
    request.body = unfolded(request.body).replace(b";SCHEDULE-AGENT=CLIENT", b"")
    return without_headers(request, forward)


def as_standard_server(request, forward):
    """It knows only the standard's header, and is not known for Cyrus."""
    request.headers.pop("Scheduling-Enabled", None)
    reply = forward(request)
    reply.headers.pop("Server", None)
    return reply


def retitle(events, meeting):
    return events.update(meeting.stored(events), b"Meeting", b"Mine")


@pytest.fixture
def outcomes(dav, new_dav, events):
    """For each write to a meeting of its own: its receipt, and whether anybody was told."""
    other = new_dav("cyrus")

    def outcome(role, write):
        meeting = Meeting(dav, other, role)
        return type(write(events, meeting)), meeting.has_told_anybody()

    return lambda role, writes: {write: outcome(role, write) for write in writes}


WRITES = create, edit, retitle, uninvite, move, delete


@pytest.mark.parametrize("role", ["organiser", "guest", "guest of an outsider"])
def test_nobody_is_told_although_cyrus_tells_without_our_measures(dav, outcomes, role):
    assert outcomes(role, WRITES) == dict.fromkeys(WRITES, (Pushed, False))
    dav.relay.switches.append(without_measures)
    telling = create, edit, delete
    assert outcomes(role, telling) == dict.fromkeys(telling, (Pushed, True))


@pytest.mark.parametrize(
    ("role", "refused"),
    [("organiser", [edit, retitle, uninvite, delete]), ("guest", [edit, uninvite])],
    ids=["organiser", "guest"],
)
def test_what_another_server_would_announce_is_not_sent(dav, outcomes, role, refused):
    dav.relay.switches.append(as_standard_server)
    wanted = {write: (Failed if write in refused else Pushed, False) for write in WRITES}
    assert outcomes(role, WRITES) == wanted


def test_an_edit_leaves_old_guests_to_the_persons_other_programs(dav, new_dav, events):
    meeting = Meeting(dav, new_dav("cyrus"), "organiser")
    added = b"ATTENDEE:mailto:new@example.com\r\nEND:VEVENT"
    (entry,) = events.update(meeting.stored(events), b"END:VEVENT", added).entries
    marked = [line for line in unfolded(entry.file.facts).splitlines() if b"=CLIENT" in line]
    assert marked == [b"ATTENDEE;SCHEDULE-AGENT=CLIENT:mailto:new@example.com"]


@pytest.mark.parametrize("lines", [(), ("ORGANIZER",), ("ATTENDEE",), ("ORGANIZER", "ATTENDEE")])
def test_an_event_with_no_guests_can_always_be_changed(dav, events, lines):
    text = event("Alone", None, *(f"{name}:mailto:me@example.com" for name in lines))
    dav.relay.switches.append(answer(500))
    for changed in text.replace(b"Alone", b"Mine"), None:
        check_silent(events.source.client, dav.url, text, changed)
    assert "OPTIONS" not in {request.method for request in dav.relay.requests}


def test_a_meeting_of_a_shared_calendars_owner_is_not_announced(dav, new_dav, events):
    owner = new_dav("cyrus")

    def owned_by_another(request, forward):
        request.headers["Accept-Encoding"] = "identity"
        reply = as_standard_server(request, forward)
        href = rb"(?s)(:owner>\s*<\w+:href>)[^<]*"
        reply.body = re.sub(href, rb"\1/dav/principals/user/%b/" % owner.name.encode(), reply.body)
        return reply

    dav.relay.switches.append(owned_by_another)
    assert isinstance(retitle(events, Meeting(dav, owner, "guest")), Failed)


@pytest.mark.parametrize(
    ("version", "silent"), [("30.0.4.1", []), ("32.0.0.13", ["edit"]), ("33.0.1.2", ["edit", ""])]
)
def test_nextcloud_is_trusted_from_the_versions_that_obey_its_header(dav, events, version, silent):
    def nextcloud(request, forward):
        if request.path == "/cloud/status.php":
            return Reply(200, b'{"installed":true,"version":"%b"}' % version.encode())
        features = {"DAV": "1, calendar-access, calendar-auto-schedule"}
        return Reply(200 if request.method == "OPTIONS" else 404, b"", features)

    dav.relay.switches.append(nextcloud)
    text = event("Talk", None, "ORGANIZER:mailto:a@example.com", "ATTENDEE:mailto:b@example.com")
    url, sent = f"{dav.url}cloud/remote.php/dav/calendars/a/work/", []
    for change in "edit", "":
        with suppress(ItemRejected):
            check_silent(events.source.client, url, text, text if change else None)
            sent.append(change)
    assert sent == silent

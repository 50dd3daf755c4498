"""No write invites or notifies anybody, on a server that does so for other programs."""

import uuid

import pytest
from msgspec.structs import replace

from desktopsync.core.change import Discard, Pushed, Relocate
from desktopsync.core.model import Failed
from desktopsync.formats.ical.components import unfolded
from tests.dav.parts import event
from tests.dav.writing import events, new  # noqa: F401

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
        del request.headers[name]
    return forward(request)


def without_measures(request, forward):
    request.body = unfolded(request.body).replace(b";SCHEDULE-AGENT=CLIENT", b"")
    return without_headers(request, forward)


def as_standard_server(request, forward):
    """It knows only the standard's header, and is not known for Cyrus."""
    del request.headers["Scheduling-Enabled"]
    reply = forward(request)
    del reply.headers["Server"]
    return reply


@pytest.fixture
def meeting(dav, new_dav, role):
    return Meeting(dav, new_dav("cyrus"), role)


@pytest.mark.parametrize("role", ["organiser", "guest", "guest of an outsider"])
@pytest.mark.parametrize("write", [create, edit, uninvite, move, delete])
def test_nobody_is_told(events, meeting, write):
    assert isinstance(write(events, meeting), Pushed)
    assert not meeting.has_told_anybody()


@pytest.mark.parametrize("role", ["organiser", "guest", "guest of an outsider"])
@pytest.mark.parametrize("write", [create, edit, delete])
def test_control_without_our_measures_cyrus_tells(dav, events, meeting, write):
    dav.relay.switches.append(without_measures)
    assert isinstance(write(events, meeting), Pushed)
    assert meeting.has_told_anybody()


@pytest.mark.parametrize(
    ("role", "write", "receipt"),
    [
        ("organiser", create, Pushed),
        ("organiser", edit, Failed),
        ("organiser", uninvite, Failed),
        ("organiser", move, Pushed),
        ("organiser", delete, Failed),
        ("guest", create, Pushed),
        ("guest", edit, Failed),
        ("guest", lambda e, meeting: e.update(meeting.stored(e), b"Meeting", b"Mine"), Pushed),
        ("guest", move, Pushed),
        ("guest", delete, Pushed),
    ],
)
def test_what_another_server_would_announce_is_not_sent(dav, events, meeting, write, receipt):
    dav.relay.switches.append(as_standard_server)
    assert isinstance(write(events, meeting), receipt)
    assert not meeting.has_told_anybody()


@pytest.mark.parametrize("role", ["organiser"])
def test_an_edit_leaves_old_guests_to_the_persons_other_programs(events, meeting):
    added = b"ATTENDEE:mailto:new@example.com\r\nEND:VEVENT"
    (entry,) = events.update(meeting.stored(events), b"END:VEVENT", added).entries
    marked = [line for line in unfolded(entry.file.facts).splitlines() if b"=CLIENT" in line]
    assert marked == [b"ATTENDEE;SCHEDULE-AGENT=CLIENT:mailto:new@example.com"]

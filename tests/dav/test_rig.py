"""The other tests rely on these: a test that nobody is invited needs a server that invites."""

import uuid

import requests

from tests.dav.parts import card, event
from tests.rig import PASSWORD, on_every_dav_server
from tests.support import eventually


@on_every_dav_server
def test_a_new_user_has_two_empty_collections_behind_a_password(dav):
    assert (dav.calendars(), dav.books()) == ({"Personal": dav.calendar}, {"Contacts": dav.book})
    assert dav.items(dav.calendar) == dav.items(dav.book) == {}
    path = dav.put(dav.make_book("Work"), card("Sample One"))
    for password, status in (PASSWORD, 200), ("wrong", 401):
        reply = requests.get(dav.url + path[1:], auth=(dav.name, password), verify=dav.ca_file)
        assert reply.status_code == dav.relay.requests[-1].status == status


def test_cyrus_invites_its_own_users_and_mails_others(dav, new_dav):
    guest, uid = new_dav(), str(uuid.uuid4())
    lines = ["DTSTART:20360301T090000Z", "DURATION:PT1H", f"ORGANIZER:mailto:{dav.address}"]
    lines += [f"ATTENDEE;RSVP=TRUE:mailto:{to}" for to in (guest.address, "guest@example.com")]
    dav.put(dav.calendar, event("Quiet", None, *lines))
    assert guest.invitations() == []
    dav.put(dav.calendar, event("Party", uid, *lines), scheduling=True)
    assert [b"SUMMARY:Party" in each for each in guest.invitations()] == [True]
    eventually(lambda: uid.encode() in dav.server.mailed(), 5)

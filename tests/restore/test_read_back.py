"""Uploads to the simulator that arrive late, in part or not at all."""

import json

import pytest

from desktopsync.connectors.google.drive.writes import Writes
from desktopsync.core.errors import Throttled, Unreachable
from desktopsync.demo.server import Reply
from tests.calendar_.parts import calendar_file
from tests.contacts.parts import living
from tests.drive.test_two_way import in_drive
from tests.restore.parts import NEW, message, named, write_mail

TEXT = b"One line\r\nAnd another\r\n"
CARD = b"BEGIN:VCARD\r\nVERSION:3.0\r\nFN:Reception\r\nN:;Reception;;;\r\nEND:VCARD\r\n"
FILES = {
    "drive": ("Drive/My Drive/a.txt", TEXT),
    "folder": ("Drive/My Drive/Work/a.txt", TEXT),
    "calendar": (
        "Calendar/Main/a.ics",
        calendar_file("UID:a@example.com|DTSTART:20260301T090000Z"),
    ),
    "contacts": ("Contacts/a.vcf", CARD),
}
CALLS = {  # the one that uploads, and the one that looks
    "gmail": ("messages.insert", "messages.list"),
    "drive": ("files.create", "files.list"),
    "folder": ("files.create", "files.list"),
    "calendar": ("events.import", "events.list"),
    "contacts": ("people.batchCreateContacts", "people.connections.list"),
}


@pytest.fixture
def restore(computer, google, tmp_path, kind):
    if kind == "gmail":
        write_mail(tmp_path / "gone", "Inbox", "a", data=message("a") + TEXT)
    else:
        (path := tmp_path / "gone" / FILES[kind][0]).parent.mkdir(parents=True)
        path.write_bytes(FILES[kind][1])
    one = computer(clock=google.clock)
    one.add_google("new", google, NEW, ["drive" if kind == "folder" else kind])
    one.sync("new")
    return lambda: one.restore(tmp_path / "gone")


def count(google, kind):
    match kind:
        case "gmail":
            return len(google.mailboxes[NEW].messages)
        case "calendar":
            calendars = google.calendar.calendars(NEW).values()
            events = (event for each in calendars for event in each.events.values())
            return sum(event["status"] != "cancelled" for event in events)
        case "contacts":
            return len(living(google.people.books[NEW]))
        case "folder":
            return sum(item.name == "Work" for item in google.drive.stores[NEW].items.values())
    return len(in_drive(google.drive.stores[NEW]))


def hurry(google, kind, name):
    """Each look takes a third of the wait."""
    if name == CALLS[kind][1]:
        google.clock.advance(200 if kind == "contacts" else 20)


@pytest.mark.parametrize("kind", CALLS)
def test_a_request_that_is_carried_out_after_the_first_look_makes_one_item(google, restore, kind):
    (upload, look), held = CALLS[kind], []

    def late(name, request, reply):
        if name == upload and reply.status == 504:
            held.append(request)
        elif name == look and held:
            google.answer(held.pop())
            google.clock.advance(700 if kind == "contacts" else 0)  # its lists run behind

    google.observer = late
    google.inject(504, upload)
    assert restore().counts["new"] == 1
    assert (count(google, kind), held) == (1, [])


@pytest.mark.parametrize("kind", ["gmail", "drive", "calendar"])
def test_an_upload_that_is_accepted_and_lost_is_not_reported_as_sent(google, restore, kind):
    google.observer = lambda name, *_: hurry(google, kind, name)
    made = {"id": "abc123", "mimeType": "text/plain", "size": len(TEXT)}
    google.inject(Reply.json(made), CALLS[kind][0], times=None)
    report = restore()
    assert "new" not in report.counts
    assert [*named(report, "refused").values()] == [
        "The server accepted the upload, but does not have it."
    ]


@pytest.mark.parametrize("kind", ["contacts"])
def test_a_contact_that_is_accepted_and_lost_is_sent_again(google, restore, kind):
    def lose_first(name, _, reply):
        hurry(google, kind, name)
        if name == CALLS[kind][0] and google.calls[name] == 1:
            (made,) = json.loads(reply.body)["createdPeople"]
            google.people.books[NEW].delete(made["person"]["resourceName"])

    google.observer = lose_first
    assert (restore().counts, count(google, kind)) == ({"new": 1}, 1)


@pytest.mark.parametrize("kind", ["gmail", "drive"])
def test_a_truncated_upload_is_refused_and_the_next_restore_sends_it(
    google, restore, kind, monkeypatch
):
    store, method = google.mailboxes[NEW], "deliver"
    if kind == "drive":
        store, method = google.drive.stores[NEW], "add_file"
    keep = getattr(store, method)

    def truncating(content, *args, **options):
        return keep(content[:-9], *args) if args else keep(content=content[:-9], **options)

    with monkeypatch.context() as patch:
        patch.setattr(store, method, truncating)
        assert restore().counts == {"refused": 1}
    assert restore().counts == {"new": 1}
    if kind == "drive":
        assert in_drive(store) == {"a.txt": TEXT}


@pytest.mark.parametrize("kind", ["drive"])
@pytest.mark.parametrize("error", [Throttled("Spent."), Unreachable("No network.")])
def test_an_upload_that_cannot_be_read_back_is_waited_for(
    google, restore, kind, error, monkeypatch
):
    call, errors = Writes._call, [error]

    def frail(self, method, *args, **params):
        if method == "files.get" and errors:
            google.inject(Reply.json({"files": []}), "files.list")  # its search runs behind
            raise errors.pop()
        return call(self, method, *args, **params)

    monkeypatch.setattr(Writes, "_call", frail)
    google.observer = lambda name, *_: hurry(google, kind, name)
    assert (restore().counts["new"], count(google, kind)) == (1, 1)

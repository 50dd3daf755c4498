"""What a source's writes do on three real servers."""

import pytest
from msgspec.structs import replace

from desktopsync.connectors.dav.codec import ContactCodec, EventCodec
from desktopsync.core.change import Discard, Pushed, Relocate, Stale
from desktopsync.core.errors import ItemRejected
from desktopsync.core.model import Failed, Gone
from desktopsync.formats.identity import event_identity
from tests.dav.parts import card, event
from tests.dav.writing import contacts, events, new  # noqa: F401
from tests.rig import on_every_dav_server
from tests.rig.httprelay import answer

# ruff: noqa: F811

PLAIN = event("Tea, then cake", "1")
SAVED_EVENTS = {
    "bom and lf": b"\xef\xbb\xbf" + PLAIN.replace(b"\r\n", b"\n"),
    "utf-16": PLAIN.decode().encode("utf-16"),
    "method": PLAIN.replace(b"VERSION", b"METHOD:PUBLISH\r\nVERSION"),
    "bare": b"\n".join(
        line
        for line in PLAIN.splitlines()
        if not line.startswith((b"UID", b"DTSTAMP", b"PRODID", b"VERSION"))
    ),
    "empty lines": PLAIN.replace(b"SUMMARY", b"LOCATION:\r\n\r\nSUMMARY"),
    "end and duration": PLAIN.replace(b"SUMMARY", b"DURATION:PT1H\r\nSUMMARY"),
    "dashes": PLAIN.replace(b"20260301T090000Z", b"2026-03-01T09:00:00Z"),
    "undefined zone": PLAIN.replace(
        b":20260301T090000Z", b";TZID=W. Europe Standard Time:20260301T100000"
    ),
    "trailing spaces": PLAIN.replace(b"\r\n", b" \r\n"),
    "vcalendar": PLAIN.replace(b"2.0", b"1.0"),
}
OLD_CARD = (
    b"BEGIN:VCARD\r\nVERSION:2.1\r\nN;CHARSET=ISO-8859-1;ENCODING=QUOTED-PRINTABLE:M=FCster;Ex\r\n"
    b"TEL;CELL;PREF:1\r\nNOTE;QUOTED-PRINTABLE:C:\\new, old=0D=0A=\r\nsecond\r\n"
    b"PHOTO;JPEG;ENCODING=BASE64:\r\n QUJD\r\n REVGR==\r\n\r\nEND:VCARD\r\n"
)
NEW_CARD = (
    "BEGIN:VCARD\r\nVERSION:3.0\r\nN:Müster;Ex;;;\r\nFN:Ex Müster\r\nTEL;TYPE=CELL,PREF:1\r\n"
    "NOTE:C:\\\\new\\, old\\nsecond\r\nPHOTO;TYPE=JPEG;ENCODING=b:QUJDREVG\r\nEND:VCARD\r\n"
).encode()


@on_every_dav_server
def test_files_are_taken_as_programs_save_them(events, contacts):
    for how, content in SAVED_EVENTS.items():  # all but the first meet a UID that is taken
        assert EventCodec().is_same(events.create(content).file.facts, PLAIN), how
    for content in OLD_CARD, b"\xef\xbb\xbf" + NEW_CARD.replace(b"\r\n", b"\n"):
        assert ContactCodec().is_same(contacts.create(content).file.facts, NEW_CARD)
    contacts.create(card("Escapes", None, "URL:http\\://a.example", "ADR:;;Road 5,;Town;;;"))


def test_what_the_server_would_not_take_is_named(events, contacts):
    meeting = event("Open end", None, "DTSTART:20260301T090000Z", "ORGANIZER:mailto:a@example.com")
    assert events.push(new(meeting)).dropped == ("DTSTART",)
    forms = "BDAY;ALTID=1:20160801", "BDAY;ALTID=1;VALUE=text:Summer"
    receipt = contacts.push(new(card("Sample", None, *forms).replace(b":3.0", b":4.0")))
    assert receipt.dropped == ("BDAY",)
    assert b"20160801" in receipt.entries[0].file.facts


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"Shopping list", "does not start with BEGIN:VCALENDAR"),
        (PLAIN[:-20], "cannot be sent"),
        (PLAIN + event("Other", "2"), "a second event"),
        (PLAIN.replace(b"20260301T09", b"20261301T09"), "DTSTART"),
        (PLAIN.replace(b"DTSTART", b"X-START"), "no start"),
    ],
    ids=range(5),
)
def test_an_odd_file_is_refused_with_its_cause(content, cause):
    with pytest.raises(ItemRejected, match=cause):
        EventCodec().dropped(content)


@on_every_dav_server
def test_another_version_is_neither_overwritten_nor_deleted(dav, events):
    path = dav.put(dav.calendar, event("Base", "1"))

    def overtake(request, forward):
        dav.put(path, event(f"Theirs {request.method}", "1"))
        return forward(request)

    dav.relay.once(overtake, when=lambda request: request.method == "PUT")
    assert isinstance(events.update(events.read(path), b"Base", b"Ours"), Stale)
    dav.relay.once(overtake, when=lambda request: request.method == "DELETE")
    assert isinstance(events.push(Discard(events.read(path))), Stale)
    assert b"Theirs DELETE" in dav.get(path)
    last = Discard(events.read(path))
    assert [type(events.push(last)) for _ in range(2)] == [Pushed, Gone]


@pytest.mark.parametrize(
    ("status", "cause"),
    [(412, "does not accept"), (413, "larger"), (507, "full"), (204, "not have")],
)
def test_a_refusal_is_no_conflict_and_no_success(dav, events, status, cause):
    entry = events.create(event("Base"))
    dav.relay.once(answer(status), when=lambda request: request.method == "PUT")
    receipt = events.update(entry, b"Base", b"Ours")
    assert isinstance(receipt, Failed)
    assert cause in receipt.error.message


@on_every_dav_server
def test_a_second_try_finds_what_the_first_made(dav, contacts):
    change = new(card("Sample"))
    first = contacts.push(change)
    for again in False, True:
        second = contacts.push(replace(change, again=again, under_way=again))
        assert (second.made, second.found, first.found) == (first.made, True, False)
    assert len(dav.paths(dav.book)) == 1


@on_every_dav_server
def test_an_edit_keeps_the_uid(dav, events, contacts):
    for pusher, content in (events, event("Base", "one")), (contacts, card("Base", "one")):
        entry = pusher.create(content)
        receipt = pusher.update(entry, b"UID:one", b"X-EDITED:1")
        assert b"UID:one" in receipt.entries[0].file.facts


@on_every_dav_server
def test_a_new_calendar_takes_every_kind_and_a_copy_from_another(dav, events):
    name = "Work & <play> 工作"
    made = events.make(name)
    assert events.make(name).id == made.id
    for kind in "VEVENT", "VTODO", "VJOURNAL":
        events.create(event(kind, kind=kind), made)
    events.create(event("Twin", "1"))
    copy = events.create(event("Twin", "1"), made)
    assert event_identity(copy.file.facts).uid
    assert len(dav.paths(dav.calendars()[name])) == 4


@on_every_dav_server
def test_an_item_moves_once_and_overwrites_no_namesake(dav, events, contacts):
    for pusher, make, first in (events, event, dav.calendar), (contacts, card, dav.book):
        second = pusher.make("Second")
        path = (dav.calendars() if pusher is events else dav.books())["Second"]
        name = "same" + second.extension
        dav.put(path, make("Stays"), name)
        for each in name, "other" + second.extension:
            move = Relocate(pusher.read(dav.put(first, make("Moves"), each)), second)
            assert [type(pusher.push(move)) for _ in range(2)] == [Pushed, Pushed]
        assert not dav.paths(first)
        assert sorted(b"Moves" in text for text in dav.items(path).values()) == [False, True, True]


@pytest.mark.parametrize("server_name", ["radicale"])
def test_without_move_an_item_is_copied_before_it_is_deleted(dav, events):
    move = Relocate(events.create(event("Moves")), events.make("Second"))
    dav.relay.once(answer(501), when=lambda request: request.method == "MOVE")
    assert isinstance(events.push(move), Pushed)
    assert (len(dav.paths(dav.calendar)), len(dav.paths(dav.calendars()["Second"]))) == (0, 1)


def test_a_calendar_for_events_refuses_a_task_before_it_is_sent(dav, events):
    dav.relay.once(answer(403), when=lambda request: request.method == "MKCALENDAR")
    dav.relay.once(answer(403), when=lambda request: request.method == "MKCALENDAR")
    made = events.make("Events")
    with pytest.raises(ItemRejected, match="does not take this kind"):
        events.source.check(made, new(event("Chore", kind="VTODO")))
    events.create(event("Party"), made)

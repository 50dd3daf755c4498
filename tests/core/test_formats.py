"""The parsers read strictly what is to be sent, and leniently what is only looked at."""

import pytest

from desktopsync.core.errors import ItemRejected
from desktopsync.formats.ical.components import Unreadable, parse
from desktopsync.formats.identity import (
    contact_identity,
    event_identity,
    first_uid_digest,
    spare_uid,
)
from desktopsync.formats.vcard import cards_in

EVENT = b"BEGIN:VCALENDAR\nBEGIN:VEVENT\nUID:1\nSUMMARY:Review\nEND:VEVENT\nEND:VCALENDAR\n"
CARD = b"BEGIN:VCARD\nVERSION:3.0\nFN:Front Desk\nTEL:555 0100\nEND:VCARD\n"


@pytest.mark.parametrize(
    "damaged",
    [
        EVENT.partition(b"END:")[0],
        EVENT.partition(b"\n")[2],
        EVENT.replace(b"UID:1", b"no colon"),
        EVENT.replace(b"UID:1", b"UID:\xe9"),
        EVENT.replace(b"UID:1", b"END:VALARM"),
    ],
)
def test_a_damaged_calendar_is_read_only_leniently(damaged):
    with pytest.raises(Unreadable):
        parse(damaged)
    assert [event.text("SUMMARY") for event in parse(damaged, lenient=True).parts] == ["Review"]


@pytest.mark.parametrize(
    "damaged",
    [
        CARD.partition(b"END:")[0],
        CARD.partition(b"\n")[2],
        CARD.replace(b"TEL:", b"no colon "),
        CARD.replace(b"555", b"\xe9"),
        CARD.replace(b"TEL", b"TEL;CHARSET=unknown"),
    ],
)
def test_a_damaged_card_is_read_only_leniently(damaged):
    with pytest.raises(ItemRejected):
        [line.text for line in cards_in(damaged)[0]]
    (card,) = cards_in(damaged, lenient=True)
    assert {line.name: line.text for line in card}["FN"] == "Front Desk"


def test_an_event_is_known_by_its_uid_and_summary():
    rewritten = EVENT.replace(b"UID:1", b"SEQUENCE:2\nUID:1").replace(b"Rev", b"R\n ev")
    # Services keep ids that are made of this very value.
    assert event_identity(rewritten).key == event_identity(EVENT).key == (b"1", [b"SUMMARY:Review"])
    assert event_identity(rewritten).whole != event_identity(EVENT).whole


def test_a_contact_is_known_by_what_it_says():
    rewritten = b"BEGIN:VCARD\nVERSION:4.0\nUID:7\ntel:555 0100\nFN:Front Desk\nEND:VCARD\n"
    assert contact_identity(rewritten).whole == contact_identity(CARD).whole
    assert contact_identity(CARD.replace(b"0100", b"0101")).whole != contact_identity(CARD).whole


def test_a_spare_uid_is_known_as_the_first_one():
    spare = spare_uid("b" * 32, spare_uid("a" * 32, "1", 0), 3)
    assert first_uid_digest(spare) == first_uid_digest("1") != first_uid_digest("2")
    assert event_identity(EVENT.replace(b"UID:1", f"UID:{spare}".encode())).create_id == "b" * 32

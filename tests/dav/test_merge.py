"""The merge by property, and what counts as the same."""

from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from desktopsync.connectors.dav.codec import ContactCodec, EventCodec
from desktopsync.core.errors import ItemRejected
from desktopsync.formats.ical.components import unfolded

EVENTS, CARDS = EventCodec(), ContactCodec()
ALARM = "BEGIN:VALARM|ACTION:DISPLAY|DESCRIPTION:Soon|TRIGGER:-PT{}M|END:VALARM|"
SERIES = (
    "BEGIN:VCALENDAR|VERSION:2.0|PRODID:a|BEGIN:VEVENT|UID:1|DTSTAMP:20260101T000000Z|SEQUENCE:2|"
    "DTSTART;TZID=Europe/Berlin:20260302T100000|DTEND;TZID=Europe/Berlin:20260302T110000|"
    "RRULE:FREQ=WEEKLY|SUMMARY;X-TONE=dry:Choir|LOCATION:Hall|CATEGORIES:a,b|X-OWN;X-P=1:kept|"
    "ORGANIZER:mailto:o@example.com|ATTENDEE;CN=G:mailto:g@example.com|"
    + ALARM.format(10)
    + "END:VEVENT|END:VCALENDAR|"
)
CARD = (
    "BEGIN:VCARD|VERSION:3.0|UID:1|N:Card;Sample;;;|FN:Sample Card|TEL;TYPE=HOME:1|"
    "TEL;TYPE=WORK,pref:2|item1.URL:http://a.example|item1.X-ABLabel:Blog|CATEGORIES:a,b|"
    "BDAY:1980-03-22|PHOTO;ENCODING=b;TYPE=JPEG:QUJD|X-OWN;X-P=1:kept|NOTE:One\\, two|END:VCARD|"
)


def exception(day, summary="Choir", location="Hall"):
    """The edit that adds one."""
    return "END:VCALENDAR", (
        f"BEGIN:VEVENT|UID:1|RECURRENCE-ID:202603{day}T090000Z|DTSTART:202603{day}T090000Z|"
        f"DURATION:PT1H|SUMMARY;X-TONE=dry:{summary}|LOCATION:{location}|END:VEVENT|END:VCALENDAR"
    )


def added(line):
    return "X-OWN", f"{line}|X-OWN"


def file(text, *edits):
    for old, new in edits:
        assert old in text
        text = text.replace(old, new, 1)
    return text.replace("|", "\r\n").encode()


def codec(text):
    return CARDS if text is CARD else EVENTS


def merge(text, ours, theirs):
    return codec(text).merge(file(text), file(text, ours), file(text, theirs))


EVENT_EDITS = [
    ("Choir", "Band"),
    ("X-TONE=dry", "X-TONE=warm"),
    ("LOCATION:Hall|", ""),
    ("CATEGORIES:a", "CATEGORIES:c,a"),
    (",b|", "|"),
    (":kept", ":changed"),
    ("CN=G", "CN=G;PARTSTAT=ACCEPTED"),
    ("ATTENDEE;", "ATTENDEE;ROLE=OPT-PARTICIPANT;"),
    added("ATTENDEE:mailto:h@example.com"),
    added('X-NEW;X-Q="a:b":1'),
    added("EXDATE:20260316T090000Z"),
    added("EXDATE;TZID=Europe/Berlin:20260323T100000"),
    ("END:VEVENT", ALARM.format(60) + "END:VEVENT"),
    ("-PT10M", "-PT15M"),
    exception("09", "Concert"),
]
CARD_EDITS = [
    ("FN:Sample Card", "FN:Other Card"),
    (":1|TEL", ":11|TEL"),
    ("TYPE=HOME", "TYPE=CELL"),
    ("TEL;TYPE=WORK,pref:2|", "X-GONE:2|"),
    added("TEL;TYPE=FAX:3"),
    added("EMAIL:a@example.com"),
    (":Blog", ":Shop"),
    ("CATEGORIES:a", "CATEGORIES:c,a"),
    (",b|", "|"),
    ("QUJD", "REVG"),
    ("two", "three"),
]


@pytest.mark.parametrize(("text", "edits"), [(SERIES, EVENT_EDITS), (CARD, CARD_EDITS)], ids="ec")
@settings(max_examples=30, deadline=None)
@given(data=st.data())
def test_edits_of_different_things_are_all_kept(text, edits, data):
    sides = [data.draw(st.sampled_from(["", "ours", "theirs"])) for _ in edits]
    ours, theirs, both = (
        [edit for edit, side in zip(edits, sides, strict=True) if side in wanted]
        for wanted in (["ours"], ["theirs"], ["ours", "theirs"])
    )
    merged = codec(text).merge(file(text), file(text, *ours), file(text, *theirs))
    if merged is None:  # with several entries changed at once, it may not be plain which is which
        assert len(ours) > 1 or len(theirs) > 1
    else:
        assert codec(text).is_same(merged, file(text, *both))


@pytest.mark.parametrize(("text", "edits"), [(SERIES, EVENT_EDITS), (CARD, CARD_EDITS)], ids="ec")
def test_any_two_of_them_merge(text, edits):
    for number, ours in enumerate(edits):
        assert not codec(text).is_same(file(text), file(text, ours))
        assert merge(text, ours, ours) == file(text, ours)
        for theirs in edits[number + 1 :]:
            merged = merge(text, ours, theirs) or b""
            assert codec(text).is_same(merged, file(text, ours, theirs)), (ours, theirs)


@pytest.mark.parametrize("text", [SERIES, CARD], ids="ec")
@settings(max_examples=100, deadline=None)
@given(data=st.data())
def test_a_damaged_file_is_refused_or_merges_into_one_that_can_be_sent(text, data):
    start = data.draw(st.integers(0, len(text)))
    end = start + data.draw(st.integers(0, 12))
    local = file(text[:start] + data.draw(st.text('|:;,="\\ 09TZP-.é', max_size=4)) + text[end:])
    merged = codec(text).merge(file(text), local, file(text, (":kept", ":changed")))
    with suppress(ItemRejected):
        codec(text).to_send(local, "1")
        try:
            codec(text).to_send(merged or local, "1")
        except ItemRejected:
            pytest.fail("The merge has made it invalid.")


def test_lines_stay_as_they_were_written():
    merged = unfolded(merge(SERIES, added('X-NEW;x-q="a:b":1'), ("SEQUENCE:2", "SEQUENCE:10")))
    wanted = file(SERIES, added('X-NEW;x-q="a:b":1'), ("SEQUENCE:2", "SEQUENCE:10"))
    assert sorted(merged.splitlines()) == sorted(wanted.splitlines())


@pytest.mark.parametrize(
    ("text", "ours", "theirs"),
    [
        (SERIES, ("Choir", "Band"), ("Choir", "Solo")),
        (SERIES, ("Hall", "Yard"), ("LOCATION:Hall|", "")),
        (SERIES, ("T100000", "T104500"), ("T110000", "T103000")),  # it would end before it starts
        (SERIES, ("WEEKLY", "MONTHLY"), exception("09", "Concert")),
        (SERIES, added("EXDATE:20260309T090000Z"), ("T100000", "T090000")),
        (SERIES, added("EXDATE:20260309T090000Z"), exception("09", "Concert")),
        (SERIES, exception("09", "Solo"), exception("09", "Concert")),
        (SERIES, ("-PT10M", "-PT5M"), ("-PT10M", "-PT20M")),
        (SERIES, added("X-NEW:1"), added("X-NEW:2")),
        (SERIES, ("END:VCALENDAR|", ""), ("Choir", "Band")),
        (SERIES, ("20260302T11", "99999999T11"), ("Choir", "Band")),
        (CARD, (":1|TEL", ":11|TEL"), (":1|TEL", ":12|TEL")),
        (CARD, (":1|TEL", ":11|TEL"), ("TEL;TYPE=HOME:1|", "")),
        (CARD, (":Blog", ":Shop"), ("item1.URL:http://a.example|item1.X-ABLabel:Blog|", "")),
        (CARD, ("QUJD", "REVG"), ("QUJD", "R0hJ")),
        (CARD, ("END:VCARD|", ""), ("two", "three")),
    ],
    ids=lambda value: "" if isinstance(value, str) else value[1][:24],
)
def test_overlapping_or_damaged_edits_do_not_merge(text, ours, theirs):
    assert merge(text, ours, theirs) is None
    assert merge(text, theirs, ours) is None


def test_both_sides_may_make_an_exception_of_one_date():
    merged = merge(SERIES, exception("09", "Concert"), exception("09", location="Yard"))
    assert EVENTS.is_same(merged, file(SERIES, exception("09", "Concert", "Yard")))


def test_a_zone_comes_with_the_time_that_names_it():
    zone = (
        "BEGIN:VTIMEZONE|TZID:Ship|BEGIN:STANDARD|DTSTART:19700101T000000|TZOFFSETFROM:+0300|"
        "TZOFFSETTO:+0300|END:STANDARD|END:VTIMEZONE|"
    )
    local = file(SERIES.replace("Europe/Berlin", "Ship"), ("BEGIN:VEVENT", zone + "BEGIN:VEVENT"))
    merged = EVENTS.merge(file(SERIES), local, file(SERIES, ("Choir", "Band")))
    assert file(zone) in merged
    assert EVENTS.is_same(merged, local.replace(b"Choir", b"Band"))


def test_new_groups_of_one_name_keep_their_own_labels():
    ours, theirs = (added(f"item2.TEL:{n}|item2.X-ABLabel:L{n}") for n in (7, 8))
    merged = merge(CARD, ours, theirs)
    assert file("item2.TEL:8|item2.X-ABLabel:L8") in merged
    assert file("item3.TEL:7|item3.X-ABLabel:L7") in merged


def test_an_edit_in_another_version_is_written_in_the_servers():
    local = file(
        CARD, ("3.0", "4.0"), (";ENCODING=b;TYPE=JPEG:QUJD", ":data:image/png;base64,REVG")
    )
    merged = CARDS.merge(file(CARD), local, file(CARD, ("two", "three")))
    assert b"VERSION:3.0" in merged
    assert b"PHOTO;ENCODING=b;TYPE=PNG:REVG" in merged


@pytest.mark.parametrize(
    ("text", "rewriting"),
    [
        (SERIES, ("DTSTAMP:20260101", "LAST-MODIFIED:20260505T000000Z|DTSTAMP:20260505")),
        (SERIES, ("DTEND;TZID=Europe/Berlin:20260302T110000", "DURATION:PT60M")),
        (SERIES, ("Europe/Berlin", "W. Europe Standard Time")),
        (SERIES, ("FREQ=WEEKLY", "FREQ=WEEKLY;INTERVAL=1;BYDAY=MO")),
        (SERIES, ("CN=G:mailto:g", 'SCHEDULE-STATUS=1.2;RSVP=FALSE;CN="G":MAILTO:G')),
        (SERIES, ("CATEGORIES:a,b", "CATEGORIES:b|CATEGORIES:a|TRANSP:OPAQUE|DESCRIPTION:")),
        (SERIES, ("TRIGGER:-PT10M", "UID:x|TRIGGER;VALUE=DURATION:-P0DT0H10M0S")),
        (SERIES, ("BEGIN:VCALENDAR", "\ufeffbegin:vcalendar")),
        (CARD, ("item1.URL:http:", "REV:20260101T000000Z|ITEM1.url:http\\:")),
        (CARD, ("TYPE=WORK,pref:2", "PREF=1;type=work;type=voice;VALUE=uri:tel:2")),
        (CARD, (";ENCODING=b;TYPE=JPEG:QUJD", ":data:image/jpeg;base64,QU| JD")),
        (CARD, ("1980-03-22", "19800322")),
        (CARD, ("One\\, two", "One, two")),
        (CARD, ("Sample;;;", "Sample")),
    ],
    ids=lambda value: "" if isinstance(value, str) else value[1][:24],
)
def test_what_programs_merely_rewrite_is_no_edit(text, rewriting):
    assert codec(text).is_same(file(text), file(text, rewriting))
    assert codec(text).says_all(file(text, rewriting), file(text))
    assert merge(text, rewriting, (":kept", ":changed")) == file(text, (":kept", ":changed"))


@pytest.mark.parametrize("text", [SERIES, CARD], ids="ec")
@pytest.mark.parametrize("loss", ["X-OWN;X-P=1:kept|", ";X-P=1", ",b"])
def test_a_version_that_lacks_anything_does_not_say_all(text, loss):
    less = file(text, (loss, ""))
    assert codec(text).covers(file(text), less)
    assert not codec(text).covers(less, file(text))
    assert not codec(text).says_all(less, file(text))

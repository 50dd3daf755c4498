"""Whatever lies between them, whole events and contacts come out whole."""

from hypothesis import given
from hypothesis import strategies as st

from desktopsync.formats.records import contacts_in, events_in, gist, in_utf8
from tests.fuzz.effort import fuzz

LINES = [
    *(b"BEGIN:VEVENT", b"END:VEVENT", b"BEGIN:VCARD", b"END:VCARD", b"BEGIN:VALARM", b"UID:odd"),
    *(b"BEGIN:VCALENDAR", b"END:VCALENDAR", b"VERSION:1.0", b"BEGIN:VTIMEZONE", b"", b" ", b"\xff"),
    *(b"RRULE:MP1 1+", b"N;QUOTED-PRINTABLE:=", b"SUMMARY;CHARSET=no:\xe9", b"TEL;X-CUSTOM(:1"),
    *(
        b'DTSTART;TZID="(',
        b"RECURRENCE-ID:1",
        b"AALARM:",
        b"FN;CHARSET=idna:\xff",
        b"N;CHARSET=\0:a",
    ),
]
noise = st.lists(st.sampled_from(LINES) | st.binary(max_size=8), max_size=12)
ends = st.sampled_from([b"\r\n", b"\n", b"\r"])


def survivors(split, record, noises, end):
    lines = [line for n, odd in enumerate(noises) for line in (*record(b"good%d" % n), *odd)]
    found = list(split(end.join(lines)))
    assert all(gist(in_utf8(each.content)) for each in found)
    return [each.title.split()[-1] for each in found if "good" in each.title and not each.fault]


@fuzz(150)
@given(st.lists(noise, max_size=4), ends)
def test_events(noises, end):
    def event(name):
        return (
            b"BEGIN:VEVENT",
            b"UID:" + name,
            b"SUMMARY:" + name,
            b"DTSTART:20260302",
            b"END:VEVENT",
        )

    assert survivors(events_in, event, noises, end) == [f"good{n}" for n in range(len(noises))]


@fuzz(150)
@given(st.lists(noise, max_size=4), ends)
def test_contacts(noises, end):
    def card(name):
        return b"BEGIN:VCARD", b"FN:" + name, b"END:VCARD"

    assert survivors(contacts_in, card, noises, end) == [f"good{n}" for n in range(len(noises))]

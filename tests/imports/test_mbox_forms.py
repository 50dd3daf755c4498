"""Every way of writing an mbox gives every message, and the writer's marks are read."""

import io
import re
import time
from itertools import product

import pytest

from desktopsync.core.model import ANSWERED, DELETED, FLAGGED, FORWARDED, SEEN
from desktopsync.formats.mail import saved_mail
from desktopsync.formats.mail.arrival import arrival
from desktopsync.formats.mail.marks import read_message
from desktopsync.formats.mail.mbox_entry import Filing, entry
from desktopsync.importers import mbox
from tests.imports.parts import WHEN, mail, takeout

LINE = b"From a@example.com Sun Sep 13 12:26:40 2020\n"
TEXT = b"Hello\r\n\r\nFrom my side, two remarks\r\nOne: this\r\n"
DATE = b"Date: Sun, 13 Sep 2020 12:26:40 +0000\r\n"


def read(saved):
    return [found for _, found in mbox.messages(io.BytesIO(saved), "a", ("a",)) if found]


def contents(saved):
    return [b"".join(found.chunks()) for found in read(saved)]


def lf(message):
    return message.replace(b"\r\n", b"\n")


def quoted(message):
    return re.sub(rb"\n(>*From )", rb"\n>\1", lf(message))


def counted(message):
    head, _, body = message.partition(b"\n\n")
    return LINE + head + b"\nContent-Length: %d\n\n%b\n" % (len(body), body)


WRITERS = {
    "mboxrd": lambda m: LINE + quoted(m) + b"\n",
    "unquoted": lambda m: LINE + lf(m) + b"\n",
    "mboxcl": lambda m: counted(quoted(m)),
    "mboxcl2": lambda m: counted(lf(m)),
    "mmdf": lambda m: b"\1\1\1\1\n" + lf(m) + b"\1\1\1\1\n",
    "mmdf with a separator": lambda m: b"\1\1\1\1\n" + LINE + lf(m) + b"\1\1\1\1\n",
    "no date": lambda m: b"From cron@example.com\n" + quoted(m) + b"\n",
    "odd date": lambda m: b"From a@example.com 2020-09-13 12:26\n" + quoted(m) + b"\n",
    "no blank line": lambda m: LINE + quoted(m),
    "crlf": lambda m: (LINE + quoted(m) + b"\n").replace(b"\n", b"\r\n"),
    "cr": lambda m: (LINE + quoted(m) + b"\n").replace(b"\n", b"\r"),
    "takeout": lambda m: takeout(1, m),
    "export": lambda m: b"".join(entry(Filing(("a",), frozenset(), ()), WHEN, len(m), [m])),
}


def test_any_dialect_may_follow_any_other():
    messages = [mail(number, TEXT) for number in range(3)]
    for first, second in product(WRITERS, repeat=2):
        writers = WRITERS[first], WRITERS[second], WRITERS[first]
        saved = b"".join(write(each) for write, each in zip(writers, messages, strict=True))
        assert contents(saved) == messages, (first, second)


@pytest.mark.parametrize("dialect", ["mboxrd", "mmdf", "crlf", "cr", "takeout", "export"])
def test_a_large_message_comes_in_parts(dialect):
    messages = [mail(1, (b"x" * 900 + b"\r\nFrom me\r\n") * 10_000), mail(2)]
    saved = b"".join(map(WRITERS[dialect], messages))
    assert contents(saved) == messages
    assert len(read(saved)[0].content) < 3_000_000


def test_an_mbox_inside_a_message_stays_there():
    inner = b"See:\r\n\r\n" + LINE.replace(b"\n", b"\r\n") + mail(9) + b">From me\r\n"
    parts = b"--bb\r\n\r\n" + inner + b"--bb--\r\n"
    attached = b"Content-Type: multipart/mixed; boundary=bb\r\n" + mail(1, parts)
    for dialect, message in (
        ("mboxcl2", mail(1, inner)),
        ("unquoted", attached),
        ("export", mail(1, b"\1\1\1\1\n" + mail(9))),
    ):
        assert contents(WRITERS[dialect](message) + WRITERS[dialect](mail(2))) == [message, mail(2)]


def test_a_wrong_content_length_costs_nothing():
    saved = counted(lf(mail(1))).replace(b"Length: ", b"Length: 1") + counted(lf(mail(2)))
    assert contents(saved) == [mail(1), mail(2)]


def test_what_is_ambiguous_is_named():
    forwarded = mail(1, b"\r\nFrom my colleague:\r\nFrom: a@example.com\r\nSubject: b\r\n")
    saved = WRITERS["unquoted"](forwarded) + WRITERS["no blank line"](mail(2))
    found = read(saved + WRITERS["mboxrd"](mail(3)))
    assert [each.content for each in found] == [forwarded, mail(2), mail(3)]
    assert [bool(each.remark) for each in found] == [True, True, False]


@pytest.mark.parametrize(
    ("marks", "label"),
    [
        (b"X-Mozilla-Status: 0009", saved_mail.DELETED_THERE),
        (b"X-Mozilla-Status: 0001\nX-Mozilla-Status2: 00200000", saved_mail.DELETED_THERE),
        (b"Status: RO\nX-Status: AD", saved_mail.DELETED_THERE),
        (b"X-Evolution: 0000002a-0012", saved_mail.DELETED_THERE),
        (b"X-Mozilla-Status: 0400", saved_mail.STUB),
        (
            b"Subject: DON'T DELETE THIS MESSAGE -- FOLDER INTERNAL DATA\nX-IMAP: 1 2",
            saved_mail.BOOKKEEPING,
        ),
    ],
)
def test_what_is_no_live_mail_is_skipped(marks, label):
    saved = LINE + marks + b"\n" + lf(mail(1))
    assert read(saved)[0].label == read_message(saved, "a", ()).label == label


def test_marks_become_flags_and_labels_and_are_not_stored():
    marks = b"X-Mozilla-Status: 0007\nX-Mozilla-Keys: $label2 nonjunk tax  \nX-Status: Delivered\n"
    for end in b"\n", b"\r\n", b"\r":
        saved = (LINE + marks + lf(mail(1))).replace(b"\n", end)
        found = read_message(saved, "a", (), tag_names={"tax": "Tax 2020"})
        assert (found.content, found.flags) == (mail(1), {SEEN, ANSWERED, FLAGGED})
        assert found.labels == {"Work", "Tax 2020"}
    assert read_message(mail(1), "a", (), flags={DELETED}).label == saved_mail.DELETED_THERE


def test_takeouts_own_labels_are_no_folders_and_an_unknown_language_is_named():
    def filed(*fields):
        found = read(b"".join(takeout(1, mail(1), field) for field in fields))
        return [(each.folder[0], set(each.labels), bool(each.remark)) for each in found]

    assert filed("Archived,Opened,Category Purchases,IMAP_NonJunk,Category A", "Work") == [
        ("Archive", {"Category A"}, False),
        ("Archive", {"Work"}, False),
    ]
    assert read(takeout(1, mail(1), "Opened,IMAP_$Forwarded"))[0].flags == {SEEN, FORWARDED}
    assert filed("Doručené,Nepřečtené,Kategorie Nákupy", "Koš") == [
        ("Inbox", {"INBOX"}, False),
        ("Trash", {"TRASH"}, False),
    ]
    assert filed("Messages archivés,Ouvert,Catégorie : E-mails personnels") == [
        ("Archive", {"CATEGORY_PERSONAL"}, False)
    ]
    assert filed("Postilaatikko,Avattu", "Spam") == [
        ("Postilaatikko", {"Postilaatikko", "Avattu"}, True),
        ("Spam", {"SPAM"}, False),
    ]


@pytest.mark.parametrize(
    "date",
    [
        *("2004-06-07T09:30:00Z", "2004/06/07", "07.06.2004 09:30", "6/7/2004 9:30 PM"),
        *("Monday, June 7, 2004", "7 Jun 104 09:30 +0200", "07-Jun-2004 09:30:00 GMT+02:00 (x)"),
        "2004年6月7日 09:30",
    ],
)
def test_odd_dates_are_read(date):
    when = arrival(b"Received: by a; soon\r\nDate: %b\r\n\r\n" % date.encode(), WHEN)
    assert time.gmtime(when)[:3] == (2004, 6, 7)


@pytest.mark.parametrize(
    ("header", "claimed", "expected"),
    [
        (DATE, WHEN + 60, WHEN + 60),
        (DATE, WHEN + 10**8, WHEN),
        (DATE, 0, WHEN),
        (DATE.replace(b"2020", b"2099"), WHEN + 5, WHEN + 5),
        (DATE.replace(b"2020", b"1970"), WHEN + 5, WHEN + 5),
        (b"", WHEN + 5, WHEN + 5),
    ],
)
def test_an_arrival_time_is_checked_against_the_message(header, claimed, expected):
    assert read_message(header + mail(1), "a", (), arrived_at=claimed).arrived_at == expected


def test_a_line_that_the_dialects_read_differently_is_named():
    texts = b"Hello\r\n>From me\r\n", b"Hello\r\n>>From me\r\n"
    agreed, disputed = read(b"".join(LINE + lf(mail(1, text)) + b"\n" for text in texts))
    assert (agreed.remark, disputed.remark.label) == (None, saved_mail.IN_DOUBT)
    assert read(takeout(1, mail(1, texts[0])))[0].remark is None


@pytest.mark.parametrize("inner", [b"", b"\n" + LINE + lf(mail(2))])
def test_a_large_message_that_ends_before_its_stated_length_is_named(inner):
    first, *_ = read(counted(lf(mail(1, b"Some text\n" * 500_000)) + inner) + counted(lf(mail(3))))
    assert bool(first.remark) == bool(inner)


def test_a_programs_own_line_ends_do_not_pass_for_the_servers():
    saved = b"X-Mozilla-Status: 0001\r\n" + lf(mail(1))
    assert read_message(saved, "a", ()).content == mail(1)
    assert read_message(odd := mail(1, b"Bare\nend\r\n"), "a", ()).content == odd

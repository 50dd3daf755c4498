"""The UIDL says which message it is, also when the server keeps flags in the header."""

import pytest

from desktopsync.core.errors import Unavailable
from tests.imap.helpers import append, files, store, sync
from tests.pop3.scripted import stuffed
from tests.pop3.test_end_to_end import contents
from tests.pop3.test_source import listed
from tests.rig.otherservers import Mailutils
from tests.support import finished

MAIL = [
    b"Message-ID: <1@example.com>\r\nSubject: One\r\n\r\nText\r\n",
    b"Subject: Two\r\n\r\nText\r\n",
    *[b"Subject: Twin\r\n\r\nText\r\n"] * 2,
]


def show(server, mail, *, top=True):
    server.mail = [(b"uid%d" % number, data) for number, data in enumerate(mail)]
    server.offer(b"UIDL", *[b"TOP"] * top)
    if top:
        server.on(rb"TOP", b"+OK", lambda c: [stuffed(server.mail[int(c.split()[1]) - 1][1])])


def assert_intact(client, count):
    assert finished(client, client.verify()).report.counts == {"intact": count}


@pytest.mark.parametrize("top", [True, False])
def test_a_message_that_grows_or_shrinks_is_not_copied_again(server, start, top):
    show(server, MAIL, top=top)
    client, copy = start(server, "user", server.port, kind="pop3")
    sync(client)
    for added in (b"Status: RO\r\n", b"X-Filter: %b\r\n" % (b"x" * 900), b"Status: O\r\n", b""):
        show(server, [added + data for data in MAIL], top=top)
        sync(client)
        assert contents(copy) == sorted(MAIL)
        assert_intact(client, 4)
    assert len([c for c in server.transcript if c.endswith(b"99999999")]) == 4 * top
    assert (client.changes(), (copy / "Removed").exists()) == ([], False)


@pytest.mark.parametrize(
    "other",
    [
        [MAIL[0].replace(b"<1", b"<10"), MAIL[1]],
        [MAIL[0], MAIL[1].replace(b"Two", b"Other")],
        [MAIL[0], MAIL[1] + b"And another text\r\n"],
    ],
)
def test_another_message_under_an_old_uidl_is_copied(server, start, other):
    show(server, MAIL[:2])
    client, copy = start(server, "user", server.port, kind="pop3")
    sync(client)
    show(server, other)
    sync(client)
    assert contents(copy) == sorted({*MAIL[:2], *other})


def test_a_busy_server_does_not_make_a_resized_message_look_new(server, connect):
    show(server, MAIL)
    source = connect(server)
    before = {entry.id: entry.size for entry in listed(source)}
    show(server, [b"Status: RO\r\n" + data for data in MAIL])
    entries = listed(source)
    assert [source.resized(entries, before)[id].id for id in before] == [e.id for e in entries]
    server.on(rb"TOP", b"-ERR not now")
    with pytest.raises(Unavailable):
        source.resized(entries, before)
    assert server.sent(b"RETR") == []


@pytest.mark.parametrize("name", ["cyrus", "courier", *["mailutils"] * Mailutils.has_pop3])
def test_reading_mail_elsewhere_copies_nothing_again(request, start, name):
    real = request.getfixturevalue(name)
    user = real.new_user()
    for data in MAIL:
        append(real, user, b"From: a@example.com\r\n" + data)
    client, copy = start(real, user, real.pop3s, kind="pop3")
    sync(client)
    before = contents(copy)
    store(real, user, "1:*", r"\Seen \Flagged", expunge=True)
    sync(client)
    assert (len(files(copy)), contents(copy)) == (4, before)
    assert_intact(client, 4)

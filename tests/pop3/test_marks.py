"""Mail is taken with TOP, which marks nothing, as long as that gives all of it."""

import pytest

from desktopsync.core.errors import ItemRejected
from desktopsync.core.model import Head
from tests.core.test_exchange import NOTICE
from tests.imap.helpers import INBOX, append, held
from tests.imap.scripted import body
from tests.pop3.scripted import stuffed
from tests.pop3.test_source import download, listed
from tests.rig.otherservers import Mailutils

LONG = body(2) + b".line\r\n" * 100
MAIL = [body(1), LONG, body(3)]


@pytest.fixture(params=[[b"TOP"], [b"TOP", b"PIPELINING"]], ids=["in turn", "pipelined"])
def top(request, server):
    """Makes the server answer TOP with what a function leaves of the message."""
    server.offer(*request.param)
    server.mail = [(b"%d" % number, text) for number, text in enumerate(MAIL)]

    def top(leave=lambda text: text):
        server.on(
            rb"TOP", b"+OK", lambda c: [stuffed(leave(server.mail[int(c.split()[1]) - 1][1]))]
        )

    return top


def list_sizes(server, size):
    rows = [b"%d %d" % (number, size(text)) for number, text in enumerate(MAIL, 1)]
    server.on(rb"LIST", b"+OK", *rows, b".")


@pytest.mark.parametrize("size", [len, lambda text: len(text) - text.count(b"\r")])
def test_a_whole_answer_needs_no_retr(server, connect, top, size):
    top()
    list_sizes(server, size)
    assert (download(connect(server)), server.sent(b"RETR")) == (MAIL, [])


@pytest.mark.parametrize("size", [len, lambda text: len(text) - text.count(b"\r")])
@pytest.mark.parametrize("kept", [0, 7, len(LONG) - 7])
def test_an_answer_that_is_cut_short_is_never_stored(server, connect, top, kept, size):
    top(
        lambda text: text[:kept].rpartition(b"\n")[0] + b"\n" * bool(kept) if text == LONG else text
    )
    list_sizes(server, size)
    assert sorted(download(connect(server))) == MAIL
    assert server.sent(b"RETR") == [b"RETR 2"]


def test_a_top_that_is_of_no_use_is_given_up(server, connect, top):
    server.mail = [(b"%d" % number, body(number)) for number in range(100)]
    assert download(connect(server)) == [text for _, text in server.mail]
    assert len(server.sent(b"TOP")) == 1 + 27  # the listing reads the newest header


@pytest.mark.parametrize("has_top", [True, False])
def test_exchanges_notice_is_not_taken_for_the_message(server, connect, top, has_top):
    if has_top:
        top()
    server.mail[1] = b"1", NOTICE
    assert download(connect(server)) == [body(1), ItemRejected, body(3)]


def test_headers_are_read_without_the_text(server, connect, top):
    top(lambda text: text.partition(b"Text")[0])
    source = connect(server)
    first = listed(source)[0]
    head = Head(first.id, b"Subject: 1\r\n\r\n", len(body(1)), 0)
    assert source.describe(INBOX, [first], headers=True) == [head]
    assert server.sent((b"TOP", b"RETR")) == [b"TOP 3 0", b"TOP 1 0"]


def text_of(message):
    """A server may end the last line itself."""
    return message.partition(b"\r\n\r\n")[2].rstrip()


@pytest.mark.parametrize("added", [b"", b"\r\n"])
def test_an_empty_first_line_is_dropped_only_if_top_has_added_it(server, connect, added):
    def answer(command):
        number, count = map(int, command.split()[1:])
        header, blank, text = mail[number - 1].partition(b"\r\n\r\n")
        lines = text.splitlines(keepends=True)[:count]
        return [stuffed(header + blank + added * bool(count) + b"".join(lines))]

    mail = [body(number).replace(b"Text", b"\r\nText") for number in range(5)]
    server.mail = [(b"%d" % number, text) for number, text in enumerate(mail)]
    server.on(rb"TOP", b"+OK", answer)
    assert (download(connect(server)), server.sent(b"RETR")) == (mail, [])


@pytest.mark.parametrize("name", ["cyrus", "courier", *["mailutils"] * Mailutils.has_pop3])
def test_real_servers_give_whole_messages_and_keep_them_unread(request, connect, name):
    real = request.getfixturevalue(name)
    user = real.new_user()
    endings = [b"", b"\r\n\r\n", b"No line end", b"\xff" * 5000 + b"\r\n", b".\r\n" * 3000]
    mail = [LONG.replace(b"Text", b"\r\nText"), *(LONG + ending for ending in endings)]
    mail = [b"From: a@example.com\r\n" + data for data in mail]
    for data in mail:
        append(real, user, data)
    source = connect(real, user=user, port=real.pop3s)
    assert sorted(map(text_of, download(source))) == sorted(map(text_of, mail))
    source.close()
    assert [flags for _, flags in held(real, user).values()] == [set()] * len(mail)

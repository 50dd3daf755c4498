"""A server that throttles with a plain -ERR, in whatever words."""

import itertools

import pytest

from desktopsync.core.errors import ItemRejected, NeedsLogin, Unavailable
from desktopsync.core.model import Failed
from tests.imap.helpers import INBOX, failure, sync
from tests.imap.scripted import body
from tests.pop3.scripted import stuffed
from tests.pop3.test_end_to_end import contents
from tests.pop3.test_source import download, listed
from tests.support import FastClock, MemorySink

BUSY = "-ERR 系统繁忙".encode()
MAIL = [body(number) for number in range(600)]
OFFERS = {"bare": [], "top": [b"UIDL", b"TOP"], "pipelined": [b"UIDL", b"TOP", b"PIPELINING"]}


class Throttle:
    """Refuses a request for a message whenever `refuses` says so of the command."""

    def __init__(self, server, offers):
        self.refuses, self.refused, self.has_top = lambda _: False, 0, b"TOP" in offers
        server.mail = [(b"%d" % number, data) for number, data in enumerate(MAIL)]
        server.offer(*offers)
        server.on(rb"TOP|RETR" if self.has_top else rb"RETR", self._answer)

    def _answer(self, command):
        if self.refuses(command):
            self.refused += 1
            return [BUSY]
        return [b"+OK\r\n" + stuffed(MAIL[int(command.split()[1]) - 1])]


@pytest.fixture(params=OFFERS)
def throttle(request, server):
    return Throttle(server, OFFERS[request.param])


@pytest.mark.parametrize("served", [0, 50])
def test_it_backs_off_soon_blames_no_message_and_marks_none(server, connect, throttle, served):
    source, counter, outcomes = connect(server), itertools.count(), []
    entries = listed(source)
    throttle.refuses = lambda _: next(counter) >= served
    with pytest.raises(Unavailable, match="系统繁忙"):
        outcomes.extend(source.fetch(INBOX, entries, MemorySink()))
    assert (len(outcomes), any(isinstance(each, Failed) for each in outcomes)) == (served, False)
    throttle.refused = 0
    for _ in range(20):
        with pytest.raises(Unavailable):
            download(source, entries)
    assert throttle.refused == 20 * 5
    throttle.refuses = lambda _: False
    assert download(source, entries) == MAIL
    assert bool(server.sent(b"RETR")) != throttle.has_top


def test_damaged_messages_do_not_pass_for_a_busy_server(server, connect, throttle):
    throttle.refuses = lambda command: int(command.split()[1]) <= 4
    source = connect(server)
    outcomes = list(source.fetch(INBOX, listed(source)[:30], MemorySink()))
    errors = [each.error for each in outcomes if isinstance(each, Failed)]
    assert (len(outcomes), [(type(e), e.soon) for e in errors]) == (30, [(ItemRejected, True)] * 4)


@pytest.mark.parametrize("throttle", ["top", "pipelined"], indirect=True)
def test_a_refusal_now_and_then_leaves_no_mark(server, connect, throttle):
    source, counter = connect(server), itertools.count()
    entries = listed(source)[:40]
    throttle.refuses = lambda _: next(counter) % 7 == 0
    assert (sorted(download(source, entries)), server.sent(b"RETR")) == (sorted(MAIL[:40]), [])


@pytest.mark.parametrize(
    ("offers", "refused"),
    [([], rb"LIST"), ([], rb"UIDL|LIST"), ([b"PIPELINING"], rb"UIDL|LIST"), ([b"UIDL"], rb"UIDL")],
)
def test_a_refused_list_is_a_busy_server(server, connect, offers, refused):
    server.offer(*offers)
    server.on(refused, BUSY)
    assert type(failure(connect(server))) is Unavailable


def test_a_server_that_has_had_uidl_is_not_said_to_lack_it(server, connect):
    listed(source := connect(server))
    server.on(rb"UIDL", BUSY)
    assert type(failure(source)) is Unavailable


@pytest.mark.parametrize("command", [rb"USER", rb"PASS"])
def test_a_plain_refusal_is_no_evidence_against_the_password(server, connect, command):
    server.on(command, BUSY)
    error = failure(connect(server))
    assert (type(error), error.doubtful) == (NeedsLogin, True)


@pytest.mark.parametrize("throttle", ["pipelined"], indirect=True)
def test_one_sync_copies_everything_once_the_server_is_free_again(server, start, throttle):
    server.mail, counter = server.mail[:40], itertools.count()
    throttle.refuses = lambda _: 10 <= next(counter) < 48
    retry = {"first_delay_s": 0.01, "task_delay_s": 0.01}
    client, copy = start(server, "user", server.port, kind="pop3", clock=FastClock(), retry=retry)
    sync(client)
    assert (contents(copy), client.problems(), server.sent(b"RETR")) == (sorted(MAIL[:40]), [], [])

"""The connector against a scripted server."""

import hashlib
import itertools
import re
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from desktopsync.connectors.pop3 import session, wire
from desktopsync.connectors.pop3.settings import Pop3Account
from desktopsync.core.errors import (
    BadInput,
    CursorExpired,
    ItemRejected,
    NeedsLogin,
    SyncError,
    Throttled,
    Transient,
    Unavailable,
)
from desktopsync.core.model import Fetched, Part, Staged
from desktopsync.formats.mail.arrival import arrival
from tests.imap.helpers import INBOX, failure, pages
from tests.imap.scripted import bearer, body
from tests.pop3.scripted import ScriptedPop3, stuffed
from tests.support import MemorySink, StepClock, eventually

BOTH_WAYS = pytest.mark.parametrize("offers", [[], [b"PIPELINING"]], ids=["in turn", "pipelined"])


def listed(source):
    """Oldest first."""
    source.collections()
    return [entry for page in pages(source) for entry in page.entries][::-1]


def download(source, entries=None):
    """Each one's body, or the type of its error."""
    sink = MemorySink()
    outcomes = source.fetch(INBOX, entries or listed(source), sink)
    return [sink[o.body.path] if isinstance(o, Fetched) else type(o.error) for o in outcomes]


def test_a_server_without_capa_hears_only_the_basics_and_nothing_that_changes_mail(server, connect):
    assert download(connect(server)) == [body(1), body(2), body(3)]
    assert b", ".join(server.transcript) == (
        b"CAPA, USER user, PASS rig-password, CAPA, UIDL, LIST, TOP 3 0, RSET,"
        b" TOP 1 99999999, TOP 2 99999999, TOP 3 99999999, RSET, RETR 1, RETR 2, RETR 3, RSET"
    )


def test_commands_are_pipelined_only_where_that_is_offered(server, connect):
    server.offer(b"UIDL")
    server.on(rb"RETR 1$")  # is answered only together with the next command
    server.on(
        rb"RSET", lambda _: [b"+OK", stuffed(body(1))] * (len(server.sent(b"RSET")) == 1), b"+OK"
    )
    with pytest.raises(Transient, match="stopped answering"):
        download(connect(server, limits={"timeout_s": 0.3}))
    server.offer(b"pipelining")
    server.mail = [(b"%d" % number, body(number)) for number in range(1, 701)]
    assert download(connect(server)) == [message for _, message in server.mail]


@given(
    st.lists(st.sampled_from([b".", b"..", b"\r\n", b"\n", b"\r", b"a"])).map(b"".join),
    st.lists(st.integers(1, 9), min_size=1),
)
def test_dots_are_unstuffed_wherever_the_stream_is_cut(text, cuts):
    message, sizes = text and text + b"\r\n", itertools.cycle(cuts)

    class Trickle(wire.Wire):
        left = stuffed(message) + b"\r\n+OK next"

        def peek(self):
            assert self.left
            return self.left[: next(sizes)]

        def read(self, size):
            self.left = self.left[size:]

    trickle = Trickle(Pop3Account(user="user", host="localhost"))
    with trickle.sock:
        assert (b"".join(trickle.block(1)), trickle.left) == (message, b"+OK next")


@BOTH_WAYS
def test_a_message_that_is_refused_or_empty_does_not_block_the_rest(server, connect, offers):
    server.offer(*offers)
    server.mail += [(b"empty", b""), (b"last", body(5))]
    server.on(rb"RETR 1", b"-ERR damaged")
    server.on(rb"RETR 2", b"-ERR [SYS/TEMP] later")
    assert download(connect(server)) == [ItemRejected, Transient, body(3), ItemRejected, body(5)]
    assert len(server.sent(b"PASS")) == 1


@BOTH_WAYS
def test_a_download_that_is_given_up_spoils_no_later_one(server, connect, offers):
    server.offer(*offers)
    source = connect(server)
    entries = listed(source)
    abandoned = source.fetch(INBOX, entries, MemorySink())
    next(abandoned)
    abandoned.close()
    assert download(source, entries[::-1]) == [body(3), body(2), body(1)]


def test_after_a_new_login_messages_are_found_under_their_new_numbers(server, connect):
    source = connect(server)
    entries = listed(source)
    server.hang_up()
    del server.mail[0]
    assert download(source, entries[1:]) == [body(2), body(3)]
    assert download(source, entries[:1]) == [ItemRejected]


def test_ids_are_short_safe_and_distinct_whatever_the_uidls(server, connect):
    uidls = [b"../a:b", b"A", b"a", b"x" * 500, b"\xff \x1b", b"", b"same", b"same"]
    server.mail = [(uidl, body(number)) for number, uidl in enumerate(uidls)] + [(b"A", body(10))]
    source = connect(server)
    ids = {entry.id for entry in listed(source)}
    assert len(ids) == 9
    assert all(re.fullmatch(r"[0-9a-f-]{20,24}", id) for id in ids)
    assert download(source) == [message for _, message in server.mail]


def test_new_mail_is_a_delta_and_any_other_change_a_snapshot(server, connect):
    source = connect(server, limits={"page_size": 2})
    (before,), found = source.collections(), pages(source)
    assert [(page.part, [e.rank for e in page.entries]) for page in found] == [
        (Part.FIRST, [1, 2]),
        (Part.LAST, [3]),
    ]
    assert source.collections() == [before]
    server.mail.append((b"new", body(4)))
    assert source.collections()[0].token != before.token
    (delta,) = pages(source, found[-1].cursor)
    assert (delta.part, delta.entries[0].rank) == (Part.DELTA, 0)
    assert download(source, delta.entries) == [body(4)]
    del server.mail[0]
    source.collections()
    for cursor in (delta.cursor, found[0].cursor):
        assert [page.part for page in pages(source, cursor)] == [Part.FIRST, Part.LAST]
    server.mail.clear()
    assert listed(source) == []
    with pytest.raises(CursorExpired):
        source.changes(INBOX, "nonsense")


def test_a_server_without_uidl_is_an_error_that_points_to_imap(server, connect):
    server.on(rb"UIDL", b"-ERR unknown")
    error = failure(connect(server))
    assert (type(error), "UIDL" in error.message, "IMAP" in error.remedy) == (SyncError, True, True)


@pytest.mark.parametrize(
    ("command", "answer", "cause"),
    [
        (b"CAPA", [b"+OK", lambda _: itertools.repeat(b"X")], "not POP3"),
        (b"PASS", [b"+OK " + b"x" * 3000], "not POP3"),
        (b"UIDL", [b"+OK", b"one two", b"."], "cannot be read"),
        (b"UIDL", [b"+OK", b"1 " + b"x" * 9_000_000], "more than 8,000,000 bytes"),
        (b"UIDL", [b"+OK", lambda _: itertools.repeat(b"1 a")], "more than 1,000 messages"),
        (b"UIDL", [b"+OK", b"1 a", b"."], "disagree"),
        (b"LIST", [b"+OK", b"1 5", b"2 5", b"2 5", b"."], "disagree"),
        (b"LIST", [b"+OK", b"1 " + b"9" * 5000, b"."], "cannot be read"),
        (b"RETR 1", [b"<html>"], "not POP3"),
        (b"RETR 1", [b"+OK", b"half", None], "closed the connection"),
        (b"RETR 1", [b"+OK", lambda _: itertools.repeat(b"x" * 9999)], "than 20,000,000 bytes"),
    ],
)
def test_a_broken_answer_ends_the_connection_and_stores_nothing(
    server, connect, monkeypatch, command, answer, cause
):
    monkeypatch.setattr(session, "MAX_MESSAGES", 1000)
    monkeypatch.setattr(wire, "MAX_BODY", 20_000_000)
    server.on(command, *answer)
    with pytest.raises(Transient, match=cause):
        download(connect(server))


@pytest.mark.parametrize("line", [b"", b"\xff", b"LOGIN-DELAY soon"])
def test_an_odd_capability_does_not_stop_the_sync(server, connect, line):
    server.offer(b"USER", line)
    assert len(download(connect(server))) == 3


def test_neither_a_large_message_nor_a_long_list_sits_in_memory(server, connect):
    class Hasher:
        def stage(self, chunks):
            digest = hashlib.sha256()
            for chunk in chunks:
                digest.update(chunk)
            return Staged("", 0, digest.digest())

    line, rows = b"." + b"x" * 99_997, b"\r\n".join(b"%d 1234" % n for n in range(1, 60_001))
    blocks = [b"\r\n".join(rows.split(b"\r\n")[at : at + 5000]) for at in range(0, 60_000, 5000)]
    server.on(rb"UIDL|LIST", b"+OK", *blocks, b".")
    server.on(rb"RETR", b"+OK", *[b"." + line] * 400, b".")
    source = connect(server, limits={"page_size": 1})
    tracemalloc.start()
    try:
        (fetched,) = source.fetch(INBOX, source.changes(INBOX, None).entries, Hasher())
        assert tracemalloc.get_traced_memory()[1] < 4_000_000
    finally:
        tracemalloc.stop()
    assert fetched.body.digest == hashlib.sha256((line + b"\r\n") * 400).digest()


def test_the_backlog_stops_at_the_daily_budget(server, connect):
    server.mail = [(b"%d" % number, b"x" * 99_998 + b"\r\n") for number in range(100)]
    with pytest.raises(Throttled) as caught:
        download(connect(server, limits={"user_bytes_per_day": 5_000_000}))
    assert (caught.value.backlog_only, len(server.sent(b"RETR"))) == (True, 45)


@pytest.mark.parametrize(
    ("refusal", "kind", "words"),
    [
        (b"[AUTH] no such password: rig-password", NeedsLogin, 'login of user: "..."'),
        (b"[IN-USE] wait", Unavailable, "one mail program at a time"),
        (b"unable to lock maildrop", Unavailable, "busy"),
        (b"[SYS/TEMP] wait", Unavailable, "busy"),
        (b"[LOGIN-DELAY] too soon", Throttled, "too soon"),
        (b"Basic authentication is disabled.", NeedsLogin, "OAuth"),
    ],
)
def test_a_refused_login_is_worded_for_its_cause(server, connect, refusal, kind, words):
    server.on(rb"PASS", b"-ERR " + refusal)
    error = failure(connect(server))
    assert (type(error), words in str(error)) == (kind, True)


def test_a_password_with_a_line_break_is_never_sent(server, connect):
    assert type(failure(connect(server, secret=lambda: "a\r\nDELE 1"))) is BadInput
    assert server.transcript == []


def test_the_login_delay_is_kept_without_stopping_a_download(server, connect):
    clock = StepClock()
    server.offer(
        b"USER", lambda _: [b"LOGIN-DELAY " + (b"60" if server.sent(b"PASS") else b"900 USER")]
    )
    source = connect(server, clock=clock)
    assert download(source) == download(source)
    source.close()
    error = failure(source)
    assert (type(error), error.until - clock.now(), len(server.sent(b"PASS"))) == (Throttled, 60, 1)
    clock.advance(60)
    assert len(listed(source)) == 3


def test_xoauth2_answers_the_challenge_and_takes_a_new_token_each_time(server, connect):
    tokens = iter(["stale", "fresh", "unsent"])
    server.on(rb"AUTH XOAUTH2", b"+ ")
    server.on(re.escape(bearer("stale")), b"+ eyJzdGF0dXMiOiI0MDEifQ==")
    server.on(rb"$", b"-ERR [AUTH] invalid")
    server.on(re.escape(bearer("fresh")), b"+OK")
    source = connect(server, login="xoauth2", secret=lambda: next(tokens))
    error = failure(source)
    assert (type(error), "access token" in error.message) == (NeedsLogin, True)
    assert server.transcript[-1] == b""
    assert len(download(source)) == 3
    server.on(rb"AUTH", b"-ERR unknown")
    assert "token was not sent" in failure(source).message
    assert server.transcript[-1] == b"AUTH XOAUTH2"


def test_a_server_with_only_sasl_gets_plain_or_no_password(server, connect):
    server.offer(b"SASL PLAIN")
    server.on(rb"AUTH PLAIN", b"+ ")
    server.on(rb"AHVzZXIAcmlnLXBhc3N3b3Jk", b"+OK")
    assert len(download(connect(server))) == 3
    server.offer(b"SASL XOAUTH2")
    assert "OAuth" in failure(connect(server)).remedy
    assert not server.sent(b"PASS")


@pytest.mark.parametrize("offers", [[], [b"USER"], [b"STLS"]])
def test_without_stls_there_is_no_login(script, connect, offers):
    server = script(kind=ScriptedPop3, tls=False)
    server.offer(*offers)
    server.on(rb"STLS", b"-ERR")
    assert "port 995" in failure(connect(server, security="starttls")).remedy
    assert set(server.transcript) <= {b"CAPA", b"STLS"}


def test_what_was_said_before_stls_is_forgotten(script, connect):
    server = script(kind=ScriptedPop3, tls=False)
    server.offer(lambda _: [b"USER"] if server.sent(b"STLS") else [b"STLS", b"SASL XOAUTH2"])
    server.on(rb"STLS", b"+OK\r\n-ERR in the clear")
    assert len(download(connect(server, security="starttls"))) == 3


def test_the_wrong_server_gets_no_password(server, script, connect):
    assert "CA file" in failure(connect(server, ca_file=None)).remedy
    assert "does not speak POP3" in failure(connect(script())).message
    server.greeting = b"-ERR overloaded\r\n"
    assert type(failure(connect(server))) is Unavailable
    assert server.transcript == []


def test_close_ends_a_call_that_waits(server, connect):
    server.on(rb"RETR")
    source = connect(server, limits={"timeout_s": 10**6})
    with ThreadPoolExecutor(1) as lane:
        call = lane.submit(download, source)
        eventually(lambda: server.sent(b"RETR"))
        source.close()
        assert type(call.exception(20)) is Transient


def test_gmail_is_never_called_complete(server, connect, any_name_is_loopback):
    assert "IMAP" in connect(server, host="pop.gmail.com").collections()[0].shortfall
    assert connect(server).collections()[0].shortfall == ""


@pytest.mark.parametrize(
    ("header", "moment"),
    [
        (b"received: a; b\r\n\tby c;\r\n 1 Jan 1970 01:00:07 +0100 (CET)\r\nReceived: d; %b", 7),
        (b"Received: by c\r\nDate: %b", 9),
        (b"Received: by c; 1 Jan 99999999999999999999 00:00 +0000\nDATE: %b", 9),
        (b"X-Received: by c; 1 Jan 1970 00:00:07 +0000\r\nDate: %b", 9),
        (b"Date: 1 Jan 2099 00:00:00 +0000\r\nX: %b", 1000),
        (b"Date: \xff soon\r\n\r\nReceived: by c; %b", 1000),
    ],
)
def test_arrival_is_the_top_received_time_else_the_date_else_now(header, moment):
    assert arrival(header % b"Thu, 1 Jan 1970 00:00:09 +0000", 1000) == moment

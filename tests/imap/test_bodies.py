import hashlib
import itertools
import tracemalloc

import pytest

from desktopsync.core.errors import DiskError, ItemRejected, Throttled, Transient
from desktopsync.core.model import Collection, Head, Staged
from tests.core.test_exchange import NOTICE
from tests.imap.helpers import INBOX, append, download, entries
from tests.imap.scripted import ARRIVAL, DATE, asked, body, literal, whole
from tests.rig.mailrig import Proxy
from tests.support import MemorySink


def test_malformed_mail_arrives_untouched_and_stays_unread(dovecot, connect):
    message = b"Content-Type: multipart/mixed\r\n\r\n\xff\xfe {5}\r\nc1 OK done\r\n* BYE"
    append(dovecot, "malformed", message)
    source = connect(dovecot, "malformed")
    assert download(source, source.changes(INBOX, None).entries) == {1: message}
    assert source.changes(INBOX, None).entries[0].tags == set()


def test_mail_that_arrives_after_a_folder_was_opened_is_fetched(dovecot, connect):
    user = dovecot.mailbox(2)
    source = connect(dovecot, user)
    source.changes(INBOX, None)
    append(dovecot, user, body(3))
    newest = connect(dovecot, user).changes(INBOX, None).entries[-1]
    assert download(source, [newest]) == {3: body(3)}


def test_items_may_come_in_any_order_and_among_unasked_lines(server, connect):
    server.on(
        rb"UID FETCH",
        b"* 9 FETCH (FLAGS (\\Seen))",
        b"* OK still here {3}",
        b"* 1 FETCH (BODY[] %b INTERNALDATE %b UID 1)" % (literal(body(1)), DATE),
        b"* 8 FETCH (BODY[] %b UID 8)" % literal(body(8)),
        whole(1, b"again"),
        b"* 2 fetch (X-NOTE %b uid 2 INTERNALDATE %b body[]<0> %b FLAGS ())"
        % (literal(b") UID 3"), DATE, literal(body(2))),
        b'* 3 FETCH (UID 3 BODY[] "a \\"b\\" \\\\ UID 4" INTERNALDATE %b)' % DATE,
        b"OK",
    )
    source = connect(server)
    assert download(source, entries(1, 2, 3)) == {1: body(1), 2: body(2), 3: b'a "b" \\ UID 4'}
    assert {o.arrived_at for o in source.fetch(INBOX, entries(1, 2, 3), MemorySink())} == {ARRIVAL}


def test_an_impossible_date_does_not_cost_the_message(server, connect):
    server.on(rb"UID FETCH", whole(1).replace(b"17-Jul-1996", b"00-Xxx-0000"), b"OK")
    assert download(connect(server), entries(1)) == {1: body(1)}


def test_a_message_without_a_body_is_a_problem_and_never_gone(server, connect):
    nothing = [b"* 1 FETCH (UID 1 BODY[] NIL)", b"* 2 FETCH (UID 2 BODY[] {0}\r\n)"]
    server.on(rb"UID FETCH", *nothing, whole(4), b"OK")
    found = download(connect(server), entries(1, 2, 3, 4))
    assert found.pop(4) == body(4)
    assert {type(error) for error in found.values()} == {ItemRejected}


@pytest.mark.parametrize(
    ("trouble", "kind"),
    [(b"NO damaged", ItemRejected), (b"NO [UNAVAILABLE] error", Transient), (None, Transient)],
)
def test_one_bad_message_does_not_block_its_batch(server, connect, trouble, kind):
    def answer(command):
        yield from map(whole, itertools.takewhile(lambda uid: uid != 5, asked(command)))
        yield trouble if 5 in asked(command) else b"OK"

    server.on(rb"UID FETCH", answer)
    found = download(connect(server), entries(*range(40, 0, -1)))
    assert type(found.pop(5)) is kind
    assert found == {uid: body(uid) for uid in range(1, 41) if uid != 5}
    assert len(server.sent(b"UID FETCH")) <= 14


def test_a_server_that_always_hangs_up_is_not_asked_once_for_each_message(server, connect):
    server.on(rb"UID FETCH", None)
    with pytest.raises(Transient):
        download(connect(server), entries(*range(40, 0, -1)))
    assert len(server.sent(b"UID FETCH")) == 2


def test_nothing_is_taken_from_the_folder_that_stayed_open(server, connect):
    server.on(rb'EXAMINE "Locked"', b"BAD no access")
    source = connect(server)
    source.changes(INBOX, None)
    found = download(source, entries(1, 2), Collection("Locked", ("Locked",)))
    assert [type(error) for error in found.values()] == [ItemRejected] * 2
    assert download(source, entries(1)) == {1: body(1)}
    assert len(server.sent(b"LOGIN")) == 1


def test_nothing_is_taken_after_a_renumbering_in_mid_answer(server, connect):
    server.on(rb"UID FETCH", b"* OK [UIDVALIDITY 8] reset", whole(1), b"OK")
    with pytest.raises(Transient, match="renumbered"):
        download(connect(server), entries(1))


def test_a_head_is_given_only_if_it_is_whole_dated_and_asked_for(server, connect):
    def head(uid, header, date=DATE):
        items = (uid, uid, date, literal(header))
        return b"* %d FETCH (RFC822.SIZE 99 UID %d INTERNALDATE %b BODY[HEADER]<0> %b)" % items

    header = b'Subject: "\\" UID 4 {2}\r\n\r\n'
    others = head(2, b"x" * 65_536), head(3, header, b'"soon"'), head(9, header)
    server.on(rb"UID FETCH", head(1, header), head(1, header), *others, b"OK")
    source = connect(server)
    assert source.heads(INBOX, entries(1, 2, 3, 4)) == [Head("7-1", header, 99, ARRIVAL)]
    server.on(rb"EXAMINE", *server.opened(validity=8))
    assert source.heads(INBOX, entries(1)) == []


def test_command_lines_stay_short(server, connect):
    wanted = range(4_000_000_000, 4_000_003_000, 2)
    assert download(connect(server), entries(*wanted)) == {uid: body(uid) for uid in wanted}
    assert max(map(len, server.transcript)) < 7_990


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ([b"* 1 FETCH (UID 1 BODY[] {2000000001}"], "more than 2,000,000,000 bytes"),
        ([b"* 1 FETCH (UID 1 BODY[] {%b}" % (b"9" * 5000)], "more than 2,000,000,000 bytes"),
        ([b"* 1 FETCH (UID 1 X {9000000}"], "more than 8,000,000 bytes"),
        ([b"* " + b"x" * 8_000_000], "more than 8,000,000 bytes"),
        ([b"* 1 FETCH (UID 1 BODY[] {100}\r\nhalf", None], "closed the connection"),
        ([b"* BYE shutting \x1b[2Jdown"], '"shutting  \\[2Jdown"'),
        ([b"<html>"], "not IMAP"),
    ],
    ids=["huge body", "huge number", "huge item", "endless line", "cut", "bye", "nonsense"],
)
def test_a_broken_answer_ends_only_that_connection(server, connect, answer, cause):
    server.on(rb"UID FETCH 1 ", *answer)
    source, sink = connect(server), MemorySink()
    with pytest.raises(Transient, match=cause):
        list(source.fetch(INBOX, entries(1), sink))
    assert not sink
    assert download(source, entries(2)) == {2: body(2)}


@pytest.mark.parametrize(
    ("answer", "cause"),
    [([], "stopped answering"), ([lambda _: itertools.repeat(b"* OK wait")], "never finished")],
)
def test_every_wait_has_a_deadline(server, connect, answer, cause):
    server.on(rb"UID FETCH", *answer)
    with pytest.raises(Transient, match=cause):
        download(connect(server, limits={"timeout_s": 0.2}), entries(1))


def test_a_large_message_never_sits_in_memory(server, connect):
    class Hasher:
        def stage(self, chunks):
            digest, size = hashlib.sha256(), 0
            for chunk in chunks:
                digest.update(chunk)
                size += len(chunk)
            return Staged("", size, digest.digest())

    line = b"x" * 99_998
    start = b"* 1 FETCH (UID 1 BODY[] {40000000}"
    server.on(rb"UID FETCH", start, *[line] * 400, b")", b"OK")
    source = connect(server)
    source.collections()
    tracemalloc.start()
    try:
        (fetched,) = source.fetch(INBOX, entries(1), Hasher())
        assert tracemalloc.get_traced_memory()[1] < 4_000_000
    finally:
        tracemalloc.stop()
    assert fetched.body.digest == hashlib.sha256((line + b"\r\n") * 400).digest()


def test_a_sinks_error_passes_through_and_spoils_no_later_call(server, connect):
    full = DiskError("The disk is full.")

    class Full:
        def stage(self, chunks):
            next(iter(chunks))
            raise full

    source = connect(server)
    with pytest.raises(DiskError) as caught:
        list(source.fetch(INBOX, entries(1, 2), Full()))
    assert caught.value is full
    abandoned = source.fetch(INBOX, entries(1, 2), MemorySink())
    next(abandoned)
    abandoned.close()
    assert download(source, entries(3)) == {3: body(3)}


def test_the_backlog_stops_at_the_daily_budget_and_leaves_the_reserve(server, connect):
    def answer(command):
        return [*(whole(uid, b"x" * 100_000) for uid in asked(command)), b"OK"]

    server.on(rb"UID FETCH", answer)
    source = connect(server, limits={"user_bytes_per_day": 20_000_000})
    with pytest.raises(Throttled) as caught:
        download(source, entries(*range(1, 300), rank=1))
    assert caught.value.backlog_only
    assert 17_900_000 <= source.meter.budgets()[0].used <= 19_000_000
    assert download(source, entries(300)) == {300: b"x" * 100_000}


@pytest.mark.parametrize("refusal", [b"NO [OVERQUOTA] too much", b"* BYE [OVERQUOTA] too much"])
def test_after_overquota_nothing_more_is_sent(server, connect, refusal):
    server.on(rb"UID FETCH", refusal)
    source = connect(server)
    with pytest.raises(Throttled, match="too much"):
        download(source, entries(1, 2))
    heard = list(server.transcript)
    with pytest.raises(Throttled):
        source.collections()
    assert server.transcript == heard


def test_a_slow_link_is_compressed_and_gives_the_same_bytes(dovecot, connect):
    user = dovecot.mailbox(120, small=False)
    append(dovecot, user, b"\r\n".join([b"a" * 70] * 20_000))  # inflates to many buffers
    near = connect(dovecot, user)
    wanted = near.changes(INBOX, None).entries
    expected = download(near, wanted)
    with Proxy(dovecot.imaps, rtt_ms=20, mbit=20) as link:
        assert download(connect(dovecot, user, port=link.port), wanted) == expected
    assert link.stats()["down"] < 0.8 * sum(map(len, expected.values()))


def test_a_near_server_is_not_asked_to_compress(server, connect):
    server.offers += b" COMPRESS=DEFLATE"
    source = connect(server)
    for _ in range(50):  # on a busy machine, one quick answer among these is enough
        source.collections()
    download(source, entries(*range(1, 101)))
    assert (len(server.sent(b"UID FETCH")), server.sent(b"COMPRESS")) == (1, [])


def test_exchanges_notice_is_a_problem_and_a_message_that_quotes_it_is_copied(server, connect):
    quoting = b"From: a@example.com\r\n\r\n" + NOTICE
    server.on(rb"UID FETCH", whole(1, NOTICE), whole(2, quoting), b"OK")
    found = download(connect(server), entries(1, 2))
    assert ("error notice" in found[1].message, found[2]) == (True, quoting)

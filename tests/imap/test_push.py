"""New mail arrives unasked."""

import contextlib
import queue
import threading
import time

import pytest

from desktopsync.core.errors import Transient
from tests.imap.helpers import append, download, expunge, files, pages, store, uids
from tests.imap.scripted import body
from tests.rig.mailrig import Proxy
from tests.support import FastClock, eventually

LISTED = b'* LIST () "/" INBOX', b"OK"
NO_SCHEDULE = {"interval_s": 10**8, "full_interval_s": 10**8, "poll_s": 0.05}


@pytest.fixture
def listen(connect):
    """Runs a watch. Its queue gets "news", and at last "ended" or the error."""
    with contextlib.ExitStack() as stack:

        def listen(server, **options):
            watch, events = connect(server, **options).watch(), queue.SimpleQueue()

            def run():
                try:
                    for _ in watch:
                        events.put("news")
                    events.put("ended")
                except Transient as error:
                    events.put(error)

            stack.callback(watch.close)
            threading.Thread(target=run, daemon=True).start()
            assert events.get(timeout=20) == "news"
            return watch, events

        yield listen


@pytest.fixture
def idler(server):
    server.offers += b" IDLE"
    server.on(rb"IDLE", b"+ idling", b"OK")
    return server


@pytest.mark.parametrize(
    "line", [b"* 4 EXISTS", b"* 1 EXPUNGE", b"* VANISHED 1", b"* 2 FETCH (FLAGS (\\Seen))"]
)
def test_a_change_is_news_and_chatter_is_not(idler, listen, line):
    idler.on(rb"IDLE", b"+ idling", b"* OK still here", b"* 3 EXISTS", b"* 0 RECENT", b"OK")
    watch, events = listen(idler, clock=FastClock(3000))
    eventually(lambda: len(idler.sent(b"DONE")) >= 3)
    assert events.empty()
    idler.on(rb"IDLE", b"+ idling\r\n" + line, b"OK")
    assert events.get(timeout=20) == "news"
    watch.close()
    eventually(lambda: events.get(timeout=20) == "ended")
    assert (len(idler.sent(b"LOGIN")), idler.sent(b"NOOP")) == (1, [])


def test_what_comes_during_a_renewal_is_not_missed(idler, listen):
    idler.on(rb"IDLE", b"+ idling", b"* 4 EXISTS", b"OK")
    _, events = listen(idler, clock=FastClock(3000))
    assert events.get(timeout=20) == "news"


def test_polling_ends_once_a_server_has_pushed(idler, listen):
    def push_three_times(_):
        if len(idler.uids) == 6:
            yield b"+ idling"
            return
        yield b"* OK .\r\n+ idling"
        time.sleep(0.05)
        idler.uids.append(len(idler.uids) + 1)
        yield b"+\r\n* %d EXISTS" % len(idler.uids)  # which waits for the DONE

    idler.on(rb"IDLE", push_three_times, b"OK")
    listen(idler, clock=FastClock(50))
    eventually(lambda: b"IDLE DONE IDLE" in b" ".join(idler.transcript))


def test_silence_is_noticed_at_the_renewal(idler, listen):
    idler.on(rb"IDLE", b"+ idling")
    limits = {"connect_timeout_s": 1, "timeout_s": 10**6}
    _, events = listen(idler, clock=FastClock(3000), limits=limits)
    assert "stopped answering" in str(events.get(timeout=20))


def test_a_watch_ends_when_another_connection_is_found_to_have_died_idle(idler, connect):
    source = connect(idler)
    source.collections()
    watch = iter(source.watch())
    next(watch)
    idler.on(rb"LIST", lambda _: [None] if len(idler.sent(b"LIST")) == 2 else [], *LISTED)
    source.collections()
    assert list(watch) == []


def test_a_server_that_refuses_idle_is_polled(idler, listen):
    idler.on(rb"IDLE", b"BAD no")
    _, events = listen(idler, clock=FastClock(3000))
    eventually(lambda: len(idler.sent(b"NOOP")) >= 3)
    idler.on(rb"NOOP", b"* 4 EXISTS", b"OK")
    assert (events.get(timeout=20), len(idler.sent(b"IDLE"))) == ("news", 1)


def test_close_ends_a_watch_that_waits_or_has_not_begun(idler, listen, connect):
    watch, events = listen(idler)
    watch.close()
    assert events.get(timeout=20) == "ended"
    watch = connect(idler).watch()
    watch.close()
    assert (list(watch), len(idler.sent(b"LOGIN"))) == ([], 1)


@pytest.mark.parametrize("kind", ["dovecot", "bare_dovecot"])
def test_mail_arrives_unasked_and_after_a_cut_and_after_silence(request, start, kind):
    server, clock = request.getfixturevalue(kind), FastClock()
    user = server.mailbox(3)

    def arrives(number):
        append(server, user, body(number))
        eventually(lambda: body(number) in (path.read_bytes() for path in files(copy)))
        eventually(lambda: not client.queue())

    with Proxy(server.imaps) as link:
        client, copy = start(
            server,
            user,
            link.port,
            scheduling=True,
            clock=clock,
            sync=NO_SCHEDULE,
            retry={"first_delay_s": 0.05},
            services={"imap": {"connect_timeout_s": 2}},
        )
        eventually(lambda: len(client.history()) >= 2)  # the second says that the watch listens
        arrives(4)
        assert link.stats()["connections"] == 2
        link.cut()
        arrives(5)
        arrives(6)
        link.silence()
        clock.advance(60)
        arrives(7)
        assert link.swallowed
        assert (client.accounts()[0].error, len(files(copy))) == (None, 7)


def test_new_mail_is_fetched_where_it_was_announced_and_hides_no_other_change(
    dovecot, connect, tap
):
    user = dovecot.mailbox(3)
    source = connect(dovecot, user)
    source.collections()
    news = iter(source.watch())
    next(news)
    cursor = pages(source)[-1].cursor
    source.collections()  # which closes INBOX

    def sync():
        nonlocal cursor
        tap.sent = b""
        assert source.news() == ["INBOX"]
        (page,) = pages(source, cursor)
        cursor = page.cursor
        assert not page.part
        return page

    append(dovecot, user, body(4))
    next(news)
    page = sync()
    assert download(source, page.entries) == {4: body(4)}
    assert [line.split()[2] for line in tap.commands(b"")] == [b"4:*", b"3,*", b"4"]

    store(dovecot, user, "1", "Urgent")
    expunge(dovecot, user, "2")
    append(dovecot, user, body(5))
    append(dovecot, user, body(6))
    next(news)
    page = sync()
    assert (uids(page), [id[-2:] for id in page.removed]) == ([1, 4, 5, 6], ["-2"])
    assert sync().entries == []
    news.close()

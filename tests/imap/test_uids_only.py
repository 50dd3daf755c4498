"""Yahoo shows a whole folder only to a client that gives up sequence numbers."""

import re

import pytest

from desktopsync.core.errors import CursorExpired
from desktopsync.core.model import Part
from tests.imap.helpers import INBOX, files, pages, sync, uids
from tests.imap.scripted import DATE, asked, body, literal


@pytest.fixture
def yahoo(server):
    def listing(command):
        top, size = map(int, re.search(rb" 1:(\d+) .*PARTIAL -1:-(\d+)", command).groups())
        shown = [uid for uid in server.uids if uid <= top and uid not in server.withheld]
        return [b"* %d UIDFETCH (FLAGS (\\Seen))" % uid for uid in shown[-size:]]

    def bodies(command):
        for uid in asked(command):
            yield b"* %d UIDFETCH (INTERNALDATE %b BODY[] %b)" % (uid, DATE, literal(body(uid)))

    def opened(_):
        return [b"* OK [UIDNEXT %d] ." % (max(server.uids, default=0) + 1), *server.opened()]

    server.offers += b" XYMHIGHESTMODSEQ ENABLE UIDONLY PARTIAL MESSAGELIMIT=4"
    server.uids, server.withheld = list(range(10, 110, 10)), []
    server.on(rb"ENABLE UIDONLY", b"* ENABLED UIDONLY", b"OK")
    server.on(rb"STATUS", lambda _: [b"* STATUS INBOX (MESSAGES %d)" % len(server.uids)], b"OK")
    server.on(rb"EXAMINE", opened)
    server.on(rb"FETCH", b"BAD [UIDREQUIRED]")
    server.on(rb"UID FETCH", bodies, b"OK")
    server.on(rb"UID FETCH .*PARTIAL", listing, b"OK")
    return server


def test_a_folder_is_copied_and_followed_without_sequence_numbers(yahoo, start):
    client, copy = start(yahoo, "user", yahoo.port)
    sync(client)
    yahoo.uids.append(200)
    sync(client)
    assert sorted(path.read_bytes() for path in files(copy)) == sorted(map(body, yahoo.uids))
    assert (client.problems(), yahoo.sent(b"FETCH")) == ([], [])


@pytest.mark.parametrize("count", [0, 1, 399, 400, 10_001])
def test_every_message_is_listed_newest_first(yahoo, connect, count):
    yahoo.offers += b"00"  # a limit of 400
    yahoo.uids = list(range(3, 3 + 2 * count, 2))
    source = connect(yahoo)
    found = pages(source)
    ranked = sorted((entry.rank, entry.id) for page in found for entry in page.entries)
    assert ranked == [(rank, f"7-{uid}") for rank, uid in enumerate(yahoo.uids[::-1], 1)]
    assert (Part.OPENS in found[0].part, Part.LAST in found[-1].part) == (True, True)
    assert source.collections()[0].shortfall == ""


@pytest.mark.parametrize("uid", [10, 50, 100])
def test_a_listing_that_leaves_a_message_out_never_closes(yahoo, connect, uid):
    yahoo.withheld = [uid]
    source = connect(yahoo)
    first = source.changes(INBOX, None)
    yahoo.uids.append(200)  # an arrival cannot make up for it
    with pytest.raises(CursorExpired, match="9 of 10"):
        pages(source, first.cursor)


def test_a_message_that_is_never_listed_holds_up_no_other(yahoo, connect):
    yahoo.withheld = [50]
    found = pages(connect(yahoo))
    assert uids(*found) == [uid for uid in yahoo.uids if uid != 50]
    assert (found[-1].part, "will not list 1" in found[-1].shortfall) == (Part.SNAPSHOT, True)


def test_a_count_that_stays_at_the_window_is_still_a_shortfall(yahoo, connect):
    yahoo.uids = list(range(1, 10_001))
    assert "newest 10,000" in connect(yahoo).collections()[0].shortfall


def test_a_server_that_does_not_enable_it_is_listed_by_sequence_number(yahoo, connect):
    unfinished = connect(yahoo).changes(INBOX, None).cursor
    yahoo.on(rb"ENABLE", b"* ENABLED", b"OK")
    yahoo.on(rb"FETCH", yahoo.listing)
    source = connect(yahoo)
    with pytest.raises(CursorExpired):
        source.changes(INBOX, unfinished)
    assert uids(*pages(source)) == yahoo.uids

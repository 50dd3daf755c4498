import itertools
import sys

import pytest

from desktopsync.core.errors import CursorExpired, ItemRejected, Transient, Unavailable
from desktopsync.core.model import Collection, Part
from tests.imap.helpers import INBOX, append, download, expunge, pages, store, uid_of, uids
from tests.imap.scripted import body, literal
from tests.rig import mailrig
from tests.support import FastClock

ALL_KINDS = ["dovecot", "condstore_dovecot", "bare_dovecot"]


def test_folders_keep_the_servers_name_and_show_the_decoded_one(dovecot, connect):
    user = dovecot.mailbox(8, 7)
    with dovecot.connect(user) as client:
        client.create('"Empty parent/2020"')
    paths = {folder.id: folder.path for folder in connect(dovecot, user).collections()}
    assert paths == {
        "INBOX": ("INBOX",),
        "Archive": ("Archive",),
        "Sent": ("Sent",),
        "&XeVPXA-": ("工作",),
        "&XeVPXA-/&mHl27g- &dTI-": ("工作", "项目 甲"),
        "Entw&APw-rfe": ("Entwürfe",),
        "R&-D": ("R&D",),
        "Empty parent/2020": ("Empty parent", "2020"),
    }


def test_names_in_every_form_are_read_and_sent_back_exactly(server, connect):
    odd = 'Ü "x"\r\nc9 DELETE INBOX'.encode()
    server.on(
        rb"LIST",
        b"* LIST () NIL inbox",
        b'* LIST (\\HasChildren \\NoSelect) "/" "[Gmail]"',
        b'* LIST (\\NonExistent) "/" Gone',
        b'* list () "." 2024.&g0l6P3ux- ("CHILDINFO" ("SUBSCRIBED"))',
        b'* LIST () "\\\\" "a\\\\R&D-1"',
        b'* LIST () "/" ' + literal(odd),
        b"OK",
    )
    source = connect(server)
    folders = source.collections()
    assert [f.path for f in folders] == [
        ("INBOX",),
        ("2024", "草稿箱"),
        ("a", "R&D-1"),
        (odd.decode(),),
    ]
    for folder in folders:
        assert uids(source.changes(folder, None)) == [1, 2, 3]
    names = [b'"INBOX"', b'"2024.&g0l6P3ux-"', b'"a\\\\R&D-1"', literal(odd)]
    assert server.sent(b"EXAMINE") == [b"EXAMINE " + name for name in names]
    assert not server.sent(b"DELETE")


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ([b'* LIST () "/" INBOX', b"NO disk error"], "disk error"),
        ([b'* LIST () "/" Sent', b"OK"], "no INBOX"),
        ([b'* LIST () "/" INBOX', b'* LIST () "/" "Sent', b"OK"], "cannot be read"),
        ([b'* LIST () "/" INBOX', None], "closed the connection"),
    ],
)
def test_a_doubtful_list_of_folders_is_an_error(server, connect, answer, cause):
    server.on(rb"LIST", *answer)
    with pytest.raises(Transient, match=cause):
        connect(server).collections()


@pytest.mark.parametrize("kind", ALL_KINDS[:2])
def test_a_token_changes_with_a_flag_even_in_the_open_folder(kind, request, connect):
    server = request.getfixturevalue(kind)
    user = server.mailbox(10, 2)
    server.warm(user)
    source = connect(server, user)
    before = {folder.id: folder.token for folder in source.collections()}
    source.changes(INBOX, None)
    assert {folder.id: folder.token for folder in source.collections()} == before
    source.changes(INBOX, None)
    store(server, user, "1", r"\Draft")
    after = {folder.id: folder.token for folder in source.collections()}
    assert all(after.values())
    assert [name for name in after if after[name] != before[name]] == ["INBOX"]


def test_no_token_is_given_for_a_folder_that_cannot_be_closed(server, connect):
    server.offers += b" CONDSTORE"
    status = b"* STATUS INBOX (MESSAGES 3 UIDNEXT 4 UIDVALIDITY 7 HIGHESTMODSEQ 9)"
    server.on(rb"STATUS", status, b"OK")
    source = connect(server)
    assert source.collections()[0].token == "3 4 7 9"
    source.changes(INBOX, None)
    assert source.collections()[0].token is None


def test_a_bare_server_hears_only_imap4rev1(server, connect):
    source = connect(server, clock=FastClock(1000))
    (inbox,) = source.collections()
    page = source.changes(inbox, None)
    assert download(source, page.entries) == {uid: body(uid) for uid in (1, 2, 3)}
    assert source.changes(inbox, page.cursor).part == Part.WHOLE
    assert inbox.token is None
    source.heads(inbox, page.entries)
    source.rest()
    server.on(rb"NOOP", b"* 4 EXISTS", b"OK")
    assert len(list(itertools.islice(source.watch(), 2))) == 2
    assert server.transcript == [
        b"CAPABILITY",
        b'LOGIN "user" "rig-password"',
        b"CAPABILITY",
        b'LIST "" "*"',
        b'STATUS "INBOX" (MESSAGES UIDNEXT UIDVALIDITY UNSEEN)',
        b'EXAMINE "INBOX"',
        b"FETCH 1:3 (UID FLAGS)",
        b"UID FETCH * (UID INTERNALDATE BODY.PEEK[HEADER.FIELDS (MESSAGE-ID SUBJECT)])",
        b'EXAMINE "INBOX"',
        b"UID FETCH 1:3 (UID INTERNALDATE BODY.PEEK[])",
        b'EXAMINE "INBOX"',
        b"FETCH 1:* (UID FLAGS)",
        b"UID FETCH * (UID INTERNALDATE BODY.PEEK[HEADER.FIELDS (MESSAGE-ID SUBJECT)])",
        b'EXAMINE "INBOX"',
        b"UID FETCH 1:3 (UID RFC822.SIZE INTERNALDATE BODY.PEEK[HEADER]<0.65536>)",
        b"CAPABILITY",
        b'LOGIN "user" "rig-password"',
        b"CAPABILITY",
        b'EXAMINE "INBOX"',
        b"NOOP",
    ]


def test_a_modern_server_is_asked_everything_at_once_after_the_login(server, connect):
    server.greeting = b"* OK [CAPABILITY IMAP4rev1] ready\r\n"
    server.on(rb"LOGIN", b"OK [CAPABILITY IMAP4rev1 ID ENABLE QRESYNC LIST-STATUS]")
    server.on(rb"ID|ENABLE")  # a client that waited for these would never send LIST
    assert connect(server, limits={"timeout_s": 5}).collections() == [INBOX]
    assert [line.split()[0] for line in server.transcript] == [b"LOGIN", b"ID", b"ENABLE", b"LIST"]


def test_flags_are_spelled_one_way_and_unasked_lines_are_understood(server, connect):
    server.on(
        rb"FETCH",
        b"* 1 FETCH (FLAGS (\\SEEN \\Recent $forwarded UID 9) UID 1)",
        b'* 2 FETCH (X-LABELS ("a) UID 8" UID 8) UID 2 MODSEQ (5) FLAGS (Work))',
        b"* 3 FETCH (UID 3 FLAGS ())",
        b"* 3 FETCH (FLAGS (\\flagged))",
        b"* 4 EXISTS",
        b"* 4 FETCH (UID 4 FLAGS ())",
        b"OK",
    )
    assert {entry.id: entry.tags for entry in connect(server).changes(INBOX, None).entries} == {
        "7-1": {"\\Seen", "$Forwarded", "UID", "9"},
        "7-2": {"Work"},
        "7-3": {"\\Flagged"},
    }


@pytest.mark.parametrize(
    "lines",
    [
        [b"* %d FETCH (UID 1 FLAGS ())" % at for at in (1, 2, 3)],
        [b"* 1 EXPUNGE", *(b"* %d FETCH (UID %d FLAGS ())" % (at, at + 1) for at in (1, 2, 3))],
    ],
)
def test_a_listing_that_does_not_add_up_is_never_a_snapshot(server, connect, lines):
    server.on(rb"FETCH", *lines, b"OK")
    with pytest.raises(Transient, match="INBOX"):
        connect(server).changes(INBOX, None)


def test_a_listing_that_is_refused_is_an_error_and_not_a_folder_of_unlisted_mail(server, connect):
    server.on(rb"FETCH", b"* 1 FETCH (UID 1 FLAGS ())", b"NO Come back later")
    with pytest.raises(Transient, match="1 of 3"):
        connect(server).changes(INBOX, None)


def test_a_server_that_sends_nothing_from_inbox_either_is_busy(server, connect):
    server.uids = [1]
    server.on(rb"FETCH|UID FETCH", b"NO Come back later")
    with pytest.raises(Unavailable):
        connect(server).changes(Collection("Bills", ("Bills",)), None)


def test_a_row_that_is_missing_for_a_moment_is_no_problem(server, connect):
    def lose_one(command):
        rows = list(server.listing(command))
        server.uids = [1, 3]
        return [row for row in rows if b"UID 2" not in row]

    server.on(rb"FETCH", lose_one)
    page = connect(server).changes(INBOX, None)
    assert (page.part, page.shortfall, uids(page)) == (Part.WHOLE, "", [1, 3])


def test_a_row_missing_from_an_early_page_keeps_the_last_from_closing(server, connect):
    server.uids = [1, 2, 3, 4, 5]
    server.on(rb"FETCH", lambda c: [row for row in server.listing(c) if b"UID 4" not in row])
    found = pages(connect(server, limits={"page_size": 2}))
    assert (uids(*found), found[-1].part) == ([1, 2, 3, 5], Part.SNAPSHOT)
    assert "will not list 1 of the" in found[-1].shortfall


def test_sparse_uids_are_paged_by_count_newest_first(server, connect):
    server.uids = [1, 2, 70_000, 3_000_000_000, 4_294_967_295]
    found = pages(connect(server, limits={"page_size": 2}))
    assert [page.part for page in found] == [Part.FIRST, Part.SNAPSHOT, Part.LAST]
    assert [uids(page) for page in found] == [server.uids[3:], server.uids[1:3], [1]]
    ranks = {uid_of(entry.id): entry.rank for page in found for entry in page.entries}
    assert [ranks[uid] for uid in server.uids] == [5, 4, 3, 2, 1]


def test_a_folder_of_300000_messages_is_listed_in_bounded_memory(server, connect):
    def in_bulk(command):
        *rows, end = server.listing(command)
        return [b"\r\n".join(rows), end]

    server.uids = range(1_000_001, 1_300_001)
    server.on(rb"FETCH", in_bulk)
    source, cursor, total, most_blocks = connect(server), None, 0, 0
    before, more = sys.getallocatedblocks(), True
    while more:
        page = source.changes(INBOX, cursor)
        cursor, more, total = page.cursor, page.more, total + sum(uids(page))
        most_blocks = max(most_blocks, sys.getallocatedblocks() - before)
    assert total == sum(server.uids)
    assert most_blocks < 100_000  # fewer objects than a third of the messages


@pytest.mark.parametrize("kind", ALL_KINDS)
def test_a_snapshot_resumed_after_changes_misses_nothing(kind, request, connect):
    server = request.getfixturevalue(kind)
    user = server.mailbox(30)
    source = connect(server, user, limits={"page_size": 10})
    found = [source.changes(INBOX, None)]
    source.close()
    expunge(server, user, "2:13,25")
    append(server, user)
    source = connect(server, user, limits={"page_size": 10})
    found += pages(source, found[0].cursor)
    found += pages(source, found[-1].cursor)
    held, seen = set(), set()
    for page in found:
        seen = (set() if Part.OPENS in page.part else seen) | set(uids(page))
        held = (seen if Part.CLOSES in page.part else held) | set(uids(page))
        held -= set(map(uid_of, page.removed))
    assert held == {1, *range(14, 25), *range(26, 32)}


@pytest.mark.parametrize("kind", ALL_KINDS)
def test_arrivals_flags_and_deletions_are_reported(kind, request, connect):
    server = request.getfixturevalue(kind)
    user = server.mailbox(5)
    source = connect(server, user)
    cursor = source.changes(INBOX, None).cursor
    store(server, user, "2", r"\Draft Work")
    append(server, user)
    page = source.changes(INBOX, cursor)
    news = {uid_of(entry.id): entry for entry in page.entries}
    assert sorted(news) == ([1, 2, 3, 4, 5, 6] if kind == "bare_dovecot" else [2, 6])
    assert news[2].tags >= {"\\Draft", "Work"}
    assert [uid for uid, entry in news.items() if entry.rank == 0] == [6]

    expunge(server, user, "3")
    page = source.changes(INBOX, page.cursor)
    if kind == "dovecot":
        assert (page.part, uids(page), list(map(uid_of, page.removed))) == (Part.DELTA, [], [3])
    else:
        assert (page.part, uids(page)) == (Part.WHOLE, [1, 2, 4, 5, 6])
    if kind != "bare_dovecot":
        quiet = source.changes(INBOX, page.cursor)
        assert (quiet.part, quiet.entries, quiet.removed) == (Part.DELTA, [], [])


def test_more_changes_than_fit_a_page_give_a_snapshot(dovecot, connect):
    user = dovecot.mailbox(12)
    source = connect(dovecot, user, limits={"page_size": 5})
    cursor = pages(source)[-1].cursor
    store(dovecot, user, "1:*", r"\Draft")
    found = pages(source, cursor)
    assert [page.part for page in found] == [Part.FIRST, Part.SNAPSHOT, Part.LAST]
    assert uids(*found) == list(range(1, 13))


@pytest.mark.parametrize(
    ("vanished", "left", "modseq", "part"),
    [
        (b"1:4294967295", [4_000_000_000], 10, Part.WHOLE),
        (b"1:2", [2, 4_000_000_000], 10, Part.WHOLE),
        (b"1:2", [1, 2, 4_000_000_000], 10, Part.DELTA),
        (b"5", [1, 2, 4_000_000_000], 8, Part.WHOLE),
    ],
    ids=["huge range", "too many", "none has gone", "restored from a backup"],
)
def test_a_delta_that_contradicts_the_folder_removes_nothing(
    server, connect, vanished, left, modseq, part
):
    server.offers += b" ENABLE QRESYNC"
    server.uids = [1, 2, 4_000_000_000]
    server.on(rb"EXAMINE", *server.opened(modseq=9))
    source = connect(server)
    cursor = source.changes(INBOX, None).cursor
    server.uids = left
    server.on(rb"EXAMINE", *server.opened(modseq=modseq))
    server.on(rb"UID FETCH .*CHANGEDSINCE 9 VANISHED", b"* VANISHED (EARLIER) " + vanished, b"OK")
    page = source.changes(INBOX, cursor)
    assert (page.part, page.removed, uids(page)) == (part, [], left if part else [])


def test_a_new_uidvalidity_gives_a_fresh_snapshot_and_no_body_under_an_old_id(dovecot, connect):
    user = dovecot.mailbox(4)
    source = connect(dovecot, user)
    old = source.changes(INBOX, None)
    source.close()
    mailrig.reset_uidvalidity(dovecot.root, user=user)
    assert all("renumbered" in str(error) for error in download(source, old.entries).values())
    new = source.changes(INBOX, old.cursor)
    assert (new.part, sorted(entry.rank for entry in new.entries)) == (Part.WHOLE, [1, 2, 3, 4])
    assert not {entry.id for entry in old.entries} & {entry.id for entry in new.entries}


def test_an_empty_folder_is_a_whole_snapshot_and_a_missing_one_is_rejected(dovecot, connect):
    source = connect(dovecot, "empty")
    source.collections()
    page = source.changes(INBOX, None)
    assert (page.part, page.entries) == (Part.WHOLE, [])
    with pytest.raises(ItemRejected, match="would not open the folder Nope"):
        source.changes(Collection("Nope", ("Nope",)), page.cursor)
    with pytest.raises(CursorExpired):
        source.changes(INBOX, "nonsense")


def test_a_subfolder_lies_in_inbox_however_the_server_spells_that(server, connect):
    server.on(rb"LIST", b'* LIST () "/" Inbox', b'* LIST () "/" Inbox/Bills', b"OK")
    found = {folder.id: folder.path for folder in connect(server).collections()}
    assert found == {"INBOX": ("INBOX",), "Inbox/Bills": ("INBOX", "Bills")}

"""Changes pushed to Dovecot, and to scripted servers for what Dovecot never does."""

import itertools
from dataclasses import dataclass

import pytest

from desktopsync.connectors.imap import uploads
from desktopsync.core.change import Create, Discard, Pushed, Relocate, Stale, Update
from desktopsync.core.errors import FileChanged, ItemRejected, Throttled, Transient
from desktopsync.core.model import DELETED, FLAGGED, SEEN, Collection, Entry, Gone, Retag
from tests.imap.helpers import INBOX, append, download, expunge, held, pages, store
from tests.imap.scripted import ARRIVAL, DATE, literal, whole
from tests.rig import mailrig
from tests.support import make_folder

USERS = (f"writer{number}" for number in itertools.count())
EVERY_KIND = ["dovecot", "uidplus_dovecot", "bare_dovecot"]


@dataclass
class Body:
    data: bytes
    modified_at: float = ARRIVAL
    reads_left: int = 1000

    @property
    def size(self):
        return len(self.data)

    def read(self, offset, length):
        self.reads_left -= 1
        if self.reads_left < 0:
            raise FileChanged("The file has changed.")
        return self.data[offset : offset + length]


def letter(name, text=b"Text"):
    return b"Message-ID: <%b@example.com>\r\n\r\n%b\r\n" % (name, text)


def creates(*messages, **fields):
    return [Create(f"{n:032x}", Body(data), **fields) for n, data in enumerate(messages)]


def retag(id, add=(), remove=()):
    return Retag(id, frozenset(add), frozenset(remove))


def push(source, changes, folder=INBOX):
    """The receipts, in the order of the changes."""
    for change in changes:
        source.check(folder, change)
    receipts = list(source.push(folder, changes))
    assert sorted(r.id for r in receipts) == sorted(change.id for change in changes)
    return [next(r for r in receipts if r.id == change.id) for change in changes]


def folder(source, name):
    return next(found for found in source.collections() if found.path[-1] == name)


def refused(receipt, words):
    return isinstance(receipt.error, ItemRejected) and words in receipt.error.message


def texts(*where):
    return sorted(data for data, _ in held(*where).values())


@pytest.fixture
def real(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def writable(server):
    server.on(rb"SELECT", lambda _: server.opened())
    server.on(rb"UID SEARCH", b"* SEARCH 1 2 3", b"OK")
    server.on(rb"UID STORE|UID MOVE", b"OK")
    server.on(rb"APPEND", b"OK [APPENDUID 7 4]")
    server.on(
        rb"UID FETCH 4 ",
        lambda _: [whole(4, server.sent(b"APPEND")[-1].split(b"\r\n", 1)[1]), b"OK"],
    )
    return server


def test_downloading_never_opens_a_folder_for_writing(dovecot, connect, tap):
    source = connect(dovecot, dovecot.mailbox(3))
    download(source, pages(source, folder=folder(source, "INBOX"))[0].entries)
    assert tap.commands(b"EXAMINE")
    assert tap.commands(b"SELECT") == []


@pytest.mark.parametrize("real", ["dovecot", "bare_dovecot"], indirect=True)
def test_flags_go_as_differences_in_one_command_each(real, connect, tap):
    user = real.mailbox(6)
    *ids, lost = before = held(real, user)
    store(real, user, "1", "Other")
    expunge(real, user, "6")
    changes = [retag(id, [FLAGGED], [SEEN]) for id in (*ids, lost)]
    assert push(connect(real, user), changes) == [*map(Pushed, ids), Gone(lost)]
    before[ids[0]][1].add("Other")
    assert held(real, user) == {i: (before[i][0], before[i][1] - {SEEN} | {FLAGGED}) for i in ids}
    assert tap.commands(b"UID STORE") == [
        rb"UID STORE 1:5 +FLAGS.SILENT (\Flagged)",
        rb"UID STORE 1:5 -FLAGS.SILENT (\Seen)",
    ]


def test_nothing_is_written_to_a_renumbered_folder(dovecot, connect, tap):
    user = dovecot.mailbox(6, 2)
    id = min(held(dovecot, user))
    mailrig.reset_uidvalidity(dovecot.root, user=user)
    source = connect(dovecot, user)
    for change in (retag(id, ["New"]), Relocate(Entry(id), folder(source, "Archive"))):
        assert push(source, [change]) == [Stale(id)]
    assert tap.commands(b"UID (?:STORE|MOVE|COPY)") == []


def test_a_read_only_folder_refuses_every_change(writable, connect):
    writable.on(rb"SELECT", *writable.opened()[:-1], b"OK [READ-ONLY]")
    writable.offers += b" MOVE"
    source, other = connect(writable), Collection("Other", ("Other",))
    for change in (retag("7-1", [SEEN]), Relocate(Entry("7-1"), other), *creates(letter(b"a"))):
        assert refused(*push(source, [change]), "read-only")
    assert writable.sent((b"UID STORE", b"UID MOVE", b"APPEND")) == []


def test_a_flag_that_would_not_last_is_refused_and_the_others_go(writable, connect):
    writable.on(rb"SELECT", rb"* OK [PERMANENTFLAGS (\SEEN)] .", *writable.opened())
    first, second = push(connect(writable), [retag("7-1", [SEEN, "Tax"]), retag("7-2", [SEEN])])
    assert refused(first, "flag Tax")
    assert second == Pushed("7-2")
    assert writable.sent(b"UID STORE") == [rb"UID STORE 1:2 +FLAGS.SILENT (\Seen)"]


@pytest.mark.parametrize(
    ("change", "bin"),
    [
        (retag("7-1", ["a)b"]), ""),
        (retag("7-1", remove=["工作"]), ""),
        (*creates(b"x", tags=frozenset({"{1}"})), ""),
        (Update(Entry("7-1"), Body(b"x")), ""),
        (Discard(Entry("7-1")), "trash"),
    ],
)
def test_what_imap_cannot_do_safely_is_refused_offline(server, connect, change, bin):
    with pytest.raises(ItemRejected) as caught:
        connect(server).check(Collection("F", ("F",), bin=bin), change)
    assert caught.value.remedy
    assert server.transcript == []


def test_gmail_gets_labels_and_flags_each_in_their_own_way(writable, connect):
    writable.offers += b" X-GM-EXT-1 MOVE"
    rows = [b"() NIL INBOX", rb"(\All) NIL All", rb"(\Trash) NIL Bin", b'() NIL "Tax 1"']
    writable.on(rb'LIST "" "\*"', *(b"* LIST " + row for row in rows), b"OK")
    source = connect(writable)
    everything = folder(source, "Archive")
    push(source, [retag("7-1", ["label:Tax%201", SEEN], ["INBOX", "TRASH"])], everything)
    push(source, creates(b"x", tags=frozenset({"SENT", SEEN})), everything)
    push(source, [Discard(Entry("7-2"))], everything)
    assert writable.sent((b"UID STORE", b"UID MOVE", b"APPEND")) == [
        rb"UID STORE 1 +FLAGS.SILENT (\Seen)",
        rb'UID STORE 1 +X-GM-LABELS.SILENT ("Tax 1")',
        rb"UID STORE 1 -X-GM-LABELS.SILENT (\Inbox)",
        b'APPEND "All" (\\Seen) "17-Jul-1996 09:44:25 +0000" {1}\r\nx',
        rb"UID STORE 4 +X-GM-LABELS.SILENT (\Sent)",
        b'UID MOVE 2 "Bin"',
    ]


@pytest.mark.parametrize(
    ("real", "lost"),
    [("dovecot", b"UID MOVE"), ("uidplus_dovecot", b"UID COPY"), ("uidplus_dovecot", b"EXPUNGE")],
    indirect=["real"],
)
def test_a_move_repeated_after_a_lost_reply_copies_once_and_erases_no_other(
    real, connect, tap, lost
):
    user = next(USERS)
    moved = [letter(b"a"), b"Subject: Twin\r\n\r\nOne\r\n", b"Subject: Twin\r\n\r\nOne\r\n"]
    unlike = [letter(b"a", b"Else"), b"Subject: Twin\r\n\r\nTwo\r\n"]
    for message in (*moved, letter(b"marked")):
        append(real, user, message)
    store(real, user, "4", DELETED)
    *ids, marked = held(real, user)
    source = connect(real, user)
    make_folder(source, ("Old",))
    old = folder(source, "Old")
    push(source, creates(*unlike), old)
    changes = [Relocate(Entry(id), old) for id in ids]
    tap.lose_reply(lost)
    with pytest.raises(Transient):
        push(source, changes)
    assert {type(receipt) for receipt in push(source, changes)} <= {Pushed, Gone}
    assert held(real, user) == {marked: (letter(b"marked"), {DELETED})}
    assert texts(real, user, old.id) == sorted(moved + unlike)
    assert not any(flags for _, flags in held(real, user, old.id).values())


@pytest.mark.parametrize(
    ("real", "why"),
    [
        ("bare_dovecot", "without erasing"),
        ("uidplus_dovecot", "doesn't exist"),
        ("dovecot", "TRYCREATE"),
    ],
    indirect=["real"],
)
def test_a_move_that_cannot_be_made_changes_nothing(real, connect, why):
    user = real.mailbox(3)
    before, nowhere = (
        held(real, user),
        Collection("No" if why == "TRYCREATE" else "INBOX.No", ("No",)),
    )
    receipts = push(connect(real, user), [Relocate(Entry(id), nowhere) for id in before])
    assert all(refused(receipt, why) for receipt in receipts)
    assert held(real, user) == before


def test_a_message_that_cannot_be_moved_holds_back_no_other(writable, connect):
    writable.offers += b" MOVE"
    writable.on(rb"UID MOVE (1:3|2:3|2) ", b"NO damaged")
    to = Collection("Old", ("Old",))
    one, two, three = push(connect(writable), [Relocate(Entry(f"7-{n}"), to) for n in (1, 2, 3)])
    assert (one, refused(two, "damaged"), three) == (Pushed("7-1"), True, Pushed("7-3"))


@pytest.mark.parametrize(
    ("real", "existing", "trash"),
    [
        ("dovecot", ["Trash", "Wastebasket"], "Wastebasket"),
        ("dovecot", ["Work/Trash", "Deleted Items"], "Deleted Items"),
        ("uidplus_dovecot", [], "INBOX.Trash"),
    ],
    indirect=["real"],
)
def test_a_discarded_message_goes_to_the_trash(real, connect, existing, trash):
    user = real.mailbox(1)
    before, source = held(real, user), connect(real, user)
    for name in (*existing, "Junk"):
        make_folder(source, tuple(name.split("/")))
    assert push(source, [*map(Discard, map(Entry, before))]) == [*map(Pushed, before)]
    assert (held(real, user), [*held(real, user, trash).values()]) == ({}, [*before.values()])
    bins = {found.bin: found.id for found in source.collections() if found.bin}
    assert (bins["trash"], bins["spam"][-4:]) == (trash, "Junk")


@pytest.mark.parametrize("real", EVERY_KIND, indirect=True)
def test_new_messages_arrive_with_flags_and_time_under_the_ids_of_a_listing(real, connect):
    user, clean = next(USERS), letter(b"a")
    long = letter(b"b", b"Line\r\n" * 1000)
    saved = [clean, clean.replace(b"\r", b""), b"\xef\xbb\xbf" + clean, b"To: x\n\nOne", long]
    source = connect(real, user)
    receipts = push(source, creates(*saved, tags=frozenset({SEEN, "Tax"})))
    expected = [clean, clean, clean, b"To: x\r\n\r\nOne", long]
    assert held(real, user) == {
        receipt.made: (data, {SEEN, "Tax"})
        for receipt, data in zip(receipts, expected, strict=True)
    }
    heads = source.heads(INBOX, pages(source)[0].entries)
    assert {head.id: head.arrived_at for head in heads} == {r.made: ARRIVAL for r in receipts}


@pytest.mark.parametrize("real", EVERY_KIND, indirect=True)
def test_an_upload_repeated_after_a_lost_reply_is_stored_once(real, connect, tap):
    user = next(USERS)
    sent = [letter(b"a"), b"To: x\r\n\r\nLast\r\n"]
    unsent = [letter(b"a", b"Another text"), b"To: x\r\n\r\nNext\r\n"]
    source = connect(real, user)
    tap.lose_reply(b"Last")
    with pytest.raises(Transient):
        push(source, creates(*sent))
    receipts = push(source, creates(*sent, *unsent, again=True))
    assert [receipt.found for receipt in receipts] == [True, True, False, False]
    made = {r.made: (data, set()) for r, data in zip(receipts, sent + unsent, strict=True)}
    assert held(real, user) == made


def test_a_refused_message_fails_no_other(dovecot, connect):
    user = next(USERS)
    changes = creates(letter(b"a"), letter(b"b"), letter(b"c"), letter(b"d"))
    changes[1] = Create("long flag", changes[1].body, tags=frozenset({"x" * 200}))
    changes[2].body.reads_left = 0
    first, second, third, fourth = push(connect(dovecot, user), changes)
    assert refused(second, "would not take")
    assert isinstance(third.error, FileChanged)
    expected = {first.made: (letter(b"a"), set()), fourth.made: (letter(b"d"), set())}
    assert held(dovecot, user) == expected


def test_a_large_message_is_streamed_and_never_stored_in_part(dovecot, connect, monkeypatch):
    monkeypatch.setattr(uploads, "_HELD_BYTES", 10)
    user, large = next(USERS), letter(b"a", b"x\r\n" * 20)
    changes = creates(large, large)
    changes[0].body.reads_left = 15  # it changes while it is on its way
    cut, sound = push(connect(dovecot, user), changes)
    assert isinstance(cut.error, FileChanged)
    assert held(dovecot, user) == {sound.made: (large, set())}


def test_a_message_over_the_servers_limit_is_not_sent(writable, connect):
    writable.offers += b" APPENDLIMIT=6"
    over, fitting = push(connect(writable), creates(b"12345\n", b"1234\n"))
    assert (refused(over, "more than 6 bytes"), fitting.made) == (True, "7-4")
    assert len(writable.sent(b"APPEND")) == 1


def test_a_full_mailbox_is_a_refusal_but_spent_bandwidth_is_a_rest(writable, connect):
    source = connect(writable)
    writable.on(rb"APPEND", b"NO [OVERQUOTA] Mailbox is full")
    assert refused(*push(source, creates(b"x")), "full")
    writable.on(rb"APPEND", b"NO [OVERQUOTA] Account exceeded command or bandwidth limits")
    with pytest.raises(Throttled):
        push(source, creates(b"x"))


@pytest.mark.parametrize("again", [False, True])
def test_a_message_that_the_server_rewrote_is_found_though_it_names_no_uid(
    writable, connect, again
):
    writable.on(rb"APPEND", b"OK")
    writable.on(rb"SELECT", b"* OK [UIDNEXT 3] .", *writable.opened())
    text = literal(b"X-Scanned: yes\r\n" + letter(b"a"))
    writable.on(rb"UID FETCH", b"* 3 FETCH (UID 3 INTERNALDATE %b BODY[] %b)" % (DATE, text), b"OK")
    (receipt,) = push(connect(writable), creates(letter(b"a"), again=again))
    assert (receipt.made, receipt.found, bool(writable.sent(b"APPEND"))) == (
        "7-3",
        again,
        not again,
    )


@pytest.mark.parametrize(
    ("real", "name"),
    [("dovecot", 'R&-D/&XeVPXA- "1"'), ("uidplus_dovecot", 'INBOX.R&-D.&XeVPXA- "1"')],
    indirect=["real"],
)
def test_a_new_folder_is_named_as_the_server_wants_and_subscribed(real, connect, tap, name):
    source = connect(real, next(USERS))
    for _ in range(2):
        make_folder(source, ("R&D", '工作 "1"'))
    assert {found.path: found.id for found in source.collections()}["R&D", '工作 "1"'] == name
    assert [line.split()[0] for line in tap.commands(b"CREATE|SUB")] == [b"CREATE", b"SUBSCRIBE"]
    for path in [(), ("",), ("a\r\nb",), ("\udcff",), ("x" * 1001,), ("a./b",)]:
        with pytest.raises(ItemRejected, match="another name"):
            make_folder(source, path)

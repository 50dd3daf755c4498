"""Whatever an IMAP or POP3 server sends gives a right value or one of our errors.

Sound conversations are damaged and played to the real sources, in place of the socket.
"""

import contextlib
import re
import socket
import subprocess
import sys
from unittest import mock

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from desktopsync.connectors.imap.settings import ImapAccount
from desktopsync.connectors.imap.source import ImapSource
from desktopsync.connectors.imap.syntax import parse_fetch, quote
from desktopsync.connectors.mail import pool, transport
from desktopsync.connectors.pop3.settings import Pop3Account
from desktopsync.connectors.pop3.source import Pop3Source
from desktopsync.core.change import Relocate
from desktopsync.core.errors import SyncError
from desktopsync.core.model import Entry, Fetched, Retag
from desktopsync.formats.mail.arrival import arrival
from desktopsync.formats.mail.folder_names import decode_name, encode_name
from tests.fuzz.effort import fuzz
from tests.imap.scripted import DATE, body, literal, whole
from tests.pop3.scripted import stuffed
from tests.support import MemorySink, make_meter


def lines(*texts):
    return b"".join(text + b"\r\n" for text in texts)


def opened(count, modseq):
    facts = b"UIDVALIDITY 7", b"UIDNEXT 9", b"HIGHESTMODSEQ %d" % modseq, rb"PERMANENTFLAGS (\*)"
    return lines(b"* %d EXISTS" % count, *(b"* OK [%b] ." % fact for fact in facts))


OFFERS = b"CAPABILITY IMAP4rev1 ENABLE QRESYNC LIST-STATUS NAMESPACE SPECIAL-USE MOVE UIDPLUS"
HEAD = b"* 1 FETCH (UID 1 RFC822.SIZE 20 INTERNALDATE %b BODY[HEADER]<0> %b)"
NEWEST = b"* %d FETCH (UID %d INTERNALDATE %b BODY[HEADER.FIELDS (MESSAGE-ID SUBJECT)] %b)"
IMAP = lines(
    b"* OK [%b] ready" % OFFERS,
    b"c1 OK [%b] in" % OFFERS,
    b"c2 OK",
    b'* NAMESPACE (("" "/")) NIL NIL',
    b"c3 OK",
    b'* LIST () "/" INBOX',
    b"* STATUS INBOX (MESSAGES 2 UIDNEXT 9 UIDVALIDITY 7 HIGHESTMODSEQ 5)",
    rb'* LIST (\Trash) "/" ' + literal(b"&g0l6P3ux-/Bin"),
    b"c4 OK",
    opened(2, 5) + b"c5 OK",
    rb"* 1 FETCH (UID 1 FLAGS (\Seen))",
    b'* 2 FETCH (FLAGS () X-GM-LABELS ("a b") UID 2)',
    b"c6 OK",
    *(NEWEST % (2, 2, DATE, literal(b"Subject: 2\r\n\r\n")), b"c7 OK"),
    whole(1),
    b"* 2 FETCH (BODY[] %b UID 2)" % literal(body(2)),
    b"c8 OK",
    opened(2, 5) + b"c9 OK",
    HEAD % (DATE, literal(b"Subject: 1\r\n\r\n")),
    b"c10 OK",
    opened(1, 6) + b"c11 OK",
    b"* VANISHED (EARLIER) 2:3",
    b"* 1 FETCH (UID 1 FLAGS () MODSEQ (6))",
    b"c12 OK",
    *(NEWEST % (1, 1, DATE, literal(b"Subject: 1\r\n\r\n")), b"c13 OK"),
    opened(1, 6) + b"c14 OK",
    *(b"* SEARCH 1", b"c15 OK", b"c16 OK"),
    opened(1, 6) + b"c17 OK",
    *(b"* SEARCH 1", b"c18 OK", b"c19 OK"),
)
MAIL = b"Date: 17 Jul 1996 02:44:25 -0700\r\n\r\n.Text\r\n"
POP3 = lines(
    *(b"+OK ready", b"+OK", b"USER", b"PIPELINING", b"LOGIN-DELAY 0", b"."),
    *(b"+OK", b"+OK", b"+OK", b"PIPELINING", b"."),
    *(b"+OK", b"1 a", b"2 b", b".", b"+OK", b"1 20", b"2 45", b"."),
    *(b"+OK", stuffed(MAIL), b"+OK", b"+OK", stuffed(body(1)), b"+OK"),
)
WORDS = [
    *(b"", b" ", b"\r\n", b"\n", b"\r", b"\0", b"\xff", b'"', b"\\", b"(", b")", b"[", b"]"),
    *(b"*", b"+", b".", b"&", b"0", b"-1", b"4294967296", b"9" * 19, b"9" * 20, b"9" * 5000),
    *(b"NIL", b"NO", b"BAD", b"BYE", b"PREAUTH", b"-ERR", b"+OK", b"[LIMIT]", b"[OVERQUOTA]"),
    *(b"{0}\r\n", b"{3}\r\n", b"{1999999999}\r\n", b"{%b}\r\n" % (b"9" * 5000), b"UIDFETCH"),
    *(b"\r\n* 1 EXPUNGE\r\n", b"\r\n* VANISHED (EARLIER) 1:4294967295\r\n", b" X-GM-EXT-1 "),
]


def damaged(conversation):
    pieces = re.findall(rb"\w+|\r\n|.", conversation, re.S)
    words = st.sampled_from(WORDS) | st.sampled_from(pieces) | st.binary(max_size=8)
    edits = st.dictionaries(st.sampled_from(range(len(pieces))), words, min_size=1, max_size=3)
    return edits.map(lambda edits: b"".join(edits.get(*piece) for piece in enumerate(pieces)))


@contextlib.contextmanager
def hearing(said, source, account, step=1 << 20):
    """A source whose first connection hears `said`, `step` bytes at a time, and then its end."""
    left = memoryview(said)

    def receive(buffer):
        nonlocal left
        size = min(len(buffer), len(left), step)
        buffer[:size], left = left[:size], left[size:]
        return size

    class Line(socket.socket):
        recv_into, sendall = staticmethod(receive), staticmethod(len)

        def getpeername(self):
            return "127.0.0.1", 993

    def dial(*_):
        return Line()

    with (
        mock.patch.object(socket, "create_connection", dial),
        mock.patch.object(transport.Transport, "_handshake"),
        mock.patch.object(pool, "tls_context", str),
    ):
        made = account(user="user", host="127.0.0.1")
        with contextlib.closing(source(made, lambda: "secret", make_meter(made.kind))) as opened:
            yield opened


def copy(source):
    folders, sink = source.collections(), MemorySink()
    page = source.changes(folders[0], None)
    outcomes = list(source.fetch(folders[0], page.entries, sink))
    fetched = [outcome for outcome in outcomes if isinstance(outcome, Fetched)]
    assert len(outcomes) == len(page.entries) == len({entry.id for entry in page.entries})
    assert all(0 <= entry.rank < 2**63 for entry in page.entries)
    return folders, page, [sink[outcome.body.path] for outcome in fetched]


def imap(said, step=1 << 20):
    with hearing(said, ImapSource, ImapAccount, step) as source:
        folders, page, bodies = copy(source)
        assert all(text and text in said for text in bodies)
        heads = source.heads(folders[0], page.entries)
        assert all(head.size < 2**63 for head in heads)
        delta = source.changes(folders[0], page.cursor)
        for change in Retag("7-1", frozenset({"Urgent"})), Relocate(Entry("7-1"), folders[-1]):
            assert len(list(source.push(folders[0], [change]))) == 1
        return folders[-1].path, bodies, len(heads), delta.removed


def pop3(said, step=1 << 20):
    with hearing(said, Pop3Source, Pop3Account, step) as source:
        return copy(source)[2]


@pytest.mark.parametrize("step", [1, 7, 1 << 20])
def test_the_sound_conversations_are_understood_however_they_are_cut(step):
    assert imap(IMAP, step) == (("草稿箱", "Bin"), [body(1), body(2)], 1, ["7-2"])
    assert pop3(POP3, step) == [MAIL, body(1)]


@fuzz(20)
@given(damaged(IMAP))
@example(b"* OK {%b}\r\n" % (b"9" * 5000))
@example(IMAP.replace(b"SIZE 20", b"SIZE " + b"9" * 19))
def test_damaged_imap_gives_only_our_errors(said):
    with contextlib.suppress(SyncError):
        imap(said)


@fuzz(20)
@given(damaged(POP3))
def test_damaged_pop3_gives_only_our_errors(said):
    with contextlib.suppress(SyncError):
        pop3(said)


@fuzz(20)
@given(
    st.lists(st.sampled_from([*WORDS[:16], b"\r\n.", b"UID 9", b"BODY[] {1}"])), st.integers(1, 9)
)
def test_any_body_arrives_exactly(words, step):
    text = b"x" + b"".join(words) + b"\r\n"
    assert imap(IMAP.replace(whole(1), whole(1, text)), step)[1] == [text, body(2)]
    assert pop3(POP3.replace(stuffed(MAIL), stuffed(text)), step) == [text, body(1)]


@fuzz(20)
@given(st.binary() | st.sampled_from([b'" UID 9 "', b") UID 9 (", b"\\"]), st.data())
def test_items_are_read_in_any_order_and_never_from_inside_a_string(text, data):
    items = [b"UID 5", b"FLAGS (a)", b"BODY[] %b", b"X-OTHER %b", b"X-LIST (1 %b)"]
    said = b" ".join(data.draw(st.permutations(items))) % ((quote(text),) * 3)
    fetch = parse_fetch(b"* 1 FETCH (%b)" % said)
    assert (fetch.uid, fetch.flags, fetch.body) == (5, b"a", text)


@fuzz(20)
@given(st.text())
def test_a_folders_name_survives_its_encoding(name):
    assert decode_name(encode_name(name)) == name


@fuzz(20)
@given(damaged(MAIL))
@example(MAIL.replace(b"-0700", b"+" + b"9" * 20))
def test_any_header_gives_a_time_that_a_file_can_have(start):
    assert 0 <= arrival(start, 2e9) <= 2e9


def hear_long_lines():
    for before, start, unit, end in [
        (b"c6 OK", b"* 1 FETCH (", b"FLAGS ( ", b""),
        (b"c6 OK", b"* 1 FETCH (", b'"\\', b""),
        (b"c6 OK", b"* 1 FETCH (", b"{0}\r\n", b""),
        (b"c4 OK", b"* STATUS x (", b"A", b")"),
        (b"c14 OK", b"c14 NO ", b"[OVERQUOTA]", b"bandwidth"),
    ]:
        line = start + unit * (1_000_000 // len(unit)) + end
        with contextlib.suppress(SyncError):
            imap(IMAP.replace(before, lines(line) + before))


def test_a_long_line_costs_no_more_than_its_length():
    """In a process of its own, as nothing interrupts a regular expression."""
    code = f"import {__name__} as tests; tests.hear_long_lines()"
    subprocess.run([sys.executable, "-c", code], check=True, timeout=60)


def test_a_greeting_without_end_is_given_up():
    chatter = b"* OK ready\r\n" + lines(b"* OK " + b"x" * 1000) * 2000
    with pytest.raises(SyncError, match="does not speak IMAP"):
        imap(chatter)

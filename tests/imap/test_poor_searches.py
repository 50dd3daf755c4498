"""Writes to a server with no MOVE, whose searches are refused or find nothing."""

from contextlib import closing

import pytest

from desktopsync.core.change import Pushed, Relocate
from desktopsync.core.errors import Transient
from desktopsync.core.model import SEEN, Entry, Gone
from tests.imap.helpers import append, held
from tests.imap.relay import Relay
from tests.imap.test_writes import creates, folder, letter, push, retag, texts
from tests.restore.parts import nobody
from tests.support import make_folder

MAIL = [letter(b"a"), *[b"Subject: Twin\r\n\r\nOne\r\n"] * 2]
SWITCHES = {
    "header search refused": (rb"UID SEARCH .*HEADER.*(?=\r)", b"UID SEARCH UNHEARD-OF"),
    "header search blind": (rb"HEADER Message-ID", b"HEADER X-Absent"),
    "every search refused": (rb"UID SEARCH .*(?=\r)", b"UID SEARCH UNHEARD-OF"),
    "every search blind": (rb"UID SEARCH .*(?=\r)", b"UID SEARCH NOT ALL"),
}


@pytest.fixture
def relay(uidplus_dovecot):
    with closing(Relay(uidplus_dovecot)) as relay:
        yield relay


@pytest.fixture(params=SWITCHES)
def poor(request, relay):
    relay.rules = [SWITCHES[request.param]]
    return relay


@pytest.fixture
def mailbox(uidplus_dovecot):
    return uidplus_dovecot, nobody()


def moving(source, mailbox):
    """The changes that move MAIL to a folder that has other messages like it."""
    for message in MAIL:
        append(*mailbox, message)
    make_folder(source, ("Old",))
    old = folder(source, "Old")
    push(source, creates(letter(b"a", b"Else")), old)
    return [Relocate(Entry(id), old) for id in held(*mailbox)]


def assert_moved(mailbox):
    assert texts(*mailbox) == []
    assert texts(*mailbox, "INBOX.Old") == sorted([*MAIL, letter(b"a", b"Else")])


def test_messages_are_flagged_and_moved(poor, mailbox, connect):
    source = connect(poor, mailbox[1])
    changes = moving(source, mailbox)
    done = [Pushed(change.id) for change in changes]
    assert push(source, [retag(change.id, [SEEN]) for change in changes]) == done
    assert push(source, changes) == done
    assert_moved(mailbox)
    assert push(source, changes) == [Gone(change.id) for change in changes]


def test_a_move_repeated_after_a_lost_reply_copies_once(poor, mailbox, connect, tap):
    source = connect(poor, mailbox[1])
    changes = moving(source, mailbox)
    tap.lose_reply(b"UID COPY")
    with pytest.raises(Transient):
        push(source, changes)
    assert push(source, changes) == [Pushed(change.id) for change in changes]
    assert_moved(mailbox)


@pytest.mark.parametrize("keeps_dates", [True, False])
def test_an_earlier_upload_is_found(poor, mailbox, connect, keeps_dates):
    poor.rules += [] if keeps_dates else [(rb' "17-Jul-1996[^"]*"', b"")]
    source = connect(poor, mailbox[1])
    push(source, creates(*MAIL))
    receipts = push(source, creates(*MAIL, letter(b"b"), again=True))
    assert [receipt.found for receipt in receipts] == [True, True, True, False]
    assert texts(*mailbox) == sorted([*MAIL, letter(b"b")])


def test_a_copy_that_is_accepted_and_lost_erases_nothing(relay, mailbox, connect):
    source = connect(relay, mailbox[1])
    changes = moving(source, mailbox)
    relay.rules = [(rb"UID COPY 1:3", b"UID COPY 2:3")]
    lost, *others = push(source, changes)
    assert (type(lost.error), others) == (Transient, [Pushed(each.id) for each in changes[1:]])
    assert texts(*mailbox) == MAIL[:1]
    push(source, changes[:1])
    assert_moved(mailbox)


def test_no_search_is_longer_than_every_server_takes(relay, mailbox, connect):
    source = connect(relay, mailbox[1])
    mail = [letter(b"%0100d" % number) for number in range(20)]
    push(source, creates(*mail))
    assert all(receipt.found for receipt in push(source, creates(*mail, again=True)))
    assert max(map(len, relay.sent(b"UID SEARCH"))) < 980
    assert relay.sent(b"FETCH") == []

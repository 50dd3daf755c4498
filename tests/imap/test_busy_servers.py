"""Servers that throttle with a plain NO, in any words."""

import time

import pytest

from desktopsync.core.errors import ItemRejected, NeedsLogin, Transient, Unavailable
from desktopsync.core.model import Collection, Retag
from desktopsync.core.tasks import State
from tests.imap.helpers import INBOX, download, entries, failure, files, sync
from tests.imap.scripted import DATE, asked, body, literal, whole
from tests.pop3.scripted import ScriptedPop3
from tests.support import FastClock, eventually, finished

BODIES = rb"UID FETCH .*BODY\.PEEK\[\]"
BILLS = Collection("Bills", ("Bills",))


def waiting(client):
    return eventually(lambda: [task for task in client.queue() if task.state is State.WAITING])[0]


@pytest.mark.parametrize(
    "refusal",
    [b"NO System busy!", "NO 请稍后再试".encode(), b"NO [UNAVAILABLE] Later", b"BAD Error 11"],
)
@pytest.mark.parametrize("count", [1, 3, 600])
def test_a_refused_batch_blames_no_message_and_costs_few_commands(server, connect, refusal, count):
    server.uids = list(range(1, 701))
    server.on(BODIES, refusal)
    with pytest.raises(Unavailable, match="is busy"):
        download(connect(server), entries(*range(1, count + 1)))
    assert len(server.sent(b"UID FETCH")) == 3


@pytest.mark.parametrize(
    ("commands", "refusal"),
    [
        (BODIES, b"NO System busy!"),
        (rb"EXAMINE", b"NO System busy!"),
        (rb"LIST", b"NO System busy!"),
        (rb"FETCH|UID FETCH", b"NO Server Unavailable. 15"),
        (rb"EXAMINE", b"BAD User is authenticated but not connected"),
    ],
)
def test_a_sync_waits_for_a_busy_server_and_then_copies_all(server, start, commands, refusal):
    server.uids = list(range(1, 31))
    recover = server.throttle(commands, refusal)
    client, copy = start(server, "user", server.port)
    client.sync("mail")
    assert refusal.split(None, 1)[1].decode() in waiting(client).error.message
    assert (len(server.transcript) < 20, client.problems()) == (True, [])
    recover()
    sync(client)
    assert (len(files(copy)), client.problems()) == (30, [])


def test_a_server_that_turns_busy_in_mid_answer_keeps_what_came(server, connect):
    server.on(BODIES, b"NO System busy!")
    server.on(rb"UID FETCH 1:40 ", whole(1), b"NO System busy!")
    with pytest.raises(Unavailable):
        download(connect(server), entries(*range(1, 41)))
    assert len(server.sent(b"UID FETCH")) == 4


def test_damaged_messages_are_problems_while_the_server_sends_others(server, connect):
    def answer(command):
        return [b"NO damaged"] if max(asked(command)) > 3 else [*map(whole, asked(command)), b"OK"]

    server.on(BODIES, answer)
    found = download(connect(server), entries(*range(3, 20)))
    assert found.pop(3) == body(3)
    assert {type(error) for error in found.values()} == {ItemRejected}


def test_a_message_that_was_refused_once_is_due_again_within_a_minute(server, start):
    clock = FastClock()
    server.on(rb"UID FETCH (1:3|1:2|2:3|2) ", b"NO System busy!")
    client, _ = start(server, "user", server.port, clock=clock)
    sync(client)
    assert [problem.retry_at - clock.now() < 60 for problem in client.problems()] == [True]


@pytest.mark.parametrize(
    ("refused", "kind"), [(rb'EXAMINE "Bills"', ItemRejected), (rb"EXAMINE", Unavailable)]
)
def test_a_folder_is_to_blame_only_while_the_inbox_opens(server, connect, refused, kind):
    server.on(refused, b"NO System busy!")
    with pytest.raises(kind):
        connect(server).changes(BILLS, None)


def test_a_server_that_lists_nothing_ends_the_pass_at_the_first_folder(server, connect):
    server.on(rb"FETCH|UID FETCH", b"NO System busy!")
    with pytest.raises(Unavailable):
        connect(server).changes(BILLS, None)
    assert len(server.sent(b"FETCH")) <= 4


def test_a_busy_server_does_not_prove_a_folder_deleted(server, connect):
    server.on(rb"STATUS", b"NO System busy!")
    source = connect(server)
    with pytest.raises(Unavailable):
        source.confirm(BILLS)
    server.on(rb'STATUS "INBOX"', b"OK")
    assert source.confirm(BILLS) is None


def test_refused_changes_are_not_put_off_for_a_day(server, connect):
    server.uids = list(range(1, 21))
    server.on(rb"SELECT", *server.opened())
    server.on(rb"UID SEARCH", b"* SEARCH " + " ".join(map(str, server.uids)).encode(), b"OK")
    server.on(rb"UID STORE", b"NO System busy!")
    retags = [Retag(f"7-{uid}", add=frozenset({f"Tag{uid}"})) for uid in server.uids]
    errors = [receipt.error for receipt in connect(server).push(INBOX, retags)]
    assert [isinstance(error, Transient) or error.soon for error in errors] == [True] * 20


@pytest.mark.parametrize(
    ("refusal", "doubtful"),
    [
        (b"NO Login fail. Password is incorrect, or busy", True),
        (b"NO [AUTHENTICATIONFAILED]", False),
    ],
)
def test_only_a_response_code_counts_against_the_password(server, connect, refusal, doubtful):
    server.on(rb"LOGIN", refusal)
    error = failure(connect(server))
    assert (type(error), error.doubtful) == (NeedsLogin, doubtful)


@pytest.mark.parametrize("kind", ["imap", "pop3"])
def test_a_login_that_has_worked_is_tried_again_soon(script, start, kind):
    server = script(kind=ScriptedPop3) if kind == "pop3" else script()
    refusal = b"-ERR System busy" if kind == "pop3" else b"NO System busy"
    client, _ = start(server, "user", server.port, kind=kind)
    sync(client)
    recover = server.throttle(rb"LOGIN|PASS", refusal)
    server.hang_up()
    client.sync("mail")
    task = waiting(client)
    assert (task.error.is_a(NeedsLogin), client.accounts()[0].error) == (False, None)
    assert task.resume_at - time.time() < 20
    recover()
    sync(client)


@pytest.mark.parametrize(("has_worked", "tries"), [(True, 5), (False, 1)])
def test_a_login_that_stays_refused_is_not_tried_often(server, start, has_worked, tries):
    client, _ = start(server, "user", server.port, retry={"first_delay_s": 0.001})
    if has_worked:
        sync(client)
    server.on(rb"LOGIN", b"NO System busy")
    server.hang_up()
    server.transcript.clear()
    for total in (tries, tries + 1):
        assert finished(client, client.sync("mail")).error.is_a(NeedsLogin)
        assert len(server.sent(b"LOGIN")) == total


def test_a_refused_batch_of_changes_is_sent_again_and_is_no_problem(server, start):
    server.uids = list(range(1, 9))
    server.on(rb"SELECT", *server.opened())
    server.on(rb"UID SEARCH", b"* SEARCH 1 2 3 4 5 6 7 8", b"OK")
    server.on(rb"UID FETCH .*RFC822.SIZE", lambda command: map(head, asked(command)), b"OK")
    server.on(rb"UID STORE", b"OK")
    client, copy = start(server, "user", server.port, account={"two_way": True})
    sync(client)
    recover = server.throttle(rb"UID STORE", b"NO System busy!")
    for path in files(copy):
        path.rename(path.parent.parent / "cur" / (path.name.partition(":")[0] + ":2,F"))
    client.sync("mail")
    assert "System busy" in waiting(client).error.message
    assert (len(server.sent(b"UID STORE")), client.problems()) == (1, [])
    recover()
    sync(client)
    assert (len(server.sent(b"UID STORE")), client.problems()) == (2, [])


def head(uid):
    facts = uid, uid, len(body(uid)), DATE, literal(body(uid).removesuffix(b"Text\r\n"))
    return b"* %d FETCH (UID %d RFC822.SIZE %d INTERNALDATE %b BODY[HEADER]<0> %b)" % facts

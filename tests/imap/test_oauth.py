"""XOAUTH2, and what Microsoft's servers say."""

import base64
import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from desktopsync.auth.tokens import AccessToken, Tokens
from desktopsync.core.errors import (
    KeyringUnavailable,
    NeedsLogin,
    SyncError,
    Throttled,
    Transient,
    Unavailable,
)
from tests.imap.helpers import INBOX, download, entries, failure
from tests.imap.scripted import asked, bearer, body, whole
from tests.support import MemorySink, StepClock

EXPIRED = b"Session invalidated - AccessTokenExpired"


@pytest.fixture
def source(server, connect):
    server.offers += b" SASL-IR AUTH=XOAUTH2"
    server.on(rb"AUTHENTICATE", b"OK")
    tokens = (f"token{number}" for number in itertools.count(1))
    return connect(server, login="xoauth2", secret=lambda: next(tokens))


def logins(server):
    return [command.split()[-1] for command in server.sent(b"AUTHENTICATE XOAUTH2 ")]


def test_without_sasl_ir_the_token_waits_for_its_turn(server, source):
    server.offers = b"IMAP4rev1 AUTH=XOAUTH2"
    server.on(rb"AUTHENTICATE", b"+ ", b"OK")
    assert source.collections() == [INBOX]
    assert server.transcript[1:3] == [b"AUTHENTICATE XOAUTH2", bearer("token1")]


def test_every_connection_gets_a_current_token(server, source):
    holder = source.fetch(INBOX, entries(1, 2), MemorySink())
    next(holder)
    source.collections()
    assert logins(server) == [bearer("token1"), bearer("token2")]


def test_a_token_that_cannot_be_had_for_a_second_connection_is_not_a_crowded_server(
    server, source, connect
):
    locked, asked_before = KeyringUnavailable("The keyring is locked."), threading.Event()

    def secret():
        if asked_before.is_set():
            raise locked
        asked_before.set()
        return "token"

    source = connect(server, login="xoauth2", secret=secret)
    holder = source.fetch(INBOX, entries(1, 2), MemorySink())
    next(holder)
    with ThreadPoolExecutor(1) as lane:
        assert lane.submit(failure, source).result(20) is locked
    assert source.concurrency == 4


def test_a_refused_token_is_answered_named_and_not_shown(server, source):
    challenge = b"+ " + base64.b64encode(b'{"status":"401"}')
    server.on(rb"AUTHENTICATE", challenge, lambda command: [b"NO cannot do " + command])
    error = failure(source)
    assert (type(error), server.transcript[-1]) == (NeedsLogin, b"")
    assert 'refused the access token of user: "..."' in error.message
    assert "password" not in str(error)


def test_a_refused_token_is_refreshed_only_once(server, source, connect):
    clock, numbers = StepClock(), itertools.count(1)
    token = AccessToken(lambda: Tokens(f"token{next(numbers)}"), clock)
    server.on(rb"AUTHENTICATE", b"NO invalid")
    source = connect(server, login="xoauth2", secret=token, clock=clock)
    assert [type(failure(source)) for _ in range(2)] == [NeedsLogin] * 2
    assert logins(server) == [bearer("token1"), bearer("token2")]


def test_no_token_goes_to_a_server_without_xoauth2(server, source):
    server.offers = b"IMAP4rev1 AUTH=PLAIN"
    error = failure(source)
    assert (type(error), "XOAUTH2" in error.message) == (SyncError, True)
    assert server.transcript == [b"CAPABILITY"]


@pytest.mark.parametrize("command", [b"AUTHENTICATE", b"LIST"])
def test_authenticated_but_not_connected_is_no_sign_out(server, source, command):
    server.on(command, b"BAD User is authenticated but not connected")
    error = failure(source)
    assert (type(error), "IMAP is switched on" in error.remedy) == (Unavailable, True)
    server.on(command, b'* LIST () "/" INBOX', b"OK")
    assert (source.collections(), len(logins(server))) == ([INBOX], 2)


@pytest.mark.parametrize(
    ("host", "offers", "refusal"),
    [
        ("outlook.office365.com", b"", b"NO LOGIN failed"),
        ("127.0.0.1", b"", b"NO Basic authentication is disabled"),
        ("127.0.0.1", b" LOGINDISABLED AUTH=XOAUTH2", None),
    ],
)
def test_a_server_that_takes_no_passwords_points_to_oauth(
    server, connect, any_name_is_loopback, host, offers, refusal
):
    server.offers += offers
    server.on(rb"LOGIN", refusal)
    error = failure(connect(server, host=host))
    assert "accept" in error.message
    assert "desktopsync login NAME --client-id ID" in error.remedy
    assert ("OAuth" in error.remedy, "password" in error.remedy) == (True, False)


@pytest.mark.parametrize("command", [b"LOGIN", b"LIST"])
@pytest.mark.parametrize(("said_ms", "held_s"), [(92_500, 92.5), (10**15, 86_400)])
def test_a_suggested_back_off_is_kept(server, connect, command, said_ms, held_s):
    clock = StepClock()
    server.on(
        command, b"BAD Request is throttled. Suggested Backoff Time: %d milliseconds" % said_ms
    )
    source = connect(server, clock=clock)
    errors = [failure(source), failure(source)]
    assert [(type(e), e.until - clock.now()) for e in errors] == [(Throttled, held_s)] * 2
    assert len(server.sent(command)) == 1


@pytest.mark.parametrize("ending", [b"* BYE " + EXPIRED, b"NO " + EXPIRED])
def test_a_connection_that_expires_with_its_token_is_replaced_and_nothing_fails(
    server, source, ending
):
    server.on(rb"UID FETCH", lambda command: [*map(whole, asked(command)[:2]), ending])
    server.on(rb"UID FETCH 5 ", whole(5), b"OK")
    assert download(source, entries(5, 4, 3, 2, 1)) == {uid: body(uid) for uid in range(1, 6)}
    server.on(
        rb"LIST", lambda _: [ending if len(logins(server)) == 3 else b'* LIST () "/" INBOX'], b"OK"
    )
    assert source.collections() == [INBOX]
    assert logins(server) == [bearer(f"token{number}") for number in (1, 2, 3, 4)]


def test_a_server_that_expires_every_session_is_not_asked_for_ever(server, source):
    server.on(rb"UID FETCH", b"* BYE " + EXPIRED)
    with pytest.raises(Transient, match="AccessTokenExpired"):
        download(source, entries(1, 2))
    assert len(logins(server)) == 4

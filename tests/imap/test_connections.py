import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from desktopsync.core.errors import (
    BadInput,
    KeyringUnavailable,
    NeedsLogin,
    SyncError,
    Transient,
    Unavailable,
    Unreachable,
)
from tests.imap.helpers import INBOX, download, entries, failure, uids
from tests.imap.scripted import body, literal, make_certificate, whole
from tests.rig import mailrig, running_dovecot
from tests.support import FastClock, MemorySink, eventually


def test_a_wrong_password_names_the_remedy(dovecot, connect):
    error = failure(connect(dovecot, secret=lambda: "wrong-secret"))
    assert type(error) is NeedsLogin
    assert "app password" in error.remedy


def test_a_wrong_password_is_tried_once_and_never_shown(server, connect):
    server.on(rb'LOGIN "user" "hunter', lambda command: [b"BAD cannot do " + command])
    password = 'hunter"2'
    source = connect(server, secret=lambda: password)
    with ThreadPoolExecutor(4) as concurrency:
        errors = list(concurrency.map(failure, [source] * 8))
    assert {type(error) for error in errors} == {NeedsLogin}
    assert "hunter" not in str(errors[0])
    assert len(server.sent(b"LOGIN")) == 1
    password = "corrected"
    assert source.collections() == [INBOX]


@pytest.mark.parametrize(
    "refusal", [b"[UNAVAILABLE]", b"[LIMIT]", b"[INUSE]", b"Too many simultaneous connections"]
)
def test_a_busy_server_is_no_wrong_password(server, connect, refusal):
    server.on(rb"LOGIN", b"NO " + refusal)
    assert type(failure(connect(server))) is Unavailable


@pytest.mark.parametrize("password", ['quo"te\\{3}x', "pässwörd密码"])
def test_any_password_reaches_dovecot(connect, monkeypatch, password):
    monkeypatch.setattr(mailrig, "PASSWORD", password)
    with running_dovecot() as server:
        assert connect(server, secret=lambda: password).collections()[0].id == "INBOX"


def test_without_auth_plain_a_non_ascii_login_goes_as_literals(server, connect):
    connect(server, "é", secret=lambda: "密码").collections()
    expected = b"LOGIN %b %b" % (literal("é".encode()), literal("密码".encode()))
    assert server.sent(b"LOGIN") == [expected]


@pytest.mark.parametrize(("user", "password"), [("a\r\nc2 LOGOUT", "b"), ("a", "b\n"), ("a", "")])
def test_a_login_that_is_not_one_line_is_refused_unsent(server, connect, user, password):
    assert type(failure(connect(server, user, secret=lambda: password))) is BadInput
    assert server.transcript == []


def test_an_error_from_the_secret_passes_through(server, connect):
    locked = KeyringUnavailable("The keyring is locked.")

    def secret():
        raise locked

    assert failure(connect(server, secret=secret)) is locked


@pytest.mark.parametrize("security", ["tls", "starttls"])
@pytest.mark.parametrize(
    ("flaw", "account", "remedy"),
    [
        ({}, {"ca_file": None}, "CA file"),
        ({"days": -1}, {}, "clock"),
        ({"names": "DNS:other.example"}, {}, "server's name"),
    ],
)
def test_a_bad_certificate_gets_no_password(
    script, connect, tmp_path, security, flaw, account, remedy
):
    server = script(make_certificate(tmp_path, **flaw), tls=security == "tls")
    server.offers += b" STARTTLS"
    error = failure(connect(server, security=security, **account))
    assert (type(error), remedy in error.remedy) == (SyncError, True)
    assert not server.sent(b"LOGIN")


@pytest.mark.parametrize(
    "greeting",
    [
        b"* OK [CAPABILITY IMAP4rev1] hello\r\n",
        b"* OK [CAPABILITY IMAP4rev1 STARTTLS] hello\r\n",
        b"* PREAUTH [CAPABILITY IMAP4rev1 STARTTLS] hello\r\n",
    ],
)
def test_without_starttls_there_is_no_login(script, connect, greeting):
    server = script(tls=False)
    server.greeting = greeting
    server.on(rb"STARTTLS", b"NO")
    assert "security to TLS" in failure(connect(server, security="starttls")).remedy
    assert set(server.transcript) <= {b"CAPABILITY", b"STARTTLS"}


def test_what_was_said_before_starttls_is_forgotten(script, connect):
    server = script(tls=False)
    server.greeting = b"* OK [CAPABILITY IMAP4rev1 STARTTLS LOGINDISABLED] hello\r\n"
    server.on(rb"STARTTLS", b"OK [CAPABILITY IMAP4rev1 LOGINDISABLED] go\r\n* BYE in the clear")
    assert connect(server, security="starttls").collections() == [INBOX]


def test_the_wrong_kind_of_port_names_the_setting(dovecot, connect):
    for account, remedy in (
        ({"port": dovecot.imap}, "security to STARTTLS"),
        ({"security": "starttls", "limits": {"connect_timeout_s": 1}}, "security to TLS"),
        ({"port": dovecot.pop3s}, "server and port"),
    ):
        error = failure(connect(dovecot, **account))
        assert (type(error), remedy in error.remedy) == (BadInput, True)


def test_a_bad_ca_file_or_host_name_names_the_setting(server, connect, tmp_path, monkeypatch):
    (tmp_path / "text").write_text("no certificate")
    for name in ("text", "missing", ""):
        error = failure(connect(server, ca_file=str(tmp_path / name)))
        assert (type(error), "CA file" in error.remedy) == (BadInput, True)
    monkeypatch.setattr(socket, "getaddrinfo", lambda host, *_: host.encode("idna"))
    error = failure(connect(server, host="imap..example"))
    assert (type(error), "server's name" in error.remedy) == (BadInput, True)


def test_a_host_that_is_silent_closed_or_unknown_is_unreachable(server, connect, monkeypatch):
    def unknown(*_):
        raise socket.gaierror

    with socket.socket() as mute:
        mute.bind(("127.0.0.1", 0))
        options = {"port": mute.getsockname()[1], "limits": {"connect_timeout_s": 0.2}}
        errors = [failure(connect(server, **options))]
        mute.listen()
        errors += [failure(connect(server, security=s, **options)) for s in ("tls", "starttls")]
    monkeypatch.setattr(socket, "getaddrinfo", unknown)
    errors.append(failure(connect(server)))
    assert [type(error) for error in errors] == [Unreachable] * 4


def test_a_server_that_greets_with_goodbye_is_tried_again(server, connect):
    server.greeting = b"* BYE overloaded\r\n"
    error = failure(connect(server))
    assert (type(error), "overloaded" in error.message) == (Unavailable, True)


def test_lanes_work_at_once_and_their_connections_are_kept(server, connect):
    together, logins = threading.Barrier(4, timeout=20), threading.Barrier(3, timeout=20)

    def meet(barrier):
        barrier.wait()
        return []

    source = connect(server)
    source.collections()
    server.on(rb"LOGIN", lambda _: meet(logins), b"OK")
    server.on(rb"UID FETCH", lambda _: meet(together), whole(1), b"OK")
    with ThreadPoolExecutor(4) as concurrency:
        found = list(concurrency.map(lambda _: download(source, entries(1)), range(8)))
    assert found == [{1: body(1)}] * 8
    assert len(server.sent(b"LOGIN")) == 4


def test_lanes_share_the_connections_that_the_server_allows(condstore_dovecot, connect):
    user = condstore_dovecot.mailbox(3)
    source = connect(condstore_dovecot, user)
    wanted = source.changes(INBOX, None).entries
    holders = [source.fetch(INBOX, wanted, MemorySink()) for _ in range(2)]
    for holder in holders:
        next(holder)
    with ThreadPoolExecutor(2) as concurrency:
        waiting = [concurrency.submit(source.changes, INBOX, None) for _ in range(2)]
        eventually(lambda: source.concurrency == 2)
        assert [len(list(holder)) for holder in holders] == [2, 2]
        assert [uids(lane.result()) for lane in waiting] == [[1, 2, 3]] * 2


def test_rest_keeps_one_connection(server, connect):
    source = connect(server)
    for logins in (3, 5):
        holders = [source.fetch(INBOX, entries(1, 2), MemorySink()) for _ in range(3)]
        for holder in holders:
            next(holder)
        assert [len(list(holder)) for holder in holders] == [1, 1, 1]
        assert len(server.sent(b"LOGIN")) == logins
        source.rest()


def test_a_connection_that_died_idle_is_replaced_silently(server, connect):
    source = connect(server)
    source.collections()
    server.hang_up()
    assert download(source, entries(2, 1)) == {1: body(1), 2: body(2)}
    assert len(server.sent(b"LOGIN")) == 2


def test_a_connection_that_went_silent_during_sleep_is_replaced(server, connect):
    clock = FastClock()
    source = connect(server, clock=clock, limits={"connect_timeout_s": 10**6, "timeout_s": 10**6})
    source.collections()
    clock.advance(3600)
    server.on(rb"EXAMINE", lambda _: server.opened() if len(server.sent(b"LOGIN")) > 1 else [])
    assert uids(source.changes(INBOX, None)) == [1, 2, 3]


@pytest.mark.parametrize("stuck", [b"LOGIN", b"UID FETCH"])
def test_close_ends_a_call_that_waits_and_a_later_one_connects_again(server, connect, stuck):
    server.on(stuck, lambda _: [b"OK"] if len(server.sent(stuck)) > 1 else [])
    source = connect(server, limits={"timeout_s": 10**6})
    with ThreadPoolExecutor(1) as lane:
        call = lane.submit(download, source, entries(2, 1))
        eventually(lambda: server.sent(stuck))
        source.close()
        assert type(call.exception(20)) is Transient
    assert len(server.sent(b"LOGIN")) == 1
    assert source.collections() == [INBOX]


@pytest.mark.parametrize("typed", ["~/ca.pem", "ca.pem"])
def test_a_ca_file_may_be_named_from_the_home_folder(server, connect, monkeypatch, typed):
    monkeypatch.setenv("HOME", server.ca_file.removesuffix("/ca.pem"))
    assert [folder.id for folder in connect(server, ca_file=typed).collections()] == ["INBOX"]

"""Each check of a mail server can fail. Dovecot's lines are rewritten to make it so."""

import itertools
import re
import secrets
import time

import pytest

from desktopsync.connectors.imap.wire import Wire
from tests.imap.helpers import held
from tests.imap.scripted import make_certificate
from tests.pop3.scripted import ScriptedPop3, stuffed
from tests.probe.parts import MESSAGE, failed, probed, unchecked
from tests.rig.mailrig import HOST, PASSWORD
from tests.support import add_imap

DAY_S = 86_400
SIZES = itertools.count(100)


def fill(server, user, *, age_days=400, trash=True):
    with server.connect(user) as imap:
        if trash:
            imap.create(getattr(server, "prefix", "") + "Trash")
        for number in range(3):
            imap.append("INBOX", None, time.time() - age_days * DAY_S, MESSAGE % number)


@pytest.fixture
def user(client, dovecot):
    fill(dovecot, user := f"planted{secrets.token_hex(4)}")
    add_imap(client, "Planted", dovecot, user)
    return user


@pytest.fixture
def rewrite(monkeypatch):
    """Of what is sent, or of the lines that are heard. An empty line is passed over."""

    def install(side, pattern, instead):
        send, readline = Wire.send, Wire.readline
        change = lambda data: re.sub(pattern, instead, data)  # noqa: E731
        if side == "sent":
            monkeypatch.setattr(Wire, "send", lambda wire, data: send(wire, change(data)))
        else:
            monkeypatch.setattr(Wire, "readline", lambda wire: change(readline(wire)))

    return install


@pytest.mark.parametrize(
    ("check", "side", "pattern", "instead"),
    [
        ("extensions", "heard", rb" QRESYNC", b""),
        ("exists", "heard", rb"\* 2 FETCH \(UID 2\)", b"* OK"),
        ("uidnext", "heard", rb"\[UIDNEXT 4\]", b"[UIDNEXT 3]"),
        ("status", "heard", rb"\(MESSAGES 3", b"(MESSAGES 2"),
        ("modseq", "heard", rb"MODSEQ \(\d+\)", b"MODSEQ (0)"),
        ("size", "heard", rb"RFC822.SIZE ", b"RFC822.SIZE 1"),
        ("same-sizes", "heard", rb"RFC822.SIZE \d+", lambda _: b"RFC822.SIZE %d" % next(SIZES)),
        ("search", "heard", rb"\* SEARCH .*\d", b"* SEARCH"),
        ("download", "sent", rb"BODY.PEEK\[\]", b"ENVELOPE"),
        ("idle", "sent", rb" IDLE\r", b" WAIT\r"),
        ("push", "heard", rb"\* 4 EXISTS(?=\r)", None),
        ("date", "sent", rb'(APPEND .*) "[^"]*\+0000"', rb"\1"),
        ("unread", "sent", rb"(APPEND \S+) \(\)", rb"\1 (\\Seen)"),
        ("change-listed", "sent", rb"\+FLAGS", b"-FLAGS"),
        ("change-noticed", "heard", rb"(STATUS .*HIGHESTMODSEQ) \d+", rb"\1 1"),
        ("in-trash", "sent", rb'(UID MOVE \S+) "Trash"', rb'\1 "Other"'),
    ],
)
def test_an_imap_check_fails(
    client, dovecot, user, rewrite, monkeypatch, check, side, pattern, instead
):
    with dovecot.connect(user) as imap:
        imap.create("Other")
    if instead is None:
        monkeypatch.setattr(Wire, "speaks_within", lambda *_: False)
    else:
        rewrite(side, pattern, instead)
    writes = check in ("idle", "push", "date", "unread", "in-trash") or "change" in check
    report = probed(client, write=writes)
    assert check in failed(report)
    assert bool(report.left) is (check == "in-trash")
    assert len(held(dovecot, user)) == 3


def test_reading_sends_nothing_that_could_leave_a_mark(client, dovecot, user, rewrite):
    sent, before = [], held(dovecot, user)
    rewrite("sent", rb"(?m)^c\d+ (?:UID )?([A-Z]+)", lambda m: sent.append(m[1].decode()) or m[0])
    report = probed(client, write=False)
    assert failed(report) == {}
    assert set(unchecked(report).values()) == {"Writing was not asked for."}
    reading = "LOGIN ID ENABLE NAMESPACE LIST STATUS EXAMINE FETCH SEARCH UNSELECT COMPRESS NOOP"
    assert {"EXAMINE", "FETCH"} <= set(sent) <= set(reading.split())
    assert held(dovecot, user) == before


def test_a_window_of_thirty_days_is_noticed_and_no_trash_folder_is_made(client, dovecot):
    fill(dovecot, user := f"planted{secrets.token_hex(4)}", age_days=30, trash=False)
    add_imap(client, "Planted", dovecot, user)
    report = probed(client)
    assert list(failed(report)) == ["old-mail"]
    assert "no trash folder" in unchecked(report)["create"]
    with dovecot.connect(user) as imap:
        assert len(imap.list()[1]) == 1


def test_an_item_that_cannot_be_trashed_is_named(client, dovecot, user, rewrite):
    rewrite("sent", rb'(UID MOVE \S+) "Trash"', rb'\1 "Planted folder"')
    report = probed(client)
    assert "trash" in failed(report)
    ((left,), bodies) = report.left, [body for body, _ in held(dovecot, user).values()]
    assert f"Subject: {left.name}".encode() in bodies[-1]


def test_nothing_is_written_where_it_could_not_be_taken_out_again(client, mailutils):
    fill(mailutils, user := mailutils.new_user())
    add_imap(client, "Planted", mailutils, user)
    assert "MOVE or UIDPLUS" in unchecked(probed(client))["create"]
    assert len(held(mailutils, user)) == 3


def test_pop3_leaves_mail_unread_where_retr_would_not(client, courier):
    fill(courier, user := courier.new_user())
    options = {"host": HOST, "port": courier.pop3s, "ca_file": courier.ca_file}
    client.add_pop3("Planted", user=user, password=PASSWORD, **options)
    report = probed(client)
    assert failed(report) == unchecked(report) == {}
    assert not any("\\Seen" in flags for _, flags in held(courier, user).values())


@pytest.fixture
def pop3(client, tmp_path):
    server = ScriptedPop3(make_certificate(tmp_path))
    options = {"host": HOST, "port": server.port, "ca_file": server.ca_file}
    client.add_pop3("Planted", user="planted", password="planted", **options)
    yield server
    server.close()
    assert server.sent(b"RETR") == server.sent(b"DELE") == []


def test_pop3_without_top_or_pipelining_and_with_twins(client, pop3):
    pop3.mail = [(b"same", MESSAGE % 1)] * 2
    pop3.on(rb"TOP", b"-ERR planted may not")
    report = probed(client)
    assert failed(report).keys() == {"uidl", "pipelining", "top", "top-whole"}
    assert report.ok


def test_pop3_whose_top_is_cut_and_whose_uidls_change(client, pop3):
    def log_in(_):
        pop3.mail = [(uidl + b"x", message) for uidl, message in pop3.mail]
        yield b"+OK"

    pop3.on(rb"PASS", log_in)
    pop3.on(rb"TOP", b"+OK", stuffed(b"Subject: 1\r\n\r\n"))
    assert failed(report := probed(client)).keys() == {"same-ids", "pipelining", "top-whole"}
    assert not report.ok


def test_a_pause_between_pop3_logins_is_waited_out(client, pop3):
    pop3.offer(b"USER", b"UIDL", b"LOGIN-DELAY 10")
    assert unchecked(probed(client)) == {}


def test_pop3_without_uidl_fails_at_once(client, pop3):
    pop3.on(rb"UIDL", b"-ERR planted has none")
    report = probed(client)
    assert "no UIDL" in failed(report)["login"]
    assert len(unchecked(report)) == len(report.rows) - 1


def test_a_refused_login_is_tried_once_and_proves_nothing(client, pop3):
    pop3.on(rb"PASS", b"-ERR [AUTH] planted is unknown")
    pop3.transcript.clear()
    report = probed(client)
    assert (failed(report), report.stopped, report.ok) == ({}, ["pop3"], False)
    assert unchecked(report)["login"] == "… refused the login of …: …. (NeedsLogin)"
    assert len(pop3.sent(b"PASS")) == 1

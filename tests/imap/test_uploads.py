"""Uploads arrive once and are read back, in two-way sync and restore, on a Dovecot made faulty."""

import os
from contextlib import suppress

import pytest

from desktopsync.connectors.imap import uploads
from desktopsync.connectors.imap.link import Link, Literal
from desktopsync.connectors.imap.settings import ImapAccount
from desktopsync.connectors.imap.source import ImapSource
from desktopsync.core.change import Unconfirmed
from desktopsync.core.errors import Transient
from desktopsync.core.status import Errand
from desktopsync.jobs.kinds import job_for
from desktopsync.sync.results import Done, ItemsDue
from desktopsync.sync.sync_pass import SyncPass
from tests.engine.solo import Solo
from tests.imap.helpers import INBOX, append, pages
from tests.imap.scripted import DATE
from tests.imap.test_writes import creates, letter, push, refused, texts
from tests.restore.parts import ARRIVED, nobody, write_mail
from tests.rig.mailrig import HOST
from tests.support import make_meter

MAIL = letter(b"a", b"One line\r\nAnd another")
CUT = MAIL[:-8]


class Killed(BaseException):
    pass


@pytest.fixture
def faults(monkeypatch):
    """Each takes one APPEND's message, and gives what is stored: None for nothing, with an OK."""
    faults, upload = [], Link.upload

    def faulty(link, literals):
        if not faults:
            return upload(link, literals)
        (literal,) = literals
        if (data := faults.pop(0)(link, b"".join(literal.chunks))) is None:
            return link.send([b"NOOP"])[0]
        return upload(link, [Literal(literal.before, len(data), [data])])

    monkeypatch.setattr(Link, "upload", faulty)
    return faults


def lose(link, data):
    return None


def truncate(link, data):
    return CUT


def cut_line(link, data):
    raise link.wire.fail("closed the connection")


def kill(link, data):
    link.wire.sever()
    raise Killed


class Sending:
    """One message on its way. Every slice is that of a new process."""

    def __init__(self, how, top, source):
        self.solo, self.how, self._runs = Solo(top / "copy", source), how, 0
        self.solo.two_way().sync()
        self._home = self.solo.root if how == "two-way" else top / "gone"
        write_mail(self._home, "INBOX", "a", data=MAIL)
        (self.file,) = self._home.glob("Mail/INBOX/cur/*")
        if how == "two-way":
            self.file = self.file.rename(self.file.with_name(f"{ARRIVED}.program:2,"))
        os.utime(self.file, (ARRIVED + 10**8,) * 2)  # as `cp -r` leaves it

    def slice(self):
        work = SyncPass("imap")
        work.refresh(retry=True)
        if self.how == "restore":
            work = job_for(f"run{self._runs}", "imap", Errand("restore", origin=str(self._home)))
        result = work.run_slice(self.solo.folder, self.solo.service, self.solo)
        if isinstance(result, ItemsDue):
            self.solo.clock.advance(result.when - self.solo.clock.now())
        return result

    def finish(self):
        """The faults that it reports."""
        done = next(r for r in (self.slice() for _ in range(40)) if isinstance(r, Done))
        self._runs += 1
        if self.how == "two-way":
            return [cause for *_, cause in self.solo.problems]
        return [found.detail for found in done.report.findings if found.label == "refused"]


@pytest.fixture
def user():
    return nobody()


@pytest.fixture(params=["two-way", "restore"])
def sending(request, dovecot, connect, user, tmp_path):
    return Sending(request.param, tmp_path, connect(dovecot, user))


def test_the_arrival_time_comes_from_the_name(sending):
    assert sending.finish() == []
    source = sending.solo.service
    assert [head.arrived_at for head in source.heads(INBOX, pages(source)[0].entries)] == [ARRIVED]


@pytest.mark.parametrize("fault", [cut_line, kill])
@pytest.mark.parametrize("arrives", [True, False])
def test_an_upload_that_may_be_under_way_is_waited_for(
    sending, dovecot, user, faults, fault, arrives
):
    faults.append(fault)
    with suppress(Killed, Transient):
        sending.slice()
    sending.solo.clock.advance(600)  # the wait begins with the first look
    for _ in range(4):
        assert isinstance(sending.slice(), ItemsDue)
    assert (texts(dovecot, user), sending.file.exists()) == ([], True)
    if arrives:
        append(dovecot, user, MAIL)
    assert (sending.finish(), texts(dovecot, user)) == ([], [MAIL])


def test_an_upload_that_is_lost_once_is_sent_again(sending, dovecot, user, faults):
    faults.append(lose)
    assert (sending.finish(), texts(dovecot, user)) == ([], [MAIL])


def test_a_server_that_loses_every_upload_is_reported(sending, faults):
    faults += [lose] * 3
    (fault,) = sending.finish()
    assert ("does not have it" in fault, len(faults), sending.file.exists()) == (True, 1, True)


def test_a_truncated_upload_never_passes_for_the_message(sending, dovecot, user, faults):
    faults.append(truncate)
    (fault,) = sending.finish()
    assert ("did not store all" in fault, sending.file.read_bytes()) == (True, MAIL)
    assert (sending.finish(), texts(dovecot, user)) == ([], [CUT, MAIL])


def test_a_server_that_always_truncates_is_not_filled_up(dovecot, connect, user, faults):
    faults += [truncate] * 4
    source = connect(dovecot, user)
    for _ in range(4):
        assert refused(*push(source, creates(MAIL, again=True)), "did not store all")
    assert texts(dovecot, user) == [CUT, CUT]


@pytest.mark.parametrize("named", [b"1", b"99"])
@pytest.mark.parametrize("stored", [True, False])
def test_the_uid_that_a_server_names_is_not_believed(
    dovecot, connect, user, faults, monkeypatch, named, stored
):
    append(dovecot, user, letter(b"other"))
    monkeypatch.setattr(uploads, "_appended", lambda *_: [int(named)])
    faults += [] if stored else [lose]
    (receipt,) = push(connect(dovecot, user), creates(MAIL))
    assert receipt.made.endswith("-2") if stored else isinstance(receipt.error, Unconfirmed)


@pytest.mark.parametrize(
    ("sent", "stored"),
    [
        (MAIL, b"X-Scanned: yes\r\n" + MAIL),
        (MAIL, b"Content-Transfer-Encoding: base64\r\n" + letter(b"a", b"T25l")),
        (b"To: x\r\n\r\nFrom me\r\n", b"Message-ID: <given@x>\r\nTo: x\r\n\r\n>From me\r\n"),
    ],
)
def test_a_message_that_the_server_rewrites_counts_as_sent(
    dovecot, connect, user, faults, monkeypatch, sent, stored
):
    faults.append(lambda *_: stored)
    monkeypatch.setattr(uploads, "date_time", lambda _: DATE.replace(b"1996", b"2020"))
    (receipt,) = push(connect(dovecot, user), creates(sent))
    assert receipt.made.endswith("-1")


def test_a_batch_is_read_back_with_one_command(dovecot, connect, user, tap):
    push(connect(dovecot, user), creates(*(letter(b"%d" % number) for number in range(50))))
    assert len(tap.commands(b"APPEND|SELECT|EXAMINE|UID")) == 4


def test_a_large_restore_into_gmail_is_said_to_take_days():
    account = ImapAccount(user="user", host=HOST)
    gmail, other = (ImapSource(account, str, make_meter(kind)) for kind in ("gmail_imap", "imap"))
    assert "16 days" in gmail.upload_forecast([10**9] * 8)
    assert (gmail.upload_forecast([10**6]), other.upload_forecast([10**10])) == ("", "")

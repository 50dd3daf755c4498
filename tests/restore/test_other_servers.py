"""Uploads to real servers that alter or lose them, in a restore and in two-way sync."""

import os

import pytest

from desktopsync.connectors.imap.source import ImapSource
from desktopsync.core.change import ALTERED
from desktopsync.jobs.restoring.restorer import CHANGED, THERE
from tests.imap.helpers import append, files, held
from tests.imap.test_writes import creates, push, texts
from tests.restore.parts import ARRIVED, message, named, write_mail

SOUND = message("sound")
EIGHT_BIT = [
    "From: a@example.net\r\nSubject: 你好\r\n\r\nText\r\n".encode(),
    "From: a@example.net\r\nSubject: 再见\r\n\r\nText\r\n".encode(),
    "From: Zoë <z@example.net>\r\nMessage-ID: <1@example.net>\r\n\r\nText\r\n".encode("latin-1"),
    "Message-ID: <2é@example.net>\r\n\r\nText\r\n".encode(),
    "Subject: Plain\r\nX-Note: 备注\r\n\r\nText\r\n".encode(),
]


def as_cyrus_has_it(data):
    return bytes(byte if byte < 128 else ord("X") for byte in data)


ON_CYRUS = sorted(map(as_cyrus_has_it, [SOUND, *EIGHT_BIT]))


def old_copy(root, mail):
    for number, data in enumerate(mail):
        write_mail(root, "INBOX", f"m{number}", data=data)
    return root


def add_files(copy, mail):
    for number, data in enumerate(mail):
        (path := copy / f"Mail/INBOX/cur/{ARRIVED}.program{number}:2,").write_bytes(data)
        os.utime(path, (ARRIVED, ARRIVED))


def test_a_restore_names_what_cyrus_alters_and_never_sends_it_again(cyrus, computer, tmp_path):
    user, first, second = cyrus.new_user(), computer(), computer("two")
    old = old_copy(tmp_path / "old", [SOUND, *EIGHT_BIT])
    first.add_imap("new", cyrus, user)
    report = first.restore(old)
    assert report.counts == {"new": 6, CHANGED: 5}
    assert set(named(report, CHANGED).values()) == {ALTERED}
    assert any("你好" in finding.title for finding in report.findings)
    second.add_imap("new", cyrus, user)
    for again in first, second:
        assert again.restore(old).counts == {THERE: 6}
    assert texts(cyrus, user) == ON_CYRUS


@pytest.mark.parametrize("subject", [b"Box", b"BoX?"])
def test_a_message_that_only_looks_altered_is_still_sent(cyrus, computer, tmp_path, subject):
    user, here = cyrus.new_user(), computer()
    here.add_imap("new", cyrus, user)
    mail = [b"Subject: %b\r\n\r\nText\r\n" % each for each in (b"Bo", subject)]
    for number, data in enumerate(mail):
        assert here.restore(old_copy(tmp_path / f"old{number}", [data])).counts == {"new": 1}
    assert texts(cyrus, user) == sorted(mail)


def test_an_altered_upload_is_found_after_a_lost_reply(cyrus, connect):
    source = connect(cyrus, user := cyrus.new_user())
    push(source, creates(SOUND, *EIGHT_BIT))
    receipts = push(source, creates(SOUND, *EIGHT_BIT, again=True))
    assert [(each.found, each.altered) for each in receipts] == [(True, False), *[(True, True)] * 5]
    assert texts(cyrus, user) == ON_CYRUS


def test_two_way_sync_reports_what_cyrus_alters_and_keeps_the_original(cyrus, computer):
    user, here = cyrus.new_user(), computer()
    copy = here.add_imap("mine", cyrus, user, two_way=True)
    here.sync("mine")
    add_files(copy, [SOUND, *EIGHT_BIT])
    here.sync("mine")
    assert [problem.cause for problem in here.client.problems()] == [ALTERED] * 5
    for problem in here.client.problems():
        here.client.dismiss(problem.id)
    for path in files(copy / "Mail"):
        path.rename(f"{path}F")
    here.sync("mine")
    assert here.reports(here.client.verify("mine"))["imap"].counts == {"intact": 6}
    assert [problem.dismissed for problem in here.client.problems()] == [True] * 5
    assert sorted(held(cyrus, user).values()) == [(data, {"\\Flagged"}) for data in ON_CYRUS]
    assert sorted(path.read_bytes() for path in files(copy)) == sorted([SOUND, *EIGHT_BIT])


@pytest.mark.parametrize("how", ["restore", "two-way"])
def test_every_upload_to_mailutils_is_there_once(mailutils, computer, tmp_path, monkeypatch, how):
    monkeypatch.setattr(ImapSource, "push_size", lambda *_: 4)  # for several connections
    user, here = mailutils.new_user(), computer()
    append(mailutils, user, SOUND)
    mail = [message(f"new{number}") for number in range(40)]
    copy = here.add_imap("new", mailutils, user, two_way=how == "two-way")
    here.sync("new")
    if how == "restore":
        old = old_copy(tmp_path / "old", mail)
        assert [here.restore(old).counts for _ in range(2)] == [{"new": 40}, {THERE: 40}]
    else:
        add_files(copy, mail)
        here.sync("new")
    here.sync("new")
    assert here.client.problems() == []
    subjects = sorted(data.split(b"Subject: ")[1].split()[0] for data in texts(mailutils, user))
    assert subjects == sorted([b"sound", *(b"new%d" % number for number in range(40))])
    assert (len(files(copy / "Mail")), (copy / "Removed").exists()) == (41, False)

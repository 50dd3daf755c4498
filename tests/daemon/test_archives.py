"""Accounts with no server. The copies that are opened are those of the released program."""

import json
import os
import shutil
import tarfile
from pathlib import Path

import pytest

from desktopsync.auth.vault import MemoryVault
from desktopsync.core.errors import BadInput
from desktopsync.core.status import AccountState
from desktopsync.daemon.host import Host
from desktopsync.ipc.client import Client
from desktopsync.ipc.two_way import TwoWay
from tests.released.make import ADDRESS, ARCHIVE
from tests.released.test_profile import FOUND_IN, completed, contents, services  # noqa: F401
from tests.rig import dovecot, mailrig  # noqa: F401
from tests.support import eventually

ITEMS = {"google": 5, "mail": 3, "yuque": 1}
MBOX = b"From a Mon Jan  1 00:00:00 2001\nX-Gmail-Labels: Inbox,Soup\nSubject: Leeks\n\nText\n"


@pytest.fixture
def copies(tmp_path):
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(tmp_path / "disk", filter="tar")
    (tmp_path / "old.mbox").write_bytes(MBOX)
    return tmp_path / "disk/DesktopSync"


@pytest.fixture
def client(profile):
    with Host(profile, vault=MemoryVault()):
        yield Client(profile)


def stamps(root):
    return {path: path.stat().st_ctime_ns for path in root.rglob("*")}


def verified(client, name):
    reports = [task.report for task in completed(client, client.verify(name))]
    assert not any(report.faults for report in reports)
    return [report.counts for report in reports]


def lose(copies, what):
    for private in copies.glob("*/.desktopsync"):
        if what == "state":
            for file in private.glob("*.db*"):
                file.unlink()
        elif what == "marker too":
            shutil.rmtree(private)


@pytest.mark.parametrize("lost", ["nothing", "state", "marker too"])
@pytest.mark.parametrize("read_only", [False, True])
def test_a_copy_opens_as_it_is(client, copies, tmp_path, monkeypatch, lost, read_only):
    lose(copies, lost)
    before, times = contents(copies), stamps(copies)
    markers = {path: path.read_bytes() for path in copies.glob("*/.desktopsync/account.json")}
    if read_only:
        monkeypatch.setattr(os, "access", lambda path, mode: not Path(path).is_relative_to(copies))
    found = client.look_at_copy(copies / "google")
    assert (found.address, found.read_only) == ("" if lost == "marker too" else ADDRESS, read_only)

    for name, items in ITEMS.items():
        account = client.add_archive(name, copies / name)
        assert (account.status, account.items) == (AccountState.ARCHIVE, items)
        counted = sum(sum(counts.values()) for counts in verified(client, name))
        assert counted >= items
    client.index()
    for word, directory in FOUND_IN.items():
        (hit,) = client.search(word).hits
        assert Path(hit.path).is_relative_to(copies / directory)
        assert client.show(hit.path).title
    assert not any(check.fault for check in client.check_up())
    assert client.only_copies("mail") == 4
    assert before.items() <= contents(copies).items()

    if read_only:
        with pytest.raises(BadInput, match="read-only"):
            client.import_from("mail", tmp_path / "old.mbox")
        assert stamps(copies) == times
    else:
        (task,) = completed(client, [client.import_from("mail", tmp_path / "old.mbox")])
        assert task.report.counts == {"imported": 1}
        assert not (copies / "mail/Mail/Inbox").exists()
    assert {p: p.read_bytes() for p in copies.glob("*/.desktopsync/account.json")} == markers


@pytest.mark.parametrize("lost", ["nothing", "state", "marker too"])
def test_damage_is_found_and_a_file_with_no_record_is_not_called_intact(client, copies, lost):
    lose(copies, lost)
    [message] = mailrig.messages(copies / "google/Mail/Inbox")
    message.write_bytes(message.read_bytes()[::-1])
    client.add_archive("old", copies / "google")
    reports = {task.service: task.report for task in completed(client, client.verify())}
    assert (reports["gmail"].faults, message.exists()) == (1, True)
    label = "intact" if lost == "nothing" else "with no record to check against"
    assert reports["drive"].counts == {label: 1}


def test_a_copy_that_is_in_use_or_a_part_of_one_is_refused(client, copies, tmp_path):
    with pytest.raises(BadInput, match="only a part"):
        client.add_archive("part", copies / "mail/Mail")
    client.add_archive("old", copies / "mail")
    (tmp_path / "link").symlink_to(copies / "mail")
    with pytest.raises(BadInput, match="the copy of the account old"):
        client.add_archive("again", tmp_path / "link")
    (tmp_path / "Takeout/Drive").mkdir(parents=True)
    assert client.look_at_copy(tmp_path / "Takeout") is None
    with pytest.raises(BadInput, match="no copy"):
        client.add_archive("takeout", tmp_path / "Takeout")


@pytest.mark.parametrize("lost", ["nothing", "marker too"])
def test_an_opened_copy_is_erased(client, copies, lost):
    lose(copies, lost)
    client.add_archive("old", copies / "mail")
    assert client.remove("old", erase=True).count == 0
    assert not (copies / "mail").exists()


def test_an_archive_is_restored_from_with_its_labels_but_not_into(
    services,  # noqa: F811
    profile,
    tmp_path,
):
    google = services[0]
    (tmp_path / "old.mbox").write_bytes(MBOX)
    with Host(profile, vault=MemoryVault()):
        client = Client(profile)
        client.set_auto_sync(False)
        client.cancel()
        client.resume()
        client.add_archive("old")
        completed(client, client.import_all("old", [tmp_path / "old.mbox"]))
        assert verified(client, "old") == [{"intact": 1}]
        with pytest.raises(BadInput, match="is an archive"):
            client.restore("mail", "old")
        file = google.write_client_file(tmp_path / "client.json")
        for begin in (
            lambda: client.begin_login_google("google", client_secrets=file),
            lambda: client.begin_allow_restore("google"),
        ):
            google.approve((sign_in := begin()).url, ADDRESS)
            client.finish_sign_in(sign_in)
        completed(client, client.restore("old", "google"))
        completed(client, client.sync("google"))
        root = tmp_path / "DesktopSync/google/Mail"
        assert [b"Leeks" in m.read_bytes() for m in mailrig.messages(root / "Inbox")].count(
            True
        ) == 1
        lines = map(json.loads, (root / "labels.jsonl").read_text().splitlines())
        assert any("Soup" in line["labels"] for line in lines)


def test_a_closed_account_forgets_its_login_and_comes_back_whole(services, profile, tmp_path):  # noqa: F811
    google, yuque, token = services
    vault, copies = MemoryVault(), tmp_path / "DesktopSync"
    with Host(profile, vault=vault):
        client = Client(profile)
        client.set_auto_sync(False)
        client.finish_sign_in(client.begin_login_yuque("yuque"), token)
        client.set_two_way("yuque", TwoWay(("yuque",)))
        client.resume()
        client.sync("google")
        eventually(lambda: next(a for a in client.accounts() if a.name == "google").error)
        client.set_auto_sync(False)
        id, before = client.account_settings("yuque").id, contents(copies)
        assert vault.get(id)

        for name in ITEMS:
            closed = client.close_account(name)
            assert (closed.status, closed.error, closed.two_way) == (AccountState.ARCHIVE, None, ())
            assert closed.only_copies >= closed.items == ITEMS[name]
        assert vault.get(id) is None
        calls = len(yuque.calls)
        client.set_auto_sync(True)
        assert (client.sync(), client.queue()) == ([], [])
        for refused in client.sync, client.preview, client.folders:
            with pytest.raises(BadInput, match="is an archive"):
                refused("yuque")
        assert verified(client, "yuque") == [{"intact": 2}]
        assert not any(check.fault for check in client.check_up())
        assert len(yuque.calls) == calls

        file = google.write_client_file(tmp_path / "client.json")
        sign_in = client.begin_login_google("google", client_secrets=file)
        google.approve(sign_in.url, ADDRESS)
        client.finish_sign_in(sign_in)
        client.finish_sign_in(client.begin_login_yuque("yuque"), token)
        client.finish_sign_in(client.begin_login_mail("mail"))
        assert not any(account.archive for account in client.accounts())
        assert not any(task.downloaded_bytes for task in completed(client, client.sync()))
        kept = {path: content for path, content in before.items() if "Records" not in path.parts}
        assert kept.items() <= contents(copies).items()


@pytest.fixture
def add_live(client, dovecot, tmp_path):  # noqa: F811
    """Adds one mailbox of one message, always with the same folder, and syncs it."""
    server = {"host": mailrig.HOST, "port": dovecot.imaps, "ca_file": dovecot.ca_file}
    login = {"user": dovecot.mailbox(1), "password": mailrig.PASSWORD}
    client.set_auto_sync(False)

    def add(**options):
        client.add_imap("live", folder=tmp_path / "copy", **server, **login, **options)
        return completed(client, client.sync("live"))[0]

    return add


def test_an_import_keeps_unsent_work_and_the_copy_syncs_again(client, add_live, copies, tmp_path):
    add_live(two_way=True)
    client.remove("live")
    inbox = tmp_path / "copy/Mail/INBOX"
    [message] = mailrig.messages(inbox)
    flagged = message.rename(inbox / "cur" / f"{message.name.partition(':')[0]}:2,FRS")
    (draft := inbox / "new/draft").write_text("Subject: Mine\n\nText\n")
    client.add_archive("old", tmp_path / "copy")
    completed(client, client.import_all("old", [tmp_path / "old.mbox"]))
    client.remove("old")
    assert add_live().downloaded_bytes == 0
    assert {flagged, draft} < set(mailrig.messages(inbox))


def test_one_run_accepts_the_losses_of_a_two_way_copy(client, add_live, copies, tmp_path):
    add_live(two_way=True)
    completed(client, client.import_all("live", [tmp_path / "old.mbox"]))
    client.remove("live")
    next(m for m in mailrig.messages(tmp_path / "copy") if b"Leeks" in m.read_bytes()).unlink()
    client.add_archive("old", tmp_path / "copy")
    lost = [
        completed(client, client.verify("old", accept_losses=accept))[0].report.lost
        for accept in (False, True, False)
    ]
    assert lost == [1, 0, 0]


def test_a_read_only_archive_is_restored_into_imap(client, add_live, tmp_path, monkeypatch):
    takeout = MBOX.replace(b"From a ", b"From 1600000000000000001@xxx ")
    (mbox := tmp_path / "old.mbox").write_bytes(takeout.replace(b"Inbox,", b"Archived,"))
    client.add_archive("old", root := tmp_path / "old")
    completed(client, client.import_all("old", [mbox]))
    add_live()
    monkeypatch.setattr(os, "access", lambda path, mode: not Path(path).is_relative_to(root))
    times = stamps(root)
    completed(client, client.restore("old", "live"))
    completed(client, client.sync("live"))
    [message] = mailrig.messages(tmp_path / "copy/Mail/Soup")
    assert b"Leeks" in message.read_bytes()
    assert stamps(root) == times


def test_verify_leaves_the_unsent_changes_of_a_two_way_copy(client, add_live, tmp_path):
    root = tmp_path / "copy"
    add_live(two_way=True)
    client.remove("live")
    before = contents(root), (root / ".desktopsync/imap.db").read_bytes()
    client.add_archive("old", root)
    assert verified(client, "old") == [{"intact": 1}]
    assert (contents(root), (root / ".desktopsync/imap.db").read_bytes()) == before


@pytest.mark.parametrize("lost", ["nothing", "marker too"])
def test_an_archive_is_moved(client, copies, tmp_path, lost):
    lose(copies, lost)
    client.add_archive("old", copies / "mail")
    assert client.move("old", tmp_path / "moved").count == 0
    assert verified(client, "old") == [{"intact": 3}]


def test_the_schedule_verifies_an_archive_and_never_syncs_it(client, copies):
    client.put_setting(("sync", "interval_s"), 1)
    client.put_setting(("sync", "verify_interval_s"), 0.01)
    client.add_archive("old", copies / "mail")
    eventually(lambda: client.accounts()[0].verified)
    assert all(task.errand.background for task in client.history())
    assert client.accounts()[0].next_sync_at is None

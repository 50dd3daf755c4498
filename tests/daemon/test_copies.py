"""A move, an erase, a new host name and a lost profile, through the whole engine."""

import contextlib
import os
import shutil
from pathlib import Path

import pytest

from desktopsync.auth.vault import MemoryVault
from desktopsync.core.errors import BadInput, SyncError
from desktopsync.daemon.accounts import removal
from desktopsync.daemon.host import Host
from desktopsync.demo.yuque import YuqueSimulator
from desktopsync.ipc.client import Client
from desktopsync.jobs.move import CopyMover
from desktopsync.mirror import places
from tests.exfat import exfat  # noqa: F401
from tests.restore.parts import nobody
from tests.rig import mailrig
from tests.support import add_imap, eventually, finished


@pytest.fixture
def restart(profile):
    """Gives the client of a new engine, after calling `meanwhile` with none running."""
    with contextlib.ExitStack() as stack:

        def restart(meanwhile=profile.create):
            stack.close()
            meanwhile()
            stack.enter_context(Host(profile, vault=MemoryVault(), scheduling=False))
            return Client(profile)

        yield restart


def sync(client):
    return finished(client, client.sync("work"))


def edit(profile, old, new):
    profile.config_file.write_text(profile.config_file.read_text().replace(old, new))


def messages(root):
    return sorted(path.read_bytes() for path in mailrig.messages(root))


def test_a_moved_copy_is_searched_and_synced_where_it_is(restart, dovecot, exfat, tmp_path):  # noqa: F811
    client, user = restart(), dovecot.mailbox(12)
    old = Path(add_imap(client, "work", dovecot, user).folder)
    sync(client)
    client.index()
    add_imap(client, "other", dovecot, user, folder=tmp_path / "other")
    with pytest.raises(BadInput, match="share the folder"):
        client.move("work", tmp_path / "other/inside")
    assert client.move("work", exfat / "new").count == 0
    assert (client.accounts()[0].folder, old.exists()) == (str(exfat / "new"), False)
    assert client.move("work", exfat / "new").folder == ""
    assert client.search("account:work").indexing
    client.index()
    assert [Path(hit.path).is_file() for hit in client.search("account:work").hits] == [True] * 12
    assert (sync(client).error, client.history()[0].downloaded_bytes) == (None, 0)


@pytest.mark.parametrize("step", ["erase", "erase_marker"])
def test_an_erase_that_failed_is_finished_and_leaves_no_text(
    restart, dovecot, profile, monkeypatch, step
):
    client = restart()
    root = Path(add_imap(client, "work", dovecot, dovecot.mailbox(5)).folder)
    add_imap(client, "other", dovecot, nobody())
    sync(client)
    client.index()
    subject = client.search("account:work").hits[0].title.encode()
    do = getattr(removal.erasing, step)

    def fail(folder):
        do(folder)
        raise OSError

    with monkeypatch.context() as patch:
        patch.setattr(removal.erasing, step, fail)
        with pytest.raises(SyncError):
            client.remove("work", erase=True)
    client = restart()
    assert (client.remove("work", erase=True).count, root.exists()) == (0, False)
    assert client.history() == []
    kept = [path for path in profile.data_dir.rglob("*") if path.is_file()]
    assert [path for path in kept if subject in path.read_bytes()] == []


@pytest.mark.parametrize("step", ["_adapt", "clear_old"])
@pytest.mark.parametrize("away", [False, True])
def test_an_erase_takes_or_names_what_an_unfinished_move_left(
    restart, dovecot, tmp_path, monkeypatch, step, away
):
    client = restart()
    add_imap(client, "work", dovecot, dovecot.mailbox(3), folder=tmp_path / "old")
    sync(client)
    with monkeypatch.context() as patch:
        patch.setattr(CopyMover, step, lambda _: os.rmdir(tmp_path))
        with pytest.raises(SyncError):
            client.move("work", tmp_path / "new")
    other = tmp_path / ("new" if step == "_adapt" else "old")
    assert len(messages(other)) == 3
    if away:
        other.rename(tmp_path / "away")
    assert client.remove("work", erase=True).paths == [str(other)] * away
    assert not [*tmp_path.glob("old"), *tmp_path.glob("new")]


@pytest.mark.parametrize("kind", ["imap", "pop3", "yuque"])
@pytest.mark.parametrize("how", ["edit", "login"])
def test_a_new_host_name_takes_one_yes_and_no_download(restart, dovecot, profile, kind, how):
    client = restart()
    with contextlib.ExitStack() as stack:
        if kind == "yuque":
            yuque = stack.enter_context(YuqueSimulator())
            command = f"echo {yuque.add_user('me')}"
            yuque.add_book("me", "Notes").add_doc("Page", "Text\n")
            client.add_yuque("work", host=yuque.url, token_command=command)
            old, new, begin = yuque.url, yuque.url.replace("127.0.0.1", "localhost"), "yuque"
        else:
            getattr(client, f"add_{kind}")(
                "work",
                user=dovecot.mailbox(4),
                host="localhost",
                port=getattr(dovecot, f"{kind}s"),
                ca_file=dovecot.ca_file,
                password_command=f"echo {mailrig.PASSWORD}",
            )
            old, new, begin = "localhost", "127.0.0.1", "mail"
        assert sync(client).downloaded_bytes
        if how == "login":
            client.finish_sign_in(getattr(client, f"begin_login_{begin}")("work", host=new))
        else:
            edit(profile, old, new)
            assert sync(client).error.kind == "HostChanged"
            client.accept_host("work")
        assert client.account_settings("work").host == new
        state = Path(client.accounts()[0].folder, f".desktopsync/{kind}.db")
        for _ in range(1 if kind == "yuque" else 2):  # mail is known by its names alone, too
            task = sync(client)
            assert (task.error, task.downloaded_bytes) == (None, 0)
            client = restart(state.unlink)


def test_another_server_accepted_by_mistake_loses_nothing(restart, dovecot, profile):
    client, user, other = restart(), dovecot.mailbox(6), nobody()
    root = Path(add_imap(client, "work", dovecot, user, two_way=True, send_deletions=True).folder)
    sync(client)
    before = messages(root)
    with dovecot.connect(other) as imap:
        imap.append("INBOX", "", None, stranger := b"Subject: other\r\n\r\nText\r\n")
    # The marker says that the copy is this user's, from elsewhere.
    edit(profile, user, other)
    marker = root / ".desktopsync/account.json"
    marker.write_text(marker.read_text().replace("}", f',"renamed_to":"{other} at old"}}'))
    client.accept_host("work")
    assert sync(client).error is None
    assert messages(root) == sorted([*before, stranger])
    assert len(messages(mailrig.maildir(dovecot.root, other))) == 1


def test_another_user_is_never_accepted(restart, dovecot, profile):
    client, user = restart(), dovecot.mailbox(1)
    add_imap(client, "work", dovecot, user)
    edit(profile, user, dovecot.mailbox(1))
    for answer in client.accept_host, client.start_over:
        with pytest.raises(SyncError, match="a folder of its own"):
            answer("work")


@pytest.mark.parametrize("typed", [False, True])
def test_a_lost_journal_starts_no_copy_under_a_mount_point(
    restart, dovecot, profile, tmp_path, typed
):
    client, mount, user = restart(), tmp_path / "usb", dovecot.mailbox(3)
    add_imap(client, "work", dovecot, user, folder=mount / "work")
    if typed:
        edit(profile, f"id: {client.account_settings('work').id}", "")
        edit(profile, f"id: '{client.account_settings('work').id}'", "")
        shutil.rmtree(mount)
        client = restart((profile.config_dir / "copies.json").unlink)
    assert sync(client).done == 3

    def lose():
        for path in [*profile.data_dir.glob("journal.db*")]:
            path.unlink()
        if not typed:
            (profile.config_dir / "copies.json").unlink()
        mount.rename(tmp_path / "away")
        mount.mkdir()

    client = restart(lose)
    client.sync("work")
    assert eventually(lambda: client.accounts()[0].error).kind == "NotConnected"
    assert not [*mount.iterdir()]
    (tmp_path / "away").rename(mount)
    assert (sync(client).error, client.history()[0].downloaded_bytes) == (None, 0)


def test_an_account_is_not_added_while_its_disk_is_away(restart, dovecot, tmp_path, monkeypatch):
    client, mount, user = restart(), tmp_path / "usb", nobody()
    add_imap(client, "work", dovecot, user, folder=mount / "work")
    client.remove("work")
    mount.rename(tmp_path / "away")
    mount.mkdir()
    (fstab := tmp_path / "fstab").write_text(
        f"# disks\nUUID=1 {tmp_path}/my\\040disk exfat nofail\n"
    )
    monkeypatch.setattr(places, "_FSTAB", fstab)
    for folder in mount / "work", tmp_path / "my disk/copies/work":
        with pytest.raises(BadInput, match="does not seem to be connected"):
            add_imap(client, "work", dovecot, user, folder=folder)
    assert not [*mount.iterdir()]
    (tmp_path / "away").rename(mount)
    add_imap(client, "work", dovecot, user, folder=mount / "work")


@pytest.mark.parametrize("then", ["new", "third"])
def test_what_a_move_saved_from_a_disk_that_died_outlasts_a_new_start(
    restart, dovecot, tmp_path, monkeypatch, then
):
    client, old = restart(), tmp_path / "old"
    add_imap(client, "work", dovecot, dovecot.mailbox(1), folder=old)
    sync(client)
    (old / "only here").write_text("text")
    os.utime(old / ".desktopsync/account.json", (10**9, 10**9))
    with monkeypatch.context() as patch:
        patch.setattr(CopyMover, "_adapt", lambda _: os.rmdir(tmp_path))
        with pytest.raises(SyncError):
            client.move("work", tmp_path / "new")
    client = restart(lambda: shutil.rmtree(old))
    client.start_over("work")
    with contextlib.suppress(BadInput):
        client.move("work", tmp_path / then)
    assert (tmp_path / "new/only here").read_text() == "text"


def test_a_move_that_ends_clears_up_after_one_that_did_not(restart, dovecot, tmp_path, monkeypatch):
    client, old = restart(), tmp_path / "old"
    add_imap(client, "work", dovecot, dovecot.mailbox(1), folder=old)
    os.utime(old / ".desktopsync/account.json", (10**9, 10**9))
    with monkeypatch.context() as patch:
        patch.setattr(CopyMover, "_adapt", lambda _: os.rmdir(tmp_path))
        with pytest.raises(SyncError):
            client.move("work", tmp_path / "new")
    client.move("work", tmp_path / "third")
    assert not (tmp_path / "new").exists()

"""The real engine sending changes to the real Dovecot."""

import contextlib
import os
import shutil
import threading
import time

import pytest

from desktopsync.auth.vault import MemoryVault
from desktopsync.config.profile import Profile
from desktopsync.daemon.host import Host
from desktopsync.ipc.client import Client
from tests.imap.helpers import configure, files, held, sync
from tests.rig import mailrig
from tests.rig.mailrig import verify
from tests.support import eventually

WRITES = b"UID (?:STORE|MOVE|COPY|EXPUNGE)|APPEND|CREATE"
QUICK = {"sync": {"settle_s": 0.1}, "retry": {"first_delay_s": 0.05, "task_delay_s": 0.05}}


@pytest.fixture
def computer(tmp_path_factory):
    """Starts a two-way engine with a profile of its own, and syncs once."""
    with contextlib.ExitStack() as stack:

        def start(server, user, port=None, **account):
            profile = Profile.at(tmp_path_factory.mktemp("pc") / "home")
            account = {"two_way": True} | account
            copy = configure(profile, server, user, port or server.imaps, account=account, **QUICK)
            stack.enter_context(Host(profile, vault=MemoryVault(), scheduling=False))
            sync(client := Client(profile))
            return client, copy

        yield start


def marked(path, letters, folder=None):
    """As a mail program flags or moves a message."""
    stem, _, old = path.name.partition(":2,")
    name = f"{stem}:2,{''.join(sorted({*old, *letters}))}"
    return path.rename((folder or path.parent.parent) / "cur" / name)


def write(folder, name, data):
    for part in ("cur", "new", "tmp"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    (folder / "cur" / name).write_bytes(data)
    os.utime(folder / "cur" / name, (1_700_000_000, 1_700_000_000))


def converge(server, user, *computers):
    def agreed():
        for client, _ in computers:
            sync(client)
        return all(verify(server.root, copy, user=user).exact for _, copy in computers)

    eventually(agreed)
    assert [client.problems() for client, _ in computers] == [[]] * len(computers)


def test_two_profiles_converge_and_then_rest(dovecot, computer, tap):
    user = dovecot.mailbox(20, 2)
    both = (_, here), (_, there) = computer(dovecot, user), computer(dovecot, user)
    mine, theirs = (sorted(files(copy / "Mail/INBOX")) for copy in (here, there))
    shared, moved = mine[0].read_bytes(), mine[1].read_bytes()
    marked(mine[0], "D")
    marked(theirs[0], "P")
    marked(mine[1], "", here / "Mail/Archive")
    marked(theirs[1], "D")
    write(there / "Mail/Tax 2026", "saved:2,S", note := b"Subject: Note\r\n\r\nText\r\n")
    converge(dovecot, user, *both)
    assert dict(held(dovecot, user).values())[shared] >= {"\\Draft", "$Forwarded"}
    assert "\\Draft" in dict(held(dovecot, user, "Archive").values())[moved]
    assert [*held(dovecot, user, "Tax 2026").values()] == [(note, {"\\Seen"})]
    assert verify(dovecot.root, here, user=user) == mailrig.Report(server=21, local=21)

    tap.sent, before = b"", files(here) | files(there)
    converge(dovecot, user, *both)
    assert (tap.commands(WRITES), files(here) | files(there)) == ([], before)


@pytest.mark.parametrize("send_deletions", [False, True])
@pytest.mark.parametrize("whole", [False, True])
def test_emptying_a_folder_erases_and_marks_nothing(dovecot, computer, tap, send_deletions, whole):
    user = dovecot.mailbox(20)
    client, copy = computer(dovecot, user, send_deletions=send_deletions)
    before = held(dovecot, user)
    for path in files(copy):
        path.unlink()
    if whole:
        shutil.rmtree(copy / "Mail/INBOX")
    for _ in range(2):
        sync(client)
    assert (held(dovecot, user), tap.commands(WRITES)) == (before, [])
    if not send_deletions:
        converge(dovecot, user, (client, copy))


def test_a_move_is_no_deletion_and_upload_while_files_are_being_renamed(dovecot, computer, tap):
    user = dovecot.mailbox(40, 2)
    client, copy = pc = computer(dovecot, user, send_deletions=True)
    homes = [copy / "Mail/INBOX", copy / "Mail/Archive"]

    def mail_program():
        for turn in range(200):
            time.sleep(0.003)
            paths = sorted(mailrig.messages(copy / "Mail"))
            path = paths[turn * 7 % len(paths)]
            name = f"{turn}.program:2,S" if turn % 3 else path.name  # some keep a file's name
            with contextlib.suppress(FileNotFoundError):
                path.rename(homes[turn % 2] / "cur" / name)

    renamer = threading.Thread(target=mail_program)
    renamer.start()
    while renamer.is_alive():
        sync(client)
    converge(dovecot, user, pc)
    assert verify(dovecot.root, copy, user=user) == mailrig.Report(server=40, local=40)
    assert tap.commands(b"UID MOVE")
    assert tap.commands(b"APPEND|CREATE|.*Deleted|.*Trash") == []


def test_a_move_to_a_new_folder_works_with_a_prefix_and_without_move(uidplus_dovecot, computer):
    user = uidplus_dovecot.mailbox(3)
    _, copy = pc = computer(uidplus_dovecot, user)
    (copy / "Mail/Work/cur").mkdir(parents=True)
    text = marked(min(files(copy)), "", copy / "Mail/Work").read_bytes()
    converge(uidplus_dovecot, user, pc)
    assert [data for data, _ in held(uidplus_dovecot, user, "INBOX.Work").values()] == [text]
    assert len(held(uidplus_dovecot, user)) == 2


def test_new_folders_are_made_together_and_a_refused_one_holds_up_no_other(dovecot, computer, tap):
    user = dovecot.mailbox(1)
    client, copy = computer(dovecot, user)
    for name in (*"ABCDEFGH", "/".join(["x" * 200] * 6)):
        (folder := copy / "Mail" / name / "cur").mkdir(parents=True)
        write(folder.parent, "saved:2,", b"To: x\r\n\r\n%b\r\n" % name[0].encode())
    sync(client)
    assert [len(held(dovecot, user, name)) for name in "ABCDEFGH"] == [1] * 8
    assert [line for line in tap.commands(b"LIST") if line.endswith(b'"" ""')] == [b'LIST "" ""']
    assert [problem.cause[:15] for problem in client.problems()] == ["A folder's name"]


def test_an_upload_whose_reply_is_lost_is_stored_once(bare_dovecot, computer, tap):
    user = bare_dovecot.mailbox(1)
    _, copy = pc = computer(bare_dovecot, user)
    write(copy / "Mail/INBOX", "saved:2,F", b"To: x\r\n\r\nUnheard\r\n")
    tap.lose_reply(b"Unheard")
    converge(bare_dovecot, user, pc)
    assert [*held(bare_dovecot, user).values()][1:] == [
        (b"To: x\r\n\r\nUnheard\r\n", {"\\Flagged"})
    ]

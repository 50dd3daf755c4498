"""A real Dovecot is restored from a backup, and gives its UIDs to other mail."""

import subprocess

import pytest

from desktopsync.auth.vault import MemoryVault
from desktopsync.daemon.host import Host
from desktopsync.ipc.client import Client
from tests.engine.fake import files, held
from tests.imap import helpers
from tests.imap.helpers import configure, sync
from tests.imports.parts import WHEN, mail
from tests.rig import mailrig
from tests.support import eventually, finished

OLD, LOST = range(10, 13), range(20, 23)


class Scene:
    """The server's backup lacks the mail in LOST. All messages have one size and time."""

    def __init__(self, dovecot, profile, tmp_path, kind="imap", **account):
        self.dovecot, self.user = dovecot, dovecot.mailbox(1)
        self.home, self.backup = mailrig.maildir(dovecot.root, self.user), tmp_path / "backup"
        helpers.expunge(dovecot, self.user, "1:*")
        self.deliver(OLD)
        subprocess.run(["cp", "-a", self.home, self.backup], check=True)
        self.deliver(LOST)
        port = dovecot.imaps if kind == "imap" else dovecot.pop3s
        self.copy = configure(profile, dovecot, self.user, port, kind=kind, account=account)
        self._profile = profile
        self.run(sync)

    def deliver(self, numbers, text=b"Text\r\n"):
        with self.dovecot.connect(self.user) as server:
            for number in numbers:
                server.append("INBOX", None, WHEN, mail(number, text))

    def restore(self):
        self.home.rename(self.home.with_name("lost"))
        subprocess.run(["cp", "-a", self.backup, self.home], check=True)

    def run(self, work):
        with Host(self._profile, vault=MemoryVault(), scheduling=False):
            return work(Client(self._profile))

    def numbers(self, top):
        return sorted(int(message[1][13:15]) for message in held(self.copy / top))

    def file(self, number):
        return next(f for f in files(self.copy / "Mail") if b"<%d@" % number in f.read_bytes())


@pytest.mark.parametrize("new", [range(30, 32), range(30, 35)], ids=["fewer", "more"])
@pytest.mark.parametrize("state_is_lost", [False, True])
def test_an_ordinary_sync_copies_the_new_mail_and_keeps_the_old(
    dovecot, profile, tmp_path, new, state_is_lost
):
    scene = Scene(dovecot, profile, tmp_path)
    scene.restore(), scene.deliver(new)
    if state_is_lost:
        (scene.copy / ".desktopsync/imap.db").unlink()
    scene.run(sync)
    stays, filed = (LOST, ()) if state_is_lost else ((), LOST)
    assert (scene.numbers("Mail"), scene.numbers("Removed")) == ([*OLD, *stays, *new], [*filed])
    assert scene.run(lambda client: finished(client, client.verify())).report.faults == 0


def test_pop3_copies_new_mail_under_the_ids_of_mail_that_it_keeps(dovecot, profile, tmp_path):
    scene = Scene(dovecot, profile, tmp_path, kind="pop3")
    scene.restore(), scene.deliver([30], b"Longer text\r\n")
    scene.run(sync)
    scene.deliver([31])
    scene.run(sync)
    assert (scene.numbers("Mail"), scene.numbers("Removed")) == ([*OLD, *LOST, 30, 31], [])


@pytest.mark.parametrize("change", ["flag", "delete"])
def test_no_change_reaches_the_message_that_has_the_uid_now(dovecot, profile, tmp_path, change):
    """With as many messages as before, not even the folder's status has changed."""
    scene = Scene(dovecot, profile, tmp_path, two_way=True, send_deletions=True)
    scene.restore(), scene.deliver(range(30, 33))
    file = scene.file(21)
    file.unlink() if change == "delete" else file.rename(
        f"{file.parent.parent}/cur/{file.name}:2,F"
    )
    scene.run(sync)
    assert [flags for _, flags in helpers.held(dovecot, scene.user).values()] == [set()] * 6
    assert scene.numbers("Mail") == [*OLD, 30, 31, 32]


def test_verify_notices_what_no_status_shows(dovecot, profile, tmp_path):
    scene = Scene(dovecot, profile, tmp_path)
    scene.restore(), scene.deliver([30, 31]), scene.deliver([22], b"Same id, other text\r\n")

    def verify(client):
        report = finished(client, client.verify()).report
        eventually(lambda: not client.queue())
        return report

    assert scene.run(verify).counts == {"intact": 3, "missing": 2, "damaged": 1}
    assert (scene.numbers("Mail"), scene.numbers("Removed")) == ([*OLD, 22, 30, 31], [*LOST])
    assert scene.run(verify).counts == {"intact": 6}

"""A real Dovecot is restored from a backup, and gives its UIDs to other mail."""

import itertools
import subprocess

import pytest
from msgspec.structs import replace

from desktopsync.auth.vault import MemoryVault
from desktopsync.core.errors import Transient
from desktopsync.core.model import Head
from desktopsync.daemon.host import Host
from desktopsync.ipc.client import Client
from desktopsync.jobs.verify_items import ItemCheck
from tests.engine.fake import Service, files, held
from tests.engine.solo import Solo
from tests.engine.test_verify import VERIFY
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


class Restored(Service):
    """It describes its messages, and doubts its ids whenever it is listed from the start."""

    reuses_ids = True

    def changes(self, collection, cursor):
        return replace(super().changes(collection, cursor), doubtful=cursor is None)

    def describe(self, collection, entries, *, headers):
        found = ((e.id, self.folders[collection.id].get(e.id)) for e in entries)
        return [Head(id, m[0] * headers, len(m[0]), m[2]) for id, m in found if m]


def test_a_listing_that_breaks_off_does_not_end_the_doubt(tmp_path):
    solo = Solo(tmp_path, service := Restored(INBOX=70)).sync()
    for number in range(11, 71):
        service.delete("INBOX", f"{number:06}")
    service.folders["INBOX"]["000011"] = b"Subject: Other\r\n\r\n", frozenset(), 1_800_000_000
    service.expire()
    calls = itertools.count(1)

    def fail_on_the_second_page(call, _):
        if call == "changes" and next(calls) == 3:  # the first finds the cursor expired
            raise Transient("Busy.")

    service.before = fail_on_the_second_page
    with pytest.raises(Transient):
        solo.sync()
    solo.sync().assert_exact()


def test_other_content_is_found_again_if_verify_ended_before_the_repair(tmp_path, monkeypatch):
    solo = Solo(tmp_path, service := Restored(INBOX=2)).sync()
    body, *rest = service.folders["INBOX"]["000001"]
    service.folders["INBOX"]["000001"] = body + b"More\r\n", *rest
    with monkeypatch.context() as patch:
        patch.setattr(ItemCheck, "prepare_repair", lambda *_: None)
        assert solo.errand(VERIFY).report.counts == {"intact": 1, "damaged": 1}
    assert solo.errand(VERIFY).report.counts == {"intact": 1, "damaged": 1}
    solo.sync().assert_exact()


def test_verify_compares_every_header_where_the_server_tells_no_times(tmp_path):
    class Timeless(Restored):
        """Like some POP3 servers, it also lists sizes that are not the messages'."""

        def changes(self, *args):
            page = super().changes(*args)
            return replace(page, entries=[replace(entry, size=7) for entry in page.entries])

        def describe(self, *args, **options):
            return [replace(h, arrived_at=0, size=7) for h in super().describe(*args, **options)]

    solo = Solo(tmp_path, service := Timeless(INBOX=60)).sync()
    body, *rest = service.folders["INBOX"]["000001"]
    service.folders["INBOX"]["000001"] = body.replace(b"1", b"X"), *rest
    assert solo.errand(VERIFY).report.counts == {"intact": 59, "missing": 1}
    solo.sync().assert_exact()

"""A profile and its copies, as the released program left them. `make.py` says how."""

import shutil
import tarfile
import time
from pathlib import Path
from string import Template

import pytest

from desktopsync.auth.vault import MemoryVault
from desktopsync.core.tasks import State
from desktopsync.daemon.host import Host
from desktopsync.ipc.client import Client
from tests.conformance.test_log import logged
from tests.released.make import ADDRESS, ARCHIVE, MAIL_USER, message, simulators
from tests.rig import dovecot, mailrig  # noqa: F401
from tests.support import finished

FOUND_IN = {
    "apricot": "google/Mail/Inbox/",
    "banana": "google/Mail/Archive/",
    "cherry": "google/Calendar/",
    "damson": "google/Contacts/",
    "elderberry": "google/Drive/My Drive/Garden/",
    "gooseberry": "yuque/Yuque/Handbook/Bushes/",
    "kiwi": "mail/Mail/INBOX/",
    "lemon": "mail/Removed/Mail/INBOX/",
    "mango": "mail/Mail/Projects/",
    "nectarine": "mail/Mail/Old/",
}


@pytest.fixture
def services(tmp_path, profile, dovecot):  # noqa: F811
    """Unpacks the profile into the home folder, and starts what it was synced with."""
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(tmp_path, filter="tar")
    mailbox = mailrig.maildir(dovecot.root, MAIL_USER)
    shutil.rmtree(mailbox, ignore_errors=True)  # an earlier test's
    shutil.copytree(tmp_path / "server", mailbox)
    mailrig._hand_over(mailbox.parent, *mailbox.parent.rglob("*"))
    shutil.copy(dovecot.ca_file, tmp_path)
    with simulators() as (google, yuque, token):
        config = Template(profile.config_file.read_text())
        addresses = {"GOOGLE_URL": google.url, "IMAP_PORT": dovecot.imaps}
        profile.config_file.write_text(config.safe_substitute(addresses))
        yield google, yuque, token


def contents(root):
    """Of the files that a person sees."""
    files = (path for path in root.rglob("*") if path.is_file())
    hidden = {".desktopsync", ".git"}
    return {path: path.read_bytes() for path in files if hidden.isdisjoint(path.parts)}


def completed(client, tasks):
    ended = [finished(client, [task]) for task in tasks]
    assert {task.state for task in ended} == {State.COMPLETED}
    return ended


def test_it_opens_whole_and_nothing_is_downloaded_again(services, profile, tmp_path, dovecot):  # noqa: F811
    google, yuque, token = services
    copies = tmp_path / "DesktopSync"
    config = profile.config_file.read_bytes()
    before = contents(copies)
    started_at = time.time()
    with Host(profile, vault=MemoryVault()):
        client = Client(profile)

        stored = {each.name: each.items for a in client.accounts() for each in a.services}
        assert stored == {
            "imap": 3,
            "gmail": 2,
            "calendar": 1,
            "contacts": 1,
            "drive": 1,
            "yuque": 1,
        }
        history = client.history()
        assert {task.service for task in history} == stored.keys()
        assert [task.report.counts for task in history if task.report] == [{"imported": 1}]
        (queued,) = client.queue()
        assert (queued.account, client.overview().paused) == ("mail", True)

        client.index()  # unpacked files have new inodes, so some are read again
        for word, directory in FOUND_IN.items():
            (hit,) = client.search(word).hits
            assert Path(hit.path).is_relative_to(copies / directory)
        assert profile.config_file.read_bytes() == config

        # The keyring is no part of a profile.
        client_file = google.write_client_file(tmp_path / "client.json")
        sign_in = client.begin_login_google("google", client_secrets=client_file)
        google.approve(sign_in.url, ADDRESS)
        client.finish_sign_in(sign_in)
        client.finish_sign_in(client.begin_login_yuque("yuque"), token)
        client.set_auto_sync(False)
        client.resume()
        completed(client, [queued])
        completed(client, client.sync())
        completed(client, client.sync(full=True))
        reports = {task.service: task.report for task in completed(client, client.verify())}
        assert {service: list(report.counts) for service, report in reports.items()} == {
            service: ["intact"] for service in stored
        }
        assert reports["imap"].counts == {"intact": 3}
        record = (copies / "mail/Records/only-copies.imap.jsonl").read_text()
        assert ("About lemon" in record, "About nectarine" in record) == (True, True)

        (earlier,) = client.changes()
        assert (earlier.kind, earlier.count, earlier.needs_review) == ("deleted", 1, False)
        (line,) = logged(copies / "mail", "imap")
        assert (line.title[:11], line.before.folder) == ("About lemon", ("INBOX",))
        assert (line.before.flags, line.at < started_at) == (("\\Seen",), True)
        assert (copies / "mail" / line.kept).read_bytes() == message("lemon")

        assert not client.problems()
        assert not any(task.downloaded_bytes for task in client.history() if task not in history)
        assert google.downloads == google.drive.stores[ADDRESS].downloads.total() == 0
        assert not [path for _, path in yuque.calls if "/docs/" in path]
        assert before.items() <= contents(copies).items()

        with dovecot.connect(MAIL_USER) as imap:
            imap.append("INBOX", None, None, message("olive"))
        (task,) = completed(client, client.sync("mail"))
        assert task.downloaded_bytes == len(message("olive"))

        google.mailboxes[ADDRESS].delete(google.mailboxes[ADDRESS].ids[1])
        completed(client, client.sync("google"))
        (line,) = logged(copies / "google", "gmail")
        assert (line.kind, line.before.labels) == ("deleted", ("Receipts",))

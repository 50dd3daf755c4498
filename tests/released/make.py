"""Makes profile.tar.xz by running the released program. From the project's folder:

git clone . /tmp/clone && git -C /tmp/clone checkout b177730
PYTHONPATH=/tmp/clone python tests/released/make.py
"""

import os
import shutil
import subprocess
import tarfile
import tempfile
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

import desktopsync
from desktopsync.auth.vault import MemoryVault
from desktopsync.config.profile import Profile
from desktopsync.daemon.host import Host
from desktopsync.demo.google import GoogleSimulator, Limits
from desktopsync.demo.yuque import YuqueSimulator
from desktopsync.ipc.client import Client
from tests.rig import mailrig, running_dovecot
from tests.support import StepClock, add_imap, finished

ARCHIVE = Path(__file__).with_name("profile.tar.xz")
ADDRESS = "owner@example.com"
MAIL_USER = "released"
_COMMIT = "b177730"
_FILLED_AT = 1_720_000_000
_HOME = Path("/tmp/home")
_YUQUE_PORT = 23917  # it is part of the account's identity, and below those that systems hand out


def message(word):
    return (
        f"From: sender@example.org\r\nSubject: About {word}\r\nMessage-ID: <{word}@example.org>\r\n"
        f"Date: Mon, 01 Jan 2024 00:00:00 +0000\r\n\r\nIt says {word}.\r\n"
    ).encode()


@contextmanager
def simulators():
    """With the same items, ids and times on every run. Gives Google's, Yuque's and its token."""
    clock = StepClock()
    clock.advance(_FILLED_AT - clock.now())
    with (
        FileLock(Path(tempfile.gettempdir(), f"desktopsync-port-{_YUQUE_PORT}")),
        GoogleSimulator(clock, Limits(units_per_minute=10**9)) as google,
        YuqueSimulator(clock, per_second=5000, port=_YUQUE_PORT) as yuque,
    ):
        box = google.add_user(ADDRESS)
        box.deliver(message("apricot"))
        box.deliver(message("banana"), [box.create_label("Receipts")])
        calendar = google.calendar.calendars(ADDRESS)[ADDRESS]
        calendar.add("Picking cherry", {"date": "2024-05-01"}, {"date": "2024-05-02"})
        google.people.books[ADDRESS].add("Damson Grower")
        drive = google.drive.stores[ADDRESS]
        drive.add_file("list.txt", b"elderberry\n", drive.add_folder("Garden"))
        book = yuque.add_book("owner", "Handbook", "handbook")
        book.add_doc("Pruning", "Cut the gooseberry.\n", parent=book.add_group("Bushes"))
        yield google, yuque, yuque.add_user("owner")


def _sync(client):
    for task in client.sync():
        assert finished(client, [task]).state.value == "completed"


def _use(client, dovecot, google, yuque, token):
    with dovecot.connect(MAIL_USER) as imap:
        imap.create("Projects")
        for folder, word in ("INBOX", "kiwi"), ("INBOX", "lemon"), ("Projects", "mango"):
            imap.append(folder, r"(\Seen)", None, message(word))
    add_imap(client, "mail", dovecot, MAIL_USER, ca_file=shutil.copy(dovecot.ca_file, _HOME))
    sign_in = client.begin_add_google(
        "google",
        client_secrets=google.write_client_file(_HOME / "client.json"),
        services=("gmail", "calendar", "contacts", "drive"),
        api_url=google.url,
    )
    google.approve(sign_in.url, ADDRESS)
    client.finish_sign_in(sign_in)
    client.add_yuque("yuque", token, host=yuque.url)
    _sync(client)
    with dovecot.connect(MAIL_USER) as imap:
        imap.select("INBOX")
        imap.store("2", "+FLAGS", r"(\Deleted)")
        imap.expunge()
    (_HOME / "Old.mbox").write_bytes(b"From - Mon Jan  1 00:00:00 2024\r\n" + message("nectarine"))
    finished(client, [client.import_from("mail", _HOME / "Old.mbox")])
    _sync(client)
    client.index()
    client.pause()
    client.sync("mail")


def _anonymous(entry):
    entry.uid = entry.gid = 0
    entry.uname = entry.gname = ""
    return entry


def main():
    clone = Path(desktopsync.__file__).parent
    assert subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=clone, text=True).startswith(
        _COMMIT
    )
    _HOME.mkdir()
    os.environ["HOME"] = str(_HOME)
    profile = Profile.at(_HOME / "profile")
    profile.create()
    try:
        with running_dovecot() as dovecot, simulators() as (google, yuque, token):
            with Host(profile, vault=MemoryVault(), scheduling=False):
                _use(Client(profile), dovecot, google, yuque, token)
            # Only what differs from run to run is changed. The test fills it in.
            config = profile.config_file.read_text().replace(str(_HOME), "~")
            config = config.replace(google.url, "$GOOGLE_URL")
            config = config.replace(f"port: {dovecot.imaps}", "port: $IMAP_PORT")
            profile.config_file.write_text(config)
            shutil.rmtree(profile.log_dir)
            with tarfile.open(ARCHIVE, "w:xz") as archive:
                for name in "profile", "DesktopSync":
                    archive.add(_HOME / name, name, filter=_anonymous)
                archive.add(mailrig.maildir(dovecot.root, MAIL_USER), "server", filter=_anonymous)
    finally:
        shutil.rmtree(_HOME)


if __name__ == "__main__":
    main()

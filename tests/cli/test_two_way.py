import json
import re
from pathlib import Path

import pytest

from desktopsync.auth.vault import MemoryVault
from desktopsync.config.file import load
from desktopsync.connectors.google.auth.scopes import SCOPES, WRITE_SCOPES
from desktopsync.daemon.host import Host
from desktopsync.ipc.client import Client
from tests.cli.conftest import address_shown
from tests.cli.test_services import ME, asked
from tests.support import add_imap, finished


@pytest.fixture
def engine(profile):
    """One for all the commands of a test, which is quicker than one for each."""
    profile.create()
    profile.config_file.write_text("sync: {auto: false, settle_s: 0.01}\n")
    with Host(profile, vault=MemoryVault()):
        yield


@pytest.fixture
def drive(cli, google, engine, tmp_path):
    """Gives the store, the id of its one file, and the local copy of that."""
    google.add_user(ME)
    store = google.drive.stores[ME]
    id = store.add_file("Note.txt", b"one\ntwo\n")

    def add(*options):
        where = "--client-secrets", "client.json", "--api-url", google.url, "--folder", "copy"
        process = cli.start("add", "google", "Home", *where, "--services", "drive", *options)
        google.approve(address_shown(process), ME)
        cli.finish(process)
        for task in Client().sync():
            finished(Client(), [task])
        return store, id, tmp_path / "copy/Drive/My Drive/Note.txt"

    return add


def content(store, id):
    return b"".join(store.items[id].content.chunks())


def test_nothing_is_sent_before_the_preview_is_agreed_to(
    cli, dovecot, imap, engine, profile, tmp_path
):
    user = dovecot.mailbox(1)
    add_imap(client := Client(), "Work", dovecot, user, folder="copy")
    finished(client, client.sync())
    (inbox,) = tmp_path.glob("copy/Mail/INBOX/new")
    (inbox / "draft").write_bytes(b"Subject: mine\r\n\r\nText\r\n")

    plan, _, refusal = cli("two-way", "Work", "on", status=1).partition("Nothing was changed")
    assert plan.startswith("Upload: 1 item\n")
    assert "--yes" in refusal
    assert not load(profile.config_file).accounts["Work"].two_way

    terminal = cli.on_terminal("two-way", "Work", "on")
    terminal.answer("from now on?", "y")
    assert "Two-way sync is on for Work." in terminal.finish()
    assert cli("sync", "--dry-run") == plan
    with dovecot.connect(user) as server:
        assert server.select("INBOX")[1] == [b"1"]


def test_options_that_cannot_work_are_refused_with_the_reason(cli, imap, engine, tmp_path):
    assert "POP3 has no folders" in cli("add", "pop3", "Old", "--two-way", status=2)
    assert "needs two-way sync" in cli("add", "imap", "Work", "--send-deletions", status=2)
    (tmp_path / "copy/Mail").mkdir(parents=True)
    said = cli("add", "imap", "Work", *imap("someone"), "--folder", "copy", "--two-way", status=2)
    assert "shows a preview first" in said


def test_two_way_is_saved_only_once_google_allows_it(cli, google, drive, profile):
    drive("--services", "gmail,drive")

    def turn_on(allow, status):
        process = cli.start(
            "two-way", "Home", "on", "--services=drive", "--send-deletions", "--yes"
        )
        url = address_shown(process)
        assert asked(url) == {*SCOPES["gmail"], *WRITE_SCOPES["drive"]}
        google.approve(url, ME, allow)
        cli.finish(process, status)
        account = load(profile.config_file).accounts["Home"]
        return account.two_way, account.send_deletions

    assert turn_on(SCOPES["gmail"], 1) == ((), False)
    assert turn_on(None, 0) == (("drive",), True)
    cli("two-way", "Home", "off")
    assert not load(profile.config_file).accounts["Home"].send_deletions


def test_a_conflict_waits_shows_its_differences_and_is_answered(cli, drive, tmp_path):
    store, id, note = drive("--two-way", "--conflicts", "ask")
    store.write(id, b"one\ntheirs\n")
    note.write_bytes(b"one\nmine \x1b[2J\n")
    conflict = re.search(r"desktopsync resolve (\S+)", cli("sync", status=1))[1]
    assert "1 conflict waits for you" in cli("status")
    assert " one\n-mine \\x1b[2J\n+theirs\n" in cli("resolve", conflict)

    cli("resolve", conflict, "--keep", "local")
    assert content(store, id) == b"one\nmine \x1b[2J\n"
    assert [p.read_bytes() for p in tmp_path.glob("copy/Removed/**/*.txt")] == [b"one\ntheirs\n"]


def test_a_sync_tells_of_what_the_rule_settled_and_what_was_not_sent(cli, drive):
    store, id, note = drive("--two-way")
    store.write(id, b"theirs\n")
    note.write_bytes(b"mine\n")
    note.with_name("Link.txt").symlink_to(note)
    said = cli("sync", status=1)
    assert "1 conflict settled" in said
    assert "but 1 not sent" in said

    conflict, problem = json.loads(cli("problems", "--json"))
    assert (conflict["type"], problem["type"], problem["sending"]) == ("conflict", "problem", True)
    assert Path(conflict["local_file"]).read_bytes() == b"mine\n"
    assert conflict["local_file"] in cli("problems")
    cli("resolve", conflict["id"], "--dismiss")
    assert Client().conflicts() == []

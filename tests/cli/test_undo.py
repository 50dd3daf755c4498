"""A loss, from the alarm to the undo."""

import json

import pytest

from tests.cli.test_errands import run
from tests.cli.test_yuque import team, yuque  # noqa: F401
from tests.rig import mailrig


def printed(cli, *args):
    return json.loads(cli(*args, "--json"))


def on_server(dovecot, user):
    return len(list(mailrig.messages(mailrig.maildir(dovecot.root, user))))


@pytest.fixture
def wiped(cli, dovecot, imap):
    """The user of Work, whose 12 messages were deleted after its last sync."""
    user = dovecot.mailbox(12)
    run("add", "imap", "Work", *imap(user), "--folder=copy")
    run("sync", "--no-index")
    with dovecot.connect(user) as server:
        server.select("INBOX")
        server.store("1:*", "+FLAGS.SILENT", r"(\Deleted)")
        server.expunge()
    return user


def test_a_wipe_fails_every_sync_until_it_is_undone(cli, dovecot, wiped):
    said = cli("sync", "--no-index", status=1)
    [change] = printed(cli, "problems")
    id = change["id"]
    assert (change["type"], change["kind"], change["count"]) == ("change", "deleted", 12)
    assert "Work: 12 items deleted on the service and kept here." in said
    for answer in said, cli("status"), cli("verify"):
        assert "12 messages were deleted from Work" in answer
        assert f"desktopsync undo {id}" in answer
        assert " 0 intact" not in answer

    first, *_ = printed(cli, "changes", "--show", id)
    cli("undo", id, "--item", first["key"], "--yes")
    assert on_server(dovecot, wiped) == 1
    assert "To go ahead, add --yes." in cli("undo", id, status=1)
    cli("sync", "--no-index", status=1)
    assert "needs your review" not in cli("undo", id, "--yes")
    assert on_server(dovecot, wiped) == 12
    run("sync", "--no-index")


def test_the_alarm_and_the_count_outlast_all_state(cli, wiped, tmp_path):
    cli("sync", "--no-index", status=1)
    before = printed(cli, "problems")
    for state in [*tmp_path.glob("copy/.desktopsync/*.db*"), *tmp_path.glob("*/journal.db*")]:
        state.unlink()
    assert printed(cli, "problems") == before
    cli.on_terminal("remove", "Work").wait_for("(the only copy of 12 items)?")
    cli("sync", "--no-index", status=1)


def test_changes_names_an_account_whose_disk_is_away(cli, dovecot, imap, wiped, tmp_path):
    run("add", "imap", "Home", *imap(dovecot.mailbox(1)), "--folder=other")
    cli("sync", "--no-index", status=1)
    assert "left out" not in cli("changes")
    (tmp_path / "copy").rename(tmp_path / "away")
    assert "The changes of Work are left out" in cli("changes")


def test_an_erase_counts_what_exists_nowhere_else(cli, wiped, tmp_path):
    cli("sync", "--no-index", status=1)
    terminal = cli.on_terminal("remove", "work", "--erase")
    terminal.wait_for("Work holds the only copy of 12 items.")
    terminal.answer("Erase them for good?", "")
    terminal.finish(status=1)
    assert len(list(mailrig.messages(tmp_path / "copy/Removed"))) == 12
    assert "the only copy of 12 items" in cli("remove", "work", "--erase")
    assert not (tmp_path / "copy").exists()


def test_the_old_deletions_of_a_copy_that_is_added_again_are_no_news(cli, dovecot, imap, wiped):
    cli("sync", "--no-index", status=1)
    run("remove", "Work", "--keep")
    with dovecot.connect(wiped) as server:
        server.append("INBOX", None, None, b"Subject: New\r\n\r\nText.\r\n")
    run("add", "imap", "Work", *imap(wiped), "--folder=copy")
    assert "Work: synced 1 item" in cli("sync", "--no-index", status=1)


def test_a_purge_counts_what_exists_nowhere_else(cli, wiped, tmp_path):
    cli("sync", "--no-index", status=1)
    [change] = printed(cli, "changes", "work", "--since", "1h")
    run("changes", "--dismiss", change["id"])
    run("sync", "--no-index")

    assert "exists nowhere else: 12 files" in cli("purge", change["id"], status=1)
    assert len(list(mailrig.messages(tmp_path / "copy/Removed"))) == 12
    assert "Erased 12 files" in cli("purge", change["id"], "--yes")
    assert not list(mailrig.messages(tmp_path / "copy/Removed"))
    run("verify")


def test_a_version_is_compared_saved_and_made_current(cli, team, tmp_path):  # noqa: F811
    doc = team[2].add_doc("Plan", "First")
    run("add", "yuque", "N", *team[1], "--folder=copy")
    run("sync", "--no-index")
    team[2].edit(doc, "Second")
    run("sync", "--no-index")
    page = tmp_path / "copy/Yuque/手册/Plan.md"

    compared = cli("versions", page, "--compare=1")
    assert "\n-First\n+Second\n" in compared
    assert "Give a number from 1 to 2." in cli("versions", page, "--show=0", status=2)
    run("versions", str(page), "--save", "1", "old.md")
    assert "exists already" in cli("versions", page, "--save", "2", "old.md", status=2)
    assert "First" in (tmp_path / "old.md").read_text()
    run("versions", str(page), "--make-current=1")
    assert "First" in page.read_text()
    assert sorted(each.name for each in page.parent.glob("Plan*")) == ["Plan.md"]

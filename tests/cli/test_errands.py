import json
import socket

from desktopsync.cli.main import desktopsync
from desktopsync.config.profile import Profile
from desktopsync.formats.mail.titles import mail_title, read_header
from tests.cli.test_yuque import team, yuque  # noqa: F401
from tests.rig import mailrig


def run(*args):
    """In this process, which is quicker, for what only sets the scene."""
    assert not desktopsync.main(args, standalone_mode=False)


def test_verify_names_every_fault_and_repairs_it_with_no_engine_running(
    cli, dovecot, imap, tmp_path
):
    user, copy = dovecot.mailbox(70), tmp_path / "copy"
    run("add", "imap", "Work", *imap(user), "--folder=copy")
    run("sync", "--no-index")
    damaged, *gone = sorted(mailrig.messages(copy / "Mail"))[:61]
    title = mail_title(read_header(str(damaged)), damaged.stat().st_mtime)
    damaged.write_bytes(damaged.read_bytes()[::-1])
    for path in gone:
        path.unlink()

    said = cli("verify", status=1)
    assert "Work: 60 missing, 9 intact, 1 damaged. A repair was queued." in said
    assert f"  damaged: “{title}” in Mail/INBOX: It is not as it was stored." in said
    assert said.count("” in Mail/INBOX: Its file is gone.") == 60
    assert "Work, repair: synced" in said
    assert mailrig.verify(dovecot.root, copy, user=user).exact
    [source] = json.loads(cli.start("verify", "work", "--json").communicate()[0])
    assert (source["ok"], source["counts"], source["findings"]) == (True, {"intact": 70}, [])


def test_a_loss_is_a_problem_and_a_server_that_is_away_is_no_damage(cli, dovecot, imap, tmp_path):
    run("add", "imap", "Work", *imap(dovecot.mailbox(2)), "--folder=copy")
    run("sync", "--no-index")
    (tmp_path / "old.eml").write_text("Subject: Deed\n\nText\n")
    run("import", "Work", "old.eml")
    [deed] = (p for p in mailrig.messages(tmp_path / "copy") if b"Deed" in p.read_bytes())
    deed.unlink()
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        config = Profile.current().config_file
        port = f"port: {closed.getsockname()[1]}"
        config.write_text(config.read_text().replace(f"port: {dovecot.imaps}", port))
        assert "1 not listed" in cli("verify", status=1)
    assert "2 intact, 1 missing or damaged. Not everything could be compared" in cli("status")
    assert "Work: Gone or damaged, and no longer on the server: 1 item." in cli("problems")
    config.write_text(config.read_text().replace(port, f"port: {dovecot.imaps}"))
    run("sync", "--no-index")
    assert "2 intact, 1 missing or damaged.\n" in cli("status")


def test_the_folder_of_a_copy_is_restored_only_after_a_yes(cli, dovecot, imap, tmp_path):
    user = dovecot.mailbox(1)
    next(mailrig.messages(mailrig.maildir(dovecot.root, user))).unlink()
    run("add", "imap", "Old", *imap(dovecot.mailbox(3)), "--folder=old")
    run("sync", "--no-index")
    run("remove", "Old", "--keep")
    run("add", "imap", "New", *imap(user))

    assert "To go ahead, add --yes." in cli("restore", "./old", "New", status=1)
    assert not list(mailrig.messages(mailrig.maildir(dovecot.root, user)))
    terminal = cli.on_terminal("restore", "./old", "New")
    terminal.answer("Upload this to New?", "y")
    assert "New: finished with 3 items uploaded" in terminal.finish()
    assert len(list(mailrig.messages(mailrig.maildir(dovecot.root, user)))) == 3


def test_an_emptied_yuque_source_is_damage_but_an_edit_is_not(cli, team, tmp_path):  # noqa: F811
    run("add", "yuque", "N", *team[1], "--books=Scratch", "--folder=copy")
    run("sync", "--no-index")
    [source] = tmp_path.glob("copy/Yuque/Scratch/.yuque/*.json")
    page, stored = tmp_path / "copy/Yuque/Scratch/Idea.md", source.read_bytes()
    source.write_bytes(b"")
    page.write_text("Mine")
    assert "N: 1 changed here, 1 damaged." in cli("verify", status=1)
    assert (source.read_bytes(), page.read_text()) == (stored, "Mine")

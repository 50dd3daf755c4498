import signal
import socket

import pytest

from tests.rig import mailrig
from tests.support import eventually


def test_an_account_is_added_synced_and_removed(cli, dovecot, imap, tmp_path):
    user = dovecot.mailbox(30, 3)
    copy = tmp_path / "DesktopSync" / "My work"
    assert "run: desktopsync sync 'My work'" in cli("add", "imap", "My work", *imap(user))
    (before,) = cli.json("status")
    assert (before["status"], before["seconds_since_sync"]) == ("initializing", None)
    assert not list(copy.glob("Mail/*/*/*"))

    assert cli("sync").startswith("My work: synced 30 items")
    assert mailrig.verify(dovecot.root, copy, user=user).exact
    assert cli("sync", "My work", "--full") == "My work: up to date.\n"
    (after,) = cli.json("status")
    assert (after["name"], after["status"], after["items"]) == ("My work", "idle", 30)
    assert after["last_error"] is None
    assert after["seconds_since_sync"] >= 0

    assert f"stays in {copy}" in cli("remove", "My work")
    assert mailrig.verify(dovecot.root, copy, user=user).exact
    assert cli.json("status") == []


def test_a_wrong_login_gets_one_message_and_saves_nothing(cli, imap, profile, tmp_path):
    with socket.socket() as unused:
        unused.bind((mailrig.HOST, 0))
        for changed, status, said in [
            ({"password_command": "echo hunter2"}, 1, "password"),
            ({"password_command": "echo hunter2; false"}, 1, "token command failed"),
            ({"ca_file": None}, 1, "certificate"),
            ({"ca_file": "absent.pem"}, 2, "absent.pem"),
            ({"port": unused.getsockname()[1]}, 1, mailrig.HOST),
            ({"password_command": None}, 1, "keyring"),
            ({"host": None}, 2, "Give --host"),
        ]:
            (line,) = cli("add", "imap", "Work", *imap("me", **changed), status=status).splitlines()
            assert said in line
            assert "hunter2" not in line
    assert not profile.config_file.exists()
    assert not (tmp_path / "DesktopSync" / "Work").exists()


def test_a_name_that_is_empty_or_taken_is_refused(cli, imap, profile):
    cli("add", "imap", "Work", *imap("me"))
    saved = profile.config_file.read_text()
    assert "name" in cli("add", "imap", " ", *imap("other"), status=2)
    assert "already" in cli("add", "imap", "work", *imap("other"), status=2)
    shown = cli.on_terminal("add", "imap", "Work", *imap("other", password_command=None)).finish(2)
    assert "already" in shown
    assert "password" not in shown
    assert profile.config_file.read_text() == saved


def test_a_missing_keyring_is_found_before_the_password_is_typed(cli, imap):
    shown = cli.on_terminal("add", "imap", "Work", *imap("me", password_command=None)).finish(1)
    assert "keyring" in shown
    assert "password for" not in shown


def test_ctrl_c_during_the_login_check_adds_nothing(cli, imap, tmp_path):
    cli.daemon()
    command = f"touch asked; until [ -e go ]; do sleep 0.02; done; echo {mailrig.PASSWORD}"
    adding = cli.start("add", "imap", "Work", *imap("me", password_command=command))
    eventually((tmp_path / "asked").exists)
    adding.send_signal(signal.SIGINT)
    assert "cancelled" in cli.finish(adding, 130)
    (tmp_path / "go").touch()
    cli("add", "imap", "Other", *imap("other", password_command=command))
    assert [account["name"] for account in cli.json("status")] == ["Other"]


def test_a_terminal_is_asked_for_what_is_missing(desktop, cli, dovecot, imap, tmp_path):
    user = dovecot.mailbox(3)
    adding = cli.on_terminal("add", "imap", "Work", *imap(None, host=None, password_command=None))
    adding.answer("user name: ", f" {user} ")
    adding.answer("server: ", mailrig.HOST)
    adding.wait_for(f"The password goes to {mailrig.HOST}, port {dovecot.imaps}, over TLS.")
    adding.answer(f"password for {user}: ", mailrig.PASSWORD)
    assert mailrig.PASSWORD not in adding.finish()

    signing_in = cli.on_terminal("login", "Work")
    signing_in.answer("password for", "wrong")
    signing_in.finish(1)
    assert "synced 3 items" in cli("sync")
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert not [path for path in files if mailrig.PASSWORD.encode() in path.read_bytes()]


@pytest.mark.parametrize(("answer", "left"), [("", 3), ("n", 0)])
def test_remove_asks_about_the_copy_and_keeps_it_by_default(
    cli, dovecot, imap, tmp_path, answer, left
):
    cli("add", "imap", "Work", *imap(dovecot.mailbox(3)), "--folder", "copy")
    cli("sync")
    removing = cli.on_terminal("remove", "Work")
    removing.answer("(3 items)? [Y/n]", answer)
    removing.finish()
    assert len(list(tmp_path.glob("copy/Mail/INBOX/*/*"))) == left


def test_login_runs_the_password_command_again(cli, imap, tmp_path):
    (secret := tmp_path / "secret").write_text(mailrig.PASSWORD)
    cli("add", "imap", "Work", *imap("me", password_command=f"cat {secret}"))
    secret.write_text("wrong")
    assert "password" in cli("sync", status=1)
    assert "password" in cli.json("status")[0]["last_error"]
    cli("login", "Work", status=1)
    secret.write_text(mailrig.PASSWORD)
    assert "Signed in to Work" in cli("login", "Work")
    cli("sync")

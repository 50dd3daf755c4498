"""`add dav`, and calendars beside mail, on the command line."""
# ruff: noqa: F811

import shlex

import pytest

from tests.providers.calendars import both_authorities, publish
from tests.providers.fixtures import *  # noqa: F403
from tests.rig import PASSWORD, cyrus, dav, new_dav, server_name  # noqa: F401
from tests.rig.httprelay import answer

COMMAND = f"--password-command=echo {PASSWORD}"


@pytest.fixture
def options(internet, client, dav, tmp_path):
    return f"--user={publish(internet, dav)}", f"--ca-file={both_authorities(dav, tmp_path)}"


def kinds(client):
    return {account.name: account.kind for account in client.accounts()}


def test_a_script_must_name_the_host_and_then_syncs(options, client, cli, tmp_path):
    adding = "add", "dav", "Home", *options, "--services=caldav", "--folder=copy"
    said = cli(*adding, "--password-command=touch ran", status=2)
    assert not (tmp_path / "ran").exists()
    said = cli(*adding, COMMAND, "--two-way", *said.partition("add: ")[2].split())
    assert "Two-way sync is on" in said
    assert client.account_settings("Home").two_way == ("caldav",)
    cli("login", "Home", "--services", "caldav,carddav")
    assert cli("folders", "Home", "--service=carddav").splitlines()[1] == "yes     Contacts"
    cli("two-way", "Home", "on", "--services=carddav", "--yes")
    assert "carddav" in client.account_settings("Home").two_way


def test_a_terminal_is_asked_about_the_host_before_the_password(options, client, cli):
    adding = cli.on_terminal("add", "dav", "Home", *options)
    adding.answer("Send your login to localhost:", "")
    assert "No login was sent" in adding.finish(2)
    adding = cli.on_terminal("add", "dav", "Home", *options)
    adding.answer("Send your login to localhost:", "y")
    adding.answer("The password for", PASSWORD)
    adding.finish()
    assert kinds(client) == {"Home": "dav"}


@pytest.mark.parametrize(
    ("fails", "added"),
    [
        (None, {"Home": "imap", "Home calendars": "dav"}),
        ("imap", {"Home calendars": "dav"}),
        ("dav", {"Home": "imap"}),
    ],
)
def test_mail_and_calendars_take_one_password(options, client, cli, dav, fails, added):
    more = ["--only=No such folder"] if fails == "imap" else []
    adding = cli.on_terminal("add", "imap", "Home", *options, *more)
    adding.answer("Use this server?", "")
    adding.answer("Also copy your calendars and contacts?", "y")
    adding.wait_for("The password for")
    if fails == "dav":
        dav.relay.switches.append(answer(500))
    adding.answer("The password for", PASSWORD)
    assert adding.finish(1 if fails else 0).count("The password for") == 1
    assert kinds(client) == added


def test_a_script_is_told_of_a_presets_calendars(internet, client, cli):
    said = cli("add", "imap", "Home", "--user=me@icloud.com", status=2)
    assert "desktopsync add dav 'Home calendars' --user me@icloud.com" in said
    assert internet.heard == []


def test_a_script_that_asks_for_calendars_must_still_see_their_host(
    internet, client, cli, dav, tmp_path
):
    mail = "--host=localhost", f"--port={dav.server.imaps}", "--with-dav", COMMAND
    trust = f"--ca-file={both_authorities(dav, tmp_path)}"
    said = cli("add", "imap", "Home", f"--user={publish(internet, dav)}", trust, *mail, status=1)
    assert not any("Authorization" in request.headers for request in dav.relay.requests)
    cli(*shlex.split(said.rpartition("too, run: desktopsync ")[2].partition("\n")[0]), COMMAND)
    assert kinds(client)["Home calendars"] == "dav"

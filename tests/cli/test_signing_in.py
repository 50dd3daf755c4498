"""What a terminal says of logins that end, of blocks, and of bridges."""

import time

import pytest

from desktopsync.config.file import put
from desktopsync.text import addresses
from tests.cli.conftest import address_shown
from tests.providers.fixtures import microsoft, microsoft_and_exchange  # noqa: F401
from tests.providers.microsoft import CLIENT_ID


def test_a_login_of_seven_days_is_told_at_once_and_needs_you_on_the_last(cli, google, profile):
    google.add_user(me := "me@example.com").deliver(b"Subject: Hello\r\n\r\nHello.\r\n")
    google.oauth.leave_in_testing(me)
    process = cli.start(
        "add", "google", "g", "--client-secrets=client.json", "--api-url", google.url
    )
    google.approve(address_shown(process), me)
    said = cli.finish(process)
    for words in "“Access blocked”", "only 7 days", "the first download":
        assert words in said
    put(profile.config_file, ("accounts", "g", "login_ends_at"), soon := int(time.time()) + 3600)
    cli("sync", "--no-index")
    said = cli("status")
    assert "needs you" in said
    assert time.strftime("login on %Y-%m-%d %H:%M", time.localtime(soon)) in said


def test_with_no_client_both_ways_to_gmail_are_named(cli):
    said = cli("add", "google", "g", "--user", "me@gmail.com", status=2)
    assert "in two minutes: desktopsync add imap g --user me@gmail.com" in said
    assert "Everything, with your own Google project" in said


def test_microsofts_refusal_prints_the_request(desktop, cli, imap, microsoft):  # noqa: F811
    microsoft.needs_consent.add(user := "blocked@shop.test")
    options = ["--client-id", CLIENT_ID, "--authority", microsoft.authority]
    process = cli.start("add", "imap", "Work", *imap(user, password_command=None), *options)
    microsoft.approve(address_shown(process), user)
    said = cli.finish(process, status=1)
    assert "send this to your administrator" in said
    assert f"adminconsent?client_id={CLIENT_ID}" in said


def test_a_bridge_is_added_with_its_own_certificate(cli, dovecot, imap):
    cli("add", "imap", "Bridge", *imap(dovecot.mailbox(2), ca_file=None), "--self-signed")
    assert "synced 2 items" in cli("sync", "--no-index")


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("me\uff20qq\u3002com", "me@qq.com"),
        ("Doe, Jo <jo+x@example.com>;", "jo+x@example.com"),
        (" mailto:me@example.com\u200b. ", "me@example.com"),
        ("o'neil@bücher.example", "o'neil@bücher.example"),
        *((bad, None) for bad in ("me", "me@gmail", "me@gmail,com", "a@b.com, c@d.com", "a@@b.c")),
    ],
)
def test_an_address_is_read_as_it_was_meant(typed, meant):
    assert addresses.as_meant(typed) == meant


def test_gmails_pace_is_told_before_the_app_password_is_asked_for(cli):
    said = cli("add", "imap", "g", "--user", "me\uff20gmail.com", status=1)  # there is no keyring
    assert "takes days" in said
    assert "takeout.google.com" in said

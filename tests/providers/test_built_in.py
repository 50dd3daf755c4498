"""The clients that a bundle is built with."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from desktopsync.config import built_in
from desktopsync.core.errors import BadInput
from desktopsync.demo.google import GoogleSimulator
from tests.google.parts import ADDRESS
from tests.providers.microsoft import CLIENT_ID
from tests.rig.mailrig import HOST
from tests.support import finished

PACKAGING = Path(__file__).parents[2] / "packaging"


def test_the_source_has_none(client):
    assert (built_in.google_client_file(), built_in.microsoft_client_id()) == (None, None)
    with pytest.raises(BadInput, match="No client file"):
        client.begin_add_google("home")


def test_google_needs_no_file_even_after_a_close(client, google, bundled_clients):
    google.approve((begun := client.begin_add_google("home", api_url=google.url)).url, ADDRESS)
    assert "built-in sign-in" in begun.if_blocked[0]
    client.finish_sign_in(begun)
    client.close_account("home")
    google.approve((begun := client.begin_login_google("home")).url, ADDRESS)
    client.finish_sign_in(begun)
    assert finished(client, client.sync()).error is None


def test_a_persons_own_google_client_wins(client, bundled_clients, tmp_path):
    with GoogleSimulator() as own:
        own.add_user(ADDRESS)
        own.oauth.client_id = "own.apps.googleusercontent.com"
        file = own.write_client_file(tmp_path / "own.json")
        for begin in (
            lambda: client.begin_add_google("home", client_secrets=file, api_url=own.url),
            lambda: client.begin_login_google("home"),
        ):
            own.approve((begun := begin()).url, ADDRESS)
            client.finish_sign_in(begun)
    assert client.account_settings("home").client_id == own.oauth.client_id


def test_microsoft_needs_no_id_and_a_persons_own_wins(client, microsoft, exchange, bundled_clients):
    own = CLIENT_ID.replace("0", "a")
    for given, used in (None, CLIENT_ID), (own, own):
        begun = client.begin_add_mail("imap", "work", user="me@outlook.com", client_id=given)
        client.cancel_sign_in(begun)
        assert f"client_id={used}" in begun.url
    server = {"host": HOST, "port": exchange.imaps, "ca_file": exchange.ca_file}
    user = exchange.mailbox(2)
    begun = client.begin_add_mail(
        "imap", "work", user=user, login="xoauth2", authority=microsoft.authority, **server
    )
    microsoft.approve(begun.url, user)
    client.finish_sign_in(begun)
    assert finished(client, client.sync()).done == 2


@pytest.mark.parametrize(
    ("option", "said"),
    [
        ("--google-client=web.json", "web.json is for a web application"),
        ("--google-client=missing.json", "Cannot read missing.json"),
        ("--microsoft-client-id=", "not of the form"),
    ],
)
def test_a_bad_client_is_refused_in_plain_words(tmp_path, option, said):
    (tmp_path / "web.json").write_text(json.dumps({"web": {}}))
    command = [sys.executable, PACKAGING / "clients.py", tmp_path, option]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr.startswith("Nothing was built.")) == (1, True)
    assert said in done.stderr
    assert [file.name for file in tmp_path.iterdir()] == ["web.json"]

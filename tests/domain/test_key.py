"""A domain's key is checked before it is saved, and is kept secret."""

import json
import subprocess
import sys

import pytest

from desktopsync.connectors.google.auth.scopes import SCOPES
from desktopsync.core.errors import BadInput, NeedsLogin, SyncError
from desktopsync.core.tasks import State
from tests.domain.test_users import FIRST_COPIES, ONE, copies, sync


def desktopsync(*args):
    command = [sys.executable, "-m", "desktopsync", *args]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    return done.returncode, done.stdout + done.stderr


def test_a_missing_delegation_names_the_client_and_every_scope(client, add, google, tmp_path):
    google.workspace.delegated = set(SCOPES["gmail"])
    with pytest.raises(NeedsLogin, match=f"client ID {google.workspace.client_id}") as refusal:
        add(services=["gmail", "drive"])
    assert (client.settings().domains, (tmp_path / "DesktopSync").exists()) == ({}, False)

    google.workspace.delegated = set(refusal.value.remedy.split()[-1].split(","))
    assert len(google.workspace.delegated) == 4
    add(services=["gmail", "drive"])
    assert sync(client) == [State.COMPLETED] * 6


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"admin": ONE}, "may not list the users"),
        ({"users": ["nobody@example.com"]}, "no active user nobody@example.com"),
        ({"users": ["nobody"]}, "not a mail address"),
        ({"users": [ONE], "admin": ONE}, "exactly one place"),
        ({"key_command": "echo {"}, "is not JSON"),
    ],
)
def test_a_domain_that_cannot_work_is_not_saved(client, add, options, said):
    with pytest.raises(SyncError, match=said):
        add(**options)
    assert client.settings().domains == {}


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"token_uri": "https://example.com/token"}, "neither Google's nor on this computer"),
        ({"private_key": "-----BEGIN PRIVATE KEY-----\nAAAA"}, "damaged private key"),
        ({"client_id": None}, "not a whole key"),
        ({"type": "authorized_user"}, "not a service account's key"),
    ],
)
def test_a_wrong_key_file_is_refused_unsent(client, add, key, google, change, said):
    key.write_text(json.dumps(json.loads(key.read_text()) | change))
    with pytest.raises(BadInput, match=said):
        add()
    assert not google.calls


def test_a_new_key_mends_every_user_and_is_only_in_the_vault(
    client, add, key, google, vault, tmp_path
):
    domain, old = add(), tmp_path / "old.json"
    key.rename(old)
    google.workspace.replace_key()
    assert sync(client) == [State.FAILED] * 3
    assert client.accounts()[0].error.remedy.endswith("desktopsync login corp")
    with pytest.raises(NeedsLogin, match="Invalid JWT Signature"):
        client.login_domain("corp", old)

    client.login_domain("corp", google.write_key_file(key))
    assert [account.error for account in client.accounts()] == [None] * 3
    assert sync(client) == [State.COMPLETED] * 3
    line = json.loads(key.read_text())["private_key"].splitlines()[5]
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert [path for path in files if line.encode() in path.read_bytes()] == [key]
    assert line in vault.get(domain.id)

    client.remove_domain("corp", erase=True)
    assert (vault.get(domain.id), client.accounts()) == (None, [])
    assert not (tmp_path / "DesktopSync/corp").exists()


def test_the_commands_need_no_keyring_with_a_key_command(google, key, tmp_path):
    key.write_text(json.dumps(json.loads(key.read_text())))
    options = "--key-command", "echo >> runs; cat key.json", "--admin", "user0@example.com"
    status, said = desktopsync("add", "domain", "corp", *options, "--api-url", google.url)
    assert (status, said.startswith("Added corp, with 3 users.")) == (0, True), said

    google.inject(503, "users.list")
    status, said = desktopsync("sync", "--no-index")
    assert (status, said.count("cannot be listed")) == (1, 1), said
    assert copies(tmp_path) == FIRST_COPIES
    assert (tmp_path / "runs").read_text() == "\n\n"  # once for each command
    assert desktopsync("remove", "corp", "--keep")[0] == 0
    assert copies(tmp_path) == FIRST_COPIES

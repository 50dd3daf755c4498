"""A step that fails, or is cancelled, leaves everything as it was."""

import errno
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from desktopsync.config.file import put
from desktopsync.connectors.google.address import AddressQuery
from desktopsync.core.errors import BadInput, DiskError, Interrupted, KeyringUnavailable, SyncError
from desktopsync.demo.google import GoogleSimulator
from tests.rig.mailrig import HOST, PASSWORD
from tests.support import add_imap, eventually, finished

ME = "me@example.com"


@pytest.fixture
def server(dovecot):
    return {"host": HOST, "port": dovecot.imaps, "ca_file": dovecot.ca_file}


@pytest.fixture
def google():
    with GoogleSimulator() as simulator:
        simulator.add_user(ME)
        yield simulator


@pytest.fixture
def begin_google(client, google, tmp_path):
    options = {
        "client_secrets": google.write_client_file(tmp_path / "c.json"),
        "api_url": google.url,
    }
    return lambda: client.begin_add_google("home", **options)


@pytest.fixture
def fill_the_disk(monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    return lambda: monkeypatch.setattr("desktopsync.config.file.write", full)


def test_a_remove_that_fails_keeps_the_login(client, dovecot, server, vault, fill_the_disk):
    client.add_imap("work", user=dovecot.mailbox(2), password=PASSWORD, **server)
    vault.locked = True
    with pytest.raises(KeyringUnavailable):
        client.remove("work")
    vault.locked = False
    fill_the_disk()
    with pytest.raises(DiskError):
        client.remove("work")
    assert finished(client, client.sync("work")).done == 2


def test_a_remove_deletes_the_login(client, server, vault):
    client.add_imap("work", user="me", password=PASSWORD, **server)
    client.remove("work")
    assert vault.saved == []


def test_a_sign_in_whose_settings_cannot_be_saved_keeps_the_old_login(
    client, google, begin_google, vault, fill_the_disk
):
    google.approve((begun := begin_google()).url, ME)
    client.finish_sign_in(begun)
    before = vault.saved
    fill_the_disk()
    google.approve((begun := client.begin_login_google("home", fast=True)).url, ME)
    with pytest.raises(DiskError):
        client.finish_sign_in(begun)
    assert vault.saved == before


def test_erasing_a_missing_copy_points_to_keeping(client, dovecot):
    shutil.rmtree(add_imap(client, "work", dovecot, "me").folder)
    with pytest.raises(SyncError, match=r"Nothing was erased.*missing.*--keep") as caught:
        client.remove("work", erase=True)
    assert "start-over" not in str(caught.value)
    client.remove("work")


@pytest.mark.parametrize("kind", ["imap", "pop3"])
def test_a_cancel_during_the_login_check_adds_nothing(client, dovecot, server, tmp_path, kind):
    command = f"touch asked; until [ -e go ]; do sleep 0.02; done; echo {PASSWORD}"
    server["port"] = getattr(dovecot, f"{kind}s")
    begun = client.begin_add_mail(kind, "work", user="me", password_command=command, **server)
    with ThreadPoolExecutor() as pool:
        finishing = pool.submit(client.finish_sign_in, begun)
        eventually((tmp_path / "asked").exists)
        assert client.cancel_sign_in(begun)
        (tmp_path / "go").touch()
        assert isinstance(finishing.exception(), Interrupted)
    assert client.accounts() == []
    assert not (tmp_path / "DesktopSync").exists()


def test_a_cancel_at_the_last_moment_adds_nothing(client, google, begin_google, vault, monkeypatch):
    def address_then_cancel(source, address=AddressQuery.address):
        found = address(source)
        assert client.cancel_sign_in(begun)
        return found

    monkeypatch.setattr(AddressQuery, "address", address_then_cancel)
    google.approve((begun := begin_google()).url, ME)
    with pytest.raises(Interrupted):
        client.finish_sign_in(begun)
    assert (client.accounts(), vault.saved) == ([], [])


def test_a_cancel_that_comes_too_late_says_so(client, server):
    begun = client.begin_add_mail("imap", "work", user="me", **server)
    client.finish_sign_in(begun, PASSWORD)
    assert not client.cancel_sign_in(begun)


def test_a_password_command_runs_once_for_many_syncs(client, dovecot, server, tmp_path):
    command = f"echo >>runs; echo {PASSWORD}"
    client.add_imap("work", user=dovecot.mailbox(2), password_command=command, **server)
    for _ in range(2):
        assert finished(client, client.sync()).error is None
    assert (tmp_path / "runs").read_text() == "\n\n"  # the first was the check


@pytest.mark.parametrize(
    ("choice", "said"),
    [
        ({"only": ["Archiv"]}, "Did you mean Archive"),
        ({"skip": ["zzz"]}, "Choose from: INBOX, Archive"),
        ({"skip": ["inbox", "Archive/"]}, "no folder to copy"),
        ({"only": [""]}, "no folder called ''"),
        ({"skip": list(map(str, range(5001)))}, "More than 5,000"),
    ],
)
def test_a_wrong_choice_of_folders_changes_nothing(client, dovecot, profile, choice, said):
    add_imap(client, "work", dovecot, dovecot.mailbox(5, 2))
    before = profile.config_file.read_text()
    with pytest.raises(BadInput, match=said):
        client.choose_folders("work", **choice)
    assert profile.config_file.read_text() == before


def test_a_choice_of_folders_leaves_the_other_settings_alone(client, dovecot, profile):
    add_imap(client, "work", dovecot, dovecot.mailbox(5, 2))
    put(profile.config_file, ("accounts", "work", "security"), "tls")
    before = profile.config_file.read_text().replace("kind: imap", "kind: imap  # mine")
    profile.config_file.write_text(before)
    client.choose_folders("work", skip=["Archive"])
    assert profile.config_file.read_text() == before + "    skip_folders:\n    - Archive\n"
    client.choose_folders("work")
    assert profile.config_file.read_text() == before

"""The stores for a machine with no desktop keyring."""

import json
import multiprocessing
from base64 import b64decode

import pytest
from keyring.backend import KeyringBackend

from desktopsync.auth.keyring import KeyringVault
from desktopsync.auth.vaults import vault_for
from desktopsync.core.errors import KeyringUnavailable
from desktopsync.core.settings import Secrets, Settings

FILE = {"store": "file", "passphrase_command": "echo open sesame"}
COMMANDS = {
    "store": "command",
    "get_command": 'test ! -e "kept-$DESKTOPSYNC_SECRET_ID" || cat "kept-$DESKTOPSYNC_SECRET_ID"',
    "set_command": 'cat >"kept-$DESKTOPSYNC_SECRET_ID"',
    "delete_command": 'rm "kept-$DESKTOPSYNC_SECRET_ID"',
}


def vault(profile, **secrets):
    return vault_for(profile, lambda: Settings(secrets=Secrets(**secrets)))


@pytest.fixture
def path(profile):
    profile.create()
    return profile.config_dir / "secrets.keyring"


@pytest.mark.parametrize("store", [FILE, COMMANDS], ids=["file", "command"])
def test_each_user_of_a_store_sees_the_others_writes(profile, store):
    one, other, name = vault(profile, **store), vault(profile, **store), "my $(exit) 邮箱"
    assert one.get(name) is None
    for secret in (" pässwörd 密码 ", "two\r\nlines\n", "desktopsync-base64:x"):
        one.set(name, secret)
        assert other.get(name) == secret
    other.delete(name)
    other.delete(name)
    assert one.get(name) is None


def save_ten(profile, writer, together):
    store = vault(profile, **FILE)
    store.set(f"{writer}0", "secret")
    together.wait()
    for number in range(1, 10):
        store.set(f"{writer}{number}", "secret")


def test_processes_that_write_at_once_lose_nothing_and_show_nothing(profile, path):
    processes = multiprocessing.get_context("fork")
    together = processes.Barrier(2)
    writers = [processes.Process(target=save_ten, args=(profile, w, together)) for w in "ab"]
    for writer in writers:
        writer.start()
    for writer in writers:
        writer.join()
    store = vault(profile, **FILE)
    assert {store.get(f"{w}{number}") for w in "ab" for number in range(10)} == {"secret"}
    assert path.stat().st_mode & 0o777 == 0o600
    assert b"secret" not in b64decode(json.loads(path.read_text())["secrets"])


def test_a_wrong_passphrase_or_damage_overwrites_nothing(profile, path, tmp_path, monkeypatch):
    vault(profile, **FILE).set("a", "secret")
    good = path.read_bytes()
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(tmp_path))
    (credential := tmp_path / "desktopsync.passphrase").write_text("open barley\n")
    store = vault(profile, store="file")
    with pytest.raises(KeyringUnavailable, match="passphrase does not open"):
        store.set("b", "other")
    assert path.read_bytes() == good

    credential.write_bytes(b"\xef\xbb\xbfopen sesame \r\n\r\n")
    assert store.get("a") == "secret"
    sealed = json.loads(good)
    flipped = json.dumps(sealed | {"secrets": "AAAA" + sealed["secrets"][4:]}).encode()
    for damaged in (b"", good[:-20], flipped, b"\xff" * 99):
        path.write_bytes(damaged)
        for action in (lambda: store.get("a"), lambda: store.set("b", "other")):
            with pytest.raises(KeyringUnavailable, match="is damaged"):
                action()
        assert path.read_bytes() == damaged


@pytest.mark.parametrize(
    ("store", "message"),
    [
        ({"store": "file"}, "has no passphrase"),
        (FILE | {"passphrase_command": "echo"}, "passphrase command gave nothing"),
        (FILE | {"passphrase_command": "echo hunter2; exit 3"}, "failed with exit status 3"),
        ({"store": "file", "passphrase_file": "gone"}, "profile/gone cannot be read"),
        ({"store": "command"}, "no get command"),
        (COMMANDS | {"get_command": "exit 1"}, "get command failed"),
        (COMMANDS | {"set_command": None}, "no set command"),
        (COMMANDS | {"set_command": "true"}, "does not print what the set command was given"),
    ],
)
def test_a_store_that_cannot_keep_a_secret_says_why(profile, path, monkeypatch, store, message):
    monkeypatch.delenv("CREDENTIALS_DIRECTORY", raising=False)
    with pytest.raises(KeyringUnavailable, match=message) as caught:
        vault(profile, **store).set("a", "hunter2")
    assert "hunter2" not in str(caught.value)
    assert not path.exists()


class PlainText(KeyringBackend):
    priority = 0

    def get_password(self, service, username):
        return "hunter2"

    def set_password(self, service, username, password):
        pass


@pytest.mark.parametrize(
    "backend", [f"{__name__}.PlainText", "keyring.backends.chainer.ChainerBackend"]
)
def test_a_backend_that_may_keep_plain_text_is_refused(monkeypatch, backend):
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", backend)
    with pytest.raises(KeyringUnavailable, match="may keep secrets in plain text"):
        KeyringVault("home").set("a", "hunter2")

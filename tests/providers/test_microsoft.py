"""Microsoft's sign-in and its rotating tokens, against a real Dovecot that checks each token."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from desktopsync.config.file import put
from desktopsync.core.errors import BadInput, KeyringUnavailable, NeedsLogin, SignInRefused
from tests.providers.microsoft import CLIENT_ID
from tests.rig.mailrig import HOST, verify
from tests.support import eventually, finished

HOUR_S = 3600


@pytest.fixture
def options(microsoft, exchange):
    server = {"host": HOST, "port": exchange.imaps, "ca_file": exchange.ca_file}
    return server | {"client_id": CLIENT_ID, "authority": microsoft.authority}


@pytest.fixture
def add(client, microsoft, options):
    def add(user, chosen=None, kind="imap", **changes):
        begun = client.begin_add_mail(kind, "work", user=user, **options | changes)
        microsoft.approve(begun.url, chosen or user)
        return client.finish_sign_in(begun)

    return add


def holds_the_live_token(vault, microsoft):
    (saved,), (live,) = vault.saved, microsoft.refresh_tokens
    return live in saved


def test_mail_is_copied_and_each_rotated_token_is_saved(
    add, client, microsoft, exchange, vault, clock, tmp_path
):
    user = exchange.mailbox(60, 6)
    account = add(user)
    for refreshes in 2, 3:
        assert finished(client, client.sync(full=True)).error is None
        assert microsoft.refreshes == refreshes
        assert holds_the_live_token(vault, microsoft)
        clock.advance(HOUR_S)
        microsoft.access_tokens.clear()
    assert verify(exchange.root, Path(account.folder), user=user).exact
    (token,) = microsoft.refresh_tokens
    files = filter(Path.is_file, tmp_path.rglob("*"))
    assert not [path for path in files if token.encode() in path.read_bytes()]


@pytest.mark.parametrize("kind", ["imap", "pop3"])
def test_a_token_that_is_withdrawn_early_is_replaced(add, client, microsoft, exchange, vault, kind):
    add(exchange.mailbox(2), kind=kind, port=getattr(exchange, f"{kind}s"))
    assert finished(client, client.sync()).done == 2
    microsoft.access_tokens.clear()
    before = microsoft.refreshes
    assert finished(client, client.sync()).error is None
    assert microsoft.refreshes == before + 1
    assert holds_the_live_token(vault, microsoft)


def test_pop3_asks_for_its_own_scope(add, client, microsoft, exchange):
    add(exchange.mailbox(4), kind="pop3", port=exchange.pop3s)
    assert finished(client, client.sync()).done == 4
    assert microsoft.scopes == {"https://outlook.office.com/POP.AccessAsUser.All"}


def test_connections_at_the_same_moment_never_spend_one_token_twice(
    add, client, microsoft, exchange, vault
):
    add(exchange.mailbox(2))
    tasks = client.sync()
    with ThreadPoolExecutor(5) as pool:
        assert [len(found) for found in pool.map(client.folders, ["work"] * 5)] == [1] * 5
    assert finished(client, tasks).done == 2
    assert holds_the_live_token(vault, microsoft)


def test_a_locked_keyring_loses_no_token(add, client, microsoft, exchange, vault):
    add(exchange.mailbox(2))
    vault.locked = True
    with pytest.raises(KeyringUnavailable):
        client.folders("work")
    assert holds_the_live_token(vault, microsoft)

    vault.locked = False
    microsoft.before_answering = lambda: setattr(vault, "locked", True)
    client.sync()
    eventually(lambda: client.queue()[0].waiting_for == "keyring")
    assert client.accounts()[0].items == 0

    vault.locked, microsoft.before_answering = False, lambda: None
    assert finished(client, client.sync()).done == 2
    assert holds_the_live_token(vault, microsoft)


def test_someone_else_cannot_sign_in_for_the_user(add, client, exchange, vault):
    user = exchange.mailbox(1)
    with pytest.raises(NeedsLogin, match=f"Sign in as {user}"):
        add(user, chosen="other")
    assert (client.accounts(), vault.saved) == ([], [])


def test_a_refusal_comes_with_a_request_for_the_administrator(client, microsoft, options):
    microsoft.needs_consent.add(user := "blocked@shop.test")
    begun = client.begin_add_mail("imap", "work", user=user, **options)
    microsoft.approve(begun.url, user)
    with pytest.raises(SignInRefused, match=r"has not allowed this app \(AADSTS90094"):
        client.finish_sign_in(begun)
    consent = f"/organizations/v2.0/adminconsent?client_id={CLIENT_ID}"
    for fact in user, "IMAP.AccessAsUser.All", consent:
        assert fact in " ".join(begun.for_admin)


def test_a_tenants_id_is_an_authority_and_a_personal_account_has_no_administrator(client):
    options = {"user": "me@outlook.com", "client_id": CLIENT_ID, "authority": "shop.test"}
    client.cancel_sign_in(begun := client.begin_add_mail("imap", "work", **options))
    assert begun.url.startswith("https://login.microsoftonline.com/shop.test/oauth2/")
    assert begun.for_admin == ()


def test_a_revoked_login_is_mended_by_signing_in(add, client, microsoft, exchange):
    add(user := exchange.mailbox(3))
    microsoft.refresh_tokens.clear()
    error = finished(client, client.sync()).error
    assert (error.kind, error.remedy) == ("NeedsLogin", "Sign in again: desktopsync login work")
    assert "AADSTS70008" in error.message
    begun = client.begin_login_mail("work")
    microsoft.approve(begun.url, user)
    assert client.finish_sign_in(begun).error is None
    assert finished(client, client.sync()).done == 3


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"authority": "https://login.microsoftonline.com.example.test/common"}, "authority"),
        ({"authority": "https://login.microsoftonline.com@example.test/common"}, "authority"),
        ({"authority": "http://login.microsoftonline.com/common"}, "authority"),
        ({"host": "office365.com.example.test"}, "gets no Microsoft login"),
        ({"client_id": "hunter2"}, "not of the form"),
        ({"password_command": "true"}, "both"),
        ({"login": "password"}, "needs both"),
        ({"client_id": None, "login": "xoauth2"}, "needs both"),
    ],
)
def test_a_sign_in_that_would_go_astray_does_not_begin(client, options, changes, said):
    with pytest.raises(BadInput, match=said) as caught:
        client.begin_add_mail("imap", "work", user="me", **options | changes)
    assert "hunter2" not in str(caught.value)


def test_a_host_changed_by_hand_gets_no_token(add, client, microsoft, exchange, profile):
    add(exchange.mailbox(1))
    put(profile.config_file, ("accounts", "work", "host"), "example.test")
    with pytest.raises(BadInput, match="gets no Microsoft login"):
        client.folders("work")
    assert microsoft.refreshes == 1


def test_a_password_is_explained_before_it_is_asked_for(client):
    with pytest.raises(BadInput, match=r"accepts no passwords.*--client-id"):
        client.begin_add_mail("imap", "work", user="me@outlook.com")


def test_a_token_command_runs_for_every_connection(client, microsoft, exchange, options, tmp_path):
    user = exchange.mailbox(2)

    def expire():
        microsoft.access_tokens.clear()
        (tmp_path / "token").write_text(microsoft.access_token(user))

    expire()
    by_command = {"client_id": None, "login": "xoauth2", "password_command": "cat token"}
    client.add_imap("work", user=user, **options | by_command)
    for _ in range(2):
        expire()
        assert finished(client, client.sync()).error is None

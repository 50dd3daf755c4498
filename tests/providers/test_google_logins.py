"""Projects in Testing, app passwords and administrators' blocks, against the simulator."""

from urllib.error import HTTPError

import pytest

from desktopsync.core.errors import NeedsLogin, SignInRefused
from desktopsync.demo.google import GoogleSimulator
from desktopsync.text import sign_in
from tests.support import finished

ME = "me@example.com"
DAY_S = 86_400


@pytest.fixture
def google(clock):
    with GoogleSimulator(clock) as simulator:
        simulator.add_user(ME)
        yield simulator


@pytest.fixture
def begin(client, google, tmp_path):
    file = google.write_client_file(tmp_path / "client.json")
    return lambda user=ME: client.begin_add_google(
        "home", client_secrets=file, api_url=google.url, user=user
    )


def test_testing_blocks_the_owner_until_the_help_is_followed(client, google, begin):
    google.oauth.leave_in_testing()
    begun = begin()
    with pytest.raises(HTTPError, match="403") as blocked:
        google.approve(begun.url, ME)
    with blocked.value as page:
        assert b"Access blocked" in page.read()
    assert "“Test users”" in begun.if_blocked[0]
    assert "auth/audience?project=sample-project" in begun.if_blocked[0]
    google.oauth.test_users.add(ME)
    google.approve(begun.url, ME)
    assert client.finish_sign_in(begun).in_testing


def test_a_login_that_ends_is_dated_and_announced_a_day_ahead(client, google, begin, clock):
    google.oauth.leave_in_testing(ME)
    google.approve((begun := begin()).url, ME)
    account = client.finish_sign_in(begun)
    assert account.login_ends_at == pytest.approx(clock.now() + 7 * DAY_S, abs=120)
    assert "only 7 days" in sign_in.login_end(account, clock.now()).remedy
    assert any("Google ends this login" in check.note for check in client.check_up())
    assert sign_in.login_ends_soon(account, account.login_ends_at - DAY_S - 1) is None
    assert sign_in.login_ends_soon(account, account.login_ends_at - DAY_S)

    clock.advance(7 * DAY_S + 120)
    assert "project is in Testing" in finished(client, client.sync()).error.message
    assert sign_in.login_end(client.accounts()[0], clock.now()) is None

    google.oauth.publish()
    google.approve((begun := client.begin_login_google("home")).url, ME)
    account = client.finish_sign_in(begun)
    assert (account.login_ends_at, account.in_testing) == (None, False)


def test_access_for_a_month_is_not_put_down_to_testing(client, google, begin, clock):
    google.oauth.grant_life_s, google.oauth.tells_grant_life = 30 * DAY_S, True
    google.approve((begun := begin()).url, ME)
    ending = sign_in.login_end(client.finish_sign_in(begun), clock.now())
    assert ending.remedy == "Sign in again: desktopsync login home"


def test_an_administrators_block_comes_with_a_request_to_send(client, google, begin):
    google.oauth.blocked_by_admin.add(ME)
    google.approve((begun := begin()).url, ME)
    with pytest.raises(SignInRefused, match="admin_policy_enforced"):
        client.finish_sign_in(begun)
    for fact in ME, google.oauth.client_id, "gmail.readonly":
        assert fact in " ".join(begun.for_admin)
    client.cancel_sign_in(personal := begin("me@gmail.com"))
    assert personal.for_admin == ()


def test_gmail_takes_an_app_password_as_google_shows_it_and_no_other(client, google, vault):
    google.add_user(user := "me@gmail.com")
    google.oauth.app_passwords[user] = "abcdefghijklmnop"
    imap = {"host": "127.0.0.1", "port": google.imap.port, "ca_file": google.imap.ca_file}
    with pytest.raises(NeedsLogin, match="app password"):
        client.add_imap("mail", user=user, password="my usual one", **imap)
    client.add_imap("mail", user=user, password="abcd\xa0efgh ijkl mnop ", **imap)
    assert vault.saved == ["abcdefghijklmnop"]

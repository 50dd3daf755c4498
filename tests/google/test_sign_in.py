import json
import logging
import os
import socket
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import parse_qsl, urlsplit

import pytest
import requests
from msgspec.structs import replace

from desktopsync.connectors.google.auth.login import BrowserSignIn, allowed, client_of
from desktopsync.connectors.google.auth.scopes import SCOPES
from desktopsync.core.errors import (
    BadInput,
    Interrupted,
    KeyringUnavailable,
    NeedsLogin,
    SyncError,
    Transient,
)
from desktopsync.demo.google import Reply, Wire
from tests.google.parts import ADDRESS, account_at, sign_in, whose
from tests.support import eventually

DAY_S = 86_400


@pytest.fixture
def flow(google, client):
    flow = BrowserSignIn(client, ["gmail"], ADDRESS, clock=google.clock)
    yield flow
    flow.cancel()


def asked(flow):
    return dict(parse_qsl(urlsplit(flow.url).query))


def listener(flow):
    return "127.0.0.1", urlsplit(asked(flow)["redirect_uri"]).port


def test_sign_in_asks_to_read_only_and_yields_a_lasting_login(google, client, flow):
    assert asked(flow)["scope"] == "https://www.googleapis.com/auth/gmail.readonly"
    assert asked(flow)["code_challenge_method"] == "S256"
    assert asked(flow)["login_hint"] == ADDRESS
    assert "You can close this tab" in google.approve(flow.url, ADDRESS)
    secret = flow.wait()
    assert [json.loads(secret)["refresh_token"]] == list(google.oauth.refresh_tokens)
    assert json.loads(secret)["scopes"] == [*SCOPES["gmail"]]
    assert client_of(account_at(google.url, client), secret) == client
    assert not [name for name in os.environ if name.startswith("OAUTHLIB")]


@pytest.mark.parametrize(
    ("service", "scopes"),
    [
        ("gmail", "gmail.modify drive.readonly"),
        ("calendar", "calendar.events calendar.calendarlist.readonly drive.readonly"),
        ("contacts", "contacts userinfo.email drive.readonly"),
        ("drive", "drive"),
    ],
)
def test_only_two_way_services_get_a_scope_that_writes(google, client, service, scopes):
    flow = BrowserSignIn(client, [service, "drive"], two_way=[service])
    assert {scope.split("/auth/")[1] for scope in asked(flow)["scope"].split()} == {*scopes.split()}
    google.approve(flow.url, ADDRESS)
    secret = flow.wait()
    assert allowed(secret) == {service, "drive"}
    assert allowed(secret, two_way=SCOPES) == {service}


def test_stray_idle_and_forged_requests_do_not_end_a_sign_in(google, flow):
    back = asked(flow)["redirect_uri"]
    with socket.create_connection(listener(flow)), socket.create_connection(listener(flow)) as odd:
        odd.sendall(b"\x16\x03\x01 not HTTP\r\n\r\n")
        for path in ("favicon.ico", "?code=x", "?code=x&state=wrong", "?error=x&state=%C3%A9"):
            assert requests.get(back + path).status_code == 400
        google.approve(flow.url, ADDRESS)
        assert json.loads(flow.wait())["refresh_token"] in google.oauth.refresh_tokens
    assert google.calls["token"] == 1


def test_cancelling_ends_the_wait_and_frees_the_port(flow):
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(flow.wait)
        flow.cancel()
        assert isinstance(waiting.exception(), Interrupted)
    with socket.create_server(listener(flow)):
        pass


def test_cancelling_ends_a_token_exchange_that_hangs(google, flow):
    google.inject(Wire.SILENT, "token")
    google.approve(flow.url, ADDRESS)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(flow.wait)
        eventually(lambda: google.calls["token"])
        flow.cancel()
        assert isinstance(waiting.exception(20), Interrupted)


def test_a_sign_in_left_alone_ends(google, flow):
    google.clock.advance(601)
    with pytest.raises(SyncError, match="within 10 minutes"):
        flow.wait()


def test_a_denial_is_explained_in_the_browser_and_the_app(google, flow):
    assert "Access was not allowed" in google.deny(flow.url)
    with pytest.raises(SyncError, match="Access was not allowed"):
        flow.wait()


def test_words_in_a_refusal_stay_words(flow):
    query = {"state": asked(flow)["state"], "error": "<b>\x1b[2J"}
    assert "&lt;b&gt;" in requests.get(asked(flow)["redirect_uri"], query).text
    with pytest.raises(SyncError, match=r'"<b> \[2J"'):
        flow.wait()


def test_an_unticked_box_is_explained(google, flow):
    google.approve(flow.url, ADDRESS, scopes=[])
    with pytest.raises(SyncError, match="tick the box"):
        flow.wait()


def test_more_scopes_than_were_asked_for_are_no_error(google, flow):
    scopes = ["openid", *SCOPES["gmail"]]
    tokens = {"access_token": "a", "refresh_token": "r", "scope": " ".join(scopes)}
    google.inject(Reply.json(tokens), "token")
    google.approve(flow.url, ADDRESS)
    assert json.loads(flow.wait())["scopes"] == scopes


def test_an_outdated_client_secret_is_explained(google, client):
    with pytest.raises(SyncError, match="does not accept the OAuth client"):
        sign_in(google, replace(client, client_secret="outdated"))


@pytest.mark.parametrize("services", [[], ["photos"]])
def test_unknown_services_are_bad_input(client, services):
    with pytest.raises(BadInput, match="Choose from: gmail"):
        BrowserSignIn(client, services)


def test_no_secret_is_logged_at_any_level(google, client, connect, caplog):
    caplog.set_level(logging.DEBUG)
    secret = sign_in(google, client)
    whose(connect(get_secret=lambda: secret).source)
    assert "/token" in caplog.text
    oauth = google.oauth
    secrets = [oauth.client_secret, *oauth.access_tokens, *oauth.refresh_tokens]
    assert [secret for secret in secrets if secret in caplog.text] == []


def test_threads_share_one_refresh_until_the_token_is_old(google, reader):
    google.calls.clear()
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(lambda _: whose(reader.source), range(16))) == {ADDRESS}
    assert google.calls["token"] == 1
    google.clock.advance(3500)
    whose(reader.source)
    assert google.calls == {"token": 2, "getProfile": 17}


def test_a_refused_access_token_is_replaced_unnoticed(google, reader):
    whose(reader.source)
    google.oauth.access_tokens.clear()
    assert whose(reader.source) == ADDRESS


def test_a_401_that_survives_one_refresh_needs_a_login(google, reader):
    google.inject(401, "getProfile", times=None)
    with pytest.raises(NeedsLogin):
        whose(reader.source)
    assert google.calls["getProfile"] == 2


def test_a_revoked_login_says_how_to_sign_in_and_a_new_one_is_picked_up(
    google, client, secret, connect
):
    secrets = [secret]
    source = connect(get_secret=lambda: secrets[-1]).source
    whose(source)
    google.revoke(ADDRESS)
    with pytest.raises(NeedsLogin) as caught:
        whose(source)
    assert caught.value.remedy == "Sign in again: desktopsync login 'my mail'"
    assert "Testing" not in caught.value.message
    secrets.append(sign_in(google, client))
    assert whose(source) == ADDRESS


def test_access_for_a_limited_time_is_said_to_be_over(google, client, connect):
    google.oauth.grant_life_s, google.oauth.tells_grant_life = DAY_S, True
    secret = sign_in(google, client)
    google.clock.advance(8 * DAY_S)
    with pytest.raises(NeedsLogin, match="for a limited time"):
        whose(connect(get_secret=lambda: secret).source)


@pytest.mark.parametrize("told", [False, True])
def test_an_expiry_after_a_week_is_put_down_to_testing_mode(google, client, connect, told):
    google.oauth.grant_life_s, google.oauth.tells_grant_life = 7 * DAY_S, told
    secret = sign_in(google, client)
    source = connect(get_secret=lambda: secret).source
    google.clock.advance(6 * DAY_S)
    assert whose(source) == ADDRESS
    google.clock.advance(DAY_S + 1)
    with pytest.raises(NeedsLogin, match="project is in Testing"):
        whose(source)


@pytest.mark.parametrize(
    ("effect", "kind", "words"),
    [
        (503, Transient, "HTTP 503"),
        (Wire.CUT, Transient, "broke"),
        (Reply.html("Log in to this network"), Transient, "no usable answer"),
        (Reply.json({"error": "invalid_grant"}, 500), Transient, "HTTP 500"),
        (Reply.json({"error": "admin_policy_enforced"}, 400), SyncError, "administrator"),
    ],
)
def test_no_other_failure_to_refresh_is_a_sign_out(google, reader, effect, kind, words):
    google.inject(effect, "token")
    with pytest.raises(kind, match=words) as caught:
        whose(reader.source)
    assert type(caught.value) is kind
    assert whose(reader.source) == ADDRESS


@pytest.mark.parametrize("fate", ["rotated", "deleted"])
def test_a_client_that_is_gone_asks_for_a_sign_in_with_its_new_file(google, reader, fate):
    if fate == "rotated":
        google.oauth.client_secret = "another"
    else:
        google.inject(Reply.json({"error": "deleted_client"}, 401), "token")
    with pytest.raises(NeedsLogin, match="does not accept the OAuth client") as caught:
        whose(reader.source)
    assert "new file" in caught.value.remedy
    assert caught.value.remedy.endswith("desktopsync login 'my mail' --client-secrets FILE")


def test_a_locked_keyring_is_reported_as_it_is(connect):
    locked = KeyringUnavailable("The keyring is locked.")

    def get_secret():
        raise locked

    with pytest.raises(KeyringUnavailable) as caught:
        connect(get_secret=get_secret).source.collections()
    assert caught.value is locked


def test_a_garbled_secret_asks_for_the_client_file(google, client, connect):
    with pytest.raises(NeedsLogin, match="--client-secrets"):
        whose(connect(get_secret=lambda: "garbled").source)
    with pytest.raises(BadInput, match="--client-secrets"):
        client_of(account_at(google.url, client), "garbled")

import json

import pytest

from desktopsync.connectors.google.auth.login import OAuthClient, check_url, read_client_file
from desktopsync.core.errors import BadInput

INSTALLED = {
    "client_id": "1-a.apps.googleusercontent.com",
    "project_id": "my-project",
    "auth_uri": "https://accounts.google.com/o/oauth2/auth",
    "token_uri": "https://oauth2.googleapis.com/token",
    "auth_provider_x509_cert_url": "https://www.googleapis.com/oauth2/v1/certs",
    "client_secret": "hush-hush",
    "redirect_uris": ["http://localhost"],
}


def installed(**changes):
    return json.dumps({"installed": INSTALLED | changes})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_client_file_is_read_however_an_editor_saved_it(tmp_path, encoding):
    (tmp_path / "c.json").write_text(installed(), encoding)
    client = read_client_file(tmp_path / "c.json")
    assert client == OAuthClient(
        INSTALLED["client_id"],
        "hush-hush",
        INSTALLED["auth_uri"],
        INSTALLED["token_uri"],
        "my-project",
    )
    assert "hush" not in repr(client)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (json.dumps({"web": INSTALLED}), "web application"),
        (json.dumps({"type": "service_account", "private_key": "hush"}), "service account"),
        (json.dumps({"refresh_token": "hush"}), "not an OAuth client"),
        ("[]", "not an OAuth client"),
        ("", "not JSON"),
        (installed()[:-20], "not JSON"),
        ("[" * 50_000, "not JSON"),
        (" " * 200_000 + installed(), "too large"),
        (json.dumps({"installed": {"client_id": "a"}}), "client_secret"),
        (installed(client_secret="hush\nhush"), "client_secret"),
        (installed(client_id=7), "client_id"),
        (installed(token_uri="https://example.org/token"), "example.org"),
        (installed(auth_uri="http://accounts.google.com/auth"), "http://accounts"),
    ],
    ids=lambda value: value[:20],
)
def test_a_wrong_file_gets_its_cause_and_a_remedy(tmp_path, text, cause):
    (tmp_path / "c.json").write_text(text)
    with pytest.raises(BadInput, match=cause) as caught:
        read_client_file(tmp_path / "c.json")
    assert "c.json" in caught.value.message
    assert "Desktop app" in caught.value.remedy
    assert "hush" not in str(caught.value)


@pytest.mark.parametrize("name", ["missing.json", "."])
def test_a_path_that_is_no_file_is_bad_input(tmp_path, name):
    with pytest.raises(BadInput, match="Cannot read"):
        read_client_file(tmp_path / name)


@pytest.mark.parametrize(
    "url",
    [
        "https://gmail.googleapis.com",
        "https://oauth2.googleapis.com:443/token",
        "http://127.0.0.1:8080/",
        "http://localhost:1/o/oauth2/v2/auth",
        "https://[::1]:8443",
    ],
)
def test_google_and_loopback_are_trusted(url):
    assert check_url(url) is None


@pytest.mark.parametrize(
    "url",
    [
        "",
        "127.0.0.1:8080",
        "http://gmail.googleapis.com/",
        "https://gmail.googleapis.com.example.org/",
        "https://storage.googleapis.com/bucket/page.html",
        "https://example.org\\@accounts.google.com/",
        "https://accounts.google.com@example.org/",
        "http://127.0.0.1.example.org/",
        "http://127.0.0.1:99999/",
        "http://127.0.0.1/\n",
        "file:///etc/hosts",
    ],
)
def test_no_other_address_is(url):
    with pytest.raises(BadInput, match="not an address of Google's"):
        check_url(url)

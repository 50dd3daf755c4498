"""Plain text and self-signed certificates: for this computer only, and only when asked for."""

import socket

import pytest

from desktopsync.config.file import put
from desktopsync.core.errors import BadInput, SyncError
from tests.rig.mailrig import HOST, PASSWORD
from tests.support import finished

AWAY = "mail.example.test"


@pytest.fixture
def add(client, dovecot):
    def add(kind="imap", **options):
        usual = {"user": dovecot.mailbox(3), "host": HOST, "port": getattr(dovecot, kind)}
        begun = client.begin_add_mail(kind, "bridge", **usual | options)
        return client.finish_sign_in(begun, PASSWORD)

    return add


@pytest.mark.parametrize("kind", ["imap", "pop3"])
@pytest.mark.parametrize(
    "way", [{"security": "none"}, {"security": "starttls", "self_signed": True}], ids=str
)
def test_mail_is_copied_through_a_bridge(add, client, kind, way):
    add(kind, **way)
    assert finished(client, client.sync()).done == 3


def test_an_unknown_certificate_is_refused_until_it_is_trusted(add, dovecot):
    with pytest.raises(SyncError, match=r"is not trusted.*--self-signed"):
        add(port=dovecot.imaps)
    assert add(port=dovecot.imaps, self_signed=True).error is None


def test_another_certificate_on_the_port_gets_no_password(add, client, profile):
    add(security="starttls", self_signed=True)
    trusted = client.account_settings("bridge").certificate_sha256
    put(profile.config_file, ("accounts", "bridge", "certificate_sha256"), "ab" * 32)
    assert "not the one that you trusted" in finished(client, client.sync()).error.message
    with pytest.raises(SyncError, match="not the one that you trusted"):
        client.finish_sign_in(client.begin_login_mail("bridge"), PASSWORD)
    client.finish_sign_in(client.begin_login_mail("bridge", self_signed=True), PASSWORD)
    assert client.account_settings("bridge").certificate_sha256 == trusted
    assert finished(client, client.sync()).done == 3


@pytest.mark.parametrize("host", [AWAY, "localhost.example.test", "127.0.0.1.example.test"])
@pytest.mark.parametrize("way", [{"security": "none"}, {"self_signed": True}], ids=str)
def test_no_other_host_is_a_bridge(client, host, way):
    with pytest.raises(BadInput, match="is not this computer"):
        client.begin_add_mail("imap", "bridge", user="me", host=host, **way)


@pytest.mark.parametrize(
    "way", [{"security": "none"}, {"security": "starttls", "self_signed": True}], ids=str
)
def test_a_host_changed_by_hand_gets_no_login(add, client, profile, way):
    add(**way)
    put(profile.config_file, ("accounts", "bridge", "host"), AWAY)
    with pytest.raises(BadInput, match="is not this computer"):
        client.folders("bridge")


def test_a_bridge_that_is_not_running_is_to_be_started(add):
    with socket.socket() as unused:
        unused.bind((HOST, 0))
        with pytest.raises(SyncError, match="start it"):
            add(port=unused.getsockname()[1], self_signed=True)


def test_a_proton_address_leads_to_its_bridge(client, dovecot):
    found = client.look_up("me@proton.me")
    assert (found.host, found.port, found.security) == ("127.0.0.1", 1143, "starttls")
    client.add_imap("proton", user="me@proton.me", port=dovecot.imap, password=PASSWORD)
    saved = client.account_settings("proton")
    assert (saved.security, len(saved.certificate_sha256)) == ("starttls", 64)

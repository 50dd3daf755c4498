"""A server that misbehaves gets a clear error, and costs neither a file nor the password."""

import hashlib
import itertools
from contextlib import closing

import pytest
from msgspec.structs import replace

from desktopsync.connectors.dav.client import Client
from desktopsync.connectors.dav.errors import Insecure, NotDav, Unapproved
from desktopsync.connectors.dav.multistatus import read_rows
from desktopsync.connectors.dav.paths import item_id
from desktopsync.connectors.dav.settings import Dav, DavAccount
from desktopsync.core.errors import BadInput, NeedsLogin, Throttled, Unreachable
from tests.dav.parts import event
from tests.dav.reading import Copy, is_multiget, only, rewriting, without_rows
from tests.rig.httprelay import Relay, Reply, answer, cut_reply

START = b'<multistatus xmlns="DAV:">'
BOMB = b'<!DOCTYPE multistatus [<!ENTITY a "aaaa"><!ENTITY b "&a;&a;">]>%b&b;</multistatus>' % START


def _endless(request, forward):
    return Reply(207, itertools.chain([START + b"<response>"], itertools.repeat(b"<a/>" * 9999)))


def _circle(request, forward):
    return Reply(302, b"", {"Location": request.path})


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        (answer(401), "does not accept the password"),
        (_circle, "redirects in a circle"),
        (answer(200, b"<!DOCTYPE html><html><body>Log in"), "sent a web page"),
        (answer(207, BOMB), "unsafe to read"),
        (_endless, "more than 30 MB"),
        (answer(207, START), "cut short"),
        (answer(207, START + b"</multistatus>"), "cut short"),
        (answer(404), "has nothing at this address"),
        (cut_reply, "broke or fell silent"),
    ],
)
def test_a_bad_reply_is_named_and_loses_nothing(client, dav, tmp_path, fault, said):
    copy = Copy(client, dav, tmp_path, services=["caldav"])
    dav.put(dav.calendar, event("Old"))
    copy.sync()
    dav.put(dav.calendar, event("New"))
    dav.relay.switches.append(only(lambda request: request.path != dav.calendar_home, fault))
    assert said in copy.errors()
    assert (copy.titles(), copy.files("Removed")) == (["Old"], {})


def test_one_item_that_breaks_the_xml_or_is_withheld_costs_only_itself(client, dav, tmp_path):
    copy = Copy(client, dav, tmp_path, services=["caldav"])
    for title in "A", "Bell", "Withheld":
        dav.put(dav.calendar, event(title), f"{title.lower()}.ics")
    dav.relay.switches += [
        only(is_multiget, rewriting(lambda body: body.replace(b"Bell", b"\x07"))),
        only(is_multiget, without_rows(b"withheld")),
        only(lambda request: "withheld" in request.path, answer(404)),
    ]
    assert "does not send it" in copy.errors()
    assert copy.titles() == ["A", "Bell"]
    dav.relay.switches.clear()
    client.retry(client.problems()[0].id)
    copy.sync()
    assert copy.titles() == ["A", "Bell", "Withheld"]


def test_hostile_names_stay_in_the_copy(client, dav, tmp_path):
    copy = Copy(client, dav, tmp_path, services=["caldav"])
    titles = "../../out", "CON", "x" * 900, "a/b", ".."
    for title in "..", "../../out", ".desktopsync":
        calendar = dav.make_calendar(title)
        for each in titles:
            dav.put(calendar, event(each, kind="VTODO"))
    copy.sync()
    found = [path.relative_to(copy.root) for path in tmp_path.rglob("*.ics")]
    assert len(found) == 15
    assert {(path.parts[0], len(path.parts)) for path in found} == {("Calendar", 3)}


@pytest.mark.parametrize(
    ("href", "id"),
    [
        ("/c/a%20b%40c.ics", "a%20b@c.ics"),
        ("https://other/c/a b@c.ics", "a%20b@c.ics"),
        ("/c/%2e%2e", ""),
        ("/c/..%2fx?y", "..%2Fx%3Fy"),
        ("/c/%ff", "%FF"),
    ],
)
def test_an_id_has_one_spelling_and_stays_in_its_collection(href, id):
    assert item_id(href) == id


@pytest.mark.parametrize("size", [1, 7, 10_000])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_declaration_is_refused_however_it_arrives(size, encoding):
    text = f"<!--{' ' * 600}-->{BOMB.decode()}".encode(encoding)
    with pytest.raises(NotDav, match="unsafe"):
        read_rows((text[at : at + size] for at in range(0, len(text), size)), "https://h/", print)


@pytest.fixture
def relay():
    with Relay() as relay:
        yield relay


def _ask(relay, url=None, **settings):
    account = DavAccount(user="me", url=relay.url, ca_file=str(relay.ca_file))
    with closing(Client(replace(account, **settings), lambda: "pässword", Dav)) as client:
        return client.request("REPORT", url or relay.url, b"<asked/>")


def test_a_redirect_keeps_method_and_body_and_needs_approval(relay):
    with Relay() as other:
        relay.switches.append(answer(301, Location=f"{other.url}dav/"))
        with pytest.raises(Unapproved):
            _ask(relay)
        assert not other.requests
        assert _ask(relay, allowed_hosts=(other.url,)).url == f"{other.url}dav/"
    (request,) = other.requests
    assert (request.method, request.body) == ("REPORT", b"<asked/>")
    assert request.headers["Authorization"] == "Basic bWU6cMOkc3N3b3Jk"


def test_the_password_needs_a_trusted_certificate_and_a_plain_address(relay, tmp_path):
    with pytest.raises(Unreachable, match="not trusted"):
        _ask(relay, ca_file=None)
    with pytest.raises(BadInput, match="No certificate"):
        _ask(relay, ca_file=str(tmp_path / "missing.pem"))
    with pytest.raises(Insecure):
        _ask(relay, relay.url.replace("//", "//someone@"))
    assert not relay.requests


@pytest.mark.parametrize(
    ("url", "is_approved"),
    [
        ("https://P12-caldav.example.com:443/x", True),
        ("https://dav.example.org", True),
        ("http://dav.example.org/", False),
        ("https://dav.example.org:8443/", False),
        ("https://notexample.com/", False),
        ("https://a.example.com.example.net/", False),
        ("https://a.example.com@example.net/", False),
        ("https://example.net\\.example.com/", False),
    ],
)
def test_which_addresses_are_approved(url, is_approved):
    hosts = "https://*.example.com", "http://dav.example.org"
    account = DavAccount(user="me", url="https://dav.example.org/dav/", allowed_hosts=hosts)
    assert account.approves(url) is is_approved


def test_digest_is_answered_once(relay):
    challenge = answer(401, WWW_Authenticate='Digest realm="r", nonce="n", qop="auth"')
    relay.switches.append(challenge)
    with pytest.raises(NeedsLogin):
        _ask(relay)
    _, second = relay.requests
    assert second.headers["Authorization"].startswith('Digest username="me", realm="r", nonce="n"')


def test_a_server_that_wants_digest_gets_the_right_answer(relay):
    def md5(text):
        return hashlib.md5(text.encode(), usedforsecurity=False).hexdigest()

    def wants_digest(request, forward):
        right = md5(f"{md5('me:r:pässword')}:n:{md5('REPORT:/')}")
        if f'response="{right}"' in request.headers["Authorization"]:
            return Reply(200)
        return Reply(401, b"", {"WWW-Authenticate": 'Digest realm="r", nonce="n"'})

    relay.switches.append(wants_digest)
    assert _ask(relay).ok


def test_a_request_for_a_pause_is_heeded(relay):
    relay.switches.append(answer(503, Retry_After="120"))
    with pytest.raises(Throttled):
        _ask(relay)

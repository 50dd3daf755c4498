"""Finding a person's calendars and address books, and where the password goes on the way."""

import base64
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from desktopsync.connectors.mail.autoconfig import presets
from desktopsync.core.errors import BadInput, HostNotAllowed, NeedsLogin, SyncError, Unreachable
from tests.providers.fixtures import *  # noqa: F403  # whose `client` keeps the look-ups on loopback
from tests.rig import PASSWORD, on_every_dav_server
from tests.rig.httprelay import Relay, Reply, answer

BOTH = ("caldav", "carddav")


def add(client, dav, name="Home", password=PASSWORD, **options):
    usual = {"user": dav.name, "url": dav.url, "ca_file": dav.ca_file}
    client.add_dav(name, password, **usual | options)
    return client.account_settings(name)


def names(client, service, name="Home"):
    return [folder.name for folder in client.folders(name, service) if folder.selected]


def logins(relay, status=None):
    requests = (request for request in relay.requests if status in (None, request.status))
    sent = filter(None, (request.headers.get("Authorization") for request in requests))
    return [base64.b64decode(each.split()[1]).decode().partition(":")[0] for each in sent]


def only_at(word, switch):
    def quirk(request, forward):
        hit = word in request.path or word.encode() in request.body
        return switch(request, forward) if hit else forward(request)

    return quirk


def without_contacts(request, forward):
    request.body = request.body.replace(b"addressbook-home-set", b"getlastmodified")
    return forward(request)


@on_every_dav_server
def test_any_address_at_the_server_finds_everything(client, dav):
    origin = dav.url.rstrip("/")
    pasted = (
        dav.url,
        f" {origin.removeprefix('https://')} ",
        origin + dav.calendar_home,
        origin + dav.calendar.rstrip("/"),
        origin + dav.book,
    )
    for number, url in enumerate(pasted):
        name = f"A{number}"
        assert add(client, dav, name, url=url).services == BOTH
        assert names(client, "caldav", name) == ["Personal"]
        assert names(client, "carddav", name) == ["Contacts"]
        client.remove(name)


def test_a_calendar_is_found_on_a_server_with_no_principals(client, dav):
    def no_principal(request, forward):
        request.body = request.body.replace(b"current-user-principal", b"getlastmodified")
        request.body = request.body.replace(b"calendar-home-set", b"getcontenttype")
        return without_contacts(request, forward)

    dav.relay.switches.append(no_principal)
    for path in dav.calendar, dav.calendar_home:
        assert add(client, dav, url=dav.url.rstrip("/") + path).services == ("caldav",)
        assert names(client, None) == ["Personal"]
        client.remove("Home", erase=True)


def test_the_whole_address_is_tried_and_then_its_local_part(client, dav):
    address = f"{dav.name}@shop.test"
    account = add(client, dav, user=address)
    assert (account.user, account.login_name) == (address, dav.name)
    assert logins(dav.relay, 401) == [address]
    assert names(client, "caldav") == ["Personal"]


def test_a_wrong_password_is_tried_once_and_saves_nothing(client, dav):
    with pytest.raises(NeedsLogin, match=r"does not accept the password.*app password"):
        add(client, dav, password="wrong")
    assert logins(dav.relay, 401) == [dav.name]
    assert client.accounts() == []


def test_a_server_with_one_service_gives_that_one_and_can_gain_the_other(client, dav):
    to_web_site = only_at("remote.php", answer(302, Location="https://localhost:1/"))
    dav.relay.switches += without_contacts, to_web_site
    with pytest.raises(BadInput, match="Nothing to copy was found"):
        add(client, dav, services=["carddav"])
    assert add(client, dav).services == ("caldav",)
    dav.relay.switches.clear()
    client.finish_sign_in(client.begin_login("Home", services="caldav, CardDAV"), PASSWORD)
    assert names(client, "carddav") == ["Contacts"]

    dav.relay.switches.append(without_contacts)
    with pytest.raises(BadInput, match="--services caldav"):
        client.finish_sign_in(client.begin_login("Home"), PASSWORD)
    assert client.account_settings("Home").services == BOTH


@pytest.mark.parametrize("status", [401, 403, 500])
def test_a_service_that_fails_is_not_taken_for_one_that_is_absent(client, dav, status):
    dav.relay.switches.append(only_at("addressbook", answer(status)))
    with pytest.raises(SyncError, match=r"Address books: .*--services caldav"):
        add(client, dav)
    assert add(client, dav, services=["caldav"]).services == ("caldav",)


def test_calendars_are_chosen_before_the_first_download(client, dav):
    dav.make_calendar("Work")
    with pytest.raises(BadInput, match="Did you mean Work"):
        add(client, dav, calendars=["Wrk"])
    add(client, dav, calendars=["Work"])
    assert (names(client, "caldav"), names(client, "carddav")) == (["Work"], ["Contacts"])


def test_a_host_from_a_redirect_gets_nothing_until_it_is_allowed(client, dav):
    with Relay() as front:
        front.switches.append(lambda r, _: Reply(301, headers={"Location": dav.url + r.path[1:]}))
        with pytest.raises(HostNotAllowed, match="--allowed-hosts") as refusal:
            add(client, dav, url=front.url)
        assert refusal.value.host == urlsplit(dav.url).netloc
        assert dav.relay.requests == []
        add(client, dav, url=front.url, allowed_hosts=[refusal.value.host])
    assert names(client, "caldav") == ["Personal"]


def test_a_host_from_the_dns_gets_no_login_until_it_is_allowed(internet, client, dav):
    port = dav.relay.port
    internet.records["_caldavs._tcp.shop.test", "SRV"] = [f"0 1 {port} localhost."]
    internet.records["_caldavs._tcp.shop.test", "TXT"] = [f'"path={dav.calendar_home}"']
    options = {"user": f"{dav.name}@shop.test", "url": None}
    with pytest.raises(HostNotAllowed, match=f"localhost:{port} is named in the domain's DNS"):
        add(client, dav, **options)
    assert [request.path for request in dav.relay.requests] == [dav.calendar_home]
    assert logins(dav.relay) == []
    assert not any(dav.name in each for each in internet.heard)
    assert add(client, dav, allowed_hosts=[f"localhost:{port}"], **options).services == BOTH
    client.finish_sign_in(client.begin_login("Home"), PASSWORD)  # it is not asked about again


def test_the_well_known_page_of_a_domain_leads_to_its_server(internet, client, dav, tmp_path):
    (both := tmp_path / "both.pem").write_text(
        internet.ca_file.read_text() + Path(dav.ca_file).read_text()
    )
    for service in BOTH:
        page = f"/.well-known/{service}"
        internet.pages[f"https://shop.test{page}"] = dav.url.rstrip("/") + page
    options = {"user": f"{dav.name}@shop.test", "url": None, "ca_file": both}
    with pytest.raises(HostNotAllowed, match=r"a reply from shop\.test") as refusal:
        add(client, dav, **options)
    assert logins(dav.relay) == []
    assert add(client, dav, allowed_hosts=[refusal.value.host], **options).services == BOTH


@pytest.mark.parametrize(
    ("switch", "said"),
    [
        (answer(302, Location="/again"), "redirects in a circle"),
        (answer(302, Location="http://shop.test/"), "without https://"),
        (answer(302, Location="https://*.shop.test/"), "not valid"),
        (answer(200, b"<!DOCTYPE html><html>Welcome</html>"), "a web page"),
        (answer(207, b'<!DOCTYPE a [<!ENTITY b "c">]><multistatus xmlns="DAV:"/>'), "unsafe"),
        (answer(207, b'<multistatus xmlns="DAV:"><response>'), "cut short"),
        (answer(207, b'<multistatus xmlns="DAV:"/>'), "Nothing to copy was found"),
        (answer(404), "Nothing to copy was found"),
        (answer(403), "does not allow"),
        (answer(502), "status 502"),
    ],
)
def test_what_is_no_dav_server_gets_a_clear_error(internet, client, switch, said):
    with Relay() as relay:
        relay.switches.append(switch)
        with pytest.raises(SyncError, match=said) as refusal:
            client.add_dav("Home", "secret", user="me", url=relay.url, ca_file=relay.ca_file)
    assert refusal.value.remedy
    assert (client.accounts(), internet.heard) == ([], [])


def test_a_certificate_that_is_not_trusted_gets_no_request(client, dav):
    with pytest.raises(Unreachable, match="not trusted") as refusal:
        add(client, dav, ca_file=None)
    assert "as the CA file" in refusal.value.remedy
    with pytest.raises(SyncError, match="No certificate could be read"):
        add(client, dav, ca_file=__file__)
    assert dav.relay.requests == []


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"user": "me@gmail.com"}, "Add a Google account.*calendar feed"),
        ({"user": "me@hoster.test"}, "Add a Google account"),
        ({"user": "me@outlook.com"}, "calendar feed"),
        ({"user": "me@163.com"}, "No server for calendars or contacts is known"),
        ({"user": "me@shop.test"}, "was found for me@shop.test.*--url"),
        ({"user": "me"}, "no mail address.*--url"),
        ({"url": "https://calendar.google.com/calendar/ical/me/basic.ics"}, "calendar feed"),
        ({"url": "webcal://shop.test/feed"}, "add ical"),
        ({"url": "http://shop.test/dav"}, "Write https://"),
        ({"url": "https://me:hunter2@shop.test/"}, "Leave out the @"),
        ({"url": "ftp://shop.test"}, "not the address of a server"),
        ({"url": "shop.test:99999"}, "not the address of a server"),
        ({"url": "shop.test", "services": ["mail"]}, "Choose from: caldav, carddav"),
        ({"url": "shop.test", "user": "a:b"}, "cannot be a user name"),
    ],
)
def test_mistakes_are_named_before_the_password_is_asked_for(internet, client, options, said):
    internet.records["hoster.test", "MX"] = ["1 smtp.google.com."]
    with pytest.raises(BadInput, match=said) as refusal:
        client.begin_add("dav", "Home", **{"user": "me"} | options)
    assert "hunter2" not in str(refusal.value)


def test_presets_need_no_look_up_and_give_their_advice(internet, client):
    def begun(user, **options):
        started = client.begin_add("dav", "Home", user=user, **options)
        return started.password_for, started.advice

    icloud = begun(" Me <me@ICLOUD.com> ")
    assert icloud[0] == "caldav.icloud.com, contacts.icloud.com"
    assert "app-specific password" in icloud[1]
    assert begun("me@gmail.com", url="caldav.icloud.com") == icloud
    assert "from a month ago to a year ahead" in begun("me@mailbox.org")[1]
    for preset in presets.every():
        if preset.dav.caldav:
            assert urlsplit(preset.dav.carddav).netloc in begun(f"me@{preset.domains[0]}")[0]
    assert internet.heard == []


def test_a_preset_allows_its_own_hosts_and_no_other(internet, client, dav):
    def with_homes_at(host):
        def server(request):
            reply = dav.server.forward(request)
            if b"calendar-home-set" in request.body:
                home = dav.calendar_home.encode()
                reply.body = reply.body.replace(b">" + home, f">https://{host}".encode() + home)
            return reply

        for name in "caldav.icloud.com", "contacts.icloud.com", host:
            internet.servers[f"https://{name}"] = server
        return add(client, dav, user=f"{dav.name}@icloud.com", url=None, ca_file=None)

    with pytest.raises(HostNotAllowed, match=r"icloud\.shop\.test is named in a reply from caldav"):
        with_homes_at("icloud.shop.test")
    assert not any("shop.test" in each for each in internet.heard)
    account = with_homes_at("p12-caldav.icloud.com")
    assert account.calendar_homes == (f"https://p12-caldav.icloud.com{dav.calendar_home}",)
    assert account.contact_homes == (f"https://contacts.icloud.com{dav.book_home}",)
    assert (names(client, "caldav"), names(client, "carddav")) == (["Personal"], ["Contacts"])


def test_mail_has_an_offer_only_where_its_password_belongs(internet, client):
    (icloud,) = client.offers("me@me.com", "imap.mail.me.com")
    assert (icloud.options, icloud.hosts) == ({"user": "me@me.com"}, ())
    (own_domain,) = client.offers("me@shop.test", "imap.fastmail.com")
    assert own_domain.server == "caldav.fastmail.com, carddav.fastmail.com"
    assert client.begin_add("dav", "Home", **own_domain.options).password_for == own_domain.server
    assert client.offers("me@me.com", "imap.shop.test") == []
    assert client.offers("me@gmail.com", "imap.gmail.com") == []
    assert client.offers("me@shop.test", "imap.shop.test", online=False) == []
    assert internet.heard == []

import pytest

from desktopsync.connectors.ical.address import Address
from desktopsync.core.errors import BadInput, NeedsLogin, Unreachable
from desktopsync.core.tasks import State
from tests.feeds.conftest import Copy
from tests.feeds.parts import KEY, PATH, Calendar, event
from tests.probe.parts import probed
from tests.rig.httprelay import Relay, answer

URL = f"https://p01.example.com{PATH}"


@pytest.mark.parametrize(
    "typed",
    [
        f"  {URL}\r\n",
        f"<{URL}>",
        f"“{URL}”",
        f"\ufeff{URL}\u200b\xa0",
        f"{URL[:40]}\n  {URL[40:]}",
        f"{URL}#top",
        URL.replace("https", "webcal"),
        URL.replace("https", "WEBCALS"),
        URL.replace("https://", ""),
        URL.replace("https://", "ｈｔｔｐｓ：／／"),
    ],
)
def test_an_address_is_taken_as_people_paste_it(typed):
    address = Address(typed)
    assert (address.url, address.plain_url) == (URL, None)


@pytest.mark.parametrize(
    "typed",
    [KEY, "me@example.com", f"file://{PATH}", f"{URL}\n{URL}", URL * 100, URL.replace("ps:", "p:")],
)
def test_what_is_no_safe_address_is_refused_and_not_repeated(typed):
    with pytest.raises(NeedsLogin) as refusal:
        Address(typed)
    assert KEY not in str(refusal.value)


@pytest.mark.parametrize(
    ("location", "is_followed"),
    [
        (f"https://p52.example.com{PATH}", True),
        ("https://files.example.net/signed?token=other", True),
        (f"https://files.example.net/?from={URL}", False),
        (f"https://notexample.com{PATH}", False),
        (f"http://p01.example.com{PATH}", False),
        ("https://127.0.0.1/feed", False),
        ("file:///feed.ics", False),
    ],
)
def test_where_a_redirect_may_lead(location, is_followed):
    if is_followed:
        assert Address(URL).redirected(URL, location) == location
    else:
        with pytest.raises(NeedsLogin, match="redirects"):
            Address(URL).redirected(URL, location)


@pytest.mark.parametrize("suffix", ["co.uk", "github.io"])
def test_a_public_suffix_is_not_one_site(suffix):
    url = f"https://one.{suffix}{PATH}"
    with pytest.raises(NeedsLogin, match="another site"):
        Address(url).redirected(url, f"https://other.{suffix}{PATH}")


def test_another_server_is_not_told_the_address(client, relay):
    with Relay(tls=False) as other:
        moved = Calendar(other, path="/moved.ics")
        relay.switches[:] = [answer(302, Location=other.url.rstrip("/") + PATH)]
        with pytest.raises(BadInput, match="another site"):
            client.add_ical("mine", relay.url.rstrip("/") + PATH)
        relay.switches[:] = [answer(302, Location=moved.url)]
        client.add_ical("mine", relay.url.rstrip("/") + PATH)
        (request,) = other.requests
        assert KEY not in f"{request.path} {dict(request.headers)}"


def test_webcal_goes_over_verified_tls(client, monkeypatch):
    with Relay() as relay:
        url = Calendar(relay).url.replace("https", "webcal")
        with pytest.raises(Unreachable, match="not trusted"):
            client.add_ical("mine", url)
        assert relay.requests == []
        monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(relay.ca_file))
        client.add_ical("mine", url)
        assert client.account_settings("mine").user == "Family"


def test_the_address_is_in_no_file_and_no_report(client, calendar, profile):
    calendar.name = calendar.url
    calendar.events["link"] = event(
        "Link", f"DESCRIPTION:{calendar.url[:50]}\r\n {calendar.url[50:]}"
    )
    copy = Copy(client, calendar.url)
    copy.sync()
    assert probed(client).ok
    calendar.path = "/reset"
    assert copy.attempt().state is State.FAILED
    assert not probed(client).ok
    said = client.accounts(), client.history(), client.problems(), client.check_up()
    assert "status 404" in repr(said)
    assert KEY not in repr(said)
    for path in {*copy.root.rglob("*"), *profile.data_dir.rglob("*"), profile.config_file}:
        assert KEY not in str(path)
        assert not path.is_file() or KEY.encode() not in path.read_bytes().replace(b"\r\n ", b"")


@pytest.mark.parametrize("name", ["Family", "Renamed"])
def test_signing_in_with_a_reset_address_keeps_the_copy(client, copy, calendar, name):
    before = copy.files()
    calendar.path, calendar.name = "/private-reset/basic.ics", name
    assert copy.attempt().error.action == "sign in"
    client.finish_sign_in(client.begin_login("Planted"), calendar.url)
    copy.sync()
    assert (copy.files(), client.changes()) == (before, [])


@pytest.mark.parametrize("name", ["Family", "Work"])
def test_another_calendars_address_is_refused(client, copy, name):
    with Relay(tls=False) as relay:
        other = Calendar(relay, name)
        other.add("Budget", "Review")
        with pytest.raises(BadInput, match="another calendar"):
            client.finish_sign_in(client.begin_login("Planted"), other.url)
    copy.sync()
    assert len(copy.files()) == 3


def test_a_command_that_comes_to_print_another_calendars_address_is_noticed(
    client, calendar, tmp_path
):
    (kept := tmp_path / "address").write_text(calendar.url)
    copy = Copy(client, None, url_command=f"cat {kept}")
    copy.sync()
    before = copy.files()
    calendar.path = "/private-other/basic.ics"
    calendar.events = {"Budget": event("Budget")}
    kept.write_text(calendar.url)
    for _ in range(2):
        task = copy.attempt()
    assert "another calendar" in str(task.error)
    assert copy.files() == before


def test_two_calendars_may_have_one_name_but_not_one_folder(client, copy):
    with Relay(tls=False) as relay:
        other = Calendar(relay)
        other.add("Budget")
        client.add_ical("other", other.url)
        client.remove("Planted")
        with pytest.raises(BadInput, match="another calendar"):
            client.add_ical("third", other.url, folder=copy.root)

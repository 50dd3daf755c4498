"""Each check of Google's services can fail, and what goes wrong is cleaned up or named."""

import gzip
import json
import threading
from pathlib import Path

import pytest
from msgspec.structs import replace

from desktopsync.config import file as config_file
from desktopsync.demo.google import GoogleSimulator, Limits, Wire
from desktopsync.demo.google.calendar_store import at
from desktopsync.demo.google.errors import api_error
from desktopsync.demo.server import Reply
from tests.probe.parts import MESSAGE, failed, probed, unchecked, with_verdict
from tests.support import eventually, finished

ADDRESS = "planted@example.com"
SERVICES = "gmail", "calendar", "contacts", "drive"


class Google(GoogleSimulator):
    """`spoil` stands between a request and its answer."""

    spoil = staticmethod(lambda request, answer: answer(request))

    def answer(self, request):
        return self.spoil(request, super().answer)


@pytest.fixture
def google(clock):
    with Google(clock, Limits(units_per_minute=10**9, gzips=True)) as google:
        google.people.limits.units_per_minute = 10**9
        google.box = google.add_user(ADDRESS)
        for number in range(3):
            google.box.deliver(MESSAGE % number)
        hour = at("2026-03-01T10:00"), at("2026-03-01T11:00")
        google.calendar.calendars(ADDRESS)[ADDRESS].add("Planted", *hour)
        google.people.books[ADDRESS].add("Planted", photo=b"\xff\xd8\xff" * 500)
        google.store = google.drive.stores[ADDRESS]
        google.store.add_file("Planted.txt", b"Planted")
        google.store.add_document("Planted", b"PK planted")
        yield google


@pytest.fixture
def add(client, google, tmp_path):
    def add(*services, two_way=True, **options):
        options |= {"client_secrets": google.write_client_file(tmp_path / "client.json")}
        options |= {"api_url": google.url, "services": services, "two_way": two_way}
        sign_in = client.begin_add_google("Planted", **options)
        google.approve(sign_in.url, ADDRESS)
        client.finish_sign_in(sign_in)

    return add


def switch(part, name, value):
    return lambda google: setattr(getattr(google, part), name, value)


def spoiling(spoil):
    return lambda google: setattr(google, "spoil", spoil)


def replying(path, change):
    """Changes the JSON of the replies to requests with this in their path or query."""

    def spoil(request, answer):
        reply = answer(request)
        if path in f"{request.method} {request.path} {request.params}" and reply.status == 200:
            packed = "Content-Encoding" in reply.headers
            change(body := json.loads(gzip.decompress(reply.body) if packed else reply.body))
            return Reply.json(body)
        return reply

    return spoiling(spoil)


def ignoring_if_match(request, answer):
    return answer(
        replace(request, headers={k: v for k, v in request.headers.items() if k != "if-match"})
    )


def ignoring_etags(request, answer):
    reply = answer(request)
    return (
        Reply.json({"resourceName": "people/c1"}) if b"etag is different" in reply.body else reply
    )


def without_file_as(request, answer):
    asked = "fileAses" in request.get("personFields")
    return api_error(400, "invalid", "Invalid personFields mask") if asked else answer(request)


def ignoring_s0(request, answer):
    return answer(replace(request, path=request.path.replace("=s0", "=s10")))


def ignoring_deletion(request, answer):
    return Reply.json({}) if "batchDelete" in request.path else answer(request)


def other_bytes(request, answer):
    reply = answer(request)
    if request.get("alt") != "media":
        return reply
    return replace(reply, chunks=[bytes(chunk).swapcase() for chunk in reply.chunks])


def other_bytes_each_time(google):
    raws = iter(["QTogMQ0KDQox", "QTogMg0KDQoy"])
    replying("'raw'", lambda body: body.update(raw=next(raws, body["raw"])))(google)


def no_etags(body):
    for response in body["responses"]:
        for source in response.get("person", {}).get("metadata", {}).get("sources", ()):
            del source["etag"]


FAULTS = [
    ("gmail", "list", lambda google: google.inject(500, "messages.list", times=None)),
    ("gmail", "same-bytes", other_bytes_each_time),
    ("gmail", "total", replying("/profile", lambda body: body.update(messagesTotal=2))),
    ("gmail", "gzip", switch("limits", "gzips", False)),
    ("gmail", "size", switch("box", "size_error", 7)),
    ("gmail", "search search-new", switch("box", "search_lags", True)),
    ("gmail", "new-listed", switch("box", "echoes_writes", False)),
    ("gmail", "change", lambda google: google.inject(400, "messages.modify")),
    (
        "calendar",
        "cursor",
        spoiling(lambda r, answer: api_error(410) if r.get("syncToken") else answer(r)),
    ),
    ("calendar", "if-match", spoiling(ignoring_if_match)),
    ("calendar", "uid", replying("/import", lambda body: body.update(iCalUID="other"))),
    ("calendar", "uid-deleted", replying("'iCalUID'", lambda body: body.update(items=[]))),
    ("calendar", "read-back new-listed", replying("/import", lambda body: body.pop("description"))),
    ("contacts", "file-as", spoiling(without_file_as)),
    ("contacts", "photo", spoiling(ignoring_s0)),
    ("contacts", "etag", replying("batchGet", no_etags)),
    ("contacts", "if-match", spoiling(ignoring_etags)),
    ("contacts", "gone", spoiling(ignoring_deletion)),
    ("drive", "download", spoiling(other_bytes)),
    ("drive", "range", switch("drive", "honours_ranges", False)),
    ("drive", "export-link", switch("drive", "links_ask_to_sign_in", True)),
    ("drive", "etag", replying("GET /drive/v2", lambda body: body.pop("etag"))),
    ("drive", "if-match", spoiling(ignoring_if_match)),
    ("drive", "no-duplicate", replying("appProperties has", lambda body: body.update(files=[]))),
]


@pytest.mark.parametrize(
    ("service", "checks", "fault"), FAULTS, ids=[f"{s}-{c}" for s, c, _ in FAULTS]
)
def test_a_check_fails(client, google, add, service, checks, fault):
    add(service)
    fault(google)
    report = probed(client)
    assert failed(report).keys() >= set(checks.split())
    assert bool(report.left) is (checks == "gone")


def test_every_assumption_holds_of_the_simulator_and_nobody_is_told(client, google, add):
    add(*SERVICES)
    report = probed(client)
    assert failed(report) == unchecked(report) == {}
    assert (report.ok, google.calendar.mails) == (True, [])


def test_the_fast_route_is_compared_with_the_api(client, google, add, profile):
    add("gmail", fast=True)
    imap = {"host": "127.0.0.1", "port": google.imap.port, "ca_file": str(google.imap.ca_file)}
    for name, value in imap.items():
        config_file.put(profile.config_file, ("accounts", "Planted", f"imap_{name}"), value)
    eventually(lambda: client.account_settings("Planted").imap_ca_file)
    assert "fast" in with_verdict(probed(client, write=False), "held")
    google.limits.imap_connections = 0
    assert "fast" in failed(probed(client, write=False))


def test_a_login_that_may_only_read_is_said_to(client, google, add):
    add(*SERVICES, two_way=False)
    methods = set()
    google.observer = lambda name, request, _: name == "token" or methods.add(request.method)
    report = probed(client)
    assert (report.read_only, report.ok, methods) == (list(SERVICES), False, {"GET"})
    assert set(unchecked(report).values()) == {
        "The login may read, but lacks the permission to write."
    }


@pytest.mark.parametrize("service", SERVICES)
def test_an_item_whose_upload_was_never_answered_is_found_and_trashed(client, google, add, service):
    def lose_first_write(request, answer):
        if request.method != "POST" or "token" in request.path:
            return answer(request)
        del google.spoil
        return replace(answer(request), wire=Wire.LOST)

    add(service)
    google.spoil = lose_first_write
    report = probed(client)
    assert (list(failed(report)), report.left) == (["create"], [])
    finished(client, client.sync())
    assert live_copies(client) == []


def live_copies(client):
    files = (p for p in Path(client.accounts()[0].folder).glob("[A-Z]*/**/*") if p.is_file())
    return [p for p in files if b"DesktopSync probe" in p.read_bytes() and "Trash" not in p.parts]


@pytest.mark.parametrize("service", ["gmail", "drive"])
def test_a_long_listing_is_cut_short_and_writing_is_still_tried(client, google, add, service):
    for number in range(90):
        google.box.deliver(MESSAGE % number)
        google.store.add_file(f"Planted {number}", b"Planted")
    add(service)
    report = probed(client)
    assert (failed(report), unchecked(report).keys() - {"total"}) == ({}, {"list"})


def test_a_sync_waits_and_never_sees_the_item(client, google, add):
    def sync_meanwhile(name, *_):
        if name == "files.create":
            tasks.extend(client.sync())
            threading.Event().wait(0.2)

    add("drive")
    finished(client, client.sync())
    tasks, google.observer = [], sync_meanwhile
    assert probed(client).ok
    assert finished(client, tasks).done == 0
    assert client.changes() == []


def test_one_flagged_file_fails_no_check(google, add, client):
    google.store.add_file("Planted.apk", b"app", abusive=True)
    add("drive")
    report = probed(client, write=False)
    assert report.ok
    assert with_verdict(report, "held")["download"] == "It refused 1 item first."

"""What a sync stores of real servers, and what it costs."""

import base64
import re
import shutil
from datetime import UTC, datetime

import pytest

from desktopsync.connectors.dav.items import entry_of
from desktopsync.connectors.dav.protocols import ADDRESS_BOOKS, CALENDARS
from desktopsync.connectors.dav.settings import DavAccount
from desktopsync.core.probing import Verdict
from desktopsync.formats.ical.ending import ends_at
from tests.dav.parts import card, event
from tests.dav.reading import Copy, is_multiget, is_sync, only, past_event, rewriting, without_rows
from tests.rig import on_every_dav_server
from tests.rig.httprelay import Relay, Reply, answer

JPEG = b"\xff\xd8\xff" + bytes(range(256))
BOOK = "Contacts/Contacts"
OWN = "token", "sync-collection", "multiget", "etags", "same-list", "same-bytes", "same-ids"


@pytest.fixture
def copy(client, dav, tmp_path):
    return Copy(client, dav, tmp_path)


@on_every_dav_server
def test_the_servers_own_text_is_stored_and_followed(dav, copy):
    lunch = dav.put(dav.calendar, event("Lunch & <more>", "lunch"), "a b@c.ics")
    task = dav.put(dav.calendar, event("Pay", None, "DUE:20260401T090000Z", kind="VTODO"))
    diary = dav.put(dav.calendar, event("Diary", kind="VJOURNAL"))
    three = dav.put(dav.book, card("Three", None, "TEL;TYPE=CELL,PREF:1"))
    copy.sync()
    assert copy.files() == {
        "2026-03-01 Lunch & %3Cmore%3E.ics": dav.get(lunch),
        "2026-04-01 Pay.ics": dav.get(task),
        "2026-03-01 Diary.ics": dav.get(diary),
    }
    assert copy.files(BOOK) == {"Three.vcf": dav.get(three)}
    assert [request.method for request in copy.sync()] == ["PROPFIND"] * 2

    dav.put(lunch, event("Dinner", "lunch"))
    assert len(copy.sync()) == 3 + 1  # and one for the address books
    dav.delete(task)
    assert len(copy.sync()) <= 3 + 1
    assert copy.titles() == ["Diary", "Dinner"]
    assert len(copy.files("Removed")) == 2
    assert not any(map(is_multiget, copy.sync(full=True)))


@on_every_dav_server
def test_a_card_keeps_its_version(dav, copy):
    dav.put(dav.book, card("Three"))
    dav.put(dav.book, card("Four", None, "GENDER:F").replace(b"3.0", b"4.0"))
    copy.sync()
    files = copy.files(BOOK)
    assert b"VERSION:3.0\r\n" in files["Three.vcf"]
    assert b"VERSION:4.0\r\n" in files["Four.vcf"]
    assert b"\nGENDER:F\r\n" in files["Four.vcf"]


def test_name_and_colour_follow_the_calendar(client, dav, copy):
    work = dav.make_calendar("Work/Life")
    colour = '<calendar-color xmlns="http://apple.com/ns/ical/">#1badf8FF</calendar-color>'
    update = f'<propertyupdate xmlns="DAV:"><set><prop>{colour}</prop></set></propertyupdate>'
    dav.request("PROPPATCH", work, update.encode(), Content_Type="application/xml")
    dav.put(work, event("Review"))
    copy.sync()
    folder = copy.root / "Calendar/Work%2FLife"
    assert (folder / "displayname").read_text() == "Work/Life"
    assert (folder / "color").read_text() == "#1BADF8"
    client.index()
    assert not client.search("1BADF8").hits

    dav.rename(work, "Job")
    copy.sync()
    assert not folder.exists()
    assert (copy.root / "Calendar/Job/displayname").read_text() == "Job"
    dav.delete(work)
    copy.sync()
    assert not (copy.root / "Calendar/Job").exists()
    assert copy.titles("Removed") == ["Review"]


def _no_tokens(body):
    return re.sub(rb"(?s)<(\w+:)?(sync-token|getctag)>.*?</(\w+:)?\2>", b"", body)


def _forgetful(request, forward):
    if re.search(rb"sync-token>[^<]", request.body):
        return Reply(412, b'<error xmlns="DAV:"><valid-sync-token/></error>')
    return forward(request)


def _pruned(request, forward):
    is_delta = re.search(rb"sync-token>[^<]", request.body)
    return without_rows(b".ics")(request, forward) if is_delta else forward(request)


@pytest.mark.parametrize(
    "quirk",
    [
        rewriting(_no_tokens),
        only(is_sync, answer(500)),
        only(is_sync, answer(200, b"<html>")),
        only(is_sync, _forgetful),
        only(is_sync, _pruned),
    ],
    ids=["lacks", "fails", "garbles", "forgets", "prunes"],
)
def test_changes_arrive_where_sync_collection_does_not_work(dav, copy, quirk):
    dav.relay.switches.append(quirk)
    dav.put(dav.calendar, event("Stays"), "stays.ics")
    gone = dav.put(dav.calendar, event("Gone"))
    copy.sync()
    dav.delete(gone)
    dav.put(dav.calendar, event("New"))
    requests = copy.sync()
    assert copy.titles() == ["New", "Stays"]
    assert not any(b"stays.ics" in request.body for request in requests)


def test_a_token_that_counts_shows_an_omitted_deletion(dav, copy):
    real = {}

    def as_nextcloud(request, forward):
        def counted(found):
            token = b"http://sabre.io/ns/sync/%d" % changes
            real[token] = found[2]
            return found[1] + token

        for token, own in real.items():
            request.body = request.body.replace(token, own)
        reply = without_rows(b" 404 ")(request, forward)
        return Reply(reply.status, re.sub(rb"(<\w+:sync-token>)([^<]+)", counted, reply.body))

    dav.relay.switches.append(only(is_sync, as_nextcloud))
    gone, changes = dav.put(dav.calendar, event("Gone")), 1
    copy.sync()
    dav.delete(gone)
    dav.put(dav.calendar, event("New"))
    changes = 3
    copy.sync()
    assert copy.titles() == ["New"]


def test_a_report_that_is_cut_is_continued(dav, copy):
    def limited(request, forward):
        limit = b"</d:sync-level><d:limit><d:nresults>2</d:nresults></d:limit>"
        request.body = request.body.replace(b"</d:sync-level>", limit)
        return forward(request)

    dav.relay.switches.append(limited)
    for title in "ABCDE":
        dav.put(dav.calendar, event(title))
    copy.sync()
    assert copy.titles() == list("ABCDE")


@pytest.mark.parametrize("most", [2, 0])
def test_a_refused_multiget_is_halved_and_ends_with_get(dav, copy, most):
    too_many = lambda request: is_multiget(request) and request.body.count(b"<d:href>") > most  # noqa: E731
    dav.relay.switches.append(only(too_many, answer(413)))
    for title in "ABCDE":
        dav.put(dav.calendar, event(title))
    requests = copy.sync()
    assert copy.titles() == list("ABCDE")
    assert sum(request.method == "GET" for request in requests) == (0 if most else 5)


def test_lost_state_changes_no_file(dav, copy):
    for _ in range(3):
        dav.put(dav.calendar, event("Twin"))
    copy.sync()
    before = copy.files()
    for path in (copy.root / ".desktopsync").glob("caldav*"):
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    copy.sync()
    assert len(before) == 3
    assert (copy.files(), copy.files("Removed")) == (before, {})


@pytest.mark.parametrize("two_way", [False, True])
def test_an_event_that_ages_out_is_kept_and_a_deleted_one_is_not(client, dav, tmp_path, two_way):
    copy = Copy(client, dav, tmp_path, two_way=two_way)
    dav.put(dav.calendar, past_event("Aged", 40), "aged.ics")
    dav.put(dav.calendar, past_event("Series", 400, "RRULE:FREQ=WEEKLY"))
    dav.put(dav.calendar, past_event("Shown", 30))
    dav.put(dav.calendar, past_event("Recent", 5), "recent.ics")
    oldest = dav.put(dav.calendar, past_event("Deleted", 50))
    copy.sync()
    dav.delete(oldest)
    copy.sync()
    dav.relay.switches.append(without_rows(b"aged.ics", b"recent.ics"))
    requests = copy.sync(full=True) + copy.sync(full=True)
    assert copy.titles() == ["Aged", "Series", "Shown"]
    assert copy.titles("Removed") == ["Deleted", "Recent"]
    assert "PUT" not in {request.method for request in requests}
    assert "Aged" in (copy.root / "Records/only-copies.caldav.jsonl").read_text()

    dav.relay.switches.clear()
    copy.sync(full=True)
    assert copy.titles() == ["Aged", "Recent", "Series", "Shown"]
    assert copy.titles("Removed") == ["Deleted"]


def test_an_old_event_has_not_aged_out_while_an_older_one_is_listed(dav, copy):
    dav.put(dav.calendar, past_event("Older", 60))
    dav.put(dav.calendar, past_event("Old", 40), "gone.ics")
    copy.sync()
    dav.relay.switches.append(without_rows(b"gone.ics"))
    copy.sync(full=True)
    assert (copy.titles(), copy.titles("Removed")) == (["Older"], ["Old"])


@pytest.mark.parametrize(("shown", "kept"), [(5, ["Gone", "Shown"]), (200, ["Shown"])])
def test_a_limit_that_is_brought_in_hides_all_old_events(dav, copy, shown, kept):
    dav.put(dav.calendar, past_event("Shown", shown))
    dav.put(dav.calendar, past_event("Gone", 400), "gone.ics")
    copy.sync()
    dav.relay.switches.append(without_rows(b"gone.ics"))
    copy.sync(full=True)
    assert copy.titles() == kept


@on_every_dav_server
def test_a_deletion_just_before_a_full_sync_has_not_aged_out(dav, copy):
    paths = [dav.put(dav.calendar, past_event(f"{days}", days)) for days in (40, 1)]
    copy.sync()
    dav.delete(paths[0])
    copy.sync(full=True)
    assert (copy.titles(), copy.titles("Removed")) == (["1"], ["40"])


@pytest.mark.parametrize("is_reported", [True, False])
def test_a_wipe_of_the_recent_past_needs_review(client, dav, copy, is_reported):
    if not is_reported:
        dav.relay.switches.append(rewriting(_no_tokens))
    dav.put(dav.calendar, past_event("Left", 1))
    paths = [dav.put(dav.calendar, past_event(f"{days}", days)) for days in range(30, 60)]
    copy.sync()
    for path in paths:
        dav.delete(path)
    copy.sync()
    assert (len(copy.files()), len(copy.files("Removed"))) == ((1, 30) if is_reported else (31, 0))
    assert any(change.needs_review for change in client.changes())


def test_a_listing_whose_own_row_is_an_error_deletes_nothing(dav, copy):
    dav.relay.switches.append(rewriting(_no_tokens))
    dav.put(dav.calendar, event("Lunch"))
    copy.sync()
    row = f"<response><href>{dav.calendar}</href><status>HTTP/1.1 500 No</status></response>"
    reply = answer(207, f'<multistatus xmlns="DAV:">{row}</multistatus>'.encode())
    dav.relay.switches.insert(0, only(lambda request: request.path == dav.calendar, reply))
    assert "damaged" in copy.errors()
    assert copy.titles() == ["Lunch"]


def test_a_calendar_that_is_emptied_keeps_nothing_in_place(dav, copy):
    dav.relay.switches.append(rewriting(_no_tokens))
    paths = [dav.put(dav.calendar, past_event(f"{days}", days)) for days in (1, 40)]
    copy.sync()
    for path in paths:
        dav.delete(path)
    copy.sync()
    assert (copy.titles(), copy.titles("Removed")) == ([], ["1", "40"])


def test_a_photo_behind_the_login_is_stored_and_no_other_link_is_followed(dav, copy):
    with Relay() as elsewhere:
        dav.put(dav.book, card("Own", None, f"PHOTO;VALUE=uri:{dav.url}photo/{'1' * 80}"))
        other = dav.put(dav.book, card("Other", None, f"PHOTO;VALUE=uri:{elsewhere.url}photo"))
        is_photo = lambda request: request.path.startswith("/photo")  # noqa: E731
        dav.relay.switches.append(only(is_photo, answer(200, b"<html>")))
        assert "Its photo was not copied" in copy.errors()
        dav.relay.switches[:] = [only(is_photo, answer(200, JPEG))]
        copy.client.retry(copy.client.problems()[0].id)
        copy.sync()
        assert not elsewhere.requests
    files = copy.files(BOOK)
    photo = b"PHOTO;ENCODING=b;TYPE=JPEG:" + base64.b64encode(JPEG) + b"\r\n"
    assert photo in files["Own.vcf"].replace(b"\r\n ", b"")
    assert files["Other.vcf"] == dav.get(other)


def test_a_photo_that_refuses_the_login_costs_only_itself(dav, copy):
    dav.put(dav.book, card("Own", None, f"PHOTO;VALUE=uri:{dav.url}photo"))
    dav.put(dav.book, card("Plain"))
    dav.relay.switches.append(only(lambda request: request.path == "/photo", answer(401)))
    assert "Its photo was not copied" in copy.errors()
    assert copy.titles(BOOK) == ["Own", "Plain"]


def test_the_probe_finds_its_assumptions_held(client, dav, copy):
    dav.put(dav.calendar, event("Lunch"))
    dav.put(dav.book, card("Somebody"))
    assert {row.verdict for row in client.probe("Mine").rows if row.id in OWN} == {Verdict.HELD}
    dav.relay.switches.append(only(is_sync, answer(501)))
    report = client.probe("Mine")
    assert {row.id for row in report.rows if row.verdict is Verdict.FAILED} == {"sync-collection"}
    assert report.ok
    said = [row.assumption for row in client.probe("Mine", write=True).rows if row.id == "trash"]
    assert said == ["It can be deleted."] * 2


def test_gmx_is_paced_over_both_services_and_mailbox_org_has_a_window():
    gmx = DavAccount(user="u@gmx.net", calendar_homes=("https://caldav.gmx.net/begenda/dav/u/",))
    assert gmx.quota("caldav") == gmx.quota("carddav")
    assert (gmx.quota("caldav").limits, gmx.has_window) == ("dav_paced", False)
    assert DavAccount(user="u", url="https://dav.mailbox.org").has_window


@pytest.mark.parametrize(
    ("protocol", "text", "title"),
    [
        (CALENDARS, event("Lo\r\n ng\\, a\\nb"), "2026-03-01 Long, a b.ics"),
        (
            CALENDARS,
            event("", None, "BEGIN:VALARM", "SUMMARY:Ring", "END:VALARM"),
            "2026-03-01 Untitled.ics",
        ),
        (CALENDARS, event(".hidden", kind="VTODO"), "hidden.ics"),
        (ADDRESS_BOOKS, card("", None, "ORG:Shop;Sales"), "Shop Sales.vcf"),
        (ADDRESS_BOOKS, card("张\r\n 三"), "张三.vcf"),
    ],
)
def test_a_file_is_named_by_its_content(protocol, text, title):
    assert entry_of(protocol, "id", "1", text).file.title == title


@pytest.mark.parametrize(
    ("line", "day"),
    [
        ("STATUS:CONFIRMED", "2026-03-01"),
        ("RRULE:FREQ=DAILY;COUNT=3", "2026-03-03"),
        ("RRULE:FREQ=WEEKLY;UNTIL=20260601T090000Z", "2026-06-01"),
        ("RDATE:20270101T090000Z", "2027-01-01"),
        ("RRULE:FREQ=WEEKLY", None),
        ("RRULE:FREQ=YEARLY;COUNT=999999999999", None),
    ],
)
def test_when_an_event_is_over(line, day):
    end = ends_at(event("Any", None, line))
    assert (end and f"{datetime.fromtimestamp(end, UTC):%F}") == day

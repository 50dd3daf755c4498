"""Listing and fetching, against the simulator."""

import json
import socket
from contextlib import closing

import pytest

from desktopsync.connectors.yuque.api import whoami
from desktopsync.connectors.yuque.settings import Yuque
from desktopsync.core.errors import BadInput, ItemRejected, NeedsLogin, Throttled, Transient
from desktopsync.core.model import Article, Entry, Fetched, Gone
from desktopsync.demo.server import Reply
from desktopsync.demo.yuque import YuqueSimulator
from tests.support import FastClock
from tests.yuque.backend import LOGIN, Reader

HOUR_S, DAY_S = 3600, 86_400


@pytest.fixture
def yuque():
    clock = FastClock()
    clock.advance(DAY_S - clock.now() % DAY_S)  # no hour ends by itself during a test
    with YuqueSimulator(clock) as simulator:
        yield simulator


@pytest.fixture
def reader(yuque):
    reader = Reader(yuque, page_size=4)
    with closing(reader.source):
        yield reader


def attached(fetched):
    entries = ((p.entry if isinstance(p, Fetched) else p, p) for p in fetched.attachments)
    return {entry.file.title: part for entry, part in entries}


def test_whoami_names_the_owner_and_says_what_is_wrong(yuque):
    token = yuque.add_user("design-team", team=True)
    assert whoami(yuque.url, f" {token}\r\n", Yuque()) == ("design-team", "Design Team")
    for wrong in ("wrong", "令牌", "a\nb"):
        with pytest.raises(NeedsLogin):
            whoami(yuque.url, wrong, Yuque())
    with pytest.raises(BadInput, match="https"):
        whoami("http://yuque.example", token, Yuque())
    yuque.inject(Reply(302, b"", {"Location": f"{yuque.url}/elsewhere"}))
    with pytest.raises(BadInput, match="does not answer as Yuque"):
        whoami(yuque.url, token, Yuque())
    assert ("GET", "/elsewhere") not in yuque.calls


def test_a_persons_books_include_their_teams(reader, yuque):
    yuque.add_user("team", team=True)
    yuque.teams[LOGIN].append("team")
    yuque.add_book("team", "Plans")
    assert [c.path for c in reader.source.collections()] == [("Handbook",), ("Plans",)]


def test_a_team_that_the_token_has_no_right_to_holds_up_no_other_book(reader, yuque):
    yuque.add_user("team", team=True)
    yuque.teams[LOGIN].append("team")
    yuque.inject(401, "/groups/team/", times=None)
    assert [c.path for c in reader.source.collections()] == [("Handbook",)]


def test_a_deleted_document_needs_no_slug(reader):
    id = reader.book.add_doc("Loose", "text", in_toc=False)
    reader.sync()
    reader.book.delete(id)
    reader.book.deleted[id]["slug"] = None
    reader.sync()
    assert reader.paths() == set()


def test_anothers_token_lists_nothing(reader, yuque):
    reader.token = yuque.add_user("other")
    with pytest.raises(NeedsLogin, match="that of other"):
        reader.sync()


def test_entries_follow_the_table_of_contents_newest_first(reader, yuque):
    book, now = reader.book, int(yuque.clock.now())
    guide = book.add_doc("Guide", "a", parent=book.add_group("Start"), at=now - 9)
    step = book.add_doc("Step", "b", parent=guide, tags=["beta"], editor="editor", at=now)
    book.add_doc("Loose", "c", in_toc=False)
    reader.sync()
    assert reader.paths() == {
        *("Start/", "Start/Guide.md", "Start/Guide/", "Start/Guide/Step.md", "Loose.md")
    }
    about = Article("Editor", "editor@127.0.0.1", now, ("beta",), above=("", str(guide)))
    assert reader[step].file.article == about
    assert reader[step].file.url == book.url(step)
    assert 0 < reader[step].rank < reader[guide].rank


def test_an_unchanged_account_costs_one_call_and_a_poked_book_three(reader):
    for number in range(10):
        reader.book.add_doc(f"Page {number}", "text")
    reader.sync()
    assert (len(reader.paths()), reader.sync()) == (10, 1)
    reader.source.poke(reader.collection.id)
    assert reader.sync() == 3


def test_a_change_that_the_hint_hides_is_found_by_the_slower_pass(reader, yuque):
    yuque.unverified.book_time_moves = False
    id = reader.book.add_doc("Page", "old")
    reader.sync()
    first = reader[id].version
    reader.book.edit(id, "new")
    reader.sync()
    assert reader[id].version == first
    reader.sync(after_s=1800)
    assert (reader[id].version != first, reader[id].rank) == (True, 0)


@pytest.mark.parametrize(
    ("changed_at", "deleted_view"),
    [("updated_at", "full"), ("content_updated_at", "empty"), (None, "ignored"), (None, "closed")],
)
def test_every_kind_of_change_is_seen_whatever_the_filters_do(
    reader, yuque, changed_at, deleted_view
):
    yuque.unverified.changed_at, yuque.unverified.deleted_view = changed_at, deleted_view
    book = reader.book
    edited, renamed, moved, drafted, parent = (book.add_doc(title, "text") for title in "ABCDE")
    deleted = book.add_doc("F", "text", parent=parent)
    reader.sync()
    before = dict(reader.entries)
    yuque.clock.advance(60)
    book.edit(edited, "new")
    book.edit(renamed, title="Better")
    book.move(moved, book.add_group("Group"))
    book.draft(drafted)
    book.delete(deleted)
    reader.sync()
    assert reader.paths() == {"A.md", "Better.md", "Group/", "Group/C.md", "D.md", "E.md"}
    kept = before.keys() & reader.entries.keys()
    assert {id for id in kept if reader[id].version != before[id].version} == {str(edited)}


def test_a_document_that_one_listing_lacks_is_not_deleted(reader, yuque):
    id = reader.book.add_doc("Loose", "text", in_toc=False)
    reader.sync()
    empty = Reply.json({"meta": {"total": 0}, "data": []})
    yuque.inject(empty, "/docs")
    reader.sync(after_s=DAY_S)
    assert reader.paths() == {"Loose.md"}
    assert yuque.calls[-1] == ("GET", f"/api/v2/repos/{reader.book.id}/docs/{id}")


def test_a_document_that_is_closed_to_us_stays_and_holds_up_no_other(reader, yuque):
    closed = reader.book.add_doc("Closed", "text")
    reader.sync()
    yuque.inject(403, f"/docs/{closed}", times=None)
    del reader.book.docs[closed]
    reader.book.add_doc("Open", "text")
    reader.sync(after_s=DAY_S)
    assert reader.paths() == {"Closed.md", "Open.md"}


def test_on_fifty_calls_a_day_many_purged_documents_are_confirmed_a_few_at_a_time(reader, yuque):
    yuque.per_day, yuque.unverified.deleted_view = 50, "empty"
    ids = [reader.book.add_doc(f"Page {n}", "text") for n in range(8)]
    reader.sync()
    for id in ids:
        reader.book.delete(id)
    reader.sync()
    assert len(reader.paths()) == 3
    reader.sync(after_s=DAY_S)
    assert reader.paths() == set()


def test_a_first_listing_whose_pages_shift_proves_nothing(reader, yuque):
    ids = [reader.book.add_doc(f"Page {n}", "text", in_toc=False) for n in range(6)]

    def delete_between_pages(method, path):
        if path.endswith("/docs") and yuque.calls.count((method, path)) == 2:
            reader.book.delete(ids[-1])

    yuque.before = delete_between_pages
    with pytest.raises(Transient, match="while it was being listed"):
        reader.sync()
    reader.sync()
    assert len(reader.paths()) == 5


def test_a_document_brings_its_files_and_the_token_stays_with_the_api(reader, yuque):
    image, pdf = yuque.add_asset(b"PNG", "a.png"), yuque.add_asset(b"%PDF", "b.pdf", True)
    id = reader.book.add_doc("Page", f"![a.png]({image})\n\n[b.pdf]({pdf})\n")
    reader.sync()
    fetched = reader.fetch(reader[id])
    files = {p.entry.file.url: p for p in fetched.attachments if isinstance(p, Fetched)}
    assert [reader.content(files[url]) for url in (image, pdf)] == [b"PNG", b"%PDF"]
    assert attached(fetched)[str(id)].file.parent == "assets"
    raw = files[f"yuque:{id}/raw"]
    assert json.loads(reader.content(raw))["data"]["title"] == "Page"
    assert reader.content(reader.fetch(raw.entry)) == reader.content(raw)
    assert yuque.leaks == []

    reader.book.edit(id, f"![a.png]({image}) again\n")
    reader.sync()
    assert files[image].entry.id in [
        part.id for part in reader.fetch(reader[id]).attachments if isinstance(part, Entry)
    ]
    reader.book.delete(id)
    assert reader.fetch(reader[id]) == Gone(str(id))


def linked(reader, markdown):
    """The outcome of asking for the page's one asset by itself."""
    id = reader.book.add_doc("Page", markdown)
    reader.sync()
    parts = reader.fetch(reader[id]).attachments
    (asset,) = (part for part in parts if isinstance(part, Entry) and part.file.url)
    return reader.fetch(asset)


def test_a_sign_in_page_is_no_attachment_and_a_redirect_gets_no_token(reader, yuque):
    pdf = yuque.add_asset(b"%PDF", "b.pdf", needs_login=True)
    yuque.inject(Reply(302, b"", {"Location": pdf}), "/api/v2/attachments", times=None)
    assert "web page" in linked(reader, f"[b.pdf]({pdf})").error.message
    assert yuque.leaks == []


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "redirect"])
def test_a_link_never_reaches_another_server_on_this_machine(reader, yuque, host):
    with socket.create_server(("127.0.0.1", 0)) as other:
        url = f"http://{host.replace('redirect', '127.0.0.1')}:{other.getsockname()[1]}/a.png"
        if host == "redirect":
            yuque.inject(Reply(302, b"", {"Location": url}), "/cdn/", times=None)
            url = yuque.add_asset(b"PNG", "a.png")
        error = linked(reader, f"![a]({url})").error
        assert isinstance(error, ItemRejected)
        assert "private network" in error.message
        other.setblocking(False)
        with pytest.raises(BlockingIOError):
            other.accept()


def test_a_long_table_comes_whole(reader):
    id = reader.book.add_doc(
        "Stock", type="Table", rows=[["Part"], *([f"p{n}"] for n in range(450))]
    )
    reader.sync()
    (csv,) = (p for name, p in attached(reader.fetch(reader[id])).items() if name.endswith(".csv"))
    assert reader.content(csv).split()[1:] == [b'"p%d"' % n for n in range(450)]


def test_calls_that_other_programs_have_spent_are_not_asked_for(reader, yuque):
    id = reader.book.add_doc("Page", "text")
    yuque.per_hour = 40
    reader.sync()
    assert isinstance(reader.fetch(reader[id]), Fetched)
    for _ in range(29):
        whoami(yuque.url, reader.token, Yuque())
    reader.sync()
    with pytest.raises(Throttled) as waiting:
        reader.fetch(reader[id])
    assert (waiting.value.backlog_only, waiting.value.until % HOUR_S) == (True, 0)
    assert not yuque.refusals


def test_a_daily_limit_that_no_header_shows_is_learnt_from_refusals(reader, yuque):
    yuque.per_day, yuque.unverified.headers_show_day = 50, False
    id = reader.book.add_doc("Page", "text")
    reader.sync()
    while not reader.meter.calls_per_day:
        try:
            reader.fetch(reader[id])
        except Throttled as error:
            yuque.clock.advance(error.until - yuque.clock.now())
    assert (reader.meter.calls_per_day, yuque.refusals["day"] <= 6) == (50, True)


def test_a_day_of_polling_takes_a_small_part_of_fifty_calls(reader, yuque):
    yuque.per_day = 50
    reader.book.add_doc("Page", "text")
    reader.sync()
    assert 6 <= sum(reader.sync(after_s=300) for _ in range(288)) <= 20

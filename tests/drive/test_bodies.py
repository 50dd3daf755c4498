import tracemalloc
from pathlib import Path

import pytest

from desktopsync.core.errors import ItemRejected, Transient
from desktopsync.core.model import Gone
from desktopsync.demo.google import Reply, Wire
from desktopsync.demo.server import Server
from tests.drive.parts import content_of

LARGE = 5_000_000
ZIP = b"PK\x03\x04"


def read(outcome):
    return Path(outcome.body.path).read_bytes()


def rejection(outcome):
    assert isinstance(outcome.error, ItemRejected)
    return str(outcome.error)


@pytest.fixture
def half_done(google, store, reader):
    id = store.add_file("Film", LARGE)
    google.inject(Wire.CUT, "files.get_media")
    with pytest.raises(Transient):
        reader.fetch(id)
    return id


@pytest.fixture
def deck(google, store):
    google.drive.export_limit_bytes = 100
    return store.add_document("Deck", b"x" * 200, "presentation", resource_key="0-key")


@pytest.mark.parametrize("content", [b"", b"\xff\x00\r\n"])
@pytest.mark.parametrize("traits", [{}, {"resource_key": "0-key"}, {"has_checksum": False}])
def test_a_file_arrives_byte_for_byte_with_its_time(store, reader, content, traits):
    outcome = reader.fetch(store.add_file("a", content, modified_at=1234.5, **traits))
    assert (read(outcome), outcome.arrived_at) == (content, 1234.5)


def test_a_file_beyond_the_limit_on_replies_is_streamed(store, reader):
    id = store.add_file("Disk image", 310_000_000)
    reader.follow()
    tracemalloc.start()
    body = reader.fetch(id).body
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    Path(body.path).unlink()
    assert body.size == 310_000_000
    assert peak < 20_000_000


@pytest.mark.parametrize(("ranges", "status"), [(True, 206), (False, 200)])
def test_a_broken_download_goes_on_where_it_ended(google, store, reader, half_done, ranges, status):
    seen, google.drive.honours_ranges = [], ranges
    google.observer = lambda _, request, reply: seen.append(
        (request.headers["range"], reply.status)
    )
    offset = reader.sink.resumable(reader.entries[half_done]).offset
    assert read(reader.fetch(half_done)) == content_of(store, half_done)
    assert offset > LARGE // 3
    assert seen == [(f"bytes={offset}-", status)]


@pytest.mark.parametrize("ranges", [True, False])
@pytest.mark.parametrize("size", [10, LARGE - 1, LARGE, LARGE + 1])
def test_two_versions_are_never_joined(google, store, reader, half_done, size, ranges):
    google.drive.honours_ranges = ranges
    store.write(half_done, b"n" * size)
    assert "changed since it was listed" in str(reader.fetch(half_done).error)
    reader.follow()
    assert read(reader.fetch(half_done)) == b"n" * size


def test_damaged_bytes_are_not_taken(google, store, reader):
    google.inject(Reply(200, b"abd"), "files.get_media")
    with pytest.raises(Transient, match="checksum"):
        reader.fetch(store.add_file("a", b"abc"))


def test_a_file_is_gone_only_if_google_says_so(google, store, reader):
    id = store.add_file("a", b"abc")
    google.inject(Reply.html("Not here", 404), "files.get_media")
    with pytest.raises(Transient):
        reader.fetch(id)
    store.delete(id)
    assert reader.fetch(id) == Gone(id)


def test_a_file_that_may_not_be_downloaded_is_rejected_with_the_reason(google, store, reader):
    assert "owner does not let" in rejection(reader.fetch(store.add_file("a", can_download=False)))
    assert google.calls["files.get_media"] == 0
    assert "malware" in rejection(reader.fetch(store.add_file("b", abusive=True)))


@pytest.mark.parametrize(
    ("kind", "options", "title", "start"),
    [
        ("document", {}, "Plan.docx", ZIP),
        ("document", {"docs": "md"}, "Plan.md", b""),
        ("spreadsheet", {"sheets": "ods"}, "Plan.ods", ZIP),
        ("presentation", {"slides": "pdf"}, "Plan.pdf", b"%PDF-1.4\n"),
        ("drawing", {}, "Plan.svg", b""),
        ("script", {}, "Plan.json", b""),
    ],
)
def test_a_document_is_exported_in_the_chosen_format(store, connect, kind, options, title, start):
    outcome = connect(**options).fetch(store.add_document("Plan", b"text", kind))
    assert (outcome.entry.file.title, read(outcome)) == (title, start + b"text")


@pytest.mark.parametrize("fault", [None, 500])
def test_a_large_document_comes_by_its_export_link(google, reader, deck, fault):
    if fault:
        google.inject(fault, "files.export_media")
    assert read(reader.fetch(deck)) == ZIP + b"x" * 200


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        (None, "a web page"),
        (Reply(200, b"Sign in"), "something else"),
        (Reply.html("Sign in", 401), "HTTP 401"),
        (Reply.html("No", 404), "HTTP 404"),
        (Reply(302), "leads nowhere"),
    ],
)
def test_a_link_that_gives_no_document_rejects_that_item_alone(google, reader, deck, reply, said):
    google.drive.links_ask_to_sign_in = True
    if reply:
        google.inject(reply, "export link", times=None)
    message = rejection(reader.fetch(deck))
    assert "10 MB" in message
    assert said in message


def test_a_redirect_away_from_google_is_not_followed(google, reader, deck):
    requests = []
    other = Server(lambda request: requests.append(request) or Reply(200, ZIP), google.clock)
    google.inject(Reply(302, headers={"Location": other.url}), "export link")
    outcome = reader.fetch(deck)
    other.stop()
    assert "away from Google" in rejection(outcome)
    assert requests == []


def test_shortcuts_and_forms_become_pointers_at_no_cost(google, store, reader):
    shortcut, form = store.add_shortcut("Up", "a&b\r\nc"), store.add_document("Poll", kind="form")
    reader.follow()
    google.calls.clear()
    for id, title, target in (shortcut, "Up.url", "a%26b%0D%0Ac"), (form, "Poll.url", form):
        outcome = reader.fetch(id)
        text = f"[InternetShortcut]\r\nURL=https://drive.google.com/open?id={target}\r\n"
        assert (outcome.entry.file.title, read(outcome)) == (title, text.encode())
    assert not google.calls

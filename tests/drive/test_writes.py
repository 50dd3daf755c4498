"""Changes pushed to the simulator."""

import random
import re

import pytest
from msgspec.structs import replace

from desktopsync.connectors.google.drive import upload, writes
from desktopsync.connectors.google.drive.changes import OWN, SHARED
from desktopsync.core.change import Create, Discard, Pushed, Relocate, Stale, Update
from desktopsync.core.errors import ItemRejected, Transient
from desktopsync.core.model import File, Gone
from desktopsync.demo.google import Wire
from desktopsync.demo.google.api import discovery
from desktopsync.demo.google.drive_resource import method_of
from desktopsync.demo.google.drive_store import FOLDER, ROOT
from desktopsync.demo.server import Reply
from tests.drive.parts import content_of

KEY, CHUNK = "0f" * 16, 256 * 1024
LARGE = random.Random(1).randbytes(3 * CHUNK + 5)
SIZES = pytest.mark.parametrize("data", [b"\r\n--\xff\x00\r\n", LARGE], ids=["small", "large"])


class Local:
    modified_at = 1_500_000_000.25

    def __init__(self, data, note=""):
        self._data, self.size, self.note, self.longest = data, len(data), note, 0

    def read(self, offset=0, length=-1):
        chunk = self._data[offset:] if length < 0 else self._data[offset : offset + length]
        self.longest = max(self.longest, len(chunk))
        return chunk


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(upload, "_CHUNK", CHUNK)
    for module in (upload, writes):
        monkeypatch.setattr(module, "LARGEST_IN_ONE_CALL", CHUNK)


@pytest.fixture
def writer(connect):
    return connect(two_way=["drive"], shared_with_me=True)


def after(google, call, count, action):
    """Does something once Drive has dealt with so many such calls, before it replies."""
    due = google.calls[call] + count
    google.observer = lambda name, *_: name == call and google.calls[call] == due and action()


def moved(entry, to=OWN, **place):
    return Relocate(entry, to, replace(entry.file, **place))


@SIZES
def test_a_new_file_keeps_its_bytes_name_and_time(store, writer, data):
    body = Local(data)
    receipt = writer.push(Create(KEY, body, File('it\'s "ü".docx', ROOT)))
    item = store.items[receipt.made]
    assert (item.name, item.modified_at) == ('it\'s "ü".docx', body.modified_at)
    assert content_of(store, item.id) == data
    assert body.longest <= CHUNK
    writer.follow()
    (entry,) = receipt.entries
    assert replace(writer.entries[item.id], rank=0) == entry


@pytest.mark.parametrize("data", [None, b"a"])
def test_a_create_whose_reply_was_lost_is_found_and_not_made_twice(google, store, writer, data):
    change = Create(KEY, data and Local(data), File("New", ROOT))
    google.inject(Wire.LOST, "files.create")
    with pytest.raises(Transient):
        writer.push(change)
    (item,) = store.children[ROOT].values()
    assert (item.mime_type == FOLDER) == (data is None)
    store.move(item.id, store.add_folder("Elsewhere"))
    receipt = writer.push(replace(change, again=True))
    assert (receipt.made, receipt.found, google.calls["files.create"]) == (item.id, True, 1)
    assert not writer.push(replace(change, id="1" * 32, again=True)).found


@pytest.mark.parametrize("expired", [False, True])
def test_a_cut_upload_goes_on_after_a_restart(google, store, writer, connect, expired):
    uploads, change = google.drive.writes.uploads, Create(KEY, Local(LARGE), File("a", ROOT))
    after(google, "upload", 1, lambda: google.inject(Wire.LOST, "upload"))
    with pytest.raises(Transient):
        writer.push(change)
    if expired:
        uploads.sessions.clear()
    again = replace(change, body=Local(LARGE, change.body.note), again=True)
    assert content_of(store, connect(two_way=["drive"]).push(again).made) == LARGE
    assert uploads.received == len(LARGE) + expired * 2 * CHUNK


def test_an_upload_goes_on_from_what_drive_says_it_has(google, store, writer):
    google.drive.writes.uploads.keeps_at_most = 100_000
    assert content_of(store, writer.push(Create(KEY, Local(LARGE), File("a", ROOT))).made) == LARGE
    google.drive.writes.uploads.keeps_at_most = 0
    with pytest.raises(Transient, match="kept nothing"):
        writer.push(Create(KEY, Local(LARGE), File("b", ROOT)))


def test_a_session_elsewhere_gets_neither_token_nor_bytes(google, writer):
    elsewhere = google.url.replace("127.0.0.1", "localhost") + "/upload/drive/v3/files?upload_id=1"
    google.inject(Reply(200, headers={"Location": elsewhere}), "files.create")
    receipt = writer.push(Create(KEY, Local(LARGE), File("a", ROOT)))
    assert "leads away" in receipt.error.message
    assert not google.calls["upload"]


@SIZES
def test_an_edit_replaces_only_the_version_that_was_seen(store, writer, data):
    id = store.add_file("a", b"old", resource_key="0-key")
    entry = writer.entry(id)
    receipt = writer.push(Update(entry, Local(data)))
    assert (content_of(store, id), store.items[id].modified_at) == (data, Local.modified_at)
    assert receipt.entries == [writer.entry(id)]
    assert writer.push(Update(entry, Local(b"late"))) == Stale(id)
    store.trash(id)
    assert writer.push(Update(receipt.entries[0], Local(b"late"))) == Gone(id)
    assert content_of(store, id) == data
    assert len(store.children[ROOT]) == 1


@pytest.mark.parametrize(
    ("data", "call", "count", "checks_at_end"),
    [
        (b"ours", "files.get", 2, False),
        (LARGE, "upload", 2, False),
        (LARGE, "files.get", 3, True),
    ],
    ids=["after the check", "between chunks", "during the last chunk"],
)
def test_a_version_saved_during_an_edit_stays(
    google, store, writer, data, call, count, checks_at_end
):
    google.drive.writes.checks_etag_at_end = checks_at_end
    entry = writer.entry(store.add_file("a", b"old"))
    after(google, call, count, lambda: store.write(entry.id, b"theirs"))
    assert writer.push(Update(entry, Local(data))) == Stale(entry.id)
    assert content_of(store, entry.id) == b"theirs"


def test_a_version_that_drive_lets_the_last_chunk_cover_is_put_beside_it(google, store, writer):
    entry, theirs = writer.entry(store.add_file("a.txt", b"old")), LARGE[::-1]
    after(google, "files.get", 3, lambda: store.write(entry.id, theirs))
    assert isinstance(writer.push(Update(entry, Local(LARGE))), Pushed)
    files = {item.name: content_of(store, id) for id, item in store.children[ROOT].items()}
    assert files == {"a.txt": LARGE, "a (other version).txt": theirs}


def test_a_rename_leaves_out_added_extensions_and_undoes_no_move(store, writer):
    folder = store.add_folder("Folder")
    ids = store.add_document("a"), store.add_shortcut("b", folder), store.add_file("c.docx")
    for id, title in zip(ids, ("v1.2.DOCX", "Link.url", "d.docx"), strict=True):
        change = moved(writer.entry(id), title=title)
        store.move(id, folder)
        assert writer.push(change).entries == [writer.entry(id)]
    assert [item.name for item in store.children[folder].values()] == ["v1.2", "Link", "d.docx"]


def test_a_folder_moves_into_a_shared_drive_and_back(store, connect):
    drive, folder = store.add_shared_drive("Team"), store.add_folder("Folder")
    own, team = connect(two_way=["drive"]), connect(two_way=["drive"], shared_drives=True)
    change = moved(own.entry(folder), team.collection, parent=None)
    assert own.push(change) == own.push(change) == Pushed(folder)
    assert store.items[folder].parent == drive
    made = team.push(Create(KEY, Local(b"a"), File("a"), again=True))
    assert (store.items[made.made].parent, made.entries[0].file.parent) == (drive, None)
    team.push(moved(team.entry(folder), parent=ROOT, title="Back"))
    assert store.children[ROOT][folder].name == "Back"


def test_only_the_version_seen_and_only_an_empty_folder_go_to_the_trash(google, store, writer):
    folder = writer.entry(store.add_folder("Folder"))
    file = writer.entry(store.add_file("a", b"a", folder.id))
    assert writer.push(Discard(folder)) == Stale(folder.id)
    after(google, "files.get", 1, lambda: store.write(file.id, b"b"))
    assert writer.push(Discard(file)) == writer.push(Discard(file)) == Stale(file.id)
    assert not store.is_trashed(file.id)
    assert writer.push(Discard(writer.entry(file.id))) == Pushed(file.id)
    after(google, "files.list", 1, lambda: store.restore(file.id))
    assert writer.push(Discard(folder)) == Stale(folder.id)
    assert not store.is_trashed(file.id)
    store.trash(file.id)
    assert writer.push(Discard(folder)) == Pushed(folder.id)
    assert store.items[folder.id].trashed


def test_what_drive_cannot_take_is_refused_without_a_call(google, store, writer):
    body, mine = Local(b"a"), writer.entry(store.add_file("mine"))
    theirs = writer.entry(store.add_file("a", parent=None, owned=False, can_edit=False))
    refusals = [
        (Update(writer.entry(store.add_document("b")), body), "copy the file"),
        (Update(writer.entry(store.add_shortcut("c", ROOT)), body), "only points"),
        (Update(theirs, body), "may not edit"),
        (moved(theirs, title="b"), "may not rename"),
        (Discard(theirs), "may not delete"),
        (Create(KEY, body, File("a")), "Move it into My Drive"),
        (moved(mine, parent=SHARED), "Move it into My Drive"),
        (moved(writer.entry(ROOT), title="Mine"), "part of Drive itself"),
        (Discard(writer.entry(SHARED)), "part of Drive itself"),
    ]
    google.calls.clear()
    for change, words in refusals:
        with pytest.raises(ItemRejected, match=words):
            writer.push(change)
    assert not google.calls


@SIZES
def test_refusals_say_what_to_do(store, writer, connect, data):
    def refusal(writer, parent=ROOT):
        error = writer.push(Create(KEY, Local(data), File("a", parent))).error
        assert isinstance(error, ItemRejected)
        return str(error)

    assert "Sign in again" in refusal(connect())
    assert "may not add" in refusal(writer, store.add_folder("Theirs", can_edit=False))
    assert "no longer in Drive" in refusal(writer, "1Deleted")
    capped = connect(two_way=["drive"], limits={"user_upload_bytes_per_day": len(data)})
    capped.push(Create(KEY, Local(data), File("a", ROOT)))
    assert "daily limit" in refusal(capped)
    store.room_bytes = store.used
    assert "storage at Google is full" in refusal(writer)


def test_every_write_of_ours_is_documented(google, store, writer):
    seen = []
    entry = writer.entry(store.add_file("a"))
    google.observer = lambda name, request, _: seen.append((name, request))
    writer.push(Create(KEY, Local(b"a"), File("b", ROOT), again=True))
    (entry,) = writer.push(Update(entry, Local(LARGE))).entries
    writer.push(moved(entry, parent=writer.push(Create(KEY, None, File("c", ROOT))).made))
    writer.push(Discard(entry))
    calls = [(name, request) for name, request in seen if name != "upload"]
    assert len(calls) == 15
    for name, request in calls:
        version = "v2" if "/v2/" in request.path else "v3"
        method = method_of(name, version)
        known = method["parameters"] | discovery("drive", version)["parameters"]
        assert request.params.keys() <= known.keys()
        assert request.method == method["httpMethod"]
        assert re.search(method["path"].format(fileId=r"\w+") + "$", request.path)


@pytest.mark.parametrize("times", [1, 2])
def test_an_edit_that_is_stored_in_part_is_sent_again_or_refused(store, writer, monkeypatch, times):
    id, cuts, write = store.add_file("a.txt", b"old"), [-2] * times, store.write
    writer.follow()
    monkeypatch.setattr(
        store, "write", lambda id, new: write(id, new[: cuts.pop() if cuts else 99])
    )
    receipt = writer.push(Update(writer.entries[id], Local(b"whole text")))
    is_whole = content_of(store, id) == b"whole text"
    assert isinstance(receipt, Pushed) == is_whole == (times == 1)


def test_an_edit_that_is_accepted_and_lost_is_not_reported_as_sent(google, store, writer):
    id = store.add_file("a.txt", b"old")
    writer.follow()
    google.inject(Reply.json({"etag": "new"}), "files.update")
    assert isinstance(writer.push(Update(writer.entries[id], Local(b"new"))).error, Transient)

import json
import random
import threading
import tracemalloc
from base64 import urlsafe_b64encode

import pytest

from desktopsync.connectors.google.api import GoogleApi
from desktopsync.connectors.google.gmail.raw import fetch_raw
from desktopsync.core.errors import CursorExpired, ItemRejected
from desktopsync.core.model import DRAFT, FLAGGED, SEEN, Entry, Gone, Part, Retag, Staged
from desktopsync.demo.google import Reply, api_error
from tests.google.parts import apply, mail
from tests.support import MemorySink


def test_mail_is_one_collection_with_the_current_label_names(box, reader):
    label = box.create_label("Receipts")
    box.rename_label(label, "发票 2026")
    (collection,) = reader.source.collections()
    assert (collection.id, collection.path, collection.token) == ("mail", ("Archive",), None)
    assert list(dict(collection.routes)) == ["TRASH", "SPAM", "CHAT", "DRAFT", "INBOX", "SENT"]
    assert collection.tag_names[label] == "发票 2026"


def test_a_snapshot_gives_every_message_its_tags_without_asking_for_any(google, box, connect):
    label = box.create_label("Receipts")
    cases = [
        (["INBOX", "UNREAD"], {"INBOX"}),
        (["INBOX", "STARRED", label], {"INBOX", FLAGGED, label, SEEN}),
        ([], {SEEN}),
        (["DRAFT"], {"DRAFT", DRAFT, SEEN}),
        (["SPAM", "UNREAD"], {"SPAM"}),
        (["TRASH", "UNREAD", label], {"TRASH", label}),
        (["INBOX"], {"INBOX", SEEN}),
    ]
    wanted = {box.deliver(mail(n), labels, n): tags for n, (labels, tags) in enumerate(cases)}
    pages = connect(page_size=2).pages()
    assert apply(pages) == wanted
    ranked = [(entry.rank, entry.id) for page in pages for entry in page.entries]
    assert ranked[: len(wanted)] == list(enumerate(reversed(wanted), 1))
    middle = [Part.SNAPSHOT] * (len(pages) - 3)
    assert [page.part for page in pages] == [Part.FIRST, *middle, Part.LAST, Part.DELTA]
    assert google.calls["messages.get"] == 0


@pytest.mark.parametrize("seed", range(4))
def test_changes_made_during_a_listing_are_not_lost(google, box, connect, seed):
    chance, labels = random.Random(seed), ["INBOX", "UNREAD", "TRASH", box.create_label("Own")]
    for number in range(30):
        box.deliver(mail(number), chance.sample(labels, 2), number)
    reader, pages = connect(page_size=7), []
    while not pages or pages[-1].part is not Part.LAST:
        pages.append(reader.page())
        google.clock.advance(chance.uniform(0, 8))  # now and then, history is read in between
        box.deliver(mail(len(pages)), chance.sample(labels, 2), chance.uniform(0, 60))
        box.delete(chance.choice(list(box.messages)))
        box.relabel(chance.choice(list(box.messages)), *([n] for n in chance.sample(labels, 2)))
    assert apply(pages + reader.pages()) == {
        id: set(message.labels) - {"UNREAD"} | (set() if "UNREAD" in message.labels else {SEEN})
        for id, message in box.messages.items()
    }


def test_a_label_deleted_during_a_listing_is_passed_over(box, reader):
    label = box.create_label("Short-lived")
    id = box.deliver(mail(1), [label, "UNREAD"])
    (collection,) = reader.source.collections()
    box.delete_label(label)
    pages = [reader.source.changes(collection, None)]
    while pages[-1].more:
        pages.append(reader.source.changes(collection, pages[-1].cursor))
    assert apply(pages) == {id: set()}


@pytest.mark.parametrize("sparse", [False, True])
def test_history_brings_every_kind_of_change_across_pages(box, connect, sparse):
    kept, deleted = box.deliver(mail(1)), box.deliver(mail(2))
    reader = connect(page_size=2)
    tags = apply(reader.pages())
    box.sparse_history = sparse
    new = box.deliver(mail(3), ["SENT"])
    box.relabel(kept, add=["STARRED"], remove=["UNREAD", "INBOX"])
    box.delete(deleted)
    box.relabel(new, add=["UNREAD"])
    pages = reader.pages()
    assert apply(pages, tags) == {kept: {FLAGGED, SEEN}, new: {"SENT"}}
    assert [entry.rank for page in pages for entry in page.entries] == [0]
    assert pages[-1].retags == [Retag(new, remove=frozenset({SEEN}), revision=box.history_id)]
    assert apply(reader.pages(), {"untouched": set()}) == {"untouched": set()}


def test_an_arrival_without_labels_has_unknown_tags(box, reader):
    reader.pages()
    box.bare_history = True
    id = box.deliver(mail(1))
    assert [(entry.id, entry.tags) for entry in reader.page().entries] == [(id, None)]


def test_the_last_record_of_a_page_decides_whether_a_message_exists(google, reader):
    reader.pages()
    a, b = ([{"message": {"id": id}}] for id in "ab")
    records = [
        {"id": "1", "messagesAdded": a, "messagesDeleted": b},
        {"id": "2", "messagesAdded": b, "messagesDeleted": a},
    ]
    google.inject(Reply.json({"historyId": "2", "history": records}), "history.list")
    page = reader.page()
    assert ([entry.id for entry in page.entries], page.removed) == (["b"], ["a"])


def test_a_record_that_adds_and_removes_labels_is_one_retag(google, reader):
    reader.pages()
    added, removed = ([{"message": {"id": "a"}, "labelIds": [n]}] for n in ("TRASH", "INBOX"))
    record = {"id": "9", "labelsAdded": added, "labelsRemoved": removed}
    google.inject(Reply.json({"historyId": "9", "history": [record]}), "history.list")
    assert reader.page().retags == [Retag("a", frozenset({"TRASH"}), frozenset({"INBOX"}), 9)]


def test_after_expired_history_one_listing_makes_it_incremental_again(box, reader):
    reader.pages()
    box.expire_history()
    with pytest.raises(CursorExpired):
        reader.page()
    reader.cursor = None
    reader.pages()
    assert [page.part for page in reader.pages()] == [Part.DELTA]


def test_a_refused_page_token_expires_the_cursor(box, connect):
    box.deliver(mail(1))
    box.deliver(mail(2))
    reader = connect(page_size=1)
    reader.page()
    box.expire_page_tokens()
    with pytest.raises(CursorExpired):
        reader.page()


@pytest.mark.parametrize("size", [0, 1, 2, 3, 100, 2_000_000])
def test_a_body_comes_byte_for_byte_with_its_date_and_fresh_tags(box, reader, size):
    raw = random.Random(size).randbytes(size)
    for id in [box.deliver(raw, ["STARRED"], 1_234_567_890.5) for _ in range(3)]:
        fetched = reader.fetch(id, rank=5)
        assert reader.sink[fetched.body.path] == raw
        assert fetched.arrived_at == 1_234_567_890.5
        assert (fetched.entry.tags, fetched.entry.rank) == ({FLAGGED, SEEN}, 5)
        assert fetched.entry.revision == box.messages[id].history_id


def test_a_large_body_is_never_held_in_memory(google, reader):
    class Counting:
        def stage(self, chunks):
            return Staged("", sum(map(len, chunks)), b"")

    google.inject(body(), "messages.get")
    reader.fetch("a")
    # The simulator shares this process, and makes one copy of a reply as it sends it.
    reply = body(raw=urlsafe_b64encode(bytes(30_000_000)).decode())
    google.inject(reply, "messages.get")
    tracemalloc.start()
    (fetched,) = reader.source.fetch(None, [Entry("a")], Counting())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert fetched.body.size == 30_000_000
    assert peak - len(reply.body) < 5_000_000


@pytest.mark.parametrize("padding", ["", "==", r"\u003d\u003d"])
def test_a_reply_is_understood_wherever_it_is_cut(padding):
    text = (
        (
            '{"id": "a", "snippet": "\\"raw\\": \\"no \\"raw",\n  "raw" : "-_8AaGkhAQ@",\n'
            '  "historyId": "7", "internalDate": "1000"}'
        )
        .replace("@", padding)
        .encode()
    )
    assert json.loads(text)["raw"].rstrip("=") == "-_8AaGkhAQ"

    class ByteByByte:
        decode = GoogleApi.decode

        def stream(self, method, into, **params):
            into(bytes([byte]) for byte in text)

    fetched = fetch_raw(ByteByByte(), Entry("a"), sink := MemorySink())
    assert (sink[fetched.body.path], fetched.entry.revision) == (b"\xfb\xff\0hi!\1", 7)


def test_a_message_deleted_since_it_was_listed_is_gone(box, reader):
    id = box.deliver(mail(1))
    box.delete(id)
    assert reader.fetch(id) == Gone(id)


def body(**changes):
    return Reply.json({"id": "a", "raw": "aGk", "historyId": "1", "internalDate": "1"} | changes)


@pytest.mark.parametrize(
    "reply",
    [
        body(id="b"),
        body(raw=None),
        body(raw="not base64!"),
        body(raw="é"),
        body(raw="aGk=aGk="),
        body(raw="aGkha"),
        body(snippet="x" * 2_000_000),
        body(internalDate="soon"),
        Reply.html("<p>Hello</p>"),
        api_error(400, "invalidArgument", "Invalid id value"),
    ],
)
def test_an_unusable_body_fails_that_message_alone(google, reader, reply):
    google.inject(reply, "messages.get")
    google.inject(body(), "messages.get")
    assert type(reader.fetch("a").error) is ItemRejected
    assert reader.sink == {}
    assert reader.sink[reader.fetch("a").body.path] == b"hi"


def test_labels_are_listed_four_at_once_and_a_long_one_loses_no_other(google, box, connect):
    labels = [box.create_label(f"Label {n}") for n in range(6)]
    has = [[label] for label in labels] + [[labels[1], labels[4]]] * 5
    expected = {box.deliver(mail(n), some): {SEEN, *some} for n, some in enumerate(has)}
    first_four = threading.Barrier(4, timeout=10)

    def meet(call, request, reply):
        if request.get("labelIds") in sorted(box.labels)[:4]:
            first_four.wait()

    google.observer = meet
    assert apply(connect(page_size=2).pages()) == expected

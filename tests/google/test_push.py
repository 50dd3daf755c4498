"""What the connector changes in Gmail."""

from urllib.parse import urlsplit

import pytest
from msgspec.structs import replace

from desktopsync.core.change import Create, Discard, Pushed, Update
from desktopsync.core.errors import ItemRejected, Transient
from desktopsync.core.model import ANSWERED, FLAGGED, SEEN, Entry, Failed, Gone, Retag
from desktopsync.core.source import Writable
from desktopsync.demo.google import Wire
from desktopsync.net.http import Http
from tests.google.parts import ADDRESS, Outgoing, apply, mail, sign_in
from tests.support import make_folder

HEADER = b"Message-ID: <one@example.com>\r\nDate: Fri, 14 Jul 2017 02:40:00 +0000\r\n"


def retag(id, add=(), remove=()):
    return Retag(id, frozenset(add), frozenset(remove))


def new(raw, *tags):
    return Create("0" * 32, Outgoing(raw), tags=frozenset(tags))


def writes(google):
    return {name: n for name, n in google.calls.items() if "odify" in name or "trash" in name}


def test_equal_changes_share_a_call_and_come_back_as_they_were_sent(google, box, writer):
    assert isinstance(writer.source, Writable)
    label = box.create_label("Receipts")
    *many, one = ids = [box.deliver(mail(n)) for n in range(1201)]
    box.relabel(one, remove=["UNREAD"])
    tags = apply(writer.pages())
    changes = [retag(id, [SEEN, label], ["INBOX"]) for id in many]
    assert writer.push(*changes, retag(one, [FLAGGED], [SEEN])) == [Pushed(id) for id in ids]
    assert writes(google) == {"messages.batchModify": 2, "messages.modify": 1}
    assert box.messages[one].labels == {"INBOX", "UNREAD", "STARRED"}
    expected = {id: {SEEN, label} for id in many} | {one: {"INBOX", FLAGGED}}
    assert apply(writer.pages(), tags) == expected


@pytest.mark.parametrize("strict", [False, True])
def test_one_message_that_is_refused_or_gone_holds_up_no_other(box, writer, strict):
    box.batch_needs_all = strict
    ids, draft = [box.deliver(mail(n), []) for n in range(14)], box.deliver(mail(0), ["DRAFT"])
    box.delete(gone := ids.pop())
    receipts = writer.push(*(retag(id, ["INBOX"]) for id in [*ids, gone, draft]))
    assert receipts[:-1] == [*map(Pushed, ids), Gone(gone)]
    assert isinstance(receipts[-1].error, ItemRejected)
    assert {box.messages[id].labels for id in ids} == {frozenset({"INBOX"})}


def test_a_label_deleted_meanwhile_counts_as_removed_and_cannot_be_added(google, box, writer):
    label = box.create_label("Receipts")
    ids = [box.deliver(mail(n), [label]) for n in range(40)]
    (collection,) = writer.source.collections()
    box.delete_label(label)
    receipts = list(writer.source.push(collection, [retag(id, [label]) for id in ids]))
    assert ["has been deleted" in receipt.error.message for receipt in receipts] == [True] * 40
    assert writes(google) == {"messages.batchModify": 1}
    assert writer.push(retag(ids[0], [FLAGGED], [label])) == [Pushed(ids[0])]
    assert box.messages[ids[0]].labels == {"STARRED"}


def test_discarding_moves_to_the_trash_and_never_further(google, box, writer):
    labels = [["INBOX", "STARRED"]] * 20 + [["SPAM"], ["TRASH"], ["DRAFT"]]
    entries = [Entry(box.deliver(mail(n), has), frozenset(has)) for n, has in enumerate(labels)]
    assert writer.push(*map(Discard, entries)) == [Pushed(entry.id) for entry in entries]
    assert writes(google) == {"messages.batchModify": 1, "messages.trash": 1}
    after = [message.labels - {"STARRED", "DRAFT"} for message in box.messages.values()]
    assert after == [{"TRASH"}] * 23


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (retag("a", ["SENT"]), "out of Sent"),
        (retag("a", remove=["DRAFT"]), "out of Drafts"),
        (retag("a", ["UNREAD"]), "follows the message's flags"),
        (retag("a", [ANSWERED]), "no label for"),
        (retag("a", ["INBOX", "SPAM"]), "only one of"),
        (Update(Entry("a"), Outgoing(b"x")), "only the labels"),
        (Create("a", None), "no folders"),
        (new(b"x", "CHAT"), "no chats"),
    ],
)
def test_what_gmail_cannot_do_is_refused_beforehand(writer, change, words):
    with pytest.raises(ItemRejected, match=words):
        writer.push(change)


@pytest.mark.parametrize(("tag", "most"), [("INBOX", 150), ("DRAFT", 35)])
def test_a_message_past_gmails_limit_is_refused_unread(writer, tag, most):
    change = new(b"x", tag)
    change.body.size = (most << 20) + 1
    with pytest.raises(ItemRejected, match=f"over {most} MB"):
        writer.push(change)


@pytest.mark.parametrize("padding", [0, 6_000_000])
def test_a_new_message_keeps_its_bytes_labels_and_date(box, writer, padding):
    label, raw = box.create_label("Receipts"), HEADER + mail(1) + b"\xe5\n" * (padding // 2)
    (receipt,) = writer.push(new(raw, "INBOX", FLAGGED, ANSWERED, "$Junk", label))
    (message,) = box.messages.values()
    assert receipt == Pushed("0" * 32, message.id)
    assert (message.raw == raw, message.arrived_ms) == (True, 1_500_000_000_000)
    assert message.labels == {"INBOX", "UNREAD", "STARRED", label}


@pytest.mark.parametrize(
    ("tags", "labels"),
    [
        (["DRAFT", "\\Draft"], {"DRAFT"}),
        (["DRAFT", "TRASH", "INBOX", SEEN], {"TRASH"}),
        (["SENT", SEEN], {"SENT"}),
        ([SEEN], set()),
    ],
)
def test_a_new_message_gets_only_labels_that_go_together(box, writer, tags, labels):
    (receipt,) = writer.push(new(mail(1), *tags))
    assert box.messages[receipt.made].labels == labels


def test_sent_mail_is_added_even_if_gmail_sets_that_label_itself(box, writer):
    box.inserts_sent = False
    (receipt,) = writer.push(new(f"From: {ADDRESS}\r\n".encode() + mail(1), "SENT", SEEN))
    assert box.messages[receipt.made].labels == {"SENT"}


def test_gmails_own_copy_of_sent_mail_is_found_and_its_draft_is_not(box, writer):
    box.deliver(HEADER + mail(1), ["DRAFT"])
    change = new(HEADER + mail(1), "SENT", SEEN)
    (first,) = writer.push(replace(change, again=True))
    assert not first.found
    assert writer.push(change) == [replace(first, found=True)]
    assert len(box.messages) == 2


@pytest.mark.parametrize("arrives", [True, False])
@pytest.mark.parametrize(
    ("header", "tag", "lags"),
    [
        (HEADER, "TRASH", False),
        (HEADER, "INBOX", True),
        (b"", "INBOX", False),
        (HEADER, "DRAFT", 0),
    ],
)
def test_after_an_unknown_outcome_there_is_one_message(
    google, box, writer, header, tag, lags, arrives
):
    box.search_lags, change = lags, new(header + mail(1), tag)
    box.deliver(header + mail(0), ["DRAFT"])
    call = "drafts.create" if tag == "DRAFT" else "messages.insert"
    google.inject(Wire.LOST if arrives else 503, call)
    with pytest.raises(Transient):
        writer.push(change)
    box.deliver(mail(2))
    (receipt,) = writer.push(replace(change, again=True))
    assert (receipt.found, len(box.messages)) == (arrives, 3)
    assert box.messages[receipt.made].raw == header + mail(1)


@pytest.mark.parametrize("tag", ["INBOX", "DRAFT"])
@pytest.mark.parametrize("header", [HEADER.partition(b"\n")[2], b""])
def test_a_lost_upload_is_found_without_an_id_or_a_history(google, box, writer, header, tag):
    change = new(header + mail(1), tag)
    google.inject(Wire.LOST, "drafts.create" if tag == "DRAFT" else "messages.insert")
    with pytest.raises(Transient):
        writer.push(change)
    box.expire_history()
    assert writer.push(replace(change, again=True)) == [Pushed(change.id, *box.messages, True)]


def test_a_message_id_is_never_read_as_a_search(google, writer):
    writer.push(new(b'Message-ID: <a" OR in:sent {b>\r\n' + mail(1), "SENT"))
    assert (google.calls["messages.list"], google.calls["messages.insert"]) == (0, 1)


def test_uploads_stop_short_of_a_cap_in_the_settings_and_go_on_the_next_day(
    google, client, connect
):
    secret = sign_in(google, client, two_way=["gmail"])
    writer = connect(get_secret=lambda: secret, user_upload_bytes_per_day=100)
    first, second = writer.push(new(mail(1)), new(mail(2)))
    assert first.made
    assert "daily limit" in second.error.message
    google.clock.advance(90_000)
    assert writer.push(new(mail(2)))[0].made


def test_a_malformed_message_fails_alone(box, writer):
    bad, good = writer.push(new(b"From: a@b\r\nFrom: c@d\r\n\r\n."), new(mail(1)))
    assert isinstance(bad.error, ItemRejected)
    assert "Invalid From header" in bad.error.message
    assert list(box.messages) == [good.made]


def test_a_login_that_only_reads_fails_each_change_and_says_what_to_do(box, reader):
    id = box.deliver(mail(1))
    for change in (retag(id, [SEEN]), Discard(Entry(id)), new(mail(2))):
        (receipt,) = reader.push(change)
        assert isinstance(receipt, Failed)
        assert "desktopsync login" in receipt.error.remedy
    assert len(box.history) == 1


def test_a_label_is_made_once_and_a_reserved_or_taken_name_is_refused(box, writer):
    for _ in range(2):
        make_folder(writer.source, ("发票", "2026"))
    make_folder(writer.source, ("Work",))
    for name in ("Drafts", "work"):
        with pytest.raises(ItemRejected, match=f"'{name}' cannot be made"):
            make_folder(writer.source, (name,))
    assert [name for id, name in box.labels.items() if id != name] == ["发票/2026", "Work"]


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (HEADER + mail(1), HEADER + mail(1) + b"-- \r\nThe list's footer\r\n"),
        (
            b"Date: 1 Jul 2017 02:40 +0000\r\n" + mail(1),
            b"Date: 2 Jul 2017 02:40 +0000\r\n" + mail(1),
        ),
        (b"Message-ID: <a@b>\r\n" + mail(1), b"Message-ID: <c@d>\r\n" + mail(1)),
    ],
)
def test_a_look_alike_is_not_taken_for_an_upload_that_failed(google, box, writer, ours, theirs):
    change = new(ours, "INBOX")
    google.inject(503, "messages.insert")
    with pytest.raises(Transient):
        writer.push(change)
    box.deliver(theirs)
    (receipt,) = writer.push(replace(change, again=True))
    assert (receipt.found, box.messages[receipt.made].raw) == (False, ours)


def test_tries_that_end_before_the_upload_spend_none_of_the_daily_cap(google, writer):
    google.inject(503, "getProfile")
    with pytest.raises(Transient):
        writer.push(new(mail(1)))
    writer.push(new(mail(1)))
    assert writer.meter.sent() == len(mail(1))


def test_an_upload_goes_to_the_host_in_the_discovery_document(google, client, connect, monkeypatch):
    secret, send, asked = sign_in(google, client, two_way=["gmail"]), Http.send, set()

    def to_the_simulator(http, method, url, *rest):
        parts = urlsplit(url)
        asked.add(parts.hostname)
        return send(http, method, f"{google.url}{parts.path}?{parts.query}", *rest)

    monkeypatch.setattr(Http, "send", to_the_simulator)
    assert connect(None, lambda: secret).push(new(mail(1)))[0].made
    assert asked == {"127.0.0.1", "gmail.googleapis.com"}


def test_a_draft_that_never_arrived_is_not_taken_for_one_with_other_recipients(google, box, writer):
    box.deliver(b"Cc: wrong@example.com\r\n" + mail(1), ["DRAFT"])
    change = new(b"Cc: right@example.com\r\n" + mail(1), "DRAFT")
    google.inject(503, "drafts.create")
    with pytest.raises(Transient):
        writer.push(change)
    [pushed] = writer.push(replace(change, again=True))
    assert (pushed.found, len(box.messages)) == (False, 2)


@pytest.mark.parametrize(("unexplained", "downloads"), [(0, 0), (100, 1), (-40, 1)])
def test_a_large_upload_is_downloaded_unless_added_headers_explain_its_size(
    box, writer, unexplained, downloads
):
    box.adds_header, box.size_error = b"Received: by gmailapi.google.com\r\n", unexplained
    (pushed,) = writer.push(new(b"Received: before\r\n" + mail(1) + b"." * 200_000))
    assert box.downloads[pushed.made] == downloads

"""Changes on their way to the simulator."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from msgspec.structs import replace

from desktopsync.connectors.google.contacts.book import LAG_S
from desktopsync.core.change import Create, Discard, Pushed, Relocate, Stale, Update
from desktopsync.core.errors import ItemRejected, Throttled, Transient
from desktopsync.core.model import Failed, Gone
from desktopsync.demo.google import Wire
from desktopsync.demo.google.errors import api_error
from desktopsync.demo.google.people_book import STARRED
from tests.contacts.parts import JPEG, Body, edited, living, photo_line, vcf

RICH = {
    "phoneNumbers": [{"value": "555 0100", "type": "Desk"}, {"value": "555 0101"}],
    "emailAddresses": [{"value": "billing@example.com", "displayName": "Invoices"}],
    "organizations": [{"name": "Example", "title": "Clerk", "costCenter": "7"}],
    "addresses": [{"formattedValue": "1 Example Street", "countryCode": "GB"}],
    "events": [{"date": {"year": 2001}}],
    "skills": [{"value": "Sums"}],
    "userDefined": [{"key": "Locker", "value": "12"}],
}
CREATE = "people.batchCreateContacts"


@pytest.fixture
def id(book, writer):
    id = book.add("Sample Billing", groups=[STARRED, book.create_group("A")], photo=JPEG, **RICH)
    writer.sync()
    return id


def new(*cards, number=0):
    return Create(f"{number:032x}", Body(b"".join(cards)))


def names(book):
    return sorted(person.fields["names"][0]["displayName"] for person in living(book).values())


def test_only_what_differs_is_sent_and_what_the_file_lacks_stays(google, book, writer, id):
    before, masks = book.people[id].fields, []
    google.observer = lambda _, request, __: masks.extend(
        request.params.get("updatePersonFields", ())
    )
    more = ["EMAIL:new@example.com", "X-ABDATE:--06-20", "BDAY;X-APPLE-OMIT-YEAR=1604:1604-06-20"]
    (receipt,) = writer.push(writer.edit(id, ("Clerk", "Head"), add=more, drop="TEL"))

    day = {"date": {"month": 6, "day": 20}}
    assert masks == ["birthdays,emailAddresses,events,organizations,phoneNumbers"]
    assert book.people[id].fields == before | {
        "phoneNumbers": RICH["phoneNumbers"][:1],
        "emailAddresses": [*RICH["emailAddresses"], {"value": "new@example.com"}],
        "organizations": [{"name": "Example", "title": "Head", "costCenter": "7"}],
        "events": [*RICH["events"], day],
        "birthdays": [day],
    }
    assert receipt.entries == writer.page().entries


def test_no_real_difference_makes_no_call(google, writer, id):
    google.calls.clear()
    change = writer.edit(id, ("555 0100", "555-0100"), ("FN:Sample Billing", "FN:Billing, Sample"))
    bare = Update(change.entry, Body(vcf("N:Billing;Sample", "REV:2027", version="4.0")))
    assert writer.push(change) == writer.push(bare) == [Pushed(id, entries=[change.entry])]
    assert not google.calls


def test_an_editor_that_drops_what_it_does_not_know_erases_nothing(book, writer, id):
    before = replace(book.people[id])
    data = vcf("N:Billing;Sample", "TEL;VOICE:555 0100", "TEL:555 0109", photo_line(JPEG))
    writer.push(Update(writer.entries[id], Body(data)))

    after, phones = book.people[id], [RICH["phoneNumbers"][0], {"value": "555 0109"}]
    assert after.fields == before.fields | {"phoneNumbers": phones}
    assert (after.groups, after.photo) == (before.groups, before.photo)


@pytest.mark.parametrize("swap", [("FN:Sample Billing", "FN:Sample Post"), ("N:Billing", "N:Post")])
def test_either_name_line_renames(book, writer, id, swap):
    writer.push(writer.edit(id, swap))
    assert names(book) == ["Sample Post"]


def test_the_preferred_entry_can_be_changed(writer, id):
    writer.push(writer.edit(id, ("TEL;TYPE=PREF", "TEL"), ("TEL:555 0101", "TEL;PREF:555 0101")))
    writer.sync()
    assert writer.cards[id].labelled("TEL") == {"555 0101": ["PREF"], "555 0100": "Desk"}


def test_categories_join_leave_and_make_groups(book, writer, id):
    known = book.create_group("Known")
    writer.push(writer.edit(id, ("CATEGORIES:A", r"CATEGORIES:known,My Contacts,New\, too")))
    *kept, made = sorted(book.people[id].groups, key=lambda g: g not in (STARRED, known))
    assert (kept, book.groups[made]) == ([STARRED, known], "New, too")
    writer.sync()
    writer.push(writer.edit(id, drop="CATEGORIES"))
    assert book.people[id].groups == []


def test_a_photo_is_replaced_or_removed_and_a_link_is_never_visited(google, book, writer, id):
    google.calls.clear()
    writer.push(writer.edit(id, drop="PHOTO", add=[f"PHOTO;VALUE=uri:{google.url}/contacts/p1=s0"]))
    assert not google.calls
    for add, photo in ([photo_line(JPEG + b"2")], JPEG + b"2"), ([], b""):
        writer.push(writer.edit(id, drop="PHOTO", add=add))
        writer.sync()
        assert writer.cards[id].photo == photo


def test_a_photo_that_never_arrived_is_not_taken_for_removed(google, book, writer):
    id = book.add("Sample", photo=JPEG)
    google.inject(404, "photo")
    writer.sync()
    writer.push(writer.edit(id, add=["NOTE:New"]))
    assert book.photos[book.people[id].photo] == JPEG


def test_a_batch_tells_the_stale_the_gone_and_the_done_apart(google, book, writer):
    ids = [book.add(f"Sample {number}") for number in range(25)]
    writer.sync()
    book.update(ids[0], nicknames=[{"value": "Theirs"}])
    book.delete(ids[1])
    book.update(ids[2])  # a new etag for the same content
    google.calls.clear()
    receipts = writer.push(*(writer.edit(id, add=["NOTE:New"]) for id in ids))

    assert list(map(type, receipts)) == [Stale, Gone, *[Pushed] * 23]
    assert google.calls == {"people.getBatchGet": 2, "people.batchUpdateContacts": 1}
    assert ["biographies" in book.people[id].fields for id in ids] == [False] * 2 + [True] * 23


def test_a_change_between_reading_and_writing_is_not_overwritten(google, book, writer):
    raced, other = book.add("Sample 1"), book.add("Sample 2")
    writer.sync()

    def race(*_):
        google.observer = None
        book.update(raced, biographies=[{"value": "Theirs"}])

    google.observer = race
    receipts = writer.push(*(writer.edit(id, add=["NOTE:Ours"]) for id in (raced, other)))
    assert list(map(type, receipts)) == [Stale, Pushed]
    assert book.people[raced].fields["biographies"] == [{"value": "Theirs"}]


def test_only_the_known_version_is_discarded_and_nothing_is_relocated(book, writer):
    same, changed, gone = (book.add("Sample") for _ in range(3))
    writer.sync()
    book.update(changed, nicknames=[{"value": "Theirs"}])
    book.delete(gone)
    receipts = writer.push(*(Discard(writer.entries[id]) for id in (same, changed, gone)))
    assert (receipts, list(living(book))) == ([Pushed(same), Stale(changed), Gone(gone)], [changed])
    with pytest.raises(ItemRejected, match="names each file after its contact"):
        writer.push(Relocate(writer.entries[changed], writer.collection))


def test_a_copied_card_keeps_its_extra_fields_and_none_of_its_ids(book, writer, id):
    book.update(id, clientData=[{"key": "desktopsync", "value": "old"}, {"key": "k", "value": "v"}])
    writer.sync()
    book.delete_group(book.people[id].groups[1])
    (receipt,) = writer.push(new(edited(writer.cards[id].data, ("Clerk", "Head"))))

    made = book.people[receipt.made]
    assert receipt.made != id
    assert {field: made.fields[field] for field in RICH} == RICH | {
        "organizations": [{"name": "Example", "title": "Head", "costCenter": "7"}]
    }
    assert [item["value"][:3] for item in made.fields["clientData"]] == ["v", "000"]
    assert [book.groups[group] for group in made.groups] == ["A", "starred"]
    writer.sync()
    assert (book.photos[made.photo], receipt.entries[0].version) == (
        JPEG,
        writer.entries[receipt.made].version,
    )


def test_a_lost_reply_makes_nothing_twice_though_the_listing_lags(google, book, writer):
    change, google.people.lag_s = new(vcf("FN:Sample", photo_line(JPEG))), 120
    google.inject(Wire.LOST, CREATE)
    with pytest.raises(Transient):
        writer.push(change)
    (early,) = writer.push(replace(change, again=True))
    assert type(early.error) is Transient

    google.clock.advance(121)
    (late,) = writer.push(
        replace(change, again=True, body=Body(vcf("FN:Edited", photo_line(JPEG))))
    )
    assert (late.found, [late.made]) == (True, list(living(book)))
    assert book.photos[book.people[late.made].photo] == JPEG


def test_a_request_that_never_took_effect_is_repeated_after_the_lag(google, book, writer):
    change = new(vcf("FN:Sample"))
    google.inject(503, CREATE)
    with pytest.raises(Transient):
        writer.push(change)
    google.clock.advance(LAG_S + 1)
    (receipt,) = writer.push(replace(change, again=True))
    assert (receipt.found, names(book)) == (False, ["Sample"])


def test_a_file_of_many_cards_goes_on_after_a_restart(google, book, writer, connect):
    wanted = [f"Sample {number // 2:03}" for number in range(210)]
    change, google.people.lag_s = new(*(vcf(f"FN:{name}") for name in wanted)), 300

    def refuse_the_next(name, *_):
        if name == CREATE:
            google.observer = None
            google.inject(429, CREATE)

    google.observer = refuse_the_next
    with pytest.raises(Throttled):
        writer.push(change)
    assert len(living(book)) == 200
    google.clock.advance(62)
    (receipt,) = connect(two_way=["contacts"]).push(replace(change, again=True))
    assert (receipt.made, len(receipt.entries), names(book)) == (None, 210, wanted)


def test_a_file_rearranged_between_tries_makes_only_its_new_cards(google, book, writer):
    writer.push(new(vcf("FN:A"), vcf("FN:B")))
    google.clock.advance(LAG_S)
    change = replace(new(vcf("FN:C"), vcf("FN:B", "TEL:1"), vcf("FN:A")), again=True)
    writer.push(change)
    google.clock.advance(LAG_S + 1)
    writer.push(change)
    assert names(book) == ["A", "B", "C"]


def test_one_refused_file_does_not_hold_back_its_batch(google, book, writer):
    changes = [new(vcf(f"FN:Sample {number}"), number=number) for number in range(3)]
    google.inject(api_error(400, "invalidArgument", "Too long."), CREATE, times=2)
    refused, *_ = writer.push(*changes)
    assert ("Too long" in refused.error.message, names(book)) == (True, ["Sample 1", "Sample 2"])
    writer.push(replace(new(vcf("FN:Corrected")), again=True))
    assert "Corrected" in names(book)


def test_a_refused_photo_is_told_and_its_file_is_not_taken_for_the_contacts(book, writer, id):
    (failed,) = writer.push(writer.edit(id, drop="PHOTO", add=[photo_line(b"no picture")]))
    (pushed,) = writer.push(new(vcf("FN:Sample", photo_line(b"no picture"))))
    assert "photo was not changed" in failed.error.message
    assert (pushed.made, names(book)) == (None, ["Sample", "Sample Billing"])


def test_a_lagging_listing_undoes_none_of_our_writes(google, book, writer):
    kept, dropped = book.add("Sample 1"), book.add("Sample 2")
    writer.sync()
    google.clock.advance(200)
    google.people.lag_s = 100
    receipts = writer.push(new(vcf("FN:Sample 3"))) + writer.push(writer.edit(kept, add=["TEL:1"]))
    writer.push(Discard(writer.entries[dropped]))
    writer.cursor = None
    writer.sync()
    assert {id: entry.version for id, entry in writer.entries.items()} == {
        entry.id: entry.version for receipt in receipts for entry in receipt.entries
    }


def test_a_login_that_may_only_read_is_told_to_sign_in_again(book, copy):
    (receipt,) = copy.push(new(vcf("FN:Sample")))
    assert (type(receipt), type(receipt.error), book.people) == (Failed, ItemRejected, {})
    assert "Sign in again" in receipt.error.message


def test_lanes_write_one_at_a_time_and_share_a_new_group(google, book, writer):
    alone, overlaps = threading.Lock(), []

    def watch(name, *_):
        if name == CREATE:
            overlaps.append(alone.locked())
            with alone:
                threading.Event().wait(0.02)

    google.observer = watch
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(writer.push, (new(vcf("FN:A", "CATEGORIES:B"), number=n) for n in range(4))))
    assert (overlaps, list(book.groups.values()).count("B")) == ([False] * 4, 1)

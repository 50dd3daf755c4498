"""Listing contacts, and following their changes."""

import pytest

from desktopsync.core.errors import CursorExpired, ServiceOff, Throttled, Transient
from desktopsync.core.model import Part
from desktopsync.demo.google import Reply, Wire
from desktopsync.demo.google.errors import api_error
from desktopsync.demo.google.people_book import STARRED
from tests.contacts.parts import JPEG

LIST, GROUPS = "people.connections.list", "contactGroups.list"


def test_a_first_listing_is_one_snapshot_in_the_fewest_calls(google, book, connect):
    ids = [book.add(f"Sample {n}") for n in range(6)]
    copy = connect(page_size=2)

    assert [page.part for page in copy.pages()] == [Part.FIRST, Part.SNAPSHOT, Part.LAST]
    assert (list(copy.entries), copy.collection.path) == (ids, ())
    assert (google.calls[GROUPS], google.calls[LIST]) == (1, 3)


def test_an_empty_address_book_is_a_whole_snapshot(copy):
    assert [(page.part, page.entries) for page in copy.pages()] == [(Part.WHOLE, [])]


def test_later_syncs_bring_only_what_changed(book, connect):
    kept, changed, deleted, touched = (book.add(f"Sample {n}") for n in range(4))
    copy = connect(page_size=2)
    copy.sync()
    book.update(changed, nicknames=[{"value": "New"}])
    book.delete(deleted)
    book.update(touched)
    added = book.add("Sample 4")

    assert copy.sync() == {changed, added}
    assert copy.cards.keys() == {kept, changed, touched, added}
    assert copy.cards[changed].one("NICKNAME") == "New"
    assert [(page.part, page.entries) for page in copy.pages()] == [(Part.DELTA, [])]


@pytest.mark.parametrize("form", ["reason", "text", "gone"])
def test_an_expired_token_rewrites_nothing_and_fetches_no_photo(google, book, copy, form):
    google.people.expiry = form
    relinked, deleted = book.add("Sample 1", photo=JPEG), book.add("Sample 2")
    copy.sync()
    relinked = book.link_profile(relinked)
    google.clock.advance(6 * 86_400)
    copy.sync()
    book.delete(deleted)
    google.clock.advance(86_401)
    google.calls.clear()

    with pytest.raises(CursorExpired, match="expired"):
        copy.page()
    assert copy.sync() == set()
    assert (copy.cards.keys(), google.calls["photo"]) == ({relinked}, 0)


def test_a_new_resource_name_leaves_one_card_without_the_profile(book, copy):
    old = book.add("Sample Billing")
    copy.sync()
    new = book.link_profile(old, nicknames=[{"value": "From the profile"}])

    assert copy.sync() == copy.cards.keys() == {new}
    assert b"From the profile" not in copy.cards[new].data


def test_a_resource_name_that_comes_back_is_not_removed(book, copy):
    id = book.add("Sample Billing")
    copy.sync()
    book.people[id].previous_names = [id, "people/1"]
    book.update(id)
    assert copy.page().removed == ["people/1"]


def test_categories_follow_a_renamed_and_a_deleted_group(book, copy):
    group = book.create_group("Suppliers")
    member = book.add("Sample 1", groups=[STARRED, group])
    other = book.add("Sample 2")
    copy.sync()
    assert copy.cards[member].one("CATEGORIES") == "Suppliers,starred"
    assert copy.cards[other].values("CATEGORIES") == []

    book.rename_group(group, "供应商")
    assert copy.sync() == {member}
    assert copy.cards[member].one("CATEGORIES") == "starred,供应商"

    book.delete_group(group)
    assert copy.sync() == {member}
    assert copy.cards[member].one("CATEGORIES") == "starred"


def test_a_new_group_or_a_change_to_an_empty_one_lists_nobody_again(book, copy):
    empty, id = book.create_group("Empty"), book.add("Sample 1")
    copy.sync()
    book.rename_group(empty, "Still empty")
    book.update(id, groups=[book.create_group("New")])

    assert copy.page().part == Part.DELTA
    copy.sync()
    assert copy.cards[id].one("CATEGORIES") == "New"


def test_a_group_made_during_a_listing_is_named_by_the_next_sync(book, connect):
    book.add("Sample 1"), book.add("Sample 2")
    copy = connect(page_size=1)
    copy.page()
    late = book.add("Sample 3", groups=[book.create_group("Late")])
    copy.sync()

    assert copy.sync() == {late}
    assert copy.cards[late].one("CATEGORIES") == "Late"


def test_groups_beyond_the_first_page_are_named(google, book, copy):
    groups = [book.create_group(f"Group {n}") for n in range(1001)]
    id = book.add("Sample 1", groups=groups[-1:])
    copy.sync()
    assert (copy.cards[id].one("CATEGORIES"), google.calls[GROUPS]) == ("Group 1000", 2)


def test_a_cursor_survives_a_restart_with_another_page_size(book, connect):
    ids = [book.add(f"Sample {n}") for n in range(3)]
    before, after = connect(page_size=2), connect(page_size=500)
    after.cursor = before.page().cursor
    assert [(p.part, [e.id for e in p.entries]) for p in after.pages()] == [(Part.LAST, ids[2:])]


@pytest.mark.parametrize("cursor", ["no JSON", '{"page_size":5,"sync_token":"unknown"}'])
def test_a_useless_cursor_has_expired(copy, cursor):
    copy.cursor = cursor
    with pytest.raises(CursorExpired):
        copy.page()


@pytest.mark.parametrize("call", [LIST, GROUPS])
@pytest.mark.parametrize("fault", [503, Wire.CUT, Reply.json({}), Reply.html("Please log in")])
def test_a_failed_listing_is_never_taken_for_an_empty_one(google, book, copy, call, fault):
    id = book.add("Sample 1")
    google.inject(fault, call)
    with pytest.raises(Transient):
        copy.page()
    assert copy.sync() == {id}


@pytest.mark.parametrize("call", [LIST, GROUPS])
def test_a_listing_that_goes_in_circles_ends(google, copy, call):
    google.inject(Reply.json({"nextPageToken": "again"}), call, times=None)
    with pytest.raises(Transient):
        copy.pages()


def test_too_many_full_listings_mean_a_rest_and_no_slower_pace(google, book, connect):
    google.people.full_syncs_per_minute = 1
    for number in range(8):
        book.add(f"Sample {number}")
    connect().sync()
    copy = connect(page_size=1, user_units_per_minute=90)
    with pytest.raises(Throttled) as rest:
        copy.page()
    assert rest.value.until == pytest.approx(google.clock.now() + 60, abs=10)

    google.clock.advance(61)
    for _ in range(8):
        google.clock.advance(2)
        copy.page()  # at a pace learnt from that refusal, this would be Throttled
    assert len(copy.entries) == 8


def test_a_missing_scope_turns_only_this_service_off(connect):
    with pytest.raises(ServiceOff, match="did not allow reading Google Contacts"):
        connect("gmail").page()


@pytest.mark.parametrize(
    ("reason", "said"),
    [("SERVICE_DISABLED", "not enabled"), ("ACCESS_TOKEN_SCOPE_INSUFFICIENT", "Tick its box")],
)
def test_reasons_given_as_details_are_understood(google, copy, reason, said):
    error = {"code": 403, "message": "No.", "details": [{"reason": reason}]}
    google.inject(Reply.json({"error": error}, 403), GROUPS)
    with pytest.raises(ServiceOff, match=said):
        copy.page()


def test_an_expired_token_is_known_in_the_older_form_of_errors_too(google, copy):
    copy.sync()
    expired = api_error(400, "failedPrecondition", "Sync token is expired.")
    google.inject(expired, "people.connections.list")
    with pytest.raises(CursorExpired, match="expired"):
        copy.page()

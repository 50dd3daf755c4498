import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from desktopsync.connectors.google.contacts.card import read
from desktopsync.connectors.google.contacts.edit import changed_fields
from desktopsync.connectors.google.contacts.merge import merge
from desktopsync.connectors.google.contacts.person import Contact
from desktopsync.connectors.google.contacts.photos import Photo
from desktopsync.connectors.google.contacts.vcard import render
from tests.contacts.parts import JPEG, Card, edited, photo_line, vcf

PHONE = {"value": "555 0100", "type": "Desk"}
JOB = {"name": "Example", "title": "Clerk", "costCenter": "7"}
RECORD = {
    "resourceName": "people/c1",
    "names": [{"givenName": "Sample", "familyName": "Billing", "displayName": "Sample Billing"}],
    "phoneNumbers": [PHONE],
    "organizations": [JOB],
    "biographies": [{"value": "Old"}],
}


def remote(categories=("A",), photo=JPEG, **fields):
    picture = (Photo("JPEG", photo), "seal") if photo else ()
    return render(Contact(RECORD | fields, list(categories)), *picture)


BASE = remote()


def test_additions_on_both_sides_are_all_kept_once():
    local = edited(BASE, (":A", ":A,B"), add=["TEL:555 0101", "TEL:5550103", "EMAIL:a@example.com"])
    phones = [PHONE, {"value": "555 0102"}, {"value": "555-0103"}]
    card = Card(merge(BASE, local, remote(["C"], phoneNumbers=phones)))
    assert card.values("TEL") == ["555 0100", "555 0102", "555-0103", "555 0101"]
    assert (card.one("EMAIL"), card.one("CATEGORIES"), card.photo) == ("a@example.com", "B,C", JPEG)


def test_different_parts_of_one_entry_merge():
    local = edited(BASE, ("Clerk", "Head"), ("N:Billing", "N:Invoices"))
    names = [{"givenName": "Other", "familyName": "Billing", "displayName": "Other Billing"}]
    card = Card(merge(BASE, local, remote(organizations=[JOB | {"name": "New"}], names=names)))
    assert card.record["organizations"] == [{"name": "New", "title": "Head", "costCenter": "7"}]
    assert (card.one("N"), card.one("FN")) == ("Invoices;Other;;;", "Other Invoices")


@pytest.mark.parametrize(
    ("local", "theirs"),
    [
        (edited(BASE, ("0100", "0101")), {"phoneNumbers": [PHONE | {"value": "555 0102"}]}),
        (edited(BASE, ("0100", "0101")), {"phoneNumbers": []}),
        (edited(BASE, drop="NOTE"), {"biographies": [{"value": "New"}]}),
        (edited(BASE, add=["BDAY:--0620"]), {"birthdays": [{"date": {"month": 6, "day": 21}}]}),
        (edited(BASE, ("FN:Sample", "FN:New")), {"names": [{"givenName": "Other"}]}),
        (edited(BASE, drop="PHOTO", add=[photo_line(JPEG + b"1")]), {"photo": JPEG + b"2"}),
        (b"not a card", {}),
        (BASE + BASE, {}),
    ],
    ids=lambda _: "",
)
def test_an_overlap_or_an_unreadable_file_does_not_merge(local, theirs):
    assert merge(BASE, local, remote(**theirs)) is None


def test_another_programs_spelling_and_omissions_are_no_edit():
    lines = (
        "PRODID:x",
        "REV:20270101",
        "N:Billing;Sample",
        "FN:Billing, Sample",
        "TEL;VOICE:555-0100",
    )
    theirs = remote(phoneNumbers=[PHONE | {"value": "555 0102"}], photo=JPEG + b"2")
    assert merge(BASE, vcf(*lines, version="2.1"), theirs) == theirs


def test_removals_on_either_side_hold():
    card = Card(merge(BASE, edited(BASE, drop=("PHOTO", "item1")), remote(biographies=[])))
    assert (card.photo, card.values("TEL"), card.values("NOTE")) == (b"", [], [])
    assert card.one("X-GOOGLE-PHOTO") == "seal"


def entries(*keys, most=3):
    text = st.text(st.sampled_from('aB1 \t\n\r\\;,:"n=é\x07\u2028'), max_size=4)
    return st.lists(st.fixed_dictionaries({}, optional=dict.fromkeys(keys, text)), max_size=most)


@settings(max_examples=50, deadline=None)
@given(
    st.fixed_dictionaries(
        {
            "names": entries("givenName", "displayName", "phoneticGivenName", most=1),
            "organizations": entries("name", "title", "department"),
            "addresses": entries("city", "formattedValue", "countryCode", "type"),
            "urls": entries("value", "type"),
            "nicknames": entries("value"),
            "imClients": entries("username", "protocol"),
        }
    )
)
def test_a_contacts_own_file_is_no_edit_and_adding_an_entry_alters_no_other(fields):
    record = {"resourceName": "people/c1"} | {k: v for k, v in fields.items() if v}
    data = render(Contact(record))
    assert changed_fields(record, read(data)[0]) == {}
    added = {"urls": "URL:new", "addresses": "ADR:new", "organizations": "z.ORG:new"}
    changed = changed_fields(record, read(edited(data, add=added.values()))[0])
    for field in added:
        others = [item for item in changed[field] if "new" not in item.values()]
        assert sorted(map(str, others)) == sorted(map(str, fields[field]))

"""What a card holds, as other programs read it."""

import random
import re

import msgspec
import pytest
import vobject
from hypothesis import given, settings
from hypothesis import strategies as st

from desktopsync.connectors.google.contacts.person import FIELDS, Contact, entry_of
from desktopsync.connectors.google.contacts.vcard import render
from desktopsync.core.errors import ItemRejected
from tests.contacts.parts import DOCUMENT, Card

PERSON = DOCUMENT["schemas"]["Person"]["properties"]


def card_of(**fields):
    return Card(render(Contact({"resourceName": "people/c1", **fields})))


def example(schema, path):
    """A value with every part that a contact can hold. Each text is its own path."""
    schema = DOCUMENT["schemas"][schema["$ref"]] if "$ref" in schema else schema
    match schema["type"]:
        case "array":
            return [example(schema["items"], f"{path}{index}") for index in range(2)]
        case "object":
            return {
                key: example(part, f"{path}.{key}")
                for key, part in schema["properties"].items()
                if key not in ("metadata", "formattedType", "formattedProtocol")
            }
        case "string":
            return schema.get("enum", [path])[-1]
    return {"integer": 7, "boolean": True}[schema["type"]]


def test_every_field_of_the_schema_is_asked_for_and_kept(book, copy):
    current = {name for name, schema in PERSON.items() if not schema.get("deprecated")}
    assert set(FIELDS.split(",")) == current - {"resourceName", "etag"}
    fields = {
        n: example(PERSON[n], n) for n in FIELDS.split(",") if n not in ("metadata", "photos")
    }
    id = book.add(**fields)
    copy.sync()

    record = copy.cards[id].record
    for name, items in fields.items():
        assert record[name] == [items[0] | {"metadata": {"primary": True}}, items[1]]


def test_what_vcard_has_a_place_for_is_in_that_place():
    card = card_of(**{name: example(schema, name) for name, schema in PERSON.items()})

    parts = "familyName", "givenName", "middleName", "honorificPrefix", "honorificSuffix"
    assert card.one("N") == ";".join(f"names0.{part}" for part in parts)
    assert card.one("FN") == "names0.displayName"
    for name, pattern in {
        "ADR": "addresses#.poBox;addresses#.extendedAddress;addresses#.streetAddress;"
        "addresses#.city;addresses#.region;addresses#.postalCode;addresses#.country",
        "CALURI": "calendarUrls#.url",
        "EMAIL": "emailAddresses#.value",
        "NICKNAME": "nicknames#.value",
        "NOTE": "biographies#.value",
        "ORG": "organizations#.name;organizations#.department",
        "ROLE": "occupations#.value",
        "SORT-STRING": "fileAses#.value",
        "TEL": "phoneNumbers#.value",
        "TITLE": "organizations#.title",
        "URL": "urls#.value",
        "X-ABRELATEDNAMES": "relations#.person",
        "X-CUSTOM": "userDefined#.value",
        "X-GENDER": "genders#.value",
        "X-IM": "imClients#.username",
        "X-PHONETIC-FIRST-NAME": "names#.phoneticGivenName",
        "X-SIP": "sipAddresses#.value",
    }.items():
        assert card.values(name) == [pattern.replace("#", index) for index in "01"]


def test_usual_types_are_parameters_and_custom_ones_are_labels():
    kinds = ["mobile", "workFax", "", "other", 'Boat; "deck":2']
    phones = [{"value": f"555 010{n}", "type": kind} for n, kind in enumerate(kinds)]
    phones[0]["metadata"] = {"primary": True}
    card = card_of(
        phoneNumbers=phones,
        emailAddresses=[{"value": "a@example.com", "type": "home"}],
        relations=[{"person": "Reception", "type": "assistant"}],
        imClients=[{"username": "a", "protocol": "skype"}, {"username": "b", "protocol": "Matrix"}],
        userDefined=[{"key": "Locker", "value": "12"}],
    )

    assert list(card.labelled("TEL").values()) == [
        ["CELL", "PREF"],
        ["WORK", "FAX"],
        [],
        "_$!<Other>!$_",
        'Boat; "deck":2',
    ]
    assert card.labelled("EMAIL") == {"a@example.com": ["INTERNET", "HOME"]}
    assert card.labelled("X-ABRELATEDNAMES") == {"Reception": "_$!<Assistant>!$_"}
    assert (card.one("X-SKYPE"), card.labelled("X-IM")) == ("a", {"b": "Matrix"})
    assert card.labelled("X-CUSTOM") == {"12": "Locker"}


@pytest.mark.parametrize(
    ("date", "written"),
    [
        ({"year": 1980, "month": 3, "day": 2}, ["1980-03-02"]),
        ({"month": 6, "day": 20}, ["--06-20"]),
        ({"year": 1604, "month": 6, "day": 20}, ["--06-20"]),
        ({"month": 2, "day": 29}, ["--02-29"]),
        ({"year": 1980}, []),
        ({"year": 1981, "month": 2, "day": 30}, []),
    ],
)
def test_a_date_gains_no_year_and_no_day_that_it_lacks(date, written):
    card = card_of(birthdays=[{"date": date}], events=[{"date": date, "type": "Name day"}])

    assert card.values("BDAY") == written
    assert card.labelled("X-ABDATE") == dict.fromkeys(written, "Name day")
    assert card.record["birthdays"] == [{"date": date}]


def test_an_address_typed_as_one_piece_is_shown():
    card = card_of(addresses=[{"formattedValue": "1 Example Street\nSampleton"}])
    assert card.one("ADR") == ";;1 Example Street\nSampleton;;;;"


def test_a_link_keeps_its_commas_and_stays_on_its_line():
    card = card_of(urls=[{"value": "https://example.com/@1,2;3\nTEL:4"}])
    assert b"\r\nURL:https://example.com/@1,2;3\\nTEL:4\r\n" in card.data


AWKWARD = ["\r\nEND:VCARD\r\n", "\\N", "\\n", "\\", "%2C", "é" * 40, *';,:"\n\r\0\x1b\t 字😀']


@settings(max_examples=60, deadline=None)
@given(st.lists(st.sampled_from(AWKWARD) | st.text(max_size=30), max_size=8).map("".join))
def test_text_stays_text(text):
    text = f"<{text}>"
    record = {
        "resourceName": "people/c1",
        "names": [{"givenName": text, "familyName": "Sample"}],
        "phoneNumbers": [{"value": "1", "type": text}],
        "biographies": [{"value": text}],
    }
    data = render(Contact(record, [text, "Other"]))

    shown = re.sub(r"[\0-\x08\x0b-\x1f\x7f]", "\ufffd", re.sub("\r\n?", "\n", text))
    card = Card(data)
    assert (card.one("NOTE"), card.labelled("TEL"), card.record) == (shown, {"1": shown}, record)
    (parsed,) = vobject.readComponents(data.decode())
    assert (parsed.n.value.given, parsed.categories.value) == (shown, [shown, "Other"])
    assert all(len(line) <= 75 and line.decode() for line in data.split(b"\r\n")[:-1])


def test_neither_order_nor_bookkeeping_changes_a_card():
    def sent(seed):
        def shuffled(items):
            return random.Random(seed).sample(list(items), len(items))

        groups = [{"contactGroupMembership": {"contactGroupResourceName": g}} for g in "abcd"]
        phone = {"value": "1", "type": "home", "formattedType": f"Home in language {seed}"}
        source = {"etag": f"{seed}", "updateTime": f"202{seed}-01-01T00:00:00Z"}
        person = {
            "resourceName": "people/c1",
            "etag": f"{seed}",
            "metadata": {"sources": [source]},
            "memberships": shuffled(groups),
            "photos": [{"url": f"https://example.com/{seed}", "default": True}],
            "phoneNumbers": [dict(shuffled(phone.items()))],
        }
        return entry_of(dict(shuffled(person.items())), {g: g for g in "abcd"}, 0)[0]

    entries = [sent(seed) for seed in range(5)]
    cards = {render(msgspec.json.decode(entry.file.facts, type=Contact)) for entry in entries}
    assert len({entry.version for entry in entries}) == len(cards) == 1


def test_a_file_is_named_by_the_best_that_the_contact_has(book, copy):
    book.add("Sample Billing", organizations=[{"name": "Example Ltd"}])
    company = book.add(organizations=[{"name": "Example Ltd"}], phoneNumbers=[{"value": "1"}])
    book.add(emailAddresses=[{"value": "billing@example.com"}])
    book.add()
    copy.sync()

    names = ["Sample Billing", "Example Ltd", "billing@example.com", "No name"]
    assert [entry.file.title for entry in copy.entries.values()] == [f"{n}.vcf" for n in names]
    assert [card.one("FN") for card in copy.cards.values()] == names
    assert copy.cards[company].one("X-ABShowAs") == "COMPANY"


@pytest.mark.parametrize("field", ["names", "phoneNumbers", "photos", "birthdays"])
def test_a_person_who_cannot_be_converted_is_a_problem_and_the_rest_go_on(book, copy, field):
    bad = book.add(**{field: [{"displayName": 1, "value": 1, "url": 1, "date": 1}]})
    good = book.add("Sample Billing")

    assert copy.sync() == {good}
    assert type(copy.problems[bad]) is ItemRejected
    assert "cannot be made into a vCard" in copy.problems[bad].message

"""The simulator is held to Google's description of the API, and to what it claims to enforce."""

import json
import re

import pytest
import requests

from desktopsync.connectors.google.contacts import outgoing
from desktopsync.core.change import Create, Discard
from desktopsync.demo.google import people, people_contacts, people_samples, people_view
from desktopsync.demo.google.api import json_body
from tests.contacts.parts import DOCUMENT, JPEG, Body, photo_line, vcf
from tests.google import test_simulator as gmail_tests
from tests.google.parts import ADDRESS

RESOURCES = DOCUMENT["resources"]
METHODS = {
    "people.connections.list": RESOURCES["people"]["resources"]["connections"]["methods"]["list"],
    "contactGroups.list": RESOURCES["contactGroups"]["methods"]["list"],
}
LIST = "people/me/connections"


@pytest.fixture
def get(google, copy):
    copy.sync()
    *_, token = google.oauth.access_tokens
    with requests.Session() as session:
        session.trust_env, session.headers["Authorization"] = False, f"Bearer {token}"
        yield lambda path, **params: session.get(f"{google.url}/v1/{path}", params=params).json()


def test_requests_and_replies_fit_the_discovery_document(google, book, connect, monkeypatch):
    monkeypatch.setattr(gmail_tests, "DOCUMENT", DOCUMENT)
    people_samples.fill(google, ADDRESS)
    copy, seen = connect(page_size=2), []
    google.observer = lambda name, *call: name in METHODS and seen.append((name, *call))
    first, second, *_ = copy.sync()
    book.delete(first)
    book.link_profile(second)
    copy.sync()

    assert {name for name, _, _ in seen} == METHODS.keys()
    for name, request, reply in seen:
        method = METHODS[name]
        assert request.method == method["httpMethod"]
        assert request.path == "/" + method["path"].replace("{+resourceName}", "people/me")
        assert set(method["scopes"]) == people.SCOPES
        for parameter, (value,) in request.params.items():
            schema = (DOCUMENT["parameters"] | method["parameters"])[parameter]
            gmail_tests.check(value if schema["type"] == "string" else json.loads(value), schema)
        gmail_tests.check(json.loads(reply.body), method["response"])


def test_the_mask_is_the_documented_one_and_file_as():
    text = METHODS["people.connections.list"]["parameters"]["personFields"]["description"]
    assert {*re.findall(r"\* (\w+)", text), "fileAses"} == people_view.FIELDS


def test_only_the_masked_fields_and_the_chosen_sources_are_sent(book, get):
    book.link_profile(book.add("Sample Billing"), nicknames=[{"value": "From the profile"}])

    def fields(**params):
        return get(LIST, **params)["connections"][0].keys() - {"resourceName", "etag"}

    assert fields(personFields="nicknames") == {"nicknames"}
    assert fields(personFields="names,nicknames", sources="READ_SOURCE_TYPE_CONTACT") == {"names"}


def test_pages_hold_100_people_or_30_groups_unless_told(book, get):
    for number in range(101):
        book.add("Sample", groups=[book.create_group(f"{number}")])
    first = get(LIST, personFields="names")
    last = get(LIST, personFields="names", pageToken=first["nextPageToken"])

    assert (len(first["connections"]), len(last["connections"])) == (100, 1)
    assert "nextSyncToken" not in last
    assert len(get("contactGroups")["contactGroups"]) == 30


def test_wrong_parameters_are_refused(get):
    asked = {"personFields": "names", "requestSyncToken": "true"}
    token = get(LIST, **asked)["nextSyncToken"]

    assert "error" not in get(LIST, **asked, syncToken=token)
    for wrong in ({"personFields": ""}, {"pageSize": 1001}, {"syncToken": token, "pageSize": 5}):
        assert get(LIST, **asked | wrong)["error"]["code"] == 400


def test_the_quota_is_90_calls_a_minute(google, get):
    while "error" not in get("contactGroups"):
        pass
    assert sum(google.calls[name] for name in METHODS) == 91


def test_writes_and_their_replies_fit_the_discovery_document(google, book, writer):
    ids, seen = [book.add("Sample", photo=JPEG) for _ in range(3)], []
    writer.sync()
    google.observer = lambda name, *call: name in METHODS or seen.append((name, *call))
    writer.push(Create("0" * 32, Body(vcf("FN:Sample", "CATEGORIES:New", photo_line(JPEG)))))
    writer.push(*(writer.edit(id, add=["TEL:1"]) for id in ids[:2]))
    (receipt,) = writer.push(writer.edit(ids[2], add=["NOTE:New"], drop="PHOTO"))
    writer.push(Discard(*receipt.entries))

    assert len({name for name, _, _ in seen}) == 8
    for name, request, reply in seen:
        resource, _, verb = name.partition(".")
        method = RESOURCES[resource]["methods"][verb]
        path = re.sub(r"people/c\d+", "{+resourceName}", request.path[1:])
        assert (request.method, path, reply.status) == (method["httpMethod"], method["path"], 200)
        assert request.params.keys() <= {"alt", *method["parameters"]}
        json_body(reply.body, "people", "v1", method["response"]["$ref"])


def test_the_fields_that_can_be_updated_are_the_documented_ones():
    method = RESOURCES["people"]["methods"]["updateContact"]
    text = method["parameters"]["updatePersonFields"]["description"]
    assert {*re.findall(r"\* (\w+)", text)} == people_contacts.UPDATABLE
    assert people_contacts.UPDATABLE - {"memberships"} == outgoing.UPDATABLE

"""The simulator, and our calls to it, against Google's discovery document."""

import msgspec
import pytest

from desktopsync.connectors.google.settings import DRIVE_PRICES
from desktopsync.demo.google import drive_samples
from desktopsync.demo.google.api import discovery
from desktopsync.demo.google.drive_resource import method_of
from desktopsync.demo.server import Request
from tests.google.parts import ADDRESS

TYPES = {"string": str, "boolean": bool, "integer": int, "array": list, "object": dict}


def conform(value, schema):
    schema = discovery("drive", "v3")["schemas"].get(schema.get("$ref"), schema)
    assert type(value) is TYPES[schema["type"]], (value, schema)
    if isinstance(value, list):
        for element in value:
            conform(element, schema["items"])
    elif isinstance(value, dict):
        for name, field in value.items():
            conform(field, schema.get("additionalProperties") or schema["properties"][name])


@pytest.fixture
def ask(google, reader):
    reader.follow()

    def ask(path, **params):
        token = list(google.oauth.access_tokens)[-1]
        params = {name: [value] for name, value in params.items()}
        reply = google.answer(Request("GET", f"/drive/v3/{path}", params, f"Bearer {token}"))
        return reply.status, msgspec.json.decode(reply.body)

    return ask


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("about.get", {}),
        ("drives.list", {}),
        ("files.list", {"pageSize": "19"}),
        ("changes.list", {"pageToken": "0.0"}),
        ("changes.getStartPageToken", {}),
    ],
)
def test_whole_replies_have_the_documented_shape(google, store, ask, name, params):
    store.add_shortcut("Link", store.add_file("Old", resource_key="0-key"))
    drive_samples.fill(google, ADDRESS)
    status, reply = ask(method_of(name)["path"], fields="*", **params)
    assert status == 200
    conform(reply, method_of(name)["response"])


def test_every_call_of_ours_is_documented_and_priced_as_google_does(google, store, connect):
    seen = {}
    google.observer = lambda name, request, _: seen.update({name: request})
    reader = connect(shared_drives=True)
    reader.fetch(store.add_file("a")), reader.fetch(store.add_document("b"))
    calls = {name: request for name, request in seen.items() if "." in name}
    assert calls.keys() <= DRIVE_PRICES.keys()
    assert DRIVE_PRICES.items() <= google.drive.limits.prices.items()
    for name, request in calls.items():
        known = method_of(name)["parameters"] | discovery("drive", "v3")["parameters"]
        assert request.params.keys() <= known.keys()


def test_a_mask_selects_fields_and_an_unknown_field_is_refused(store, ask):
    store.add_file("a")
    selected = {"files": [{"name": "a", "capabilities": {"canDownload": True}}]}
    assert ask("files", fields="files(capabilities/canDownload,name)") == (200, selected)
    assert ask("files", fields="files(title)")[0] == 400
    assert ask("about")[0] == 400


def test_searches_combine_parents_names_and_the_trash(store, ask):
    one, two = store.add_folder("One"), store.add_folder("Two")
    store.add_file("it's", parent=one), store.add_file("b", parent=two), store.add_file("c")
    store.trash(two)

    def names(q):
        return [file["name"] for file in ask("files", q=q)[1]["files"]]

    assert names(f"('{one}' in parents or '{two}' in parents)") == ["it's", "b"]
    assert names("trashed=false and 'root' in parents") == ["One", "c"]
    assert names(r"name='it\'s' or trashed = true and name != 'Two'") == ["it's", "b"]
    assert ask("files", q="name = 'a' and")[0] == 400

"""The People API's calls that read or change particular contacts."""

import re
from base64 import b64decode
from collections.abc import Callable, Mapping
from functools import partial
from typing import TypeVar

from desktopsync.demo.google.api import Call, discovery, json_body
from desktopsync.demo.google.errors import invalid, not_found
from desktopsync.demo.google.people_book import MY_CONTACTS, SYSTEM_GROUPS, AddressBook, Json
from desktopsync.demo.google.people_view import FIELDS, View, refusal
from desktopsync.demo.server import Reply, Request

T = TypeVar("T")

_SINGLE = "biographies", "birthdays", "genders", "names"
_READ_ONLY = {"ageRanges", "coverPhotos", "metadata", "photos"}
UPDATABLE = FIELDS - _READ_ONLY - {"fileAses", "skills"}
_NAME = "honorificPrefix", "givenName", "middleName", "familyName", "honorificSuffix"
_PATH = re.compile(r"/v1/(people/\w+|people|contactGroups)(:\w+)?")
_ROUTES = {
    ("GET", "people", ":batchGet"): "people.getBatchGet",
    ("POST", "people", ":batchCreateContacts"): "people.batchCreateContacts",
    ("POST", "people", ":batchUpdateContacts"): "people.batchUpdateContacts",
    ("POST", "people", ":batchDeleteContacts"): "people.batchDeleteContacts",
    ("PATCH", "people/", ":updateContact"): "people.updateContact",
    ("PATCH", "people/", ":updateContactPhoto"): "people.updateContactPhoto",
    ("DELETE", "people/", ":deleteContactPhoto"): "people.deleteContactPhoto",
    ("POST", "contactGroups", None): "contactGroups.create",
}


class Contacts:
    """Scopes and bodies are as the discovery document has them. A batch is all or nothing."""

    def __init__(self, books: Mapping[str, AddressBook], root: Callable[[], str]) -> None:
        self._books, self._root = books, root

    def route(self, request: Request) -> Call | None:
        if not (path := _PATH.fullmatch(request.path)):
            return None
        if not (name := _ROUTES.get((request.method, re.sub("/.*", "/", path[1]), path[2]))):
            return None
        resource, _, verb = name.partition(".")
        method = discovery("people", "v1")["resources"][resource]["methods"][verb]
        scopes = frozenset(scope for scope in method["scopes"] if "/contacts" in scope)
        schema = method.get("request", {}).get("$ref", "Empty")
        return Call(name, scopes, partial(self._answer, verb, schema, path[1]), path[1])

    def _answer(self, verb: str, schema: str, id: str, address: str, request: Request) -> Reply:
        book, body = self._books[address], json_body(request.body, "people", "v1", schema)
        mask = request.get("personFields") or body.get("readMask") or body.get("personFields", "")

        def show(id: str) -> Json:
            view = View.of(book, self._root(), mask, body | request.params)
            return view.show(id, book.people[id])

        with book.lock:
            return Reply.json(_carry_out(book, verb, id, request, body, show))


def _carry_out(
    book: AddressBook, verb: str, id: str, request: Request, body: Json, show: Callable[[str], Json]
) -> Json:
    match verb:
        case "getBatchGet":
            results = [
                {"requestedResourceName": id}
                | ({"person": show(id)} if _exists(book, id) else {"status": {"code": 5}})
                for id in _at_most(200, request.params.get("resourceNames", []))
            ]
            return {"responses": results}
        case "batchCreateContacts":
            people = [each["contactPerson"] for each in _at_most(200, body.get("contacts", []))]
            new = [_changes(book, p, p.keys() & FIELDS - _READ_ONLY) for p in people]
            return {"createdPeople": [{"person": show(book.add(**changes))} for changes in new]}
        case "batchUpdateContacts":
            ids = _at_most(200, list(body.get("contacts", ())))
            _update(book, body["contacts"], body.get("updateMask", ""))
            return {"updateResult": {id: {"person": show(id)} for id in ids}}
        case "updateContact":
            _update(book, {id: body}, request.get("updatePersonFields"))
            return show(id)
        case "batchDeleteContacts":
            for id in [_known(book, id) for id in _at_most(500, body.get("resourceNames", []))]:
                book.delete(id)
            return {}
        case "updateContactPhoto" | "deleteContactPhoto":
            photo = b64decode(body.get("photoBytes", ""))
            if verb == "updateContactPhoto" and not photo.startswith((b"\xff\xd8", b"\x89PNG")):
                raise invalid("The photo is not a valid image.")
            book.update(_known(book, id), photo=photo)
            return {"person": show(id)}
    name = body["contactGroup"]["name"]
    if any(name == other for id, other in book.groups.items() if id not in SYSTEM_GROUPS):
        raise refusal(409, "ALREADY_EXISTS", "Contact group name already exists.")
    return {
        "resourceName": book.create_group(name),
        "name": name,
        "groupType": "USER_CONTACT_GROUP",
    }


def _update(book: AddressBook, people: dict[str, Json], mask: str) -> None:
    if not (fields := set(mask.split(","))) <= UPDATABLE:
        raise invalid("Invalid updatePersonFields mask path.")
    changes = {}
    for id, person in people.items():
        etag = f"#{book.people[_known(book, id)].revision}"
        sources = person.get("metadata", {}).get("sources", ())
        if not (etags := [s.get("etag") for s in sources if s.get("type") == "CONTACT"]):
            raise invalid("Request must set person.metadata.sources.etag for the contact source.")
        if etags != [etag]:
            message = "Request person.etag is different than the current person.etag."
            raise refusal(400, "FAILED_PRECONDITION", message)
        changes[id] = _changes(book, person, fields)
    for id in changes:
        book.update(id, **changes[id])


def _changes(book: AddressBook, person: Json, fields: set[str] | frozenset[str]) -> Json:
    """As AddressBook.update takes them."""
    changes: Json = {}
    for field in fields:
        items = person.get(field, [])
        first = [item for item in items if item.get("metadata", {}).get("sourcePrimary")]
        if len(items if field in _SINGLE else first) > 1:
            raise invalid(f"Only one of {field} is allowed, or may be primary.")
        items = first + [item for item in items if item not in first]
        changes[field] = [{k: v for k, v in item.items() if k != "metadata"} for item in items]
    if "memberships" in changes:
        members = (each["contactGroupMembership"] for each in changes.pop("memberships"))
        groups = [member["contactGroupResourceName"] for member in members]
        if not groups or not set(groups) <= book.groups.keys():
            raise invalid("A contact must be in at least one contact group, and each must exist.")
        changes["groups"] = [group for group in groups if group != MY_CONTACTS]
    if "names" in changes:
        changes["names"] = list(map(_full_name, changes["names"]))
    return changes


def _full_name(name: Json) -> Json:
    """Google fills in the parts from the whole, or the whole from the parts."""
    if not any(map(name.get, _NAME)):
        words = name.get("unstructuredName", "").rsplit(maxsplit=1)
        name = name | dict(zip(("givenName", "familyName"), words, strict=False))
    whole = " ".join(filter(None, map(name.get, _NAME)))
    return name | ({"displayName": whole, "unstructuredName": whole} if whole else {})


def _exists(book: AddressBook, id: str) -> bool:
    return id in book.people and not book.people[id].deleted


def _known(book: AddressBook, id: str) -> str:
    if not _exists(book, id):
        raise not_found()
    return id


def _at_most(limit: int, items: list[T]) -> list[T]:
    if not 0 < len(items) <= limit:
        raise invalid(f"A request must name between 1 and {limit} contacts.")
    return items

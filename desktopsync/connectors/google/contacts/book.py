"""The calls that read or change particular contacts."""

import re
import threading
from base64 import b64encode
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, TypeVar

from msgspec import Struct

from desktopsync.connectors.google.api import Declined, GoogleApi, Refused, Unusable
from desktopsync.connectors.google.contacts.groups import LARGEST_PAGE, Group, list_groups
from desktopsync.connectors.google.contacts.person import (
    EVERYONE,
    FIELDS,
    LISTED_FIELDS,
    SOURCES,
    Record,
    entry_of,
)
from desktopsync.connectors.google.contacts.photos import Photo
from desktopsync.core.clock import Clock
from desktopsync.core.messages import msg
from desktopsync.core.model import Entry
from desktopsync.text.quoting import quoted

T = TypeVar("T")

LAG_S = 600
"""Google says that a write can take several minutes to show in a listing."""
READ_SIZE = 25
"""More resource names would make the address too long for a GET."""
_NOT_FOUND = 5
_ABOUT_THE_MASK = re.compile("mask|person_?fields|file_?ases", re.I)
_MASK_IN_BODY = {
    "people.batchCreateContacts": "readMask",
    "people.batchUpdateContacts": "readMask",
    "people.updateContactPhoto": "personFields",
}
_BESIDE_GOOGLES = " (label)"


class _Status(Struct, frozen=True):
    code: int = 0


class _Result(Struct, frozen=True, rename="camel"):
    person: Record = {}
    requested_resource_name: str = ""
    status: _Status = _Status()


class _Results(Struct, frozen=True, rename="camel"):
    responses: list[_Result] = []
    created_people: list[_Result] = []
    update_result: dict[str, _Result] = {}


class _Listing(Struct, frozen=True, rename="camel"):
    connections: list[Record] = []
    next_page_token: str | None = None


class ContactBook:
    """Safe in any thread. Writes go one at a time, as Google asks."""

    def __init__(self, api: GoogleApi, clock: Clock) -> None:
        self.api, self.clock = api, clock
        self.unlisted: dict[str, tuple[float, Record]] = {}
        """When we wrote each contact that no listing has shown since, and how we left it."""
        self.notes: dict[str, str] = {}
        """Of unfinished Creates, by id. Unlike a body's, these outlast an edit of the file."""
        self._write_lock = threading.Lock()
        self._fields = FIELDS

    def get(self, ids: list[str]) -> dict[str, Record]:
        """As they are now, by the id asked for. Those that are deleted are left out."""
        people = {}
        for start in range(0, len(ids), READ_SIZE):
            asked = ids[start : start + READ_SIZE]
            reply = self.call(
                "people.getBatchGet",
                _Results,
                resourceNames=asked,
            )
            results = {result.requested_resource_name: result for result in reply.responses}
            for id in asked:
                if (result := results.get(id, _Result())).status.code != _NOT_FOUND:
                    people[id] = _whole(result.person)
        return people

    def everyone(self) -> Iterator[Record]:
        page, seen = None, set[str | None]()
        while page not in seen:
            seen.add(page)
            reply = self.call(
                "people.connections.list",
                _Listing,
                resourceName="people/me",
                pageSize=LARGEST_PAGE,
                pageToken=page,
            )
            yield from map(_whole, reply.connections)
            if not (page := reply.next_page_token):
                return
        raise Unusable(msg("Google Contacts sent a list of contacts that has no end."))

    def create(self, people: list[Record]) -> list[Record]:
        """Returns those that were made."""
        contacts = [{"contactPerson": person} for person in people]
        reply = self._change("people.batchCreateContacts", _Results, body={"contacts": contacts})
        return [self._wrote(result.person) for result in reply.created_people if result.person]

    def update(self, id: str, person: Record, mask: str) -> Record:
        asked = {"resourceName": id, "updatePersonFields": mask, "body": person}
        return self._wrote(self._change("people.updateContact", Record, **asked))

    def update_all(self, people: dict[str, Record], mask: str) -> dict[str, Record]:
        """Returns those that were updated."""
        body = {"contacts": people, "updateMask": mask}
        results = self._change("people.batchUpdateContacts", _Results, body=body).update_result
        return {id: self._wrote(result.person) for id, result in results.items() if result.person}

    def set_photo(self, id: str, photo: Photo | None) -> Record:
        if photo:
            body = {"photoBytes": b64encode(photo.data).decode()}
            reply = self._change("people.updateContactPhoto", _Result, resourceName=id, body=body)
        else:
            reply = self._change("people.deleteContactPhoto", _Result, resourceName=id)
        return self._wrote(reply.person)

    def delete(self, ids: list[str]) -> None:
        self.write("people.batchDeleteContacts", Record, body={"resourceNames": ids})
        for id in ids:
            self._wrote({"resourceName": id, "metadata": {"deleted": True}})

    def write(self, method: str, kind: type[T], **params: Any) -> T:
        with self._write_lock:
            return self.api.call(method, kind, **params)

    def call(self, method: str, kind: type[T], **params: Any) -> T:
        """One that answers with people: with all their fields that Google lets us ask for."""
        fields = self._fields
        try:
            return self.api.call(method, kind, **_asking(method, params, fields))
        except Refused as error:
            if fields == LISTED_FIELDS or not _ABOUT_THE_MASK.search(error.words):
                raise
        reply = self.api.call(method, kind, **_asking(method, params, LISTED_FIELDS))
        self._fields = LISTED_FIELDS
        return reply

    def _change(self, method: str, kind: type[T], **params: Any) -> T:
        with self._write_lock:
            return self.call(method, kind, **params)

    def _wrote(self, person: Record) -> Record:
        self.unlisted[_whole(person)["resourceName"]] = self.clock.now(), person
        return person


class ContactLabels:
    """The groups, for the length of one push. They are listed only if someone is in one."""

    def __init__(self, book: ContactBook) -> None:
        self._book = book
        self._taken: set[str] = set()
        """Names that Google has refused as taken."""

    @cached_property
    def _groups(self) -> dict[str, Group]:
        return list_groups(self._book.api)

    def name(self, id: str) -> str:
        return self._groups[id].name if id != EVERYONE and id in self._groups else ""

    def entry(self, person: Record) -> Entry:
        entry, member_of = entry_of(person, {}, rank=0)
        names = {id: name for id in member_of if (name := self.name(id))}
        return entry_of(person, names, rank=0)[0] if names else entry

    def memberships(self, ids: Iterable[str], names: Iterable[str]) -> list[Record]:
        """Of these groups, and of those with these names, which are made if need be."""
        groups = dict.fromkeys([*ids, *map(self._find_or_make, sorted(names))]) or [EVERYONE]
        return [{"contactGroupMembership": {"contactGroupResourceName": id}} for id in groups]

    def _find_or_make(self, name: str) -> str:
        if id := self._find(name) or self._make(name):
            return id
        # Google's old groups, such as Family, take no members.
        googles = (group for group in self._groups.values() if not group.takes_members)
        if any(
            name.casefold() in (g.name.casefold(), g.formatted_name.casefold()) for g in googles
        ):
            return self._find_or_make(name + _BESIDE_GOOGLES)
        raise Refused(
            msg("Google Contacts does not allow a new label called {name}.", name=quoted(name)), 409
        )

    def _make(self, name: str) -> str | None:
        if name in self._taken:
            return None
        try:
            group = self._book.write(
                "contactGroups.create", Group, body={"contactGroup": {"name": name}}
            )
        except Declined as error:
            if error.status != 409:
                raise
            self._taken.add(name)
            del self._groups  # another thread or computer may just have made it
            return self._find(name)
        self._groups[group.resource_name] = group
        return group.resource_name

    def _find(self, name: str) -> str | None:
        alike = (g for g in self._groups.values() if g.name.strip().casefold() == name.casefold())
        best = sorted((g.name != name, g.resource_name) for g in alike if g.takes_members)
        return best[0][1] if best else None


def _asking(method: str, params: Record, fields: str) -> Record:
    if key := _MASK_IN_BODY.get(method):
        return params | {"body": params["body"] | {key: fields, "sources": SOURCES}}
    return params | {"personFields": fields, "sources": SOURCES}


def _whole(person: Record) -> Record:
    if not isinstance(person.get("resourceName"), str):
        raise Unusable(msg("Google Contacts answered without the contact that was meant."))
    return person

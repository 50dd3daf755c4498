"""One user's contacts, labels and photos."""

import itertools
import threading
from datetime import UTC, datetime
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from desktopsync.core.clock import Clock

Json = dict[str, Any]

MY_CONTACTS, STARRED = "contactGroups/myContacts", "contactGroups/starred"
SYSTEM_GROUPS = MY_CONTACTS, STARRED


class Person(Struct):
    fields: Json
    """As the API spells them, without what Google adds."""
    groups: list[str] = []
    photo: str = ""
    """Its key in `AddressBook.photos`."""
    profile: Json = {}
    """What the person's own Google profile adds, unless only the contact is asked for."""
    previous_names: list[str] = []
    deleted: bool = False
    revision: int = 0
    updated: str = ""


class AddressBook:
    def __init__(self, clock: Clock, photos: dict[str, bytes]) -> None:
        self.people: dict[str, Person] = {}
        """By resource name, with the deleted ones."""
        self.groups = {group: group.partition("/")[2] for group in SYSTEM_GROUPS}
        self.photos = photos
        self.revision = 0
        self.log: list[str] = []
        """Whom each revision changed."""
        self.history: list[tuple[float, Person]] = []
        """When each revision was made, and how it left them."""
        self.epoch = 0
        """Tokens of an earlier one have expired."""
        self.lock = threading.RLock()
        self._clock = clock
        self._numbers = itertools.count(1)

    def add(self, name: str = "", /, **changes: Any) -> str:
        """Takes what `update` does. Returns the resource name."""
        given, _, family = name.partition(" ")
        names = [{"displayName": name, "givenName": given, "familyName": family}]
        with self.lock:
            id = f"people/c{next(self._numbers)}"
            self.people[id] = Person({"names": names} if name else {})
            self.update(id, **changes)
            return id

    def update(
        self, id: str, groups: list[str] | None = None, photo: bytes | None = None, **fields: Any
    ) -> None:
        """Replace the fields that are given. An empty photo removes it."""
        with self.lock:
            person = self.people[id]
            person.fields = {key: value for key, value in (person.fields | fields).items() if value}
            if groups is not None:
                person.groups = list(groups)
            if photo:
                person.photo = f"p{len(self.photos)}"
                self.photos[person.photo] = photo
            elif photo is not None:
                person.photo = ""
            self.log.append(id)
            self.revision = person.revision = len(self.log)
            now = datetime.fromtimestamp(self._clock.now(), UTC)
            person.updated = now.strftime("%Y-%m-%dT%H:%M:%S.%fZ")
            self.history.append((self._clock.now(), replace(person)))

    def as_of(self, time: float) -> tuple[int, dict[str, Person]]:
        """The revision and the people then."""
        past = [person for made_at, person in self.history if made_at <= time]
        people = dict(zip(self.log, past, strict=False))
        return len(past), {id: person for id, person in people.items() if id in self.people}

    def delete(self, id: str) -> None:
        with self.lock:
            self.people[id].deleted = True
            self.update(id)

    def link_profile(self, id: str, **profile: Any) -> str:
        """Gives the person a new resource name, and returns it."""
        with self.lock:
            new = f"people/{10**20 + next(self._numbers)}"
            person = self.people[new] = self.people.pop(id)
            person.profile, person.previous_names = profile, [*person.previous_names, id]
            self.update(new)
            return new

    def create_group(self, name: str) -> str:
        with self.lock:
            id = f"contactGroups/{next(self._numbers):x}"
            self.groups[id] = name
            return id

    def rename_group(self, id: str, name: str) -> None:
        """Its members do not count as changed."""
        with self.lock:
            self.groups[id] = name

    def delete_group(self, id: str) -> None:
        """Nor do they here, which is the harder case for a client."""
        with self.lock:
            del self.groups[id]

    def expire_tokens(self) -> None:
        self.epoch += 1

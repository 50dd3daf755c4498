"""Which book, calendar or shared drive a name in the settings stands for.

Names change and repeat, so each comes down to an id: the one written in it, as in
"Handbook (id 7)", or the one that it was pinned to when it was first used.
"""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from desktopsync.core.accounts import Choice
from desktopsync.core.model import Collection

C = TypeVar("C", bound=Choice)

_WITH_ID = re.compile(r"(?:\(|, )id ([^\s()]+)\)(/.*)?\Z", re.DOTALL)


class Meaning(Struct, frozen=True, omit_defaults=True):
    ids: tuple[str, ...] = ()
    """Of the collections that a name fits. More than one make it ambiguous."""
    inside: str = ""
    """A folder in them, with a / before it."""


Pins = Mapping[str, Meaning]
"""By the name as the settings spell it."""


def with_unique_names(collections: Iterable[Collection]) -> list[Collection]:
    """Those whose name could mean another one, or a folder in it, get their id added."""
    found = list(collections)
    counts = Counter("/".join(each.path).casefold() for each in found)

    def is_unclear(name: str) -> bool:
        fitting = sum(counts[start.casefold()] for start in _starts(name))
        return bool(name) and (fitting > 1 or bool(_WITH_ID.search(name)))

    labels = (with_id(c) if c.id and is_unclear("/".join(c.path)) else "" for c in found)
    return [replace(c, label=label) for c, label in zip(found, labels, strict=True)]


def with_id(collection: Collection) -> str:
    """A name that goes on meaning this collection, whatever it or another is called later."""
    *above, title = collection.path
    owner = collection.address.partition("/")[0]
    mark = f"{owner}, id {collection.id}" if owner else f"id {collection.id}"
    return "/".join([*above, f"{title.replace('/', ' ')} ({mark})".lstrip()])


def has_id(name: str) -> bool:
    return bool(_WITH_ID.search(name))


def meaning(name: str, collections: Sequence[Collection], pins: Pins) -> Meaning:
    if found := _WITH_ID.search(name):
        return Meaning((found[1],), found[2] or "")
    if name in pins:
        return pins[name]
    for start in reversed(_starts(name)):
        folded = start.casefold()
        ids = [
            each.id
            for each in collections
            if each.path
            and folded in ("/".join(each.path).casefold(), each.address.casefold(), each.id.lower())
        ]
        if ids and start:
            return Meaning(tuple(sorted(ids)), name[len(start) :])
    return Meaning()


def in_present_names(choice: C, collections: Sequence[Collection], pins: Pins) -> C:
    """The choice, with each collection called as it is now."""
    names = {each.id: each.name for each in collections}

    def spelt(name: str) -> list[str]:
        meant = meaning(name, collections, pins)
        if present := [names[id] + meant.inside for id in meant.ids if id in names]:
            return present
        # Its name must not pass to whichever has it now.
        return [f"{name} (id {meant.ids[0]})" if meant.ids and not has_id(name) else name]

    only, skip = ([n for name in rule for n in spelt(name)] for rule in (choice.only, choice.skip))
    return replace(choice, only=tuple(only), skip=tuple(skip))


def _starts(name: str) -> list[str]:
    """Each folder on the way to it, and then itself."""
    return list(accumulate(name.split("/"), lambda above, part: f"{above}/{part}"))

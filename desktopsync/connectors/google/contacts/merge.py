"""Two edits of one card, joined entry by entry and, within an entry, part by part."""

from collections.abc import Hashable

from desktopsync.connectors.google.contacts.card import SINGLE, Card, read, spells
from desktopsync.connectors.google.contacts.edit import changed_fields, completed, meaning, pair
from desktopsync.connectors.google.contacts.person import Contact, Record
from desktopsync.connectors.google.contacts.vcard import render
from desktopsync.core.errors import ItemRejected
from desktopsync.core.merge import merge_fields, merge_set
from desktopsync.formats.merging.entries import Overlap


def merge(base: bytes, local: bytes, remote: bytes) -> bytes | None:
    try:
        (was,), (ours,), (theirs,) = read(base), read(local), read(remote)
    except (ItemRejected, ValueError):  # unreadable, or several cards
        return None
    ours, merged = completed(ours, was), Card()
    try:
        for field in was.fields | ours.fields | theirs.fields:
            _merge_field(field, was, ours, theirs, merged)
    except Overlap:
        return None
    our_photo = ours.photo if ours.photo or ours.seal else was.photo
    if (photos := merge_fields({0: was.photo}, {0: our_photo}, {0: theirs.photo})) is None:
        return None
    record = theirs.exact or {"resourceName": ""}
    changed = changed_fields(record, merged)
    record = {k: v for k, v in (record | changed).items() if v or k not in changed}
    for name in record.get("names", ()):  # Google will work out its own
        parts = (name[key] for key in ("givenName", "middleName", "familyName") if key in name)
        name.setdefault("displayName", " ".join(parts))
    categories = sorted(merge_set(was.categories, ours.categories, theirs.categories))
    return render(Contact(record, categories), photos[0], theirs.seal)


def covers(held: bytes, other: bytes) -> bool:
    """Google stores a photo in a form of its own, so any stands for any."""
    try:
        (ours,), (theirs,) = read(held), read(other)
    except (ItemRejected, ValueError):  # unreadable, or several cards
        return False

    def has(field: str, item: Record) -> bool:
        entries = ours.fields.get(field, [])
        if name := item.get("unstructuredName"):  # Google splits it
            return any(spells(name, entry) for entry in entries)
        wanted = meaning(field, item).items()
        return any(wanted <= meaning(field, entry).items() for entry in entries)

    return (
        bool(theirs.fields)
        and all(has(field, item) for field, items in theirs.fields.items() for item in items)
        and theirs.categories <= ours.categories
        and bool(ours.photo or not theirs.photo)
    )


def _merge_field(field: str, was: Card, ours: Card, theirs: Card, merged: Card) -> None:
    base = was.fields.get(field, [])
    before, local, remote = (_keyed(field, base, side) for side in (was, ours, theirs))
    entries = {}
    for key in remote | local:
        if entry := _merge_entry(field, *(side.get(key, {}) for side in (before, local, remote))):
            entries[key] = entry
    merged.fields[field] = list(entries.values())
    for key, item in local.items():
        moved = before.get(key) is not was.preferred.get(field, base[0] if base else None)
        if item is ours.preferred.get(field) and moved and key in entries:
            merged.preferred[field] = entries[key]


def _keyed(field: str, base: list[Record], side: Card) -> dict[Hashable, Record]:
    """By their place in the base. New ones go by value, so that both sides can add the same."""
    items, keyed = side.fields.get(field, []), dict[Hashable, Record]()
    pairs = pair(field, base, items)
    for index, item in enumerate(items):
        value = frozenset((meaning(field, item) | {"type": ""}).items())
        key: Hashable = 0 if field in SINGLE else pairs.get(index, value)
        while key in keyed:
            key = (key,)
        keyed[key] = item
    return keyed


def _merge_entry(field: str, was: Record, ours: Record, theirs: Record) -> Record:
    before, local, remote = (meaning(field, item) for item in (was, ours, theirs))
    if local in (before, remote):
        return theirs
    if remote == before:
        return ours
    parts = merge_fields(before, local, remote)
    # A name in one piece, or a birthday in words, stands for all the parts.
    whole = {"unstructuredName", "text"} & (ours.keys() | theirs.keys())
    if parts is None or whole or not ours or not theirs:
        raise Overlap
    return {key: (theirs if remote.get(key) == part else ours)[key] for key, part in parts.items()}

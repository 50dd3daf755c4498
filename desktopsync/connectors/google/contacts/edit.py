"""How a card differs from a stored contact, in meaning, and the contact with those differences."""

import re
import unicodedata
from collections.abc import Callable

from msgspec.structs import replace

from desktopsync.connectors.google.contacts.card import SINGLE, Card, Fields, read
from desktopsync.connectors.google.contacts.person import Contact, Record
from desktopsync.connectors.google.contacts.vcard import render

# Google works these out from an entry's other parts, so an edit puts them out of date.
_DERIVED = {"displayName", "displayNameLastFirst", "unstructuredName", "formattedValue", "text"}
# Only a program that knows Apple's and Google's own properties keeps these.
_FRAGILE = re.compile("type|key|protocol|phonetic.*")


def meaning(field: str, item: Record) -> dict[str, str]:
    """Equal for two spellings of one entry."""
    plain = {}
    for key, value in item.items():
        text = str(sorted(value.items())) if isinstance(value, dict) else value
        if (field, key) == ("phoneNumbers", "value"):
            text = re.sub(r"[\s().-]", "", text)
        text = re.sub(r"(?m)(?<![ \t])[ \t]+$", "", text)
        plain[key] = unicodedata.normalize("NFC", text.casefold() if key == "type" else text)
    return plain


def pair(field: str, old: list[Record], new: list[Record]) -> dict[int, int]:
    """For each new entry that is an old one, edited or not, that one's index."""
    before, after = ([meaning(field, item) for item in items] for items in (old, new))
    tests: tuple[Callable[[dict[str, str], dict[str, str]], object], ...] = (
        lambda a, b: a == b,
        lambda a, b: a | {"type": ""} == b | {"type": ""},
        lambda a, b: any(key != "type" for key, _ in a.items() & b.items()),
        lambda a, b: a.get("type") == b.get("type"),
        lambda a, b: field in SINGLE,
    )
    pairs: dict[int, int] = {}
    free = list(range(len(old)))
    for alike in tests:
        for index, item in enumerate(after):
            if index not in pairs:
                found = next((i for i in free if alike(before[i], item)), None)
                if found is not None:
                    pairs[index] = found
                    free.remove(found)
    return pairs


def completed(card: Card, base: Card) -> Card:
    """With what an editor that dropped X-GOOGLE-PERSON may have dropped along with it."""
    if card.exact is not None:
        return card
    fields, preferred = dict(base.fields), {}
    for field, items in card.fields.items():
        old, fields[field] = base.fields.get(field, []), list(items)
        for index, was in pair(field, old, items).items():
            lost = {key: value for key, value in old[was].items() if _FRAGILE.fullmatch(key)}
            fields[field][index] = lost | items[index]
        if card.preferred.get(field) in items:
            preferred[field] = fields[field][items.index(card.preferred[field])]
    categories = card.categories or base.categories
    return replace(card, fields=fields, preferred=preferred, categories=categories)


def shown(contact: Contact) -> Card:
    """What the contact's own file says, without the photo."""
    return read(render(contact))[0]


def changed_fields(record: Record, card: Card) -> Fields:
    """Each field in which the card differs from the record, whole, as it should become."""
    was, changed = shown(Contact(record)), {}
    for field in sorted(was.fields.keys() | card.fields.keys()):
        old, new = was.fields.get(field, []), card.fields.get(field, [])
        first = card.preferred.get(field)
        if (
            first
            and old
            and meaning(field, first) == meaning(field, was.preferred.get(field, old[0]))
        ):
            first = None
        if first or _all_meant(field, old) != _all_meant(field, new):
            changed[field] = _entries(field, record.get(field, []), new, first)
    return changed


def _all_meant(field: str, items: list[Record]) -> list[list[tuple[str, str]]]:
    return sorted(sorted(meaning(field, item).items()) for item in items)


def _entries(
    field: str, stored: list[Record], new: list[Record], first: Record | None
) -> list[Record]:
    visible, old, hidden = [], [], []
    for item in stored:
        if views := shown(Contact({"resourceName": "", field: [item]})).fields.get(field):
            visible.append(item)
            old.append(views[0])
        else:
            hidden.append(item)
    pairs, entries = pair(field, old, new), list[Record]()
    for index, item in enumerate(new):
        was = pairs.get(index)
        entry = item if was is None else _edited(field, visible[was], old[was], item)
        if first:
            entry = entry | {"metadata": {"primary": item is first}}
        entries.insert(0 if item is first else len(entries), entry)
    if first:
        hidden = [item | {"metadata": {}} for item in hidden]
    return entries if entries and field in SINGLE else entries + hidden


def _edited(field: str, stored: Record, old: Record, new: Record) -> Record:
    before, after = meaning(field, old), meaning(field, new)
    differing = {key for key in old | new if before.get(key) != after.get(key)}
    if differing - {"type"}:
        outdated = differing | _DERIVED | ({"countryCode"} if "country" in differing else set())
        return new | {key: value for key, value in stored.items() if key not in outdated}
    kept = {key: value for key, value in stored.items() if key not in differing}
    return kept | {key: new[key] for key in differing & new.keys()}

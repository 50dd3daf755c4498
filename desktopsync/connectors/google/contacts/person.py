"""A person as Google sends them, reduced to what their file is made from."""

import hashlib
from datetime import datetime
from typing import Any

import msgspec
from msgspec import Struct

from desktopsync.core.model import Entry, File

Record = dict[str, Any]

LISTED_FIELDS = (
    "addresses,ageRanges,biographies,birthdays,calendarUrls,clientData,coverPhotos,emailAddresses,"
    "events,externalIds,genders,imClients,interests,locales,locations,memberships,metadata,"
    "miscKeywords,names,nicknames,occupations,organizations,phoneNumbers,photos,relations,"
    "sipAddresses,skills,urls,userDefined"
)
FIELDS = f"{LISTED_FIELDS},fileAses"
"""Google's list of masks omits the last, but it is in the schema and others ask for it."""
SOURCES = ["READ_SOURCE_TYPE_CONTACT"]  # without what people's own profiles say

MALFORMED = (AttributeError, LookupError, TypeError, ValueError)
"""What reading a record raises if it is not as the API describes it."""

# These change with the account's language, or although the contact has not.
_BOOKKEEPING = frozenset(
    {"etag", "source", "sources", "previousResourceNames", "formattedType", "formattedProtocol"}
)
_NAMED_BY = (
    ("names", "displayName"),
    ("names", "unstructuredName"),
    ("fileAses", "value"),
    ("nicknames", "value"),
    ("organizations", "name"),
    ("emailAddresses", "value"),
    ("phoneNumbers", "value"),
)
EVERYONE = "contactGroups/myContacts"
ORIGIN_KEY = "desktopsync-origin"
"""In `clientData`: what a restored contact was known by in the account that it came from."""


class Contact(Struct, frozen=True, omit_defaults=True, gc=False):
    """An entry's facts."""

    record: Record
    categories: list[str] = []
    changed_at: float = 0
    """The file's time. It is no part of the content."""


def entry_of(person: Record, groups: dict[str, str], rank: int) -> tuple[Entry, set[str]]:
    """Also gives the groups whose names the entry depends on."""
    id = person["resourceName"]
    try:
        record = _content(person)
        member_of = {group_of(each) for each in record.get("memberships", ())} - {"", EVERYONE}
        categories = sorted({groups[group] for group in member_of if group in groups})
        contact, name = Contact(record, categories, changed_at(person)), display_name(record)
    except MALFORMED:  # the listing goes on, and `fetch` judges whether a card can be made
        contact, name, member_of = Contact(person), id, set()
    content = msgspec.json.encode((contact.record, contact.categories), order="sorted")
    file = File(f"{name}.vcf", facts=msgspec.json.encode(contact, order="sorted"))
    version = hashlib.blake2b(content, digest_size=16).hexdigest()
    return Entry(id, version=version, rank=rank, file=file), member_of


def display_name(record: Record) -> str:
    for field, key in _NAMED_BY:
        for value in record.get(field, ()):
            if name := " ".join(value.get(key, "").split()):
                return name
    return "No name"


def _content(person: Record) -> Record:
    # The placeholder is Google's drawing of an initial, and its address is not the person's.
    photos = [photo for photo in person.get("photos", ()) if not photo.get("default")]
    memberships = sorted(person.get("memberships", ()), key=group_of)
    return _without_bookkeeping(person | {"photos": photos, "memberships": memberships})


def _without_bookkeeping(record: Record) -> Record:
    kept = {}
    for key, value in record.items():
        if key in _BOOKKEEPING:
            continue
        if isinstance(value, dict):
            value = _without_bookkeeping(value)
        elif isinstance(value, list):
            value = [_without_bookkeeping(v) if isinstance(v, dict) else v for v in value]
        if value or not isinstance(value, (dict, list)):
            kept[key] = value
    return kept


def group_of(membership: Record) -> str:
    return str(membership.get("contactGroupMembership", {}).get("contactGroupResourceName", ""))


def changed_at(person: Record) -> float:
    sources = person.get("metadata", {}).get("sources", ())
    times = (datetime.fromisoformat(s["updateTime"]) for s in sources if "updateTime" in s)
    return max((time.timestamp() for time in times), default=0)

"""A local file's cards, and their fields as Google takes them."""

from desktopsync.connectors.google.api import Denied
from desktopsync.connectors.google.contacts.card import Card, Fields, read
from desktopsync.connectors.google.contacts.person import FIELDS, Record
from desktopsync.core.change import Change, Create, Update
from desktopsync.core.errors import ItemRejected
from desktopsync.core.messages import msg

LARGEST_FILE = 100_000_000
_MOST_LINES = 2_000_000
MOST_CARDS = 25_000  # as many as an account can hold

_SET_BY_GOOGLE = {"ageRanges", "coverPhotos", "metadata", "photos"}
_CREATABLE = frozenset(FIELDS.split(",")) - _SET_BY_GOOGLE - {"memberships"}
UPDATABLE = _CREATABLE - {"fileAses", "skills"}
_WORKED_OUT = {
    "names": ("displayName", "displayNameLastFirst"),
    "phoneNumbers": ("canonicalForm",),
    "genders": ("formattedValue",),
}


def cards_of(change: Change) -> list[Card]:
    """At least one, and for an Update just one. Raises ItemRejected."""
    if not isinstance(change, (Create, Update)) or not change.body:
        raise ItemRejected(
            msg("Google Contacts has no folders, and names each file after its contact."),
            remedy=msg("Change the name or the CATEGORIES inside the file instead."),
        )
    if change.body.size > LARGEST_FILE:
        raise _too_much(msg("The file is larger than {size} MB.", size=LARGEST_FILE // 10**6))
    data = change.body.read()
    if max(map(data.count, b"\r\n")) > _MOST_LINES:
        raise _too_much(msg("The file has more than {most:,} lines.", most=_MOST_LINES))
    if data.upper().count(b"\nBEGIN:VCARD") >= MOST_CARDS:
        raise _too_much(msg("The file holds more than {most:,} cards.", most=MOST_CARDS))
    cards = [card for card in read(data) if card.fields or card.photo or card.exact]
    if not cards:
        raise ItemRejected(
            msg("The file's card has no name, number or other detail."),
            remedy=msg("Add one, such as FN."),
        )
    if isinstance(change, Update) and len(cards) > 1:
        raise ItemRejected(
            msg("The file of one contact now holds {number} cards.", number=len(cards)),
            remedy=msg("Move the others to a new file."),
        )
    return cards


def sendable(fields: Fields) -> Fields:
    return {
        f: [_entry(f, item) for item in items] for f, items in fields.items() if f in _CREATABLE
    }


def refusal(error: Denied) -> ItemRejected:
    return ItemRejected(
        error.message, remedy=msg("Correct the file, or make the change in Google.")
    )


def _entry(field: str, item: Record) -> Record:
    left_out = "metadata", *_WORKED_OUT.get(field, ())
    marks = item.get("metadata")
    first = isinstance(marks, dict) and (marks.get("primary") or marks.get("sourcePrimary"))
    entry = {key: value for key, value in item.items() if key not in left_out}
    return entry | ({"metadata": {"sourcePrimary": True}} if first else {})


def _too_much(cause: str) -> ItemRejected:
    return ItemRejected(cause, remedy=msg("Split it into several files."))

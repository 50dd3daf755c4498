"""The two ways to group contacts: a card for each group, or CATEGORIES in each member's card."""

import re
from collections.abc import Iterable

from msgspec import Struct

from desktopsync.formats.ical.components import unfolded
from desktopsync.formats.ical.lines import escaped, folded
from desktopsync.formats.identity import with_lines
from desktopsync.formats.vcard import Property, cards_in

_APPLE = "X-ADDRESSBOOKSERVER-"
_KIND = re.compile(rb"(?im)^(?:X-ADDRESSBOOKSERVER-)?KIND(?:;[^:\n]*)?:[ \t]*group\b")
_EVERYONE = {"mycontacts", "my contacts", "starred", "starred in android"}
"""Google's own labels, which are no groups."""


class Group(Struct, frozen=True):
    name: str
    members: list[str]
    """As `references` gives them."""


def group_in(content: bytes) -> Group | None:
    """In Apple's form or that of vCard 4."""
    if not _KIND.search(unfolded(content)) or len(cards := cards_in(content, lenient=True)) != 1:
        return None
    names = (line.split(";")[0] for key in ("FN", "N") for line in cards[0] if line.name == key)
    shown = (line.text for line in cards[0] if line.name == "FN")
    members = (line.text for line in cards[0] if line.name.removeprefix(_APPLE) == "MEMBER")
    return Group(next(filter(None, (*shown, *names)), ""), [*map(_reference, members)])


def references(card: bytes) -> list[str]:
    """All that a group may call it by."""
    uids = [_reference(line.text) for line in _lines(card, "UID")]
    return [*uids, *(f"mailto:{line.text.lower()}" for line in _lines(card, "EMAIL"))]


def uid_of(card: bytes) -> str:
    return next((line.text for line in _lines(card, "UID")), "")


def categories(card: bytes) -> list[str]:
    names = (name for line in _lines(card, "CATEGORIES") for name in line.split(","))
    return [name for name in names if name and name.lower() not in _EVERYONE]


def with_categories(card: bytes, names: Iterable[str]) -> bytes:
    return with_lines(card, _written(f"CATEGORIES:{escaped(name)}" for name in names))


def empty_group(name: str, uid: str) -> bytes:
    """In Apple's form, since servers that want such cards keep vCard 3."""
    named = f"FN:{escaped(name)}", f"N:{escaped(name)};;;;", f"UID:{uid}"
    return _written(["BEGIN:VCARD", "VERSION:3.0", *named, f"{_APPLE}KIND:group", "END:VCARD"])


def with_members(group: bytes, uids: Iterable[str]) -> bytes:
    held = group_in(group)
    known = set(held.members if held else ())
    name = "MEMBER" if _lines(group, "KIND") else f"{_APPLE}MEMBER"
    new = (uid.removeprefix("urn:uuid:") for uid in uids if _reference(uid) not in known)
    return with_lines(group, _written(f"{name}:urn:uuid:{escaped(uid)}" for uid in new))


def _reference(text: str) -> str:
    return text.lower().removeprefix("urn:uuid:")


def _lines(card: bytes, name: str) -> list[Property]:
    return [line for each in cards_in(card, lenient=True) for line in each if line.name == name]


def _written(lines: Iterable[str]) -> bytes:
    return b"".join(folded(line) + b"\r\n" for line in lines)

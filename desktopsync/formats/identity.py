"""What makes two files the same event or contact, whichever service has them."""

import hashlib
import re
from contextlib import suppress

from desktopsync.core.codec import Identity
from desktopsync.formats.ical.components import Component, Unreadable, parse, unfolded
from desktopsync.formats.records import gist, value_of
from desktopsync.formats.vcard import cards_in

ORIGIN = "X-DESKTOPSYNC-ORIGIN"
"""A card's `origin_of`, at a service that gives every card a UID of its own."""

_REWRITTEN = {"VERSION", "PRODID", "REV", "UID", "PHOTO", ORIGIN}
"""What a service may change in a card that it stores."""
_SPARE_UID = re.compile(r"([0-9a-f]{32})-(?:([0-9a-f]{16})-\d+|.*)@desktopsync")
_ITEM_START = re.compile(rb"(?i)BEGIN:V(?:EVENT|TODO|JOURNAL|CARD)[ \t]*[\r\n]")
_CARD_END = re.compile(rb"(?im)^END:VCARD")
_GOOGLES = "@GROUP.V.CALENDAR.GOOGLE.COM"
_DERIVED = {
    "BIRTHDAY": "skipped as birthdays, which Google takes from contacts",
    "WORKINGLOCATION": "skipped as working locations",
}


def calendar_in(content: bytes) -> Component:
    """As much as can be read. Whether it can be sent is for the service to say."""
    with suppress(Unreadable):
        return parse(content, lenient=True)
    return Component("VCALENDAR")


def event_identity(content: bytes, calendar: Component | None = None) -> Identity:
    """`calendar` spares parsing it again."""
    calendar = calendar or calendar_in(content)
    skip = next(map(_why_not_restored, calendar.within("VEVENT")), "")
    events = [part for top in calendar.parts for part in top.walk()]
    uid = next((line.value for event in events for line in event.all("UID")), "")
    if not uid:
        return Identity(unfolded(content), skip=skip)
    # Two calendars may have different events under one UID.
    titles = [line.source.encode() for event in events for line in event.all("SUMMARY")]
    return Identity(unfolded(content), (uid.encode(), titles[:1]), uid, _create_id(uid), skip)


def contact_identity(content: bytes) -> Identity:
    lines = [line for card in cards_in(content) for line in card]
    kept = (line for line in lines if line.name not in _REWRITTEN and line.raw.strip("; "))
    said = sorted((line.name, line.text) for line in kept)
    uid = next((line.text for line in lines if line.name == "UID"), None)
    return Identity(said, uid=uid, create_id=_create_id(uid or ""))


def spare_uid(create_id: str, uid: str, number: int) -> str:
    """For a new item whose own UID the service will not take."""
    return f"{create_id}-{first_uid_digest(uid)}-{number}@desktopsync"


def first_uid_digest(uid: str) -> str:
    """The same for a UID and for every spare one that has stood in for it."""
    if (spare := _SPARE_UID.fullmatch(uid)) and spare[2]:
        return spare[2]
    bare = uid.removeprefix("urn:uuid:")  # which comes and goes with the version of vCard
    return hashlib.sha256(bare.encode(errors="replace")).hexdigest()[:16]


def origin_of(card: bytes) -> str:
    """The digest of its first UID, through all restores from one service to another."""
    lines = unfolded(with_uid(card))
    if origin := value_of(ORIGIN.encode(), lines):
        return origin.decode(errors="replace")
    uid = value_of(b"UID", lines)
    return first_uid_digest(uid.decode(errors="replace")) if uid else ""


def uid_by_content(content: bytes) -> str:
    return f"{gist(content).hex()}@desktopsync"


def with_uid(content: bytes) -> bytes:
    """A single item that has none gets one, which is the same at every restore."""
    starts = list(_ITEM_START.finditer(content))
    if len(starts) != 1 or value_of(b"UID", unfolded(content)) is not None:
        return content
    line = f"UID:{uid_by_content(content)}\r\n".encode()
    if _CARD_END.search(content):
        return with_lines(content, line)
    at = starts[0].end() - 1
    return content[:at] + b"\r\n" + line.rstrip() + content[at:]


def with_lines(card: bytes, lines: bytes) -> bytes:
    """At its end. A file of several cards stays as it is."""
    ends = list(_CARD_END.finditer(card))
    return card[: ends[0].start()] + lines + card[ends[0].start() :] if len(ends) == 1 else card


def _create_id(uid: str) -> str | None:
    return spare[1] if (spare := _SPARE_UID.fullmatch(uid)) else None


def _why_not_restored(event: Component) -> str:
    """Of one from Google, of which an upload could only make an ordinary event."""
    if event.word("ORGANIZER").endswith(_GOOGLES):
        return "skipped as Google's own, such as holidays"
    if kind := _DERIVED.get(event.word("X-GOOGLE-EVENT-TYPE")):
        return kind
    # Of an event whose details are hidden, Google does not even say whose it is.
    is_nobodys = event.last("X-GOOGLE-ID") and not event.all("ORGANIZER", "X-GOOGLE-CREATOR")
    if is_nobodys and event.word("SUMMARY") in ("", "BUSY"):
        return "skipped as other people's busy times"
    return ""

"""Identifies, compares and merges events by the fields that Google has."""

import re
from datetime import UTC

from msgspec.structs import replace

from desktopsync.connectors.google.calendar.losses import losses
from desktopsync.connectors.google.calendar.merging import covers, is_same, merge, says_all
from desktopsync.connectors.google.calendar.reading import read
from desktopsync.connectors.google.calendar.source import LARGEST_FILE_MB
from desktopsync.core.codec import Codec, Identity
from desktopsync.core.errors import ItemRejected
from desktopsync.formats.ical.components import Component, Unreadable
from desktopsync.formats.identity import calendar_in, event_identity

_GIVEN_UID = re.compile(r"([0-9a-f]{32})-.*@desktopsync")
"""What a new event gets if its calendar has had its UID. It starts with the Create's id."""
_GOOGLES = "@GROUP.V.CALENDAR.GOOGLE.COM"

_DERIVED = {
    "BIRTHDAY": "skipped as birthdays, which Google takes from contacts",
    "WORKINGLOCATION": "skipped as working locations",
}


class EventCodec(Codec):
    def merge(self, base: bytes, local: bytes, remote: bytes) -> bytes | None:
        fits = max(map(len, (base, local, remote))) <= LARGEST_FILE_MB * 10**6
        return merge(base, local, remote) if fits else None

    def says_all(self, rewritten: bytes, sent: bytes) -> bool:
        return says_all(rewritten, sent)

    def is_same(self, one: bytes, other: bytes, guest: str) -> bool:
        return is_same(one, other, guest)

    def covers(self, held: bytes, other: bytes) -> bool:
        return covers(held, other)

    def dropped(self, content: bytes) -> list[str]:
        try:
            events = [e for s in read(content, UTC) for e in (s.main, *s.dates.values()) if e]
        except Unreadable as error:
            raise ItemRejected(error.cause) from error
        return sorted({name for event in events for name in losses(event)})

    def identity(self, content: bytes) -> Identity:
        calendar = calendar_in(content)
        identity = event_identity(content, calendar)
        given = _GIVEN_UID.fullmatch(identity.uid or "")
        reasons = map(_why_not_restored, calendar.within("VEVENT"))
        return replace(identity, create_id=given[1] if given else None, skip=next(reasons, ""))


def _why_not_restored(event: Component) -> str:
    """An import could only make an ordinary event of it."""
    if event.word("ORGANIZER").endswith(_GOOGLES):
        return "skipped as Google's own, such as holidays"
    if kind := _DERIVED.get(event.word("X-GOOGLE-EVENT-TYPE")):
        return kind
    # Of an event whose details are hidden, Google does not even say whose it is.
    is_nobodys = event.last("X-GOOGLE-ID") and not event.all("ORGANIZER", "X-GOOGLE-CREATOR")
    if is_nobodys and event.word("SUMMARY") in ("", "BUSY"):
        return "skipped as other people's busy times"
    return ""

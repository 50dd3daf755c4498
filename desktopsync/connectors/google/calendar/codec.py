"""Identifies, compares and merges events by the fields that Google has."""

import re

from msgspec.structs import replace

from desktopsync.connectors.google.calendar.merging import is_same, merge, says_all
from desktopsync.connectors.google.calendar.source import LARGEST_FILE_MB
from desktopsync.core.codec import Codec, Identity
from desktopsync.formats.identity import calendar_in, event_identity

_GIVEN_UID = re.compile(r"([0-9a-f]{32})-.*@desktopsync")
"""What a new event gets if its calendar has had its UID. It starts with the Create's id."""
_GOOGLES = "@GROUP.V.CALENDAR.GOOGLE.COM"


class EventCodec(Codec):
    def merge(self, base: bytes, local: bytes, remote: bytes) -> bytes | None:
        fits = max(map(len, (base, local, remote))) <= LARGEST_FILE_MB * 10**6
        return merge(base, local, remote) if fits else None

    def says_all(self, rewritten: bytes, sent: bytes) -> bool:
        return says_all(rewritten, sent)

    def is_same(self, one: bytes, other: bytes, guest: str) -> bool:
        return is_same(one, other, guest)

    def identity(self, content: bytes) -> Identity:
        calendar = calendar_in(content)
        identity = event_identity(content, calendar)
        given = _GIVEN_UID.fullmatch(identity.uid or "")
        organizers = (line.word for event in calendar.parts for line in event.all("ORGANIZER"))
        is_googles = any(organizer.endswith(_GOOGLES) for organizer in organizers)
        return replace(
            identity,
            create_id=given[1] if given else None,
            skip="skipped as Google's own, such as holidays" if is_googles else "",
        )

"""Identifies, compares and merges events by the fields that Google has."""

from datetime import UTC

from desktopsync.connectors.google.calendar.losses import losses
from desktopsync.connectors.google.calendar.merging import covers, is_same, merge
from desktopsync.connectors.google.calendar.reading import read
from desktopsync.connectors.google.calendar.source import LARGEST_FILE_MB
from desktopsync.core.codec import Codec, Identity
from desktopsync.core.errors import ItemRejected
from desktopsync.formats.ical.components import Unreadable
from desktopsync.formats.identity import event_identity
from desktopsync.formats.merging.events import says_all


class EventCodec(Codec):
    has_tasks = False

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
        return event_identity(content)

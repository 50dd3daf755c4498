"""Compares and merges events by the fields that Google has."""

from desktopsync.connectors.google.calendar.merging import merge, says_all
from desktopsync.connectors.google.calendar.source import LARGEST_FILE_MB
from desktopsync.core.codec import Codec


class EventCodec(Codec):
    def merge(self, base: bytes, local: bytes, remote: bytes) -> bytes | None:
        fits = max(map(len, (base, local, remote))) <= LARGEST_FILE_MB * 10**6
        return merge(base, local, remote) if fits else None

    def says_all(self, rewritten: bytes, sent: bytes) -> bool:
        return says_all(rewritten, sent)

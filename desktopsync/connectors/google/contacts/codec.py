"""Compares and merges contacts by the fields that Google has."""

from desktopsync.connectors.google.contacts.merge import merge, says_all
from desktopsync.core.codec import Codec


class ContactCodec(Codec):
    def merge(self, base: bytes, local: bytes, remote: bytes) -> bytes | None:
        return merge(base, local, remote)

    def says_all(self, rewritten: bytes, sent: bytes) -> bool:
        return says_all(rewritten, sent)

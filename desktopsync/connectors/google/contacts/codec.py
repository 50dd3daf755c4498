"""Identifies, compares and merges contacts by the fields that Google has."""

import msgspec

from desktopsync.connectors.google.contacts.card import dropped, read
from desktopsync.connectors.google.contacts.create import mark_of
from desktopsync.connectors.google.contacts.merge import covers, merge
from desktopsync.core.codec import Codec, Identity
from desktopsync.formats.merging.cards import says_all


class ContactCodec(Codec):
    keeps_cards = False

    def merge(self, base: bytes, local: bytes, remote: bytes) -> bytes | None:
        return merge(base, local, remote)

    def says_all(self, rewritten: bytes, sent: bytes) -> bool:
        return says_all(rewritten, sent, ("X-GOOGLE-PERSON", "X-GOOGLE-PHOTO"))

    def is_same(self, one: bytes, other: bytes, guest: str) -> bool:
        first, second = (
            [(card.fields, card.categories, card.photo and card.photo.data) for card in read(each)]
            for each in (one, other)
        )
        return first == second

    def covers(self, held: bytes, other: bytes) -> bool:
        return covers(held, other)

    def dropped(self, content: bytes) -> list[str]:
        return dropped(content)

    def identity(self, content: bytes) -> Identity:
        cards = read(content)
        said = sorted(
            (field, msgspec.json.encode(entry, order="sorted"))
            for card in cards
            for field, entries in card.fields.items()
            for entry in entries
        )
        record = cards[0].exact or {}
        uid = str(record.get("resourceName", ""))
        return Identity(said, uid=uid or None, create_id=mark_of(record).partition("/")[0] or None)

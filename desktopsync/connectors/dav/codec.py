"""Compares and merges by property, since a server stores whatever a file says."""

from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from desktopsync.core.codec import Codec
from desktopsync.core.errors import ItemRejected
from desktopsync.core.messages import msg
from desktopsync.formats.card_lines import (
    as_written_in,
    card_file,
    card_lines,
    without_alternatives,
)
from desktopsync.formats.content_lines import as_file, new_line, with_escaped_commas
from desktopsync.formats.ical.components import Unreadable
from desktopsync.formats.identity import calendar_in
from desktopsync.formats.merging import cards, events
from desktopsync.formats.merging.entries import Entries, are_same, lacking
from desktopsync.formats.merging.event_entries import ABOVE
from desktopsync.formats.records import from_utf16
from desktopsync.formats.scheduling import uninviting
from desktopsync.formats.valid_events import items_of, valid_item, with_lengths, with_uid
from desktopsync.formats.vcard import cards_in


class DavCodec(Codec):
    """Its own methods raise ItemRejected for a file that cannot be sent."""

    @abstractmethod
    def uid(self, content: bytes) -> str:
        """As it is written. Empty if there is none."""

    @abstractmethod
    def to_send(self, content: bytes, uid: str, held: bytes = b"") -> bytes:
        """`held` is the version that it replaces, whose lines need no mending."""

    @abstractmethod
    def for_cyrus(self, sent: bytes) -> bytes:
        """Without what the standard allows and Cyrus refuses."""

    @abstractmethod
    def component(self, content: bytes) -> str:
        """Such as VTODO."""

    @abstractmethod
    def _said(self, content: bytes) -> dict[str, Entries]: ...

    def lost(self, held: bytes, sent: bytes) -> list[str]:
        """The properties that were sent, and that the server has otherwise or not at all."""
        return sorted(lacking(self._said(held), self._said(sent) | {ABOVE: {}}))

    def is_same(self, one: bytes, other: bytes, guest: str = "") -> bool:
        with suppress(ItemRejected):
            first, second = self._said(one), self._said(other)
            keys = first.keys() - {ABOVE}
            return first.keys() == second.keys() and all(
                are_same(first[k], second[k]) for k in keys
            )
        return False

    def covers(self, held: bytes, other: bytes) -> bool:
        with suppress(ItemRejected):
            return self.component(held) == self.component(other) and not self.lost(held, other)
        return False

    def dropped(self, content: bytes) -> list[str]:
        self.component(content)
        return []


class EventCodec(DavCodec):
    def merge(self, base: bytes, local: bytes, remote: bytes) -> bytes | None:
        return events.merge(base, local, remote)

    def says_all(self, rewritten: bytes, sent: bytes) -> bool:
        return events.says_all(rewritten, sent)

    def uid(self, content: bytes) -> str:
        items = items_of(calendar_in(from_utf16(content)))
        return next((line.value for item in items for line in item.all("UID") if line.word), "")

    def to_send(self, content: bytes, uid: str, held: bytes = b"") -> bytes:
        with _readable():
            calendar = with_uid(valid_item(content), new_line("UID", uid))
        before = calendar_in(held)
        lines = (line for part in before.walk() for line in part.lines)
        written = {with_escaped_commas(line).source: line.source for line in lines}
        return as_file(written.get(each, each) for each in uninviting(calendar, before).sources())

    def for_cyrus(self, sent: bytes) -> bytes:
        return as_file(with_lengths(calendar_in(sent)).sources())

    def component(self, content: bytes) -> str:
        with _readable():
            return items_of(valid_item(content))[0].name

    def _said(self, content: bytes) -> dict[str, Entries]:
        with _readable():
            return events.said(content)


class ContactCodec(DavCodec):
    def merge(self, base: bytes, local: bytes, remote: bytes) -> bytes | None:
        return cards.merge(base, local, remote)

    def says_all(self, rewritten: bytes, sent: bytes) -> bool:
        return cards.says_all(rewritten, sent)

    def uid(self, content: bytes) -> str:
        lines = (line for card in cards_in(from_utf16(content), lenient=True) for line in card)
        return next((line.raw for line in lines if line.name == "UID"), "")

    def to_send(self, content: bytes, uid: str, held: bytes = b"") -> bytes:
        lines = card_lines(content)
        if [line.value for line in lines if line.name == "UID"] != [uid]:
            lines = [*(line for line in lines if line.name != "UID"), new_line("UID", uid)]
        return card_file(as_written_in(held, lines))

    def for_cyrus(self, sent: bytes) -> bytes:
        return without_alternatives(sent)

    def component(self, content: bytes) -> str:
        card_lines(content)
        return "VCARD"

    def _said(self, content: bytes) -> dict[str, Entries]:
        return cards.said(content)


@contextmanager
def _readable() -> Iterator[None]:
    try:
        yield
    except Unreadable as error:
        said = msg("This file cannot be sent, because {cause}.", cause=error.cause)
        raise ItemRejected(said, remedy=msg("Correct the file, or export it again.")) from error

"""What could not be taken from an item, so that the rest of it still is."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager

from desktopsync.core.errors import ItemRejected
from desktopsync.core.messages import msg
from desktopsync.formats.mail.saved_mail import LARGEST_MESSAGE
from desktopsync.importers.outlook.bodies import Bodies, bodies_of
from desktopsync.importers.outlook.properties import (
    ATTACH_DATA,
    BODY,
    COMMON,
    TASK,
    Attachment,
    Item,
)

_LINKS = 2, 3, 4, 7
_ATTACH_SIZE, _OVERHEAD = 0x0E20, 512
_HEADER_ONLY, _VOTING, _OWN_FIELDS = (COMMON, 0x8578), (COMMON, 0x8520), (COMMON, 0x8540)
_FLAG_STATUS, _FLAGGED, _DUE, _REPLY_BY = 0x1090, 2, (TASK, 0x8105), 0x0030


class TooLarge(ItemRejected):
    pass


class Losses:
    """One for each item, with all that is attached to it."""

    def __init__(self) -> None:
        self.sentences: list[str] = []
        self._room = LARGEST_MESSAGE * 57 // 78  # before Base64

    def add(self, sentence: str) -> None:
        if sentence not in self.sentences:
            self.sentences.append(sentence)

    @contextmanager
    def guard(self, sentence: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # damage shows as any kind, in the libraries and in our reading
            if isinstance(error, (TooLarge, MemoryError)) or is_full(error):
                raise
            self.add(sentence)

    def check(self, item: Item) -> None:
        """Names what the item has, and its new form has no place for."""
        if item.number(_HEADER_ONLY):
            self.add(msg("Outlook had downloaded only its header."))
        if item.value(_VOTING):
            self.add(msg("Its voting buttons are not kept."))
        if item.value(_OWN_FIELDS):
            self.add(msg("Its custom fields are not kept."))
        if item.number(_FLAG_STATUS) == _FLAGGED and (due := item.time(_DUE, _REPLY_BY)):
            self.add(msg("Its follow-up date, {date}, is not kept.", date=str(due.date())))

    def attachments(self, item: Item) -> Iterator[Attachment]:
        count = 0
        with self.guard(msg("Its attachments cannot be read.")):
            count = item.attachment_count()
        for index in range(count):
            found = None
            with self.guard(unreadable(str(index + 1))):
                found = item.attachment(index)
            if found:
                self.spend(1000)  # attachments that hold each other would never end
                yield found

    def bodies(self, item: Item) -> Bodies:
        with self.guard(msg("Its formatted text cannot be read.")):
            return bodies_of(item)
        return Bodies(item.text(BODY), "")

    def content(self, attachment: Attachment) -> bytes | None:
        if self.has_content(attachment):
            with self.guard(unreadable(attachment.name)):
                return b"".join(attachment.chunks())
        return None

    def has_content(self, attachment: Attachment) -> bool:
        name = attachment.name
        with self.guard(unreadable(name)):
            self.spend(size := attachment.size())
            if size:
                return True
            if attachment.number(0x3705) in _LINKS:
                link = attachment.text(0x370D, 0x3708) or name
                self.add(msg("The attachment {name} is only a link.", name=link))
            elif _is_empty(attachment):
                return True
            else:
                self.add(unreadable(name))
        return False

    def spend(self, size: int) -> None:
        self._room -= size
        if self._room < 0:
            raise TooLarge("")


def _is_empty(attachment: Attachment) -> bool:
    """As opposed to missing. The size that it states includes its other properties."""
    others = sum(len(attachment.data(key)) for key in attachment.values if key != ATTACH_DATA)
    return (
        ATTACH_DATA in attachment.values and attachment.number(_ATTACH_SIZE) <= others + _OVERHEAD
    )


def is_full(error: Exception) -> bool:
    """The disk is, which is no fault of the item."""
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)


def unreadable(name: str) -> str:
    return msg("The attachment {name} cannot be read.", name=name)

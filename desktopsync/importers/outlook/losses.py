"""What could not be taken from an item, so that the rest of it still is."""

from collections.abc import Iterator
from contextlib import contextmanager

from desktopsync.core.errors import ItemRejected
from desktopsync.core.messages import msg
from desktopsync.formats.mail.saved_mail import LARGEST_MESSAGE
from desktopsync.importers.outlook.bodies import Bodies, bodies_of
from desktopsync.importers.outlook.properties import BODY, Attachment, Item

_LINKS = 2, 3, 4, 7
_ATTACH_SIZE, _LARGEST_PROPERTIES = 0x0E20, 32_768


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
        except (TooLarge, MemoryError):
            raise
        except Exception:  # damage shows as any kind of error, in the libraries and in our reading
            self.add(sentence)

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
        name = attachment.name
        with self.guard(unreadable(name)):
            self.spend(size := attachment.size())
            if size:
                return attachment.content()
            if attachment.number(0x3705) in _LINKS:
                link = attachment.text(0x370D, 0x3708) or name
                self.add(msg("The attachment {name} is only a link.", name=link))
            elif attachment.number(_ATTACH_SIZE) > _LARGEST_PROPERTIES:
                self.add(unreadable(name))
            else:
                return b""
        return None

    def spend(self, size: int) -> None:
        self._room -= size
        if self._room < 0:
            raise TooLarge("")


def unreadable(name: str) -> str:
    return msg("The attachment {name} cannot be read.", name=name)

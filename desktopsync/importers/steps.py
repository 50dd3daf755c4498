"""What the module of each format offers and yields, so that an import can resume at any item."""

from collections.abc import Callable, Collection, Iterator

from msgspec import Struct

from desktopsync.core.registry import Content
from desktopsync.formats.mail.saved_mail import (
    TOO_LARGE,
    UNREADABLE,
    UNSUPPORTED,
    SavedMessage,
    Skip,
)
from desktopsync.formats.saved_items import SavedContact, SavedEvent, SavedFile
from desktopsync.importers.entries import Entry

NOT_TAKEN = "skipped as this account has no place for it"
OTHER_PRODUCT = "skipped as other Google data"
MISSING_PART = "missing from the Takeout"
"""A remark, and no item that was found."""
FAULTS = UNREADABLE, TOO_LARGE, UNSUPPORTED, MISSING_PART
DONE = -1
"""The offset after a file's last item."""


class Place(Struct, frozen=True, array_like=True, gc=False):
    """What comes up to here has been read."""

    source: bytes = b""
    stamp: str = ""
    """A file that has changed since is read from its start."""
    member: int = 0
    offset: int = 0
    name: bytes = b""
    """Of the content that is being read."""


class Reading(Struct, frozen=True, gc=False):
    """What is asked of a file."""

    content: Content
    offset: int = 0
    folder: tuple[str, ...] = ()
    """The folders above the file, as the person knows them."""
    own_folder: tuple[str, ...] = ()
    """For a file that is itself a mail folder."""
    scratch: str | None = None


Found = SavedMessage | SavedEvent | SavedContact | SavedFile | Skip | None
"""None only says that work goes on."""
Items = Iterator[tuple[int | None, float, Found]]
"""Each with the offset to go on from, if there is one, and the share of the file that is done."""
Steps = Iterator[tuple[Place | None, float, Found]]
"""Each with its place, if it can be resumed from, and the share of the whole that is done."""


class Format(Struct, frozen=True):
    claims: Callable[[Entry], bool]
    read: Callable[[Entry, Reading], Items]
    """Raises one of `archives.DAMAGE` if the rest of the file cannot be read."""
    contents: tuple[Content, ...] = (Content.MAIL,)
    holds: Callable[[Entry, str | None], Collection[Content]] | None = None
    """Which of `contents` a file has, given a scratch directory. By default, all."""

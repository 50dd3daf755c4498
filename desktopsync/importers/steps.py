"""What the reader of each format yields, so that an import can resume at any message."""

from collections.abc import Iterator

from msgspec import Struct

from desktopsync.formats.mail.saved_mail import SavedMessage, Skip


class Place(Struct, frozen=True, array_like=True, gc=False):
    """What comes up to here has been read."""

    source: bytes = b""
    stamp: str = ""
    """A file that has changed since is read from its start."""
    member: int = 0
    offset: int = 0
    name: bytes = b""


Found = SavedMessage | Skip | None
"""None only says that work goes on."""
Steps = Iterator[tuple[Place | None, float, Found]]
"""Each with its place, if it can be resumed from, and the share of the whole that is done."""

"""An event, a contact or a file, as another program has saved it."""

from collections.abc import Iterator

from msgspec import Struct

from desktopsync.formats.mail.saved_mail import Remark


class SavedEvent(Struct, frozen=True, gc=False):
    where: str
    content: bytes
    """One VCALENDAR with one series: its exceptions, and the time zones that it uses."""
    calendar: str
    """The name that the person knows."""
    title: str = ""
    remark: Remark | None = None


class SavedContact(Struct, frozen=True, gc=False):
    where: str
    content: bytes
    """One vCard."""
    title: str = ""
    remark: Remark | None = None
    saved_at: float | None = None
    """The time of its file."""


class SavedFile(Struct, frozen=True, gc=False):
    where: str
    path: tuple[str, ...]
    """Its folders below the drive's own, and its name."""
    modified_at: float | None
    chunks: Iterator[bytes]
    """They can be read once, and only before the next step is asked for."""

"""What the engine asks a connector to change on the service, and what came of it."""

from typing import Protocol

from msgspec import Struct

from desktopsync.core.errors import ItemRejected, Transient
from desktopsync.core.messages import msg
from desktopsync.core.model import Collection, Entry, Failed, File, Gone, Piece, Retag, Tags


class Body(Protocol):
    """A local file as it was when the change was planned. Only a drive's file may be empty."""

    @property
    def size(self) -> int: ...

    @property
    def modified_at(self) -> float:
        """For mail, when it arrived."""

    def read(self, offset: int = 0, length: int = -1) -> bytes:
        """Raises FileChanged, an ItemRejected, once the file is no longer that one.

        After `note` has been set it may raise Interrupted, to let other work in.
        """

    note: str
    """The connector's own, such as where an upload resumes. It is empty at first, and lasts across
    restarts for as long as the same content is on its way to the same item."""


class Create(Struct, frozen=True):
    id: str
    """32 random hex digits, the same at every try, by which the item can be known again."""
    body: Body | None
    """None makes a folder."""
    file: File | None = None
    """Its title and parent. None for mail."""
    tags: Tags = frozenset()
    again: bool = False
    """An earlier try may have worked, perhaps with other content. Look before sending."""
    under_way: bool = False
    """That try may yet arrive. Send nothing that could make a second item: fail as `unanswered`."""
    was: str = ""
    """The id that it had before it was deleted. The service may take that out of its trash."""
    original: bytes = b""
    """For an article: the service's own source of this content, as `fetch` stored it."""
    order: tuple[str, ...] = ()
    """For an article: the titles in its folder, in the order that they are to have."""


class Update(Struct, frozen=True):
    """New content, on the condition that the service still has this version."""

    entry: Entry
    body: Body
    original: bytes = b""
    """As for a Create."""

    @property
    def id(self) -> str:
        return self.entry.id


class Relocate(Struct, frozen=True):
    entry: Entry
    to: Collection
    """The one it is in, or another."""
    file: File | None = None
    """Its new title, with any extension that the connector gave it, and parent. None for mail."""
    order: tuple[str, ...] = ()
    """As for a Create."""

    @property
    def id(self) -> str:
        return self.entry.id


class Discard(Struct, frozen=True):
    """To the service's trash, if it has one, and only while it has this version."""

    entry: Entry

    @property
    def id(self) -> str:
        return self.entry.id


Change = Retag | Create | Update | Relocate | Discard


class Pushed(Struct, frozen=True, gc=False):
    """The change is made. A new item has been read back from the service.

    `entries` and `pieces` are what a delta would now report of a file in this collection, with the
    same versions. Mail needs neither. What has left the collection needs nothing.
    """

    id: str
    made: str | None = None
    """The id of the item that a Create made or found. None if it made several, or cannot tell."""
    found: bool = False
    """An earlier try had made it."""
    entries: list[Entry] = []
    pieces: list[Piece] = []
    digest: bytes = b""
    """Of a new message, as it was read back."""
    arrived_at: float = 0
    """The time that the service gave that message."""
    altered: bool = False
    """The service has replaced characters in that message's header, and would do so again."""
    dropped: tuple[str, ...] = ()
    """The properties of a new event that the service would not take."""
    edited: bool = False
    """It came out of the trash, where it had a later version than the one that was to be sent."""


class Stale(Struct, frozen=True):
    """Nothing was changed, because the service has another version by now."""

    id: str


Receipt = Pushed | Stale | Gone | Failed


class Unconfirmed(Transient):
    """What a Create has sent is not on the service, or not yet. It belongs in a Failed."""


class PartlySent(ItemRejected):
    """Of an Update. The service's `version` has some of the edit, and nobody else's."""

    def __init__(self, rest: ItemRejected, version: str) -> None:
        super().__init__(rest.message, remedy=rest.remedy)
        self.version = version


def unanswered() -> Unconfirmed:
    return Unconfirmed(
        msg("An upload was not confirmed, and may still be on its way."),
        remedy=msg("It is sent again if it does not turn up shortly."),
    )


def lost() -> Unconfirmed:
    return Unconfirmed(msg("The server accepted the upload, but does not have it."))


ALTERED = msg(
    "The server has replaced the letters in its header that are not plain English ones, as in "
    "the subject or a name. The file here is the original."
)


def damaged() -> ItemRejected:
    return ItemRejected(
        msg("The server did not store all of it."),
        remedy=msg("Delete the damaged one on the server, and try again."),
    )

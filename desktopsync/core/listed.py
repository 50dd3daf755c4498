"""What a source can say about a list of collections that may be short."""

from collections.abc import Sequence
from typing import Protocol, runtime_checkable

from msgspec import Struct

from desktopsync.core.errors import ItemRejected, Transient
from desktopsync.core.model import Collection


class Gap(Struct, frozen=True):
    """A part of the list that could not be had, such as one team's books."""

    name: str
    error: ItemRejected | Transient


@runtime_checkable
class Confirming(Protocol):
    """A source whose collections come and go. One is deleted only if it says so."""

    @property
    def gaps(self) -> Sequence[Gap]:
        """Of its last `collections`."""

    def confirm(self, collection: Collection) -> Collection | None:
        """Asks for one that the last `collections` left out. None if it is surely gone.

        Raises ItemRejected if the service will not say.
        """


def gaps_of(source: object) -> Sequence[Gap]:
    return source.gaps if isinstance(source, Confirming) else ()

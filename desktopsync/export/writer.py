"""What each format has to offer."""

from abc import ABC, abstractmethod

from desktopsync.core.exporting import Omission
from desktopsync.core.hits import Kind
from desktopsync.export.items import Item


class Writer(ABC):
    kinds: tuple[Kind, ...] = ("mail",)

    @abstractmethod
    def add(self, item: Item) -> Omission | None:
        """Raises ItemRejected or OSError if the item is at fault, and the rest then go on."""

    def finish(self) -> None:  # noqa: B027
        """After the last item."""

    def close(self) -> None:  # noqa: B027
        """However the export ends."""

"""What a restore must know about one kind of item. Each kind is a subclass."""

import os
import stat
from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar

from msgspec import Struct

from desktopsync.core.change import Create, Pushed
from desktopsync.core.model import Page
from desktopsync.core.source import Source, Writable
from desktopsync.engine.catalog import Catalog
from desktopsync.engine.copy import Copy
from desktopsync.engine.errands.restoring.origin import Origin
from desktopsync.engine.up.body import LocalBody, changed, unreadable
from desktopsync.engine.up.unconfirmed import UnconfirmedUploads
from desktopsync.state.ledger import Ledger
from desktopsync.state.parcels import Likeness, Parcel, Parcels
from desktopsync.state.rows import Item

T = TypeVar("T")

NEW, THERE, TWICE, REFUSED = "new", "already there", "skipped as duplicates", "refused"
MADE, RENAMED, LEFT_OUT = "new folders or labels", "renamed", "left out"
SUFFIX = " (restored)"

UNREAD = ""
"""There is a hint under this key if one of the account's own files could not be read."""


class Skipped(Exception):
    """With a `detail` the file is named in the report, and otherwise only counted."""

    def __init__(self, label: str, detail: str = "") -> None:
        self.label, self.detail = label, detail


class FolderUnconfirmed(Exception):
    """A file has to wait, since an earlier request for its folder may yet arrive."""

    def __init__(self, until: float, cause: str) -> None:
        self.until, self.cause = until, cause


class Trip(Struct, frozen=True):
    """All that one slice of a restore works with."""

    copy: Copy
    source: Source
    ledger: Ledger
    parcels: Parcels
    origin: Origin
    notes: Path
    """The directory for connectors' notes."""
    dry_run: bool
    unconfirmed: UnconfirmedUploads


class Cargo(ABC):
    def __init__(self, trip: Trip) -> None:
        assert isinstance(trip.source, Writable)
        self.trip, self.writable = trip, trip.source
        self._copy, self._parcels, self._origin = trip.copy, trip.parcels, trip.origin
        self._note = trip.ledger.note
        self.list_collections()

    def hints(self) -> Iterator[tuple[str, list[str]]]:
        """What the copy's own file of labels or names says."""
        return iter(())

    @abstractmethod
    def held(self, item: Item) -> Likeness | None:
        """Of one of the account's items. Raises as `likeness` does."""

    @abstractmethod
    def likeness(self, path: str) -> Likeness:
        """Of a file to restore. Raises Skipped, ItemRejected or OSError."""

    @abstractmethod
    def address(self, parcel: Parcel) -> tuple[int, Create]:
        """Its collection and its change, once its folders are made. Raises ItemRejected."""

    def is_damaged(self, item: Item, path: str) -> bool:
        """Whether the account's item is what a failed upload has left of this file."""
        return False

    def prepare(self, parcels: list[Parcel]) -> None:  # noqa: B027
        """Before they are addressed."""

    def make_directory(self, path: str) -> None:  # noqa: B027
        """So that an empty one is restored too."""

    def body(self, path: str, id: str = "none") -> LocalBody:
        whole = f"{self._origin.root}/{path}"
        try:
            found = os.lstat(whole)
        except FileNotFoundError:
            raise changed() from None
        except OSError:
            raise unreadable() from None
        if not stat.S_ISREG(found.st_mode):
            raise unreadable()
        return LocalBody(whole, found, self.trip.notes / id, self._copy.turn.should_give_way)

    def list_collections(self) -> None:
        Catalog(self._copy, self.trip.source)

    def take(self, key: int, pushed: Pushed) -> None:
        """A listing may run behind, and the next restore must know of it."""
        if pushed.entries or pushed.pieces:
            page = Page(cursor="", entries=pushed.entries, pieces=pushed.pieces)
            self._copy.store.remote.take(key, page)

    def _lines(self, path: str, kind: type[T]) -> Iterator[T]:
        for line in self._origin.lines(path, kind):
            if isinstance(line, int):
                self._note(LEFT_OUT, path, f"Line {line} cannot be read, so it is not used.")
            else:
                yield line

"""The protocol between the engine and a connector."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Iterable, Iterator, Sequence
from typing import Protocol, runtime_checkable

from msgspec import Struct

from desktopsync.core.change import Change, Receipt
from desktopsync.core.errors import ItemRejected, Transient
from desktopsync.core.messages import msg
from desktopsync.core.model import (
    Claim,
    Collection,
    Cursor,
    Entry,
    Head,
    Outcome,
    Page,
    Staged,
)


class Sink(Protocol):
    def stage(self, chunks: Iterable[bytes | memoryview]) -> Staged:
        """Write one body to a temporary file, consuming `chunks` before returning.

        Raises DiskError, or whatever `chunks` raises; either way no file is left.
        """

    def resumable(self, entry: Entry) -> "Download":
        """For a body that may be large, and that the service can send from any offset."""


class Download(Protocol):
    @property
    def offset(self) -> int:
        """How much of this version an earlier try has left. Always less than the entry's size."""

    def stage(self, chunks: Iterable[bytes | memoryview]) -> Staged:
        """Take the bytes from `offset` on. If `chunks` raises, what has arrived is kept.

        Raises Mismatch, and forgets it all, if the whole does not match the entry's checksum.
        """


class Gap(Struct, frozen=True):
    """A part of the list that could not be had, such as one team's books."""

    name: str
    error: ItemRejected | Transient


class Source(ABC):
    """One service of one account. Creating it does no I/O.

    Methods raise only SyncError and its subclasses, retry nothing, give every wait a deadline and
    are safe to repeat. `changes` (for different collections) and `fetch` are called from up to
    `concurrency` threads at once. Only the four abstract methods are needed.
    """

    has_server = True
    """False for an archive, of which nothing can be asked."""
    renumbers = False
    """A moved message gets a new id. It has `heads`."""
    reuses_ids = False
    """It may give an id to another message, as after a restore from backup. It has `describe`."""
    resizes = False
    """A message gets a new id when the server changes its size. It has `resized`."""
    identifies = False
    """It can look a message up without sending it. It has `identify`."""

    @property
    def concurrency(self) -> int:
        """How many calls may usefully run at once."""
        return 1

    @property
    def fetch_size(self) -> int:
        """How many entries one call of `fetch` should get: a second or two of work."""
        return 20

    @abstractmethod
    def collections(self) -> list[Collection]:
        """All of them, or an error: one that is left out counts as deleted, but see `confirm`."""

    @abstractmethod
    def changes(self, collection: Collection, cursor: Cursor | None) -> Page:
        """The next page after `cursor`; with None, the first page of a snapshot.

        A cursor may come back after a restart, days later. Raises CursorExpired if it is no longer
        of use, and ItemRejected if this collection alone cannot be read.
        """

    @abstractmethod
    def fetch(
        self, collection: Collection, entries: list[Entry], sink: Sink
    ) -> Generator[Outcome, None, None]:
        """One outcome per entry, each as soon as it is known, in the order given where possible.

        The caller may close the generator early. If Transient is raised, the first entry without
        an outcome is blamed and the others are asked for again.
        """

    @abstractmethod
    def close(self) -> None:
        """Drop every connection, from any thread, without waiting for the server.

        Calls in flight end soon with Transient. A later call connects again.
        """

    # Where collections come and go

    @property
    def gaps(self) -> Sequence[Gap]:
        """What its last `collections` could not list."""
        return ()

    def confirm(self, collection: Collection) -> Collection | None:
        """Asks for one that the last `collections` left out. None if it is surely gone.

        Raises ItemRejected if the service will not say.
        """
        return None

    # Where a listing has only ids and versions

    def read_titles(self, collection: Collection, entries: list[Entry]) -> list[Entry]:
        """For up to `fetch_size` new or changed entries that were listed as UNTITLED: every one
        of them with its File, and with a newer version if there is one."""
        return entries

    # Where the budget is small

    @property
    def unasked_since(self) -> float | None:
        """When it last looked, if its last `collections` or `news` did not."""
        return None

    def news(self) -> list[str] | None:
        """In place of `collections`: the ids of those that its watch has heard of. Does no I/O.

        Their `changes` may then leave out what was not announced. None if it cannot tell.
        """
        return None

    def poke(self, collection_id: str) -> None:  # noqa: B027
        """From any thread: the next sync reads this collection, whatever its token would say."""

    def earliest_finish(self, size: int) -> float:
        """When the daily budgets will have allowed a backlog of `size` bytes. Does no I/O."""
        return 0

    def download_forecast(self) -> str:
        """How long a first download takes, in whole sentences, where limits make that long."""
        return ""

    def upload_forecast(self, sizes: Iterable[int]) -> str:
        """The same for uploading items of these sizes. Does no I/O."""
        return ""

    # For mail

    def heads(self, collection: Collection, entries: list[Entry]) -> list[Head]:
        """For up to `fetch_size` entries, at a fraction of their cost. Any may be left out."""
        return []

    def describe(
        self, collection: Collection, entries: list[Entry], *, headers: bool
    ) -> list[Head]:
        """What it has under these ids now. Only those that it no longer has are left out.

        A header is empty if it was not asked for or cannot be had. The longest ids, and of those
        the last in order, are checked first: they should be the newest.
        """
        return []

    def resized(self, entries: list[Entry], vanished: dict[str, int]) -> dict[str, Head]:
        """Those that the server names as it did a `vanished` one, by that one's id.

        `vanished` has the size that each id was listed with.
        """
        return {}

    def identify(self, claims: list[Claim]) -> Iterator[dict[Claim, str | None]]:
        """The id of each, or None if it is not confirmed, a few at a time."""
        return iter(())


@runtime_checkable
class Writable(Protocol):
    """A source that takes changes. Its methods behave as those of Source do."""

    def push_size(self, change: Change) -> int:
        """How many changes of this kind one call of `push` should get: a second or two of work."""

    def check(self, collection: Collection, change: Change) -> None:
        """Raise ItemRejected if it is plain without the network that this cannot be sent."""

    def push(self, collection: Collection, changes: list[Change]) -> Generator[Receipt, None, None]:
        """One receipt per change, each as soon as it is known.

        Called from up to `concurrency` threads.
        The changes are of one kind, for different items, and have passed `check`. An item comes
        with its stored File. What a file does not carry stays as it is on the service, and nobody
        is invited or notified. A refusal for want of permission is an ItemRejected, so that
        downloads go on. After Transient the outcome counts as unknown: a Create comes back with
        `again`, and any other change may be repeated.

        If it raises ItemRejected, every change without a receipt is refused; if Transient or
        FileChanged, only the first, and the others are sent again.
        """

    def make_folders(
        self, paths: list[tuple[str, ...]]
    ) -> Generator[tuple[tuple[str, ...], ItemRejected | None], None, None]:
        """For mail. Or labels, where collections have `routes`.

        Each path comes back with its refusal. One that is there already is no error. The
        caller may close the generator early.
        """
        for path in paths:
            yield path, ItemRejected(msg("The service cannot make folders."))

    def set_notes(self, collection: Collection, notes: dict[str, str]) -> None:
        """Give a new calendar these of `Collection.notes`, as far as the service lets it."""
        return


class Watch(Protocol):
    """It has its own connection, which closing the source does not touch."""

    def __iter__(self) -> Iterator[None]:
        """Yields once it is listening, and then whenever something may have changed.

        It renews itself, and polls where the service cannot push. Raises SyncError if the
        connection is lost or silent for too long, and ends after `close`.
        """

    def close(self) -> None:
        """From any thread, without waiting."""


@runtime_checkable
class Watchable(Protocol):
    def watch(self) -> Watch:
        """Does no I/O until it is iterated."""

    def rest(self) -> None:
        """A sync has ended: drop all idle connections but one, which makes the next one quick."""

"""What only a service knows about its files. None of it uses the network."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from functools import cache

from msgspec import Struct

from desktopsync.core import registry
from desktopsync.core.chapters import Chapter
from desktopsync.core.merge import Merged, merge_text
from desktopsync.core.messages import msg
from desktopsync.core.model import Collection, Cursor, Entry, Exported, Fetched
from desktopsync.core.source import Sink, Source

LARGEST_RECORD = 50_000_000
"""Of an event or a contact, in bytes."""
Outline = list[tuple[str, ...]]
"""Each line of a table of contents, as the titles that lead to it."""


class Identity(Struct, frozen=True):
    """How a restore knows an event or a contact again, although a service rewrites its file.

    The `ascii` of `whole` and of `key` goes into ids that services keep, so it must not change.
    """

    whole: object
    """All that it says, which tells one version from another."""
    key: tuple[object, ...] = ()
    """What is equal if two files are the same item. Without it, `whole` has to be."""
    uid: str | None = None
    """An id that it keeps through edits."""
    create_id: str | None = None
    """That of the Create that made it, if the service keeps it."""
    skip: str = ""
    """Why it is restored only if it is asked for by name, as a label for the report."""


class Codec:
    """It does no I/O. As it is, it takes a file for lines of text."""

    has_tasks = True
    """Its calendars may hold tasks and journal entries."""
    keeps_cards = True
    """It stores a contact's card, with its UID, and not only the fields that it knows."""
    versions_content = False
    """An item's version comes of what its file says. It has `version_of`."""

    def version_of(self, content: bytes) -> str:
        """A file that has an item's version is taken for it, also under a new id."""
        return ""

    def merge(self, base: bytes, local: bytes, remote: bytes) -> bytes | None:
        """A file with both sides' changes. None if they overlap, or if one cannot be read.

        `base` and `local` may be as any program saves them.
        """
        return merge_text(base, local, remote)

    def merge_around(self, base: bytes, local: bytes, remote: bytes) -> Merged | None:
        """As `merge`, but past the overlaps. None if a file cannot be taken apart so."""
        return None

    def says_all(self, rewritten: bytes, sent: bytes) -> bool:
        """Whether the service's own form of a sent file has lost nothing. In doubt, False."""
        return False

    def is_same(self, one: bytes, other: bytes, guest: str) -> bool:
        """Whether writing one event or contact over the other would change nothing.

        The service may have added the address `guest` to the other as it took it in.
        """
        return one == other

    def covers(self, held: bytes, other: bytes) -> bool:
        """Whether the service's event or contact has all that it could take from the other."""
        return False

    def dropped(self, content: bytes) -> list[str]:
        """The properties of events or contacts that the service would not keep as they are meant.

        Raises ItemRejected if the file cannot be sent at all.
        """
        return []

    def identity(self, content: bytes) -> Identity | None:
        """Of an event or a contact. With None, `formats/identity.py` goes by the standard.

        Raises ItemRejected if the file cannot be read.
        """
        return None

    def may_render_better(self, page: bytes) -> bool:
        """Whether an earlier version may have left out of this page what a download now gives."""
        return False

    # For restoring mail

    def has_system_labels(self, identity: str) -> bool:
        """Whether a copy of that account has this service's labels, by whatever protocol."""
        return False

    def is_system_label(self, label: str) -> bool:
        """Whether the service itself gives it, as to what is in the inbox."""
        return False

    def is_reserved(self, name: str) -> bool:
        """Whether it refuses a new label of this name, which comes in lower case."""
        return False

    def delimiter(self, collections: Iterable[Collection]) -> str:
        """What parts the levels of a folder's name, and so cannot be in one."""
        return "/"

    # For restoring files

    def is_pointer(self, name: str, start: bytes) -> bool:
        """Whether a file with these first bytes only links to what could not be downloaded."""
        return False

    # For books

    def chapters(self, cursor: Cursor) -> list[Chapter]:
        """Of the book as it was last listed."""
        return []

    # For restoring pages

    def outline(self, cursor: Cursor) -> Outline:
        """Of the book as it was last listed."""
        return []

    def article_in(self, original: bytes) -> tuple[str, list[bytes]] | None:
        """The title of a stored source, and its Markdown: today's, then that of earlier versions.

        None if it cannot be read.
        """
        return None


class Importer(ABC):
    """Reads the service's export of its articles. It is made of the account's source."""

    @abstractmethod
    def exported(self, path: str) -> Iterator[Exported]:
        """In the same order every time. Raises BadInput if the file is no such export."""

    @abstractmethod
    def from_export(self, entry: Entry, raw: bytes, sink: Sink) -> Fetched | None:
        """As `fetch` would give it, if the export is known to have this very version."""


def dropped_text(names: list[str]) -> str:
    return msg(
        "The service cannot hold all of its {names}. The original file still has it.",
        names=", ".join(names),
    )


@cache
def codec_of(service: str) -> Codec:
    name = registry.service(service).codec
    return registry.load(registry.kind_of(service), name)() if name else Codec()


def importer_of(service: str, source: Source) -> Importer | None:
    name = registry.service(service).importer
    return registry.load(registry.kind_of(service), name)(source) if name else None

"""The values that the store takes and gives."""

import hashlib
import re
import time
from enum import Enum
from functools import lru_cache
from typing import Literal, NamedTuple

from msgspec import Struct, field

from desktopsync.core.messages import Wording
from desktopsync.core.model import Entry, File, Tags

ITEM_COLUMNS = (
    "collection, id, version, tags, revision, rank, base_version, base_tags,"
    " directory, name, digest, attempts, size, place, spot, base_spot, parked, stamp, edited,"
    " moved, relabel, lost_at, sent, held, approved, owner"
)
_QUOTED = re.compile(r'".*"')
NEW = 0
"""The collection of the files that the service does not have yet."""
IMPORTED = 1
"""That of imported mail, until it is paired. It is kept, and never sent."""
NO_VERSION = ""
"""As a file's base version: it is not known to be any of the service's, which is fetched next."""
WANTED = """
    FROM items INDEXED BY wanted
    WHERE version IS NOT NULL AND NOT parked AND (name IS NULL OR version != base_version)
        AND lost_at IS NULL AND held IS NOT version
"""


class Hold(Enum):
    """Which of the person's answers an item waits for."""

    EDITED = "edited"
    """Both sides have changed it. It is stored as the service's version, so a newer one ends it."""
    DELETED = "gone"
    """It was changed here, and deleted on the service."""
    FOUND = "found"
    """Its file was there when the state was lost, and nothing on the service matches it."""


_STORED_HOLDS = {hold.value: hold for hold in (Hold.DELETED, Hold.FOUND)}


class Item(Struct, frozen=True, gc=False):
    """A row of `items`, whose migration explains the fields."""

    collection: int
    id: str
    version: str | None
    tags: str | None
    revision: str
    rank: int
    base_version: str | None
    base_tags: str | None
    directory: str
    name: str | None
    digest: bytes
    attempts: int
    size: int
    place: str | None = None
    spot: str | None = None
    base_spot: str | None = None
    parked: int = 0
    stamp: str | None = None
    edited: bytes | None = None
    moved: int = 0
    relabel: str | None = None
    lost_at: float | None = None
    sent: str | None = None
    _held: str | None = None
    approved: int = 0
    owner: str | None = None

    @property
    def hold(self) -> Hold | None:
        if self._held is None:
            return None
        return Hold.EDITED if self._held == self.version else _STORED_HOLDS.get(self._held)

    @property
    def path(self) -> str:
        """Of its file, if it has one."""
        return f"{self.directory}/{self.name}"

    @property
    def shown(self) -> str:
        """The nearest thing to a path that it has."""
        if self.name:
            return self.path
        return (
            (self.directory if self.parked else None) or self.place or f"{self.directory}/{self.id}"
        )

    @classmethod
    def untracked(cls, directory: str, name: str, digest: bytes = b"", tags: str = "") -> "Item":
        """For a file that no item has."""
        return cls(0, "", None, None, "", 0, "", tags, directory, name, digest, 0, 0)

    def entry(self, file: File | None = None) -> Entry:
        tags = None if self.tags is None else split_tags(self.tags)
        return Entry(
            self.id, tags, self.version or "", int(self.revision or 0), self.rank, self.size, file
        )


class Remaining(Struct, frozen=True):
    """What is left to download."""

    items: int
    size: int
    unsized: int
    """How many of the items have no guess at their size."""

    def without(self, items: list[Item]) -> "Remaining":
        return Remaining(
            max(0, self.items - len(items)),
            max(0, self.size - sum(item.size for item in items)),
            max(0, self.unsized - sum(not item.size for item in items)),
        )


class ProblemRow(NamedTuple):
    """What could not be copied or sent."""

    collection: str
    item: str
    """Its path or id. Empty for a whole collection."""
    cause: Wording
    retry_at: float = 0
    sending: int = 0
    key: int = 0
    """With `id`, the item's row, if it has one."""
    id: str = ""
    content: str = ""
    """Changes when the item does, on either side."""
    harmless: bool = False
    """Probably, so it starts out dismissed."""

    @property
    def mark(self) -> str:
        """What a dismissal holds for: this cause, with the item as it is, wherever it is moved."""
        subject = (self.key, self.id, self.content) if self.id else (self.collection, self.item)
        # What a server says often has the time in it, or a number for the request.
        cause = _QUOTED.sub(
            lambda said: " ".join(filter(_has_no_digit, said[0].split())), self.cause
        )
        return hashlib.sha256(ascii((*subject, f"{cause}")).encode()).hexdigest()[:16]


def _has_no_digit(word: str) -> bool:
    return not any(map(str.isdigit, word))


class Notice(Struct, frozen=True):
    """A row of `notices`."""

    path: str
    kind: Literal["edited", "deleted"]
    winner: Literal["local", "remote"]
    kept: str = ""
    at: float = field(default_factory=time.time)


class Move(Struct, frozen=True, array_like=True, gc=False):
    """One rename, with the base that the item has once it is done."""

    collection: int
    id: str
    origin: str
    """From the account's folder, like `directory`."""
    directory: str
    name: str
    digest: bytes
    version: str | None = None
    """None: the file leaves the copy, for Removed/."""
    tags: str = ""
    revision: str = ""
    replaces: tuple[int, str] | None = None
    """The vanished item whose file this was."""
    size: int = 0
    precious: bool = False
    notice: "Notice | None" = None
    spot: str | None = None
    stamp: str | None = None
    edited: bytes | None = None
    moved: bool = False
    touched: bool = False
    """The file still has something to send."""

    @property
    def target(self) -> str:
        return f"{self.directory}/{self.name}"


@lru_cache(4096)
def join_tags(tags: Tags) -> str:
    return " ".join(sorted(tags))


@lru_cache(4096)
def split_tags(text: str) -> Tags:
    return frozenset(text.split())


def pad_revision(revision: int) -> str:
    return f"{revision:040d}" if revision else ""

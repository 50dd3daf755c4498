"""The lines of a copy's log of changes: what the service deleted, replaced, moved or relabelled."""

from datetime import UTC, datetime
from typing import Literal, get_args

from msgspec import Struct

ChangeKind = Literal["deleted", "replaced", "moved", "relabelled"]
"""A change is all the lines of such a kind that share an id."""
Mark = Literal["review", "dismissed", "undone", "purged"]
"""Of a whole change. It needs review from its "review" line until one of the others."""
Event = Literal["began", "complete", "arrived", "emptied", "renumbered"]
"""Part of no change's count.

began: nothing is known of the time before. complete: the first download has ended, and from now on
each new item has an "arrived" line. emptied: an item has left Trash or Spam for good; `change` is
the deletion that had put it there, and `kept` is where its bytes lie now. renumbered: it
has a new id, and is otherwise as it was.
"""
What = Literal["item", "attachment", "folder", "label", "calendar", "book"]
CONTAINERS = frozenset({"folder", "label", "calendar", "book"})

CHANGE_KINDS: frozenset[str] = frozenset(get_args(ChangeKind))
SETTLING: frozenset[str] = frozenset(get_args(Mark)) - {"review"}


class Filed(Struct, frozen=True, omit_defaults=True, gc=False):
    """An item as the service had it at one moment. A label has only a name, in `folder`."""

    path: str = ""
    """In the copy, from the account's folder."""
    collection: int = 0
    """Its key. With `id`, it names the item; a move can change both."""
    id: str = ""
    folder: tuple[str, ...] = ()
    """Outermost name first. For mail as the service spells it, otherwise as the copy does."""
    flags: tuple[str, ...] = ()
    """The tags that are no labels, such as \\\\Seen."""
    labels: tuple[str, ...] = ()
    """By name."""
    sha256: str = ""
    size: int = 0

    @property
    def directory(self) -> str:
        """Of an item: the one that stands for its folder."""
        return self.path.rsplit("/", 2 if self.path.startswith("Mail/") else 1)[0]


class Line(Struct, frozen=True, omit_defaults=True, gc=False):
    when: datetime
    """When the copy learnt of it."""
    kind: ChangeKind | Mark | Event
    change: str = ""
    """The id of its change, which is unique among all accounts."""
    what: What = "item"
    title: str = ""
    """A subject, or the name of a file, folder or label."""
    before: Filed | None = None
    after: Filed | None = None
    """None if it is gone. An item deleted by a move to Trash or Spam is there."""
    kept: str = ""
    """Where the old bytes lay then, if they left `before.path`. They may have been taken back or
    renamed since: `before.sha256` finds them."""
    sent: bool = False
    """This computer asked for it, by two-way sync or a restore."""
    routine: bool = False
    """It is no cause for review: it left Trash, or it lay in Removed/ before the log began."""
    reverses: str = ""
    """The change that had deleted or replaced what is now back."""

    @property
    def at(self) -> float:
        return self.when.timestamp()


class Review(Struct, frozen=True):
    """A change that needs review."""

    id: str
    kind: ChangeKind
    at: float
    """Of its first line."""
    count: int
    """Of its items."""


class Holdings(Struct, frozen=True):
    """What a source's copy holds."""

    only_copies: int = 0
    """Items that exist nowhere else: those in Removed/, kept mail and imports."""
    size: int = 0
    """Of all its files, in bytes."""
    oldest_at: float | None = None
    """The date of its oldest item."""


def moment(at: float) -> datetime:
    return datetime.fromtimestamp(at, UTC)

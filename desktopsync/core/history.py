"""The copy's past, as clients see it. Times are seconds since the epoch."""

from msgspec import Struct

from desktopsync.core.change_log import ChangeKind
from desktopsync.core.messages import Wording


class LoggedChange(Struct, frozen=True, kw_only=True):
    """Lines of the log that are of one kind, account and service, and close in time."""

    id: str
    at: float
    account: str = ""
    service: str = ""
    kind: ChangeKind
    count: int
    """Its items; or if it has none, its folders, labels, calendars or books."""
    needs_review: bool = False
    message: Wording = ""
    """As in "1,761 messages were deleted from Work at 14:02."."""
    summary: Wording = ""
    """The same without the account and the time."""
    sent: bool = False
    """This computer made it."""
    dismissed: bool = False
    undone: bool = False
    purged: bool = False
    only_copies: int = 0
    """The files that it keeps, which a purge erases."""
    size: int = 0
    """Of those files."""

    @property
    def can_undo(self) -> bool:
        return not self.purged


class ChangedItem(Struct, frozen=True, kw_only=True):
    key: int
    """What `undo` takes as one of `items`: where its line starts in the log."""
    at: float
    what: str
    """One of item, attachment, folder, label, calendar and book."""
    title: str
    place: str
    """The folder that it was in, or the labels that it had."""
    detail: Wording = ""
    """What became of its place, labels and flags."""
    size: int = 0
    path: str = ""
    """The whole path that it had, which `versions` takes."""
    file: str = ""
    """The whole path of the old bytes, if the change kept any and they are still there."""


class ItemVersion(Struct, frozen=True, kw_only=True):
    """Of a file, event, contact or page."""

    at: float
    """When it was written, as far as is known."""
    until: float | None = None
    """When it was replaced or deleted."""
    size: int = 0
    file: str = ""
    """The whole path of its bytes, which `put_back` makes current. Empty once they are purged."""
    current: bool = False
    change: str = ""
    """The id of the change that ended it."""


class Purged(Struct, frozen=True):
    files: int = 0
    size: int = 0

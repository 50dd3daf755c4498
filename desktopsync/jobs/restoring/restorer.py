"""What a restore must know about one kind of item. Each kind is a subclass."""

import os
import stat
from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar

from msgspec import Struct

from desktopsync.core.change import Create, Relocate, Update
from desktopsync.core.change_log import Filed
from desktopsync.core.codec import codec_of
from desktopsync.core.messages import msg
from desktopsync.core.model import Retag
from desktopsync.core.source import Source, Writable
from desktopsync.jobs.restoring.origin import Origin
from desktopsync.state.job_progress import JobProgress
from desktopsync.state.restore_past import Wanted
from desktopsync.state.restore_plan import Fingerprint, RestoreItem, RestorePlan, Uploaded
from desktopsync.state.rows import Item
from desktopsync.sync.catalog import Catalog
from desktopsync.sync.layouts.body import LocalBody, changed, unreadable
from desktopsync.sync.layouts.copy import Copy
from desktopsync.sync.push.batches import Pusher

T = TypeVar("T")

THERE = "already there"
TWICE = "skipped as duplicates"
REFUSED = "refused"
RENAMED = "renamed"
CHANGED = "changed by the server"
LEFT_OUT = "left out"
SUFFIX = " (restored)"

UNREAD = ""
"""There is a hint under this key if one of the account's own files could not be read."""


class Skipped(Exception):
    """With a `detail` the file is named in the report, and otherwise only counted."""

    def __init__(self, label: str, detail: str = "") -> None:
        self.label = label
        self.detail = detail


class FolderUnconfirmed(Exception):
    """A file has to wait, since an earlier request for its folder may yet arrive."""

    def __init__(self, until: float, cause: str) -> None:
        self.until = until
        self.cause = cause


class Correction(Struct, frozen=True):
    """A change to an item that the account has."""

    label: str
    """What it is counted as."""
    change: Retag | Update | Relocate


class RestoreContext(Struct, frozen=True):
    """All that one slice of a restore works with."""

    copy: Copy
    source: Source
    progress: JobProgress
    plan: RestorePlan
    origin: Origin
    notes: Path
    """The directory for connectors' notes."""
    dry_run: bool
    pusher: Pusher


class Restorer(ABC):
    pairs_across_folders = True
    """The same content elsewhere in the account stands for an item."""
    checked_by_sync = False
    """The service's answer to a correction does not show the item, so a sync has to."""
    uploads_at_once = 1000
    """So many are addressed together, and then sent side by side."""

    def __init__(self, restore: RestoreContext) -> None:
        assert isinstance(restore.source, Writable)
        self.restore = restore
        self.writable = restore.source
        self._copy = restore.copy
        self._plan = restore.plan
        self._origin = restore.origin
        self._codec = codec_of(restore.copy.workspace.service)
        self._note = restore.progress.note
        self.list_collections()

    def hints(self) -> Iterator[tuple[str, list[str]]]:
        """What the copy's own file of labels or names says."""
        return iter(())

    @abstractmethod
    def held(self, item: Item) -> Fingerprint | None:
        """Of one of the account's items. Raises as `fingerprint` does."""

    @abstractmethod
    def fingerprint(self, wanted: Wanted) -> Fingerprint:
        """Of a file that no id has matched. Raises Skipped, ItemRejected or OSError."""

    @abstractmethod
    def address(self, item: RestoreItem) -> tuple[int, Create]:
        """Its collection and its change, once its folders are made. Raises ItemRejected."""

    def corrections(self, wanted: Wanted, held: Item) -> list[Correction]:
        """What makes the account's item as wanted, in order, and at most one of each label.

        It is asked again before each is sent, with the item as it is by then. Raises as `address`.
        """
        return []

    def may_be_empty(self, wanted: Wanted) -> bool:
        return False

    def unconfirmed(self, items: list[Item]) -> list[Item]:
        """Those whose ids may stand for other items by now. Nothing is written to them."""
        return []

    def take_back(self, uploaded: list[Uploaded]) -> None:  # noqa: B027
        """Spares the next sync their download."""

    def old_bytes(self, before: Filed) -> bytes | None:
        """Of a version that is in no file of the copy."""
        return None

    def is_rewritten(self, sent: str, held: str) -> bool:
        """Whether the second of these files of the copy is the service's own form of the first."""
        return False

    def is_damaged(self, item: Item, wanted: Wanted) -> bool:
        """Whether the account's item only looks like this file, as after a failed upload."""
        return False

    def after_pairing(self) -> None:  # noqa: B027
        """It is known by now what is to be sent. It may add what has no file in the copy."""

    def due_uploads(self, now: float) -> list[RestoreItem]:
        """The next ones, of which none has to wait for another."""
        return self._plan.due(now, self.uploads_at_once, paired=False)

    def prepare(self, items: list[RestoreItem]) -> None:  # noqa: B027
        """Before they are addressed."""

    def make_directory(self, path: str) -> None:  # noqa: B027
        """So that an empty one is restored too."""

    def file(self, wanted: Wanted) -> str:
        """The whole path of its bytes."""
        return self._origin.whole(wanted.file or wanted.path)

    def body(self, wanted: Wanted, id: str = "none") -> LocalBody:
        whole = self.file(wanted)
        try:
            found = os.lstat(whole)
        except FileNotFoundError:
            raise changed() from None
        except OSError:
            raise unreadable() from None
        if not stat.S_ISREG(found.st_mode):
            raise unreadable()
        return LocalBody(whole, found, self.restore.notes / id, self._copy.context.should_yield)

    def list_collections(self) -> None:
        Catalog(self._copy, self.restore.source)

    def _lines(self, path: str, kind: type[T]) -> Iterator[T]:
        for line in self._origin.lines(path, kind):
            if isinstance(line, int):
                self._note(
                    LEFT_OUT, path, msg("Line {line} cannot be read, so it is not used.", line=line)
                )
            else:
                yield line

"""What every layout works with while a slice has a source's copy open."""

import os
from collections.abc import Iterator
from contextlib import suppress

from msgspec.structs import replace

from desktopsync.core import registry
from desktopsync.core.errors import ItemRejected, Transient
from desktopsync.core.model import Collection
from desktopsync.core.registry import Content
from desktopsync.mirror import maildir
from desktopsync.mirror.disk import stamp_of
from desktopsync.mirror.folder import REMOVED, AccountFolder
from desktopsync.mirror.staging import Staging
from desktopsync.state.rows import Item, Move
from desktopsync.state.store import Store
from desktopsync.sync.changes.recorder import Recorder
from desktopsync.sync.context import SyncContext, retry_delay_s
from desktopsync.sync.layouts.executor import Executor
from desktopsync.sync.layouts.paths import Paths
from desktopsync.sync.layouts.record_file import RecordFile, title_of_file

SCANNED = "scanned"
_LATEST_TIME = 2**32 - 1


class Workspace:
    """Paths start at the account's folder."""

    def __init__(
        self, folder: AccountFolder, service: str, store: Store, context: SyncContext
    ) -> None:
        self.folder = folder
        self.store = store
        self.context = context
        self.service = service
        self.name = f"{folder.identity}/{service}"
        self.spec = registry.services()[service]
        self.content = self.spec.content
        self.top = self.spec.content.value
        self.read_only = store.path.parent != folder.private
        """The state is a scratch copy, since nothing can be written to the account's folder."""
        self.root = str(folder.root)
        self.disk = folder.disk
        self.staging = Staging(folder, service, store.path.parent)
        self.record_file = RecordFile(
            folder, service, store, self.staging, read_only=self.read_only
        )
        parts = maildir.PARTS if self.content is Content.MAIL else ()
        self.changes = Recorder(folder, service, store, context.clock, self.title)
        self.paths = Paths(folder.root, self.content)
        self.at = self.paths.at
        self.executor = Executor(
            folder, store, parts, self.changes.note_moves, self.write_records, self.at
        )
        self.collections: dict[int, Collection] = {}
        self.selected: list[int] = []
        self.sending = context.sending
        self.choice = context.choice
        self.rescan_at: float | None = None
        """When, by the disk's clock, another scan is worth making."""
        self.has_new_commits = False
        """Tidying up has merged some from a book's remote, so the pass is not over."""

    def write_records(self) -> None:
        """Bring the files in Records/ up to date with the state."""
        self.changes.log.write()
        self.record_file.write()

    def is_unscanned(self) -> bool:
        """Whether the state is new, and may know less than the files."""
        return not self.store.facts.get(SCANNED, bool)

    def request_rescan(self, when: float = 0) -> None:
        """Something on the disk is not as the local view has it, or not at rest before `when`."""
        self.rescan_at = when if self.rescan_at is None else min(when, self.rescan_at)

    def title(self, path: str) -> str:
        return title_of_file(self.content, self.at(path))

    def postpone(self, item: Item, error: ItemRejected | Transient) -> None:
        settings = self.context.settings
        retry = settings.retry
        attempts = item.attempts + 1
        if isinstance(error, ItemRejected):
            attempts = max(attempts, retry.request_tries)
            delay_s = retry.problem_delay_s
            if error.soon:
                growth = 4.0 ** min(attempts - retry.request_tries, 30)
                delay_s = min(delay_s, retry.first_delay_s * growth)
        elif attempts < retry.request_tries:
            delay_s = retry_delay_s(attempts, retry)
        else:
            doubled_s = settings.sync.interval_s * 2.0 ** min(attempts - retry.request_tries, 60)
            delay_s = min(retry.problem_delay_s, doubled_s)
        self.store.postpone(item, attempts, self.context.clock.now() + delay_s, str(error))

    def retirement(self, item: Item) -> Move:
        """It has a stamp if nobody has written to the file, so that its digest should hold."""
        origin = item.path
        size = 0
        stamp = None
        with suppress(OSError):
            size = (stat := os.lstat(self.at(origin))).st_size
            stamp = item.stamp if (item.stamp, item.edited) == (stamp_of(stat), None) else None
        removed = f"{REMOVED}/{item.directory}"
        name = item.name or ""
        move = Move(item.collection, item.id, origin, removed, name, item.digest)
        return replace(move, tags=item.base_tags or "", size=size, stamp=stamp)

    def set_time(self, path: str, when: float) -> int:
        seconds = min(max(0, int(when)), _LATEST_TIME)
        with suppress(FileNotFoundError):  # the rename will find that out
            os.utime(self.at(path), (seconds, seconds))
        return seconds

    def file_time(self, path: str) -> int:
        with suppress(OSError):  # the rename will find that out
            return min(max(0, int(os.stat(self.at(path)).st_mtime)), _LATEST_TIME)
        return 0

    def replace_derived(self, path: str, lines: Iterator[bytes]) -> None:
        self.staging.write_file(self.at(path), lines)
        self.store.set_stale(False)

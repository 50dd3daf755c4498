"""Looks into new files of events or contacts before they are sent.

A file of several gives way to a file for each one that the account lacks. So nothing is doubled,
and an odd record is a problem by itself.
"""

import hashlib
import os
import time
from contextlib import suppress
from itertools import chain

from desktopsync.core.codec import codec_of, dropped_text
from desktopsync.core.errors import ItemRejected
from desktopsync.core.messages import pack
from desktopsync.core.registry import Content
from desktopsync.formats import records
from desktopsync.mirror.names import marked_name
from desktopsync.state.rows import NEW, Item
from desktopsync.sync.layouts.body import quiet_at
from desktopsync.sync.layouts.files.clearing import PathClearer
from desktopsync.sync.layouts.files.contents import content_at, synced_items
from desktopsync.sync.layouts.files.dropped import DROPPED, recently_dropped
from desktopsync.sync.layouts.files.folders import FolderMap
from desktopsync.sync.layouts.files.matching import RecordIndex
from desktopsync.sync.layouts.workspace import Workspace

_PASSED = "screened files"
_MOST_RECORDS, _LARGEST_FILE = 50_000, 100_000_000


class Screening:
    """For one round."""

    def __init__(self, workspace: Workspace, folders: FolderMap, clearer: PathClearer) -> None:
        self._workspace = workspace
        self._folders = folders
        self._clearer = clearer
        self._codec = codec_of(workspace.service)
        self._indexes: dict[str, RecordIndex] = {}
        self._passed: set[str] = workspace.store.facts.get(_PASSED, set[str]) or set()
        self._dropped = dict(recently_dropped(workspace))

    def has_passed(self, item: Item) -> bool:
        return bool(item.sent) or _mark(item) in self._passed

    def run(self) -> None:
        workspace = self._workspace
        store = workspace.store
        now = workspace.context.clock.now()
        due = chain.from_iterable(store.outgoing.touched(10_000, now))
        new = [item for item in due if item.collection == NEW and not self.has_passed(item)]
        if not new or any(store.wanted(workspace.selected, now, 1)):
            return
        for item in new:
            workspace.context.check_halt()
            if self._is_ready(item):
                self._screen(item)
        with store.transaction():
            left = {item.id for item in store.outgoing.newcomers()}
            store.facts.put(_PASSED, {mark for mark in self._passed if mark.split()[0] in left})
            store.facts.put(DROPPED, self._dropped)

    def _is_ready(self, item: Item) -> bool:
        workspace = self._workspace
        home = self._folders.homes().get(item.directory)
        if item.hold or (self._is_suspect(item) and _mark(item, "suspect") in self._passed):
            return False
        with suppress(OSError):
            stat = os.lstat(f"{workspace.root}/{item.path}")
            is_quiet = quiet_at(stat, workspace.context.settings.sync.settle_s) <= time.time()
            return bool(home and home.selected and is_quiet)
        return False

    def _is_suspect(self, item: Item) -> bool:
        """It seems to come from a backup, so what the account lacks of it waits for a yes."""
        return not item.approved and bool(self._workspace.store.outgoing.suspects.reason(item))

    def _screen(self, item: Item) -> None:
        data = content_at(self._workspace.root, item.path, _LARGEST_FILE)
        if data and hashlib.sha256(data).digest() != item.digest:
            self._workspace.request_rescan()
            return
        is_events = self._workspace.content is Content.EVENTS
        found = list(records.events_in(data) if is_events else records.contacts_in(data))
        if not 0 < len(found) <= _MOST_RECORDS:  # the service's refusal says why
            self._passed.add(_mark(item))
            return
        index = self._index(item.directory)
        fresh: dict[bytes, records.Record] = {}
        for record in found:
            self._workspace.context.check_halt()
            if record.is_cancelled and len(found) > 1:
                continue
            its_gist = records.gist(record.content)
            if index.holder(record.content, its_gist) in (None, item.path):
                fresh.setdefault(its_gist, record)
        names = {_name(record, key, is_events): record for key, record in fresh.items()}
        paths = (f"{item.directory}/{name}" for name in names)
        is_news = any(p == item.path or not self._workspace.executor.exists(p) for p in paths)
        if is_news and self._is_suspect(item):
            self._passed.add(_mark(item, "suspect"))
            return
        is_part = len(found) == 1 and item.name in names  # of a file that was looked into
        as_it_is = len(fresh) == len(found) == 1 and (
            is_part
            or self._would_drop(data) is not None
            or self._would_drop(found[0].content) is None
        )
        losses = (self._would_drop(record.content) or () for record in fresh.values())
        if not is_part and (dropped := sorted(set(chain.from_iterable(losses)))):
            self._dropped[item.path] = time.time(), pack(dropped_text(dropped))
        if as_it_is:
            self._passed.add(_mark(item))
            index.add(next(iter(fresh)), item.path)
        else:
            self._split(item, names)

    def _would_drop(self, content: bytes) -> list[str] | None:
        """None if it cannot be sent at all."""
        self._workspace.context.check_halt()
        with suppress(ItemRejected):
            return self._codec.dropped(content)
        return None

    def _index(self, directory: str) -> RecordIndex:
        """A copy of an event in another calendar is meant."""
        if directory not in self._indexes:
            held = (i for i in synced_items(self._workspace) if i.version is not None)
            paths = (item.path for item in held if item.directory == directory)
            self._indexes[directory] = RecordIndex(self._workspace)
            self._indexes[directory].read(self._workspace, paths, by_meaning=True)
        return self._indexes[directory]

    def _split(self, item: Item, parts: dict[str, records.Record]) -> None:
        """The names follow from the contents, so doing it again after a crash adds nothing."""
        workspace = self._workspace
        directory = f"{workspace.root}/{item.directory}"
        staged = {}
        for name, record in parts.items():
            if name == item.name:
                name = marked_name(name, "", folder=False)
            if not os.path.lexists(f"{directory}/{name}"):
                staged[workspace.staging.stage([record.content]).path] = f"{directory}/{name}"
        workspace.disk.flush(list(staged))
        settled_at = time.time() - workspace.context.settings.sync.settle_s
        for origin, target in staged.items():
            os.utime(origin, (settled_at, settled_at))
            workspace.disk.rename(origin, target)
        workspace.disk.flush([directory])
        self._clearer.withdraw([item])
        workspace.request_rescan()


def _name(record: records.Record, its_gist: bytes, is_event: bool) -> str:
    """One that starts with a sign could pass for an editor's temporary file."""
    title = record.title.lstrip(".~#") + (".ics" if is_event else ".vcf")
    return marked_name(title, its_gist.hex(), folder=False)


def _mark(item: Item, how: str = "") -> str:
    return f"{item.id} {(item.digest or b'').hex()[:16]} {how}"

"""Notices that a server has given its ids to other mail, as it does once restored from a backup.

Such a server counts on from an earlier number, or from the start. So if the newest messages are
still the same ones, the older ones are too.
"""

import os
from contextlib import suppress

from desktopsync.core import tracing
from desktopsync.core.errors import ItemRejected
from desktopsync.core.fingerprint import print_of, stands_for
from desktopsync.core.model import Fetched, Head
from desktopsync.core.source import Source
from desktopsync.formats.mail.saved_mail import header_of, message_id
from desktopsync.formats.mail.titles import mail_title, read_header
from desktopsync.mirror import maildir
from desktopsync.state.rows import Item
from desktopsync.sync.layouts.samples import samples
from desktopsync.sync.layouts.workspace import Workspace

_SAMPLE = 50
_TOUCHED_SAMPLE = 20
_BATCH = 500
_MOST_DOWNLOADED = 5


class ReusedIds:
    def __init__(
        self, workspace: Workspace, source: Source, confirmed: set[tuple[int, str]]
    ) -> None:
        """`confirmed` gathers the items that the server has been asked about."""
        self._confirmed = confirmed
        self._workspace = workspace
        self._source = source
        self._doubts = workspace.store.doubts
        self.found = False
        """Some were. Their folders need listing afresh."""

    def check(self, keys: list[int]) -> None:
        """The folders that are in doubt, and kept mail that seems to be back. It may yield."""
        workspace = self._workspace
        doubted = self._doubts.among(keys)
        if doubted:  # until a listing ends, the newest items may be ones that the server lacks
            positions = workspace.store.remote.positions()
            doubted = {
                key for key in doubted if positions[key].cursor and not positions[key].paging
            }
        for key in keys:
            try:
                if workspace.collections[key].keeps_absent:
                    for items in self._doubts.returned(key, _BATCH):
                        self._disown_others(items)
                if key in doubted:
                    self._check_from_newest(key)
            except ItemRejected as error:
                workspace.store.remote.refuse(key, str(error))

    def confirm_touched(self, keys: set[int]) -> set[int]:
        """The folders in which local changes would reach the messages that they are meant for."""
        workspace = self._workspace
        sure = keys - self._doubts.among(keys)
        with tracing.thread_pool(self._source.concurrency, "list") as pool:
            asked = [
                (key, items, pool.submit(find_reused, workspace, self._source, items))
                for key in sure
                if (items := self._unconfirmed_touched(key))
            ]
        for key, items, answer in asked:
            try:
                if self._disown(items, answer.result()):
                    self._doubts.doubt(key)
                    sure.remove(key)
            except ItemRejected as error:
                workspace.store.remote.refuse(key, str(error))
                sure.remove(key)
        return sure

    def _unconfirmed_touched(self, key: int) -> list[Item]:
        touched = self._doubts.newest_touched(key, _TOUCHED_SAMPLE)
        return [item for item in touched if (key, item.id) not in self._confirmed]

    def _check_from_newest(self, key: int) -> None:
        size = _SAMPLE
        while (items := self._doubts.newest(key, size)) and self._disown_others(items):
            self._doubts.narrow(key, items[-1].id)
            self._workspace.context.check_halt()
            if self._workspace.context.should_yield():
                return
            size = _BATCH
        self._doubts.narrow(key, None)

    def _disown_others(self, items: list[Item]) -> bool:
        return self._disown(items, find_reused(self._workspace, self._source, items))

    def _disown(self, items: list[Item], others: list[Item]) -> bool:
        store = self._workspace.store
        self._confirmed.update((item.collection, item.id) for item in items)
        if others:
            key = others[0].collection
            with store.transaction():
                unsure = [item for item in store.outgoing.lost() if item.collection == key]
                self._doubts.disown({*others, *(i for i in unsure if i.version is not None)})
                store.remote.rewind([key])
            self.found = True
        return bool(others)


def find_reused(workspace: Workspace, source: Source, items: list[Item]) -> list[Item]:
    """Of items in one folder, those that the server has another message for."""
    collection = workspace.collections[items[0].collection]
    stored = {item.id: item for item in items if item.name}
    entries = [item.entry() for item in stored.values()]
    heads = source.describe(collection, entries, headers=True) if entries else []
    others = [stored[head.id] for head in heads if _is_another(workspace, stored[head.id], head)]
    # Of a file that was deleted, only its digest is left to compare.
    deleted = [item for item in items if not item.name and item.lost_at][:_MOST_DOWNLOADED]
    with samples(workspace, source, deleted) as found:
        others += [i for i, o in found if isinstance(o, Fetched) and o.body.digest != i.digest]
    return others


def _is_another(workspace: Workspace, item: Item, head: Head) -> bool:
    """Some servers guess at sizes, and some write the header anew whenever they send it."""
    path = f"{workspace.root}/{item.path}"
    size = None
    with suppress(OSError):
        size = os.path.getsize(path)
    ours = read_header(path)
    theirs = header_of(head.header)
    if not ours:  # it has just been renamed, and the next scan finds it
        return False
    same_size = head.size in (size, item.size)
    if not theirs:
        return not same_size
    if not (same_header := ours == theirs):
        own, stored = print_of([ours]), print_of([theirs])
        same_header = stands_for(stored, own)
        if not same_header and _identity(ours) != _identity(theirs):
            return True
        # A server that keeps flags in the header has given this size to this message since.
        same_header |= stored.fields == own.fields and head.size == item.size != size
    named = maildir.parse(item.name or "")
    alike = same_header, same_size, named and named.arrived_at == head.arrived_at
    return sum(map(bool, alike)) < (1 if message_id(ours) else 2)


def _identity(header: bytes) -> tuple[str, str]:
    return message_id(header), mail_title(header)

"""Knows a moved message by its header, so that a renamed folder is not downloaded again.

It only saves time: whatever it misses is fetched, and then paired by its whole content.
"""

import hashlib
import os
from collections.abc import Callable, Iterator

from desktopsync.core.errors import ItemRejected, Transient, Unreachable
from desktopsync.core.model import Collection, Head
from desktopsync.core.source import Source
from desktopsync.core.tasks import Phase
from desktopsync.formats.mail.saved_mail import LONGEST_HEADER, message_id
from desktopsync.mirror import maildir
from desktopsync.state.rows import Item
from desktopsync.sync.context import SyncContext
from desktopsync.sync.layouts.workspace import Workspace


def recognise(
    source: Source,
    workspace: Workspace,
    keys: list[int],
    inherit: Callable[[list[tuple[Item, Item, float]]], int],
) -> None:
    store = workspace.store
    context = workspace.context
    now = workspace.context.clock.now()
    if not (source.renumbers and (vanished := store.count_vanished())):
        return
    wanted = store.remaining(keys, now).items
    # Reading a million headers to spare one download would not pay.
    if not 0 < wanted <= 10 * vanished + 100:
        return
    store.local.keep_prints(_local_prints(workspace, context))
    for items in store.wanted(keys, now, source.fetch_size):
        context.check_halt()
        collection = workspace.collections[items[0].collection]
        by_id = {i.id: i for i in items}
        pairs = []
        for head in heads_of(source, collection, items):
            mark = head_print(head)
            if mark and (found := store.local.take_print(mark)) and (twin := store.item(*found)):
                pairs.append((by_id[head.id], twin, head.arrived_at))
        context.report(Phase.PROCESSING, done=inherit(pairs))


def heads_of(source: Source, collection: Collection, items: list[Item]) -> list[Head]:
    try:
        return source.heads(collection, [item.entry() for item in items])
    except Unreachable:
        raise
    except (Transient, ItemRejected):
        return []  # the download finds out which message is to blame


def _local_prints(workspace: Workspace, context: SyncContext) -> Iterator[tuple[bytes, int, str]]:
    for collection, id, directory, name in workspace.store.absent_names():
        context.check_halt()
        if mark := print_of(workspace, f"{directory}/{name}"):
            yield mark, collection, id


def print_of(workspace: Workspace, path: str) -> bytes | None:
    try:
        with open(f"{workspace.root}/{path}", "rb") as file:
            start = file.read(LONGEST_HEADER)
            size = os.fstat(file.fileno()).st_size
    except FileNotFoundError:
        return None
    parsed = maildir.parse("/".join(path.split("/")[-2:]))
    header = b"".join(start.partition(b"\r\n\r\n")[:2])
    return _print(header, size, parsed.arrived_at) if parsed else None


def head_print(head: Head) -> bytes | None:
    return _print(head.header, head.size, int(head.arrived_at))


def _print(header: bytes, size: int, arrived_at: int) -> bytes | None:
    """None without a Message-ID: then two messages could differ in their text alone."""
    if not message_id(header):
        return None
    return hashlib.sha256(b"%d %d %b" % (size, arrived_at, header)).digest()

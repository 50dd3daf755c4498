"""Knows a moved message by its header, so that a renamed folder is not downloaded again.

It only saves time: whatever it misses is fetched, and then paired by its whole content.
"""

import hashlib
import os
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from itertools import islice

from desktopsync.core import tracing
from desktopsync.core.errors import ItemRejected, Transient, Unavailable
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
    batches = store.wanted(keys, now, source.fetch_size)
    with tracing.thread_pool(source.concurrency, "list") as pool:

        def ask(items: list[Item]) -> tuple[list[Item], Future[list[Head]]]:
            collection = workspace.collections[items[0].collection]
            return items, pool.submit(heads_of, source, collection, items)

        asked = deque(map(ask, islice(batches, 2 * source.concurrency)))
        store.local.keep_prints(_local_prints(workspace, context))
        pairs: list[tuple[Item, Item, float]] = []
        while asked:
            context.check_halt()
            items, heads = asked.popleft()
            asked.extend(map(ask, islice(batches, 1)))
            by_id = {item.id: item for item in items}
            answers = heads.result()
            with store.transaction():  # or each print that is taken would be one of its own
                for head in answers:
                    found = (mark := head_print(head)) and store.local.take_print(mark)
                    if found and (twin := store.item(*found)):
                        pairs.append((by_id[head.id], twin, head.arrived_at))
            if not asked or len(pairs) >= context.settings.sync.batch_size:
                context.report(Phase.PROCESSING, done=inherit(pairs))
                pairs = []


def heads_of(source: Source, collection: Collection, items: list[Item]) -> list[Head]:
    try:
        return source.heads(collection, [item.entry() for item in items])
    except Unavailable:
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

"""Keeps the file of a message whose size, and with it its id, has changed on the server."""

import os
from collections.abc import Callable
from contextlib import suppress

from desktopsync.core.errors import Transient, Unavailable
from desktopsync.core.fingerprint import print_of
from desktopsync.core.model import Head
from desktopsync.core.source import Source
from desktopsync.core.tasks import Phase
from desktopsync.formats.mail.titles import read_header
from desktopsync.mirror import maildir
from desktopsync.state.rows import Item
from desktopsync.sync.layouts.workspace import Workspace


def follow_resized(
    source: Source,
    workspace: Workspace,
    keys: list[int],
    inherit: Callable[[list[tuple[Item, Item, float]]], int],
) -> None:
    store = workspace.store
    context = workspace.context
    for key in keys if source.resizes else ():
        if not (vanished := store.vanished_sizes(key)):
            continue
        for items in store.wanted([key], context.clock.now(), source.fetch_size):
            context.check_halt()
            by_id = {item.id: item for item in items}
            try:
                heads = source.resized([item.entry() for item in items], vanished)
            except Unavailable:
                raise
            except Transient:
                continue  # the download finds out which message is to blame
            pairs = []
            for former, head in heads.items():
                twin = store.item(key, former)
                named = maildir.parse(twin.name or "") if twin else None
                if twin and named and _agree(head, f"{workspace.root}/{twin.path}"):
                    pairs.append((by_id[head.id], twin, float(named.arrived_at)))
            context.report(Phase.PROCESSING, done=inherit(pairs))


def _agree(head: Head, path: str) -> bool:
    """Some servers give a deleted message's name to another."""
    if not (head.header and (header := read_header(path))):
        return False
    theirs, ours = print_of([head.header]), print_of([header])
    if (theirs.message_id, theirs.fields) != (ours.message_id, ours.fields):
        return False
    return bool(ours.message_id) or _is_as_long(head, path, header)


def _is_as_long(head: Head, path: str, header: bytes) -> bool:
    """Compares the texts. A server may count a line's end as one byte."""
    with suppress(OSError), open(path, "rb") as file:
        lines = sum(1 for _ in file) + head.header.count(b"\n")
        text_size = os.fstat(file.fileno()).st_size - len(header)
        return abs(head.size - len(head.header) - text_size) <= lines
    return False

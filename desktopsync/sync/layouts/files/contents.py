"""The copy's files as bytes. It loads no parser, since every sync needs it."""

import os
from collections.abc import Iterator
from contextlib import suppress

from desktopsync.core.codec import LARGEST_RECORD
from desktopsync.core.registry import Content
from desktopsync.state.rows import NEW, Item
from desktopsync.sync.layouts.workspace import Workspace

RECORDS = Content.EVENTS, Content.CONTACTS


def content_at(root: str, path: str, largest: int = LARGEST_RECORD) -> bytes:
    """Empty if it cannot be read, or is too large."""
    with suppress(OSError), open(f"{root}/{path}", "rb") as file:
        return file.read() if os.fstat(file.fileno()).st_size <= largest else b""
    return b""


def synced_items(workspace: Workspace) -> Iterator[Item]:
    """Those that have a file."""
    last = NEW, ""
    while items := workspace.store.items_after(last, 2000):
        yield from (item for item in items if item.name and item.collection != NEW)
        last = items[-1].collection, items[-1].id

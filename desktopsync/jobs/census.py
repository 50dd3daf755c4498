"""Counts what an archive holds by its files, since it never syncs and may have no state."""

import os
from contextlib import suppress
from pathlib import Path

from desktopsync.core.change_log import Holdings
from desktopsync.core.registry import Content
from desktopsync.jobs.restoring.origin import Origin
from desktopsync.mirror.folder import REMOVED


def count_items(root: Path, content: Content) -> int:
    """Without those in Removed/."""
    return sum(1 for _ in Origin(str(root), root).files(content.value))


def census(root: Path, content: Content) -> tuple[int, Holdings]:
    """Its items, and its holdings, in which every item is an only copy."""
    items = files = size = 0
    oldest_at: float | None = None
    for top in content.value, f"{REMOVED}/{content.value}":
        for path in Origin(str(root), root).files(top):
            with suppress(OSError):
                stat = os.lstat(f"{root}/{path}")
                items += top == content.value
                files += 1
                size += stat.st_size
                oldest_at = min(oldest_at or stat.st_mtime, stat.st_mtime)
    return items, Holdings(files, size, oldest_at)

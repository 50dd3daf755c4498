"""The index follows our commits, except where it holds something of the person's own."""

import os
from bisect import bisect_left
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

from desktopsync.core.errors import SyncError
from desktopsync.core.messages import msg
from desktopsync.mirror.git.store import GitDirectory

if TYPE_CHECKING:
    from pygit2 import DiffDelta, Index


def updated_index(store: GitDirectory, changes: "Sequence[DiffDelta]") -> str:
    """A staged copy of the index with the changes made. The caller holds index.lock."""
    import pygit2

    current = store.git / "index"
    before = current.stat() if current.exists() else None
    path = store.stage([current.read_bytes()] if before else [])
    if not before:
        os.unlink(path)
    try:
        index = pygit2.Index(path)
    except (pygit2.GitError, OSError) as error:
        raise SyncError(
            msg("The Git index in {root} is split, sparse or damaged.", root=store.root),
            remedy=msg(
                "Run `git update-index --no-split-index` or `git sparse-checkout disable` there. "
                "If it is damaged, delete .git/index and run `git reset`."
            ),
        ) from error
    unmerged = {side.path for sides in index.conflicts or () for side in sides if side}
    arriving = []
    for change in changes:
        old, new = change.old_file, change.new_file
        if old.path in unmerged:
            continue
        if old.path in index:
            entry = index[old.path]
            if (entry.id, entry.mode) != (old.id, old.mode):
                continue
            index.remove(old.path)
        elif old.mode:
            continue
        if new.mode:
            arriving.append(new)
    for new in arriving:
        # libgit2 would drop staged files that are in the way, above it or below it.
        above = any(str(folder) in index for folder in PurePosixPath(new.path).parents)
        if not above and not _holds_folder(index, new.path):
            index.add(pygit2.IndexEntry(new.path, new.id, new.mode))
    index.write()
    if before:
        # Git rereads files as new as the index. A later time would hide a quick edit from it.
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    return path


def _holds_folder(index: "Index", path: str) -> bool:
    prefix = f"{path}/"
    at = bisect_left(range(len(index)), prefix, key=lambda position: str(index[position].path))
    return at < len(index) and str(index[at].path).startswith(prefix)

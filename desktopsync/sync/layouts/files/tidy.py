"""What is left to do for a tree of files at the end of a whole pass."""

import os
from contextlib import suppress
from typing import TYPE_CHECKING

from desktopsync.mirror.disk import digest_of
from desktopsync.mirror.folder import REMOVED
from desktopsync.sync.layouts.copy import Copy
from desktopsync.sync.layouts.executor import levels

if TYPE_CHECKING:
    from desktopsync.sync.layouts.files.copy import FileCopy


def tidy_directories(copy: "FileCopy") -> None:
    """Remove the empty ones that stand for no folder any more, and make those of empty folders."""
    store, files = copy.store, copy.store.files
    live = {copy.roots[key] for key in copy.selected}
    live.update(
        f.place for key in copy.selected for f in files.folders(key) if f.selected and f.place
    )
    known, kept = store.local.tokens(), {top for path in live for top in levels(path)}
    dead = {level for path in known.keys() - kept for level in levels(path)} - kept
    for directory in sorted(dead, reverse=True):
        with suppress(OSError):  # it is not empty
            os.rmdir(f"{copy.root}/{directory}")
    folders = [f for key in copy.selected for f in files.folder_items(key)] if copy.sending else []
    # What has become of a directory that was there is for the scan to say.
    seated = {folder.place for folder in folders if folder.directory == folder.place}
    missing = [path for path in live - seated if not os.path.isdir(f"{copy.root}/{path}")]
    copy.clearer.clear(missing)
    copy.executor.make_directories(missing)
    with store.transaction():
        for folder in folders:
            has_followed = (folder.directory, folder.base_spot) == (folder.place, folder.spot)
            if not (has_followed or folder.moved or folder.lost_at):
                copy.folder_map.seat(folder)
    gone = [path for path in dead if not os.path.isdir(f"{copy.root}/{path}")]
    store.local.save_tokens(dict.fromkeys(live - known.keys()), gone)


def cap_removed(copy: Copy, cap: int) -> None:
    removed = copy.store.removed
    if removed.size() <= cap:
        return
    removed.keep_only(copy.executor.exists)
    excess = removed.size() - cap
    for path, size, digest in list(removed.expendable()):
        if excess > 0 and digest_of(f"{copy.root}/{path}") == digest:
            copy.only_copies.strike([path])
            os.unlink(f"{copy.root}/{path}")
            excess -= size
            with suppress(OSError):
                for directory in reversed(levels(os.path.dirname(path))):
                    if directory != REMOVED:
                        os.rmdir(f"{copy.root}/{directory}")
    removed.keep_only(copy.executor.exists)

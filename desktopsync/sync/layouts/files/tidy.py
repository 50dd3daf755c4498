"""What is left to do for a tree of files at the end of a whole pass."""

import os
from contextlib import suppress

from desktopsync.mirror.disk import digest_of
from desktopsync.mirror.folder import REMOVED
from desktopsync.sync.layouts.executor import levels
from desktopsync.sync.layouts.files.clearing import PathClearer
from desktopsync.sync.layouts.files.folders import FolderMap
from desktopsync.sync.layouts.only_copies import OnlyCopyRecord
from desktopsync.sync.layouts.workspace import Workspace


def tidy_directories(workspace: Workspace, folder_map: FolderMap, clearer: PathClearer) -> None:
    """Remove the empty ones that stand for no folder any more, and make those of empty folders."""
    store = workspace.store
    files = workspace.store.files
    live = {folder_map.roots[key] for key in workspace.selected}
    live.update(
        f.place for key in workspace.selected for f in files.folders(key) if f.selected and f.place
    )
    known = store.local.tokens()
    kept = {top for path in live for top in levels(path)}
    dead = {level for path in known.keys() - kept for level in levels(path)} - kept
    for directory in sorted(dead, reverse=True):
        with suppress(OSError):  # it is not empty
            os.rmdir(workspace.at(directory))
    folders = (
        [f for key in workspace.selected for f in files.folder_items(key)]
        if workspace.sending
        else []
    )
    # What has become of a directory that was there is for the scan to say.
    seated = {folder.place for folder in folders if folder.directory == folder.place}
    missing = [path for path in live - seated if not os.path.isdir(workspace.at(path))]
    clearer.clear(missing)
    workspace.executor.make_directories(missing)
    with store.transaction():
        for folder in folders:
            has_followed = (folder.directory, folder.base_spot) == (folder.place, folder.spot)
            if not (has_followed or folder.moved or folder.lost_at):
                folder_map.seat(folder)
    gone = [path for path in dead if not os.path.isdir(workspace.at(path))]
    store.local.save_tokens(dict.fromkeys(live - known.keys()), gone)


def cap_removed(workspace: Workspace, only_copies: OnlyCopyRecord, cap: int) -> None:
    removed = workspace.store.removed
    if removed.size() <= cap:
        return
    removed.keep_only(workspace.executor.exists)
    excess = removed.size() - cap
    for path, size, digest in list(removed.expendable()):
        if excess > 0 and digest_of(workspace.at(path)) == digest:
            only_copies.strike([path])
            os.unlink(workspace.at(path))
            workspace.changes.tally.subtract(size)
            excess -= size
            with suppress(OSError):
                for directory in reversed(levels(os.path.dirname(path))):
                    if directory != REMOVED:
                        os.rmdir(workspace.at(directory))
    removed.keep_only(workspace.executor.exists)

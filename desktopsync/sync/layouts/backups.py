"""Signs that files were put back from an older backup, as far as all layouts share them.

A write sets both of a file's times, that of its content and that of its last change of any kind.
A program that copies with the times kept can set only the first.
"""

import math
import os
from collections.abc import Callable
from contextlib import suppress
from itertools import chain

from desktopsync.mirror.disk import stamp_of
from desktopsync.state.local import STALE
from desktopsync.state.rows import Item
from desktopsync.sync.layouts.workspace import Workspace

_SLACK_S = 0.01
_CLOCKS_DIFFER_S = 600
STATE_FILES = "state files"


def is_backdated(path: str, before: float, by_s: float = _SLACK_S) -> bool:
    """Whether its time was set back to before this one, and it has not been written to since."""
    with suppress(OSError):
        stat = os.lstat(path)
        return stat.st_mtime < min(before, stat.st_ctime - by_s)
    return False


def is_older(workspace: Workspace, stat: os.stat_result, replaced_at: float) -> bool:
    """Whether a file is older than the one that it has replaced, whose time this was.

    Clocks differ, so minutes do not count while we would remember the content of a recent version.
    """
    remembered = stat.st_mtime > workspace.store.outgoing.earlier.remembered_from()
    return stat.st_mtime + remembered * _CLOCKS_DIFFER_S < replaced_at <= stat.st_ctime


def came_from_removed(workspace: Workspace, item: Item) -> bool:
    """Whether the person has moved this new file out of Removed/, which no backup does."""
    for filed in workspace.store.spare_files(item.digest):
        if not (filed.id or workspace.executor.exists(filed.path)):
            with suppress(OSError):
                left_at = os.lstat(os.path.dirname(workspace.at(filed.path))).st_mtime
                if left_at + _SLACK_S >= os.lstat(workspace.at(item.path)).st_ctime:
                    return True
    return False


def stamp_parts(stamp: str | None) -> list[str]:
    """Size, time and inode. All are empty if they are not known."""
    parts = (stamp or "").lstrip(STALE).split(".")
    return parts if len(parts) == 3 else ["", "", ""]


def was_copied(stat: os.stat_result, stamp: str | None) -> bool:
    """Of a file whose content is the same as when it had this stamp.

    FAT and exFAT number files anew at every mount, but keep no time of the last change.
    """
    _, mtime_ns, inode = stamp_parts(stamp)
    is_another = inode != str(stat.st_ino) and stat.st_ctime_ns > stat.st_mtime_ns
    return bool(mtime_ns) and (is_another or mtime_ns != str(stat.st_mtime_ns))


def state_copied_at(workspace: Workspace) -> float:
    """0 unless that was since the last scan, and infinite if the time is not known.

    What seems unsent in a state from a backup may have been sent, and outdated, long ago.
    """
    marker = os.lstat(workspace.folder.private / "account.json")
    facts = workspace.store.facts
    now = stamp_of(marker), marker.st_ctime_ns, os.lstat(workspace.store.path).st_ino
    was: tuple[str, int, int] | None = facts.get(STATE_FILES, tuple[str, int, int])
    if not (facts.put(STATE_FILES, now) and was):
        return 0
    # rsync leaves the marker alone, as that never changes, and replaces the state.
    if was[:2] == now[:2] or stamp_parts(was[0])[1] != str(marker.st_mtime_ns):
        return math.inf
    return marker.st_ctime if marker.st_ctime_ns > max(was[1], marker.st_mtime_ns) else 0


def suspect_the_rest(workspace: Workspace, is_old: Callable[[Item], bool]) -> None:
    """After a sign of a backup. What is missing may be newer than the backup, and not deleted."""
    outgoing = workspace.store.outgoing
    touched = chain.from_iterable(outgoing.touched(10_000))
    outgoing.suspects.mark((item for item in touched if item.lost_at or is_old(item)), "backup")

"""Signs that files were put back from an older backup, as far as all formats share them.

A write sets both of a file's times, that of its content and that of its last change of any kind.
A program that copies with the times kept can set only the first.
"""

import os
from collections.abc import Callable
from contextlib import suppress
from itertools import chain

from desktopsync.engine.copy import Copy
from desktopsync.state.rows import Item

_SLACK_S = 0.01
_CLOCKS_DIFFER_S = 600
STATE_FILES = "state files"


def is_backdated(path: str, before: float, by_s: float = _SLACK_S) -> bool:
    """Whether its time was set back to before this one, and it has not been written to since."""
    with suppress(OSError):
        stat = os.lstat(path)
        return stat.st_mtime < min(before, stat.st_ctime - by_s)
    return False


def is_older(copy: Copy, stat: os.stat_result, replaced_at: float) -> bool:
    """Whether a file is older than the one that it has replaced, whose time this was.

    Clocks differ, so minutes do not count while we would remember the content of a recent version.
    """
    remembered = stat.st_mtime > copy.store.outgoing.earlier.remembered_from()
    return stat.st_mtime + remembered * _CLOCKS_DIFFER_S < replaced_at <= stat.st_ctime


def came_from_removed(copy: Copy, item: Item) -> bool:
    """Whether the person has moved this new file out of Removed/, which no backup does."""
    for filed in copy.store.spare_files(item.digest):
        if not (filed.id or copy.executor.exists(filed.path)):
            with suppress(OSError):
                left_at = os.lstat(os.path.dirname(f"{copy.root}/{filed.path}")).st_mtime
                if left_at + _SLACK_S >= os.lstat(f"{copy.root}/{item.path}").st_ctime:
                    return True
    return False


def copy_stamp(stat: os.stat_result) -> str:
    """Changes when a file is copied over, even with its content and its time as they were."""
    return f"{stat.st_ctime_ns}.{stat.st_mtime_ns}.{stat.st_ino}"


def was_copied(stat: os.stat_result, mtime_ns: str, *, looks_new: bool) -> bool:
    """FAT and exFAT keep no time of the last change, and number files anew at every mount."""
    return str(stat.st_mtime_ns) != mtime_ns or (looks_new and stat.st_ctime_ns > stat.st_mtime_ns)


def state_was_copied(copy: Copy) -> bool:
    """Since the last scan. If so, what seems unsent may have been sent, and outdated, long ago."""
    marker = os.lstat(copy.folder.private / "account.json")
    now = copy_stamp(marker), os.lstat(copy.store.path).st_ino
    was: tuple[str, int] | None = copy.store.memos.get(STATE_FILES, tuple[str, int])
    if not (copy.store.memos.put(STATE_FILES, now) and was):
        return False
    # rsync leaves the marker alone, as that never changes.
    return was[0] == now[0] or was_copied(marker, was[0].split(".")[1], looks_new=True)


def suspect_the_rest(copy: Copy, is_old: Callable[[Item], bool]) -> None:
    """After a sign of a backup. What is missing may be newer than the backup, and not deleted."""
    outgoing = copy.store.outgoing
    touched = chain.from_iterable(outgoing.touched(10_000))
    outgoing.suspects.mark((item for item in touched if item.lost_at or is_old(item)), "backup")

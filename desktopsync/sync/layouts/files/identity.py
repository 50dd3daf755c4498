"""Knows a file again that was both renamed and edited.

A wrong guess would put a stranger's content into a file that others may read, so neither a similar
name nor the inode alone will do: ext4 gives that of a deleted file to the next new one.
"""

import hashlib
import os
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

from desktopsync.state.rows import Item

if sys.platform == "linux":
    _ATTRIBUTE = "user.desktopsync.item"

    def mark(path: str, item: Item) -> None:
        """A disk without extended attributes goes without."""
        if _found(path) != (sign := _sign(item)):
            with suppress(OSError):
                os.setxattr(path, _ATTRIBUTE, sign, follow_symlinks=False)

    def _sign(item: Item) -> bytes:
        return hashlib.sha256(item.id.encode()).digest()[:16]

    def _found(path: str) -> bytes | None:
        with suppress(OSError):
            return os.getxattr(path, _ATTRIBUTE, follow_symlinks=False)
        return None

else:

    def mark(path: str, item: Item) -> None:
        """APFS and NTFS do not give a file's number to another, so that serves."""

    def _sign(item: Item) -> bytes:
        return _inode(item)

    def _found(path: str) -> bytes | None:
        with suppress(OSError):
            number = os.lstat(path).st_ino
            return b"%d" % number if _numbers_once(path) else None
        return None

    def _numbers_once(path: str) -> bool:
        import psutil

        disks = (d for d in psutil.disk_partitions() if path.startswith(d.mountpoint))
        disk = max(disks, key=lambda d: len(d.mountpoint), default=None)
        return disk is not None and disk.fstype.lower() in ("apfs", "ntfs")


def by_identity(root: str, newcomers: list[Item], lost: list[Item]) -> Iterator[tuple[Item, Item]]:
    """A Matcher. A copy may bear the mark too, but has another inode. A new type is a new file."""
    signs = {_sign(item): item for item in lost}
    heirs: defaultdict[Item, list[Item]] = defaultdict(list)
    for newcomer in newcomers if signs else ():
        if (found := _found(f"{root}/{newcomer.path}")) and found in signs:
            with suppress(OSError):
                if b"%d" % os.lstat(f"{root}/{newcomer.path}").st_ino == _inode(signs[found]):
                    heirs[signs[found]].append(newcomer)
    for item, (heir, *others) in heirs.items():
        if not others and _type(heir.path) == _type(item.place or ""):
            yield heir, item


def _inode(item: Item) -> bytes:
    return (item.stamp or "").rpartition(".")[2].encode()


def _type(path: str) -> str:
    return os.path.splitext(path)[1].lower()

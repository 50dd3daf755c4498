"""Tells a folder that is new from one whose disk is away."""

import logging
import os
import re
import threading
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import msgspec

from desktopsync.core.errors import DiskError
from desktopsync.mirror.disk import Disk

log = logging.getLogger(__name__)

_FSTAB = Path("/etc/fstab")
_MOUNTED_IN = "/mnt", "/media", "/media/{user}", "/run/media/{user}", "/Volumes"
_OF_THE_SYSTEM = re.compile(
    r"lost\+found|System Volume Information|\$RECYCLE\.BIN|\.(Trash|Spotlight|fseventsd|DS_Store).*"
)


class Places:
    """The folders that have held a copy. It lies beside config.yaml, and outlasts the journal."""

    def __init__(self, file: Path | None = None) -> None:
        """None keeps it in memory."""
        self._file, self._lock = file, threading.Lock()

    def add(self, root: Path) -> None:
        self._set(root, True)

    def discard(self, root: Path) -> None:
        self._set(root, False)

    def expects_copy(self, root: Path) -> bool:
        """Whether a missing copy may be on a disk that is away, so that no new one may be made."""
        return str(root) in self._roots or unmounted(root) is not None

    def seems_away(self, root: Path) -> bool:
        """Like `expects_copy`, but not where the folder alone was deleted."""
        emptied = is_empty(root) and (root.exists() or is_empty(root.parent))
        return (emptied and str(root) in self._roots) or unmounted(root) is not None

    @cached_property
    def _roots(self) -> set[str]:
        with suppress(OSError, ValueError):
            if self._file:
                return msgspec.json.decode(self._file.read_bytes(), type=set[str])
        return set()

    def _set(self, root: Path, known: bool) -> None:
        with self._lock:
            if (str(root) in self._roots) == known:
                return
            self._roots.symmetric_difference_update([str(root)])
            if self._file:
                try:
                    (temporary := self._file.with_suffix(".tmp")).unlink(missing_ok=True)
                    content = msgspec.json.encode(sorted(self._roots))
                    Disk().replace(str(self._file), str(temporary), [content, b"\n"])
                except (OSError, DiskError) as error:  # the settings may be on a read-only disk
                    log.warning("%s could not be written: %s", self._file, error)


def unmounted(path: Path) -> Path | None:
    """The mount point that `path` lies under, if no disk is there."""
    homes = {Path(home.format(user=Path.home().name)) for home in _MOUNTED_IN}
    listed, real = _listed_mount_points(), Path(os.path.realpath(path))
    for point in (real, *real.parents):
        if os.path.ismount(point):
            break
        by_habit = point.parent in homes and not os.path.ismount(point.parent)
        if (by_habit or point in listed) and is_empty(point):
            return point
    return None


def is_empty(path: Path, besides: str = "") -> bool:
    """Whether it is missing, or a directory with nothing of the person's."""
    try:
        with os.scandir(path) as entries:
            return all(e.name == besides or _OF_THE_SYSTEM.fullmatch(e.name) for e in entries)
    except OSError as error:
        return isinstance(error, FileNotFoundError)


def _listed_mount_points() -> set[Path]:
    with suppress(OSError):
        rows = map(str.split, _FSTAB.read_text(errors="replace").splitlines())
        return {Path(row[1].replace(r"\040", " ")) for row in rows if row[1:] and row[0][0] != "#"}
    return set()

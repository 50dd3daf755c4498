"""Tells a copy whose disk is not connected from one that was deleted."""

import errno
import os
from pathlib import Path

from desktopsync.mirror.places import is_empty, unmounted

_DEVICE_GONE = {errno.ENODEV, errno.ENXIO, errno.ENOTCONN, errno.ESTALE, errno.EHOSTDOWN}


def mount_of(path: Path) -> str:
    """Where the disk that holds it is mounted."""
    real = Path(os.path.realpath(path))
    return str(next((each for each in (real, *real.parents) if os.path.ismount(each)), real.anchor))


def is_device_gone(error: OSError) -> bool:
    """The disk or share is still mounted, but nothing is behind it."""
    return error.errno in _DEVICE_GONE


def is_unplugged(root: Path, mount: str | None = None) -> bool:
    """For a copy with no marker. `mount` is where its disk was when it was last seen."""
    if (mount and not os.path.ismount(mount)) or unmounted(root):
        return True
    home, real = Path(os.path.realpath(Path.home())), Path(os.path.realpath(root))
    if not is_empty(real) or (mount and mount != mount_of(home)):
        return False
    # The disk is unknown. A folder that is gone or empty may be a mount point, or lie under one.
    if real.parent == home / "DesktopSync":
        return False
    return real.exists() or is_empty(real.parent) or not real.is_relative_to(home)

"""Finds a file that was listed a while ago."""

import glob
from pathlib import Path

from desktopsync.core.errors import BadInput
from desktopsync.core.messages import msg
from desktopsync.mirror import maildir
from desktopsync.mirror.disk import disk_error


def locate(path: Path) -> Path:
    """A message is renamed whenever it is read or starred. A link is never followed."""
    try:
        if _is_plain(path):
            return path
        if name := maildir.parse(f"{path.parent.name}/{path.name}"):
            for renamed in filter(
                _is_plain, path.parent.parent.glob(f"*/{glob.escape(name.stem)}*")
            ):
                return renamed
    except OSError as error:
        raise disk_error(error, path) from error
    raise BadInput(
        msg("That has been moved or deleted since it was found."),
        remedy=msg(
            "The list catches up after the next sync. If it is on another disk, connect that."
        ),
    )


def _is_plain(path: Path) -> bool:
    return path.is_file() and not (path.is_symlink() or path.parent.is_symlink())

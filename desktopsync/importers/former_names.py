"""Where a copy has the mail of an import that kept the exporter's packaging in folder names."""

import os
import re
from pathlib import PurePath

from desktopsync.mirror.names import as_text

_POSITION = re.compile(r", byte \d+\Z")


def former_folder(origin: str, where: str) -> tuple[str, ...]:
    """The path below `origin` as it is on the disk. Of a path in an archive, only its last name."""
    origin = os.path.abspath(origin)
    below, is_mbox = _POSITION.subn("", as_text(where.removeprefix(origin)))
    path, _, member = below.partition(": ")
    *above, name = PurePath(path.lstrip(os.sep)).parts or (as_text(os.path.basename(origin)),)
    if is_mbox:
        title = re.sub(r"(?i)\.mbox\Z", "", member.rpartition("/")[2] or name)
        return *_names(above), title
    return () if member else _names(above[:-1] if above[-1:] in (["cur"], ["new"]) else above)


def _names(directories: list[str]) -> tuple[str, ...]:
    split = (one.split(".") if one[0] == "." else [one.removesuffix(".sbd")] for one in directories)
    return tuple(name for names in split for name in names if name)

"""When a message in a Maildir arrived. A file's own time does not survive a plain copy."""

import re

from desktopsync.mirror import maildir

_WRITTEN = re.compile(r"([0-9]{9,10})[._]")


def arrival_time(path: str, modified_at: float) -> float:
    """Our names start with it. Other programs' names start with the time at which they wrote the
    file, which they may then have dated back to the arrival."""
    name = path.rpartition("/")[2]
    if ours := maildir.parse(f"cur/{name}"):
        return ours.arrived_at
    return min(int(found[1]), modified_at) if (found := _WRITTEN.match(name)) else modified_at

"""Mail that another program keeps on this computer."""

from msgspec import Struct

from desktopsync.core.status import Fault


class OldMail(Struct, frozen=True):
    program: str
    """Thunderbird, Apple Mail or Outlook."""
    name: str
    """Of the profile or the file. Empty if the program has only one."""
    path: str
    """What to import."""
    fault: Fault | None = None
    """Why it cannot be read."""

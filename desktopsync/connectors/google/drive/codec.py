"""What a restore must know about Drive's files."""

from desktopsync.connectors.google.drive.forms import POINTER
from desktopsync.core.codec import Codec


class DriveCodec(Codec):
    def is_pointer(self, name: str, start: bytes) -> bool:
        return name.endswith(".url") and start.startswith(POINTER.encode())

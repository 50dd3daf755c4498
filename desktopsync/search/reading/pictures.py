"""The pictures of one item: only those that are in the copy, and only so many."""

from binascii import a2b_base64
from collections.abc import Callable
from contextlib import suppress

from desktopsync.core.messages import msg
from desktopsync.core.shown import PICTURE
from desktopsync.search.extract.document import MB

MOST_PICTURE_BYTES = 40 * MB
_MOST_PICTURES = 200
_STARTS = b"\x89PNG", b"\xff\xd8\xff", b"GIF8", b"II*\0", b"MM\0*"


def is_picture(data: bytes) -> bool:
    is_bitmap = data[:2] == b"BM" and data[16:18] == b"\0\0"  # a text may start with "BMW"
    return data.startswith(_STARTS) or is_bitmap or (data[:4], data[8:12]) == (b"RIFF", b"WEBP")


def embedded(address: str) -> bytes:
    """What a `data:` address holds."""
    with suppress(ValueError):
        return a2b_base64(address.partition(";base64,")[2] + "==")
    return b""


class Pictures:
    def __init__(self, find: Callable[[str], bytes] = lambda _: b"") -> None:
        """`find` gives the file at an address that is neither the web's nor `data:`."""
        self._find = find
        self._known: dict[str, str] = {}
        self._room = MOST_PICTURE_BYTES
        self.files: list[bytes] = []
        self.remote = 0
        self.notes: list[str] = []

    def address(self, source: str) -> str:
        """Ours for the picture, or nothing if it cannot be shown."""
        if source not in self._known:
            self._known[source] = ""
            if source[:6].lower().startswith(("http:", "https:", "//")):
                self.remote += 1
            else:
                data = embedded(source) if source[:5].lower() == "data:" else self._find(source)
                self._known[source] = self.add(data)
        return self._known[source]

    def add(self, data: bytes) -> str:
        if not is_picture(data):
            return ""
        if len(data) > self._room or len(self.files) == _MOST_PICTURES:
            self.notes = [msg("Some pictures are too large to show here.")]
            return ""
        self._room -= len(data)
        self.files.append(data)
        return f"{PICTURE}{len(self.files) - 1}"

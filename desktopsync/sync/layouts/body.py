"""Reads a local file for a connector, and only while it is the one that was planned for."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from io import DEFAULT_BUFFER_SIZE
from pathlib import Path

from desktopsync.core.errors import FileChanged, Interrupted, ItemRejected
from desktopsync.core.messages import msg
from desktopsync.mirror.disk import stamp_of

_BYTES_PER_WAIT = 10_000_000
_MOST_WAITS = 30


def quiet_at(stat: os.stat_result, settle_s: float) -> float:
    """When a file will count as written. The writer of a large one may pause for longer."""
    if stat.st_mtime > time.time() + settle_s:  # the disk's clock is ahead, so it cannot tell
        return 0
    return stat.st_mtime + settle_s * min(_MOST_WAITS, 1 + stat.st_size // _BYTES_PER_WAIT)


def changed() -> FileChanged:
    return FileChanged(msg("The file changed while it was being sent."))


def unreadable() -> ItemRejected:
    return ItemRejected(
        msg("The file cannot be read, is a link, or has a name that is not text."),
        remedy=msg("Check its permissions and its name. It stays where it is."),
    )


class LocalBody:
    """It is a Body."""

    def __init__(
        self, path: str, stat: os.stat_result, note_file: Path, should_yield: Callable[[], bool]
    ) -> None:
        self.size = stat.st_size
        self.modified_at = stat.st_mtime
        self.placed_at = stat.st_ctime
        self._path = path
        self._stamp = stamp_of(stat)
        self._note_file = note_file
        self._should_yield = should_yield
        self._first_offset: int | None = None
        self._content: bytes | None = None

    def stand_in(self, content: bytes) -> None:
        """The connector gets this instead."""
        self._content = content
        self.size = len(content)

    def read(self, offset: int = 0, length: int = -1) -> bytes:
        if self._content is not None:
            return self._content[offset : None if length < 0 else offset + length]
        if self._first_offset is None:
            self._first_offset = offset
        elif offset > self._first_offset and self._should_yield() and self.note:
            raise Interrupted(msg("The upload was interrupted for other work."))
        try:
            # Without a buffer size, `open` makes a system call to choose one.
            with open(self._path, "rb", DEFAULT_BUFFER_SIZE) as file:
                file.seek(offset)
                content = file.read(min(length, self.size))  # it allocates all that it is asked for
                if stamp_of(os.fstat(file.fileno())) != self._stamp:
                    raise changed()
                return content
        except FileNotFoundError:
            raise changed() from None
        except OSError as error:
            raise unreadable() from error

    @property
    def note(self) -> str:
        with suppress(OSError, UnicodeError):
            return self._note_file.read_text()
        return ""

    @note.setter
    def note(self, text: str) -> None:
        with suppress(OSError):  # without it, the upload starts again
            self._note_file.parent.mkdir(0o700, exist_ok=True)
            self._note_file.touch(0o600)
            self._note_file.write_text(text)

"""A source's log of changes: JSON Lines in the copy, which only ever grow."""

import os
import threading
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import msgspec

from desktopsync.core.change_log import Line, Mark, moment
from desktopsync.mirror.disk import Disk
from desktopsync.mirror.folder import RECORDS

_BLOCK = 1 << 16
_CHECKED_BYTES = 1024
_LINE_START = b'{"when":'
_DECODER = msgspec.json.Decoder(Line)
_APPENDING = threading.Lock()


class ChangeLog:
    """Any thread may use it, also while a sync runs. A failing disk raises OSError or DiskError.

    A missing file has no lines. A damaged or torn line is skipped.
    """

    def __init__(self, root: Path, service: str) -> None:
        self.path = root / RECORDS / f"changes.{service}.jsonl"

    def size(self) -> int:
        with suppress(FileNotFoundError):
            return self.path.stat().st_size
        return 0

    def forwards(self, offset: int = 0) -> Iterator[tuple[int, int, Line]]:
        """Each line from `offset` on, after the offsets of its start and of its end."""
        with suppress(FileNotFoundError), self.path.open("rb") as file:
            file.seek(offset)
            for text in file:
                start, offset = offset, offset + len(text)
                if line := _decoded(text):
                    yield start, offset, line

    def checksum_before(self, offset: int) -> int:
        """A checksum of the bytes before `offset`. It stays the same while the log only grows."""
        with suppress(FileNotFoundError), self.path.open("rb") as file:
            start = file.seek(max(0, offset - _CHECKED_BYTES))
            return zlib.crc32(file.read(offset - start))
        return 0

    def began_at(self) -> float | None:
        """None if nothing was ever logged."""
        return next((line.at for _, _, line in self.forwards()), None)

    def mark(self, changes: Iterable[str], mark: Mark, at: float, disk: Disk) -> None:
        self.append([encoded(Line(moment(at), mark, change)) for change in changes], disk)

    def append(self, texts: Iterable[bytes], disk: Disk) -> None:
        """Durably, in place of a torn last line."""
        with _APPENDING:
            ending = b""
            if new := not self.path.exists():
                with suppress(FileExistsError):
                    disk.mkdir(str(self.path.parent))
            else:
                with self.path.open("r+b") as file:
                    end = file.seek(_end_of_lines(file))
                    if _decoded(file.read()):
                        ending = b"\n"
                    else:
                        file.truncate(end)
            disk.write(str(self.path), [ending + b"".join(texts)], append=True)
        folders = [self.path.parent, self.path.parent.parent] if new else []
        disk.flush([str(path) for path in (self.path, *folders)])


def encoded(line: Line) -> bytes:
    return msgspec.json.encode(line) + b"\n"


def _decoded(text: bytes) -> Line | None:
    """Damage can take a line's end with it, so that the next one follows on."""
    try:
        return _DECODER.decode(text[max(0, text.rfind(_LINE_START)) :])
    except (msgspec.DecodeError, UnicodeDecodeError):
        return None


def _end_of_lines(file: BinaryIO) -> int:
    end = file.seek(0, os.SEEK_END)
    while end:
        start = file.seek(max(0, end - _BLOCK))
        if found := file.read(end - start).rfind(b"\n") + 1:
            return start + found
        end = start
    return 0

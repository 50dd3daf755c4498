"""Content that may be too large to hold in memory."""

import tempfile
import weakref
from collections.abc import Iterable, Iterator

CHUNK = 1 << 20


class Spool:
    """Keeps chunks in a file with no name. They can be read any number of times."""

    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self.size = sum(map(self._file.write, chunks))

    def __iter__(self) -> Iterator[bytes]:
        return (self.read(at, CHUNK) for at in range(0, self.size, CHUNK))

    def read(self, at: int, size: int) -> bytes:
        self._file.seek(at)
        return self._file.read(size)


def part(chunks: Iterable[bytes], start: int, end: int) -> Iterator[bytes]:
    """As a slice of their bytes."""
    for chunk in chunks:
        if start < len(chunk):
            yield chunk[max(0, start) : end]
        start, end = start - len(chunk), end - len(chunk)
        if end <= 0:
            return

"""Where one source's bodies wait to be flushed and renamed."""

import hashlib
import itertools
import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from desktopsync.core.errors import Interrupted, Mismatch
from desktopsync.core.messages import msg
from desktopsync.core.model import Entry, Staged
from desktopsync.mirror.disk import digest_of, disk_error
from desktopsync.mirror.folder import AccountFolder

Chunks = Iterable[bytes | memoryview]

_WORTH_RESUMING = 4_000_000


def checksum(version: str | None) -> tuple[str, str] | None:
    """The algorithm and the value, if this version is a checksum."""
    algorithm, _, value = (version or "").partition(":")
    return (algorithm, value.lower()) if algorithm in ("md5", "sha256") else None


class Staging:
    """It is a Sink."""

    def __init__(self, folder: AccountFolder, service: str, private: Path | None = None) -> None:
        """`private` stands in for the folder's own private directory."""
        private = private or folder.private
        self.disk = folder.disk
        self.stopping: Callable[[], bool] = lambda: False
        """Once true, a download that can be resumed is broken off."""
        self._path = f"{private}/{service}.tmp"
        self._parts = f"{private}/{service}.part"
        self._numbers = itertools.count(time.time_ns())  # never a name from before a crash
        with suppress(FileExistsError):
            self.disk.mkdir(self._path)

    def new_path(self) -> str:
        return f"{self._path}/{next(self._numbers)}"

    def stage(self, chunks: Chunks) -> Staged:
        return self.disk.write(self.new_path(), chunks)

    def write_file(self, whole_path: str, lines: Iterator[bytes]) -> None:
        """Durably, and all at once."""
        chunks = iter(lambda: b"".join(itertools.islice(lines, 1000)), b"")
        self.disk.replace(whole_path, self.new_path(), chunks)

    def resumable(self, entry: Entry) -> "StagedDownload":
        # Without a checksum nothing would show a part that a power cut has damaged.
        if entry.size < _WORTH_RESUMING or not checksum(entry.version):
            return StagedDownload(self, entry, None)
        try:
            with suppress(FileExistsError):
                self.disk.mkdir(self._parts)
            return StagedDownload(self, entry, f"{self._parts}/{_part_name(entry)}")
        except OSError as error:
            raise disk_error(error, self._parts) from error

    def note_file(self, id: str, digest: bytes) -> Path:
        """For an upload of this content."""
        return Path(self._parts, _part_name(Entry(id, version=digest.hex())))

    def clear(self) -> None:
        for name in os.listdir(self._path):
            os.unlink(f"{self._path}/{name}")

    def parts_size(self) -> int:
        with suppress(FileNotFoundError), os.scandir(self._parts) as parts:
            return sum(part.stat().st_size for part in parts)
        return 0

    def keep_parts(self, downloads: Iterable[Entry], uploads: Iterable[tuple[str, bytes]]) -> None:
        """Delete what is left of any others."""
        with suppress(FileNotFoundError):
            names = set(os.listdir(self._parts)).difference(map(_part_name, downloads))
            for name in names.difference(self.note_file(*upload).name for upload in uploads):
                os.unlink(f"{self._parts}/{name}")


def _part_name(entry: Entry) -> str:
    return hashlib.sha256(f"{entry.id}\0{entry.version}".encode()).hexdigest()[:32]


class StagedDownload:
    def __init__(self, staging: Staging, entry: Entry, part: str | None) -> None:
        self._staging, self._part, self._checksum = staging, part, checksum(entry.version)
        self.offset = 0
        if part and os.path.exists(part):
            self.offset = min(os.path.getsize(part), entry.size - 1)
            os.truncate(part, self.offset)

    def stage(self, chunks: Chunks) -> Staged:
        if not self._checksum:
            return self._staging.stage(chunks)
        algorithm, expected = self._checksum
        running = hashlib.new(algorithm, usedforsecurity=False)

        def watched() -> Iterator[bytes | memoryview]:
            for chunk in chunks:
                running.update(chunk)
                yield chunk
                if self._part and self._staging.stopping():
                    raise Interrupted(msg("The download was interrupted for other work."))

        if not self._part:
            body, found = self._staging.stage(watched()), running.digest()
        else:
            body = self._staging.disk.write(self._part, watched(), append=True)
            body, found = self._finish(body, algorithm, running.digest())
        if found.hex() != expected:
            with suppress(OSError):
                os.unlink(body.path)
            said = msg("The download does not match the checksum that the service gave.")
            raise Mismatch(said, body.digest)
        return body

    def _finish(self, tail: Staged, algorithm: str, tail_checksum: bytes) -> tuple[Staged, bytes]:
        """A resumed file is hashed only now, so that resuming often costs no more than once."""
        path = self._staging.new_path()
        try:
            self._staging.disk.rename(tail.path, path)
            if not self.offset:
                return Staged(path, tail.size, tail.digest), tail_checksum
            whole = Staged(path, self.offset + tail.size, digest_of(path) or b"")
            return whole, digest_of(path, algorithm) or b""
        except OSError as error:
            raise disk_error(error, os.path.dirname(path)) from error

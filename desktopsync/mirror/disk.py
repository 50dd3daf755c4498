"""Every write to the copy goes through here, so that a test can cut the power at any of them."""

import errno
import hashlib
import os
import struct
import sys
import time
from collections.abc import Collection, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from desktopsync.core.errors import DiskError
from desktopsync.core.messages import msg, term
from desktopsync.core.model import Staged
from desktopsync.mirror.echoes import Echoes

_CREATE = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)
_APPEND = _CREATE & ~os.O_EXCL | os.O_APPEND
_TRUSTED_AFTER_NS = 2_000_000_000  # a directory's time can hide a change made in the same tick
_FEW = 8
_SYNCFS_IS_DURABLE = {0xEF53, 0x58465342, 0x9123683E, 0xF2F52010}  # ext4, XFS, Btrfs, F2FS


def disk_error(error: Exception, place: object) -> DiskError:
    code = getattr(error, "errno", None)
    if code in (errno.ENOSPC, errno.EDQUOT) or type(error).__name__ == "FullError":
        return DiskError(
            msg("The disk that holds {place} is full.", place=place),
            remedy=msg("Free some space. Nothing is lost, and the next try carries on."),
        )
    return DiskError(
        msg(
            "Cannot use {place}: {error}.",
            place=place,
            error=term(getattr(error, "strerror", None) or error),
        ),
        remedy=msg("Check that the disk is connected and that you may write there."),
    )


def digest_of(path: str, algorithm: str = "sha256") -> bytes | None:
    """None if it is no ordinary file, or may not be read."""
    if not os.path.isfile(path):
        return None
    with suppress(FileNotFoundError, PermissionError), open(path, "rb", buffering=0) as file:
        return hashlib.file_digest(file, algorithm).digest()
    return None


def stamp_of(stat: os.stat_result) -> str:
    """Changes with a file's content, but not with its name."""
    return f"{stat.st_size}.{stat.st_mtime_ns}.{stat.st_ino}"


def directory_stamp(path: str) -> str | None:
    """Its time and its inode. Being renamed changes neither."""
    with suppress(OSError):
        stat = os.lstat(path)
        return f"{stat.st_mtime_ns}.{stat.st_ino}"
    return None


def directory_token(paths: list[str]) -> str | None:
    """Changes when a file comes or goes in any of them. None while that cannot be trusted."""
    try:
        stats = [os.stat(path) for path in paths]
    except (FileNotFoundError, NotADirectoryError):
        return None
    if any(time.time_ns() - stat.st_mtime_ns < _TRUSTED_AFTER_NS for stat in stats):
        return None
    return " ".join(f"{stat.st_ino}.{stat.st_mtime_ns}.{stat.st_ctime_ns}" for stat in stats)


class Disk:
    """Nothing is durable until it is flushed: a file for its bytes, a directory for its names."""

    echoes = Echoes()

    def write(
        self, path: str, chunks: Iterable[bytes | memoryview], append: bool = False
    ) -> Staged:
        """Raises DiskError, so that it is not taken for a fault of the network.

        With `append`, the file stays if the write fails, and the result describes the new part.
        """
        digest, size = hashlib.sha256(), 0
        try:
            file = os.open(path, _APPEND if append else _CREATE, 0o600)
        except OSError as error:
            raise disk_error(error, os.path.dirname(path)) from error
        try:
            for chunk in chunks:
                digest.update(chunk)
                size += len(chunk)
                try:
                    while (written := os.write(file, chunk)) < len(chunk):
                        chunk = chunk[written:]
                except OSError as error:
                    raise disk_error(error, os.path.dirname(path)) from error
        except BaseException:
            with suppress(OSError):
                os.close(file)
                if not append:
                    os.unlink(path)
            raise
        try:
            os.close(file)  # network disks report a failed write here
        except OSError as error:
            raise disk_error(error, os.path.dirname(path)) from error
        return Staged(path, size, digest.digest())

    def rename(self, origin: str, target: str) -> None:
        self.echoes.expect(origin, target)
        os.replace(origin, target)

    def mkdir(self, path: str) -> None:
        self.echoes.expect(path)
        os.mkdir(path, 0o700)

    def flush(self, paths: Collection[str]) -> None:
        """Files and directories of one disk, together."""
        if len(paths) <= _FEW:
            for path in paths:
                _fsync(path)
        elif not _syncfs(next(iter(paths))):
            with ThreadPoolExecutor(16) as pool:
                list(pool.map(_fsync, paths))

    def replace(self, path: str, temporary: str, chunks: Iterable[bytes]) -> None:
        """Give a file new content, all at once and durably."""
        self.write(temporary, chunks)
        self.flush([temporary])
        self.rename(temporary, path)
        self.flush([os.path.dirname(path)])


def _fsync(path: str) -> None:
    if sys.platform == "win32" and os.path.isdir(path):
        return  # Python cannot open a directory there; NTFS journals names itself
    file = os.open(path, os.O_RDWR if sys.platform == "win32" else os.O_RDONLY)
    try:
        if sys.platform == "darwin":
            import fcntl

            with suppress(OSError):  # network disks have only fsync
                fcntl.fcntl(file, fcntl.F_FULLFSYNC)
                return
        os.fsync(file)
    except OSError as error:
        if error.errno != errno.EINVAL or not os.path.isdir(path):  # SMB flushes no directories
            raise
    finally:
        os.close(file)


def _syncfs(path: str) -> bool:
    """Flush the whole file system in one call, where that is known to reach the disk."""
    if sys.platform != "linux":
        return False
    import ctypes

    libc, info = ctypes.CDLL(None, use_errno=True), ctypes.create_string_buffer(256)
    file = os.open(path, os.O_RDONLY)
    try:
        if libc.fstatfs(file, info) or struct.unpack_from("L", info)[0] not in _SYNCFS_IS_DURABLE:
            return False
        if libc.syncfs(file):
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        return True
    finally:
        os.close(file)

"""An account's folder: its marker and its lock."""

import os
import shlex
import shutil
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
from filelock import FileLock, Timeout

from desktopsync.core.errors import BadInput, CopyBusy, CopyMissing, SyncError
from desktopsync.mirror import maildir
from desktopsync.mirror.disk import Disk

PRIVATE = ".desktopsync"
REMOVED = "Removed"
RECORDS = "Records"
FILE_TOPS = {"calendar": "Calendar", "contacts": "Contacts", "drive": "Drive", "yuque": "Yuque"}
NAMES_FILE = "names.jsonl"
_FORMAT = 1


class Marker(msgspec.Struct, frozen=True):
    format: int
    account: str
    separator: str
    """What stands before the flags in a mail file's name: FAT and NTFS refuse the usual colon."""


class AccountFolder:
    """Methods raise OSError for trouble with the disk."""

    def __init__(self, root: Path, name: str, identity: str, disk: Disk) -> None:
        self.root, self.identity, self.disk = root, identity, disk
        self.private = root / PRIVATE
        self._name = name
        self._turn = threading.RLock()
        self._marker_file = self.private / "account.json"
        self._lock = FileLock(self.private / "lock", timeout=0, mode=0o600, thread_local=False)

    def check_free(self) -> None:
        """Raise BadInput unless the folder is new, or was this account's."""
        if marker := self._read_marker():
            if marker.account != self.identity:
                raise BadInput(self._foreign(marker), remedy="Choose another folder.")
        elif (
            (found := [*maildir.directories(str(self.root))])
            and not any(any(maildir.names(f"{self.root}/{directory}")) for directory in found)
            and any(path.is_file() for path in (self.root / maildir.TOP).rglob("*"))
        ):
            raise BadInput(
                f"{self.root} holds the mail of another program.", remedy="Choose another folder."
            )

    def claim(self) -> None:
        """Create the folder and its marker, if they are not there."""
        with self._turn:
            self.check_free()
            if not self._read_marker():
                self._create()

    def _create(self) -> None:
        self.root.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.root.mkdir(mode=0o700, exist_ok=True)
        if not any(self.root.iterdir()):
            with suppress(OSError):  # FAT has no permissions
                self.root.chmod(0o700)
        self.private.mkdir(mode=0o700, exist_ok=True)
        marker = msgspec.json.encode(Marker(_FORMAT, self.identity, self._usable_separator()))
        temporary = self.private / "account.tmp"
        temporary.unlink(missing_ok=True)
        self.disk.replace(str(self._marker_file), str(temporary), [marker, b"\n"])
        self.disk.flush([str(self.root), str(self.root.parent)])

    def marker(self) -> Marker:
        """Raises unless the folder is there and is this account's."""
        marker = self._read_marker()
        if marker is None:
            raise CopyMissing(
                f"The copy in {self.root} is missing, or its marker is.",
                remedy="If its disk is not connected, connect it. If the copy is gone for good,"
                f" run: desktopsync sync {shlex.quote(self._name)} --start-over",
            )
        if marker.account != self.identity:
            raise SyncError(self._foreign(marker), remedy="Give each account a folder of its own.")
        if marker.format > _FORMAT:
            raise SyncError(
                f"{self.root} was written by a newer DesktopSync.", remedy="Upgrade DesktopSync."
            )
        return marker

    @contextmanager
    def locked(self) -> Iterator[Marker]:
        """Keeps other profiles and machines out. This account's sources share the lock."""
        marker = self.marker()
        try:
            with self._turn:
                self._lock.acquire()
        except Timeout:
            raise CopyBusy(
                f"Another DesktopSync is working in {self.root}.",
                remedy="Let it finish, or give each its own folder.",
            ) from None
        try:
            yield marker
        finally:
            with self._turn:
                self._lock.release()

    def erase(self) -> None:
        """Delete our mail and our state, and the directories that this leaves empty."""
        with self.locked():
            for top in (maildir.TOP, f"{REMOVED}/{maildir.TOP}"):
                for directory in [*maildir.directories(str(self.root), top)]:
                    for name in [*maildir.names(f"{self.root}/{directory}")]:
                        (self.root / directory / name).unlink()
            (self.root / maildir.TOP / maildir.LABELS_FILE).unlink(missing_ok=True)
            (self.root / FILE_TOPS["drive"] / NAMES_FILE).unlink(missing_ok=True)
        shutil.rmtree(self.private)
        for top in (maildir.TOP, REMOVED, *FILE_TOPS.values()):
            for directory, _, _ in os.walk(self.root / top, topdown=False):
                with suppress(OSError):
                    os.rmdir(directory)
        with suppress(OSError):
            self.root.rmdir()

    def _foreign(self, marker: Marker) -> str:
        return f"{self.root} holds the copy of {marker.account}, not of {self.identity}."

    def _read_marker(self) -> Marker | None:
        try:
            return msgspec.json.decode(self._marker_file.read_bytes(), type=Marker)
        except (FileNotFoundError, msgspec.DecodeError):
            return None

    def _usable_separator(self) -> str:
        probe = self.private / "probe:2,"
        if sys.platform != "win32":
            with suppress(OSError):
                probe.touch()
                probe.unlink()
                return ":"
        return ";"

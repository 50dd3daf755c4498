"""An account's folder: its marker and its lock."""

import errno
import os
import re
import shlex
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
from filelock import FileLock, Timeout
from msgspec.structs import replace

from desktopsync.core.accounts import ANY_OWNER
from desktopsync.core.errors import BadInput, CopyBusy, CopyMissing, HostChanged, SyncError
from desktopsync.core.messages import msg, with_command
from desktopsync.core.registry import Content
from desktopsync.mirror import maildir
from desktopsync.mirror.disk import Disk

PRIVATE = ".desktopsync"
DOMAIN_PRIVATE = ".desktopsync-domain"
REMOVED = "Removed"
RECORDS = "Records"
NAMES_FILE = "names.jsonl"
MARKER_FILE, LOCK_FILE = "account.json", "lock"
ERASING_FILE = "erasing.json"
"""The marker's name while the copy is being erased."""
_NOTE = re.compile(r"(Calendar|Contacts)/[^/]+/(displayname|color)")


def is_note(path: str) -> bool:
    """Whether it is the file with a calendar's or an address book's name or colour."""
    return bool(_NOTE.fullmatch(path))


MOVE_FILE = "move.json"
"""In the folder that a copy is being moved to."""
MOVED_FILE = "moved.json"
"""The marker's name in the folder that it has left, until that is cleared."""
UNFINISHED = ERASING_FILE, MOVE_FILE, MOVED_FILE
_FORMAT = 1
_NAME_REFUSED = errno.ENOENT, errno.EINVAL, errno.EILSEQ, errno.EPERM, errno.ENOTSUP


class Marker(msgspec.Struct, frozen=True, omit_defaults=True):
    format: int
    account: str
    """Its identity when the copy was made. The names of mail files hold a hash of it."""
    separator: str
    """What stands before the flags in a mail file's name: FAT and NTFS refuse the usual colon."""
    renamed_to: str = ""
    """Its identity since the person accepted a new host name."""

    @property
    def owner(self) -> str:
        return self.renamed_to or self.account


class AccountFolder:
    """Methods raise OSError if the disk fails."""

    def __init__(self, root: Path, name: str, owner: str, disk: Disk) -> None:
        """`owner` is the identity that the account's settings give."""
        self.root, self.name, self.owner, self.disk = root, name, owner, disk
        self.private = root / PRIVATE
        self._mutex = threading.RLock()
        self._marker_file = self.private / MARKER_FILE
        self._lock = FileLock(self.private / LOCK_FILE, timeout=0, mode=0o600, thread_local=False)
        self._probed_device: int | None = None
        self._takes_colons = True

    @property
    def identity(self) -> str:
        """It stays the same when the server gets a new name."""
        return self.marker().account

    def check_free(self) -> None:
        """Raise BadInput unless the folder is new, or was this user's."""
        if marker := self._read_marker():
            if not _is_same_user(marker.owner, self.owner):
                raise BadInput(self._foreign(marker), remedy=msg("Choose another folder."))
        elif any((self.private / name).exists() for name in UNFINISHED):
            raise BadInput(
                msg("{root} holds a copy that is half moved or half erased.", root=self.root),
                remedy=msg("Finish that first, or choose another folder."),
            )
        elif (
            (found := [*maildir.directories(str(self.root))])
            and not any(any(maildir.names(f"{self.root}/{directory}")) for directory in found)
            and any(path.is_file() for path in (self.root / maildir.TOP).rglob("*"))
        ):
            raise BadInput(
                msg("{root} holds the mail of another program.", root=self.root),
                remedy=msg("Choose another folder."),
            )

    def claim(self) -> None:
        """Create the folder and its marker, if they are not there."""
        with self._mutex:
            self.check_free()
            if not self._read_marker():
                self._create()

    def make_directories(self) -> None:
        self.root.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.root.mkdir(mode=0o700, exist_ok=True)
        if not any(self.root.iterdir()):
            with suppress(OSError):  # FAT has no permissions
                self.root.chmod(0o700)
        self.private.mkdir(mode=0o700, exist_ok=True)

    def _create(self) -> None:
        self.make_directories()
        self._write_marker(Marker(_FORMAT, self.owner, self.usable_separator(":")))
        self.disk.flush([str(self.root), str(self.root.parent)])

    def marker(self) -> Marker:
        """Raises unless the folder is there and is this account's."""
        marker, name = self._read_marker(), shlex.quote(self.name)
        if marker is None and self.is_being_erased():
            raise SyncError(
                msg("The copy in {root} is partly erased.", root=self.root),
                remedy=with_command(
                    msg(
                        "Remove the account, and erase the rest: desktopsync remove {name} --erase",
                        name=name,
                    ),
                    msg("Remove the account, and erase the rest."),
                ),
            )
        if marker is None:
            raise CopyMissing(
                msg(
                    "The copy in {root} is missing: the folder is gone, or the hidden "
                    ".desktopsync folder in it is.",
                    root=self.root,
                ),
                remedy=with_command(
                    msg(
                        "If its disk is not connected, connect it. If you have moved the copy, "
                        "change its `folder` in config.yaml. If the copy is gone for good, "
                        "run: desktopsync sync {name} --start-over",
                        name=name,
                    ),
                    msg("If its disk is not connected, connect it."),
                ),
            )
        if not _is_same_user(marker.owner, self.owner):
            raise SyncError(
                self._foreign(marker), remedy=msg("Give each account a folder of its own.")
            )
        if marker.format > _FORMAT:
            raise SyncError(
                msg("{root} was written by a newer DesktopSync.", root=self.root),
                remedy=msg("Upgrade DesktopSync."),
            )
        if self.owner not in (marker.owner, ANY_OWNER):
            raise HostChanged(
                self._foreign(marker),
                remedy=with_command(
                    msg(
                        "Another server needs a folder of its own. If it is the same server under "
                        "a new name, confirm that: desktopsync sync {name} --accept-host",
                        name=name,
                    ),
                    msg("Another server needs a folder of its own."),
                ),
            )
        return marker if self._takes_colons else replace(marker, separator=";")

    def accept_host(self) -> None:
        """After HostChanged."""
        if (marker := self._read_marker()) and _is_same_user(marker.owner, self.owner):
            self._write_marker(replace(marker, renamed_to=self.owner))

    def is_being_erased(self) -> bool:
        marker = self._read_marker(ERASING_FILE)
        return marker is not None and _is_same_user(marker.owner, self.owner)

    def save_stand_in(self) -> None:
        """Moving and erasing need a marker on the disk. The copy's owner can still claim it."""
        if self.owner == ANY_OWNER and not self._marker_file.exists():
            marker = self.marker()
            self.private.mkdir(mode=0o700, exist_ok=True)
            self._write_marker(marker)

    def rename_marker(self, name: str) -> None:
        """From then on nothing syncs here. It needs no room on the disk."""
        self.save_stand_in()
        self.disk.rename(str(self._marker_file), str(self.private / name))
        self.disk.flush([str(self.private)])

    @contextmanager
    def locked(self) -> Iterator[Marker]:
        """Keeps other profiles and machines out. This account's sources share the lock."""
        marker = self.marker()
        with self.exclusive():
            with self._mutex:  # the copy may have been carried to another kind of disk
                if self._probed_device != (device := os.stat(self.private).st_dev):
                    self._takes_colons = self.usable_separator(":") == ":"
                    self._probed_device = device
            yield marker if self._takes_colons else replace(marker, separator=";")

    @contextmanager
    def exclusive(self, patience_s: float = 0) -> Iterator[None]:
        """The lock alone, for a folder that may have no marker."""
        try:
            with self._mutex:
                self._lock.acquire(patience_s)
        except Timeout:
            raise CopyBusy(
                msg("Another DesktopSync is working in {root}.", root=self.root),
                remedy=msg("Let it finish, or give each its own folder."),
            ) from None
        try:
            yield
        finally:
            with self._mutex:
                self._lock.release()

    def usable_separator(self, wanted: str) -> str:
        probe = self.private / f"probe{wanted}2,"
        if sys.platform == "win32":
            return ";"
        try:
            probe.touch()
            probe.unlink(missing_ok=True)
        except OSError as error:  # a full or read-only disk says nothing about names
            return ";" if error.errno in _NAME_REFUSED else wanted
        return wanted

    def _foreign(self, marker: Marker) -> str:
        return msg(
            "{root} holds the copy of {owner}, not of {account}.",
            root=self.root,
            owner=marker.owner,
            account=self.owner,
        )

    def _read_marker(self, name: str = MARKER_FILE) -> Marker | None:
        try:
            marker = msgspec.json.decode((self.private / name).read_bytes(), type=Marker)
        except (FileNotFoundError, msgspec.DecodeError):
            return self._stand_in() if name == MARKER_FILE and self.owner == ANY_OWNER else None
        return None if marker.owner == ANY_OWNER != self.owner else marker

    def _stand_in(self) -> Marker | None:
        """For an archive whose copy has lost its marker, and whose owner is not known."""
        tops = (REMOVED, RECORDS, *(content.value for content in Content))
        unfinished = any((self.private / name).exists() for name in UNFINISHED)
        if unfinished or not any((self.root / top).is_dir() for top in tops):
            return None
        return Marker(_FORMAT, ANY_OWNER, ";" if sys.platform == "win32" else ":")

    def _write_marker(self, marker: Marker) -> None:
        (temporary := self.private / "account.tmp").unlink(missing_ok=True)
        content = [msgspec.json.encode(marker), b"\n"]
        self.disk.replace(str(self._marker_file), str(temporary), content)


def _is_same_user(one: str, other: str) -> bool:
    """Whether two identities differ in nothing but the host. Google has no other name."""

    def without_host(identity: str) -> tuple[str, bool, str]:
        user, at, place = identity.rpartition(" at ")
        host, _, protocol = place.partition(" ")
        return user if at else identity, host == "Google", protocol

    return other == ANY_OWNER or without_host(one) == without_host(other)

"""What a move notes in the new folder, so that it can be resumed or undone."""

import os
import stat
from contextlib import suppress
from pathlib import Path

import msgspec

from desktopsync.mirror.folder import (
    MARKER_FILE,
    MOVE_FILE,
    AccountFolder,
)
from desktopsync.mirror.tree import delete


class OldEntry(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """An entry of the old folder. A directory has neither size nor time."""

    mode: int
    size: int = 0
    modified_ns: int = 0

    @classmethod
    def of(cls, found: os.stat_result) -> "OldEntry":
        if stat.S_ISDIR(found.st_mode):
            return cls(stat.S_IFDIR)
        return cls(stat.S_IFMT(found.st_mode), found.st_size, found.st_mtime_ns)


Plan = dict[str, OldEntry]


class MoveNote(msgspec.Struct):
    origin: bytes
    owner: str
    made_at: int
    """Tells the copy from a later one of the same account, even in the same place."""


def _note_in(folder: AccountFolder) -> MoveNote | None:
    with suppress(FileNotFoundError, NotADirectoryError, msgspec.DecodeError):
        note = msgspec.json.decode((folder.private / MOVE_FILE).read_bytes(), type=MoveNote)
        return note if note.owner == folder.owner else None
    return None


def made_at(folder: AccountFolder) -> int:
    """The marker's time, which a move keeps, in the two-second steps of FAT."""
    return int((folder.private / MARKER_FILE).stat().st_mtime // 2)


def origin_of(folder: AccountFolder) -> Path | None:
    """Where this account's copy comes from, if a move to this folder is unfinished."""
    return Path(os.fsdecode(note.origin)) if (note := _note_in(folder)) else None


def is_copied_from(folder: AccountFolder, original: AccountFolder) -> bool:
    """If not, an unfinished move may hold all that is left of a copy whose disk has died."""
    note = _note_in(folder)
    return note is not None and note.made_at == made_at(original)


def delete_entry(path: Path, seen: OldEntry) -> None:
    """A directory stays if it is not empty."""
    if stat.S_ISDIR(seen.mode):
        with suppress(OSError):
            path.rmdir()
    else:
        delete(path)

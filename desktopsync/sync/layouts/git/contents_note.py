"""What was last written as a book's table of contents. It is in the repository, not the state."""

import hashlib
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from desktopsync.core.chapters import Chapter

NOTE = ".git/desktopsync/contents.json"
_MOST_READ = 6_000_000


class Note(Struct, frozen=True):
    name: str = ""
    chapters: list[Chapter] = []
    pages: dict[str, str] = {}
    """Ids by path."""
    written: str = ""
    facts: str = ""
    settled: str = ""
    """An edit that needs no more sending. Like the two above, a digest."""
    past: list[str] = []
    tip: str = ""
    """The commit that has `written`."""


def note_of(book: Path) -> Note:
    with suppress(OSError, msgspec.DecodeError):
        return msgspec.json.decode((book / NOTE).read_bytes(), type=Note)
    return Note()


def content_at(path: Path) -> bytes:
    """Empty for what is no file. A link is not followed."""
    with suppress(FileNotFoundError, NotADirectoryError):
        if path.is_file() and not path.is_symlink():
            with path.open("rb") as file:
                return file.read(_MOST_READ)
    return b""


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:24]

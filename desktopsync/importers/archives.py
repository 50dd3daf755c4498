"""The files in a zip or tgz archive, as streams. Their names are never used as paths."""

import gzip
import os
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from typing import IO, Any

from desktopsync.core.messages import Message, msg, term
from desktopsync.importers.steps import Steps
from desktopsync.mirror.names import as_text

MOST_FILES = 2_000_000
MOST_GROWTH = 200
_ALWAYS_ALLOWED = 100_000_000
_LONGEST_DESCRIPTION = 1 << 14
_CHUNK = 1 << 22
_DESCRIPTIONS = b"xgXLK"  # the kinds of tar entry that hold the next one's long name and the like
DAMAGE = (
    *(OSError, EOFError, ValueError, RuntimeError),
    *(zlib.error, zipfile.BadZipFile, tarfile.TarError),
)


def reason(error: BaseException) -> str:
    """Of one of DAMAGE, with no full stop."""
    if error.args and isinstance(error.args[0], Message):
        return error.args[0]
    return term(getattr(error, "strerror", None) or as_text(str(error)[:200]).rstrip("."))


def is_archive(start: bytes) -> bool:
    return start.startswith((b"PK\3\4", b"PK\5\6", b"\x1f\x8b"))


def members(file: IO[bytes]) -> Iterator[tuple[str, IO[bytes] | None]]:
    """Each name, with its content if it is an mbox. Raises one of DAMAGE."""
    room = _ALWAYS_ALLOWED + MOST_GROWTH * file.seek(0, os.SEEK_END)
    file.seek(0)
    reader = _zipped if file.read(2) == b"PK" else _tarred
    file.seek(0)
    for number, (name, size, content) in enumerate(reader(file), 1):
        if (room := room - size) < 0:
            raise ValueError(msg("it unpacks to over {number} times its size", number=MOST_GROWTH))
        if number > MOST_FILES:
            raise ValueError(msg("it holds over {number:,} files", number=MOST_FILES))
        if not name.endswith("/"):
            yield name, content


def _is_mbox(name: str) -> bool:
    return name.lower().endswith(".mbox")


def _zipped(file: IO[bytes]) -> Iterator[tuple[str, int, IO[bytes] | None]]:
    with zipfile.ZipFile(file) as archive:
        for info in archive.infolist():
            if not _is_mbox(info.filename):
                yield info.filename, 0, None
            elif info.flag_bits & 1:
                raise ValueError(msg("it has a password"))
            elif info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise ValueError(msg("it is packed by a method other than Deflate"))
            else:
                with archive.open(info) as content:
                    yield info.filename, info.file_size, content


class _Entry(tarfile.TarInfo):
    def _proc_member(self, archive: tarfile.TarFile) -> Any:
        """tarfile's hook for subclasses. It reads a description whole, in quadratic time."""
        if self.size < 0 or (self.type in _DESCRIPTIONS and self.size > _LONGEST_DESCRIPTION):
            raise ValueError(msg("an entry's description is too long"))
        return super()._proc_member(archive)  # type: ignore[misc]


def _tarred(file: IO[bytes]) -> Iterator[tuple[str, int, IO[bytes] | None]]:
    with (
        gzip.GzipFile(fileobj=file, mode="rb") as plain,
        tarfile.open(fileobj=plain, mode="r:", tarinfo=_Entry) as archive,
    ):
        while info := archive.next():
            archive.members.clear()  # type: ignore[attr-defined]
            content = archive.extractfile(info) if info.isreg() and _is_mbox(info.name) else None
            yield info.name + "/" * info.isdir(), info.size, content
        while plain.read(_CHUNK):  # the checksum comes last
            yield "/", _CHUNK, None


def check(file: IO[bytes]) -> Steps:
    """Damage may show only in a checksum at the end, when wrong bytes would be in the copy."""
    try:
        for _, content in members(file):
            yield None, 0, None
            while content and content.read(_CHUNK):
                yield None, 0, None
    except DAMAGE as error:
        damaged = msg("The archive is damaged or cannot be used: {reason}", reason=reason(error))
        raise ValueError(damaged) from error

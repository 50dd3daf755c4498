"""What is in a zip, tar or gzip file, as entries. Nothing is unpacked to disk."""

import io
import re
import tarfile
import time
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from functools import partial
from typing import IO, Any

from desktopsync.core.messages import Message, msg, term
from desktopsync.formats.charsets import decoded
from desktopsync.importers import gunzip, unsupported
from desktopsync.importers.entries import Entry
from desktopsync.importers.unsupported import Unsupported
from desktopsync.mirror.names import as_text

MOST_FILES = 2_000_000
MOST_GROWTH = 200
MOST_DEPTH = 100
_ALWAYS_ALLOWED = 100_000_000
_LONGEST_DESCRIPTION = 1 << 14
_CHUNK = 1 << 22
_DESCRIPTIONS = b"xgXLK"  # the kinds of tar entry that hold the next one's long name and the like
_SMALL, _MOST_SMALL = 1024, 200_000
"""So many small files of a tar are kept in memory: they describe others, which lie far away."""
_HAS_PASSWORD, _IS_UTF8 = 0x1, 0x800
DAMAGE = (
    *(OSError, EOFError, ValueError, RuntimeError),
    *(zlib.error, zipfile.BadZipFile, tarfile.TarError),
)


def reason(error: BaseException) -> str:
    """Of one of DAMAGE, with no full stop."""
    if error.args and isinstance(error.args[0], Message):
        return error.args[0]
    return term(getattr(error, "strerror", None) or as_text(str(error)[:200]).rstrip("."))


def _damaged(error: BaseException) -> BaseException:
    if isinstance(error, Unsupported):
        return error
    said = msg("The archive is damaged or cannot be used: {reason}", reason=reason(error))
    return ValueError(said)


class Room:
    """How much more may be unpacked from one file on the disk."""

    def __init__(self, size: int) -> None:
        self._left = _ALWAYS_ALLOWED + MOST_GROWTH * size

    def take(self, size: int) -> None:
        self._left -= size
        if self._left < 0:
            raise ValueError(msg("it unpacks to over {number} times its size", number=MOST_GROWTH))


class Packed(Entry):
    __slots__ = "_content", "_modified_at", "_opener", "_room", "has_checksum", "number"

    def __init__(self, parent: Entry | None, name: str, where: str, is_folder: bool) -> None:
        super().__init__(parent, name, where, is_folder)
        self.number = 0
        """In its archive, whose own order is the quickest to read."""
        self.has_checksum = False
        self._content: bytes | None = None
        self._modified_at = 0.0
        self._opener: Callable[[], IO[bytes]] = _no_file
        self._room: Room | None = None

    @property
    def modified_at(self) -> float:
        return self._modified_at

    def open(self) -> IO[bytes]:
        return self._opener() if self._content is None else io.BytesIO(self._content)

    def release(self) -> None:
        super().release()
        self._content = None

    def check(self) -> Iterator[None]:
        """Damage may show only in a checksum at the end, when wrong bytes would be in the copy."""
        if not self.has_checksum or self._content is not None:
            return
        size, last = 0, b""
        try:
            with self.open() as file:
                while chunk := file.read(_CHUNK):
                    size, last = size + len(chunk), chunk
                    if self._room:
                        self._room.take(len(chunk))
                    if size > _CHUNK:
                        yield
        except DAMAGE as error:
            raise _damaged(error) from error
        self.size, self.has_checksum = size, False
        if size == len(last):
            self._content = last


def _no_file() -> IO[bytes]:
    raise ValueError(msg("It is no ordinary file"))


def gunzipped(entry: Entry, room: Room, closing: ExitStack) -> Packed:
    """Its size is the packed one until it has been checked."""
    name = re.sub(r"\.gz\Z", "", entry.name, flags=re.I)
    plain = Packed(entry.parent, name, entry.where, False)
    plain.size, plain._modified_at = entry.size, entry.modified_at
    plain.has_checksum, plain._room = True, room
    read_at = gunzip.Gunzip(closing.enter_context(entry.open())).read_at
    plain._opener = lambda: gunzip.part(read_at, 0, 1 << 62 if plain.has_checksum else plain.size)
    try:
        plain.start  # noqa: B018
    except DAMAGE as error:
        raise _damaged(error) from error
    return plain


def is_archive(entry: Entry) -> bool:
    return _is_zip(entry) or entry.start[257:262] == b"ustar"


def _is_zip(entry: Entry) -> bool:
    return entry.start.startswith((b"PK\3\4", b"PK\5\6"))


def opened(entry: Entry, room: Room, closing: ExitStack) -> tuple[Entry, Iterator[None]]:
    """Its top folder, which has no name, and the steps of the work that fills it."""
    top = Packed(entry.parent, "", entry.where, True)
    return top, _list(top, entry, room, closing)


def _list(top: Packed, entry: Entry, room: Room, closing: ExitStack) -> Iterator[None]:
    try:
        file = closing.enter_context(entry.open())
        if _is_zip(entry):
            _list_zip(top, closing.enter_context(zipfile.ZipFile(file)), room)
        else:
            yield from _list_tar(top, file, room)
    except DAMAGE as error:
        raise _damaged(error) from error


def _add(top: Packed, path: str, number: int, is_folder: bool) -> Packed:
    if number > MOST_FILES:
        raise ValueError(msg("it holds over {number:,} files", number=MOST_FILES))
    names = [name for name in path.split("/") if name not in ("", ".", "..")]
    if len(names) > MOST_DEPTH:
        raise ValueError(msg("its folders are nested over {number} deep", number=MOST_DEPTH))
    last = None if is_folder else names.pop() if names else "_"
    folder = top
    for name in names:
        if (inner := folder.children.get(name)) is None or not inner.is_folder:
            if inner:
                folder.children[f"{name}/{number}"] = inner
            where = f"{folder.where}{': ' if folder is top else '/'}{name}"
            inner = folder.children[name] = Packed(folder, name, where, True)
            inner.number = number
        assert isinstance(inner, Packed)
        folder = inner
    if last is None:
        return folder
    is_repeated = last in folder.children
    member = Packed(folder, last, f"{top.where}: {path}" + f" ({number})" * is_repeated, False)
    member.number = number
    folder.children[f"{last}/{number}" if is_repeated else last] = member
    return member


def _list_zip(top: Packed, archive: zipfile.ZipFile, room: Room) -> None:
    infos = archive.infolist()
    room.take(sum(info.file_size for info in infos))
    if (files := [info for info in infos if info.file_size]) and all(
        info.flag_bits & _HAS_PASSWORD for info in files
    ):
        raise Unsupported(unsupported.PASSWORD)
    # Names that are not marked are in the code page of the computer that made the zip.
    unmarked = [info.filename for info in infos if not info.flag_bits & _IS_UTF8]
    spelt = decoded("\n".join(unmarked).encode("cp437", "replace")).split("\n")
    names = dict(zip(unmarked, spelt, strict=True)) if len(spelt) == len(unmarked) else {}
    for number, info in enumerate(infos, 1):
        path = names.get(info.filename, info.filename).replace("\\", "/")
        if not (member := _add(top, path, number, path.endswith("/"))).is_folder:
            member.size, member.has_checksum = info.file_size, True
            member._opener = partial(_open_zipped, archive, info)
            with suppress(ValueError, OverflowError):
                member._modified_at = time.mktime((*info.date_time, 0, 0, -1))


def _open_zipped(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> IO[bytes]:
    if info.flag_bits & _HAS_PASSWORD:
        raise Unsupported(unsupported.PASSWORD)
    # zipfile cannot bound what the other methods unpack at once.
    if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise Unsupported(unsupported.PACKED)
    return archive.open(info)


class _TarEntry(tarfile.TarInfo):
    def _proc_member(self, archive: tarfile.TarFile) -> Any:
        """tarfile's hook for subclasses. It reads a description whole, in quadratic time."""
        if self.size < 0 or (self.type in _DESCRIPTIONS and self.size > _LONGEST_DESCRIPTION):
            raise ValueError(msg("an entry's description is too long"))
        return super()._proc_member(archive)  # type: ignore[misc]


def _list_tar(top: Packed, file: IO[bytes], room: Room) -> Iterator[None]:
    """Reads all of it, so that a checksum at its end is checked."""

    def read_at(offset: int, size: int) -> bytes:
        file.seek(offset)
        return file.read(size)

    files: dict[str, Packed] = {}
    number = small = 0
    with tarfile.open(fileobj=file, mode="r:", tarinfo=_TarEntry, encoding="utf-8") as archive:
        while info := archive.next():
            archive.members.clear()  # type: ignore[attr-defined]
            room.take(info.size + tarfile.BLOCKSIZE)
            number += 1
            member = _add(top, info.name, number, info.isdir())
            member._modified_at = info.mtime
            if info.islnk() and (twin := files.get(info.linkname)):  # as in Dovecot's Maildirs
                room.take(twin.size)
                member.size, member._opener = twin.size, twin._opener
            elif info.isreg() and not info.issparse():
                files[info.name] = member
                member.size = info.size
                member._opener = partial(gunzip.part, read_at, info.offset_data, info.size)
                if info.size <= _SMALL and (small := small + 1) <= _MOST_SMALL:
                    member._opener = partial(io.BytesIO, read_at(info.offset_data, info.size))
                for offset in range(_CHUNK, info.size, _CHUNK):
                    read_at(info.offset_data + offset, 1)
                    yield
            if number % 1000 == 0:
                yield
        # tarfile takes a header that is damaged or missing for the end.
        if read_at(archive.offset, tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
            raise ValueError(msg("it is cut short"))
    while chunk := file.read(_CHUNK):
        room.take(len(chunk))
        yield

"""All the mail at a path, in an order that can be taken up again at any message."""

import os
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import IO

from msgspec import Struct
from msgspec.structs import replace

from desktopsync.core.model import SEEN
from desktopsync.formats.mail import letter
from desktopsync.formats.mail.letter import Letter, Skip
from desktopsync.importers import maildirs, mbox, packed
from desktopsync.importers.labels import ARCHIVE
from desktopsync.mirror import maildir
from desktopsync.mirror.disk import stamp_of
from desktopsync.mirror.names import as_text

_USUAL_SIZE = 50_000
_BOOKKEEPING = ".", "dovecot-", "dovecot.", "maildirfolder", "maildirsize"


class Place(Struct, frozen=True, array_like=True, gc=False):
    """What comes up to here has been read."""

    source: bytes = b""
    stamp: str = ""
    """A file that has changed since is read from its start."""
    member: int = 0
    offset: int = 0
    name: bytes = b""


Found = Letter | Skip | None
"""None only says that work goes on."""
_Steps = Iterator[tuple[Place | None, float, Found]]


def walk(origin: str, after: Place, besides: Path) -> _Steps:
    """Each with its place, if it can be resumed from, and the share of the whole that is done."""
    sources = sorted(_sources(origin, besides), key=lambda source: os.fsencode(source[0]))
    whole, done = sum(weight for _, weight in sources) or 1, 0
    for path, weight in sources:
        if (key := os.fsencode(path)) >= after.source:
            start = after if key == after.source else Place(key)
            is_eml = path.lower().endswith(".eml")
            read = _maildir if os.path.isdir(path) else _eml if is_eml else _file
            try:
                for place, share, found in read(path, _folder(origin, path), start):
                    yield place, (done + share * weight) / whole, found
            except packed.DAMAGE as error:
                why = getattr(error, "strerror", None) or str(error)[:200]
                yield None, done / whole, Skip(letter.UNREADABLE, path, f"{why.rstrip('.')}.")
        done += weight


def _sources(origin: str, besides: Path) -> Iterator[tuple[str, int]]:
    """Maildirs and files, with a guess at their sizes."""
    if not os.path.isdir(origin):
        yield origin, _size(origin)
        return
    refused: list[OSError] = []
    for path, directories, files in os.walk(origin, onerror=refused.append):
        if Path(path).resolve() == besides:
            directories.clear()
            continue
        if parts := {"cur", "new"}.intersection(directories):
            directories[:] = set(directories).difference(maildir.PARTS)
            yield path, _USUAL_SIZE * sum(_count(f"{path}/{part}") for part in parts)
        others = (f"{path}/{name}" for name in files if not name.startswith(_BOOKKEEPING))
        yield from ((file, _size(file)) for file in others)
    yield from ((error.filename, 0) for error in refused)


def _size(path: str) -> int:
    return os.path.getsize(path) if os.path.isfile(path) else 0


def _count(path: str) -> int:
    return len(os.listdir(path)) if os.access(path, os.R_OK) else 0


def _folder(origin: str, path: str) -> tuple[str, ...]:
    names: list[str] = []
    for name in Path(as_text(os.path.relpath(path, origin))).parts:
        names += name.split(".") if name[0] == "." else [name.removesuffix(".sbd")]  # Maildir++
    return tuple(filter(None, names))


def _maildir(path: str, folder: tuple[str, ...], after: Place) -> _Steps:
    if not folder:
        own = as_text(os.path.basename(path)).lstrip(".")
        folder = ("INBOX" if own.lower() in ("maildir", "mail", "") else own,)
    names = maildirs.files(path)
    for number, (name, file) in enumerate(names, 1):
        if name > after.name:
            yield Place(after.source, name=name), number / len(names), maildirs.read(file, folder)


def _eml(path: str, folder: tuple[str, ...], after: Place) -> _Steps:
    if not after.name:
        found = maildirs.read(path, folder[:-1] or (ARCHIVE,))
        if isinstance(found, Letter):  # the file's time is when it was saved
            found = replace(found, flags=frozenset({SEEN}), arrived_at=None)
        yield Place(after.source, name=b"read"), 1, found


def _file(path: str, folder: tuple[str, ...], after: Place) -> _Steps:
    stat = os.stat(path)
    if not os.path.isfile(path):
        raise ValueError("It is no ordinary file")
    if after.stamp != (stamp := stamp_of(stat)):
        after = Place(after.source)
    with open(path, "rb") as file:
        is_packed = packed.is_packed(file.peek(4))
        if is_packed and not after.stamp:
            yield from _check(file)
        contents = packed.members(file) if is_packed else [("", file)]
        for number, (name, content) in enumerate(contents):
            if number < after.member:
                continue
            where = f"{path}: {name}" if name else path
            offset = after.offset if number == after.member else 0
            title = PurePosixPath(as_text(name or os.path.basename(path))).name
            own = *folder[:-1], title[:-5] if title.lower().endswith(".mbox") else title
            skipped = [(0, Skip(letter.NOT_MAIL, where))]
            for end, found in mbox.letters(content, where, own, offset) if content else skipped:
                share = file.tell() / max(1, stat.st_size)
                yield Place(after.source, stamp, number, end), share, found


def _check(file: IO[bytes]) -> _Steps:
    """Damage may show only in a checksum at the end, when wrong bytes would be in the copy."""
    try:
        for _, content in packed.members(file):
            yield None, 0, None
            while content and content.read(mbox.CHUNK):
                yield None, 0, None
    except packed.DAMAGE as error:
        raise ValueError(f"The archive is damaged or cannot be used: {error}") from error

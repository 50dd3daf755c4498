"""A file or folder to import, which looks the same on a disk and inside an archive."""

import io
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from stat import S_ISREG
from typing import IO, Any, TypeVar

from desktopsync.core.messages import msg

START = 4096
_SMALL = 1 << 16
_T = TypeVar("_T")


class Entry:
    """Its name is only text: it is never used to make a path."""

    __slots__ = "_children", "_facts", "_parent", "_start", "is_folder", "name", "size", "where"

    def __init__(self, parent: "Entry | None", name: str, where: str, is_folder: bool) -> None:
        self._parent = parent
        self.name = name
        self.where = where
        self.is_folder = is_folder
        self.size = 0
        self._children: dict[str, Entry] | None = None
        self._facts: dict[object, Any] | None = None
        self._start: bytes | None = None

    @property
    def parent(self) -> "Entry | None":
        return self._parent

    @property
    def children(self) -> "dict[str, Entry]":
        if self._children is None:
            self._children = self._list() if self.is_folder else {}
        return self._children

    @property
    def modified_at(self) -> float:
        return 0

    @property
    def start(self) -> bytes:
        """Enough of a file to tell its format by."""
        if self._start is None:
            with self.open() as file:
                self._start = file.read(START)
        return self._start

    def release(self) -> None:
        self._start = None

    def open(self) -> IO[bytes]:
        raise IsADirectoryError(self.where)

    def read(self) -> bytes:
        with self.open() as file:
            return file.read()

    def find(self, *names: str) -> "Entry | None":
        entry: Entry | None = self
        for name in names:
            entry = entry and entry.children.get(name)
        return entry

    def sibling(self, name: str) -> "Entry | None":
        return self.parent.find(name) if self.parent else None

    def above(self) -> "Iterator[Entry]":
        """The folders that it is in, the nearest first."""
        entry = self.parent
        while entry:
            yield entry
            entry = entry.parent

    def fact(self, learn: Callable[..., _T], *more: object) -> _T:
        """`learn(self, *more)`, worked out once. For what all the files of a folder share."""
        if self._facts is None:
            self._facts = {}
        if learn not in self._facts:
            self._facts[learn] = learn(self, *more)
        fact: _T = self._facts[learn]
        return fact

    @contextmanager
    def real_path(self, scratch: str | None) -> Iterator[str]:
        """For libraries that take no stream. A packed file is copied into `scratch` meanwhile."""
        prefix = f"{os.getpid()}-"
        if scratch:
            os.makedirs(scratch, 0o700, exist_ok=True)
            for name in os.listdir(scratch):
                if not name.startswith(prefix):  # left by a crash
                    os.unlink(f"{scratch}/{name}")
        handle, path = tempfile.mkstemp(prefix=prefix, dir=scratch)
        try:
            with open(handle, "wb") as copy, self.open() as file:
                shutil.copyfileobj(file, copy)
            yield path
        finally:
            os.unlink(path)

    def _list(self) -> "dict[str, Entry]":
        return {}


class OnDisk(Entry):
    __slots__ = "_is_file", "_modified_at", "_whole", "refusal"

    def __init__(self, parent: Entry | None, name: str, path: str, is_folder: bool) -> None:
        super().__init__(parent, name, path, is_folder)
        self.refusal: OSError | None = None
        """Why a folder could not be listed."""
        self._whole: bytes | None = None
        self._is_file = False
        self._modified_at = 0.0
        if not is_folder:
            try:
                stat = os.stat(path)
            except OSError as error:
                self.refusal = error
            else:
                self._is_file = S_ISREG(stat.st_mode)
                self.size, self._modified_at = stat.st_size, stat.st_mtime

    @property
    def parent(self) -> Entry | None:
        """Also above the path that was given, where a program may keep its settings."""
        if not self._parent and (path := os.path.dirname(self.where)) != self.where:
            self._parent = on_disk(path)
        return self._parent

    @property
    def modified_at(self) -> float:
        return self._modified_at

    def open(self) -> IO[bytes]:
        if not self._is_file:  # opening a pipe would wait for ever
            raise self.refusal or ValueError(msg("It is no ordinary file"))
        return open(self.where, "rb") if self._whole is None else io.BytesIO(self._whole)

    @property
    def start(self) -> bytes:
        """A small file is kept until it is released, which spares opening it again."""
        if self._start is None and self._is_file and self.size < _SMALL:
            with open(self.where, "rb", buffering=0) as file:
                self._whole = file.readall()
            self._start = self._whole[:START]
        return self._start or super().start

    def release(self) -> None:
        self._start = self._whole = None

    def find(self, *names: str) -> Entry | None:
        if self._children is None and names and not os.path.lexists(f"{self.where}/{names[0]}"):
            return None  # spares listing the folders above the path that was given
        return super().find(*names)

    @contextmanager
    def real_path(self, scratch: str | None) -> Iterator[str]:
        yield self.where

    def _list(self) -> dict[str, Entry]:
        try:
            with os.scandir(self.where) as listed:
                return {
                    one.name: OnDisk(self, one.name, one.path, one.is_dir(follow_symlinks=False))
                    for one in listed
                }
        except OSError as error:
            self.refusal = error
            return {}


def on_disk(path: str | os.PathLike[str]) -> OnDisk:
    path = os.path.abspath(path)
    return OnDisk(None, os.path.basename(path), path, os.path.isdir(path))

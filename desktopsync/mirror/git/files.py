"""Files in a directory and in commits, compared by their blob ids."""

import os
import stat
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from desktopsync.core.errors import ItemRejected
from desktopsync.mirror.git.notes import RAW
from desktopsync.mirror.git.objects import id_of_blob
from desktopsync.mirror.git.revision import split_path
from desktopsync.mirror.git.store import GitDirectory

OTHER = b"not a file"


class Change(Struct, frozen=True):
    """Blob ids, empty where there is no file."""

    path: str
    old: bytes
    new: bytes


class Files:
    """A directory of files. No link in it is followed."""

    def __init__(self, store: GitDirectory, top: Path) -> None:
        self._store, self.top = store, top
        self._touched: set[Path] = set()

    def id_at(self, path: str) -> bytes:
        try:
            for above in reversed(Path(path).parents[:-1]):
                if not stat.S_ISDIR(os.lstat(self.top / above).st_mode):
                    return OTHER
            if not stat.S_ISREG(os.lstat(self.top / path).st_mode):
                return OTHER
            return id_of_blob((self.top / path).read_bytes())
        except FileNotFoundError:
            return b""
        except OSError:
            return OTHER

    def put(self, path: str, content: bytes, at: float | None = None) -> None:
        staged = self._store.stage([content])
        if at is not None:
            os.utime(staged, (at, at))
        self._store.flush([staged])
        self.take(staged, path)

    def take(self, origin: str | Path, path: str) -> None:
        self._touched |= self._store.make_folder((self.top / path).parent)
        self._store.disk.rename(str(origin), str(self.top / path))

    def remove(self, path: str) -> None:
        (self.top / path).unlink(missing_ok=True)
        self._touched |= {self.top / above for above in Path(path).parents}
        with suppress(OSError):  # it is not empty
            for above in Path(path).parents[:-1]:
                (self.top / above).rmdir()

    def flush(self) -> None:
        self._store.flush(path for path in self._touched if path.is_dir())


def is_page(path: str) -> bool:
    hidden = any(part.startswith((".", "~$")) or part == "node_modules" for part in path.split("/"))
    return is_markdown(path) and not hidden


def is_markdown(path: str) -> bool:
    return path.lower().endswith(".md")


def is_safe(path: str) -> bool:
    with suppress(ItemRejected):
        outside = os.name == "nt" and ("\\" in path or ":" in path)
        return split_path(path)[0] != RAW.encode() and not outside
    return False


def changes_between(store: GitDirectory, old: bytes, new: bytes) -> list[Change]:
    """Links and submodules count as absent."""
    found = []
    for delta in store.changes(old, new):
        sides = delta.old_file, delta.new_file
        was, now = (side.id.raw if stat.S_ISREG(side.mode) else b"" for side in sides)
        if was != now and is_safe(path := os.fsdecode(delta.new_file.raw_path)):
            found.append(Change(path, was, now))
    return found


def blob_at(store: GitDirectory, commit: bytes, path: str) -> bytes:
    with suppress(KeyError):
        entry = store.repo.revparse_single(f"{commit.hex()}:{path}")
        return entry.id.raw if entry.type_str == "blob" else b""
    return b""


def renames(store: GitDirectory, old: bytes, new: bytes) -> list[tuple[str, str]]:
    from pygit2.enums import DiffFind

    diff = store.repo.diff(old.hex(), new.hex())
    diff.find_similar(DiffFind.FIND_RENAMES)
    pairs = ((delta.old_file.path, delta.new_file.path) for delta in diff.deltas)
    return [pair for pair in pairs if pair[0] != pair[1] and all(map(is_safe, pair))]

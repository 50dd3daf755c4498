"""Walks, copies and deletes trees of files. No link inside one is followed."""

import os
import shutil
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path


def walk(top: Path) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Each entry with its path from `top`, a directory before what it holds."""
    todo = [""] if top.is_dir() else []
    while todo:
        with os.scandir(top / (above := todo.pop())) as listing:
            entries = sorted(listing, key=lambda entry: entry.name)
        for entry in entries:
            if f"{above}{entry.name}" == "lost+found":  # the system's, and closed to us
                continue
            if entry.is_dir(follow_symlinks=False):
                todo.append(f"{above}{entry.name}/")
            yield f"{above}{entry.name}", entry


def copy_properties(origin: Path, target: Path, found: os.stat_result, *, modes: bool) -> None:
    """Its times, and with `modes` its permissions and attributes, where the disk has such."""
    if modes:
        with suppress(OSError):
            shutil.copystat(origin, target)
    os.utime(target, ns=(found.st_atime_ns, found.st_mtime_ns))


def delete(path: Path) -> None:
    """A file, a link or a whole tree, even a read-only one. It need not be there."""
    with suppress(FileNotFoundError, NotADirectoryError):
        if is_directory := stat.S_ISDIR(path.lstat().st_mode):
            for inner in [*path.iterdir()]:
                delete(inner)
        remove = path.rmdir if is_directory else path.unlink
        try:
            remove()
        except PermissionError:  # Windows minds the file's own mode, and Git's are read-only
            for each in (path.parent, path)[: 1 if path.is_symlink() else 2]:
                each.chmod(each.stat().st_mode | stat.S_IWUSR)
            remove()


def prune(root: Path, tops: Iterable[str]) -> None:
    """Remove the empty directories among `tops` and below them."""
    for top in tops:
        for directory, _, _ in os.walk(root / top, topdown=False):
            with suppress(OSError):
                os.rmdir(directory)


def files_in(root: Path) -> Iterator[str]:
    """All that is no directory. One that cannot be read, or is a repository, stands for itself."""
    for name in sorted(os.listdir(root)) if root.is_dir() else ():
        path = root / name
        if path.is_symlink() or not path.is_dir() or name == ".git" or not os.access(path, os.R_OK):
            yield str(path)
        else:
            yield from files_in(path)

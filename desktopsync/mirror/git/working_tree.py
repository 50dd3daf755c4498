"""The files that the person works in."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from desktopsync.mirror.git.files import (
    OTHER,
    Change,
    Files,
    blob_at,
    changes_between,
    is_markdown,
    is_page,
    is_safe,
    renames,
)
from desktopsync.mirror.git.notes import CHECKOUT, IGNORE_LIST, is_on_branch
from desktopsync.mirror.git.obstacles import BRANCH
from desktopsync.mirror.git.store import GitDirectory


class WorkingTree:
    """It follows the commits that we make, except in files that hold work of the person's."""

    def __init__(self, store: GitDirectory) -> None:
        self._store, self._files = store, Files(store, store.root)
        self._owed = store.own / "owed"
        self.behind = self._load("behind")
        """The files that could not follow, each with the blob that it is an edit of."""
        self._shelved = self._load("shelved")
        """Likewise, for edits that have left it since. They may return from a stash or a branch."""

    def expect_commits(self, spared: Sequence[str]) -> None:
        """So that it follows them even after a crash."""
        if is_on_branch(self._store.root, BRANCH):
            owed = self._read_owed() or [self._store.tip(BRANCH).hex()]
            self._store.replace(self._owed, msgspec.json.encode([*owed, *spared]))

    def _read_owed(self) -> list[str]:
        """The commit that it has, and then the paths that are to be left alone."""
        with suppress(FileNotFoundError, msgspec.DecodeError):
            return msgspec.json.decode(self._owed.read_bytes(), type=list[str])
        return []

    def follow(self) -> None:
        store = self._store
        if is_on_branch(store.root, BRANCH) and (tip := store.tip(BRANCH)):
            if owed := self._read_owed():
                self._follow(bytes.fromhex(owed[0]), tip, {*owed[1:]})
            for path, base in list(self.behind.items()):
                self._update(Change(path, bytes.fromhex(base), blob_at(store, tip, path)))
            self._files.flush()
        self.save()
        self._owed.unlink(missing_ok=True)

    def save(self) -> None:
        for name, bases in ("shelved", self._shelved), ("behind", self.behind):
            if bases != self._load(name):
                self._store.replace(self._store.own / f"{name}.json", msgspec.json.encode(bases))

    def take_base(self, change: Change) -> bytes:
        """The blob that the person's commit is an edit of."""
        store = self._store
        shelved = bytes.fromhex(self._shelved.pop(change.path, ""))
        if change.path in self.behind:
            return bytes.fromhex(self.behind.pop(change.path))
        others = [shelved] * (shelved != change.new)  # or it is a revert
        if owed := self._read_owed():  # the sync was stopped before the file could follow
            others.append(blob_at(store, bytes.fromhex(owed[0]), change.path))
        bases = change.old, *(base for base in others if base and store.has(base))
        if not (change.old and change.new and bases[1:]):
            return change.old
        lines = {*store.read(change.new).splitlines()}
        return min(bases, key=lambda base: len(lines ^ {*store.read(base).splitlines()}))

    def _load(self, name: str) -> dict[str, str]:
        with suppress(FileNotFoundError, msgspec.DecodeError):
            content = (self._store.own / f"{name}.json").read_bytes()
            return msgspec.json.decode(content, type=dict[str, str])
        return {}

    def _follow(self, old: bytes, new: bytes, spared: set[str]) -> None:
        changes = [c for c in changes_between(self._store, old, new) if c.path not in spared]
        for change in (change for change in changes if not change.new):
            self._update(change)
        # An edit goes with its page, or a commit would make a second page of it.
        left = {change.path for change in changes if not change.new} & self.behind.keys()
        for origin, target in renames(self._store, old, new) if left else ():
            is_file = self._files.id_at(origin) not in (b"", OTHER)
            if origin in left and is_file and not self._files.id_at(target):
                self.behind[target] = self.behind.pop(origin)
                self.save()
                self._files.take(self._store.root / origin, target)
        for change in (change for change in changes if change.new):
            self._update(change)

    def _update(self, change: Change) -> None:
        path = change.path
        if (found := self._files.id_at(path)) not in (change.old, change.new):
            self.behind.setdefault(path, change.old.hex())
            return
        if (base := self.behind.pop(path, "")) and found.hex() != base:
            self._shelved[path] = base
        if found != change.new and change.new:
            own = self._store.root / CHECKOUT / path
            at = own.stat().st_mtime if own.is_file() else None
            self._files.put(path, self._store.read(change.new), at)
        elif found != change.new:
            self._files.remove(path)


def uncommitted_pages(store: GitDirectory) -> list[str]:
    """The Markdown files that the working tree has otherwise than our branch, or lacks.

    The ignore list is among them, or what it names would be published without it.
    """
    tip, files = store.tip(BRANCH), Files(store, store.root)
    committed = {c.path: c.new for c in changes_between(store, b"", tip)} if tip else {}
    return sorted(
        path
        for path in {IGNORE_LIST, *filter(is_markdown, committed), *_pages_under(store.root)}
        if files.id_at(path) not in (committed.get(path, b""), OTHER)
        and (path in committed or path == IGNORE_LIST or not store.repo.path_is_ignored(path))
    )


def is_committed(store: GitDirectory, path: str, file: Path) -> bool:
    tip = store.tip(BRANCH)
    return bool(tip) and Files(store, file.parent).id_at(file.name) == blob_at(store, tip, path)


def _pages_under(root: Path) -> Iterator[str]:
    for above, below, names in os.walk(root):
        below[:] = [name for name in below if is_page(f"{name}/a.md")]
        paths = (Path(above, name).relative_to(root).as_posix() for name in names)
        yield from (path for path in paths if is_page(path) and is_safe(path))

"""Files that follow our branch: the person's working tree, and the sync's own checkout."""

import os
import posixpath
import shutil
import stat
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from desktopsync.core.errors import ItemRejected
from desktopsync.mirror.git.notes import CHECKOUT, RAW, is_on_branch, seen_file
from desktopsync.mirror.git.objects import id_of_blob
from desktopsync.mirror.git.obstacles import BRANCH
from desktopsync.mirror.git.revision import split_path
from desktopsync.mirror.git.store import GitDirectory

Merge = Callable[[str, bytes, bytes, bytes], bytes]
"""From a path, the base, what was committed and what the sync has, to what the sync gets."""
_OTHER = b"not a file"


class _Change(Struct, frozen=True):
    """Blob ids, empty where there is no file."""

    path: str
    old: bytes
    new: bytes


class _Files:
    """A directory of files. No link in it is followed."""

    def __init__(self, store: GitDirectory, top: Path) -> None:
        self._store, self.top = store, top
        self._touched: set[Path] = set()

    def id_at(self, path: str) -> bytes:
        try:
            for above in reversed(Path(path).parents[:-1]):
                if not stat.S_ISDIR(os.lstat(self.top / above).st_mode):
                    return _OTHER
            if not stat.S_ISREG(os.lstat(self.top / path).st_mode):
                return _OTHER
            return id_of_blob((self.top / path).read_bytes())
        except FileNotFoundError:
            return b""
        except OSError:
            return _OTHER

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


class WorkingTree:
    """It follows the commits that we make, except in files that hold work of the person's."""

    def __init__(self, store: GitDirectory) -> None:
        self._store, self._files = store, _Files(store, store.root)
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
                self._update(_Change(path, bytes.fromhex(base), _blob_at(store, tip, path)))
            self._files.flush()
        self.save()
        self._owed.unlink(missing_ok=True)

    def save(self) -> None:
        for name, bases in ("shelved", self._shelved), ("behind", self.behind):
            if bases != self._load(name):
                self._store.replace(self._store.own / f"{name}.json", msgspec.json.encode(bases))

    def take_base(self, change: _Change) -> bytes:
        """The blob that the person's commit is an edit of."""
        store = self._store
        shelved = bytes.fromhex(self._shelved.pop(change.path, ""))
        if change.path in self.behind:
            return bytes.fromhex(self.behind.pop(change.path))
        if not (change.old and change.new and shelved and store.has(shelved)):
            return change.old
        lines = {*store.read(change.new).splitlines()}
        bases = change.old, *[shelved] * (shelved != change.new)  # or it is a revert
        return min(bases, key=lambda base: len(lines ^ {*store.read(base).splitlines()}))

    def _load(self, name: str) -> dict[str, str]:
        with suppress(FileNotFoundError, msgspec.DecodeError):
            content = (self._store.own / f"{name}.json").read_bytes()
            return msgspec.json.decode(content, type=dict[str, str])
        return {}

    def _follow(self, old: bytes, new: bytes, spared: set[str]) -> None:
        changes = [c for c in _changes(self._store, old, new) if c.path not in spared]
        for change in (change for change in changes if not change.new):
            self._update(change)
        # An edit goes with its page, or a commit would make a second page of it.
        left = {change.path for change in changes if not change.new} & self.behind.keys()
        for origin, target in _renames(self._store, old, new) if left else ():
            is_file = self._files.id_at(origin) not in (b"", _OTHER)
            if origin in left and is_file and not self._files.id_at(target):
                self.behind[target] = self.behind.pop(origin)
                self.save()
                self._files.take(self._store.root / origin, target)
        for change in (change for change in changes if change.new):
            self._update(change)

    def _update(self, change: _Change) -> None:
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


def make_checkout(store: GitDirectory, commit: bytes, at: float) -> None:
    """Aside, and then moved into place: half of it would count as deletions."""
    top = store.root / CHECKOUT
    shutil.rmtree(aside := top.with_suffix(".new"), ignore_errors=True)
    made = store.make_folder(aside / RAW)
    for change in _changes(store, b"", commit) if commit else ():
        with suppress(FileExistsError):  # to some disks, two names are one
            made |= {*store.make_folder((file := aside / change.path).parent), file}
            store.disk.write(str(file), [store.read(change.new)])
            os.utime(file, (at, at))
    store.flush(made)
    store.replace(seen_file(store.root), commit.hex().encode())
    store.disk.rename(str(aside), str(top))
    store.flush([store.own])


def take_commits(store: GitDirectory, at: float, merge: Merge | None) -> list[str]:
    """Bring the sync's checkout up to our branch. Gives the paths that have changed in it.

    Without `merge` the commits are our own, and so are not made of the working tree's files.
    """
    seen, tip = bytes.fromhex(seen_file(store.root).read_text()), store.tip(BRANCH)
    if not tip or tip == seen:
        return []
    files, working = _Files(store, store.root / CHECKOUT), WorkingTree(store)
    if is_known := not seen or store.has(seen):
        changes = _changes(store, seen, tip)
    else:  # rewritten and pruned since
        names = (p.relative_to(files.top).as_posix() for p in files.top.rglob("*") if p.is_file())
        paths = {*names, *(change.path for change in _changes(store, b"", tip))}
        changes = [_Change(path, files.id_at(path), _blob_at(store, tip, path)) for path in paths]
    changes = [change for change in changes if files.id_at(change.path) != change.new]
    if is_known and any(not change.new for change in changes):
        for origin, target in _renamed_folders(store, seen, tip):
            if (files.top / origin).is_dir() and not files.id_at(target):
                files.take(files.top / origin, target)
    for change in sorted(changes, key=lambda change: bool(change.new)):
        path = change.path
        base = working.take_base(change) if merge else change.old
        if not change.new:
            files.remove(path)
        elif (found := files.id_at(path)) not in (change.new, _OTHER):
            content = store.read(change.new)
            if merge and found and change.old and found != base:
                was = store.read(base) if base and store.has(base) else b""
                content = merge(path, was, content, (files.top / path).read_bytes())
            files.put(path, content, at)
    files.flush()
    store.replace(seen_file(store.root), tip.hex().encode())
    working.save()
    return [change.path for change in changes]


def uncommitted_pages(store: GitDirectory) -> list[str]:
    """The Markdown files that the working tree has otherwise than our branch, or lacks."""
    tip, files = store.tip(BRANCH), _Files(store, store.root)
    committed = {c.path: c.new for c in _changes(store, b"", tip)} if tip else {}
    return sorted(
        path
        for path in {*filter(_is_page, committed), *_pages_under(store.root)}
        if files.id_at(path) not in (committed.get(path, b""), _OTHER)
        and (path in committed or not store.repo.path_is_ignored(path))
    )


def lacking_pages(store: GitDirectory) -> list[str]:
    """Those of our branch that are no longer in the sync's checkout."""
    tip, top = store.tip(BRANCH), store.root / CHECKOUT
    pages = filter(_is_page, (change.path for change in _changes(store, b"", tip))) if tip else ()
    return [path for path in pages if not os.path.lexists(f"{top}/{path}")]


def _pages_under(root: Path) -> Iterator[str]:
    for above, below, names in os.walk(root):
        below[:] = [name for name in below if _is_page(f"{name}/a.md")]
        paths = (Path(above, name).relative_to(root).as_posix() for name in names)
        yield from (path for path in paths if _is_page(path) and _is_safe(path))


def _is_page(path: str) -> bool:
    hidden = any(part.startswith((".", "~$")) or part == "node_modules" for part in path.split("/"))
    return path.lower().endswith(".md") and not hidden


def _is_safe(path: str) -> bool:
    with suppress(ItemRejected):
        outside = os.name == "nt" and ("\\" in path or ":" in path)
        return split_path(path)[0] != RAW.encode() and not outside
    return False


def _changes(store: GitDirectory, old: bytes, new: bytes) -> list[_Change]:
    """Links and submodules count as absent."""
    found = []
    for delta in store.changes(old, new):
        sides = delta.old_file, delta.new_file
        was, now = (side.id.raw if stat.S_ISREG(side.mode) else b"" for side in sides)
        if was != now and _is_safe(path := os.fsdecode(delta.new_file.raw_path)):
            found.append(_Change(path, was, now))
    return found


def _blob_at(store: GitDirectory, commit: bytes, path: str) -> bytes:
    with suppress(KeyError):
        entry = store.repo.revparse_single(f"{commit.hex()}:{path}")
        return entry.id.raw if entry.type_str == "blob" else b""
    return b""


def _renames(store: GitDirectory, old: bytes, new: bytes) -> list[tuple[str, str]]:
    from pygit2.enums import DiffFind

    diff = store.repo.diff(old.hex(), new.hex())
    diff.find_similar(DiffFind.FIND_RENAMES)
    pairs = ((delta.old_file.path, delta.new_file.path) for delta in diff.deltas)
    return [pair for pair in pairs if pair[0] != pair[1] and all(map(_is_safe, pair))]


def _renamed_folders(store: GitDirectory, old: bytes, new: bytes) -> list[tuple[str, str]]:
    """Outermost first. Git knows only of their files."""
    from pygit2 import Tree

    found = set()
    for origin, target in _renames(store, old, new):
        while posixpath.basename(origin) == posixpath.basename(target):
            origin, target = posixpath.dirname(origin), posixpath.dirname(target)
            if not (origin and target):
                break
            found.add((origin, target))
    trees = [store.repo[commit.hex()].peel(Tree) for commit in (old, new)]
    return sorted(
        (origin, target)
        for origin, target in found
        if origin not in trees[1] and target not in trees[0] and not target.startswith(f"{origin}/")
    )

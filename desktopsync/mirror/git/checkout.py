"""The sync's own checkout of our branch, where commits are the only changes."""

import os
import posixpath
import shutil
from collections.abc import Callable, Iterator
from contextlib import suppress

from desktopsync.core.likeness import ALIKE, likeness, phrases_of
from desktopsync.mirror.git.files import (
    OTHER,
    Change,
    Files,
    blob_at,
    changes_between,
    is_markdown,
    is_page,
    renames,
)
from desktopsync.mirror.git.notes import CHECKOUT, RAW, seen_file
from desktopsync.mirror.git.obstacles import BRANCH
from desktopsync.mirror.git.store import GitDirectory
from desktopsync.mirror.git.working_tree import WorkingTree

Merge = Callable[[str, bytes, bytes, bytes], bytes]
"""From a path, the base, what was committed and what the sync has, to what the sync gets."""


def make_checkout(store: GitDirectory, commit: bytes, at: float) -> None:
    """Aside, and then moved into place: half of it would count as deletions."""
    top = store.root / CHECKOUT
    shutil.rmtree(aside := top.with_suffix(".new"), ignore_errors=True)
    made = store.make_folder(aside / RAW)
    for change in changes_between(store, b"", commit) if commit else ():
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
    files, working = Files(store, store.root / CHECKOUT), WorkingTree(store)
    if is_known := not seen or store.has(seen):
        changes = changes_between(store, seen, tip)
    else:  # rewritten and pruned since
        names = (p.relative_to(files.top).as_posix() for p in files.top.rglob("*") if p.is_file())
        paths = {*names, *(change.path for change in changes_between(store, b"", tip))}
        changes = [Change(path, files.id_at(path), blob_at(store, tip, path)) for path in paths]
    changes = [change for change in changes if files.id_at(change.path) != change.new]
    bases = {c.path: working.take_base(c) if merge else c.old for c in changes}
    moved = dict(_merged_moves(store, files, changes, bases, merge)) if merge else {}
    if is_known and any(not change.new for change in changes):
        for origin, target in _renamed_folders(store, seen, tip):
            if (files.top / origin).is_dir() and not files.id_at(target):
                files.take(files.top / origin, target)
    for change in sorted(changes, key=lambda change: bool(change.new)):
        path, base = change.path, bases[change.path]
        if not change.new:
            files.remove(path)
        elif path in moved and files.id_at(path) != OTHER:
            files.put(path, moved[path], at)
        elif (found := files.id_at(path)) not in (change.new, OTHER):
            content = store.read(change.new)
            if merge and found and change.old and found != base:
                was = store.read(base) if base and store.has(base) else b""
                content = merge(path, was, content, (files.top / path).read_bytes())
            files.put(path, content, at)
    files.flush()
    store.replace(seen_file(store.root), tip.hex().encode())
    working.save()
    return [change.path for change in changes]


def _merged_moves(
    store: GitDirectory, files: Files, changes: list[Change], bases: dict[str, bytes], merge: Merge
) -> Iterator[tuple[str, bytes]]:
    """Pages that were renamed without a change that had come meanwhile, by their new paths."""
    added = {c.path: c.new for c in changes if not c.old and is_markdown(c.path)}
    for path in (change.path for change in changes if not change.new):
        base = bases[path]
        if added and base and files.id_at(path) not in (base, b"", OTHER) and store.has(base):
            own = phrases_of(was := store.read(base))
            best, target = max(
                (likeness(own, phrases_of(store.read(id))), new) for new, id in added.items()
            )
            if best >= ALIKE:
                had = (files.top / path).read_bytes()
                yield target, merge(path, was, store.read(added.pop(target)), had)


def lacking_pages(store: GitDirectory) -> list[str]:
    """Those of our branch that are no longer in the sync's checkout."""
    tip, top = store.tip(BRANCH), store.root / CHECKOUT
    pages = (
        filter(is_page, (change.path for change in changes_between(store, b"", tip))) if tip else ()
    )
    return [path for path in pages if not os.path.lexists(f"{top}/{path}")]


def _renamed_folders(store: GitDirectory, old: bytes, new: bytes) -> list[tuple[str, str]]:
    """Outermost first. Git knows only of their files."""
    from pygit2 import Tree

    found = set()
    for origin, target in renames(store, old, new):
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

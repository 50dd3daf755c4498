"""The three-way merge of two commits' files. It reads objects only, and never the working tree."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from desktopsync.core.errors import ItemRejected
from desktopsync.core.merge import LARGEST_TEXT
from desktopsync.core.messages import msg
from desktopsync.mirror.git.notes import RAW
from desktopsync.mirror.git.objects import Objects
from desktopsync.mirror.git.revision import split_path
from desktopsync.mirror.git.store import GitDirectory
from desktopsync.mirror.git.tree import Tree

MergeFile = Callable[[str, bytes, bytes, bytes], bytes | None]
"""Of our path, the base, ours and theirs. None if a person has to do it."""
_MOST_ENTRIES, _LONGEST_PATH, _DEEPEST = 500_000, 4096, 100
_FOLDER, _FILES = 0o40000, (0o100644, 0o100755)


class _File(NamedTuple):
    path: bytes
    mode: int
    id: bytes


def merged_tree(
    store: GitDirectory, objects: Objects, base: bytes, ours: bytes, theirs: bytes, merge: MergeFile
) -> bytes:
    """Our tree with their changes. `base` is empty if the two have no history in common."""
    was, mine, other = (_files(store, commit) for commit in (base, ours, theirs))
    my_names = _renames(store, base, ours, was, mine)
    their_names = _renames(store, base, theirs, was, other)
    sides: list[tuple[_File | None, _File | None, _File | None]] = []
    left, right = dict(mine), dict(other)
    for path, old in was.items():
        own = left.pop(my_names.get(path, path), None)
        sides.append((old, own, right.pop(their_names.get(path, path), None)))
    sides += [(None, left.get(path), right.get(path)) for path in left | right]

    result: dict[bytes, _File] = {}
    for each in sides:
        file = _merged(store, objects, *each, merge)
        if file and result.setdefault(file.path, file) != file:
            raise _by_hand(store, file.path)
    tree = Tree(store, store.tree_of(ours))
    for path in mine.keys() - result.keys():
        tree.remove(path.split(b"/"))
    for path, file in result.items():
        if taken := next((above for above in _folders(path) if above in result), None):
            raise _by_hand(store, taken)
        if file != mine.get(path):
            tree.put(path.split(b"/"), file.id, b"%o" % file.mode)
    return tree.write(objects)


def _merged(
    store: GitDirectory,
    objects: Objects,
    base: _File | None,
    ours: _File | None,
    theirs: _File | None,
    merge: MergeFile,
) -> _File | None:
    if theirs in (base, ours):
        return ours
    if ours == base:
        return theirs
    if not (ours and theirs):  # an edit outlives a deletion
        return ours or theirs
    path = theirs.path if base and ours.path == base.path else ours.path
    mode = theirs.mode if base and ours.mode == base.mode else ours.mode
    was = base.id if base else b""
    if theirs.id in (was, ours.id) or ours.id == was:
        chosen = theirs if ours.id == was else ours
        plain = ours.mode in _FILES and theirs.mode in _FILES
        return _File(path, mode if plain else chosen.mode, chosen.id)
    versions = base, ours, theirs
    if all(_is_small_file(store, file) for file in versions if file):
        old, own, other = (store.read(file.id) if file else b"" for file in versions)
        if (content := merge(ours.path.decode(errors="replace"), old, own, other)) is not None:
            return _File(path, mode, objects.blob(content))
    raise _by_hand(store, ours.path)


def _is_small_file(store: GitDirectory, file: _File) -> bool:
    return file.mode in _FILES and store.repo.odb.read_header(file.id.hex())[1] <= LARGEST_TEXT


def _files(store: GitDirectory, commit: bytes) -> dict[bytes, _File]:
    """Without those that no checkout may write. A few nested trees can name billions of files."""
    import pygit2

    found, count = {}, 0
    todo = [(b"", store.tree_of(commit))] if commit else []
    while todo:
        folder, id = todo.pop()
        for entry in store.repo[id.hex()].peel(pygit2.Tree):
            name = entry.raw_name or b""
            path, count = folder + name, count + 1
            if count > _MOST_ENTRIES or len(path) > _LONGEST_PATH or path.count(b"/") > _DEEPEST:
                raise ItemRejected(
                    msg(
                        "The Git remote of {book} has too many files, or too long a path.",
                        book=store.root.name,
                    ),
                    remedy=msg("Remove them there, or give the book a repository of its own."),
                )
            if not _is_fit(name) or path.lower() == RAW.encode():
                continue
            if entry.filemode == _FOLDER:
                todo.append((path + b"/", entry.id.raw))
            else:
                found[path] = _File(path, int(entry.filemode), entry.id.raw)
    return found


def _is_fit(name: bytes) -> bool:
    try:
        return len(split_path(name.decode(errors="replace"))) == 1 and b".." not in name.split(
            b"\\"
        )
    except ItemRejected:
        return False


def _renames(
    store: GitDirectory, base: bytes, tip: bytes, was: dict[bytes, _File], now: dict[bytes, _File]
) -> dict[bytes, bytes]:
    from pygit2.enums import DiffFind

    gone, new = was.keys() - now.keys(), now.keys() - was.keys()
    if not (gone and new):
        return {}
    diff = store.repo.diff(base.hex(), tip.hex())
    diff.find_similar(DiffFind.FIND_RENAMES)
    pairs = ((change.old_file.raw_path, change.new_file.raw_path) for change in diff.deltas)
    return {old: path for old, path in pairs if old in gone and path in new}


def _folders(path: bytes) -> Iterator[bytes]:
    while path := path.rpartition(b"/")[0]:
        yield path


def _by_hand(store: GitDirectory, path: bytes) -> ItemRejected:
    return ItemRejected(
        msg(
            "{path!r} was changed both in {book} and on its Git remote, and cannot be merged.",
            path=path.decode(errors="replace")[:200],
            book=store.root.name,
        ),
        remedy=msg("Run `git pull --no-rebase` in the book's folder, and settle it there."),
    )

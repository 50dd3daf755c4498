"""Revisions become commits on our branch.

Two files named after the new tip are durable before the branch moves. TIP.call says what was
asked, so that a repeat is known for one. TIP.index is the next index: while it is still there, the
index has not caught up.
"""

import hashlib
from collections.abc import Iterable, Sequence
from pathlib import Path

import msgspec
from msgspec import Struct

from desktopsync.core.errors import Transient
from desktopsync.core.messages import msg
from desktopsync.mirror.git.index import updated_index
from desktopsync.mirror.git.notes import is_on_branch
from desktopsync.mirror.git.objects import Objects
from desktopsync.mirror.git.obstacles import BRANCH, obstacle
from desktopsync.mirror.git.revision import Revision, commit_object, split_path
from desktopsync.mirror.git.store import GitDirectory
from desktopsync.mirror.git.tree import Tree

_LOCKS = "index", "HEAD", f"refs/heads/{BRANCH}"
_TRIES = 3


class _Call(Struct, frozen=True):
    old: bytes
    new: bytes
    count: int
    digest: bytes


def record(store: GitDirectory, objects: Objects, given: Iterable[Revision]) -> int:
    revisions = [
        msgspec.structs.replace(
            each, writes={path: objects.blob(content) for path, content in each.writes.items()}
        )
        for each in given
    ]
    folders: set[Path] = set()
    for _ in range(_TRIES):
        old = store.tip(BRANCH)
        last = _recover(store, old)
        done = last.count if last and last.digest == _digest(revisions[: last.count]) else 0
        new, count = _build(store, objects, old, revisions[done:])
        folders |= objects.save()
        if not count:
            store.flush(folders)
            return 0
        if _advance(store, _Call(old, new, len(revisions), _digest(revisions)), folders):
            return count
    raise Transient(
        msg("Another program keeps committing in {root}.", root=store.root),
        remedy=msg("Let it finish."),
    )


def move_branch(store: GitDirectory, old: bytes, new: bytes) -> bool:
    """To a commit that is on the disk. False if the branch is not at `old`."""
    _recover(store, store.tip(BRANCH))
    return _advance(store, _Call(old, new, 0, b""), set())


def require_no_obstacle(root: Path) -> None:
    if reason := obstacle(root):
        raise Transient(reason)


def _build(
    store: GitDirectory, objects: Objects, tip: bytes, revisions: Sequence[Revision]
) -> tuple[bytes, int]:
    before, count = store.tree_of(tip), 0
    tree = Tree(store, before)
    for each in revisions:
        for path in each.removes:
            tree.remove(split_path(path))
        for path, blob in each.writes.items():
            assert isinstance(blob, bytes)
            tree.put(split_path(path), blob)
        if not before and not each.writes:
            continue
        if (after := tree.write(objects)) != before:
            parents = [tip] if tip else []
            commit = commit_object(after, parents, each.author, each.email, each.at, each.message)
            tip, before, count = objects.add(b"commit", commit), after, count + 1
    return tip, count


def _advance(store: GitDirectory, call: _Call, folders: set[Path]) -> bool:
    """False if the branch is no longer where the commits start."""
    disk, heads = store.disk, store.git / "refs/heads"
    note, index = (store.own / f"{call.new.hex()}.{ending}" for ending in ("call", "index"))
    folders = folders | store.make_folder(heads)
    with store.locked(*_LOCKS):
        require_no_obstacle(store.root)
        if store.tip(BRANCH) != call.old:
            return False
        if has_index := is_on_branch(store.root, BRANCH):  # or it is another branch's
            disk.rename(updated_index(store, store.changes(call.old, call.new)), str(index))
        disk.rename(store.stage([msgspec.json.encode(call)]), str(note))
        tip = store.stage([f"{call.new.hex()}\n".encode()])
        store.flush({*folders, store.own, note, tip, *[index] * has_index})
        disk.rename(tip, str(heads / BRANCH))
        if has_index:
            disk.rename(str(index), str(store.git / "index"))
    for earlier in set(store.own.glob("*.call")) - {note}:
        earlier.unlink()
    store.flush([heads, store.git, store.own])
    return True


def _recover(store: GitDirectory, tip: bytes) -> _Call | None:
    """Let the index catch up. Gives the last call, if all that it changed is still so."""
    last = None
    for note in list(store.own.glob("*.call")):
        call = _landed(store, note, tip)
        if not call:
            note.unlink()
            continue
        behind = note.with_suffix(".index").exists()
        if call.new == tip and not behind:
            last = call
            continue
        changes = store.changes(call.old, call.new)
        since = {change.new_file.path for change in store.changes(call.new, tip)}
        standing = [change for change in changes if change.new_file.path not in since]
        if behind and is_on_branch(store.root, BRANCH):
            with store.locked("index"):
                index = updated_index(store, standing)
                store.flush([index, store.git / "refs/heads"])
                store.disk.rename(index, str(store.git / "index"))
            store.flush([store.git])
        if len(standing) == len(changes) and (not last or call.new == tip):
            last = call
    for leftover in store.own.glob("*.index"):
        leftover.unlink()
    return last


def _landed(store: GitDirectory, note: Path, tip: bytes) -> _Call | None:
    try:
        call = msgspec.json.decode(note.read_bytes(), type=_Call)
    except msgspec.DecodeError:  # torn, so the branch never moved
        return None
    if call.new == tip:
        return call
    reached = tip and store.has(call.new) and store.repo.descendant_of(tip.hex(), call.new.hex())
    return call if reached else None


def _digest(revisions: Sequence[Revision]) -> bytes:
    facts = [
        (
            each.author,
            float(each.at),
            each.message,
            sorted(each.writes.items()),
            sorted(each.removes),
        )
        for each in revisions
    ]
    return hashlib.sha256(ascii(facts).encode()).digest()

"""Keeps what has left a publishing branch out of the commits that a remote has yet to get."""

import re
from typing import TYPE_CHECKING

from desktopsync.core.errors import ItemRejected
from desktopsync.core.messages import msg
from desktopsync.mirror.git.objects import Objects
from desktopsync.mirror.git.publish import PUBLIC_ONLY, is_published, last_published, move_branch
from desktopsync.mirror.git.revision import EMAIL
from desktopsync.mirror.git.store import GitDirectory
from desktopsync.mirror.git.tree import Tree

if TYPE_CHECKING:
    import pygit2

_LINKS = re.compile(rb"\Atree \w+\n(parent \w+\n)*")


class Unpushed:
    """The commits of a branch that come after `pushed`, which may be empty."""

    def __init__(self, store: GitDirectory, branch: str, pushed: bytes) -> None:
        from pygit2.enums import SortMode

        self._store, self._branch, self._tip = store, branch, store.tip(branch)
        walker = store.repo.walk(self._tip.hex(), SortMode.TOPOLOGICAL | SortMode.REVERSE)
        if pushed:
            walker.hide(pushed.hex())
        self._commits = list(walker)
        ours = [c for c in self._commits if c.committer.raw_email == EMAIL.encode()]
        self._foreign = not all(is_published(commit, branch) for commit in ours)
        ours = [c for c in ours if is_published(c, branch) and len(c.parent_ids) < 2]
        self._unfiltered = any(PUBLIC_ONLY not in commit.message for commit in ours)
        self._written = {
            (change.new_file.raw_path, change.new_file.id.raw)
            for commit in ours
            for change in store.changes(b"".join(p.raw for p in commit.parent_ids), commit.id.raw)
            if change.new_file.mode
        }
        self._present = _files(store, last_published(store, branch, self._tip))

    def clean(self) -> None:
        """Each commit gets the published files as they are now. The tip's files do not change."""
        if self._foreign:
            raise ItemRejected(
                msg(
                    "The branch {branch} of {name} has another branch merged into it, which may "
                    "hold private documents, so it is not pushed.",
                    branch=self._branch,
                    name=self._store.root.name,
                ),
                remedy=msg("Undo that merge, or delete the branch to have it made afresh."),
            )
        store, objects = self._store, Objects(self._store)
        outdated = {(path, id) for path, id in self._written if self._present.get(path) != id}
        withdrawn = {path for path, _ in outdated} - self._present.keys()
        if not (withdrawn or (outdated and self._unfiltered)):
            return
        new: dict[bytes, bytes] = {}
        for commit in self._commits:
            tree = Tree(store, commit.tree_id.raw)
            files = {} if commit.id.raw == self._tip else _files(store, commit.id.raw)
            for path, id in files.items():
                if path in withdrawn:
                    tree.remove(path.split(b"/"))
                elif (path, id) in outdated:
                    tree.put(path.split(b"/"), self._present[path])
            new[commit.id.raw] = objects.add(b"commit", _relinked(commit, tree.write(objects), new))
        if (tip := new[self._tip]) != self._tip:
            move_branch(store, self._branch, self._tip, tip, objects.save())


def _files(store: GitDirectory, commit: bytes) -> dict[bytes, bytes]:
    return {each.new_file.raw_path: each.new_file.id.raw for each in store.changes(b"", commit)}


def _relinked(commit: "pygit2.Commit", tree: bytes, new: dict[bytes, bytes]) -> bytes:
    parents = (new.get(parent.raw, parent.raw) for parent in commit.parent_ids)
    head = f"tree {tree.hex()}\n" + "".join(f"parent {parent.hex()}\n" for parent in parents)
    return _LINKS.sub(head.encode(), commit.read_raw())

"""Brings the commits of a remote into our branch."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from desktopsync.core.errors import ItemRejected
from desktopsync.core.git import remote_fault
from desktopsync.core.messages import msg
from desktopsync.mirror.disk import Disk
from desktopsync.mirror.git.merging import MergeFile, merged_tree
from desktopsync.mirror.git.notes import pushed_file
from desktopsync.mirror.git.objects import Objects
from desktopsync.mirror.git.obstacles import BRANCH
from desktopsync.mirror.git.origin import name_origin, note_tips
from desktopsync.mirror.git.push import fetch
from desktopsync.mirror.git.revision import EMAIL, NAME, commit_object
from desktopsync.mirror.git.store import GitDirectory, opened

if TYPE_CHECKING:
    import pygit2


class Remote:
    """Any call may be repeated. They raise ItemRejected or Transient."""

    def __init__(self, root: Path, url: str, disk: Disk | None = None) -> None:
        if fault := remote_fault(root.name, url):
            raise ItemRejected(fault[0], remedy=fault[1])
        self._root, self._url, self._disk = root.absolute(), url, disk or Disk()
        self._note = pushed_file(self._root, url)
        self._dropped = self._note.with_suffix(".dropped")
        """It holds the tips that the remote had before its history was rewritten."""
        self._fetched = f"refs/desktopsync/{self._note.stem[:16]}"

    def name_origin(self, *, with_main: bool) -> None:
        with opened(self._root, self._disk) as store:
            name_origin(store, self._url, with_main=with_main)

    def track(self) -> None:
        with opened(self._root, self._disk) as store:
            note_tips(store, self._url, _tips(self._note))

    def pull(
        self,
        merge: MergeFile,
        advance: Callable[[str, str, bool], bool],
        is_due: Callable[[], bool],
    ) -> bool:
        """False if `advance` found that our branch had moved meanwhile.

        That gets the old tip, the new one, and whether a rewritten history changes files.
        """
        found = fetch(self._root, self._url, BRANCH, self._fetched, is_due)
        with opened(self._root, self._disk) as store:
            tips = _tips(self._note)
            seen = bytes.fromhex(tips.pop(BRANCH, ""))
            ours = new = store.tip(BRANCH)
            rewritten = False
            if found:
                tips[BRANCH] = str(store.repo.references[self._fetched].target)
                note_tips(store, self._url, {BRANCH: tips[BRANCH]})
                theirs = bytes.fromhex(tips[BRANCH])
                if rewritten := _holds(store, ours, seen) and not _holds(store, theirs, seen):
                    self._note_dropped(store, seen)
                new = _merged(store, ours, theirs, seen if rewritten else b"", merge)
            suspect = rewritten and store.tree_of(new) != store.tree_of(ours)
        if new != ours and not advance(ours.hex(), new.hex(), suspect):
            return False
        if tips != _tips(self._note):
            with opened(self._root, self._disk) as store:
                lines = (f"{tip} {name}\n" for name, tip in tips.items())
                store.replace(self._note, "".join(lines).encode())
        return True

    def check_not_rewritten(self) -> None:
        """Commits may have been dropped to be rid of a secret, so only a person puts them back."""
        if not self._dropped.exists():
            return
        with opened(self._root, self._disk) as store:
            ours, theirs = store.tip(BRANCH), bytes.fromhex(_tips(self._note).get(BRANCH, ""))
            for tip in map(bytes.fromhex, self._dropped.read_text().split()):
                if _holds(store, ours, tip) and not _holds(store, theirs, tip):
                    raise ItemRejected(
                        msg(
                            "The history of {book} was rewritten on its Git remote. Nothing is "
                            "pushed, as that would put the dropped commits back.",
                            book=self._root.name,
                        ),
                        remedy=msg(
                            "In the book's folder, run `git push` to put them back, or "
                            "`git reset --keep origin/main` to drop them here too."
                        ),
                    )
            self._dropped.unlink()

    def _note_dropped(self, store: GitDirectory, tip: bytes) -> None:
        earlier = self._dropped.read_bytes() if self._dropped.exists() else b""
        if (line := f"{tip.hex()}\n".encode()) not in earlier:
            store.replace(self._dropped, earlier + line)


def _tips(note: Path) -> dict[str, str]:
    """What a remote was last known to have, by branch."""
    text = note.read_text("utf-8", "replace") if note.exists() else ""
    return {line[41:]: line[:40] for line in text.splitlines()}


def _merged(
    store: GitDirectory, ours: bytes, theirs: bytes, replaced: bytes, merge: MergeFile
) -> bytes:
    """The tip that has both sides. Their changes count from a tip that they have `replaced`."""
    if not replaced and _holds(store, ours, theirs):
        return ours
    shared = store.repo.merge_base(ours.hex(), theirs.hex()) if ours else None
    base = replaced or (shared.raw if shared else b"")
    objects = Objects(store)
    tree = merged_tree(store, objects, base, ours, theirs, merge)
    if base == ours and not replaced and tree == store.tree_of(theirs):
        return theirs
    parents = list(dict.fromkeys(filter(None, (ours, theirs))))
    content = commit_object(tree, parents, NAME, EMAIL, time.time(), "Merge the remote")
    new = objects.add(b"commit", content)
    store.flush(objects.save())
    return new


def is_rebased(store: GitDirectory, old: bytes, new: bytes) -> bool:
    """Whether `new` is `old` replayed on commits of a remote, with none of its own left out."""
    if not (new and store.has(old)):
        return False
    shared = (bytes.fromhex(_tips(note).get(BRANCH, "")) for note in store.own.glob("*.pushed"))
    if any(_holds(store, old, tip) and not _holds(store, new, tip) for tip in shared):
        return False  # what a remote had is never replayed, unless that was rewritten
    names = (
        n for n in store.repo.references if n.startswith(("refs/remotes/", "refs/desktopsync/"))
    )
    remotes = [store.repo.references[name].resolve().target for name in names]
    bases = filter(None, (store.repo.merge_base(new.hex(), tip) for tip in remotes))
    if all(_holds(store, old, base.raw) for base in bases):
        return False
    replayed = set(map(_identity, _only_in(store, new, old)))
    lost = [commit for commit in _only_in(store, old, new) if _identity(commit) not in replayed]
    # A rebase leaves out merges, and commits whose changes the remote has made too.
    differing = {change.new_file.raw_path for change in store.changes(old, new)}
    return not any(
        change.new_file.raw_path in differing
        for commit in lost
        if len(commit.parent_ids) < 2
        for change in store.changes(b"".join(p.raw for p in commit.parent_ids), commit.id.raw)
    )


def _holds(store: GitDirectory, tip: bytes, commit: bytes) -> bool:
    known = tip and commit and store.has(tip) and store.has(commit)
    return bool(known and (tip == commit or store.repo.descendant_of(tip.hex(), commit.hex())))


def _only_in(store: GitDirectory, tip: bytes, other: bytes) -> "list[pygit2.Commit]":
    walker = store.repo.walk(tip.hex())
    walker.hide(other.hex())
    return list(walker)


def _identity(commit: "pygit2.Commit") -> tuple[bytes, int, bytes]:
    return commit.author.raw_email, commit.author.time, commit.raw_message.strip()

"""One book's repository."""

import time
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from desktopsync.core.errors import ItemRejected
from desktopsync.core.git import remote_fault
from desktopsync.mirror.disk import Disk
from desktopsync.mirror.git import checkout, working_tree
from desktopsync.mirror.git.history import move_branch, record, require_no_obstacle
from desktopsync.mirror.git.notes import book_file, pushed_file
from desktopsync.mirror.git.objects import Objects, id_of_blob
from desktopsync.mirror.git.obstacles import BRANCH
from desktopsync.mirror.git.publish import check_name, publish
from desktopsync.mirror.git.pull import is_rebased
from desktopsync.mirror.git.push import remote_tip, send
from desktopsync.mirror.git.revision import EMAIL, NAME, BlobId, Revision
from desktopsync.mirror.git.store import GitDirectory, opened
from desktopsync.mirror.git.withdraw import Unpushed

_MOST_WAITING_BYTES = 32 << 20


class Repository:
    """Made if need be. For one thread. It holds nothing open, and any call may be repeated."""

    def __init__(self, root: Path, disk: Disk | None = None) -> None:
        self._root, self._disk = root.absolute(), disk or Disk()
        self._waiting: list[bytes] = []
        self._waiting_bytes = 0
        with opened(self._root, self._disk):
            pass

    def commit(self, revisions: Iterable[Revision]) -> int:
        """One commit for each revision that changes something, all or none. Gives their number.

        Raises Transient while Git holds a lock or there is an obstacle, ItemRejected for a path
        that Git cannot hold, and FileChanged if a Path changes or goes while it is read.
        """
        revisions = list(revisions)  # making them may call `blob_id`
        require_no_obstacle(self._root)
        with self._writing() as (store, objects):
            return record(store, objects, revisions)

    def move(self, old: str, new: str) -> bool:
        """Our branch, to a commit that is on the disk. False if it is not at `old`."""
        with opened(self._root, self._disk) as store:
            return move_branch(store, bytes.fromhex(old), bytes.fromhex(new))

    def expect_commits(self, spared: Sequence[str] = ()) -> None:
        """Before commits of ours that the working tree is to `follow`, but for `spared`."""
        with opened(self._root, self._disk) as store:
            working_tree.WorkingTree(store).expect_commits(spared)

    def follow(self) -> None:
        with opened(self._root, self._disk) as store:
            working_tree.WorkingTree(store).follow()

    def make_checkout(self, commit: str | None, at: float) -> None:
        """Of that commit if it is still there, or else of our branch."""
        with opened(self._root, self._disk) as store:
            id = bytes.fromhex(commit or "")
            checkout.make_checkout(store, id if id and store.has(id) else store.tip(BRANCH), at)

    def take_commits(self, at: float, merge: checkout.Merge | None) -> list[str]:
        with opened(self._root, self._disk) as store:
            return checkout.take_commits(store, at, merge)

    def lacking(self) -> list[str]:
        with opened(self._root, self._disk) as store:
            return checkout.lacking_pages(store)

    def uncommitted(self) -> list[str]:
        with opened(self._root, self._disk) as store:
            return working_tree.uncommitted_pages(store)

    def is_committed(self, path: str, file: Path) -> bool:
        """Whether our branch has the file's content at that path."""
        with opened(self._root, self._disk) as store:
            return working_tree.is_committed(store, path, file)

    def save(self, message: str) -> list[str]:
        """Commit the uncommitted pages in the person's name. Gives their paths."""
        with opened(self._root, self._disk) as store:
            paths, config = working_tree.uncommitted_pages(store), store.repo.config
            name, email = (
                (key in config and config[key]) or ours
                for key, ours in (("user.name", NAME), ("user.email", EMAIL))
            )
        if paths:
            files = {path: self._root / path for path in paths}
            writes = {path: file for path, file in files.items() if file.is_file()}
            what = paths[0].removesuffix(".md") if len(paths) == 1 else f"{len(paths)} pages"
            removes = [path for path in paths if path not in writes]
            message = message or f"Update {what}"
            self.commit([Revision(name, email, time.time(), message, writes, removes)])
        return paths

    def tip(self, branch: str = BRANCH) -> str:
        with opened(self._root, self._disk) as store:
            return store.tip(branch).hex()

    def note_book(self, id: str) -> None:
        with opened(self._root, self._disk) as store:
            store.replace(book_file(self._root), id.encode())

    def contents(self, blobs: Iterable[bytes]) -> Iterator[bytes]:
        """No other call may be made until it has ended."""
        with opened(self._root, self._disk) as store:
            yield from map(store.read, blobs)

    def holds(self, commit: str) -> bool:
        """Whether our branch has this commit, and so has not been reset to before it."""
        with opened(self._root, self._disk) as store:
            tip = store.tip(BRANCH).hex()
            known = tip and store.has(bytes.fromhex(commit))
            if known and (tip == commit or store.repo.descendant_of(tip, commit)):
                return True
            return is_rebased(store, bytes.fromhex(commit), bytes.fromhex(tip))

    def ignores(self, path: str) -> bool:
        with opened(self._root, self._disk) as store:
            return store.repo.path_is_ignored(path)

    def blob_id(self, content: bytes | Path) -> BlobId:
        """It is on the disk once this object's next `commit` or `publish` has returned."""
        if isinstance(content, bytes) and self._waiting_bytes + len(content) < _MOST_WAITING_BYTES:
            self._waiting.append(content)
            self._waiting_bytes += len(content)
            return id_of_blob(content)
        with self._writing() as (store, objects):
            id = objects.blob(content)
            store.flush(objects.save())
            return id

    def publish(
        self, branch: str, files: Mapping[str, bytes], *, public_only: bool = False
    ) -> None:
        """Make a derived branch hold these blob ids by path. Raises ItemRejected if it may not."""
        with self._writing() as (store, objects):
            publish(store, objects, branch, files, public_only)

    def push(
        self,
        url: str,
        branches: Sequence[str],
        is_due: Callable[[], bool] = lambda: False,
        public_only: Container[str] = (),
    ) -> None:
        """Send those that have moved, never by force. Raises ItemRejected or Transient.

        Of those that are `public_only`, the remote gets no file that has left them since.
        """
        if fault := remote_fault(self._root.name, url):
            raise ItemRejected(fault[0], remedy=fault[1])
        for branch in branches:
            check_name(branch)
        with opened(self._root, self._disk) as store:
            note = pushed_file(self._root, url)
            lines = note.read_text("utf-8", "replace").splitlines() if note.exists() else []
            pushed = {line[41:]: line[:40] for line in lines}
            tips = {branch: store.tip(branch).hex() for branch in branches}
        if moved := {name: tip for name, tip in tips.items() if tip and tip != pushed.get(name)}:
            for name in moved:
                if name in public_only:
                    moved[name] = self._cleaned(name, url, is_due)
            send(self._root, url, moved, is_due)  # with the repository free for commits
            with opened(self._root, self._disk) as store:
                text = "".join(f"{tip} {name}\n" for name, tip in (pushed | moved).items())
                store.replace(note, text.encode())

    def _cleaned(self, branch: str, url: str, is_due: Callable[[], bool]) -> str:
        """Gives its tip. Only the remote knows what it has: it may be new, or pushed to by hand."""
        there = bytes.fromhex(remote_tip(self._root, url, branch, is_due))
        with opened(self._root, self._disk) as store:
            if not there or store.has(there):  # otherwise the push is refused
                Unpushed(store, branch, there).clean()
            return store.tip(branch).hex()

    @contextmanager
    def _writing(self) -> Iterator[tuple[GitDirectory, Objects]]:
        """The caller saves the objects, which start with the blobs that have waited."""
        with opened(self._root, self._disk) as store:
            objects = Objects(store)
            for content in self._waiting:
                objects.blob(content)
            yield store, objects
        self._waiting, self._waiting_bytes = [], 0

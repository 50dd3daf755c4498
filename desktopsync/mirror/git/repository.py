"""One book's repository."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from desktopsync.mirror.disk import Disk
from desktopsync.mirror.git.history import record, require_no_obstacle
from desktopsync.mirror.git.objects import Objects
from desktopsync.mirror.git.publish import check_name, publish
from desktopsync.mirror.git.push import check_address, send
from desktopsync.mirror.git.revision import BlobId, Revision
from desktopsync.mirror.git.store import opened


class Repository:
    """Made if need be. It holds nothing open, and any call may be repeated after a crash."""

    def __init__(self, root: Path, disk: Disk | None = None) -> None:
        self._root, self._disk = root.absolute(), disk or Disk()
        with opened(self._root, self._disk):
            pass

    def commit(self, revisions: Iterable[Revision]) -> int:
        """One commit for each revision that changes something, all or none. Gives their number.

        Raises Transient while Git holds a lock or there is an obstacle, ItemRejected for a path
        that Git cannot hold, and FileChanged if a Path changes or goes while it is read.
        """
        require_no_obstacle(self._root)
        with opened(self._root, self._disk) as store:
            return record(store, revisions)

    def blob_id(self, content: bytes | Path) -> BlobId:
        """Stores it durably. New content costs a flush, which `commit` shares among many."""
        with opened(self._root, self._disk) as store:
            objects = Objects(store)
            id = objects.blob(content)
            store.flush(objects.save())
            return id

    def publish(self, branch: str, files: Mapping[str, bytes]) -> None:
        """Make a derived branch hold these blob ids by path. Raises ItemRejected if it may not."""
        with opened(self._root, self._disk) as store:
            publish(store, branch, files)

    def push(self, url: str, branches: Sequence[str]) -> None:
        """Send those that exist and have moved, never by force. Raises ItemRejected or Transient."""
        check_address(url)
        for branch in branches:
            check_name(branch)
        with opened(self._root, self._disk) as store:
            note = store.own / f"{hashlib.sha256(url.encode()).hexdigest()}.pushed"
            lines = note.read_text("utf-8", "replace").splitlines() if note.exists() else []
            pushed = {line[41:]: line[:40] for line in lines}
            tips = {branch: store.tip(branch).hex() for branch in branches}
        if moved := {name: tip for name, tip in tips.items() if tip and tip != pushed.get(name)}:
            send(self._root, url, moved)  # with the repository free for commits
            with opened(self._root, self._disk) as store:
                text = "".join(f"{tip} {name}\n" for name, tip in (pushed | moved).items())
                store.replace(note, text.encode())

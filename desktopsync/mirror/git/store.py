"""The .git folder: libgit2 reads it, and writes go through Disk under Git's own locks."""

import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from desktopsync.core.errors import SyncError, Transient
from desktopsync.core.messages import msg
from desktopsync.mirror.disk import Disk, disk_error
from desktopsync.mirror.git.notes import RAW
from desktopsync.mirror.git.obstacles import BRANCH, REPAIR

if TYPE_CHECKING:
    import pygit2

_OUR_LOCK = b"Held by DesktopSync, which removes it.\n"
_EXCLUDE = f"/{RAW}/".encode()


class GitDirectory:
    """Use it through `opened`."""

    def __init__(self, root: Path, disk: Disk, repo: "pygit2.Repository") -> None:
        self.root, self.disk, self.repo = root, disk, repo
        self.git = root / ".git"
        self.own = self.git / "desktopsync"

    def has(self, id: bytes) -> bool:
        return self.repo.odb.exists(id.hex())

    def read(self, id: bytes) -> bytes:
        return self.repo[id.hex()].read_raw()

    def tip(self, branch: str) -> bytes:
        """Empty if there is no such branch."""
        found = self.repo.references.get(f"refs/heads/{branch}")
        return bytes.fromhex(str(found.resolve().target)) if found else b""

    def tree_of(self, commit: bytes) -> bytes:
        return commit and bytes.fromhex(self.read(commit)[5:45].decode())

    def changes(self, old: bytes, new: bytes) -> "list[pygit2.DiffDelta]":
        """Between two commits. `old` may be empty."""
        import pygit2

        tree = self.repo[new.hex()].peel(pygit2.Tree)
        if not old:
            return list(tree.diff_to_tree(swap=True).deltas)
        return list(self.repo[old.hex()].peel(pygit2.Tree).diff_to_tree(tree).deltas)

    def stage(self, chunks: Iterable[bytes]) -> str:
        """A file that is gone after this call or the next, unless it is renamed."""
        path = str(self.own / f"{uuid.uuid4().hex}.tmp")
        self.disk.write(path, chunks)
        return path

    def make_folder(self, folder: Path) -> set[Path]:
        """Gives the folders to flush for a new name in it to last."""
        if folder.is_dir():
            return {folder}
        above = self.make_folder(folder.parent)
        self.disk.mkdir(str(folder))
        return {folder, *above}

    def flush(self, paths: Iterable[str | Path]) -> None:
        self.disk.flush(sorted(map(str, paths)))

    @contextmanager
    def locked(self, *names: str) -> Iterator[None]:
        with ExitStack() as held:
            for name in names:
                lock = self.git / f"{name}.lock"
                self._take(lock)
                held.callback(lock.unlink, missing_ok=True)
            yield

    def _take(self, lock: Path) -> None:
        try:
            try:
                # A link has its content from the start, so no crash leaves a lock of unknown owner.
                os.link(self.own / "mark", lock)
            except OSError:  # taken, or a disk without links
                with lock.open("xb") as file:
                    file.write(_OUR_LOCK)
        except FileExistsError:
            raise Transient(
                msg("Git is at work in {root}.", root=self.root),
                remedy=msg(
                    "Let it finish. If no Git program is running, delete {lock}.", lock=lock
                ),
            ) from None

    def prepare(self) -> None:
        """Clear what a crash left, and put back what must be there."""
        self.sweep()
        for lock in (*self.git.glob("*.lock"), *self.git.glob("refs/heads/**/*.lock")):
            with suppress(FileNotFoundError):
                if lock.stat().st_size == len(_OUR_LOCK) and lock.read_bytes() == _OUR_LOCK:
                    lock.unlink()
        if not (self.own / "mark").exists():
            self.replace(self.own / "mark", _OUR_LOCK)
        exclude = self.git / "info/exclude"
        rules = exclude.read_bytes().splitlines() if exclude.exists() else []
        if _EXCLUDE not in rules:
            self.make_folder(exclude.parent)
            self.replace(exclude, b"\n".join([*rules, _EXCLUDE, b""]))

    def replace(self, path: Path, content: bytes) -> None:
        self.disk.replace(str(path), str(self.own / f"{uuid.uuid4().hex}.tmp"), [content])

    def sweep(self) -> None:
        for path in self.own.glob("*.tmp*"):
            path.unlink()


@contextmanager
def opened(root: Path, disk: Disk) -> Iterator[GitDirectory]:
    """For one caller at a time. It makes the repository if need be, and words what goes wrong."""
    import pygit2
    from filelock import FileLock
    from pygit2.enums import RepositoryOpenFlag

    git = root / ".git"
    try:
        if not os.path.lexists(git):
            _create(root, disk)
        repo = pygit2.Repository(str(git), RepositoryOpenFlag.NO_SEARCH)
        store = GitDirectory(root, disk, repo)
        try:
            store.flush(store.make_folder(store.own) - {store.own})
            with FileLock(store.own / "busy", mode=0o600):
                store.prepare()
                yield store
                store.sweep()
        finally:
            repo.free()  # on Windows, an open pack would stop `git gc` and a move of the folder
    except (pygit2.GitError, KeyError, OSError) as error:
        if getattr(error, "errno", None):  # libgit2 gives none
            raise disk_error(error, git) from error
        raise SyncError(
            msg("The Git repository in {root} cannot be read: {error}.", root=root, error=error),
            remedy=REPAIR,
        ) from error


def _create(root: Path, disk: Disk) -> None:
    """Aside, and then moved into place: half a repository would count as a damaged one."""
    import pygit2

    aside = root / ".git.new"
    root.mkdir(0o700, parents=True, exist_ok=True)
    shutil.rmtree(aside, ignore_errors=True)
    disk.mkdir(str(aside))
    repo = pygit2.init_repository(aside, initial_head=BRANCH)
    repo.config["core.autocrlf"] = False
    repo.config["core.quotepath"] = False  # titles are seldom ASCII
    repo.free()
    git = aside / ".git"
    git.chmod(0o700)
    disk.write(str(git / "info/attributes"), [b"* -text\n"])
    disk.flush([str(git), *map(str, git.rglob("*"))])
    disk.rename(str(git), str(root / ".git"))
    aside.rmdir()
    disk.flush([str(root)])

"""Makes changes to the copy, in an order that survives a crash at any point.

Every change is a rename, and none replaces a file.
"""

import errno
import os
from collections.abc import Callable, Iterable
from contextlib import suppress

from desktopsync.core import tracing
from desktopsync.core.errors import DiskError
from desktopsync.core.messages import msg
from desktopsync.mirror.disk import digest_of
from desktopsync.mirror.folder import PRIVATE, AccountFolder
from desktopsync.state.rows import Move
from desktopsync.state.store import Store

_BAD_NAME = errno.ENOENT, errno.EINVAL, errno.EILSEQ
"""What drivers answer to a name that their disk cannot hold."""


class Executor:
    """Paths start at the account's folder."""

    def __init__(
        self,
        folder: AccountFolder,
        store: Store,
        parts: tuple[str, ...],
        on_batch: Callable[[list[Move]], None],
        after_batch: Callable[[], None],
        at: Callable[[str], str],
    ) -> None:
        """`parts` are the subdirectories that each directory must have.

        `on_batch` is called in the transaction that records a batch, before the state changes.
        """
        self._on_batch = on_batch
        self._after_batch = after_batch
        self._folder = folder
        self._store = store
        self._parts = parts
        self._root = str(folder.root)
        self._at = at
        self._disk = folder.disk

    def recover(self) -> None:
        """Finish the batch that a crash or an error cut short."""
        if moves := self._store.intents():
            self._make_room(moves)
            self._store.expect(moves)
            self._publish(list(filter(self._can_resume, moves)))

    def commit(self, moves: list[Move], *, stale: bool) -> list[Move]:
        """Staged files must be flushed, and every target free. Returns the moves that were made.

        `stale` says that the derived file will be out of date.
        """
        if not moves:
            return []
        if len({move.target for move in moves}) < len(moves):
            raise ValueError("two files would get one name")
        with tracing.span("commit").items(move.id for move in moves):
            self._make_room(moves)
            # Intent first: after a crash, recovery must tell our rename from a change by the user.
            self._store.intend(moves, stale=stale)
            return self._publish(moves)

    def make_directories(self, directories: Iterable[str]) -> None:
        """Durably. The account's folder itself is never made here: its disk may be away."""
        touched = set()
        for directory in directories:
            leaves = [f"{directory}/{part}" for part in self._parts]
            if all(os.path.isdir(self._at(path)) for path in leaves or [directory]):
                continue
            self._folder.marker()
            for level in [*levels(directory), *leaves]:
                with suppress(FileExistsError):
                    self._disk.mkdir(self._at(level))
                touched.add(os.path.dirname(self._at(level)))
        self._disk.flush(touched)

    def exists(self, path: str) -> bool:
        return os.path.lexists(self._at(path))

    def _make_room(self, moves: list[Move]) -> None:
        self._folder.marker()
        self.make_directories({move.directory for move in moves})

    def _can_resume(self, move: Move) -> bool:
        """A power cut can leave a renamed file under both names. Another's file is left alone."""
        if move.origin == move.target or not self.exists(move.target):
            return True
        if not self.exists(move.origin):
            # If it is not what was staged, it may be an edit of that or a file that never saw it.
            found = digest_of(self._at(move.target))
            return not move.origin.startswith(PRIVATE) or found == (move.edited or move.digest)
        origin = self._at(move.origin)
        if digest_of(origin) != digest_of(self._at(move.target)):
            return False
        os.unlink(origin)
        return True

    def _publish(self, moves: list[Move]) -> list[Move]:
        done = []
        touched = set()
        refused = None
        for move in moves:
            origin = move.origin
            target = move.target
            staged = move.origin.startswith(PRIVATE)
            try:
                self._disk.rename(self._at(origin), self._at(target))
            except OSError as error:
                if error.errno not in (*_BAD_NAME, errno.ENOTDIR, errno.EISDIR):
                    raise
                there = self.exists(origin) and self.exists(target.rpartition("/")[0])
                refused = target if there and error.errno in _BAD_NAME else refused
                # A file that a power cut took must not be agreed on, or it would count as deleted.
                if self.exists(origin) or not self.exists(target):
                    continue
            done.append(move)
            touched.add(target.rpartition("/")[0])
            if not staged:
                touched.add(origin.rpartition("/")[0])
        self._disk.flush([self._at(name) for name in touched if self.exists(name)])
        with self._store.transaction():
            self._on_batch(done)
            self._store.record_moves(done)
        self._after_batch()
        if refused:
            raise DiskError(
                msg(
                    "The disk that holds {root} refuses the name {refused}.",
                    root=self._root,
                    refused=refused,
                ),
                remedy=msg("Move the copy to another disk."),
            )
        return done


def levels(directory: str) -> list[str]:
    """Its ancestors, outermost first, and then itself."""
    parts = directory.split("/")
    return ["/".join(parts[:depth]) for depth in range(1, len(parts) + 1)]

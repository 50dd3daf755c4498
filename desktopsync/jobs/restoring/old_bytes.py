"""Finds the file that holds what an item used to say."""

import os
from collections.abc import Iterator
from contextlib import suppress

from msgspec.structs import replace

from desktopsync.core.errors import ItemRejected
from desktopsync.core.messages import msg
from desktopsync.jobs.restoring.restorer import Restorer
from desktopsync.mirror import maildir
from desktopsync.mirror.disk import digest_of
from desktopsync.mirror.folder import REMOVED
from desktopsync.state.restore_past import Wanted


class OldBytes:
    """For one slice. A sync renames files, so the log's word on where one lies is only a start."""

    def __init__(self, restorer: Restorer) -> None:
        self._restorer = restorer
        self._restore = restorer.restore
        self._past = restorer.restore.plan.past
        self._indexed = False

    def find(self, wanted: Wanted) -> Wanted:
        """Raises ItemRejected if the copy no longer has them."""
        if not (before := wanted.before) or not before.sha256:
            return wanted
        for file in self._candidates(wanted, before.sha256[:16], before.size):
            if self._holds(file, before.sha256):
                return wanted if file == wanted.file else replace(wanted, file=file)
        if (content := self._restorer.old_bytes(before)) is not None:
            (path := self._restore.notes / before.sha256).write_bytes(content)
            return replace(wanted, file=str(path))
        raise ItemRejected(msg("The copy no longer has it. It was purged, or its file is damaged."))

    def _candidates(self, wanted: Wanted, digest_start: str, size: int) -> Iterator[str]:
        yield from filter(None, [wanted.file, wanted.path])
        if not self._indexed:
            self._indexed = True
            with self._restore.plan.transaction():
                self._past.add(self._index())
        yield from self._past.members(f"digest {digest_start}")
        yield from self._past.members(f"size {size}")

    def _holds(self, file: str, sha256: str) -> bool:
        """A message that is named as that one goes even if damaged, which is then reported."""
        whole = self._restore.origin.whole(file)
        if _digest_start(file) == sha256[:16]:
            return os.path.isfile(whole)
        return (digest_of(whole) or b"").hex() == sha256

    def _index(self) -> Iterator[tuple[str, str]]:
        origin = self._restore.origin
        top = self._restore.copy.workspace.top
        for directory in (top, f"{REMOVED}/{top}"):
            for path in origin.files(directory):
                self._restore.copy.context.check_halt()
                if start := _digest_start(path):
                    yield f"digest {start}", path
                else:
                    with suppress(OSError):
                        yield f"size {os.path.getsize(origin.whole(path))}", path


def _digest_start(path: str) -> str:
    named = maildir.parse("/".join(path.split("/")[-2:]))
    return named.digest_start.hex() if named else ""

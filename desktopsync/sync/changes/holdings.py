"""How large a source's copy is, and how far back it goes."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime

from desktopsync.core.change_log import Holdings
from desktopsync.mirror import maildir
from desktopsync.mirror.folder import NAMES_FILE, REMOVED, is_note
from desktopsync.state.store import Store

_TALLY = "size and age"
_Tally = tuple[int, float | None]


class Tally:
    """The disk is read once, and after that only what comes and goes."""

    def __init__(self, root: str, top: str, store: Store) -> None:
        self._root = root
        self._top = top
        self._store = store

    def holdings(self) -> Holdings:
        if not (tally := self._store.facts.get(_TALLY, _Tally)):
            tops = f"{self._root}/{self._top}", f"{self._root}/{REMOVED}/{self._top}"
            paths = (path for top in tops for path in _files(top))
            start = len(self._root) + 1
            tally = _added(
                (0, None), (p for p in paths if not is_note(p[start:].replace(os.sep, "/")))
            )
            self._store.facts.put(_TALLY, tally)
        return Holdings(self._store.only_copies.count(), *tally)

    def add(self, paths: Iterable[str]) -> None:
        if tally := self._store.facts.get(_TALLY, _Tally):
            self._store.facts.put(_TALLY, _added(tally, (f"{self._root}/{p}" for p in paths)))

    def subtract(self, size: int) -> None:
        if tally := self._store.facts.get(_TALLY, _Tally):
            self._store.facts.put(_TALLY, (max(0, tally[0] - size), tally[1]))

    def forget(self) -> None:
        self._store.facts.put(_TALLY, None)


def _added(tally: _Tally, paths: Iterable[str]) -> _Tally:
    size, oldest_at = tally
    for path in paths:
        try:
            stat = os.lstat(path)
        except OSError:
            continue
        size += stat.st_size
        named = maildir.parse("/".join(path.rsplit("/", 2)[-2:]))  # a name outlasts `cp -r`
        at = named.arrived_at if named else _dated(path, stat.st_mtime)
        if at > 0 and (oldest_at is None or at < oldest_at):
            oldest_at = at
    return size, oldest_at


def _dated(path: str, modified_at: float) -> float:
    """An event's name starts with its day. Its file may have only the time of its download."""
    if path.endswith(".ics"):
        with suppress(ValueError, OverflowError, OSError):
            day = datetime.fromisoformat(os.path.basename(path)[:10]).timestamp()
            return day if 0 < day < modified_at else modified_at
    return modified_at


def _files(directory: str) -> Iterator[str]:
    with suppress(OSError), os.scandir(directory) as entries:
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                yield from _files(entry.path) if entry.name != ".git" else ()
            elif entry.name not in (maildir.LABELS_FILE, NAMES_FILE):
                yield entry.path

"""Noticing local changes between syncs. It only says when to look: the scan finds out what."""

import logging
import math
import os
import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from watchdog import events
from watchdog.observers import Observer

from desktopsync.core.registry import Content
from desktopsync.mirror.names import is_temporary

log = logging.getLogger(__name__)

_QUIET_S = 0.15
_SETTLE_MARGIN_S = 0.1
_FIRST_WAIT_S = 1.5
_LONGEST_WAIT_S = 30.0
_STREAM_GAP_S = 0.75  # watchdog hands over a stream of renames in lots, half a second apart
_MISSING_POLL_S = 1.0
_IN_GIT = re.compile(r"[/\\]\.git([/\\]|$)")
_BRANCH = re.compile(r"\.git[/\\](refs[/\\]heads[/\\]main|HEAD|rebase-\w+|MERGE_HEAD)$")
"""A commit needs no time to settle. Nor does the end of what had a book wait."""
# Named to the system where it can filter, so that reading files wakes nobody.
_OF_FOLDERS = (events.DirCreatedEvent, events.DirDeletedEvent, events.DirMovedEvent)
_OF_FILES = (
    events.FileCreatedEvent,
    events.FileDeletedEvent,
    events.FileMovedEvent,
    events.FileModifiedEvent,
    events.FileClosedEvent,
    events.EventsLostEvent,
)


class Burst:
    """When to report a run of events: once it is over, and ever less often while it lasts."""

    def __init__(self, now: float, quiet_s: float) -> None:
        self.last_event_at = now
        self._quiet_s = quiet_s
        self._wait_s = max(_FIRST_WAIT_S, quiet_s)
        self._overdue_at = now + self._wait_s

    @property
    def due_at(self) -> float:
        return min(self.last_event_at + self._quiet_s, self._overdue_at)

    def reported(self, now: float) -> "Burst | None":
        """What is left of it. Files that were still being written need a report at its end."""
        if now >= self.last_event_at + self._quiet_s:
            return None
        self._wait_s = min(2 * self._wait_s, _LONGEST_WAIT_S)
        self._overdue_at = now + self._wait_s
        return self


class _Handler(events.FileSystemEventHandler):
    def __init__(self, heard: Callable[[events.FileSystemEvent, list[str]], None]) -> None:
        self._heard = heard

    def dispatch(self, event: events.FileSystemEvent) -> None:
        self._heard(event, [os.fsdecode(p) for p in (event.src_path, event.dest_path) if p])


class FileWatch:
    """A Watch on a directory and all below it. Where the system refuses one, it stays silent.

    `ours` tells the paths that the engine itself has renamed. With `waits_for_writes`, a
    report waits until no file has changed for `settle_s`. A Maildir needs no such wait: its files
    are written in tmp/.
    """

    def __init__(
        self,
        directory: Path,
        ours: Callable[[str], bool],
        settle_s: Callable[[], float],
        waits_for_writes: bool,
    ) -> None:
        self._directory = directory
        self._ours = ours
        self._settle_s = settle_s
        self._waits_for_writes = waits_for_writes
        self._news = threading.Condition()
        self._closed = threading.Event()
        self._burst: Burst | None = None
        self._heard_at = -math.inf
        self._replaced = False
        self._has_repositories = directory.name == Content.PAGES.value

    def __iter__(self) -> Iterator[None]:
        logged = False
        while not self._closed.is_set():
            try:
                with self._listening():
                    yield
                    while self._next_report():
                        yield
            except OSError as error:
                if not logged:
                    log.info("Changes in %s wait for the next scan: %s", self._directory, error)
                logged = True
                self._closed.wait(_MISSING_POLL_S if isinstance(error, FileNotFoundError) else None)

    def close(self) -> None:
        with self._news:
            self._closed.set()
            self._news.notify()

    @contextmanager
    def _listening(self) -> Iterator[None]:
        self._burst, self._replaced = None, False
        self._directory.stat()  # not every system minds a missing one
        observer = Observer()
        observer.start()
        try:
            # A watch follows its directory when that is renamed, and only the parent's hears of it.
            parent = self._directory.parent.resolve()
            observer.schedule(_Handler(self._beside), str(parent), event_filter=[*_OF_FOLDERS])
            observer.schedule(
                _Handler(self._inside),
                str(self._directory),
                recursive=True,
                event_filter=[*_OF_FOLDERS, *_OF_FILES],
            )
            yield
        finally:
            observer.stop()
            observer.join()

    def _next_report(self) -> bool:
        """Wait for it. False if this observer is of no more use."""
        with self._news:
            while not (self._closed.is_set() or self._replaced):
                now, burst = time.monotonic(), self._burst
                if burst and now >= burst.due_at:
                    self._burst = burst.reported(now)
                    return True
                self._news.wait(burst.due_at - now if burst else None)
            return False

    def _beside(self, event: events.FileSystemEvent, paths: list[str]) -> None:
        if self._directory.name in map(os.path.basename, paths):
            with self._news:
                self._replaced = True
                self._news.notify()

    def _inside(self, event: events.FileSystemEvent, paths: list[str]) -> None:
        if self._has_repositories and all(map(_IN_GIT.search, paths)):
            if any(map(_BRANCH.search, paths)):
                with self._news:
                    self._burst = Burst(time.monotonic(), _QUIET_S)
                    self._news.notify()
            return
        if not (real := {path for path in paths if not self._is_scratch(path)}):
            return
        if real <= set(filter(self._ours, paths)):
            return
        with self._news:
            now = time.monotonic()
            goes_on, self._heard_at = now - self._heard_at < _STREAM_GAP_S, now
            if self._burst:
                self._burst.last_event_at = now
            else:
                quiet_s = (
                    self._settle_s() + _SETTLE_MARGIN_S if self._waits_for_writes else _QUIET_S
                )
                self._burst = Burst(now, max(quiet_s, _STREAM_GAP_S) if goes_on else quiet_s)
                self._news.notify()

    def _is_scratch(self, path: str) -> bool:
        folder, name = os.path.split(path)
        in_tmp = "tmp" in (name, os.path.basename(folder))
        return is_temporary(name) or (in_tmp and not self._waits_for_writes)

"""Keeps the index behind a running engine, and answers its searches."""

import logging
import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from msgspec.structs import replace

from desktopsync.core.errors import DiskError, EngineGone, Interrupted, SyncError
from desktopsync.core.hits import Hit, HitPreview, LibraryFolder, Results, Sort, TopSender, Totals
from desktopsync.core.messages import msg
from desktopsync.core.registry import content_of
from desktopsync.engine.engine import Engine

if TYPE_CHECKING:
    from desktopsync.search.database import IndexedAccount
    from desktopsync.search.index import Index
    from desktopsync.search.library import Library

T = TypeVar("T")

log = logging.getLogger(__name__)

_AFTER_START_S, _AFTER_TASK_S, _DURING_TASK_S = 3.0, 1.0, 5.0
_FRESH_FOR_S = 60.0
"""A search after longer than this looks for files that were changed by hand."""
_WORK_PER_SCAN = 10
"""Scans of a large copy take no more than one part in so many of the time."""
_STOP_WITHIN_S = 3.0
_YIELD_S = 0.25


class Indexer:
    """The search's own code loads at the first use. An inline engine's indexes only once asked."""

    def __init__(self, engine: Engine, directory: Path) -> None:
        self.left = 0
        self._engine, self.directory = engine, directory
        self._news = threading.Condition()
        self._scope: dict[str, set[str]] | None = None
        """What the next round looks at. None is everything."""
        self._due_at = math.inf
        self._next_round_at = self._all_seen_at = -math.inf
        self._skipped: set[str] = set()
        self._held = self._keys()
        """The accounts that the index may hold text of."""
        self._waiters: list[Future[None]] = []
        self._working = self._closed = False
        self._in_round = threading.Lock()
        self._forgetting = False
        self._no_search = threading.Event()
        self._no_search.set()
        self._threads: dict[object, threading.Thread] = {}
        if engine.state.scheduling:
            self._want(_AFTER_START_S)
            self.index_along()

    def search(
        self, query: str, limit: int = 50, offset: int = 0, sort: Sort = "newest"
    ) -> Results:
        results = self._answer(lambda library: library.search(query, limit, offset, sort))
        behind = self._refresh(results is None)
        skipped = [account.name for account in self._accounts() if account.key in self._skipped]
        return replace(results or Results(), indexing=behind, left=self.left, skipped=skipped)

    def totals(self, query: str) -> Totals:
        return self._answer(lambda library: library.totals(query)) or Totals()

    def top_senders(self, query: str = "in:anywhere", limit: int = 20) -> list[TopSender]:
        return self._answer(lambda library: library.top_senders(query, limit)) or []

    def folders(self) -> list[LibraryFolder]:
        return self._answer(lambda library: library.folders()) or []

    def thread(self, path: str) -> list[Hit]:
        return self._answer(lambda library: library.thread(path)) or []

    def hit_preview(self, path: str) -> HitPreview:
        return self.library().preview(path)

    def library(self) -> "Library":
        from desktopsync.search.library import Library

        return Library(self._index, self._accounts())

    def index(self) -> None:
        waiter: Future[None] = Future()
        with self._news:
            if self._closed:
                raise _stopped()
            self._waiters.append(waiter)
            self._want(0)
        waiter.result()

    def index_along(self) -> None:
        with self._news:
            self._start(self._follow)

    def forget(self, keys: set[str]) -> None:
        """Returns once the index holds no text of these accounts."""
        self._forgetting = True
        with self._in_round:
            self._forgetting = False
            self._index.keep_only([each for each in self._accounts() if each.key not in keys])

    def expire(self) -> None:
        """Files were moved, so the next search looks at them all again."""
        self._all_seen_at = -math.inf

    def close(self) -> None:
        with self._news:
            self._closed = True
            self._news.notify()
        self._announce()
        if self._working:
            self._index.interrupt()
        for thread in self._threads.values():
            thread.join(_STOP_WITHIN_S)
        if self._held - (keys := self._keys()):  # no later round will forget them
            self._held = keys
            self._index.keep_only(self._accounts())

    @cached_property
    def _index(self) -> "Index":
        from desktopsync.search.index import Index

        return Index(self.directory)

    def _answer(self, ask: "Callable[[Library], T]") -> T | None:
        """None if the index has to be built first."""
        from desktopsync.search.index import IndexNotBuilt

        self._no_search.clear()
        try:
            return ask(self.library())
        except IndexNotBuilt:
            return None
        finally:
            self._no_search.set()

    def _refresh(self, unusable: bool) -> bool:
        """Hastens a round, if the index may be behind. Returns whether it may."""
        with self._news:
            stale = unusable or time.monotonic() - self._all_seen_at > _FRESH_FOR_S
            behind = stale or self._working or self._due_at < math.inf
            if stale and not self._working:
                # While a disk is away, every search comes here.
                self._want(self._next_round_at - time.monotonic() if self._skipped else 0)
            elif self._due_at < math.inf:
                self._want(self._next_round_at - time.monotonic(), {})
        return behind

    def _accounts(self) -> "list[IndexedAccount]":
        from desktopsync.daemon.searching import searched

        return searched(self._engine.dependencies.settings())

    def _keys(self) -> set[str]:
        accounts = self._engine.dependencies.settings().accounts
        return {config.id or name for name, config in accounts.items()}

    def _start(self, method: Callable[[], None]) -> None:
        if method not in self._threads and not self._closed:
            thread = threading.Thread(target=method, name="index", daemon=True)
            thread.start()
            self._threads[method] = thread

    def _want(self, delay_s: float, scope: dict[str, set[str]] | None = None) -> None:
        with self._news:
            self._widen(scope)
            self._due_at = min(self._due_at, time.monotonic() + delay_s)
            self._start(self._work)
            self._news.notify()

    def _widen(self, scope: dict[str, set[str]] | None) -> None:
        if scope is None or self._scope is None:
            self._scope = None
        else:
            for key, tops in scope.items():
                self._scope.setdefault(key, set()).update(tops)

    def _follow(self) -> None:
        """Asks for a round when a task has moved files, or has ended, or the accounts change."""
        settings, done = self._engine.dependencies.settings, dict[int, int]()
        accounts = settings().accounts
        for update in self._engine.reports.follow():
            if self._closed:
                return
            if (latest := settings().accounts) is not accounts:
                accounts = latest
                self._want(0 if self._held - self._keys() else _AFTER_TASK_S)
            for task in update.tasks if update else ():
                moved, ended = done.pop(task.id, 0) != task.done, task.state.finished
                if not ended:
                    done[task.id] = task.done
                if (moved or ended) and (account := accounts.get(task.account)):
                    gap_s = self._next_round_at - time.monotonic()
                    top = content_of(task.service).value
                    delay_s = max(gap_s, _AFTER_TASK_S if ended else _DURING_TASK_S)
                    self._want(delay_s, {account.id or task.account: {top}})

    def _work(self) -> None:
        while True:
            with self._news:
                while not self._closed and (wait_s := self._due_at - time.monotonic()) > 0:
                    self._news.wait(wait_s if wait_s < math.inf else None)
                waiters, self._waiters = self._waiters, []
                scope, self._scope, self._due_at = self._scope, {}, math.inf
                self._working = not self._closed
            with self._in_round:
                error = self._round(scope, bool(waiters)) if self._working else _stopped()
            self._working = False
            for waiter in waiters:
                waiter.set_exception(error) if error else waiter.set_result(None)
            if self._closed and not self._waiters:
                return

    def _round(self, scope: dict[str, set[str]] | None, awaited: bool) -> Exception | None:
        """A long one yields to the next, so that new mail need not wait for all the old."""
        started_at = time.monotonic()
        scanned_at: float | None = None

        def progress(done: int, total: int) -> None:
            nonlocal scanned_at
            self._set_left(total - done)
            now = time.monotonic()
            scanned_at = scanned_at or now
            limit_s = max(_DURING_TASK_S, _WORK_PER_SCAN * (scanned_at - started_at))
            is_over = self._forgetting or now > max(self._due_at, scanned_at + limit_s)
            if not awaited and done < total and is_over:
                raise Interrupted(msg("Indexing was stopped."))

        try:
            accounts = self._accounts()
            keys = {account.key for account in accounts}
            self._held = self._held | keys
            self._index_logs(scope)
            skipped = self._index.catch_up(accounts, scope, progress, self._check)
        except Interrupted:
            self._want(0, scope)
            return _stopped()
        except Exception as error:
            log.warning("Indexing failed: %s", error, exc_info=not isinstance(error, SyncError))
            with self._news:
                self._widen(scope)
            self._set_left(0)
            return error
        now = time.monotonic()
        self._next_round_at = now + _WORK_PER_SCAN * ((scanned_at or now) - started_at)
        self._held = keys
        unseen = set() if scope is None else self._skipped - scope.keys()
        self._skipped = unseen | {account.key for account in skipped}
        if skipped:
            self._all_seen_at = -math.inf
        elif scope is None:
            self._all_seen_at = now
        self._set_left(0)
        return None

    def _index_logs(self, scope: dict[str, set[str]] | None) -> None:
        """So that a list of changes need not wait for it."""
        from desktopsync.search.changes import ChangeIndex

        with self._engine.state.lock:
            accounts = self._engine.state.named(None)
        for account in accounts:
            for service in account.config.services if scope is None or account.id in scope else ():
                index = ChangeIndex(self.directory, account.id, account.path, service)
                with suppress(DiskError):  # whoever asks for its changes is told
                    index.catch_up(self._check)

    def _check(self) -> None:
        if self._closed:
            raise Interrupted(msg("Indexing was stopped."))
        if not self._no_search.is_set():  # it would wait for the interpreter lock at every row
            self._no_search.wait(_YIELD_S)

    def _set_left(self, left: int) -> None:
        if left != self.left:
            self.left = left
            self._announce()

    def _announce(self) -> None:
        self._engine.reports.notify(urgent=self._closed)


def _stopped() -> EngineGone:
    return EngineGone(
        msg("The sync engine stopped before the search index was up to date."),
        remedy=msg("It carries on when the engine next starts."),
    )

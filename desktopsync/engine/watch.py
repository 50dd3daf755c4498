"""Push: between syncs, a source or a two-way copy that can be watched says when to look again."""

import logging
import threading
from collections import Counter
from collections.abc import Callable

from desktopsync.core import locks, tracing
from desktopsync.core.errors import SyncError
from desktopsync.core.registry import Content, content_of
from desktopsync.core.source import Source, Watch, Watchable
from desktopsync.engine.account import LiveAccount
from desktopsync.engine.dependencies import Dependencies
from desktopsync.engine.state import EngineState
from desktopsync.sync.context import retry_delay_s

log = logging.getLogger(__name__)

_STABLE_AFTER_S = 60


class _Watcher:
    def __init__(
        self, account: LiveAccount, service: str, make: Callable[[], Watch], top: str = ""
    ) -> None:
        """`top` is the directory, if it is the disk that is watched."""
        self.account = account
        self.service = service
        self.top = top
        self.key = account.id, service, bool(top)
        self.stopped = threading.Event()
        self._make = make
        self._watch: Watch | None = None

    def open(self) -> Watch:
        """In its own thread, since making a watch may import its code."""
        self._watch = self._make()
        if self.stopped.is_set():
            self._watch.close()
        return self._watch

    def close(self) -> None:
        if self._watch:
            self._watch.close()


class Watchers:
    """Hold the engine's lock for every method.

    A watch begins after a sync has succeeded, and when it breaks it asks for a sync. So it needs
    no retries of its own, never repeats a wrong password, and an outage shows in the status.
    """

    def __init__(
        self,
        dependencies: Dependencies,
        state: EngineState,
        request: Callable[[LiveAccount, str, bool], object],
    ) -> None:
        """`request` is given whether there is news, or the watch has broken."""
        self._dependencies = dependencies
        self._state = state
        self._request = request
        self._active: dict[tuple[str, str, bool], _Watcher] = {}
        self._failures: dict[tuple[str, str, bool], int] = {}

    def ensure(self, account: LiveAccount, service: str, source: Source) -> bool:
        """Watch the source if it can and should be. If so, it keeps one connection."""
        if not self._state.syncs_by_itself(account):
            return False
        if account.config.sending(service) and self._has_room(account, service, on_disk=True):
            self._start(self._disk_watcher(account, service))
        if not isinstance(source, Watchable):
            return False
        if self._has_room(account, service, on_disk=False):
            self._start(_Watcher(account, service, source.watch))
        if watched := (account.id, service, False) in self._active:
            self._state.disconnect(account, service, source.rest)
        return watched

    def _has_room(self, account: LiveAccount, service: str, *, on_disk: bool) -> bool:
        alike = {key for key in self._active if key[2] == on_disk}
        most = self._dependencies.settings().sync.max_watched
        return (account.id, service, on_disk) not in alike and len(alike) < most

    def _disk_watcher(self, account: LiveAccount, service: str) -> _Watcher:
        top = account.path / content_of(service).value
        echoes = self._dependencies.disk.echoes
        echoes.listened.add(str(top))
        settings = self._dependencies.settings
        waits_for_writes = content_of(service) is not Content.MAIL

        def make() -> Watch:
            from desktopsync.engine.filewatch import FileWatch

            return FileWatch(top, echoes.claim, lambda: settings().sync.settle_s, waits_for_writes)

        return _Watcher(account, service, make, str(top))

    def _start(self, watcher: _Watcher) -> None:
        threading.Thread(target=self._run, args=(watcher,), name="watch", daemon=True).start()
        self._active[watcher.key] = watcher

    def stop(self, account: LiveAccount | None, service: str | None = None) -> None:
        for key, watcher in list(self._active.items()):
            if account in (None, watcher.account) and service in (None, watcher.service):
                del self._active[key]
                watcher.stopped.set()
                locks.defer(watcher.close)
                self._dependencies.disk.echoes.listened.discard(watcher.top)
                self._state.disconnect_if_idle(watcher.account, watcher.service)

    def review(self) -> None:
        """Stop watching what no longer syncs by itself."""
        seen: Counter[bool] = Counter()
        for watcher in list(self._active.values()):
            account = watcher.account
            seen[bool(watcher.top)] += 1
            present = self._state.accounts.get(account.name) is account
            within = seen[bool(watcher.top)] <= self._dependencies.settings().sync.max_watched
            if not (present and within and self._state.syncs_by_itself(account)):
                self.stop(account)

    def _run(self, watcher: _Watcher) -> None:
        clock = self._dependencies.clock
        key = watcher.key
        started = clock.now()
        try:
            for _ in watcher.open():
                with self._state.lock, tracing.trigger("local change" if watcher.top else "push"):
                    if not watcher.stopped.is_set():
                        self._request(watcher.account, watcher.service, True)
        except SyncError as error:
            if not watcher.stopped.is_set():
                log.info("%s: the watch ended: %s", watcher.account.name, error.message)
        except Exception:
            log.exception("The watch of %s hit a bug", watcher.account.name)
        # A server that allows a sync but no watch must not be asked for both in a tight loop.
        failures = 0 if clock.now() - started >= _STABLE_AFTER_S else self._failures.get(key, 0) + 1
        self._failures[key] = failures
        settings = self._dependencies.settings()
        if failures > 1:
            persistent = failures >= settings.retry.request_tries
            delay_s = (
                settings.sync.interval_s if persistent else retry_delay_s(failures, settings.retry)
            )
            clock.wait(watcher.stopped, delay_s)
        with self._state.lock:
            if not watcher.stopped.is_set():
                self.stop(watcher.account, watcher.service)
                self._request(watcher.account, watcher.service, False)

"""Alerts, metrics and the health check. They know the engine only through its updates."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import TYPE_CHECKING

from desktopsync.auth.vault import Vault
from desktopsync.core.clock import Clock
from desktopsync.core.errors import SyncError
from desktopsync.core.messages import msg
from desktopsync.core.settings import Settings
from desktopsync.core.status import Alert, Update
from desktopsync.daemon.monitor.sender import AlertSender
from desktopsync.daemon.monitor.sent import SentAlerts
from desktopsync.daemon.monitor.snapshot import SnapshotBuilder
from desktopsync.daemon.monitor.tracker import AlertTracker

if TYPE_CHECKING:
    from desktopsync.daemon.monitor.metrics import Gauges, MetricsCollector

log = logging.getLogger(__name__)

_LOOK_EVERY_S = 10
_ASLEEP_S = 120
_SILENT_S = 60
_FIRST_UPDATE_S = 10
_STOP_WITHIN_S = 2

_Address = tuple[str, int | None]


@contextmanager
def monitoring(
    follow: Callable[[], Iterator[Update | None]],
    settings: Callable[[], Settings],
    vault: Vault,
    sent: SentAlerts,
    metrics_port: int | None = None,
    *,
    health_error: Callable[[], str | None] = lambda: None,
    show: Callable[[list[Alert]], object] = lambda alerts: None,
    clock: Clock | None = None,
) -> Iterator[None]:
    """Enter it before any work starts: it raises SyncError if the port cannot be had.

    `follow` gives everything and then changes, each finished task once, and None at least every
    half minute while nothing happens. It is called again if it ends or raises. `health_error`
    says why the health check should fail. `show` hears which alerts are news for the tray.
    """
    monitor = _Monitor(settings, vault, sent, metrics_port, health_error, show, clock or Clock())
    with closing(monitor):
        monitor.start(follow)
        yield


class _Monitor:
    def __init__(
        self,
        settings: Callable[[], Settings],
        vault: Vault,
        sent: SentAlerts,
        port: int | None,
        health_error: Callable[[], str | None],
        show: Callable[[list[Alert]], object],
        clock: Clock,
    ) -> None:
        self._settings, self._port, self._clock = settings, port, clock
        self._other_health_error, self._show = health_error, show
        self._builder = SnapshotBuilder()
        self._tracker = AlertTracker(sent)
        self._sender = AlertSender(sent, vault)
        self._metrics: MetricsCollector | None = None
        self._listening = ExitStack()
        self._address: _Address | None = None
        self._refused: _Address | None = None
        self._heard_at, self._looked_at = time.monotonic(), clock.now()
        self._stopped = threading.Event()
        self._workers: list[threading.Thread] = []

    def start(self, follow: Callable[[], Iterator[Update | None]]) -> None:
        self._listen()
        self._repeat("monitor", 1, lambda: self._follow(follow()))
        self._workers += [
            self._repeat("alerts", _LOOK_EVERY_S, self._look),
            self._repeat("alerts' webhook", _LOOK_EVERY_S, self._deliver),
        ]
        if self._metrics:  # so that the very first sync is counted
            self._builder.ready.wait(_FIRST_UPDATE_S)

    def close(self) -> None:
        self._stopped.set()
        for worker in self._workers:
            worker.join(_STOP_WITHIN_S)
        self._listening.close()
        self._sender.release_undelivered()

    def _repeat(self, name: str, every_s: float, step: Callable[[], None]) -> threading.Thread:
        def run() -> None:
            last_error = None
            while not self._stopped.is_set():
                try:
                    step()
                    last_error = None
                except Exception as error:
                    if repr(error) != last_error and not self._stopped.is_set():
                        bug = not isinstance(error, SyncError)
                        log.warning("Monitoring is held up: %s", error, exc_info=bug)
                    last_error = repr(error)
                self._clock.wait(self._stopped, every_s)

        thread = threading.Thread(target=run, name=name, daemon=True)
        thread.start()
        return thread

    def _follow(self, updates: Iterator[Update | None]) -> None:
        whole = True
        for update in updates:
            if self._stopped.is_set():
                return
            self._heard_at = time.monotonic()
            if update:
                if self._metrics:
                    for task in update.tasks:
                        self._metrics.count(self._builder.task(task.id), task)
                self._builder.apply(update, self._clock.now(), whole=whole)
                whole = False

    def _look(self) -> None:
        """On a timer of its own, since a frozen worker sends no update."""
        now, before = self._clock.now(), self._looked_at
        self._looked_at = now
        try:
            if abs(self._clock.real_s(now - before)) > _ASLEEP_S:
                self._tracker.causes.woke()  # and what is known is stale: look next time
            elif self._builder.ready.is_set():
                self._tracker.look(self._builder.snapshot(), self._settings(), now)
                self._show(list(self._tracker.announced.values()))
        finally:
            self._listen()

    def _deliver(self) -> None:
        self._sender.deliver(self._tracker.standing, self._settings().alerts, self._clock.now())

    def _listen(self) -> None:
        """Start, stop or move the endpoint, as the settings say."""
        wanted = self._settings().metrics
        address, old = (wanted.bind, self._port or wanted.port), self._address
        if address == old:
            return
        try:
            self._move_to(address)
        except SyncError:
            if not old or old[1] != address[1] or address == self._refused:
                raise
            self._listening.close()  # the port may be taken by this very endpoint
            try:
                self._move_to(address)
            except SyncError:
                self._refused, self._address = address, None
                self._move_to(old)
                raise

    def _move_to(self, address: _Address) -> None:
        """The old endpoint serves until the new one does."""
        (bind, port), listening = address, ExitStack()
        if port:
            from desktopsync.daemon.monitor.endpoint import Endpoint

            self._metrics = self._metrics or self._make_metrics()
            listening.callback(Endpoint(bind, port, self._metrics.text, self._health_error).close)
        self._listening.close()
        self._listening, self._address = listening, address

    def _make_metrics(self) -> "MetricsCollector":
        try:
            from desktopsync.daemon.monitor.metrics import MetricsCollector
        except ModuleNotFoundError:
            raise SyncError(
                msg("Metrics need DesktopSync's server extra, which is not installed."),
                remedy=msg('In the checkout, run: pip install ".[server]"'),
            ) from None
        return MetricsCollector(self._clock.now(), self._gauges)

    def _gauges(self) -> "Gauges":
        from desktopsync.daemon.monitor.metrics import gauge, source_gauges, state_gauges

        snapshot = self._builder.snapshot()
        yield gauge(
            "healthy", "1 while the health check passes.", "", {(): not self._health_error()}
        )
        delivered = not (self._sender.failing and self._tracker.standing)
        yield gauge("webhook_ok", "0 while alerts do not reach the webhook.", "", {(): delivered})
        yield from state_gauges(snapshot, self._tracker.standing)
        yield from source_gauges(snapshot, self._settings(), self._clock.now())

    def _health_error(self) -> str | None:
        if reason := self._other_health_error():
            return reason
        if not self._builder.ready.is_set():
            return "The engine is starting."
        if time.monotonic() - self._heard_at > _SILENT_S:
            return "The engine has not answered for over a minute."
        return None

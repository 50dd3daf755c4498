"""Feeds the engine's queue: on a timer per account, and when the machine wakes or goes online."""

import logging
import socket
import threading
import time
from collections.abc import Callable
from datetime import UTC, datetime

import psutil
from apscheduler.executors.debug import DebugExecutor
from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.interval import IntervalTrigger

from desktopsync.engine.engine import Engine

log = logging.getLogger(__name__)

_TICK_S = 2
_JUMP_S = 20


class Scheduler:
    def __init__(self, engine: Engine, on_tick: Callable[[], None]) -> None:
        self._engine, self._on_tick = engine, on_tick
        self._lock = threading.Lock()
        self._planned: dict[str, float] = {}
        self._stopped = threading.Event()
        # Jobs only queue a task, so they run in the scheduler's own thread. One that was missed
        # during a sleep runs once, however late.
        self._scheduler = BackgroundScheduler(
            timezone=UTC,
            executors={"default": DebugExecutor()},
            job_defaults={"misfire_grace_time": None, "coalesce": True},
        )

    def start(self) -> None:
        self.replan()
        self._scheduler.start()
        self._engine.catch_up()
        threading.Thread(target=self._watch, name="clock and network", daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()
        self._scheduler.shutdown(wait=False)

    def replan(self, *, afresh: bool = False) -> None:
        """Give every account one job, at the interval that the settings now name."""
        with self._lock:
            interval_s, now = self._engine.dependencies.settings().sync.interval_s, time.time()
            with self._engine.state.lock:
                accounts = dict(self._engine.state.accounts)
            for name, planned_s in list(self._planned.items()):
                if afresh or name not in accounts or planned_s != interval_s:
                    self._scheduler.remove_job(name)
                    del self._planned[name]
            for name in accounts.keys() - self._planned.keys():
                start = datetime.fromtimestamp(accounts[name].next_sync_at(now), UTC)
                trigger = IntervalTrigger(seconds=interval_s, start_date=start, timezone=UTC)
                self._scheduler.add_job(self._engine.sync_if_automatic, trigger, (name,), id=name)
                self._planned[name] = interval_s

    def _watch(self) -> None:
        """A thread of its own, as the scheduler would oversleep if the clock were set back."""
        clock = self._engine.dependencies.clock
        seen_at, known, lost_one = clock.now(), addresses(), False
        while not self._stopped.wait(_TICK_S):
            jumped = abs(clock.real_s(clock.now() - seen_at) - _TICK_S) > _JUMP_S
            try:
                self._on_tick()
                present = addresses()
                lost_one |= bool(known - present)
                if jumped:
                    self.replan(afresh=True)
                if jumped or present - known:
                    log.info("Catching up after %s", "a sleep" if jumped else "a network change")
                    self._engine.catch_up(reconnect=jumped or lost_one)
                    lost_one = False
                known = present
            except Exception:
                log.exception("Watching the clock and the network hit a bug")
            seen_at = clock.now()


def addresses() -> set[str]:
    """This machine's addresses that can reach another. No packet is sent to find out."""
    up = {name for name, stats in psutil.net_if_stats().items() if stats.isup}
    return {
        entry.address
        for name, entries in psutil.net_if_addrs().items()
        for entry in entries
        if name in up
        and entry.family in (socket.AF_INET, socket.AF_INET6)
        and not entry.address.startswith(("127.", "169.254.", "::1", "fe80:"))
    }

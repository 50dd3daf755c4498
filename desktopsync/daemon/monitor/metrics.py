"""The figures for Prometheus. The number of series does not grow with a large domain."""

from collections import Counter as Tally
from collections.abc import Callable, Iterator, Mapping
from typing import Any, get_args

from msgspec.structs import replace
from prometheus_client import (
    CollectorRegistry,
    Counter,
    Histogram,
    ProcessCollector,
    disable_created_metrics,
    generate_latest,
)
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from desktopsync.core import registry
from desktopsync.core.settings import Settings
from desktopsync.core.status import AccountState, Alert, Cause, TaskStatus
from desktopsync.core.tasks import Mode, State, Wait
from desktopsync.daemon.monitor.snapshot import EngineSnapshot

_SERVICES = tuple(registry.services())
_KINDS = (
    *("Transient", "Unreachable", "NeedsLogin", "KeyringUnavailable"),
    *("ServiceOff", "CopyMissing", "DiskError", "other"),
)
_BUCKETS_S = 0.1, 0.5, 2, 10, 60, 300, 1800, 7200, 43_200

Gauges = Iterator[GaugeMetricFamily]


class MetricsCollector(Collector):
    """Counts from `started_at`. `gauges` is called for each scrape."""

    def __init__(self, started_at: float, gauges: Callable[[], Gauges]) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self._started_at, self._gauges = started_at, gauges
        self._registry = CollectorRegistry()
        self._registry.register(self)
        ProcessCollector(namespace="desktopsync", registry=self._registry)

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(
                name, meaning, ("service", *labels), "desktopsync", registry=self._registry
            )

        self._syncs = counter("syncs", "Syncs that have ended.", "result")
        self._errors = counter("sync_errors", "Attempts at a sync that failed.", "kind")
        self._items = counter("items_synced", "Items downloaded, sent, changed or removed.")
        self._bytes = counter("downloaded_bytes", "Bytes that syncs have downloaded.")
        self._duration = Histogram(
            "desktopsync_sync_duration_seconds",
            "The working time of completed syncs, without their waits.",
            ("service", "mode"),
            registry=self._registry,
            buckets=_BUCKETS_S,
        )
        for service in _SERVICES:  # a series that appears with its first event hides it from rate()
            self._items.labels(service)
            self._bytes.labels(service)
            for state in State:
                if state.finished:
                    self._syncs.labels(service, state)
            for kind in _KINDS:
                self._errors.labels(service, kind)
            for mode in Mode:
                self._duration.labels(service, mode)

    def count(self, before: TaskStatus | None, task: TaskStatus) -> None:
        """Each step of a task counts as it comes, so that a long download shows."""
        if task.errand:
            return
        if not before or before.queued_at != task.queued_at:
            new = task.queued_at >= self._started_at
            unstarted = replace(task, done=0, downloaded_bytes=0, attempt=1, resume_at=None)
            before = unstarted if new else task
        service = task.service
        self._items.labels(service).inc(max(0, task.done - before.done))
        self._bytes.labels(service).inc(max(0, task.downloaded_bytes - before.downloaded_bytes))
        # A wait for the keyring uses up no attempt.
        locked_out = task.waiting_for is Wait.KEYRING and task.resume_at != before.resume_at
        stopped = locked_out or task.state is State.FAILED
        if failed := max(0, task.attempt - before.attempt) + stopped:
            kind = task.error.kind if task.error else "Transient"
            kind = "ServiceOff" if kind == "NoSuchService" else kind
            self._errors.labels(service, kind if kind in _KINDS else "other").inc(failed)
        if task.state.finished:
            self._syncs.labels(service, task.state).inc()
        if task.state is State.COMPLETED:
            self._duration.labels(service, task.mode).observe(task.busy_s)

    def collect(self) -> Gauges:
        return self._gauges()

    def text(self) -> bytes:
        return generate_latest(self._registry)


def gauge(name: str, meaning: str, labels: str, values: Mapping[Any, float]) -> GaugeMetricFamily:
    family = GaugeMetricFamily(f"desktopsync_{name}", meaning, labels=labels.split())
    for key, value in values.items():
        family.add_metric(key if isinstance(key, tuple) else (key,), value)
    return family


def state_gauges(snapshot: EngineSnapshot, alerts: Mapping[str, Alert]) -> Gauges:
    accounts = [seen.account for seen in snapshot.seen]
    states = Tally(account.status for account in accounts)
    yield gauge("accounts", "Accounts.", "state", {state: states[state] for state in AccountState})
    tasks = Tally(task.state for task in snapshot.tasks)
    depths = {state: tasks[state] for state in State if not state.finished}
    yield gauge("queue_depth", "Unfinished tasks.", "state", depths)
    items, problems, dismissed = (dict.fromkeys(_SERVICES, 0) for _ in range(3))
    for source in (source for account in accounts for source in account.services):
        items[source.name] += source.items
        problems[source.name] += source.open_problems
        dismissed[source.name] += source.dismissed
    yield gauge("items", "Items in the copies.", "service", items)
    yield gauge("problems", "Items that could not be copied or sent.", "service", problems)
    yield gauge("problems_dismissed", "Further ones, which were dismissed.", "service", dismissed)
    waiting = sum(account.conflicts_waiting for account in accounts)
    yield gauge("conflicts_waiting", "Conflicts that wait for an answer.", "", {(): waiting})
    to_review = sum(len(account.to_review) for account in accounts)
    yield gauge(
        "changes_to_review", "Large losses, until undone or dismissed.", "", {(): to_review}
    )
    causes = Tally(alert.cause for alert in alerts.values())
    yield gauge("alerts", "Standing alerts.", "cause", {c: causes[c] for c in get_args(Cause)})
    sound = snapshot.overview.config_error is None
    yield gauge("config_ok", "0 while config.yaml cannot be followed.", "", {(): sound})


def source_gauges(snapshot: EngineSnapshot, settings: Settings, now: float) -> Gauges:
    lags = {(account.name, source.name): lag_s for account, source, lag_s in snapshot.lags(now)}
    oldest = dict.fromkeys(_SERVICES, 0.0) | _highest(lags)
    yield gauge("checkpoint_lag_seconds", "The age of the oldest checkpoint.", "service", oldest)
    budgets = list(snapshot.budgets(now))
    own = {(name, u.service, u.unit): u.used / u.limit for name, u in budgets if name}
    shared, by_minute = (
        {(u.project, u.service): u.used / u.limit for n, u in budgets if not n and u.period == each}
        for each in ("day", "minute")
    )
    meaning = "The share of a budget that is used"
    yield gauge("quota_used_ratio", f"{meaning}, at its highest.", "service unit", _highest(own))
    each = "project service"
    yield gauge("project_quota_used_ratio", f"{meaning} by a project, in a day.", each, shared)
    yield gauge("project_minute_quota_used_ratio", "The same in a minute.", each, by_minute)
    if len(snapshot.seen) <= settings.metrics.max_accounts:
        sources = {(s.account.name, x.name): x for s in snapshot.seen for x in s.account.services}
        problems = {key: source.open_problems for key, source in sources.items()}
        failures = {key: source.failures for key, source in sources.items()}
        each = "account service"
        yield gauge("account_checkpoint_lag_seconds", "The age of the checkpoint.", each, lags)
        yield gauge("account_problems", "Items that could not be copied or sent.", each, problems)
        yield gauge("account_failures", "Failed attempts in a row.", each, failures)
        yield gauge("account_quota_used_ratio", f"{meaning}.", f"{each} unit", own)


def _highest(by_account: Mapping[Any, float]) -> dict[Any, float]:
    """Drops the account, which is each key's first label."""
    highest: dict[Any, float] = {}
    for (_, *labels), value in by_account.items():
        key = labels[0] if len(labels) == 1 else tuple(labels)
        highest[key] = max(value, highest.get(key, 0))
    return highest

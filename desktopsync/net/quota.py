"""The quota governor: one for every service. Connectors talk to it through a Meter.

There is a token bucket for each user and each project, weighted by each call's price, and hourly
and daily budgets of bytes and calls. Gmail's prices differ by project, so while there is work
waiting the rate doubles every 30 seconds. At the first refusal it rests for a minute and goes on
just below what got through. Daily caps are never probed: no 24 hours in a row pass the budget.
Budgets, learnt rates and a server's "retry after" survive restarts.
"""

import heapq
import itertools
import math
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Protocol

from desktopsync.core import messages
from desktopsync.core.clock import Clock
from desktopsync.core.errors import Interrupted, Throttled
from desktopsync.core.limits import Limits
from desktopsync.core.locks import Lock, Rank
from desktopsync.core.messages import msg, term
from desktopsync.core.settings import Pacing, Settings
from desktopsync.core.status import BudgetUse
from desktopsync.net.health import Health
from desktopsync.net.limits import HOUR_S, Allowance

_LONGEST_SLEEP_S = 5.0  # a longer wait gives up its slot instead
_BURST_S = 1.0
_BATCH_S, _BATCH_OF_DAY = 0.05, 0.0001
_LEARNT_FOR_S = 7 * 24 * HOUR_S  # a plan can be upgraded
_FEWEST_KEPT_CALLS = 10  # enough to send two edits
_ALWAYS_KEPT = 0.2  # of the reserve. At Gmail that is one message of the largest usual size.


class QuotaStore(Protocol):
    """Keeps allowances across restarts."""

    def load(self, key: str) -> bytes | None: ...

    def save(self, key: str, value: bytes) -> None: ...


def earliest_finish(size: int, *routes: tuple["Meter", float]) -> float:
    """When `size` bytes of backlog fit into the routes' budgets, each with its cost per byte."""

    def worth(meter: Meter, cost: float) -> Iterator[tuple[float, float]]:
        return ((when, amount / cost) for when, amount in meter.backlog_bytes())

    left, when = float(size), 0.0
    for when, amount in itertools.islice(heapq.merge(*(worth(*r) for r in routes)), 100_000):  # noqa: B007
        if (left := left - amount) <= 0:
            break
    return when


def _refuse_long_wait(start: float, now: float) -> None:
    if start - now > _LONGEST_SLEEP_S:
        raise Throttled(msg("Calls are being paced to stay within the quota."), until=start)


def _budget_spent(unit: str) -> str:
    return msg("The daily budget of {unit} is spent.", unit=term(unit))


def _next_hour(now: float) -> float:
    return (now // HOUR_S + 1) * HOUR_S


class Governor:
    def __init__(self, settings: Callable[[], Settings], store: QuotaStore, clock: Clock) -> None:
        self.settings = settings
        self.clock = clock
        self.lock = Lock(Rank.GOVERNOR)
        self._store = store
        self._allowances: dict[str, Allowance] = {}

    def meter(self, service: str, *, user: str, project: str = "") -> "Meter":
        """`service` names a section of `Services`. Equal users, and projects, share limits."""
        return Meter(self, service, f"{service}/user/{user}", f"{service}/project/{project}")

    def allowance(self, key: str) -> Allowance:
        with self.lock:
            if key not in self._allowances:
                saved = self._store.load(key) or b"{}"
                self._allowances[key] = messages.decode(saved, Allowance)
            return self._allowances[key]

    def save(self, *keys: str) -> None:
        with self.lock:
            for key in self._allowances.keys() & keys:
                self._store.save(key, messages.encode(self._allowances[key]))

    def project(self, key: str) -> Allowance:
        """To read, under the lock. This and the next two are what a fleet does in its database."""
        return self.allowance(key)

    def change_project(self, key: str, change: Callable[[Allowance], float]) -> float:
        with self.lock:
            return change(self.allowance(key))

    def draw(
        self, key: str, units: int, batch: int, pay: Callable[[Allowance, int], float]
    ) -> float:
        """When a call may be made. Where paying is slow, `batch` units may be paid at once."""
        return self.change_project(key, lambda project: pay(project, units))


class Meter:
    """One user's use of one service. Safe in any thread."""

    def __init__(self, governor: Governor, service: str, user_key: str, project_key: str) -> None:
        self.clock = governor.clock
        self.halt = threading.Event()
        """Set by the engine to end the waits in `spend`."""
        self._governor = governor
        self.service = service
        self._user_key, self._project_key = user_key, project_key
        self._user = governor.allowance(user_key)
        self._health = Health()
        self._crowd: tuple[int, float] | None = None
        self._saved_at = 0.0
        self._siblings: dict[str, Meter] = {}

    def sibling(self, service: str) -> "Meter":
        """The same user's meter for a second route. It is halted, shown and saved with this one."""
        if service not in self._siblings:
            other = self._governor.meter(service, user=self._user_key.partition("/user/")[2])
            other.halt, self._siblings[service] = self.halt, other
        return self._siblings[service]

    @property
    def poll_s(self) -> float:
        return self._governor.settings().sync.poll_s

    @property
    def request_tries(self) -> int:
        return self._governor.settings().retry.request_tries

    @property
    def limits(self) -> Limits:
        """The service's settings as they are now. Read them at each use."""
        limits: Limits = getattr(self._governor.settings().services, self.service)
        return limits

    @property
    def calls_per_day(self) -> int | None:
        """As set, or else as learnt."""
        learnt = self._user.learnt_per_day if self.clock.now() < self._user.learnt_until else None
        return self.limits.user_calls_per_day or learnt

    @property
    def budget(self) -> tuple[int, float]:
        """The calls that may be made, and in how many seconds."""
        if per_day := self.calls_per_day:
            return per_day, 24 * HOUR_S
        return self._calls_per_hour, HOUR_S

    @property
    def pace(self) -> float:
        with self._governor.lock:
            return self._health.pace(self.clock.now(), self._pacing)

    @property
    def concurrency(self) -> int:
        """How many requests or connections to use at once."""
        most = self.limits.connections
        if self._crowd and self.clock.now() < self._crowd[1]:
            most = min(most, self._crowd[0])
        return max(1, round(most * self.pace))

    def spend(self, call: str, *, backlog: bool = False, size: int = 0) -> None:
        """Pay for one call, before making it. `backlog` work leaves the reserve alone.

        If it knows the `size` that it may bring, it gets what new items have not used of that.
        Sleeps through a short wait; raises Throttled for a long one.
        """
        with self._governor.lock:
            now, limits = self.clock.now(), self.limits
            units = limits.prices.get(call, 1)
            self.check(backlog=backlog, units=units, size=size)
            start = now
            if per_second := self._user_rate(limits, now):
                start = max(now, self._user.free_at(now) - _BURST_S)
            _refuse_long_wait(max(start, self._project.free_at(now) - _BURST_S), now)
            if per_second:
                head_start = 0 if limits.user_units_per_second else self._pacing.head_start
                self._user.book(start, self._user.price_s(now, units, per_second, head_start))
            self._user.record(start, units, paced=start > now)
            self._user.use(now, "calls", 1)
            self._user.hour_calls = self._user.calls_this_hour(now) + 1
            self._save_now_and_then(now)
        self._sleep_until(start)
        # Only now, or one user who is being paced would hold up all of the project's.
        if limits.project_units_per_minute or limits.project_units_per_day:
            self._sleep_until(self._draw(limits, units))
        self._check_hold(self.clock.now())  # another thread may have been refused meanwhile

    def _draw(self, limits: Limits, units: int) -> float:
        per_minute = limits.project_units_per_minute or math.inf
        per_second = per_minute / 60 * self._pacing.start_per_minute
        per_day = limits.project_units_per_day or math.inf

        def pay(project: Allowance, amount: int) -> float:
            now = self.clock.now()
            if until := project.spent_until(now, "units", per_day - amount):
                raise Throttled(_budget_spent("units"), until=until)
            start = max(now, project.free_at(now) - _BURST_S)
            _refuse_long_wait(start, now)
            project.book(start, amount / per_second)
            project.use(now, "units", amount)
            project.record(start, amount, paced=False)
            return start

        batch = int(min(per_second * _BATCH_S, per_day * _BATCH_OF_DAY))
        return self._governor.draw(self._project_key, units, batch, pay)

    def _sleep_until(self, when: float) -> None:
        if (wait_s := when - self.clock.now()) > 0 and self.clock.wait(self.halt, wait_s):
            raise Interrupted(msg("The sync was stopped."))

    def check(
        self, *, backlog: bool = False, units: int = 0, calls: int = 1, size: int = 0
    ) -> None:
        """Raise Throttled if the service has asked for a pause, or a budget is spent."""
        with self._governor.lock:
            now = self.clock.now()
            self._check_hold(now)
            for share in (1.0, 1 - self._pacing.reserve) if backlog else (1.0,):
                for allowance, unit, limit in self._budgets():
                    most = limit * share - {"units": units, "calls": calls}.get(unit, 1)
                    if unit == "calls" and share < 1:
                        most = min(most, limit - min(_FEWEST_KEPT_CALLS, limit // 5) - calls)
                    until = allowance.spent_until(now, unit, most)
                    if unit == "bytes" and share < 1 and size:
                        most, reserve = self._for_backlog(limit)
                        most -= min(size, limit / 2)  # or the largest would never fit
                        until = allowance.reserved_until(now, unit, most, reserve)
                    if until:
                        raise Throttled(
                            _budget_spent(unit),
                            until=until,
                            backlog_only=share < 1,
                        )
                if self._user.calls_this_hour(now) + calls > self._calls_per_hour * share:
                    raise Throttled(
                        msg("The hourly budget of calls is spent."),
                        until=_next_hour(now),
                        backlog_only=share < 1,
                    )

    def reported(self, asked_at: float, limit: int, remaining: int) -> None:
        """What the service says is left of the hour's or the day's calls. Others spend them too."""
        with self._governor.lock:
            user = self._user
            if limit > user.reported_limit > 0:  # a better plan
                user.learnt_until = 0
            user.reported_limit, ours = limit, user.calls_this_hour(self.clock.now())
            if limit == self.calls_per_day:
                now = self.clock.now()
                user.use(now, "calls", max(0, limit - remaining - user.used(now, "calls")))
            elif asked_at // HOUR_S == user.hour and not self.calls_per_day:
                user.hour_calls = max(ours, self._calls_per_hour - remaining)

    def learn_calls_per_day(self, calls: int) -> None:
        with self._governor.lock:
            self._user.learnt_per_day = calls
            self._user.learnt_until = self.clock.now() + _LEARNT_FOR_S

    def received(self, size: int) -> None:
        """Count bytes that came down the wire."""
        with self._governor.lock:
            now = self.clock.now()
            if now >= self._user.unpacked_until:
                self._user.use(now, "bytes", size)
            self._save_now_and_then(now)

    def unpacked(self, size: int) -> None:
        """Count the same bytes as they were before compression, for `locked_out`."""
        with self._governor.lock:
            now = self.clock.now()
            self._user.use(now, "unpacked", size)
            if now < self._user.unpacked_until:
                self._user.use(now, "bytes", size)

    def locked_out(self) -> None:
        """If only the unpacked bytes had passed the budget, those are what the service counts."""
        with self._governor.lock:
            now, user, limit = self.clock.now(), self._user, self.limits.user_bytes_per_day
            if limit and user.used(now, "bytes") < limit <= user.used(now, "unpacked"):
                user.day["bytes"] = user.day["unpacked"].copy()
                user.unpacked_until = now + _LEARNT_FOR_S

    def sent(self, size: int = 0) -> int:
        """Count bytes that were uploaded. Returns those of the last day."""
        with self._governor.lock:
            now = self.clock.now()
            self._user.use(now, "upload", size)
            return self._user.used(now, "upload")

    def answered(self, first_byte_s: float) -> None:
        """A call got an ordinary answer, after this long."""
        with self._governor.lock:
            self._user.refused_since = None
            self._health.answered(self.clock.now(), first_byte_s, self._pacing)

    def failed(self) -> None:
        """A call got a 429, a 5xx or no answer."""
        with self._governor.lock:
            self._health.failed(self.clock.now())

    def refused(self, message: str) -> Throttled:
        """The per-minute limit was hit: learn where it lies and back off. Raise the result."""
        with self._governor.lock:
            now, stated = self.clock.now(), self.limits.user_units_per_minute
            if now < self._user.held_until:  # a call that was in flight with the first refused one
                return Throttled(message, until=self._user.held_until)
            if stated:
                self._user.back_off(now, stated, self._pacing)
            return self.hold(message, until=now + 60)

    def refused_unexplained(self, message: str, calls_per_day: int) -> Throttled:
        """A second's, an hour's or a day's limit was hit: back off ever longer. Raise the result.

        A refusal that outlasts the hour, after so few calls, shows a plan with `calls_per_day`.
        """
        with self._governor.lock:
            now, user = self.clock.now(), self._user
            user.use(now, "calls", -1)
            if now < user.held_until:
                return Throttled(message, until=user.held_until)
            since = user.refused_since = user.refused_since or now
            if now - since < 60:
                return self.hold(message, until=now + max(1, 7 * (now - since)))
            if now >= _next_hour(since + 60) and user.used(now, "calls") <= 2 * calls_per_day:
                self.learn_calls_per_day(calls_per_day)
            return self.hold(message, until=_next_hour(now) + 60)  # the clocks may differ

    def hold(self, message: str, *, until: float, project: bool = False) -> Throttled:
        """Send nothing for this user, or this project, before `until`. Raise the result."""

        def extend(allowance: Allowance) -> float:
            if until > allowance.held_until:
                allowance.held_until, allowance.held_for = until, message
            return allowance.held_until

        if project:
            held_until = self._governor.change_project(self._project_key, extend)
        else:
            with self._governor.lock:
                held_until = extend(self._user)
        self.save()
        return Throttled(message, until=held_until)

    def crowded(self, concurrency: int | None = None) -> None:
        """Too many at once: use `concurrency`, or half as many, for an hour."""
        self._crowd = (
            max(1, self.concurrency // 2 if concurrency is None else concurrency),
            self.clock.now() + 3600,
        )

    def budgets(self) -> tuple[BudgetUse, ...]:
        """The daily ones first."""
        with self._governor.lock:
            now, meters = self.clock.now(), (self, *self._siblings.values())
            daily = (
                meter._use(allowance, unit, allowance.used(now, unit), limit)
                for meter in meters
                for allowance, unit, limit in meter._budgets()
            )
            return *daily, *(use for meter in meters for use in meter._short_budgets(now))

    def _short_budgets(self, now: float) -> Iterator[BudgetUse]:
        limits, user = self.limits, self._user
        if self._calls_per_hour < (self.calls_per_day or sys.maxsize):
            yield self._use(user, "calls_per_hour", user.calls_this_hour(now), self._calls_per_hour)
        if stated := limits.user_units_per_minute:
            learnt = round(stated * max(1, user.share or 0))
            yield self._use(user, "units_per_minute", user.last_minute(now), learnt)
        if stated := limits.project_units_per_minute:
            project = self._project
            yield self._use(project, "units_per_minute", project.last_minute(now), stated)

    def _use(self, allowance: Allowance, unit: str, used: int, limit: int) -> BudgetUse:
        project = None if allowance is self._user else self._project_key.partition("/project/")[2]
        return BudgetUse(unit, used, limit, self.service, project)

    def backlog_bytes(self) -> Iterator[tuple[float, float]]:
        """(time, bytes) in order, without end: what a backlog may spend from that time on."""
        with self._governor.lock:
            now, limit = self.clock.now(), self.limits.user_bytes_per_day
            start = max(now, self._user.held_until)
            if not limit:
                return iter([(start, math.inf)])
            return self._user.releases(start, "bytes", *self._for_backlog(limit))

    def _for_backlog(self, limit: int) -> tuple[float, float]:
        """The most that it gets of a day's bytes, and how much of that new items have first."""
        reserve = limit * self._pacing.reserve
        kept = reserve * _ALWAYS_KEPT if self.limits.spends_reserve else reserve
        return limit - kept, reserve - kept

    def save(self) -> None:
        self._governor.save(self._user_key, self._project_key)
        for other in list(self._siblings.values()):
            other.save()

    @property
    def _project(self) -> Allowance:
        return self._governor.project(self._project_key)

    @property
    def _pacing(self) -> Pacing:
        return self._governor.settings().pacing

    @property
    def _calls_per_hour(self) -> int:
        reported = self._user.reported_limit
        is_daily = reported in (self.calls_per_day, self._user.learnt_per_day)
        limits = self.limits.user_calls_per_hour, 0 if is_daily else reported
        return min(filter(None, limits), default=sys.maxsize)

    def _check_hold(self, now: float) -> None:
        for allowance in (self._user, self._project):
            if now < allowance.held_until:
                raise Throttled(allowance.held_for, until=allowance.held_until)

    def _budgets(self) -> list[tuple[Allowance, str, int]]:
        limits = self.limits
        stated = (
            (self._user, "bytes", limits.user_bytes_per_day),
            (self._user, "calls", self.calls_per_day),
            (self._project, "units", limits.project_units_per_day),
        )
        return [(allowance, unit, limit) for allowance, unit, limit in stated if limit]

    def _user_rate(self, limits: Limits, now: float) -> float | None:
        """The units a second that the user may spend now."""
        pacing, pace = self._pacing, self.pace
        user = []
        if limits.user_units_per_second:
            user.append(limits.user_units_per_second * pacing.start_per_second)
        if limits.user_units_per_minute:
            share = self._user.climb(now, pacing, limits.max_climb if pace == 1 else 0)
            user.append(limits.user_units_per_minute / 60 * share)
        return min(user) * pace if user else None

    def _save_now_and_then(self, now: float) -> None:
        if abs(now - self._saved_at) >= self._governor.settings().sync.checkpoint_s:
            self._saved_at = now
            self.save()

"""The arithmetic of one user's or one project's quota."""

import heapq
import itertools
import math
from collections.abc import Iterator

from msgspec import Struct

from desktopsync.core.messages import Wording
from desktopsync.core.settings import Pacing

HOUR_S = 3600
_DAY_S = 86_400
_BIN_S = 300  # a download of several days falls behind by this much on each
_FURTHEST_BOOKED_S = 900
_WINDOW_S = 60
_STEP_S = 30
_LOWEST_SHARE = 0.05


def _daily(first: float, amount: float) -> Iterator[tuple[float, float]]:
    return ((first + days * (_DAY_S + _BIN_S), amount) for days in itertools.count())


class Allowance(Struct):
    """A token bucket, the last day's use and what the service has taught us. All of it is saved."""

    busy_until: float = 0.0
    """When the bucket will be full again."""
    held_until: float = 0.0
    held_for: Wording = ""
    share: float | None = None
    """Of the stated per-minute rate. None until it has moved from where it starts."""
    refused_at: float = 0.0
    paced_since: float | None = None
    """Since when the bucket, and not a lack of work, has been the limit."""
    lead: int = 0
    lead_until: float = 0.0
    """Until then, the rate makes up for `lead` units that were spent without pacing."""
    minute: dict[int, int] = {}
    """Units spent in each of the last 60 seconds."""
    day: dict[str, dict[int, int]] = {}
    """Per unit, the use in each span of `bin_s`. Services do not say when their day begins,
    so no 24 hours in a row may hold more than the budget."""
    bin_s: int = 900
    """That of what was saved without it."""
    hour: int = 0
    hour_calls: int = 0
    """Made in that hour of the clock, by other programs too where the service tells."""
    reported_limit: int = 0
    refused_since: float | None = None
    """With no call accepted since."""
    learnt_per_day: int = 0
    learnt_until: float = 0.0
    unpacked_until: float = 0.0
    """Until then, the service is taken to count bytes as they are before compression."""

    def __post_init__(self) -> None:
        if (parts := self.bin_s // _BIN_S) > 1:
            self.day = {
                unit: {(number + 1) * parts - 1: amount for number, amount in bins.items()}
                for unit, bins in self.day.items()
            }
        self.bin_s = _BIN_S

    def calls_this_hour(self, now: float) -> int:
        if self.hour != (hour := int(now // HOUR_S)):
            self.hour, self.hour_calls = hour, 0
        return self.hour_calls

    def last_minute(self, now: float) -> int:
        return sum(units for second, units in self.minute.items() if 0 <= now - second < _WINDOW_S)

    def free_at(self, now: float) -> float:
        if self.busy_until > now + _FURTHEST_BOOKED_S:  # the clock was set back
            self.busy_until = now
        return self.busy_until

    def book(self, start: float, seconds: float) -> None:
        self.busy_until = max(self.busy_until, start) + seconds

    def price_s(self, now: float, units: int, per_second: float, head_start: float) -> float:
        """What a call takes from the bucket.

        A `head_start`, as a share of a minute's units, is free, and the next minute is slower by as
        much. So short work does not wait, and no minute holds more than the rate allows.
        """
        spent = units + sum(n for s, n in self.minute.items() if now - s <= _WINDOW_S + 1)
        if spent <= head_start * per_second * _WINDOW_S:
            self.lead, self.lead_until = spent, now + _WINDOW_S
            return 0
        owed = self.lead / _WINDOW_S if 0 < self.lead_until - now <= _WINDOW_S else 0
        return units / max(per_second - owed, per_second * (1 - head_start))

    def record(self, when: float, units: int, *, paced: bool) -> None:
        second = int(when)
        if second not in self.minute:
            if second - max(self.minute, default=0) > _STEP_S:
                self.paced_since = None
            self.minute = {s: n for s, n in self.minute.items() if 0 <= second - s <= _WINDOW_S}
        self.minute[second] = self.minute.get(second, 0) + units
        if paced and self.paced_since is None:
            self.paced_since = when

    def climb(self, now: float, pacing: Pacing, most: float) -> float:
        """The share to use: a step higher, up to `most`, after each half minute at the limit."""
        share = self.share or pacing.start_per_minute
        at_limit = self.paced_since is not None and now - self.paced_since >= _STEP_S
        if at_limit and share < most and abs(now - self.refused_at) >= pacing.probe_after_s:
            if self.busy_until >= now:
                self.share = share = min(most, share * pacing.climb)
            self.paced_since = None
        return share

    def back_off(self, now: float, stated_per_minute: int, pacing: Pacing) -> None:
        """What the last minute got through is the real limit, in our units. Stay just below."""
        share = self.share or pacing.start_per_minute
        accepted = sum(n for s, n in self.minute.items() if 0 < now - s <= _WINDOW_S)
        # Another program may have spent the minute's quota: below the stated rate, halve at most.
        limit = min(share, max(min(share, 1) / 2, accepted / stated_per_minute))
        self.share = max(_LOWEST_SHARE, limit * pacing.settle)
        self.refused_at, self.paced_since = now, None

    def use(self, now: float, unit: str, amount: int) -> None:
        bins, current = self._bins(now, unit), int(now // _BIN_S)
        bins[current] = bins.get(current, 0) + amount

    def used(self, now: float, unit: str) -> int:
        return sum(self._bins(now, unit).values())

    def spent_until(self, now: float, unit: str, most: float) -> float | None:
        """None if the last day used at most `most`; otherwise when that will be so again."""
        excess = self.used(now, unit) - most
        if excess <= 0:
            return None
        for number, amount in sorted(self.day[unit].items()):
            excess -= amount
            if excess <= 0:
                return (number + 1) * _BIN_S + _DAY_S
        return now + _DAY_S

    def reserved_until(self, now: float, unit: str, most: float, reserve: float) -> float | None:
        """As `spent_until`, but there must also be room for a steady use of `reserve` a day.

        So a reserve shrinks as the time nears at which the last day's use comes free. It does so
        by the hour, or a backlog would never be seen to rest.
        """
        until, left = self.spent_until(now, unit, most) or now, self.used(now, unit)
        for number, amount in sorted(self.day[unit].items()) if left + reserve > most else ():
            free_at = (number + 1) * _BIN_S + _DAY_S
            if 0 <= most - left < reserve:
                enough_from = free_at - (most - left) / reserve * _DAY_S
                until = max(until, min(free_at, math.ceil(enough_from / HOUR_S) * HOUR_S))
            left -= amount
        return until if until > now else None

    def releases(
        self, start: float, unit: str, most: float, reserve: float
    ) -> Iterator[tuple[float, float]]:
        """(time, amount) for ever, if each amount is used as soon as it is free.

        The `reserve`, a part of `most`, is all free only when the oldest use is.
        """
        bins = sorted(self.day.get(unit, {}).items())
        free = most - sum(amount for _, amount in bins)
        oldest = min((number for number, _ in bins), default=start // _BIN_S)
        late = max(0.0, min(free, reserve))
        day = [(start, max(0.0, free - late)), (max(start, oldest * _BIN_S + _DAY_S), late)]
        for number, amount in bins:
            usable, free = min(amount, free + amount), min(0.0, free + amount)
            if free == 0:
                day.append((max(start, (number + 1) * _BIN_S + _DAY_S), max(0.0, usable)))
        return heapq.merge(*(_daily(when, amount) for when, amount in day))

    def _bins(self, now: float, unit: str) -> dict[int, int]:
        bins = self.day.setdefault(unit, {})
        oldest, current = int((now - _DAY_S) // _BIN_S), int(now // _BIN_S)
        if bins and not oldest <= min(bins) <= max(bins) <= current:
            ahead = sum(amount for number, amount in bins.items() if number > current)
            self.day[unit] = bins = {n: a for n, a in bins.items() if oldest <= n <= current}
            if ahead:  # the clock was set back
                bins[current] = bins.get(current, 0) + ahead
        return bins

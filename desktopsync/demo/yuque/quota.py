"""The calls that all the tokens of one person or team share."""

from collections import Counter, deque

_BEIJING_S = 8 * 3600  # Yuque does not say when its day rolls over; here it is at midnight there


class Quota:
    def __init__(self) -> None:
        self._last_second: deque[float] = deque()
        self._hours: Counter[float] = Counter()
        self._days: Counter[float] = Counter()

    def spend(self, now: float, per_second: int, per_hour: int, per_day: int | None) -> str | None:
        """Counts a call, or names the limit that refuses it."""
        while self._last_second and self._last_second[0] <= now - 1:
            self._last_second.popleft()
        if per_day is not None and self.today(now) >= per_day:
            return "day"
        if self.this_hour(now) >= per_hour:
            return "hour"
        if len(self._last_second) >= per_second:
            return "second"
        self._last_second.append(now)
        self._hours[now // 3600] += 1
        self._days[(now + _BEIJING_S) // 86400] += 1
        return None

    def this_hour(self, now: float) -> int:
        return self._hours[now // 3600]

    def today(self, now: float) -> int:
        return self._days[(now + _BEIJING_S) // 86400]

"""The limits that Google puts on one user of one API."""

from collections import Counter, deque
from datetime import UTC, datetime
from typing import NoReturn

from msgspec import Struct, field

from desktopsync.demo.google.errors import api_error
from desktopsync.demo.server import Refusal

_LOCK_OUT_S = 900


class Limits(Struct, kw_only=True):
    """May be changed at any time. The defaults are those of a project made after May 2026."""

    units_per_minute: int = 6_000
    prices: dict[str, int] = field(
        default_factory=lambda: {
            "history.list": 2,
            "messages.list": 5,
            "messages.get": 60,
            "messages.get/minimal": 20,
            "labels.create": 5,
            "messages.modify": 5,
            "messages.batchModify": 50,
            "messages.trash": 20,
            "messages.insert": 25,
            "drafts.create": 10,
        }
    )
    """A call that is not named costs one unit."""
    concurrent: int = 25
    bytes_per_day: int = 2_500_000_000
    """Whole replies count, which is the strictest reading of the cap."""
    imap_bytes_per_day: int = 2_500_000_000
    imap_connections: int = 15


class Window:
    """A sum over the last `length_s` seconds."""

    def __init__(self, length_s: float) -> None:
        self._length_s = length_s
        self._amounts: deque[tuple[float, int]] = deque()
        self._total = 0

    def add(self, now: float, amount: int) -> None:
        self._amounts.append((now, amount))
        self._total += amount

    def total(self, now: float) -> int:
        while self._amounts and self._amounts[0][0] <= now - self._length_s:
            self._total -= self._amounts.popleft()[1]
        return self._total


class Quota:
    def __init__(self, refusals: Counter[str]) -> None:
        self._refusals = refusals
        self._units, self._bytes = Window(60), Window(86_400)
        self._in_flight = 0
        self._locked_until = 0.0

    def enter(self, call: str, now: float, limits: Limits) -> None:
        """Admit a call, which must then `leave`, or raise Refusal."""
        if now < self._locked_until or self._bytes.total(now) >= limits.bytes_per_day:
            self._locked_until = now + _LOCK_OUT_S
            until = datetime.fromtimestamp(self._locked_until, UTC).replace(tzinfo=None)
            when = until.isoformat(timespec="milliseconds")
            self._refuse("bytes", 429, f"User-rate limit exceeded.  Retry after {when}Z")
        if self._in_flight >= limits.concurrent:
            self._refuse("concurrent", 429, "Too many concurrent requests for user.")
        price = limits.prices.get(call, 1)
        if self._units.total(now) + price > limits.units_per_minute:
            self._refuse(
                "rate",
                403,
                "Quota exceeded for quota metric 'Total Query Cost' and limit 'Units per minute "
                "per user' of service 'gmail.googleapis.com' for consumer 'project_number:1'.",
            )
        self._units.add(now, price)
        self._in_flight += 1

    def leave(self, now: float, size: int) -> None:
        self._in_flight -= 1
        self._bytes.add(now, size)

    def _refuse(self, limit: str, status: int, message: str) -> NoReturn:
        self._refusals[limit] += 1
        raise Refusal(api_error(status, "rateLimitExceeded", message))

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
            "messages.attachments.get": 20,
            "messages.insert": 25,
            "drafts.create": 10,
        }
    )
    """A call that is not named costs one unit."""
    concurrent: int = 25
    bytes_per_day: int = 2_500_000_000
    """Whole replies count, which is the strictest reading of the cap."""
    gzips: bool = False
    """Gmail compresses its replies for a client that asks."""
    counts_unpacked: bool = False
    """The cap counts them as they were before that."""
    upload_bytes_per_day: int = 7_000_000_000
    """As users report. Past it, every call is refused until the time that the first was told."""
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

    @property
    def first_ends_at(self) -> float:
        return self._amounts[0][0] + self._length_s if self._amounts else 0

    def total(self, now: float) -> int:
        while self._amounts and self._amounts[0][0] <= now - self._length_s:
            self._total -= self._amounts.popleft()[1]
        return self._total


class Quota:
    def __init__(self, refusals: Counter[str]) -> None:
        self._refusals = refusals
        self._units, self._bytes = Window(60), Window(86_400)
        self._uploads = Window(86_400)
        self._in_flight = 0
        self._locked_until = 0.0

    def enter(self, call: str, now: float, limits: Limits, upload: int = 0) -> None:
        """Admit a call, which must then `leave`, or raise Refusal."""
        if now < self._locked_until or self._bytes.total(now) >= limits.bytes_per_day:
            self._lock_out("bytes", max(self._locked_until, now + _LOCK_OUT_S))
        if upload and self._uploads.total(now) >= limits.upload_bytes_per_day:
            self._lock_out("uploads", max(self._uploads.first_ends_at, now + _LOCK_OUT_S))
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
        if upload:
            self._uploads.add(now, upload)
        self._in_flight += 1

    def leave(self, now: float, size: int) -> None:
        self._in_flight -= 1
        self._bytes.add(now, size)

    def _lock_out(self, limit: str, until: float) -> NoReturn:
        self._locked_until = until
        when = (
            datetime.fromtimestamp(until, UTC).replace(tzinfo=None).isoformat("T", "milliseconds")
        )
        self._refuse(limit, 429, f"User-rate limit exceeded.  Retry after {when}Z")

    def _refuse(self, limit: str, status: int, message: str) -> NoReturn:
        self._refusals[limit] += 1
        raise Refusal(api_error(status, "rateLimitExceeded", message))

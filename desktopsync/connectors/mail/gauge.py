"""What an account's connections measure together, for the meter and to decide on compression.

A server deflates about 40 MB a second, so compression slows a link that is faster than that, and
it cannot be switched off again. Downloads therefore begin without it, until the speed is known.
"""

import math
import threading
import time

from desktopsync.net.quota import Meter

_NEAR_S = 0.004
_FAST_BYTES_PER_S = 20_000_000
_SAMPLE_S = 0.15
_REPORT_BYTES = 500_000
_PATIENCE = 3  # times the slowest answer so far


class Gauge:
    def __init__(self, meter: Meter) -> None:
        self._meter = meter
        self._lock = threading.Lock()
        self.round_trip_s = math.inf
        self._slowest_s = 0.0
        self._bytes = self._unreported = 0
        self._flowing_s = self._heard_at = 0.0
        self._slow = False

    @property
    def fast(self) -> bool:
        if self.round_trip_s < _NEAR_S:
            return True
        return not self._slow and self._bytes >= _FAST_BYTES_PER_S * _SAMPLE_S

    @property
    def known(self) -> bool:
        return self._slow or self.fast

    @property
    def patience_s(self) -> float:
        """How long a silence means that a connection has died, if it may well have."""
        limits = self._meter.limits
        return min(limits.timeout_s, max(limits.connect_timeout_s, _PATIENCE * self._slowest_s))

    def answered(self, waited_s: float) -> None:
        self._slowest_s = max(self._slowest_s, waited_s)
        self.round_trip_s = min(self.round_trip_s, waited_s)
        self._heard_at = time.monotonic()  # the wait for an answer is latency, not speed
        self._meter.answered(waited_s)

    def received(self, size: int) -> None:
        """Count bytes of a body."""
        with self._lock:
            before, self._heard_at = self._heard_at, time.monotonic()
            self._flowing_s += self._heard_at - before
            self._bytes += size
            self._unreported += size
            if self._flowing_s >= max(_SAMPLE_S, self._bytes / _FAST_BYTES_PER_S):
                self._slow = True
        if self._unreported >= _REPORT_BYTES:
            self.report()

    def report(self) -> None:
        with self._lock:
            size, self._unreported = self._unreported, 0
        if size:
            self._meter.received(size)

"""The one speed limit that all of this process's connections share, each way."""

import threading
import time
from collections.abc import Callable

_PIECE_S = 0.05


class _Direction:
    def __init__(self, bytes_per_s: int) -> None:
        self.bytes_per_s = bytes_per_s
        self.piece = max(1, int(bytes_per_s * _PIECE_S))
        """Small, so that connections alternate and none is silent for long."""
        self._lock = threading.Lock()
        self._free_at = 0.0

    def book(self, size: int) -> float:
        """When these bytes, after all that were booked before, will have been paid for."""
        with self._lock:
            start = max(self._free_at, time.monotonic() - _PIECE_S)
            self._free_at = start + size / self.bytes_per_s
            return self._free_at


_down: _Direction | None = None
_up: _Direction | None = None


def limit(bytes_per_s: int | None) -> None:
    """Transfers under way follow it too."""
    global _down, _up
    if bytes_per_s != (_down.bytes_per_s if _down else None):
        _down, _up = (_Direction(bytes_per_s) if bytes_per_s else None for _ in range(2))


class Tap:
    """One connection's bytes pass through it. Its waits end once `halted()` is true."""

    def __init__(self, halted: Callable[[], bool]) -> None:
        self._halted = halted
        self.waited_s = 0.0

    def now(self) -> float:
        """A clock that stands still while the limit holds us up, which is no server's fault."""
        return time.monotonic() - self.waited_s

    def receive(self, read_into: Callable[[memoryview], int | None], buffer: memoryview) -> int:
        if not (down := _down):
            return read_into(buffer) or 0
        size = read_into(buffer[: down.piece]) or 0
        self._pay(down, size)
        return size

    def send(self, send_all: Callable[[memoryview], object], data: bytes) -> None:
        rest = memoryview(data)
        while (up := _up) and rest and not self._halted():
            piece, rest = rest[: up.piece], rest[up.piece :]
            self._pay(up, len(piece))
            send_all(piece)
        if rest:
            send_all(rest)

    def _pay(self, direction: _Direction, size: int) -> None:
        if self._halted():
            return
        started, until = time.monotonic(), direction.book(size)
        while direction in (_down, _up) and not self._halted():
            if (left_s := until - time.monotonic()) <= 0:
                break
            time.sleep(min(left_s, _PIECE_S))
        self.waited_s += time.monotonic() - started

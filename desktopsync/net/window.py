"""Keeps to a server's count of calls in any one second, however unevenly they travel."""

import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

from desktopsync.core.clock import Clock
from desktopsync.core.errors import Interrupted
from desktopsync.core.messages import msg


class SlidingWindow:
    """A call holds its slot until a second after its reply. A token bucket would allow bursts."""

    def __init__(self, clock: Clock, halt: threading.Event) -> None:
        self._clock, self._halt = clock, halt
        self._changed = threading.Condition()
        self._free_at: deque[float] = deque()
        self._flying = 0

    @contextmanager
    def slot(self, per_second: int | None) -> Iterator[None]:
        if not per_second:
            yield
            return
        with self._changed:
            self._changed.wait_for(lambda: self._flying < per_second)
            self._flying += 1
            start = 0.0
            while self._flying + len(self._free_at) > per_second:
                start = self._free_at.popleft()
        try:
            wait_s = min(1, start - self._clock.now())  # the clock may have been set back
            if wait_s > 0 and self._clock.wait(self._halt, wait_s):
                raise Interrupted(msg("The sync was stopped."))
            yield
        finally:
            with self._changed:
                self._flying -= 1
                self._free_at.append(self._clock.now() + 1)
                self._changed.notify()

"""Lets threads do their bulk work on small items one after another.

Each system call and each row in SQLite hands the interpreter lock to any thread that waits for it.
Two threads that both make thousands of those take twice the processor time that they would in turn.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

_FEWEST_ITEMS = 100
_LONGEST_WAIT_S = 0.5
_lock = threading.RLock()


@contextmanager
def in_turn(items: int) -> Iterator[None]:
    """It guards no data. So a few items go ahead at once, and a stalled disk stops no other."""
    is_held = items >= _FEWEST_ITEMS and _lock.acquire(timeout=_LONGEST_WAIT_S)
    try:
        yield
    finally:
        if is_held:
            _lock.release()

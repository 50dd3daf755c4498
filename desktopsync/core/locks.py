"""The order of the locks that threads share, and how slow work is kept out of them."""

import logging
import threading
from collections.abc import Callable
from enum import IntEnum
from typing import Any

log = logging.getLogger(__name__)


class Rank(IntEnum):
    """A thread that holds one of these locks may take only those that come later."""

    SETTINGS = 1
    ENGINE = 2
    POOL = 3
    GOVERNOR = 4
    JOURNAL = 5


class _Thread(threading.local):
    def __init__(self) -> None:
        self.depth = 0
        self.deferred: list[Callable[[], object]] = []


_thread = _Thread()


class Lock(threading.Condition):
    """Reentrant. Take it with `with`.

    Reading the status depends on the engine's lock and the later ones, so under those nothing may
    wait for the disk or the network, or import a module. Give such work to `defer`.
    """

    def __init__(self, rank: Rank) -> None:
        super().__init__()
        self.rank = rank
        self._defers = rank > Rank.SETTINGS

    def __enter__(self) -> bool:
        self.acquire()
        _thread.depth += self._defers
        return True

    def __exit__(self, *_: Any) -> None:
        _thread.depth -= self._defers
        self.release()
        if _thread.deferred and not _thread.depth:
            actions, _thread.deferred = _thread.deferred, []
            for action in actions:
                _run(action)


def defer(action: Callable[[], object]) -> None:
    """Run it in this thread, as soon as that holds no lock but the settings'. Errors are logged."""
    if not _thread.depth:
        _run(action)
    elif not _thread.deferred or _thread.deferred[-1] != action:
        _thread.deferred.append(action)


def has_deferred() -> bool:
    """If so, leave the lock rather than wait on it: a wait does not run what is deferred."""
    return bool(_thread.deferred)


def _run(action: Callable[[], object]) -> None:
    try:
        action()
    except Exception:
        log.exception("Deferred work hit a bug")

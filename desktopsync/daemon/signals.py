"""Signals as requests to the daemon, which never break into its start or its stop."""

import signal
import sys
import threading
from collections.abc import Callable
from queue import SimpleQueue

_ANSWERED = [signal.SIGTERM, signal.SIGINT]
if sys.platform != "win32":
    _ANSWERED.append(signal.SIGHUP)


def hold() -> None:
    """Keep them waiting for `answer`. Start no thread or program in between."""
    if sys.platform != "win32":
        signal.pthread_sigmask(signal.SIG_BLOCK, _ANSWERED)


def answer(stop: Callable[[], None], reload: Callable[[], None]) -> None:
    """For the rest of the process's life."""
    # A handler runs wherever the main thread happens to be, so it may take no lock.
    received: SimpleQueue[int] = SimpleQueue()

    def pass_on() -> None:
        while True:
            if received.get() in (signal.SIGTERM, signal.SIGINT):
                stop()
            else:  # a reload may wait for a slow disk, and a stop must not wait behind it
                threading.Thread(target=reload, name="reload", daemon=True).start()

    for number in _ANSWERED:
        signal.signal(number, lambda number, _: received.put(number))
    if sys.platform != "win32":
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _ANSWERED)
    threading.Thread(target=pass_on, name="signals", daemon=True).start()


def ignore() -> None:
    """As Python exits it drops its handlers, and a late signal would spoil the exit status."""
    for number in _ANSWERED:
        signal.signal(number, signal.SIG_IGN)

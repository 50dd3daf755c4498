"""Turns a burst of events into few syncs."""

import logging
import threading
from collections.abc import Callable

log = logging.getLogger(__name__)

Poke = Callable[[str, str], object]
"""Is given the account's name and the collection's id."""

_FIRST_WAIT_S = 0.05
_LONGEST_WAIT_S = 2


class Merger:
    """Passes the first event on at once, and the next moment's as one for each collection."""

    def __init__(self, poke: Poke) -> None:
        self._poke = poke
        self._due: set[tuple[str, str]] = set()
        self._changed = threading.Condition()
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._run, name="webhook events", daemon=True)
        self._thread.start()

    def add(self, name: str, collection: str) -> None:
        with self._changed:
            self._due.add((name, collection))
            self._changed.notify()

    def close(self) -> None:
        """What was added is still passed on."""
        with self._changed:
            self._closed.set()
            self._changed.notify()
        self._thread.join()

    def _run(self) -> None:
        wait_s = _FIRST_WAIT_S
        while due := self._take():
            for name, collection in due:
                try:
                    self._poke(name, collection)
                except Exception:
                    log.exception("A webhook event hit a bug")
            self._closed.wait(wait_s)
            # Each poll costs quota, so they grow rarer for as long as a burst lasts.
            wait_s = min(2 * wait_s, _LONGEST_WAIT_S) if self._due else _FIRST_WAIT_S

    def _take(self) -> set[tuple[str, str]]:
        with self._changed:
            self._changed.wait_for(lambda: self._due or self._closed.is_set())
            due = self._due
            self._due = set()
        return due

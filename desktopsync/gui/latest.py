"""Questions that come faster than their answers, as when typing."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from desktopsync.core.status import Fault
from desktopsync.gui.bridge import Bridge
from desktopsync.ipc.client import Client

T = TypeVar("T")


class Latest:
    """Asks one at a time. Only the newest question waits, and only its answer is delivered."""

    def __init__(self, bridge: Bridge) -> None:
        self._bridge = bridge
        self._next: Callable[[], None] | None = None
        self.busy = False

    def ask(
        self,
        call: Callable[[Client], T],
        done: Callable[[T], object],
        failed: Callable[[Fault], object],
    ) -> None:
        handlers = partial(self._answered, done), partial(self._answered, failed)
        start = partial(self._bridge.ask, call, *handlers)
        if self.busy:
            self._next = start
        else:
            self.busy = True
            start()

    def _answered(self, handle: Callable[[Any], object], answer: object) -> None:
        start, self._next = self._next, None
        if start:
            start()
        else:
            self.busy = False
            handle(answer)

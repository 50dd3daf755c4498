"""Notices when the disk of a copy is unplugged, and when it is back."""

import logging
import os
import threading
from collections.abc import Callable

from desktopsync.core.errors import NotConnected
from desktopsync.engine.account import LiveAccount
from desktopsync.engine.state import EngineState
from desktopsync.mirror.folder import PRIVATE

log = logging.getLogger(__name__)

LOOK_EVERY_S = 2.0
_FIRST_LOOK_S = 0.5
"""The start waits no longer for it, as a network disk may hang."""
_MOST_PER_LOOK = 50
"""Of the copies that were there the last time. With more, each look takes the next so many."""


class DiskMonitor:
    def __init__(
        self,
        state: EngineState,
        on_gone: Callable[[LiveAccount, NotConnected], None],
        on_back: Callable[[LiveAccount], None],
    ) -> None:
        """Both are called under the engine's lock."""
        self._state = state
        self._on_gone = on_gone
        self._on_back = on_back
        self._looked = threading.Event()
        self._stopped = threading.Event()
        self._next = 0

    def start(self) -> None:
        threading.Thread(target=self._run, name="disks", daemon=True).start()
        self._looked.wait(_FIRST_LOOK_S)

    def stop(self) -> None:
        self._stopped.set()

    def _run(self) -> None:
        while not self._stopped.is_set():
            try:
                for account in self._due():
                    self._look(account)
            except Exception:
                log.exception("Looking for the disks hit a bug")
            self._looked.set()
            self._stopped.wait(LOOK_EVERY_S)

    def _due(self) -> list[LiveAccount]:
        with self._state.lock:
            accounts = [a for a in self._state.accounts.values() if a.config.enabled]
        away = [account for account in accounts if account.awaits_copy]
        present = [a for a in accounts if a.record.claimed and not a.awaits_copy]
        if not self._looked.is_set():
            return away + present
        first = self._next if self._next < len(present) else 0
        self._next = first + _MOST_PER_LOOK
        return away + present[first : self._next]

    def _look(self, account: LiveAccount) -> None:
        setup = account.setup
        if not account.awaits_copy and os.path.exists(f"{setup.path}/{PRIVATE}"):
            return
        error = setup.folder_error()
        with self._state.lock:
            if setup.outdated or self._stopped.is_set():
                return
            if isinstance(error, NotConnected):
                if not account.record.not_connected:
                    self._on_gone(account, error)
            elif account.record.not_connected or (account.awaits_copy and not error):
                self._on_back(account)

"""Which causes have been announced."""

import threading
from collections.abc import Iterable
from typing import Protocol

from desktopsync.state.journal import Journal


class SentAlerts(Protocol):
    """Lasts across restarts. Safe in any thread."""

    def claim(self, key: str) -> bool:
        """True for exactly one caller, until the key is released."""

    def release(self, key: str) -> None:
        """Releasing what is not claimed is no error."""

    def keys(self) -> Iterable[str]: ...


class JournalSentAlerts:
    """Answers from memory, so that a full disk does not have every alert repeated."""

    def __init__(self, journal: Journal) -> None:
        self._journal, self._lock = journal, threading.Lock()
        self._keys = set(journal.all("told", bool))

    def claim(self, key: str) -> bool:
        with self._lock:
            if key in self._keys:
                return False
            self._keys.add(key)
            self._journal.put("told", key, True)
            return True

    def release(self, key: str) -> None:
        with self._lock:
            self._keys.discard(key)
            self._journal.put("told", key, None)

    def keys(self) -> set[str]:
        with self._lock:
            return set(self._keys)

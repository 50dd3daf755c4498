"""Lets a file watcher tell the engine's own renames from the person's."""

import time

_HEARD_WITHIN_S = 5


class Echoes:
    """Safe in any thread. A mistake costs one needless sync, or waits for the periodic scan."""

    def __init__(self) -> None:
        self.listened: set[str] = set()
        """The directories that are being watched."""
        self._recent: set[str] = set()
        self._older: set[str] = set()
        self._since = 0.0

    def expect(self, *paths: str) -> None:
        if self.listened:
            self._age()
            tops = tuple(self.listened)
            self._recent.update(path for path in paths if path.startswith(tops))

    def claim(self, path: str) -> bool:
        """Each is heard once."""
        self._age()
        ours = path in self._recent or path in self._older
        self._recent.discard(path)
        self._older.discard(path)
        return ours

    def _age(self) -> None:
        if (age_s := time.monotonic() - self._since) > _HEARD_WITHIN_S:
            self._older = self._recent if age_s < 2 * _HEARD_WITHIN_S else set()
            self._recent, self._since = set(), time.monotonic()

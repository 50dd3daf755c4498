"""When a pass scans the copy's files, and its wait for those that are still being written."""

import time

from desktopsync.core.tasks import Phase
from desktopsync.sync.layouts.copy import Copy

_MOST_WAITS = 3
"""A file that never stops changing must not keep the pass from ending."""
_WAIT_STEP_S = 0.05


class LocalScan:
    """It lasts for a whole pass, while the copy is opened anew for each slice."""

    def __init__(self) -> None:
        self.is_fresh = False
        self.thorough = False
        """The next scan skips no directory."""
        self.conclusive_at = 0.0
        """When the last scan began, if what it did not find is surely absent. Otherwise 0."""
        self._is_unused = False
        self._rescan_at: float | None = None
        self._waits = 0

    def resume(self, copy: Copy) -> None:
        copy.workspace.rescan_at = self._rescan_at

    def suspend(self, copy: Copy) -> None:
        self._rescan_at = copy.workspace.rescan_at

    def invalidate(self, *, thorough: bool = False) -> None:
        self.is_fresh = False
        self.thorough |= thorough

    def restart(self, *, thorough: bool) -> None:
        """For a new request, which may wait for files again."""
        self.invalidate(thorough=thorough)
        self._waits = 0

    def run_if_stale(self, copy: Copy) -> None:
        if self.is_fresh:
            return
        copy.context.report(Phase.PROCESSING)
        started = time.time()
        copy.workspace.rescan_at = None
        self.conclusive_at = started if copy.layout.scan(thorough=self.thorough) else 0
        copy.layout.forget_emptied(thorough=self.thorough)
        self.is_fresh = True
        self.thorough = False
        self._is_unused = True

    def take_new_result(self) -> bool:
        """True once after each scan."""
        is_new = self._is_unused
        self._is_unused = False
        return is_new

    def should_wait(self, copy: Copy) -> bool:
        return copy.workspace.rescan_at is not None and self._waits < _MOST_WAITS

    def wait_for_quiet(self, copy: Copy) -> bool:
        """False if it had to yield. Files keep the real time, whatever the context's clock says."""
        while (left_s := (copy.workspace.rescan_at or 0) - time.time()) > 0:
            copy.context.check_halt()
            if copy.context.should_yield():
                return False
            time.sleep(min(left_s, _WAIT_STEP_S))
        self._waits += 1
        self.invalidate()
        return True

"""Projects' quota buckets, kept in the database. The arithmetic is the governor's own."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable

from desktopsync.core import messages
from desktopsync.core.clock import Clock
from desktopsync.core.errors import Throttled, Unreachable
from desktopsync.core.locks import Lock, Rank
from desktopsync.core.settings import Settings
from desktopsync.fleet.database import Database
from desktopsync.net.limits import Allowance
from desktopsync.net.quota import Governor, QuotaStore

_FRESH_FOR_S = 1
_RETRY_S = 2


class Projects:
    """One for a process. No row stays locked between statements, so a frozen worker holds none."""

    def __init__(self, database: Database) -> None:
        self.lock = Lock(Rank.GOVERNOR)
        self.seen: defaultdict[str, Allowance] = defaultdict(Allowance)
        self.paid: defaultdict[str, tuple[int, float]] = defaultdict(lambda: (0, 0.0))
        """Units that are paid for and not spent yet, and from when they may be."""
        self.paying = threading.RLock()
        self._database = database
        self._read_at = 0.0

    def refresh(self) -> None:
        if time.monotonic() - self._read_at > _FRESH_FOR_S:
            self._read_at = time.monotonic()
            for key, value in self._database.run("SELECT key, allowance FROM desktopsync_projects"):
                self.seen[key] = messages.decode(value, Allowance)

    def change(self, key: str, change: Callable[[Allowance], float]) -> float:
        """Compare and swap."""
        while True:
            query = "SELECT allowance FROM desktopsync_projects WHERE key = %s"
            old = next((value for (value,) in self._database.run(query, [key])), b"{}")
            allowance = messages.decode(old, Allowance)
            try:
                result = change(allowance)
                new = messages.encode(allowance)
            finally:
                self.seen[key] = allowance
            if self._database.run(
                "INSERT INTO desktopsync_projects AS p VALUES (%s, %s) ON CONFLICT (key)"
                " DO UPDATE SET allowance = excluded.allowance WHERE p.allowance = %s RETURNING 1",
                [key, new, old],
            ):
                return result


class SharedGovernor(Governor):
    def __init__(
        self, settings: Callable[[], Settings], store: QuotaStore, clock: Clock, projects: Projects
    ) -> None:
        super().__init__(settings, store, clock)
        self.lock, self._projects = projects.lock, projects

    def project(self, key: str) -> Allowance:
        return self._projects.seen[key]

    def change_project(self, key: str, change: Callable[[Allowance], float]) -> float:
        try:
            return self._projects.change(key, change)
        except Unreachable as error:  # what is left of the quota is unknown, so nothing is sent
            raise Throttled(error.message, until=self.clock.now() + _RETRY_S) from error

    def draw(
        self, key: str, units: int, batch: int, pay: Callable[[Allowance, int], float]
    ) -> float:
        with self._projects.paying:
            left, start = self._projects.paid[key]
            if left < units:
                amount = max(units - left, batch)
                start = self.change_project(key, lambda project: pay(project, amount))
                left += amount
            self._projects.paid[key] = left - units, start
            return start

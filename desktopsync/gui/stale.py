"""Which copies have gone too long without a sync. Free of Qt."""

from desktopsync.core.status import AccountState
from desktopsync.core.tasks import State
from desktopsync.gui.view import EngineView

LOOK_EVERY_S = 20
_ASLEEP_S = 3 * LOOK_EVERY_S
_CATCH_UP_S = 600
"""What an account is given after a start, a sleep or a pause."""


class Staleness:
    def __init__(self) -> None:
        self.names: set[str] = set()
        self._looked_at = 0.0
        self._able_since: dict[str, float] = {}

    def look(self, view: EngineView, now: float) -> None:
        """Call at least every LOOK_EVERY_S: a longer gap is taken for a sleep."""
        if abs(now - self._looked_at) > _ASLEEP_S:
            self._able_since.clear()
        self._looked_at = now
        self._able_since = {
            name: self._able_since.get(name, now)
            for name, account in view.accounts.items()
            if account.status is not AccountState.DISABLED
            and not (account.archive or view.conditions[name].paused)
        }
        self.names = {name for name in self._able_since if self._is_stale(view, name, now)}

    def _is_stale(self, view: EngineView, name: str, now: float) -> bool:
        limit_s, synced_at = view.overview.app.stale_after_s, view.accounts[name].synced_at
        if synced_at is None or now - synced_at <= limit_s:
            return False
        if name in self.names:  # only a sync ends the alarm, not each attempt at one
            return True
        task = view.conditions[name].task
        at_work = task is not None and task.state is State.RUNNING
        return not at_work and now - self._able_since[name] >= min(_CATCH_UP_S, limit_s)

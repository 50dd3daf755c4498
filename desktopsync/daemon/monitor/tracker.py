"""Announces each cause once, and forgets it when it is over."""

import logging

from desktopsync.core import messages
from desktopsync.core.settings import Settings
from desktopsync.core.status import Alert
from desktopsync.daemon.monitor.causes import Causes
from desktopsync.daemon.monitor.digest import grouped
from desktopsync.daemon.monitor.sent import SentAlerts
from desktopsync.daemon.monitor.snapshot import EngineSnapshot

log = logging.getLogger(__name__)

POSTED = "posted/"
"""Before a cause's key, once the webhook has it: that may be long after the log."""
_OVER_AFTER_S = 60
"""Another worker may have learnt of a cause sooner, and one that flickers is still one."""


class AlertTracker:
    def __init__(self, sent: SentAlerts) -> None:
        self.causes = Causes()
        self.standing: dict[str, Alert] = {}
        self.announced: dict[str, Alert] = {}
        """Those of `standing` that were new in this process, as they were then."""
        self._sent = sent
        self._absent_since: dict[str, float] = {}

    def look(self, snapshot: EngineSnapshot, settings: Settings, now: float) -> None:
        sent = set(self._sent.keys())
        self.standing = found = self.causes.find(snapshot, settings, sent, now)
        fresh = {key: found[key] for key in found if key not in sent and self._sent.claim(key)}
        for group in grouped(fresh.values()):
            fields = {"event": "alert"} | messages.plain(group)
            log.warning("%s", group.text(), extra={"fields": fields})
        self.announced = {k: alert for k, alert in self.announced.items() if k in found} | fresh
        self._absent_since = {
            key: min(now, self._absent_since.get(key, now))
            for key in sent
            if key.removeprefix(POSTED) not in found
        }
        for key, since in self._absent_since.items():
            if now - since >= _OVER_AFTER_S:
                self._sent.release(key)

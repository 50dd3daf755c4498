"""Gets the standing alerts to the webhook, in few messages."""

import logging

from desktopsync.auth.vault import Vault
from desktopsync.core.errors import SyncError
from desktopsync.core.settings import Alerts
from desktopsync.core.status import Alert
from desktopsync.daemon.monitor.digest import grouped
from desktopsync.daemon.monitor.sent import SentAlerts
from desktopsync.daemon.monitor.tracker import POSTED

log = logging.getLogger(__name__)

_FIRST_GAP_S, _LONGEST_GAP_S = 60, 900


class AlertSender:
    """It keeps no queue: what stands and is not marked as posted is due, after a restart too."""

    def __init__(self, sent: SentAlerts, vault: Vault) -> None:
        self.failing = ""
        """Why the last message was not delivered."""
        self._sent, self._vault = sent, vault
        self._in_flight: set[str] = set()
        self._tried_at = self._gap_s = 0.0

    def deliver(self, standing: dict[str, Alert], alerts: Alerts, now: float) -> None:
        """The gap doubles while there is more to send, be it a retry or a spreading outage."""
        waited_s = abs(now - self._tried_at)
        if not alerts.webhook or waited_s < self._gap_s:
            return
        self.release_undelivered()  # it may have failed last time
        sent = set(self._sent.keys())
        if not (due := [key for key in standing if POSTED + key not in sent]):
            return
        from desktopsync.daemon.monitor import hook

        busy = waited_s < 2 * self._gap_s
        self._gap_s = min(2 * self._gap_s, _LONGEST_GAP_S) if busy else _FIRST_GAP_S
        self._tried_at = now
        try:
            url = hook.address(alerts, self._vault)
            self._in_flight.update(key for key in due if self._sent.claim(POSTED + key))
            if groups := grouped(standing[key] for key in due if key in self._in_flight):
                hook.post(url, alerts.webhook, groups)
            self._in_flight, self.failing = set(), ""
        except SyncError as error:
            if str(error) != self.failing:
                log.warning("Alerts have not reached the webhook, and will be retried. %s", error)
            self.failing = str(error)
        finally:
            self.release_undelivered()

    def release_undelivered(self) -> None:
        """What is on its way counts as not delivered: better twice than never."""
        for key in list(self._in_flight):
            self._sent.release(POSTED + key)
            self._in_flight.discard(key)

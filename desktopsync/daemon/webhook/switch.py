"""Keeps the receiver in line with the settings."""

import logging
import os
from contextlib import ExitStack

from desktopsync.core.errors import SyncError
from desktopsync.core.messages import msg
from desktopsync.core.settings import Webhook
from desktopsync.core.status import Fault
from desktopsync.daemon.live_config import LiveConfig
from desktopsync.engine.engine import Engine

log = logging.getLogger(__name__)


class WebhookSwitch:
    def __init__(self, engine: Engine, config: LiveConfig) -> None:
        self.fault: Fault | None = None
        """Why nothing listens, although the settings ask for it."""
        self._engine = engine
        self._config = config
        self._in_force = Webhook()
        self._running = ExitStack()
        self._closed = False

    def follow(self) -> bool:
        """Start, stop or move it, or try a failed start again. True if `fault` has changed."""
        with self._config.lock:
            wanted = self._config().webhook
            before = self.fault
            if self._closed or (wanted == self._in_force and not before):
                return False
            self._running.close()
            self._in_force, self.fault = wanted, self._start(wanted) if wanted.port else None
            if self.fault and self.fault != before:
                log.warning("%s", self.fault)
            return self.fault != before

    def close(self) -> None:
        with self._config.lock:
            self._closed = True
            self._running.close()

    def _start(self, webhook: Webhook) -> Fault | None:
        from desktopsync.daemon.webhook.receiver import Receiver

        try:
            self._running.callback(Receiver(webhook, self._config, self._engine.poke).close)
        except OSError as error:
            cause = os.strerror(error.errno or 0).lower()
            return Fault.of(
                SyncError(
                    msg(
                        "Webhooks cannot be received on port {port} of {bind}: {cause}. Syncing "
                        "goes on without them.",
                        port=webhook.port,
                        bind=webhook.bind,
                        cause=cause,
                    ),
                    remedy=msg(
                        "Free that port, or change the webhook's port or bind in config.yaml."
                    ),
                )
            )
        return None

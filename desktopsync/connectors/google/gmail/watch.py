"""Noticing changes between syncs. Gmail's push needs a Pub/Sub topic, so this polls."""

import threading
from collections.abc import Iterator

from desktopsync.connectors.google.api import GoogleApi
from desktopsync.connectors.google.gmail.changes import Changes
from desktopsync.core.errors import SyncError
from desktopsync.net.quota import Meter


class Poll:
    """The profile costs one unit, and its history id moves with every change."""

    def __init__(self, api: GoogleApi, meter: Meter) -> None:
        self._api, self._meter = api, meter
        self._closed = threading.Event()

    def __iter__(self) -> Iterator[None]:
        changes, seen = Changes(self._api, self._meter), None
        try:
            while not self._closed.is_set():
                if (latest := changes.profile().history_id) != seen:
                    seen = latest
                    yield
                self._meter.clock.wait(self._closed, self._meter.poll_s)
        except SyncError:
            if not self._closed.is_set():
                raise
        finally:
            self._api.close()

    def close(self) -> None:
        self._closed.set()
        self._api.close()

"""A worker: it offers the accounts that are due, runs their jobs, and says that it is alive."""

import logging
import os
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from desktopsync.core.errors import SyncError
from desktopsync.core.messages import msg
from desktopsync.fleet.member import FleetMember
from desktopsync.fleet.queue import JobQueue, Observer

log = logging.getLogger(__name__)


class Worker:
    def __init__(self, member: FleetMember, observe: Observer) -> None:
        self.name = f"{socket.gethostname()}:{os.getpid()}"
        self.error: str | None = None
        """Why the last round failed."""
        self._member = member
        self._database = member.database
        self._stopping = threading.Event()
        self._jobs = JobQueue(member, self._stopping, observe)
        self._thread = threading.Thread(target=self._jobs.work, name="jobs", daemon=True)

    @contextmanager
    def working(self) -> Iterator[None]:
        """At the end, its jobs save their state and give up their accounts."""
        self._announce()
        self._thread.start()
        try:
            yield
        finally:
            self._stopping.set()
            self._thread.join()
            with suppress(SyncError):
                self._database.run("DELETE FROM desktopsync_workers WHERE name = %s", [self.name])

    def round(self) -> None:
        """Call it a few times a second."""
        if not self._thread.is_alive():
            raise SyncError(
                msg("The worker has stopped taking jobs."),
                remedy=msg("Please report it, with the log."),
            )
        try:
            self._announce()
            self._member.register()
            self._jobs.offer()
            self._jobs.make_room()
        except SyncError as error:
            if not self.error:
                log.warning("Waiting for the database: %s", error)
            self.error = error.message
        else:
            if self.error:
                log.info("The database is back")
            self.error = None

    def _announce(self) -> None:
        self._database.run(
            """
            WITH gone AS (
                DELETE FROM desktopsync_workers
                WHERE name != %(name)s AND seen_at < now() - interval '1 day'
            ), unheard AS (
                DELETE FROM desktopsync_commands
                WHERE reply IS NOT NULL AND made_at < now() - interval '1 day'
            )
            INSERT INTO desktopsync_workers VALUES (%(name)s, now())
            ON CONFLICT (name) DO UPDATE SET seen_at = now()
            """,
            {"name": self.name},
        )

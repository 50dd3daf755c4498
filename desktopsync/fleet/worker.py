"""A worker: it offers the accounts that are due, takes turns on them, and says that it is alive."""

import logging
import os
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from desktopsync.core.errors import SyncError
from desktopsync.fleet.jobs import Jobs, Observer
from desktopsync.fleet.member import Member

log = logging.getLogger(__name__)


class Worker:
    def __init__(self, member: Member, observe: Observer) -> None:
        self.name = f"{socket.gethostname()}:{os.getpid()}"
        self.trouble: str | None = None
        """Why the last round failed."""
        self._member, self._database = member, member.database
        self._stopping = threading.Event()
        self._jobs = Jobs(member, self._stopping, observe)
        self._thread = threading.Thread(target=self._jobs.work, name="jobs", daemon=True)

    @contextmanager
    def working(self) -> Iterator[None]:
        """At the end, its turns save their state and give up their accounts."""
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
                "The worker has stopped taking jobs.", remedy="Please report it, with the log."
            )
        try:
            self._announce()
            self._member.enrol()
            self._jobs.offer()
            self._jobs.make_room()
        except SyncError as error:
            if not self.trouble:
                log.warning("Waiting for the database: %s", error)
            self.trouble = error.message
        else:
            if self.trouble:
                log.info("The database is back")
            self.trouble = None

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

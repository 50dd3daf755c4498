"""The accounts' jobs in Procrastinate's queue.

An account has one job at most, and only once it is due. So no job waits under a lock for the
future, and a stalled one is dropped rather than retried beside a successor.
"""

import asyncio
import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, suppress

import procrastinate
import psycopg
from procrastinate.exceptions import ProcrastinateException

from desktopsync.core import tracing
from desktopsync.core.errors import SyncError
from desktopsync.engine.reports import Reports
from desktopsync.fleet.account_job import AccountJob
from desktopsync.fleet.lease import Lease
from desktopsync.fleet.member import FleetMember

log = logging.getLogger(__name__)

Observer = Callable[[Reports], AbstractContextManager[None]]
"""Is entered around each job."""

_TASK = "turn"  # as the database has it
_USUAL = "usual"
_URGENT = "urgent"
_POLL_S = 0.25
_URGENCY_STEP = 10**8
_OFFER_LOCK = 0x44530002

# A job stays while it waits in the right place, or holds its lease, or is about to take it.
_WITHDRAW = """
    DELETE FROM procrastinate_jobs j WHERE NOT EXISTS (
        SELECT FROM desktopsync_accounts a WHERE a.id = j.queueing_lock AND CASE j.status
            WHEN 'todo' THEN j.priority >= a.rank AND (j.queue_name = 'urgent' OR NOT a.urgent)
            ELSE a.held_until > now() - interval '1 s' OR EXISTS (
                SELECT FROM procrastinate_events e
                WHERE e.job_id = j.id AND e.at > now() - interval '3 s')
        END)
"""
# What a dead worker held goes first, and then what has just been asked for.
_DUE = """
    SELECT id, person, rank, CASE WHEN holder IS NOT NULL THEN 2 ELSE urgent::int END AS urgency
    FROM desktopsync_accounts a
    WHERE (due_at <= %s OR holder IS NOT NULL) AND held_until < now()
        AND NOT EXISTS (SELECT FROM procrastinate_jobs j WHERE j.queueing_lock = a.id)
    ORDER BY urgency DESC, rank DESC LIMIT 1000
"""
_KEPT_WAITING = """
    SELECT count(*) FROM procrastinate_jobs j
    WHERE status = 'todo' AND queue_name = 'urgent' AND NOT EXISTS (
        SELECT FROM procrastinate_jobs d WHERE d.status = 'doing' AND d.lock = j.lock)
"""


class JobQueue:
    def __init__(self, member: FleetMember, stopping: threading.Event, observe: Observer) -> None:
        self._member = member
        self._stopping = stopping
        self._observe = observe
        self._slots = member.settings().sync.max_parallel
        self._offers = procrastinate.App(connector=procrastinate.SyncPsycopgConnector())
        self._running: dict[AccountJob, float] = {}
        """Those in the usual slots, oldest first, and when each began."""
        for library in ("procrastinate", "psycopg"):  # they would repeat every outage, many times
            logging.getLogger(library).setLevel(logging.CRITICAL)

    def offer(self) -> None:
        """Give each account that is due a job. Of the workers that try at once, one does."""
        with self._member.database.transaction() as connection:
            query = "SELECT pg_try_advisory_xact_lock(%s)"
            if connection.execute(query, [_OFFER_LOCK]).fetchone() != (True,):
                return
            connection.execute(_WITHDRAW)
            jobs = [
                self._offers.configure_task(
                    _TASK,
                    lock=person,
                    queueing_lock=id,
                    priority=rank + urgency * _URGENCY_STEP,
                    queue=_URGENT if urgency else _USUAL,
                ).make_new_job(account=id)
                for id, person, rank, urgency in connection.execute(_DUE, [time.time()])
            ]
            try:
                if jobs:
                    self._offers.job_manager.batch_defer_jobs(jobs, connection)
            except ProcrastinateException as error:
                raise psycopg.OperationalError(str(error.__cause__)) from error

    def make_room(self) -> None:
        """While urgent jobs find no slot, as many of the longest jobs end early."""
        running = self._running.copy()
        settings = self._member.settings().sync
        if len(running) >= self._slots:
            [(waiting,)] = self._member.database.run(_KEPT_WAITING)
            for job, began_at in list(running.items())[:waiting]:
                job.ends_at = min(job.ends_at, began_at + settings.slice_s)

    def work(self) -> None:
        """Take jobs until `stopping` is set."""
        asyncio.run(self._work())

    async def _work(self) -> None:
        slots = self._slots
        loop = asyncio.get_running_loop()
        loop.set_exception_handler(lambda *_: None)  # a dropped job cannot be marked as done
        connector = procrastinate.PsycopgConnector(
            conninfo=self._member.database.conninfo,
            min_size=0,
            max_size=2,
            timeout=3,
            reconnect_timeout=2,
        )
        app = procrastinate.App(connector=connector)
        with ThreadPoolExecutor(slots + 1, "job") as threads:

            @app.task(name=_TASK, pass_context=True)
            async def run(context: procrastinate.JobContext, account: str) -> None:
                short = context.worker_name == _URGENT
                await loop.run_in_executor(threads, self._run, account, short)

            async with app.open_async():
                workers = asyncio.gather(
                    self._keep_up(app, _USUAL, [_USUAL, _URGENT], slots),
                    self._keep_up(app, _URGENT, [_URGENT], 1),  # the reserved slot
                )
                await asyncio.to_thread(self._stopping.wait)
                workers.cancel()
                with suppress(asyncio.CancelledError):
                    await workers

    async def _keep_up(
        self, app: procrastinate.App, name: str, queues: list[str], slots: int
    ) -> None:
        """Procrastinate's worker ends when the database goes away."""
        while not self._stopping.is_set():
            with suppress(ProcrastinateException):
                await app.run_worker_async(
                    name=name,
                    queues=queues,
                    concurrency=slots,
                    fetch_job_polling_interval=_POLL_S,
                    listen_notify=False,
                    delete_jobs="always",
                    install_signal_handlers=False,
                )
            await asyncio.sleep(_POLL_S)

    def _run(self, id: str, short: bool) -> None:
        member = self._member
        try:
            if not (entry := member.entries().get(id)):
                member.put_aside(id)
            elif lease := Lease.take(member, entry):
                self._take(AccountJob(member, lease), short)
        except SyncError as error:
            log.warning("A job was cut short: %s", error)
        except Exception:
            log.exception("A job hit a bug")

    def _take(self, job: AccountJob, short: bool) -> None:
        settings = self._member.settings()
        if not short:
            self._running[job] = time.monotonic()
        try:
            with self._observe(job.reports), tracing.trigger("fleet turn"):
                for_s = settings.sync.slice_s if short else settings.fleet.turn_s
                job.work(for_s, self._stopping, finishing_long_tasks=not short)
        finally:
            self._running.pop(job, None)

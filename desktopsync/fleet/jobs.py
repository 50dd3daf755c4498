"""Turns as Procrastinate jobs.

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
from desktopsync.engine.board import Board
from desktopsync.fleet.lease import Lease
from desktopsync.fleet.member import Member
from desktopsync.fleet.turn import AccountTurn

log = logging.getLogger(__name__)

Observer = Callable[[Board], AbstractContextManager[None]]
"""Is entered around each turn."""

_TASK, _USUAL, _URGENT = "turn", "usual", "urgent"
_POLL_S = 0.25
_HASTE = 10**8
_UNKNOWN_RESTS_S = 3600  # or until some worker finds it in its settings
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
    SELECT id, person, rank, CASE WHEN holder IS NOT NULL THEN 2 ELSE urgent::int END AS haste
    FROM desktopsync_accounts a
    WHERE (due_at <= %s OR holder IS NOT NULL) AND held_until < now()
        AND NOT EXISTS (SELECT FROM procrastinate_jobs j WHERE j.queueing_lock = a.id)
    ORDER BY haste DESC, rank DESC LIMIT 1000
"""
_KEPT_WAITING = """
    SELECT count(*) FROM procrastinate_jobs j
    WHERE status = 'todo' AND queue_name = 'urgent' AND NOT EXISTS (
        SELECT FROM procrastinate_jobs d WHERE d.status = 'doing' AND d.lock = j.lock)
"""


class Jobs:
    def __init__(self, member: Member, stopping: threading.Event, observe: Observer) -> None:
        self._member, self._stopping, self._observe = member, stopping, observe
        self._slots = member.settings().sync.max_parallel
        self._offers = procrastinate.App(connector=procrastinate.SyncPsycopgConnector())
        self._turns: dict[AccountTurn, float] = {}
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
                    priority=rank + haste * _HASTE,
                    queue=_URGENT if haste else _USUAL,
                ).make_new_job(account=id)
                for id, person, rank, haste in connection.execute(_DUE, [time.time()])
            ]
            try:
                if jobs:
                    self._offers.job_manager.batch_defer_jobs(jobs, connection)
            except ProcrastinateException as error:
                raise psycopg.OperationalError(str(error.__cause__)) from error

    def make_room(self) -> None:
        """While urgent jobs find no slot, as many of the longest turns end early."""
        turns, settings = self._turns.copy(), self._member.settings().sync
        if len(turns) >= self._slots:
            [(waiting,)] = self._member.database.run(_KEPT_WAITING)
            for turn, began_at in list(turns.items())[:waiting]:
                turn.ends_at = min(turn.ends_at, began_at + settings.slice_s)

    def work(self) -> None:
        """Take jobs until `stopping` is set."""
        asyncio.run(self._work())

    async def _work(self) -> None:
        slots, loop = self._slots, asyncio.get_running_loop()
        loop.set_exception_handler(lambda *_: None)  # a dropped job cannot be marked as done
        connector = procrastinate.PsycopgConnector(
            conninfo=self._member.database.conninfo,
            min_size=0,
            max_size=2,
            timeout=3,
            reconnect_timeout=2,
        )
        app = procrastinate.App(connector=connector)
        with ThreadPoolExecutor(slots + 1, "turn") as threads:

            @app.task(name=_TASK, pass_context=True)
            async def turn(context: procrastinate.JobContext, account: str) -> None:
                short = context.worker_name == _URGENT
                await loop.run_in_executor(threads, self._turn, account, short)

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

    def _turn(self, id: str, short: bool) -> None:
        member = self._member
        try:
            if not (entry := member.entries().get(id)):  # removed, or our settings lag behind
                member.database.run(
                    "UPDATE desktopsync_accounts SET due_at = %s, holder = NULL, stamp = ''"
                    " WHERE id = %s AND held_until < now()",
                    [time.time() + _UNKNOWN_RESTS_S, id],
                )
            elif lease := Lease.take(member, entry):
                self._take(AccountTurn(member, lease), short)
        except SyncError as error:
            log.warning("A turn was cut short: %s", error)
        except Exception:
            log.exception("A turn hit a bug")

    def _take(self, turn: AccountTurn, short: bool) -> None:
        settings = self._member.settings()
        if not short:
            self._turns[turn] = time.monotonic()
        try:
            with self._observe(turn.board), tracing.trigger("fleet turn"):
                for_s = settings.sync.slice_s if short else settings.fleet.turn_s
                turn.work(for_s, self._stopping, finishing_errands=not short)
        finally:
            self._turns.pop(turn, None)

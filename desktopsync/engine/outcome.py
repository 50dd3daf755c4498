"""What becomes of a task when a slice ends. Hold the engine's lock.

The `note_` functions write to the task and to its source's record. The others only decide.
"""

import logging
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from desktopsync.core import locks
from desktopsync.core.errors import (
    BadInput,
    KeyringUnavailable,
    NeedsLogin,
    NoSuchCollection,
    NotConnected,
    SyncError,
    Throttled,
    Transient,
    Unreachable,
)
from desktopsync.core.messages import msg
from desktopsync.core.settings import Retry, Settings, Sync
from desktopsync.core.status import Fault, Report
from desktopsync.core.tasks import Mode, Priority, State, Wait
from desktopsync.engine import verifications
from desktopsync.engine.slice import Slice, internal_error
from desktopsync.engine.task import Task
from desktopsync.sync.context import retry_delay_s
from desktopsync.sync.results import Done, ItemsDue, Result, Yielded

log = logging.getLogger(__name__)

Ending = Result | SyncError

_SHORTEST_WAIT_S = 1
_QUIET_LOGINS = 2  # refused ones, before the person hears of it


class Reaction(Struct, frozen=True):
    state: State
    error: Fault | None = None
    waiting_for: Wait | None = None
    resume_at: float | None = None
    wake_at: float | None = None
    """Earlier than `resume_at` where new items can still be fetched meanwhile."""
    failures: int = 0
    next_attempt: bool = False
    alarming: bool = False
    """The account is in error, and its owner is notified."""


def react(
    ending: Ending, *, failures: int, attempt: int, now: float, settings: Settings
) -> Reaction:
    """`failures` counts the requests that had failed in a row before this slice ended."""
    retry = settings.retry
    match ending:
        case Done():
            return Reaction(State.COMPLETED)
        case Yielded():
            return Reaction(State.QUEUED, failures=failures)
        case ItemsDue(when, cause):
            return Reaction(State.WAITING, Fault(Transient.__name__, cause), Wait.RETRY, when)
    error = Fault.of(ending)
    if isinstance(ending, Throttled):
        until = max(ending.until, now + _SHORTEST_WAIT_S)
        wake_at = min(until, now + settings.sync.poll_s) if ending.backlog_only else None
        return Reaction(State.WAITING, error, Wait.QUOTA, until, wake_at, failures)
    if isinstance(ending, NotConnected):  # the disk's return ends the wait sooner
        return Reaction(State.WAITING, error, Wait.DISK, now + settings.sync.interval_s)
    failures += 1
    retry_at = now + retry_delay_s(failures, retry)
    if isinstance(ending, KeyringUnavailable):
        return Reaction(State.WAITING, error, Wait.KEYRING, retry_at, None, failures, alarming=True)
    if isinstance(ending, Transient):
        alarming = isinstance(ending, Unreachable)
        if failures < retry.request_tries:
            return Reaction(
                State.WAITING, error, Wait.RETRY, retry_at, None, failures, False, alarming
            )
        if attempt < retry.task_tries:
            retry_at = now + retry.task_delay_s
            return Reaction(
                State.WAITING, error, Wait.RETRY, retry_at, next_attempt=True, alarming=True
            )
    return Reaction(State.FAILED, error, alarming=not isinstance(ending, NoSuchCollection))


def after_slice(running: Slice, ending: Ending, now: float, settings: Settings) -> Reaction:
    """`react`, unless the task was stopped or asked for anew meanwhile."""
    task = running.task
    if running.halted_to and not isinstance(ending, Done):
        return Reaction(running.halted_to)
    if task.want_refresh and not task.status.errand and isinstance(ending, Done):
        return Reaction(State.COMPLETED if running.halted_to is State.CANCELLED else State.QUEUED)
    attempt = task.status.attempt
    if isinstance(ending, NeedsLogin) and ending.doubtful and _has_signed_in(task):
        return _after_doubtful_login(ending, task.failures + 1, now, settings.retry)
    reaction = react(ending, failures=task.failures, attempt=attempt, now=now, settings=settings)
    if task.status.errand and isinstance(ending, BadInput):  # the account is not at fault
        return replace(reaction, alarming=False)
    return reaction


def _has_signed_in(task: Task) -> bool:
    """And has not been given up on since. Only `add` writes an id, and it has tried the login."""
    record = task.record
    if record.error and record.error.is_a(NeedsLogin):
        return False
    return bool(task.account.config.id or record.synced_at or record.progress_at)


def _after_doubtful_login(error: NeedsLogin, failures: int, now: float, retry: Retry) -> Reaction:
    """The waits triple, as servers lock an account whose wrong password keeps coming."""
    if failures >= retry.request_tries:
        return Reaction(State.FAILED, Fault.of(error), alarming=True)
    remedy = msg("The server may only be busy. If the password has changed, sign in again.")
    return Reaction(
        State.WAITING,
        Fault(Transient.__name__, error.message, remedy),
        Wait.RETRY,
        now + min(retry.login_delay_s, retry.first_delay_s * 3.0 ** min(failures, 30)),
        failures=failures,
        next_attempt=failures == _QUIET_LOGINS + 1,
        alarming=failures > _QUIET_LOGINS,
    )


def after_bug(bug: Exception) -> Reaction:
    return Reaction(State.FAILED, Fault.of(internal_error(bug)), alarming=True)


def repair_priority(running: Slice, ending: Ending) -> Priority | None:
    """Of the sync that a finished job asks for, if it does."""
    if isinstance(ending, Done) and ending.then_sync and running.halted_to is not State.CANCELLED:
        return Priority.NORMAL if running.task.idle_only else Priority.MANUAL
    return None


def full_sync_is_due(task: Task, settings: Sync, now: float) -> bool:
    full_at = task.record.full_at
    old = full_at is not None and now - full_at >= settings.full_interval_s
    return old and task.status.mode is not Mode.FULL


def verify_is_due(task: Task, others: list[Task], settings: Sync, now: float) -> bool:
    """`others` are the unfinished tasks of its account."""
    due = verifications.is_due(task.record, settings.verify_interval_s, task.account.offset, now)
    return due and not any(o.service == task.service and o.status.errand for o in others)


def note_ending(running: Slice, ending: Ending, now: float) -> None:
    task = running.task
    running.count_time()
    if running.progressed or (task.work and task.work.progressed):
        task.failures = 0
        task.update(attempt=1)
    if isinstance(ending, Done) and ending.report:
        _note_report(task, ending.report, ending.then_sync, now)
    elif isinstance(ending, Done):
        looked_at = running.source.unasked_since if running.source else None
        _note_success(task, looked_at or now)
        for id in running.answers:
            task.record.answers.pop(id, None)
    elif isinstance(ending, NeedsLogin):
        running.setup.sources.pop(task.service, None)  # the next one reads the secret afresh


def note_reaction(task: Task, reaction: Reaction, now: float) -> None:
    task.failures = reaction.failures
    if reaction.alarming:
        record = task.record
        earlier = record.failures if record.error else 0
        record.failures = earlier + (reaction.next_attempt or reaction.state.finished)
        record.error = reaction.error
        record.error_at = now
        locks.defer(partial(log.warning, "%s: %s", task.account.name, reaction.error))
    task.wake_at = now if task.want_refresh else reaction.wake_at or reaction.resume_at or now


def _note_report(task: Task, report: Report, repairing: bool, now: float) -> None:
    task.update(report=report)
    if task.account.config.is_archive:  # no sync will clear it
        task.record.error = None
    if task.status.errand and task.status.errand.kind == "verify":
        verifications.note_report(task.record, report, repairing=repairing, now=now)


def _note_success(task: Task, now: float) -> None:
    record = task.record
    record.error = None
    if task.status.collection is None:
        record.first_synced_at = record.first_synced_at or record.full_at or now
        record.synced_at = now
        record.dismissals = frozenset(record.dismissed_problems)
        verifications.note_sync(record)
        if task.sync_pass and len(task.account.config.services) > 1:
            record.collections = set(map(str.casefold, task.sync_pass.collection_names))
        if record.full_at is None or (task.status.mode is Mode.FULL and not task.want_full):
            record.full_at = now

"""What becomes of a task when a slice ends. It reads like a table and changes nothing."""

from msgspec import Struct

from desktopsync.core.errors import (
    KeyringUnavailable,
    NoSuchCollection,
    NotConnected,
    SyncError,
    Throttled,
    Transient,
    Unreachable,
)
from desktopsync.core.settings import Settings
from desktopsync.core.status import Fault
from desktopsync.core.tasks import State, Wait
from desktopsync.sync.context import retry_delay_s
from desktopsync.sync.sync_pass import Done, ItemsDue, Result, Yielded

_SHORTEST_WAIT_S = 1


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
    """The account is in error, and its owner is told."""


def react(
    ending: Result | SyncError, *, failures: int, attempt: int, now: float, settings: Settings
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

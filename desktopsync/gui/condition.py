"""How an account is doing, in one icon and a few words."""

import time
from enum import StrEnum

from msgspec import Struct

from desktopsync.core.messages import count
from desktopsync.core.status import AccountState, AccountStatus, Fault, TaskStatus
from desktopsync.core.tasks import State, Wait
from desktopsync.text import services, sign_in, words
from desktopsync.text.language import tr


class Look(StrEnum):
    """Each has an icon of its own shape. Worst first."""

    ERROR = "error"
    OFFLINE = "offline"
    ATTENTION = "attention"
    SYNCING = "syncing"
    WAITING = "waiting"
    PAUSED = "paused"
    SYNCED = "synced"

    @property
    def troubled(self) -> bool:
        return self in (Look.ERROR, Look.OFFLINE, Look.ATTENTION)


class Condition(Struct, frozen=True):
    look: Look
    label: str
    fault: Fault | None = None
    task: TaskStatus | None = None
    """The account's foremost unfinished task."""
    paused: bool = False
    stale: bool = False

    @property
    def not_connected(self) -> bool:
        return services.is_not_connected(self.fault)

    @property
    def retry_at(self) -> float | None:
        waits = self.fault and self.task and self.task.state is State.WAITING
        return self.task.resume_at if self.task and waits else None


_FAULTS = {
    "NeedsLogin": (Look.ERROR, tr("Signed out")),
    "CopyMissing": (Look.ERROR, tr("Copy missing")),
    "NotConnected": (Look.WAITING, tr("Not connected")),
    "HostChanged": (Look.ATTENTION, tr("Needs your answer")),
    "Unreachable": (Look.OFFLINE, tr("Offline")),
    "Transient": (Look.ATTENTION, tr("Interrupted")),
    "KeyringUnavailable": (Look.ATTENTION, tr("Waiting for the keyring")),
}


def condition(
    account: AccountStatus, task: TaskStatus | None, all_paused: bool, *, stale: bool = False
) -> Condition:
    if account.status is AccountState.DISABLED:
        return Condition(Look.PAUSED, tr("Disabled"))
    if account.archive:
        return _of_archive(account, task, all_paused)
    if not account.services:
        nothing = Fault("BadInput", services.NOTHING_ON, tr("Choose what to copy."))
        return Condition(Look.ATTENTION, tr("Not started"), nothing)
    state = task.state if task else None
    paused = all_paused or account.paused or state is State.PAUSED
    held_up = task and state is State.WAITING and task.waiting_for is not Wait.QUOTA
    fault = (task.error if task and held_up else None) or account.error
    if services.is_not_connected(account.error):
        fault = account.error
    if fault:
        look, label = _FAULTS.get(fault.kind, (Look.ERROR, tr("Failed")))
        waiting = account.lost or account.conflicts_waiting or account.to_review
        if not look.troubled and (stale or waiting):
            look = Look.ATTENTION
    elif account.to_review:
        look, label = Look.ATTENTION, tr("Needs review")
    elif account.lost:
        look, label = Look.ATTENTION, tr("Items lost")
    elif account.conflicts_waiting:
        look, label = Look.ATTENTION, tr("Needs your answer")
    elif sign_in.login_ends_soon(account, time.time()):
        look, label = Look.ATTENTION, tr("Login ends soon")
    elif paused:
        look, label = Look.PAUSED, tr("Paused")
    elif stale:
        look, label = Look.ATTENTION, tr("Out of date")
    elif off := services.unavailable(account):
        which = off[0][0] if len(off) == 1 else count(len(off), "service")
        look, label = Look.ATTENTION, tr("{services} not available", services=which)
    elif state is State.WAITING:
        look, label = Look.WAITING, tr("Waiting") if held_up else tr("Waiting for quota")
    elif task:
        look = Look.SYNCING
        label = words.activity(task).capitalize() if state is State.RUNNING else tr("Queued")
    elif account.open_problems:
        look, label = Look.ATTENTION, tr("Incomplete")
    elif account.synced_at is None:
        look, label = Look.WAITING, tr("New")
    elif account.dismissed:
        look, label = Look.SYNCED, tr("Synced, but for {number:,}", number=account.dismissed)
    else:
        look, label = Look.SYNCED, tr("Synced")
    if paused and look.troubled:
        label = tr("{trouble}, paused", trouble=label)
    return Condition(look, label, fault, task, paused, stale)


def _of_archive(account: AccountStatus, task: TaskStatus | None, all_paused: bool) -> Condition:
    """It is never late. Only harm to the copy is trouble."""
    paused = task is not None and (all_paused or account.paused or task.state is State.PAUSED)
    fault = account.error or (task.error if task and task.state is State.WAITING else None)
    if fault:
        look, label = _FAULTS.get(fault.kind, (Look.ERROR, tr("Failed")))
        look = Look.ATTENTION if look.troubled else look
    elif account.lost:
        look, label = Look.ATTENTION, tr("Items lost")
    elif account.to_review:
        look, label = Look.ATTENTION, tr("Needs review")
    elif paused:
        look, label = Look.PAUSED, tr("Paused")
    elif task:
        look, label = Look.SYNCING, words.activity(task).capitalize()
    else:
        look, label = Look.SYNCED, tr("Archived")
    return Condition(look, label, fault, task, paused)

"""Wording that the window and the command line share."""

import time
from pathlib import PurePath

from desktopsync.core.status import AccountStatus, BudgetUse, ServiceStatus, TaskStatus
from desktopsync.core.tasks import State, Wait

_WAITS = {Wait.RETRY: "to retry", Wait.QUOTA: "for quota", Wait.KEYRING: "for the keyring"}
_DOING = {
    "verify": "verifying",
    "import": "importing",
    "preview": "previewing a restore",
    "restore": "restoring",
    "put back": "putting back",
}
_ROUTES = {
    "gmail": "Gmail API",
    "gmail_imap": "Gmail IMAP",
    "gmail_pop3": "Gmail POP3",
    "yuque": "Yuque",
    "yuque_trial": "Yuque",
}

FAST_ROUTE = (
    "The fast route also downloads through Gmail's IMAP, which has a daily allowance of its own. "
    "IMAP has no read-only permission, so Google will ask for full access: to read, send and "
    "permanently delete your mail. DesktopSync never sends or erases mail."
)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def span(seconds: float) -> str:
    """In the largest unit that fits twice: "90 seconds", "5 minutes"."""
    for unit, length_s in (("day", 86_400), ("hour", 3_600), ("minute", 60)):
        if seconds >= 2 * length_s:
            return count(int(seconds // length_s), unit)
    return count(max(0, int(seconds)), "second")


def size(bytes_: float) -> str:
    for unit, factor in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if bytes_ >= factor:
            return f"{bytes_ / factor:,.1f} {unit}"
    return f"{bytes_:.0f} B"


def moment(when: float, now: float) -> str:
    """Local time, with the date unless it is today."""
    today = time.localtime(when)[:3] == time.localtime(now)[:3]
    return time.strftime("%H:%M:%S" if today else "%Y-%m-%d %H:%M", time.localtime(when))


def synced(account: AccountStatus | ServiceStatus, now: float) -> str:
    if account.synced_at is None:
        return "not synced yet"
    lacking = f", {account.not_copied:,} not copied" if account.not_copied else ""
    return f"synced {span(now - account.synced_at)} ago{lacking}"


def work(task: TaskStatus) -> str:
    """The mode of a sync, or which errand it is."""
    if not (errand := task.errand):
        return task.mode
    if errand.dry_run:
        return "preview"
    one_file = errand.kind == "restore" and "Removed" in PurePath(errand.origin).parent.parts
    return "put back" if one_file else errand.kind


def activity(task: TaskStatus) -> str:
    return _DOING.get(work(task), "syncing")


def doing(task: TaskStatus, now: float) -> str:
    if task.state is State.WAITING and task.waiting_for and task.resume_at:
        return f"waiting {_WAITS[task.waiting_for]} until {moment(task.resume_at, now)}"
    if task.errand and task.state is State.RUNNING:
        return activity(task)
    return task.phase or task.state


def named_doing(task: TaskStatus, now: float) -> str:
    """For where nothing else says which errand it is."""
    unsaid = task.errand and task.state is not State.RUNNING
    return f"{work(task)} {doing(task, now)}" if unsaid else doing(task, now)


def progress(task: TaskStatus, now: float) -> str:
    done = f", {task.done:,} of {task.total:,}" if task.total else ""
    return named_doing(task, now) + done


def left(task: TaskStatus, now: float) -> str:
    """Empty if there is no estimate, or the end is seconds away."""
    left_s = (task.finish_at or now) - now
    for unit, length_s in (("day", 86_400), ("hour", 3_600), ("minute", 60), ("second", 1)):
        if left_s >= max(5, 1.5 * length_s):
            return f"about {count(round(left_s / length_s), unit)} left"
    return ""


def outlook(task: TaskStatus, now: float) -> str:
    return ", ".join(filter(None, (doing(task, now), left(task, now))))


def budget(use: BudgetUse) -> str:
    route = _ROUTES.get(use.service, use.service.upper())
    if use.unit == "bytes":
        return f"{route} {size(use.used)} of {size(use.limit)}"
    return f"{route} {use.used:,} of {use.limit:,} {use.unit}"


def downloaded_today(account: AccountStatus) -> str:
    routes = "; ".join(budget(use) for use in account.budgets if use.unit == "bytes")
    return routes and f"Used in 24 hours: {routes}."


def server(host: str, port: int | None, security: str) -> str:
    return f"{host}{f', port {port},' if port else ''} over {security.upper()}"

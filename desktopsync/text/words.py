"""Wording that the window and the command line share.

Constants, here and in `ipc`, are English: the window shows them through `told`.
"""

import re
import time
from pathlib import PurePath

from desktopsync.core.status import AccountStatus, BudgetUse, Fault, ServiceStatus, TaskStatus
from desktopsync.core.tasks import Phase, State, Wait
from desktopsync.text.language import listed, told, tr

_ROUTES = {
    "gmail": "Gmail API",
    "gmail_imap": "Gmail IMAP",
    "gmail_pop3": "Gmail POP3",
    "yuque": "Yuque",
    "yuque_trial": "Yuque",
}

_COMMAND = re.compile(r"(?:, and run)?(: | ')desktopsync ")

FAST_ROUTE = (
    "The fast route also downloads through Gmail's IMAP, which has a daily allowance of its own. "
    "IMAP has no read-only permission, so Google will ask for full access: to read, send and "
    "permanently delete your mail. DesktopSync never sends or erases mail."
)


def count(number: int, noun: str) -> str:
    return told(f"{number:,} {noun}" + ("" if number == 1 else "s"))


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
        return tr("not synced yet")
    lacking = told(f"{account.not_copied:,} not copied") if account.not_copied else ""
    return listed((tr("synced {span} ago", span=span(now - account.synced_at)), lacking))


def work(task: TaskStatus) -> str:
    """The mode of a sync, or which errand it is. In English: `told` translates it."""
    if not (errand := task.errand):
        return task.mode
    if errand.dry_run:
        return "preview"
    one_file = errand.kind == "restore" and "Removed" in PurePath(errand.origin).parent.parts
    return "put back" if one_file else errand.kind


def activity(task: TaskStatus) -> str:
    return {
        "verify": tr("verifying"),
        "import": tr("importing"),
        "preview": tr("previewing a restore"),
        "restore": tr("restoring"),
        "put back": tr("putting back"),
    }.get(work(task), tr("syncing"))


def doing(task: TaskStatus, now: float) -> str:
    if task.state is State.WAITING and task.waiting_for and task.resume_at:
        until = moment(task.resume_at, now)
        return {
            Wait.RETRY: tr("waiting to retry until {time}", time=until),
            Wait.QUOTA: tr("waiting for quota until {time}", time=until),
            Wait.KEYRING: tr("waiting for the keyring until {time}", time=until),
            Wait.DISK: tr("waiting for the disk"),
        }[task.waiting_for]
    if task.errand and task.state is State.RUNNING:
        return activity(task)
    if task.phase is Phase.CHECKPOINTING:
        return tr("saving progress")
    return told(task.phase or task.state)


def named_doing(task: TaskStatus, now: float) -> str:
    """For where nothing else says which errand it is."""
    unsaid = task.errand and task.state is not State.RUNNING
    state = doing(task, now)
    return tr("{errand} {state}", errand=told(work(task)), state=state) if unsaid else state


def progress(task: TaskStatus, now: float) -> str:
    done = tr("{done:,} of {total:,}", done=task.done, total=task.total) if task.total else ""
    return listed((named_doing(task, now), done))


def left(task: TaskStatus, now: float) -> str:
    """Empty if there is no estimate, or the end is seconds away."""
    left_s = (task.finish_at or now) - now
    for unit, length_s in (("day", 86_400), ("hour", 3_600), ("minute", 60), ("second", 1)):
        if left_s >= max(5, 1.5 * length_s):
            return tr("about {span} left", span=count(round(left_s / length_s), unit))
    return ""


def outlook(task: TaskStatus, now: float) -> str:
    return listed((doing(task, now), left(task, now)))


def budget(use: BudgetUse) -> str:
    route = told(_ROUTES.get(use.service, use.service.upper()))
    if use.unit == "bytes":
        used, limit = size(use.used), size(use.limit)
    else:
        used, limit = f"{use.used:,}", told(f"{use.limit:,} {use.unit}")
    return tr("{route} {used} of {limit}", route=route, used=used, limit=limit)


def downloaded_today(account: AccountStatus) -> str:
    routes = "; ".join(budget(use) for use in account.budgets if use.unit == "bytes")
    return routes and tr("Used in 24 hours: {routes}.", routes=routes)


def without_commands(fault: Fault) -> Fault:
    """For the app, which has buttons. The advice that comes before a command stays."""
    if not (command := _COMMAND.search(fault.remedy)):
        return fault
    advice = fault.remedy[: command.start()]
    if advice.lower().endswith("run") or command[1] != ": ":  # the sentence says nothing else
        advice = advice.rpartition(". ")[0]
    return Fault(fault.kind, fault.message, advice and f"{advice}.")


def server(host: str, port: int | None, security: str) -> str:
    over = security.upper()
    if port:
        return tr("{host}, port {port}, over {security}", host=host, port=port, security=over)
    return tr("{host} over {security}", host=host, security=over)

"""Wording that the window and the command line share.

What returns a Message may be used by the engine too. The rest is translated already.
"""

import time
from pathlib import Path, PurePath

from msgspec.structs import replace

from desktopsync.core import registry
from desktopsync.core.messages import Message, count, msg, term
from desktopsync.core.status import (
    AccountState,
    AccountStatus,
    BudgetUse,
    Fault,
    ServiceStatus,
    TaskStatus,
)
from desktopsync.core.tasks import Mode, Phase, State, Wait
from desktopsync.text.language import listed, shown, tr

FAST_ROUTE = msg(
    "The fast route also downloads through Gmail's IMAP, which has a daily allowance of its own. "
    "IMAP has no read-only permission, so Google will ask for full access: to read, send and "
    "permanently delete your mail. DesktopSync never sends or erases mail."
)
GMAIL_PACE = msg(
    "Google lets through about 100 messages a minute and 1.8 GB of mail a day, so a large mailbox "
    "takes days. Importing a Takeout is quicker."
)


def span(seconds: float) -> Message:
    """In the largest unit that fits twice: "90 seconds", "5 minutes"."""
    for unit, length_s in (("day", 86_400), ("hour", 3_600), ("minute", 60)):
        if seconds >= 2 * length_s:
            return count(int(seconds // length_s), unit)
    return count(max(0, int(seconds)), "second")


def size(bytes_: float) -> str:
    for unit, factor in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if bytes_ >= factor:
            decimals = 1 if bytes_ < 99.95 * factor else 0
            return f"{bytes_ / factor:,.{decimals}f} {unit}"
    return f"{bytes_:.0f} B"


def moment(when: float, now: float) -> str:
    """Local time, with the date unless it is today."""
    today = time.localtime(when)[:3] == time.localtime(now)[:3]
    return time.strftime("%H:%M:%S" if today else "%Y-%m-%d %H:%M", time.localtime(when))


def synced(account: AccountStatus | ServiceStatus, now: float) -> str:
    if account.synced_at is None and account.archive:
        return tr("does not sync")
    if account.synced_at is None:
        syncing = isinstance(account, AccountStatus) and account.status is AccountState.SYNCING
        return tr("first sync not finished") if syncing or account.items else tr("not synced yet")
    lacking = tr("{number:,} not copied", number=account.not_copied) if account.not_copied else ""
    return listed((tr("synced {span} ago", span=span(now - account.synced_at)), lacking))


def short_path(whole: str) -> str:
    path, home = Path(whole), Path.home()
    return str("~" / path.relative_to(home)) if path.is_relative_to(home) else whole


def work(task: TaskStatus) -> str:
    """The mode of a sync, or which job it is, as a key. `work_name` words it."""
    if not (errand := task.errand):
        return task.mode
    if errand.dry_run:
        return "preview"
    chosen = errand.changes or errand.paths or "Removed" in PurePath(errand.origin).parent.parts
    return "put back" if errand.kind == "restore" and chosen else errand.kind


def work_name(task: TaskStatus) -> str:
    return {
        Mode.INCREMENTAL: tr("sync"),
        Mode.FULL: tr("compare all"),
        "verify": tr("verify"),
        "import": tr("import"),
        "preview": tr("preview"),
        "restore": tr("restore"),
        "put back": tr("put back"),
        "purge": tr("purge"),
    }[work(task)]


def activity(task: TaskStatus) -> str:
    return {
        "verify": tr("verifying"),
        "import": tr("importing"),
        "preview": tr("previewing a restore"),
        "restore": tr("restoring"),
        "put back": tr("putting back"),
        "purge": tr("purging"),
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
    if not task.phase:
        return shown(term(task.state))
    return {
        Phase.FETCHING: tr("downloading") if task.total > task.done else tr("checking for changes"),
        Phase.PROCESSING: tr("updating the copy"),
        Phase.CHECKPOINTING: tr("writing to disk"),
    }[task.phase]


def named_doing(task: TaskStatus, now: float) -> str:
    """For where nothing else says which job it is."""
    unsaid = task.errand and task.state is not State.RUNNING
    state = doing(task, now)
    return tr("{job} {state}", job=work_name(task), state=state) if unsaid else state


def progress(task: TaskStatus, now: float) -> str:
    done = tr("{done:,} of {total:,}", done=task.done, total=task.total) if task.total else ""
    return listed((named_doing(task, now), done))


def done_and_failed(done: int, failed: int) -> str:
    return tr("{done:,}, {failed:,} failed", done=done, failed=failed) if failed else f"{done:,}"


def time_left(task: TaskStatus, now: float) -> str:
    """Empty if there is no estimate, or the end is seconds away."""
    left_s = (task.finish_at or now) - now
    for unit, length_s in (("day", 86_400), ("hour", 3_600), ("minute", 60), ("second", 1)):
        if left_s >= max(5, 1.5 * length_s):
            return shown(count(round(left_s / length_s), unit))
    return ""


def left(task: TaskStatus, now: float) -> str:
    estimate = time_left(task, now)
    return estimate and tr("about {span} left", span=estimate)


def outlook(task: TaskStatus, now: float) -> str:
    return listed((doing(task, now), left(task, now)))


def budget(use: BudgetUse) -> str:
    route = term(registry.limits()[use.service].title or registry.service(use.service).title)
    if use.unit == "bytes":
        used = size(use.used)
        limit = size(use.limit)
    else:
        used = f"{use.used:,}"
        limit = count(use.limit, "call" if use.counts == "calls" else "unit")
    return tr("{route} {used} of {limit}", route=route, used=used, limit=limit)


def downloaded_today(account: AccountStatus) -> str:
    routes = "; ".join(budget(use) for use in account.budgets if use.unit == "bytes")
    return routes and tr("Used in 24 hours: {routes}.", routes=routes)


def without_commands(fault: Fault) -> Fault:
    """For the app, which has buttons."""
    return replace(fault, remedy=shown(fault.remedy, commands=False).strip())


def removed(bytes_: int) -> str:
    return tr(
        "The Removed folder keeps {size} of deleted items and older versions.", size=size(bytes_)
    )


def server(host: str, port: int | None, security: str) -> Message:
    over = msg("plain text") if security == "none" else security.upper()
    if port:
        return msg("{host}, port {port}, over {security}", host=host, port=port, security=over)
    return msg("{host} over {security}", host=host, security=over)

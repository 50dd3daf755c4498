"""What is worth a notification, and in which words. Free of Qt."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterator

from msgspec import Struct

from desktopsync.core.messages import count
from desktopsync.core.status import Conflict, Errand, Fault, TaskStatus
from desktopsync.gui.condition import Look
from desktopsync.gui.view import EngineView
from desktopsync.ipc import errands, two_way
from desktopsync.text import services, sign_in, words
from desktopsync.text.language import shown, tr

_ANSWER_TAKES_S = 60
_LONG_JOB_S = 20


class News(Struct, frozen=True):
    title: str
    detail: str
    look: Look
    page: str = "accounts"
    """Where a click leads. With `account`, to its card, to the row of `problem`, or to `change`."""
    account: str = ""
    problem: str | None = None
    change: str = ""


Changes = dict[str, News | None]
"""By cause. None: it is over."""


class NewsTracker:
    def __init__(self) -> None:
        self._announced: dict[str, dict[str, News]] = {}
        self._named: dict[str, str] = {}
        """Whom each cause's notification speaks of."""
        self._conflicts: set[tuple[str, str, float | None]] = set()
        """Those that were announced. One that waits is the same whatever its id."""
        self._waited: dict[tuple[str, str], float] = {}
        self._jobs: dict[tuple[str, Errand], float] = {}
        """When each that is under way was asked for. It has a task for each service."""

    def follow(self, view: EngineView) -> Changes:
        return self._of_failures(view) | self._of_conflicts(view) | self._of_jobs(view)

    def _of_failures(self, view: EngineView) -> Changes:
        """Each once, when it appears, spreads or is left to another account."""
        causes, changes = _causes(view), Changes()
        for cause, name in list(self._named.items()):
            if name not in causes.get(cause, ()):
                del self._named[cause]
                changes[cause] = None
        if "engine" in changes and view.connected:
            detail = tr("The sync engine stopped. It has been started again.")
            title = tr("The sync engine was restarted")
            changes["engine"] = News(title, detail, view.headline()[0], "history")
        for cause, affected in causes.items():
            known = self._announced.get(cause, ()) if cause in self._named else ()
            if fresh := [name for name in affected if name not in known]:
                self._named[cause] = fresh[0]
                changes[cause] = affected[fresh[0]]
        self._announced = causes
        return changes

    def _of_jobs(self, view: EngineView) -> Changes:
        changes = Changes()
        if not view.connected:
            return changes
        running = {(t.account, t.errand): t.queued_at for t in view.queue.values() if t.errand}
        for key in self._jobs.keys() - running.keys():
            alike = [task for task in view.history if (task.account, task.errand) == key]
            changes |= _of_job([t for t in alike if (t.finished_at or 0) >= self._jobs[key]])
        self._jobs = {key: self._jobs.get(key, at) for key, at in running.items()}
        return changes

    def _of_conflicts(self, view: EngineView) -> Changes:
        changes = Changes()
        counted = any(a.conflicts_waiting or a.conflicts_settled for a in view.accounts.values())
        if not view.connected or (counted and not view.conflicts):
            return changes  # they are not known yet
        known = self._conflicts
        now = {(c.account, c.path, c.settled_at): c for c in view.conflicts}
        self._waited |= {(name, path): time.time() for name, path, at in known if at is None}
        fresh = [c for key, c in now.items() if key not in known and not self._was_answered(c)]
        self._conflicts, waiting = set(now), sum(bool(c.choices) for c in view.conflicts)
        if asking := [conflict for conflict in fresh if conflict.choices]:
            changes["waiting"] = _of_conflict(two_way.waiting(waiting).rstrip(".。"), asking[0])
        elif not waiting and any(at is None for _, _, at in known):
            changes["waiting"] = None
        if settled := [conflict for conflict in fresh if not conflict.choices]:
            title = tr("{conflicts} settled", conflicts=count(len(settled), "conflict"))
            changes["settled"] = _of_conflict(title, settled[0])
        return changes

    def _was_answered(self, conflict: Conflict) -> bool:
        """If so, the person knows how it was settled."""
        waited_until = self._waited.get((conflict.account, conflict.path), 0)
        return 0 < (conflict.settled_at or 0) < waited_until + _ANSWER_TAKES_S


def _of_job(tasks: list[TaskStatus]) -> Changes:
    if not any(map(_is_news, tasks)):
        return {}
    work, name = words.work_name(tasks[0]).capitalize(), tasks[0].account
    if errands.went_well(tasks):
        title, look = tr("{job} finished", job=work), Look.SYNCED
    else:
        title, look = tr("{job} needs a look", job=work), Look.ATTENTION
    return {f"{work} {name}": News(title, _about(name, errands.outcome(tasks)), look, "history")}


def _is_news(task: TaskStatus) -> bool:
    """Of the monthly verify, only faults are. Losses and errors are announced as the account's."""
    if task.errand and task.errand.background:
        return bool(task.report and task.report.faults > task.report.lost)
    long = (task.finished_at or 0) - task.queued_at >= _LONG_JOB_S
    return long and bool(task.report or task.error)


def _of_conflict(title: str, conflict: Conflict) -> News:
    detail = _about(conflict.account, shown(conflict.message))
    return News(title, detail, Look.ATTENTION, "problems", conflict.account, conflict.id)


def _causes(view: EngineView) -> dict[str, dict[str, News]]:
    """For each cause, what it affects and what to say of each."""
    causes: defaultdict[str, dict[str, News]] = defaultdict(dict)
    if fault := view.engine_fault:
        causes["engine"][fault.message] = News(tr("Syncing has stopped"), _said(fault), Look.ERROR)
    if fault := view.overview.config_error:
        if services.is_mistake(fault):
            cause, title = "config", tr("The settings file has a mistake")
        else:
            cause, title = "webhook", tr("Webhooks are not being received")
        causes[cause][""] = News(title, _said(fault), Look.ERROR)
    for domain, fault in view.overview.domain_faults.items():
        title = tr("A domain's users cannot be listed")
        causes[f"domain/{domain}"][""] = News(title, _said(fault), Look.ERROR)
    for change in view.to_review():
        title, detail = (
            tr("A large loss needs your review"),
            tr("{change} Review", change=change.message),
        )
        news = News(title, detail, Look.ATTENTION, "changes", change=change.id)
        # With the count, so that a loss that grows is told with its true size.
        causes[f"review/{change.account}"][f"{change.id}\n{change.count}"] = news
    troubles = list(_troubles(view))
    affected = Counter(cause for cause, *_ in troubles)
    for cause, name, part, text in troubles:
        title, look = _heading(cause, affected[cause])
        page, account = ("problems", "") if cause == "items" else ("accounts", name)
        causes[cause][f"{name}\n{part}"] = News(title, _about(name, text), look, page, account)
    return causes


def _troubles(view: EngineView) -> Iterator[tuple[str, str, str, str]]:
    """The cause, the account, which part of it if not all, and what to say."""
    # The engine's other alerts are of failures and conflicts, which are announced here sooner.
    lagging = {alert.account: alert for alert in view.overview.alerts if alert.cause == "lag"}
    for alert in view.overview.alerts:
        if alert.cause == "budget":
            yield "budget", alert.account, alert.message, shown(alert.message)
    for name, account in view.accounts.items():
        for title, refusal in services.unavailable(account):
            yield "services", name, title, _said(refusal)
        away = view.conditions[name].not_connected
        if (fault := account.error) and not (away or services.is_off(fault)):
            yield "archive" if account.archive else fault.kind, name, "", _said(fault)
        if ending := sign_in.login_ends_soon(account, time.time()):
            yield "login", name, "", _said(ending)
        if account.lost:
            yield "lost", name, "", services.lost(account.lost)
        if account.open_problems and (not account.two_way or (name,) in view.unsent):
            lacking = services.lacking(account.not_copied, view.unsent[name,], account.dismissed)
            yield "items", name, "", lacking
        if view.conditions[name].stale:
            span = words.span(time.time() - (account.synced_at or 0))
            yield "stale", name, "", tr("The last complete sync was {span} ago.", span=span)
        elif name in lagging and not away:
            yield "stale", name, "", shown(lagging[name].message)


def _heading(cause: str, affected: int) -> tuple[str, Look]:
    if cause == "items":
        return tr("Some items were not synced"), Look.ATTENTION
    if cause == "lost":
        return tr("Some items are lost"), Look.ATTENTION
    if cause == "login":
        return tr("A login is about to end"), Look.ATTENTION
    if cause == "archive":
        return tr("An archive needs a look"), Look.ATTENTION
    if cause == "budget":
        return tr("A budget is nearly spent"), Look.ATTENTION
    these = count(affected, "service" if cause == "services" else "account")
    if cause == "stale":
        return tr("{these} out of date", these=these), Look.ATTENTION
    if cause == "KeyringUnavailable":
        return tr("Waiting for the keyring"), Look.ATTENTION
    if cause == "Unreachable":
        return tr("{these} cannot be reached", these=these), Look.OFFLINE
    return tr("{these} cannot sync", these=these), Look.ERROR


def _said(fault: Fault) -> str:
    if services.needs_sign_in(fault):
        return tr("{trouble} Click to sign in.", trouble=shown(fault.message))
    return shown(str(words.without_commands(fault)))


def _about(name: str, text: str) -> str:
    return tr("{name}: {state}", name=name, state=text) if name else text

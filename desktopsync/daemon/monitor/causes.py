"""The one place that decides what deserves an alert."""

import shlex
from collections.abc import Iterator, Set

from desktopsync.core import errors
from desktopsync.core.messages import count, msg, sentences, term, with_command
from desktopsync.core.settings import Settings
from desktopsync.core.status import (
    AccountState,
    AccountStatus,
    Alert,
    BudgetUse,
    Fault,
    ServiceStatus,
)
from desktopsync.core.tasks import State, Wait
from desktopsync.daemon.monitor.snapshot import EngineSnapshot
from desktopsync.text import sign_in, words

_Source = tuple[str, str]

_TEMPORARY = {e.__name__ for e in (errors.Transient, errors.Unreachable, errors.KeyringUnavailable)}
"""Not their subclasses: a copy that another process holds is worth an alert at once."""
_KEYRING = errors.KeyringUnavailable.__name__
_KEYRING_WAIT_S = 60
"""A desktop's keyring is often locked for a moment after the login."""
_CATCH_UP_S = 600
"""What an account is given after a start, a sleep, a pause or another cause."""
_BUDGET_MARGIN = 0.05
"""Use that hovers about the threshold is one cause."""
_BACKLOG_ITEMS = 100
_STILL_DOWNLOADING = msg("A long download goes on as fast as its budget allows.")


def lag_limit_s(settings: Settings) -> float:
    return max(settings.alerts.lag_s, 2 * settings.sync.interval_s)


class Causes:
    def __init__(self) -> None:
        self._able_since: dict[_Source, float] = {}
        self._locked_since: float | None = None

    def woke(self) -> None:
        self._able_since, self._locked_since = {}, None

    def find(
        self, snapshot: EngineSnapshot, settings: Settings, sent: Set[str], now: float
    ) -> dict[str, Alert]:
        """By a key that stays the same for as long as the cause does."""
        found: dict[str, Alert] = {}
        if (fault := snapshot.overview.config_error) and fault.kind not in _TEMPORARY:
            found[f"error/{fault.kind}"] = Alert("error", "", str(fault))
        for domain, fault in snapshot.overview.domain_faults.items():
            if fault.kind != _KEYRING:
                found[f"error/{fault.kind}/{domain}"] = Alert("error", "", str(fault))
        for name, use in snapshot.budgets(now):
            key = _budget_key(name, use)
            most = settings.alerts.budget_share - (_BUDGET_MARGIN if key in sent else 0)
            if use.used > max(0, most) * use.limit:
                found[key] = Alert("budget", name, _spent(use))
            elif key in sent and use.period != "day" and _has_backlog(snapshot, name, use):
                found[key] = Alert("budget", name, _STILL_DOWNLOADING)
        accounts = {seen.account.name: seen.account for seen in snapshot.seen}
        explained: set[_Source] = set()
        for name, account in accounts.items():
            if account.status is not AccountState.DISABLED:
                found |= _conflict(account) | _reviews(account) | _loss(account)
                found |= _login_end(account, now)
                for source in account.services:
                    if failure := _failure(name, source, settings.alerts.failures):
                        found |= failure
                        explained.add((name, source.name))
        locked_out = _locked_out(snapshot)
        if alert := self._keyring(snapshot, locked_out, f"error/{_KEYRING}" in sent, now):
            found[f"error/{_KEYRING}"] = alert
            explained |= locked_out.keys()
        for task in snapshot.tasks:
            waits = task.waiting_for is Wait.QUOTA and now < (task.resume_at or 0)
            budgets = accounts[task.account].budgets if task.account in accounts else ()
            if waits and any(_budget_key(task.account, use) in found for use in budgets):
                explained.add((task.account, task.service))
        return found | dict(self._lagging(snapshot, lag_limit_s(settings), explained, sent, now))

    def _keyring(
        self, snapshot: EngineSnapshot, locked_out: dict[_Source, Fault], sent: bool, now: float
    ) -> Alert | None:
        """There is one store of secrets, so all that wait for it are one cause."""
        faults = [*locked_out.values(), *snapshot.overview.domain_faults.values()]
        if not (fault := next((each for each in faults if each.kind == _KEYRING), None)):
            self._locked_since = None
            return None
        if self._locked_since is None:
            self._locked_since = now
        lasting = sent or now - self._locked_since >= _KEYRING_WAIT_S
        return Alert("error", "", str(fault)) if lasting else None

    def _lagging(
        self,
        snapshot: EngineSnapshot,
        limit_s: float,
        explained: Set[_Source],
        sent: Set[str],
        now: float,
    ) -> Iterator[tuple[str, Alert]]:
        """A source whose delay is `explained` by another cause gets no second alert."""
        running = {(t.account, t.service) for t in snapshot.tasks if t.state is State.RUNNING}
        before, self._able_since = self._able_since, {}
        for account, source, lag_s in snapshot.lags(now):
            which, key = (account.name, source.name), f"lag/{account.name}"
            since = self._able_since[which] = now if which in explained else before.get(which, now)
            if key in sent:  # only a checkpoint ends it, not a restart
                late = lag_s > limit_s or source.checkpoint_at is None
            else:
                late = lag_s > limit_s and now - since >= min(_CATCH_UP_S, limit_s)
            if late:
                message = msg(
                    "Nothing has been synced from {name} for {span}.",
                    name=source.name,
                    span=words.span(lag_s),
                )
                if account.error and account.error.is_a(errors.NotConnected):
                    message = sentences(
                        message, msg("The disk that holds its copy is not connected.")
                    )
                elif which in running:
                    message = sentences(
                        message,
                        msg("Its sync stands still, so the process that runs it may be frozen."),
                    )
                yield key, Alert("lag", account.name, message)


def _locked_out(snapshot: EngineSnapshot) -> dict[_Source, Fault]:
    """A source's error outlasts each new try, which its task's wait does not."""
    trying = {(t.account, t.service) for t in snapshot.tasks if t.state is not State.PAUSED}
    return {
        (seen.account.name, source.name): source.error
        for seen in snapshot.seen
        for source in seen.account.services
        if source.error and source.error.kind == _KEYRING
        if (seen.account.name, source.name) in trying
    }


def _failure(name: str, source: ServiceStatus, most: int) -> dict[str, Alert]:
    if source.error and source.error.kind not in _TEMPORARY:
        return {f"error/{source.error.kind}/{name}": Alert("error", name, str(source.error))}
    if source.error and source.failures >= most:
        message = msg(
            "Syncing {name} has failed {failures} times in a row.",
            name=source.name,
            failures=source.failures,
        )
        return {f"failures/{name}": Alert("failures", name, sentences(message, str(source.error)))}
    return {}


def _conflict(account: AccountStatus) -> dict[str, Alert]:
    if not account.conflicts_waiting:
        return {}
    message = sentences(
        msg("{conflicts} to answer.", conflicts=count(account.conflicts_waiting, "conflict")),
        with_command(msg("Run: desktopsync problems")),
    )
    return {f"conflict/{account.name}": Alert("conflict", account.name, message)}


def _reviews(account: AccountStatus) -> dict[str, Alert]:
    """Each is a cause of its own, so that a second loss is announced while the first stands."""
    advice = with_command(msg("Run: desktopsync changes {name}", name=shlex.quote(account.name)))
    return {
        f"review/{change.id}/{account.name}": Alert(
            "review", account.name, sentences(change.message, advice)
        )
        for change in account.to_review
    }


def _loss(account: AccountStatus) -> dict[str, Alert]:
    if not account.lost:
        return {}
    message = sentences(
        msg(
            "Gone or damaged, and no longer on the server: {items}.",
            items=count(account.lost, "item"),
        ),
        with_command(msg("Run: desktopsync verify {name}", name=shlex.quote(account.name))),
    )
    return {f"error/lost/{account.name}": Alert("error", account.name, message)}


def _login_end(account: AccountStatus, now: float) -> dict[str, Alert]:
    if not (ending := sign_in.login_ends_soon(account, now)):
        return {}
    return {f"login/{account.name}": Alert("login", account.name, str(ending))}


def _budget_key(account: str, use: BudgetUse) -> str:
    return f"budget/{use.service}/{use.unit}/{account if use.project is None else use.project}"


def _has_backlog(snapshot: EngineSnapshot, account: str, use: BudgetUse) -> bool:
    """A long download fills one hour or minute after another, which is all one cause."""
    users = {account} if account else _users_of(snapshot, use)
    return any(
        task.account in users and (task.total >= _BACKLOG_ITEMS or task.waiting_for is Wait.QUOTA)
        for task in snapshot.tasks
        if task.state is not State.PAUSED
    )


def _users_of(snapshot: EngineSnapshot, shared: BudgetUse) -> set[str]:
    return {
        seen.account.name
        for seen in snapshot.seen
        for use in seen.account.budgets
        if (use.project, use.service) == (shared.project, shared.service)
    }


def _spent(use: BudgetUse) -> str:
    percent = 100 * use.used // use.limit
    if use.period == "hour":
        return msg(
            "It has used {percent}% of its hourly {service} budget of calls.",
            percent=percent,
            service=use.service,
        )
    if use.period == "minute" and use.project:
        return msg(
            "The project {project} has used {percent}% of its {service} budget for a minute.",
            project=use.project,
            percent=percent,
            service=use.service,
        )
    if use.period == "minute":
        return msg(
            "It has used {percent}% of its {service} budget for a minute.",
            percent=percent,
            service=use.service,
        )
    if use.project:
        return msg(
            "The project {project} has used {percent}% of its daily {service} budget.",
            project=use.project,
            percent=percent,
            service=use.service,
        )
    return msg(
        "It has used {percent}% of its daily {service} budget of {unit}.",
        percent=percent,
        service=use.service,
        unit=term(use.unit),
    )

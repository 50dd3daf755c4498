"""The state of the whole fleet, read from what each account's last holder saved."""

import time
from collections.abc import Generator
from datetime import UTC, datetime, timedelta

from msgspec.structs import astuple, fields, replace

from desktopsync.core import messages
from desktopsync.core.errors import Unreachable
from desktopsync.core.status import (
    AccountStatus,
    Conflict,
    Overview,
    Problem,
    Stats,
    TaskStatus,
    Update,
    conflict_order,
    queue_order,
)
from desktopsync.engine.issues import Issues
from desktopsync.engine.reports import Reports
from desktopsync.engine.state import EngineState
from desktopsync.engine.status import account_status, overview
from desktopsync.fleet.account_job import HISTORY_SIZE, SavedIssues, SavedStatus
from desktopsync.fleet.member import FleetMember

_POLL_S = 0.25
_OVERLAP = timedelta(seconds=5)  # a row is seen a little later than it is stamped
_EVER = datetime.fromtimestamp(0, UTC)


class FleetReports(Reports):
    def __init__(self, member: FleetMember, state: EngineState, issues: Issues) -> None:
        """`state` describes the accounts that have not had a job."""
        super().__init__(state, issues)
        self._member = member
        self._summary = _Summary(member, state)

    def overview(self) -> Overview:
        return self._summary.overview(self._views())

    def accounts(self) -> list[AccountStatus]:
        views = self._views()
        return [self._summary.status(id, views) for id in self._member.entries()]

    def queue(self) -> list[TaskStatus]:
        return sorted((t for view in self._views().values() for t in view.tasks), key=queue_order)

    def history(self) -> list[TaskStatus]:
        rows = self._member.database.run("SELECT history FROM desktopsync_accounts")
        tasks = [t for (row,) in rows for t in messages.decode(row, list[TaskStatus])]
        return _newest_first(tasks)[: self._member.settings().sync.history_size]

    def problems(self) -> list[Problem]:
        return [problem for saved in self._saved_issues() for problem in saved.problems]

    def conflicts(self) -> list[Conflict]:
        every = [conflict for saved in self._saved_issues() for conflict in saved.conflicts]
        return sorted(every, key=conflict_order)

    def follow(self, timeout_s: float = 30) -> Generator[Update | None, None, None]:
        """It ends when the database has been away for `timeout_s`."""
        reader = _Reader(self._member, self._summary)
        read_at = time.monotonic()
        while True:
            try:
                update = reader.next()
                read_at = time.monotonic()
            except Unreachable:
                if time.monotonic() - read_at > timeout_s:
                    return
                update = None
            yield update
            time.sleep(_POLL_S)

    def _views(self) -> dict[str, SavedStatus]:
        query = "SELECT id, view FROM desktopsync_accounts WHERE view IS NOT NULL"
        entries = self._member.entries()
        rows = self._member.database.run(query)
        return {id: messages.decode(view, SavedStatus) for id, view in rows if id in entries}

    def _saved_issues(self) -> list[SavedIssues]:
        query = "SELECT id, troubles FROM desktopsync_accounts WHERE view IS NOT NULL ORDER BY id"
        entries = self._member.entries()
        rows = self._member.database.run(query)
        return [messages.decode(row, SavedIssues) for id, row in rows if id in entries]


class _Summary:
    """Joins the saved views with what this process knows from its settings."""

    def __init__(self, member: FleetMember, state: EngineState) -> None:
        self._member = member
        self._state = state

    def status(self, id: str, views: dict[str, SavedStatus]) -> AccountStatus:
        name = self._member.entries()[id].name
        if id in views:
            return replace(views[id].account, name=name)
        with self._state.lock:
            return account_status(self._state, self._state.account(name))

    def overview(self, views: dict[str, SavedStatus]) -> Overview:
        [(workers,)] = self._member.database.run(
            "SELECT count(*) FROM desktopsync_workers WHERE seen_at > now() - interval '30 s'"
        )
        sums = map(sum, zip(*(astuple(view.stats) for view in views.values()), strict=True))
        stats = Stats(**{field.name: n for field, n in zip(fields(Stats), sums, strict=False)})
        with self._state.lock:
            local = overview(self._state)
        stats = replace(stats, accounts=local.stats.accounts)
        return replace(local, scheduling=True, workers=workers, stats=stats)


class _Reader:
    """One subscriber's place."""

    def __init__(self, member: FleetMember, summary: _Summary) -> None:
        self._member = member
        self._summary = summary
        self._views: dict[str, SavedStatus] = {}
        self._saved_at: dict[str, datetime] = {}
        self._ended: dict[str, set[int]] = {}
        self._names: dict[str, str] = {}
        self._since = _EVER
        self._last: Overview | None = None

    def next(self) -> Update | None:
        run = self._member.database.run
        entries = self._member.entries()
        query = "SELECT id, saved_at FROM desktopsync_accounts WHERE saved_at > %s"
        stamps = run(query, [self._since - _OVERLAP])
        newer = [id for id, at in stamps if id in entries and self._saved_at.get(id) != at]
        query = "SELECT id, saved_at, view, history FROM desktopsync_accounts WHERE id = ANY(%s)"
        rows = run(query, [newer]) if newer else []
        views = {id: view for id, view in self._views.items() if id in entries}
        views |= {id: messages.decode(view, SavedStatus) for id, _, view, _ in rows}
        current = self._summary.overview(views)  # the last step that can fail
        ended: list[TaskStatus] = []
        for id, saved_at, _, history in rows:
            self._saved_at[id] = saved_at
            tasks = messages.decode(history, list[TaskStatus])
            ended += [task for task in tasks if task.id not in self._ended.get(id, ())]
            self._ended[id] = {task.id for task in tasks}
        names = {id: entry.name for id, entry in entries.items()}
        changed = {*newer, *(id for id, name in names.items() if self._names.get(id) != name)}
        first = self._last is None
        most = self._member.settings().sync.history_size
        update = Update(
            overview=current,
            accounts=[self._summary.status(id, views) for id in names if id in changed],
            dropped_accounts=list({*self._names.values()} - {*names.values()}),
            tasks=[task for id, *_ in rows for task in views[id].tasks]
            + ([] if first else _newest_first(ended)[::-1]),
            history=_newest_first(ended)[:most] if first else None,
            history_size=max(most, HISTORY_SIZE * len(rows)),
        )
        news = changed or update.dropped_accounts or current != self._last
        self._views = views
        self._names = names
        self._last = current
        self._since = max([self._since, *(at for _, at in stamps)])
        return update if news else None


def _newest_first(tasks: list[TaskStatus]) -> list[TaskStatus]:
    return sorted(tasks, key=lambda task: -(task.finished_at or 0))

"""The state of the whole fleet, read from what each account's last holder saved."""

import time
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

import msgspec
from msgspec.structs import astuple, fields, replace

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
from desktopsync.engine.board import Board
from desktopsync.engine.reports import Reports
from desktopsync.fleet.member import Member
from desktopsync.fleet.turn import HISTORY_SIZE, Troubles, View

_POLL_S = 0.25
_OVERLAP = timedelta(seconds=5)  # a row is seen a little later than it is stamped
_EVER = datetime.fromtimestamp(0, UTC)


class FleetReports(Reports):
    def __init__(self, member: Member, board: Board) -> None:
        """`board` describes the accounts that have not had a turn."""
        super().__init__(board)
        self._member = member

    def overview(self) -> Overview:
        return self._overview(self._views())

    def accounts(self) -> list[AccountStatus]:
        views = self._views()
        return [self._status(id, views) for id in self._member.entries()]

    def queue(self) -> list[TaskStatus]:
        return sorted((t for view in self._views().values() for t in view.tasks), key=queue_order)

    def history(self) -> list[TaskStatus]:
        rows = self._member.database.run("SELECT history FROM desktopsync_accounts")
        tasks = [t for (row,) in rows for t in msgspec.json.decode(row, type=list[TaskStatus])]
        return _newest_first(tasks)[: self._member.settings().sync.history_size]

    def problems(self) -> list[Problem]:
        return [problem for troubles in self._troubles() for problem in troubles.problems]

    def conflicts(self) -> list[Conflict]:
        every = [conflict for troubles in self._troubles() for conflict in troubles.conflicts]
        return sorted(every, key=conflict_order)

    def follow(self, patience_s: float = 30) -> Iterator[Update | None]:
        """It ends when the database has been away for `patience_s`."""
        reader, read_at = _Reader(self), time.monotonic()
        while True:
            try:
                update, read_at = reader.next(), time.monotonic()
            except Unreachable:
                if time.monotonic() - read_at > patience_s:
                    return
                update = None
            yield update
            time.sleep(_POLL_S)

    def _views(self) -> dict[str, View]:
        query = "SELECT id, view FROM desktopsync_accounts WHERE view IS NOT NULL"
        entries, rows = self._member.entries(), self._member.database.run(query)
        return {id: msgspec.json.decode(view, type=View) for id, view in rows if id in entries}

    def _troubles(self) -> list[Troubles]:
        query = "SELECT id, troubles FROM desktopsync_accounts WHERE view IS NOT NULL ORDER BY id"
        entries, rows = self._member.entries(), self._member.database.run(query)
        return [msgspec.json.decode(row, type=Troubles) for id, row in rows if id in entries]

    def _status(self, id: str, views: dict[str, View]) -> AccountStatus:
        name = self._member.entries()[id].name
        if id in views:
            return replace(views[id].account, name=name)
        with self._board.lock:
            return self._board.status(self._board.account(name))

    def _overview(self, views: dict[str, View]) -> Overview:
        [(workers,)] = self._member.database.run(
            "SELECT count(*) FROM desktopsync_workers WHERE seen_at > now() - interval '30 s'"
        )
        sums = map(sum, zip(*(astuple(view.stats) for view in views.values()), strict=True))
        stats = Stats(**{field.name: n for field, n in zip(fields(Stats), sums, strict=False)})
        with self._board.lock:
            local = self._board.overview()
        stats = replace(stats, accounts=local.stats.accounts)
        return replace(local, scheduling=True, workers=workers, stats=stats)


class _Reader:
    """One follower's place."""

    def __init__(self, reports: FleetReports) -> None:
        self._reports, self._member = reports, reports._member
        self._views: dict[str, View] = {}
        self._saved_at: dict[str, datetime] = {}
        self._ended: dict[str, set[int]] = {}
        self._names: dict[str, str] = {}
        self._since = _EVER
        self._last: Overview | None = None

    def next(self) -> Update | None:
        run, entries = self._member.database.run, self._member.entries()
        query = "SELECT id, saved_at FROM desktopsync_accounts WHERE saved_at > %s"
        stamps = run(query, [self._since - _OVERLAP])
        newer = [id for id, at in stamps if id in entries and self._saved_at.get(id) != at]
        query = "SELECT id, saved_at, view, history FROM desktopsync_accounts WHERE id = ANY(%s)"
        rows = run(query, [newer]) if newer else []
        views = {id: view for id, view in self._views.items() if id in entries}
        views |= {id: msgspec.json.decode(view, type=View) for id, _, view, _ in rows}
        overview = self._reports._overview(views)  # the last step that can fail
        ended: list[TaskStatus] = []
        for id, self._saved_at[id], _, history in rows:
            tasks = msgspec.json.decode(history, type=list[TaskStatus])
            ended += [task for task in tasks if task.id not in self._ended.get(id, ())]
            self._ended[id] = {task.id for task in tasks}
        names = {id: entry.name for id, entry in entries.items()}
        changed = {*newer, *(id for id, name in names.items() if self._names.get(id) != name)}
        first, most = self._last is None, self._member.settings().sync.history_size
        update = Update(
            overview=overview,
            accounts=[self._reports._status(id, views) for id in names if id in changed],
            dropped_accounts=list({*self._names.values()} - {*names.values()}),
            tasks=[task for id, *_ in rows for task in views[id].tasks]
            + ([] if first else _newest_first(ended)[::-1]),
            history=_newest_first(ended)[:most] if first else None,
            history_size=max(most, HISTORY_SIZE * len(rows)),
        )
        news = changed or update.dropped_accounts or overview != self._last
        self._views, self._names, self._last = views, names, overview
        self._since = max([self._since, *(at for _, at in stamps)])
        return update if news else None


def _newest_first(tasks: list[TaskStatus]) -> list[TaskStatus]:
    return sorted(tasks, key=lambda task: -(task.finished_at or 0))

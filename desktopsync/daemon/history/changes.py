"""Lists changes and their items, and dismisses them."""

from desktopsync.core.errors import BadInput
from desktopsync.core.history import ChangedItem, LoggedChange
from desktopsync.core.messages import msg
from desktopsync.core.when import past_moment
from desktopsync.daemon.history.logs import FoundChange, Logs, whole_path
from desktopsync.engine.engine import Engine
from desktopsync.search.changes import MOST_FOLDERS
from desktopsync.text import history

_MOST = 1 << 60


class Changes:
    def __init__(self, engine: Engine, logs: Logs) -> None:
        self._engine = engine
        self._logs = logs
        self._clock = engine.dependencies.clock

    def changes(
        self,
        name: str | None = None,
        since: float | str | None = None,
        offset: int = 0,
        limit: int | None = None,
    ) -> list[LoggedChange]:
        _check_page(offset, limit or 0)
        start = None if since is None else past_moment(since, self._clock.now())
        end = None if limit is None else offset + limit
        found = [
            FoundChange(account, index, summary)
            for account, index in self._logs.indexes(name)
            for summary in index.newest(start, end)
        ]
        found.sort(key=lambda each: -(each.summary.at or 0))
        return [self._shown(each) for each in found[offset:end]]

    def change(self, id: str) -> LoggedChange:
        return self._shown(*self._logs.find([id]))

    def change_items(self, id: str, offset: int = 0, limit: int = 200) -> list[ChangedItem]:
        _check_page(offset, limit)
        [found] = self._logs.find([id])
        lines = found.index.lines(found.summary, offset, limit)
        return [
            ChangedItem(
                key=start,
                at=line.at,
                what=line.what,
                title=line.title,
                place=history.place(line.before),
                detail=history.outcome(line),
                size=line.before.size if line.before else 0,
                path=whole_path(found.account, line.before.path if line.before else ""),
                file=file,
            )
            for (start, line), file in zip(lines, found.old_files(lines), strict=True)
        ]

    def dismiss_change(self, id: str) -> None:
        for account in self._engine.reports.accounts():  # even if the log has lost its lines
            for change in account.to_review:
                if change.id == id.strip().lower():
                    return self._engine.dismiss_change(account.name, change.service, change.id)
        [found] = self._logs.find([id])
        if not found.summary.dismissed:
            self._engine.dismiss_change(found.account.name, found.service, found.summary.id)
        return None

    def _shown(self, found: FoundChange) -> LoggedChange:
        summary = found.summary
        keeps = not (summary.purged or (summary.undone and summary.kind == "deleted"))
        change = LoggedChange(
            id=summary.id,
            at=summary.at or 0,
            account=found.account.name,
            service=found.service,
            kind=summary.kind,
            count=summary.count,
            needs_review=summary.needs_review,
            sent=summary.sent,
            dismissed=summary.dismissed,
            undone=summary.undone,
            purged=summary.purged,
            only_copies=summary.kept * keeps,
            size=summary.kept_bytes * keeps,
        )
        containers = history.Containers(summary.containers, summary.what, summary.title)
        folders = summary.routine_folders
        return history.worded(
            change,
            self._clock.now(),
            containers,
            has_items=summary.items > 0,
            folders=folders if all(folders) and len(folders) <= MOST_FOLDERS else (),
        )


def _check_page(offset: int, limit: int) -> None:
    if not (0 <= offset < _MOST and 0 <= limit < _MOST):
        raise BadInput(
            msg("There is no page of {limit} from {offset}.", limit=limit, offset=offset),
            remedy=msg("Count from 0."),
        )

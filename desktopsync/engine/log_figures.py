"""What an account's status says of a source's log. Each line of the log is read once."""

from collections import Counter
from typing import cast

from msgspec import Struct
from msgspec.structs import replace

from desktopsync.core.change_log import CHANGE_KINDS, SETTLING, ChangeKind, Review
from desktopsync.mirror.change_log import ChangeLog

_DAY_S = 86_400
_RECENT_DAYS = 30


class LogFigures(Struct, frozen=True):
    read_until: int = 0
    began_at: float | None = None
    deleted: dict[int, int] = {}
    """How many items, by the number of a recent day."""

    def recently_deleted(self, now: float) -> int:
        return sum(_recent(self.deleted, now).values())


def caught_up(figures: LogFigures, log: ChangeLog, now: float) -> tuple[LogFigures, set[str]]:
    """With the changes that the new lines settle. An unchanged log is not opened."""
    size = log.size()
    if size == figures.read_until:
        return figures, set()
    began_at = log.began_at()
    if size < figures.read_until or began_at != figures.began_at:  # it is another log
        figures = LogFigures()
    deleted, end = Counter(figures.deleted), figures.read_until
    settled = set()
    for _, end, line in log.forwards(figures.read_until):  # noqa: B007
        if line.kind in SETTLING:
            settled.add(line.change)
        elif line.kind == "deleted" and line.what == "item" and not line.routine:
            deleted[int(line.at // _DAY_S)] += 1
    return LogFigures(end, began_at, _recent(deleted, now)), settled


def needing_review(log: ChangeLog) -> list[Review]:
    """Newest first, from the log alone."""
    ids = set()
    for _, _, line in log.forwards():
        if line.kind == "review":
            ids.add(line.change)
        elif line.kind in SETTLING:
            ids.discard(line.change)
    found: dict[str, Review] = {}
    for _, _, line in log.forwards() if ids else ():
        if line.change in ids and line.kind in CHANGE_KINDS:
            first = Review(line.change, cast(ChangeKind, line.kind), line.at, 0)
            review = found.get(line.change, first)
            found[line.change] = replace(review, count=review.count + (line.what == "item"))
    return [*reversed(found.values())]


def _recent(by_day: dict[int, int], now: float) -> dict[int, int]:
    return {day: n for day, n in by_day.items() if day >= now // _DAY_S - _RECENT_DAYS}

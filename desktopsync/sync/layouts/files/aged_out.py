"""Tells events that a server has stopped showing, for their age, from those that were deleted.

A limit of age hides the oldest first. So it explains no absence while an event is still listed
that ended earlier. Where no limit is known, it also explains none that the server has reported
as a deletion, and that of an event far older than the limit only if no such event is left.
"""

import math

from desktopsync.formats.ical.ending import ends_at
from desktopsync.state.rows import Item
from desktopsync.sync.changes.hidden import last_pass_at
from desktopsync.sync.layouts.files.contents import content_at
from desktopsync.sync.layouts.workspace import Workspace

_DAY_S = 86_400
_SLACK_S = _DAY_S  # for time zones
_LATE_DAYS = 45  # the limit may move once a month, and only the weekly listing shows it


def aged_out(workspace: Workspace, items: list[Item]) -> dict[Item, bool]:
    """Of those that have left the listing, each with whether that is routine."""
    found: dict[Item, bool] = {}
    for key in {item.collection for item in items}:
        if (collection := workspace.collections.get(key)) and (window := collection.window):
            own = [item for item in items if item.collection == key]
            found |= _of_calendar(workspace, key, own, window.days, collection.keeps_absent)
    return found


def _of_calendar(
    workspace: Workspace, key: int, items: list[Item], days: int, has_limit: bool
) -> dict[Item, bool]:
    """It is not routine if they span more time than a limit can have moved, or are most of the
    calendar: then it may have been wiped."""
    now = workspace.context.clock.now()
    youngest = now - days * _DAY_S
    moved_s = now - last_pass_at(workspace.store.facts, now) + _LATE_DAYS * _DAY_S
    oldest = -math.inf if has_limit else youngest - moved_s
    unlisted = None if has_limit else workspace.store.remote.left_unreported(key)
    ends = {
        item: end
        for item in items
        if (unlisted is None or item.id in unlisted)
        and (end := ends_at(content_at(workspace.root, item.path)))
        and end <= youngest
    }
    if not ends:
        return {}
    listed, first = workspace.store.local.listed_paths(key), min(ends.values())
    if not listed and (len(ends) < len(items) or first < oldest):
        return {}  # it was emptied, of young and old
    earliest = _earliest_listed(workspace, listed, first)
    if earliest < youngest - _LATE_DAYS * _DAY_S:  # so no limit has just been brought in
        ends = {item: end for item, end in ends.items() if end >= oldest}
    kept = {item: end for item, end in ends.items() if end <= earliest + _SLACK_S}
    first, last = min(kept.values(), default=0), max(kept.values(), default=0)
    is_routine = first >= oldest and last - first <= moved_s and len(kept) <= len(listed)
    return dict.fromkeys(kept, is_routine)


def _earliest_listed(workspace: Workspace, listed: list[str], enough: float) -> float:
    """Names begin with the date, so an event that settles it for all usually comes first."""
    earliest = math.inf
    for path in listed:
        workspace.context.check_halt()
        earliest = min(earliest, ends_at(content_at(workspace.root, path)) or math.inf)
        if earliest + _SLACK_S < enough:
            break
    return earliest

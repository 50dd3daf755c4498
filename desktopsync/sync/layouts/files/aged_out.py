"""Tells events that a server has stopped showing, for their age, from those that were deleted.

A limit of age hides the oldest first. So it explains no absence while an event is still listed
that ended earlier. Where no limit is known, it also explains none that the server has reported
as a deletion, and none of an event that was shown when it was far older than the limit.
"""

import math

from desktopsync.core.model import Collection
from desktopsync.formats.ical.ending import ends_at
from desktopsync.state.rows import Item
from desktopsync.sync.changes.hidden import last_pass_at
from desktopsync.sync.layouts.files.contents import content_at
from desktopsync.sync.layouts.workspace import Workspace

_DAY_S = 86_400
_SLACK_S = _DAY_S  # for time zones
_LATE_DAYS = 45  # the limit may move once a month, and only the weekly listing shows it


def aged_out(workspace: Workspace, items: list[Item]) -> dict[Item, bool]:
    """Of those that have left the listing, each with whether that is routine.

    It is not if they span more time than a limit can have moved, as when the past was wiped.
    """
    now = workspace.context.clock.now()
    moved_s = now - last_pass_at(workspace.store.facts, now) + _LATE_DAYS * _DAY_S
    found: dict[Item, bool] = {}
    for key in {item.collection for item in items}:
        if collection := workspace.collections.get(key):
            own = [item for item in items if item.collection == key]
            ends = _old_enough(workspace, key, collection, own)
            earliest = _earliest_listed(workspace, key, min(ends.values())) if ends else 0
            if len(ends) < len(own) and not workspace.store.local.listed_paths(key):
                continue  # it was emptied, of young and old
            ends = {item: end for item, end in ends.items() if end <= earliest + _SLACK_S}
            span_s = max(ends.values(), default=0) - min(ends.values(), default=0)
            found |= dict.fromkeys(ends, span_s <= moved_s)
    return found


def _old_enough(
    workspace: Workspace, key: int, collection: Collection, items: list[Item]
) -> dict[Item, float]:
    if not (window := collection.window):
        return {}
    now = workspace.context.clock.now()
    youngest, oldest = now - window.days * _DAY_S, -math.inf
    if not collection.keeps_absent:
        unlisted = workspace.store.remote.left_unreported(key)
        items = [item for item in items if item.id in unlisted]
        oldest = last_pass_at(workspace.store.facts, now) - (window.days + _LATE_DAYS) * _DAY_S
    ends = {item: ends_at(content_at(workspace.root, item.path)) for item in items}
    return {item: end for item, end in ends.items() if end and oldest <= end <= youngest}


def _earliest_listed(workspace: Workspace, key: int, enough: float) -> float:
    """Names begin with the date, so an event that settles it for all usually comes first."""
    earliest = math.inf
    for path in workspace.store.local.listed_paths(key):
        workspace.context.check_halt()
        earliest = min(earliest, ends_at(content_at(workspace.root, path)) or math.inf)
        if earliest + _SLACK_S < enough:
            break
    return earliest

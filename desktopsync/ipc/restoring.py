"""What a restore's preview says about the permissions that it needs."""

from collections.abc import Iterable

from desktopsync.core import registry
from desktopsync.core.status import MADE, WRITES, TaskStatus


def to_write(preview: Iterable[TaskStatus]) -> list[str]:
    """The services that it would change, and any further permission that those need."""
    names = []
    for task in preview:
        counts = task.report.counts if task.report else {}
        if any(map(counts.get, WRITES)):
            names.append(task.service)
        if counts.get(MADE) and (making := registry.service(task.service).making_permission):
            names.append(making)
    return names

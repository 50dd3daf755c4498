"""What a restore's preview says about the permissions that it needs."""

from collections.abc import Iterable

from desktopsync.core.status import WRITES, TaskStatus


def to_write(preview: Iterable[TaskStatus]) -> list[str]:
    """The services that it would change."""
    return [t.service for t in preview if t.report and any(map(t.report.counts.get, WRITES))]

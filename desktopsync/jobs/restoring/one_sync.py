"""One act on the service can be two lines of the log, which one sync writes."""

from collections.abc import Iterator

from desktopsync.core.change_log import Line
from desktopsync.jobs.restoring.restorer import RestoreContext

_LONGEST_S = 600


def line_pairs(restore: RestoreContext) -> Iterator[tuple[str, Line, Line]]:
    """An item's id, with two lines that follow closely. Only of the account's own copy."""
    log = restore.origin.own and restore.origin.log(restore.copy.workspace.service)
    recent: dict[str, Line] = {}
    last_at = 0.0
    for _, _, line in log.forwards() if log else ():
        if line.what == "item" and (filed := line.before or line.after):
            if line.at - last_at > _LONGEST_S:
                recent.clear()
            if (earlier := recent.get(filed.id)) and line.at - earlier.at <= _LONGEST_S:
                yield filed.id, earlier, line
            recent[filed.id], last_at = line, line.at

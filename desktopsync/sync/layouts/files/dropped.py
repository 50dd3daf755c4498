"""What the service could not hold of the files that were sent."""

import time

from desktopsync.core.messages import unpack
from desktopsync.state.rows import ProblemRow
from desktopsync.sync.layouts.workspace import Workspace

DROPPED = "dropped meaning"
_Dropped = dict[str, tuple[float, str]]
_LISTED_S = 86_400


def dropped_meaning(workspace: Workspace) -> list[ProblemRow]:
    """Of the files that were sent in the last day."""
    return [
        ProblemRow("", path, unpack(said), 0, True)
        for path, (_, said) in recently_dropped(workspace)
    ]


def recently_dropped(workspace: Workspace) -> list[tuple[str, tuple[float, str]]]:
    rows: _Dropped = workspace.store.facts.get(DROPPED, _Dropped) or {}
    return [row for row in rows.items() if row[1][0] > time.time() - _LISTED_S]

"""Answers questions about the copy's past."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from desktopsync.daemon.history.changes import Changes
from desktopsync.daemon.history.erasing import Erasing
from desktopsync.daemon.history.logs import Logs
from desktopsync.daemon.history.versions import Versions
from desktopsync.engine.engine import Engine


def methods(engine: Engine, directory: Path) -> list[Callable[..., Any]]:
    logs = Logs(engine, directory)
    changes = Changes(engine, logs)
    erasing = Erasing(engine, logs)
    return [
        *(changes.changes, changes.change, changes.change_items, changes.dismiss_change),
        *(erasing.purge, erasing.only_copies, Versions(logs).versions),
    ]

"""Dragging items out of the window, as files."""

import os
import shutil
import tempfile
from collections.abc import Callable, Sequence
from itertools import count
from pathlib import Path
from typing import Any

from PySide6.QtCore import QMetaType, QMimeData, QUrl

from desktopsync.core.errors import SyncError
from desktopsync.core.hits import Hit
from desktopsync.core.status import Fault
from desktopsync.export.names import dated_name, numbered, own_name
from desktopsync.gui.dialogs.opening import scratch
from desktopsync.gui.dropping import OWN_DRAG
from desktopsync.mirror.disk import disk_error
from desktopsync.mirror.locating import locate
from desktopsync.mirror.names import folded

MOST_DRAGGED, MOST_DRAGGED_BYTES = 500, 300_000_000
_FILES = "text/uri-list"


class DraggedFiles(QMimeData):
    """Copies, which a file manager may move. They are made when the other program asks for them."""

    def __init__(self, hits: Sequence[Hit], failed: Callable[[Fault], object]) -> None:
        super().__init__()
        self._hits, self._failed = list(hits), failed
        self._urls: list[QUrl] | None = None

    def formats(self) -> list[str]:
        return [_FILES, OWN_DRAG]

    def retrieveData(self, mimetype: str, preferredType: QMetaType | QMetaType.Type) -> Any:
        if mimetype != _FILES:
            return None
        if self._urls is None:
            try:
                self._urls = [QUrl.fromLocalFile(path) for path in _copies(self._hits)]
            except (OSError, SyncError) as error:
                self._urls = []  # a drop that lacks some would pass for a whole one
                if isinstance(error, OSError):
                    error = disk_error(error, error.filename or tempfile.gettempdir())
                self._failed(Fault("", error.message, error.remedy))
        return self._urls


def _copies(hits: list[Hit]) -> list[Path]:
    folder, taken, made = Path(tempfile.mkdtemp(dir=scratch().name)), set[str](), []
    for hit in hits:
        is_mail = hit.kind == "mail"
        name = dated_name(hit.title, hit.date, ".eml") if is_mail else own_name(hit.path)
        name = next(free for n in count(1) if folded(free := numbered(name, n)) not in taken)
        taken.add(folded(name))
        origin = locate(Path(hit.path))
        made.append(shutil.copyfile(origin, folder / name))
        os.utime(made[-1], (origin.stat().st_mtime,) * 2)
    return made

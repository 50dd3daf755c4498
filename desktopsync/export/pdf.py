"""Items as PDF. Qt lays them out, in a worker process that needs no display."""

import os
from collections.abc import Callable
from importlib import import_module
from types import ModuleType

from desktopsync.core.errors import ItemRejected, SyncError
from desktopsync.core.messages import msg, sentences
from desktopsync.core.shown import Shown
from desktopsync.export.items import Item
from desktopsync.export.names import dated_name
from desktopsync.export.target import NewFile, NewFolder
from desktopsync.export.writer import Writer
from desktopsync.workers import WorkerLost, Workers

_IDLE_S = 3600


class Pdf(Writer):
    """A file for each item, or one file in which each starts a page."""

    kinds = "mail", "event", "contact", "page"

    def __init__(self, target: NewFile | NewFolder, show: Callable[[str], Shown]) -> None:
        self._target, self._show = target, show
        self._alone = Workers(1, idle_s=_IDLE_S, background=False)
        self._together = Workers(1, idle_s=_IDLE_S, background=False)
        self._loaded = False
        self._count = 0

    def add(self, item: Item) -> None:
        self._load()
        try:
            shown = self._show(item.path)
        except SyncError as error:
            os.stat(item.path)  # if it was renamed, it is followed
            raise ItemRejected(error.message) from error
        if shown.notes and not (shown.title or shown.sections or shown.text):
            raise ItemRejected(sentences(*shown.notes))
        try:
            # Also for one file, all of whose pages would be lost with the worker that holds it.
            content = self._alone.call(_whole, shown)
        except WorkerLost as lost:
            raise ItemRejected(lost.message) from lost
        if isinstance(self._target, NewFolder):
            date = item.arrived_at if shown.kind == "mail" else shown.date or item.modified_at
            self._target.add((), dated_name(shown.title, date, ".pdf"), [content], date)
        else:
            self._target.write(self._together.call(_append, shown, self._count))
            self._count += 1

    def finish(self) -> None:
        if isinstance(self._target, NewFile):
            self._target.write(self._together.call(_append, None, self._count))

    def close(self) -> None:
        self._alone.close()
        self._together.close()

    def _load(self) -> None:
        if not self._loaded:
            try:
                self._alone.call(_start)
            except WorkerLost as lost:  # Qt aborts if it cannot load its platform
                raise _no_qt(msg("it stopped as it started")) from lost
            self._loaded = True


def _qt() -> ModuleType:
    """By name, as only a worker may load it."""
    return import_module("desktopsync.gui.pdf")


def _start() -> None:
    try:
        _qt().whole(Shown())
    except ImportError as error:
        raise _no_qt(str(error)) from error


def _whole(shown: Shown) -> bytes:
    return bytes(_qt().whole(shown))


def _append(shown: Shown | None, count: int) -> bytes:
    return bytes(_qt().append(shown, count))


def _no_qt(cause: str) -> SyncError:
    return SyncError(
        msg("A PDF needs the Qt library, which cannot be loaded here: {cause}.", cause=cause),
        remedy=msg("Install what is missing, or choose another format."),
    )

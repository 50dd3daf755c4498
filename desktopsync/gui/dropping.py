"""Files and folders that are dropped on a widget."""

from collections.abc import Callable

from PySide6.QtCore import QEvent, QObject, Qt, QTimer
from PySide6.QtGui import QDropEvent
from PySide6.QtWidgets import QWidget

OWN_DRAG = "application/x-desktopsync-items"
"""A format that marks what is dragged out of the Library, which is in a copy already."""


class Drops(QObject):
    def __init__(self, widget: QWidget, take: Callable[[list[str]], object]) -> None:
        super().__init__(widget)
        self._take = take
        widget.setAcceptDrops(True)
        widget.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if not isinstance(event, QDropEvent):  # which entering and moving are too
            return False
        data = event.mimeData()
        urls = [] if data.hasFormat(OWN_DRAG) else data.urls()
        paths = [url.toLocalFile() for url in urls if url.isLocalFile()]
        # After a move, the file manager would delete the original.
        event.setDropAction(Qt.DropAction.CopyAction)
        event.setAccepted(bool(paths) and event.dropAction() is Qt.DropAction.CopyAction)
        if event.isAccepted() and event.type() is QEvent.Type.Drop:
            QTimer.singleShot(0, self, lambda: self._take(paths))
        return True

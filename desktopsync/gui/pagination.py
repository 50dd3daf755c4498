"""Puts items on pages, for a printer or a PDF."""

from typing import Any

from PySide6.QtCore import QMarginsF, QRectF, QSizeF, Qt
from PySide6.QtGui import (
    QAbstractTextDocumentLayout,
    QPagedPaintDevice,
    QPageLayout,
    QPainter,
    QPalette,
)

from desktopsync.core.errors import SyncError
from desktopsync.core.messages import msg
from desktopsync.core.shown import Shown
from desktopsync.gui.reader.paper import paper_document

_MARGIN_MM = 18
_DPI = 96
_MOST_SHRUNK = 3


class Pages:
    """Each item starts a page. QTextDocument's own printing takes only one, and cuts wide ones."""

    def __init__(self, device: QPagedPaintDevice) -> None:
        device.setPageMargins(QMarginsF(*[_MARGIN_MM] * 4), QPageLayout.Unit.Millimeter)
        self._device, self._painter = device, QPainter()

    def add(self, shown: Shown) -> None:
        device, painter = self._device, self._painter
        paper = QSizeF(device.width(), device.height()) * (_DPI / device.logicalDpiX())
        document = paper_document(shown, int(paper.width()))
        document.setPageSize(paper)
        if (wider := document.size().width() / paper.width()) > 1:
            document.setPageSize(paper := paper * min(wider, _MOST_SHRUNK))
        context: Any = QAbstractTextDocumentLayout.PaintContext()
        context.palette.setColor(QPalette.ColorRole.Text, Qt.GlobalColor.black)
        for number in range(document.pageCount()):
            if not (device.newPage() if painter.isActive() else painter.begin(device)):
                raise SyncError(
                    msg("The printer did not take the page."), remedy=msg("Choose another printer.")
                )
            context.clip = QRectF(0, number * paper.height(), paper.width(), paper.height())
            painter.save()
            painter.scale(scale := device.width() / paper.width(), scale)
            painter.translate(0, -context.clip.top())
            painter.setClipRect(context.clip)
            document.documentLayout().draw(painter, context)
            painter.restore()

    def end(self) -> None:
        if self._painter.isActive():
            self._painter.end()

"""Printing items."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QWidget

from desktopsync.core.errors import SyncError
from desktopsync.core.shown import Shown
from desktopsync.core.status import Fault
from desktopsync.gui.bridge import Bridge
from desktopsync.text.language import tr

if TYPE_CHECKING:
    from PySide6.QtPrintSupport import QPrinter

MOST_PRINTED = 200


def print_items(window: QWidget, bridge: Bridge, paths: Sequence[str]) -> None:
    """Asks for the printer first."""
    from PySide6.QtPrintSupport import QAbstractPrintDialog, QPrintDialog, QPrinter

    if len(paths) > MOST_PRINTED:
        cause = tr("At most {most} items can be printed at once.", most=MOST_PRINTED)
        bridge.refused.emit(Fault("BadInput", cause, tr("Select fewer, or export them as PDF.")))
        return
    printer = QPrinter(QPrinter.PrinterMode.HighResolution)
    printer.setDocName("DesktopSync")
    dialog = QPrintDialog(printer, window)
    dialog.setOption(QAbstractPrintDialog.PrintDialogOption.PrintPageRange, False)
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.finished.connect(lambda chosen: _print(printer, bridge, paths) if chosen else None)
    QDialog.open(dialog)


def _print(printer: "QPrinter", bridge: Bridge, paths: Sequence[str]) -> None:
    """All are read before any is printed, so that one that has gone wastes no paper."""
    from desktopsync.gui.pagination import Pages

    def paint(items: list[Shown]) -> None:
        pages = Pages(printer)
        try:
            for shown in items:
                pages.add(shown)
        except SyncError:
            printer.abort()
            raise
        finally:
            pages.end()

    bridge.ask(lambda client: paint([client.show(path) for path in paths]))

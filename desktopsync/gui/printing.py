"""Printing items."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QWidget

from desktopsync.core.errors import SyncError
from desktopsync.core.shown import Shown
from desktopsync.gui.bridge import Bridge
from desktopsync.gui.dialogs import opening
from desktopsync.gui.pdf_repair import repaired
from desktopsync.ipc.client import Client

if TYPE_CHECKING:
    from PySide6.QtPrintSupport import QPrinter

MOST_PRINTED = 200


def print_items(window: QWidget, bridge: Bridge, paths: Sequence[str]) -> None:
    """Asks for the printer first."""
    from PySide6.QtPrintSupport import QAbstractPrintDialog, QPrintDialog, QPrinter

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

    copies = [account.folder for account in bridge.view.accounts.values()]

    def send(client: Client) -> None:
        items, to = [client.show(path) for path in paths], printer.outputFileName()
        if not to or printer.outputFormat() != printer.OutputFormat.PdfFormat:
            paint(items)
            return
        with TemporaryDirectory(dir=opening.scratch().name) as folder:  # Qt hides a full disk
            printer.setOutputFileName(str(draft := Path(folder, "printed.pdf")))
            paint(items)
            draft.write_bytes(repaired(draft.read_bytes()))
            opening.save_as(str(draft), to, copies)

    bridge.ask(send)

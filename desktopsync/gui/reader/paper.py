"""An item for a printer or a PDF: black on white, with nothing folded and nothing to click."""

from PySide6.QtGui import QColor, QTextDocument

from desktopsync.core.shown import Shown
from desktopsync.gui.reader import heading
from desktopsync.gui.reader.document import GuardedDocument
from desktopsync.gui.reader.prepared import prepare
from desktopsync.text import words

_INKS = {"accent_text": "#1a4fc0", "muted": "#505560", "line": "#c8ccd2", "hover": "#f2f3f5"}
_SHARPNESS = 3


def paper_document(shown: Shown, width: int = 640) -> QTextDocument:
    """It may be made on any thread. No picture is wider than `width`."""
    prepared = prepare(shown)
    attached = [("Attached", f"{f.name} ({words.size(f.size)})") for f in shown.attachments]
    top = heading.facts(shown, attached, whole=True) + "".join(
        map(heading.remark, prepared.remarks)
    )
    document = GuardedDocument(prepared.pictures, lambda name: QColor(_INKS[name]), _SHARPNESS)
    document.write(f'<body style="color: black">{top}<hr>{shown.html}</body>', width)
    return document

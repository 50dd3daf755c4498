"""The pane beside the hits. It is built from plain text, so it can load and run nothing."""

from collections.abc import Iterator

from PySide6.QtCore import QEvent
from PySide6.QtGui import QFont, QTextBlockFormat, QTextCharFormat, QTextCursor, QTextOption
from PySide6.QtWidgets import QTextEdit

from desktopsync.core.hits import HitPreview
from desktopsync.core.messages import term
from desktopsync.gui.widgets import theme
from desktopsync.search.query import parse
from desktopsync.search.snippet import Snippets
from desktopsync.text import hits
from desktopsync.text.language import shown, tr

_MOST_LETTERS = 20_000
_MOST_IN_A_FIELD = 400
_MOST_MARKS = 300


class Reader(QTextEdit):
    def __init__(self) -> None:
        super().__init__()
        self._shown = HitPreview(""), ""
        self.setAccessibleName(tr("Preview"))
        self.setObjectName("bare")
        self.setReadOnly(True)
        self.setUndoRedoEnabled(False)
        self.setWordWrapMode(QTextOption.WrapMode.WrapAtWordBoundaryOrAnywhere)

    def present(self, preview: HitPreview, query: str) -> None:
        if (preview, query) != self._shown:
            self._shown = preview, query
            self._write()

    def changeEvent(self, event: QEvent) -> None:
        if event.type() is QEvent.Type.StyleChange:
            self._write()
        super().changeEvent(event)

    def _write(self) -> None:
        preview, _ = self._shown
        self.clear()
        cursor = QTextCursor(self.document())
        cursor.beginEditBlock()
        title = _ink("text")
        title.setFontWeight(QFont.Weight.DemiBold)
        title.setFontPointSize(self.font().pointSizeF() * 1.2)
        self._insert(cursor, _cut(preview.title), title)
        attached = [(tr("Attached"), ", ".join(preview.attachments))]
        fields = [(name, value) for name, value in preview.fields + attached if value]
        for number, (name, value) in enumerate(fields):
            _paragraph(cursor, 2 if number else 8)
            cursor.insertText(f"{shown(term(name))}:  ", _ink("muted"))
            self._insert(cursor, _cut(value), _ink("text"))
        text = preview.text.strip()
        _paragraph(cursor, 14)
        # Line separators, since every new paragraph would get the margin of the first.
        visible = "\N{LINE SEPARATOR}".join(text[:_MOST_LETTERS].splitlines())
        self._insert(cursor, visible, _ink("text"))
        if len(text) > _MOST_LETTERS:
            _paragraph(cursor, 14)
            cursor.insertText(
                tr("This is only the beginning. Open it for the rest."), _ink("muted")
            )
        cursor.endEditBlock()
        self.moveCursor(QTextCursor.MoveOperation.Start)

    def _insert(self, cursor: QTextCursor, text: str, usual: QTextCharFormat) -> None:
        marked = QTextCharFormat(usual)
        marked.setBackground(theme.color("warning_line"))
        marked.setFontWeight(QFont.Weight.DemiBold)  # for those who cannot tell the colours apart
        for piece, is_marked in _Marker(self._shown[1]).pieces(text):
            cursor.insertText(piece, marked if is_marked else usual)


class _Marker(Snippets):
    """Marks a whole text by the rules that mark a snippet."""

    def __init__(self, query: str) -> None:
        terms = parsed.wanted.phrases if (parsed := parse(query)) else []
        super().__init__(phrase for clauses in terms for phrase in clauses)

    def pieces(self, text: str) -> Iterator[tuple[str, bool]]:
        return hits.pieces(text, self.marks(text)[:_MOST_MARKS])


def _cut(text: str) -> str:
    return text if len(text) <= _MOST_IN_A_FIELD else f"{text[:_MOST_IN_A_FIELD]}…"


def _ink(name: str) -> QTextCharFormat:
    ink = QTextCharFormat()
    ink.setForeground(theme.color(name))
    return ink


def _paragraph(cursor: QTextCursor, gap: int) -> None:
    shape = QTextBlockFormat()
    shape.setTopMargin(gap)
    cursor.insertBlock(shape)

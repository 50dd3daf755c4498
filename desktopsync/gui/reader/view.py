"""The text of the reading pane. It shows and folds, and leaves other clicks to the pane."""

from collections import Counter
from collections.abc import Iterator, Sequence

from PySide6.QtCore import QEvent, QPoint, QRectF, Qt, QTimer, QUrl, Signal
from PySide6.QtGui import (
    QPainter,
    QPaintEvent,
    QResizeEvent,
    QTextBlock,
    QTextCharFormat,
    QTextCursor,
)
from PySide6.QtWidgets import QTextBrowser, QTextEdit

from desktopsync.core.shown import PDF_PAGES
from desktopsync.gui.reader import heading, links
from desktopsync.gui.reader.document import GuardedDocument
from desktopsync.gui.reader.paging import Paging
from desktopsync.gui.reader.prepared import Prepared
from desktopsync.gui.widgets import theme
from desktopsync.gui.widgets.basic import ElidedLine, tip
from desktopsync.search.snippet import Snippets
from desktopsync.text.language import tr

_MOST_MARKS, _MOST_IN_A_PARAGRAPH = 200, 20
"""Qt paints a paragraph again for each of its marks."""
_MARGIN, _QUOTE_INDENT, _SCROLL_BAR = 6, 14, 14
_DESCENT = 4
_WIDEST = 760
_SETTLE_MS = 120


class Reader(QTextBrowser):
    asked = Signal(str, int)
    """One of the heading's actions, and its number."""
    followed = Signal(str, bool)
    """A link's real address, and whether its text names another."""

    def __init__(self) -> None:
        super().__init__()
        self._prepared: Prepared | None = None
        self._paging = Paging(Prepared())
        self._more: Sequence[tuple[str, str]] = ()
        self._at = self._first_page = 0
        self._all_attachments = False
        self._conversation_unfolded: bool | None = None
        self._address = ElidedLine(role="caption")
        self._address.setParent(self)
        self._address.hide()
        self._refit = QTimer(self)
        self._refit.setSingleShot(True)
        self._refit.setInterval(_SETTLE_MS)
        self._refit.timeout.connect(self._rewrite)
        self.setAccessibleName(tr("Preview"))
        self.setObjectName("bare")
        self.setOpenLinks(False)
        self.anchorClicked.connect(self._clicked)
        self.highlighted.connect(self._point_at)
        self._write()

    def present(
        self,
        prepared: Prepared | None,
        more: Sequence[tuple[str, str]] = (),
        at: int = 0,
        first_page: int = 0,
    ) -> None:
        """With `more` fields, its place in the conversation, and for a PDF its first page."""
        self._prepared, self._more, self._at, self._first_page = prepared, more, at, first_page
        self._paging, self._all_attachments = Paging(prepared or Prepared()), False
        self._write()
        if marks := self.extraSelections():
            top = self.cursorRect(marks[0].cursor).top()  # type: ignore[attr-defined]
            if top > self.viewport().height() - 2 * self.fontMetrics().height():
                self._scroll_to(top - self.viewport().height() // 3)

    def changeEvent(self, event: QEvent) -> None:
        if event.type() is QEvent.Type.StyleChange and self._prepared:
            self._refit.start()
        super().changeEvent(event)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        if self._prepared and self._prepared.pictures and self._room() != self._written_for:
            self._refit.start()

    def paintEvent(self, event: QPaintEvent) -> None:
        """Qt indents a quote, but has no line to draw beside it."""
        super().paintEvent(event)
        layout, top = self.document().documentLayout(), self.verticalScrollBar().value()
        left = _MARGIN + 2 - self.horizontalScrollBar().value()
        block, bottom = self.cursorForPosition(QPoint(0, 0)).block(), 0.0
        with QPainter(self.viewport()) as painter:
            while block.isValid():
                area = layout.blockBoundingRect(block).translated(0, -top)
                if area.top() > self.viewport().height():
                    break
                for level in range(_quote_level(block)):
                    joins = level < _quote_level(block.previous())
                    above = area.top() - bottom if joins else 0
                    x = left + level * _QUOTE_INDENT
                    line = QRectF(x, area.top() - above, 2, area.height() + above + _DESCENT)
                    painter.fillRect(line, theme.color("edge"))
                block, bottom = block.next(), area.bottom()

    def _room(self) -> int:
        return min(self.width() - 4 * _MARGIN - _SCROLL_BAR, _WIDEST)

    def _rewrite(self) -> None:
        place = self.verticalScrollBar().value()
        self._write()
        self._scroll_to(place)

    def _scroll_to(self, place: int) -> None:
        self.document().size()  # finishes the layout, and so the bar's range
        self.verticalScrollBar().setValue(place)

    def _write(self) -> None:
        prepared, old = self._prepared, self.document()
        clip = {heading.PAPERCLIP: theme.icon("paperclip", "muted").pixmap(48).toImage()}
        pictures = prepared.pictures | clip if prepared else {}
        document = GuardedDocument(pictures, theme.color, self.devicePixelRatioF(), self)
        document.setDefaultFont(self.font())
        document.setDocumentMargin(_MARGIN)
        self._written_for = self._room()
        document.write(self._html(prepared) if prepared else "", self._written_for)
        ours = isinstance(old, GuardedDocument)
        self.setExtraSelections([])
        self.setDocument(document)
        if ours:
            old.deleteLater()
        self.setExtraSelections([*self._marks(prepared.words)] if prepared else [])
        self._point_at(QUrl())

    def _html(self, prepared: Prepared) -> str:
        shown, paging = prepared.shown, self._paging
        turns = _turns("page", paging.page, 1, len(paging.pages))
        turns += _turns("pdf", self._first_page, PDF_PAGES, shown.pages)
        return "".join(
            (
                heading.facts(shown, self._more),
                heading.conversation(shown.conversation, self._at, self._shows_conversation()),
                heading.attachments(shown.attachments, self._all_attachments),
                *map(heading.remark, prepared.remarks),
                f"<hr>{turns}{paging.html}{turns}" if shown.sections else "",
            )
        )

    def _shows_conversation(self) -> bool:
        if self._conversation_unfolded is None and self._prepared:
            return len(self._prepared.shown.conversation) <= heading.FEW
        return bool(self._conversation_unfolded)

    def _marks(self, words: Sequence[str]) -> Iterator[QTextEdit.ExtraSelection]:
        look = QTextCharFormat()
        look.setBackground(theme.color("warning_line"))
        look.setForeground(theme.color("text"))
        look.setFontUnderline(True)  # for those who cannot tell the colours apart
        text = self.document().toPlainText() if words else ""
        document, in_paragraph = self.document(), Counter[int]()
        at = since = 0
        for start, end in Snippets(words).marks(text)[:_MOST_MARKS]:
            at, since = at + _qt_length(text[since:start]), start
            cursor = QTextCursor(document.findBlock(at))
            in_paragraph[cursor.position()] += 1
            if in_paragraph[cursor.position()] <= _MOST_IN_A_PARAGRAPH:
                cursor.setPosition(at)
                cursor.setPosition(at + _qt_length(text[start:end]), cursor.MoveMode.KeepAnchor)
                mark = QTextEdit.ExtraSelection()
                mark.cursor, mark.format = cursor, look  # type: ignore[attr-defined]
                yield mark

    def _clicked(self, link: QUrl) -> None:
        if link.scheme() != heading.ACTION:
            if address := links.destination(link):
                self.followed.emit(address, any(links.misleads(link, t) for t in self._texts(link)))
            return
        name, _, digits = link.path().partition("/")
        number, page = int(digits), self._paging.page
        match name:
            case "quote":
                self._paging.toggle(number)
            case "page":
                self._paging.page = number
            case "attachments":
                self._all_attachments = True
            case "conversation":
                self._conversation_unfolded = not self._shows_conversation()
            case _:
                self.asked.emit(name, number)
                return
        # Not now: Qt is still handling the click, in the document that this replaces.
        QTimer.singleShot(0, self, self._rewrite if page == self._paging.page else self._write)

    def _texts(self, link: QUrl) -> Iterator[str]:
        """What each paragraph makes a link to this address of."""
        block = self.document().begin()
        while block.isValid():
            parts = (each.fragment() for each in block)  # type: ignore[attr-defined]
            yield "".join(
                part.text() if QUrl(part.charFormat().anchorHref()) == link else " "
                for part in parts
            )
            block = block.next()

    def _point_at(self, link: QUrl) -> None:
        address = links.destination(link)
        self.viewport().setToolTip(tip(address) if address else "")
        self._address.setText(address[:500])
        self._address.setVisible(bool(address))
        if address:
            height = self._address.sizeHint().height() + 6
            self._address.setGeometry(1, self.height() - height - 1, self.width() - 2, height)
            self._address.setStyleSheet(f"background: {theme.color('hover').name()}")
            self._address.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)


def _qt_length(text: str) -> int:
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def _quote_level(block: QTextBlock) -> int:
    """Only quotes have a margin. Qt's own level is set on their first paragraphs alone."""
    return int(block.blockFormat().leftMargin()) // _QUOTE_INDENT if block.isValid() else 0


def _turns(name: str, first: int, step: int, total: int) -> str:
    if total <= step:
        return ""
    last = min(first + step, total)
    pages = str(last) if last == first + 1 else f"{first + 1}\N{EN DASH}{last}"
    parts = (
        heading.action(tr("Previous page"), name, max(first - step, 0)) if first else "",
        f'<span class="muted">{tr("Page {pages} of {total}", pages=pages, total=total)}</span>',
        heading.action(tr("Next page"), name, last) if last < total else "",
    )
    return f'<p align="center">{"    ".join(filter(None, parts))}</p>'

"""The Search page: a box, the hits as you type, and the chosen one beside them."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QCoreApplication, QEvent, QObject, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QFormLayout, QFrame, QLineEdit, QScrollArea, QStackedWidget, QWidget

from desktopsync.core.hits import Results
from desktopsync.core.status import Fault
from desktopsync.gui.bridge import Bridge
from desktopsync.gui.latest import Latest
from desktopsync.gui.pages.search_detail import Detail
from desktopsync.gui.pages.search_list import HitList
from desktopsync.gui.widgets import theme
from desktopsync.gui.widgets.basic import (
    STRETCH,
    Button,
    ElidedLine,
    Notice,
    Text,
    box,
    chain_focus,
    column,
    empty_state,
    restyle,
    row,
)
from desktopsync.ipc.client import Client
from desktopsync.text import hits
from desktopsync.text.language import shown, tr

Key = Qt.Key

_FIRST_HITS, _MOST_HITS = 50, 800
_ASK_AGAIN_S = 2


class SearchPage(QWidget):
    def __init__(self, bridge: Bridge) -> None:
        super().__init__()
        self._bridge, self._searches = bridge, Latest(bridge)
        self._limit, self._asked_at = _FIRST_HITS, 0.0
        self.answered = ""
        """The query whose hits are on show."""
        self._indexing = False
        self._skipped: list[str] = []
        self._once_answered: Callable[[], None] | None = None

        self.box = QLineEdit()
        self.box.setObjectName("query")
        self.box.setAccessibleName(tr("Search for"))
        self.box.setPlaceholderText(tr("Search mail, events, contacts, files and pages"))
        self.box.setClearButtonEnabled(True)
        self._lens = self.box.addAction(
            theme.icon("search", "muted"), QLineEdit.ActionPosition.LeadingPosition
        )
        self.list, self.detail = HitList(), Detail(bridge)
        self._notice: Notice = Notice(action=Button(tr("Dismiss"), lambda: self._notice.tell(None)))
        self._tally, self._growing = ElidedLine(role="caption"), ElidedLine(role="caption")

        panes = row(box(column(self.list, margin=4), "card"), self.detail, gap=10)
        for place in range(2):
            panes.setStretch(place, 1)
        self._found, self._lesson = box(panes), self._make_lesson()
        hint = tr("Check the spelling, or try fewer words.")
        self._nothing, self._refusal = (
            empty_state("search", tr("Nothing found"), hint),
            Notice("info"),
        )
        self._refused = box(column(self._refusal, STRETCH))
        self._stack = QStackedWidget()
        for state in self._lesson, self._found, self._nothing, self._refused:
            self._stack.addWidget(state)
        layout = column(self.box, self._notice, self._stack, gap=10)
        layout.setStretchFactor(self._stack, 1)
        layout.addLayout(row(self._tally, STRETCH, self._growing))
        self.setLayout(layout)
        chain_focus(layout)

        self.box.textChanged.connect(self._typed)
        self.list.selectionModel().currentChanged.connect(self._choose)
        self.list.doubleClicked.connect(self.detail.open)
        self.list.verticalScrollBar().valueChanged.connect(self._scrolled)
        self.detail.noticed.connect(self._tell)
        for widget in self.box, self.list:
            widget.installEventFilter(self)

    def begin(self) -> None:
        self.box.setFocus()
        self.box.selectAll()

    def refresh(self, now: float) -> None:
        view = self._bridge.view
        left = view.overview.index_left
        growing = hits.growing(left) if left or self._indexing else ""
        self._growing.setText(" ".join(map(hits.skipped, self._skipped)) or growing)
        # Mail arrives and moves while its hits are on show.
        if view.connected and not self._searches.busy and abs(now - self._asked_at) > _ASK_AGAIN_S:
            self._asked_at = now
            self._ask()

    def changeEvent(self, event: QEvent) -> None:
        if event.type() is QEvent.Type.StyleChange:
            self._lens.setIcon(theme.icon("search", "muted"))
        super().changeEvent(event)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """The box and the list act as one: arrows move in the list, and letters go to the box."""
        if not (isinstance(event, QKeyEvent) and event.type() is QEvent.Type.KeyPress):
            return False
        key, text = event.key(), event.text()
        if key in (Key.Key_Return, Key.Key_Enter):
            control = event.modifiers() & Qt.KeyboardModifier.ControlModifier
            act = self.detail.reveal if control else self.detail.open
            if self.answered == self._query:
                act()
            else:  # or it would open a hit of what was typed a moment ago
                self._once_answered = act
        elif key == Key.Key_Escape:
            self.box.clear()
            self.box.setFocus()
        elif watched is self.box:
            if key not in (Key.Key_Up, Key.Key_Down, Key.Key_PageUp, Key.Key_PageDown):
                return False
            self.list.keyPressEvent(event)
        elif key == Key.Key_Backspace or (text and text.isprintable()):
            self.box.setFocus()
            self.box.end(False)
            QCoreApplication.sendEvent(self.box, event)
        else:
            return False
        return True

    @property
    def _query(self) -> str:
        """A space at its end stays: it says that the last word is complete."""
        return self.box.text().lstrip()

    def _typed(self) -> None:
        self._limit, self._once_answered = _FIRST_HITS, None
        self._notice.tell(None)
        self._ask()

    def _scrolled(self, value: int) -> None:
        at_the_end = 0 < value == self.list.verticalScrollBar().maximum()
        if at_the_end and len(self.list.hits) == self._limit < _MOST_HITS:
            self._limit *= 2
            self._ask()

    def _ask(self) -> None:
        if query := self._query:
            call = partial(Client.search, query=query, limit=self._limit)
            self._searches.ask(call, partial(self._show, query), partial(self._refuse, query))
        else:
            self._show("", Results())

    def _show(self, query: str, results: Results) -> None:
        if query != self._query:
            return
        again, self.answered, self._indexing = query == self.answered, query, results.indexing
        self._skipped = list(results.skipped)
        if not again or results.hits != self.list.hits:
            self.list.replace(results.hits, keep_place=again)
        self._choose()
        empty = self._nothing if query else self._lesson
        self._stack.setCurrentWidget(self._found if results.hits else empty)
        self._tally.setText(hits.tally(len(results.hits), self._limit) if results.hits else "")
        act, self._once_answered = self._once_answered, None
        if act:
            act()

    def _refuse(self, query: str, fault: Fault) -> None:
        if query == self._query:
            self._show(query, Results())
            self._refusal.tell(fault)
            self._stack.setCurrentWidget(self._refused)

    def _choose(self) -> None:
        self.detail.choose(self.list.current, self.answered)

    def _tell(self, news: Fault | None, tone: str) -> None:
        restyle(self._notice, "tone", tone)
        self._notice.tell(news)

    def _make_lesson(self) -> QFrame:
        examples = QFormLayout()
        examples.setHorizontalSpacing(14)
        examples.setVerticalSpacing(4)
        examples.setLabelAlignment(Qt.AlignmentFlag.AlignRight)
        for example, meaning in hits.EXAMPLES:
            button = Button(example, partial(self._try, example), role="example")
            button.setAccessibleDescription(shown(meaning))
            examples.addRow(button, ElidedLine(shown(meaning), "muted"))
        title = Text(tr("Search every account at once"), "name")
        detail = Text(
            tr("It works offline, and looks inside attachments and Removed too."), "muted"
        )
        for label in title, detail:
            label.setAlignment(Qt.AlignmentFlag.AlignCenter)
        centred = row(STRETCH, examples, STRETCH)
        scroller = QScrollArea()
        scroller.setWidget(box(column(STRETCH, title, detail, 10, centred, STRETCH, gap=4), "page"))
        scroller.setWidgetResizable(True)
        scroller.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        return scroller

    def _try(self, example: str) -> None:
        """Leaves the example's value selected, to be typed over."""
        self.box.setText(example)
        self.box.setFocus()
        value = example.rpartition(":")[2].strip('"-')
        self.box.setSelection(example.rindex(value), len(value))

"""What stands in the reading pane's place: tips, top senders, or a selection of several."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import (
    QFormLayout,
    QFrame,
    QHeaderView,
    QScrollArea,
    QTreeWidget,
    QTreeWidgetItem,
)

from desktopsync.core.hits import TopSender
from desktopsync.core.messages import count
from desktopsync.core.status import Fault
from desktopsync.gui.bridge import Bridge
from desktopsync.gui.latest import Latest
from desktopsync.gui.widgets.basic import STRETCH, Button, Glyph, Text, box, column, row, tip
from desktopsync.ipc.client import Client
from desktopsync.text import hits, words
from desktopsync.text.language import shown, tr

_MOST_SENDERS = 50
_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter


def tips(try_it: Callable[[str], object]) -> QFrame:
    examples = QFormLayout()
    examples.setHorizontalSpacing(10)
    examples.setVerticalSpacing(5)
    examples.setLabelAlignment(Qt.AlignmentFlag.AlignRight)
    for example, meaning in hits.EXAMPLES:
        button = Button(example, partial(try_it, example), role="example")
        button.setAccessibleDescription(shown(meaning))
        examples.addRow(button, Text(shown(meaning), "muted"))
    title = Text(tr("Search every account at once"), "name")
    detail = Text(tr("It works offline, and looks inside attachments and Removed too."), "muted")
    scroller = QScrollArea()
    scroller.setWidget(box(column(title, detail, 8, examples, STRETCH, gap=4, margin=12), "bare"))
    scroller.setWidgetResizable(True)
    scroller.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    return box(column(scroller, margin=4), "card")


class Several(QFrame):
    def __init__(self, *buttons: Button) -> None:
        super().__init__()
        self._title = Text(role="name")
        self._title.setAlignment(Qt.AlignmentFlag.AlignCenter)
        glyph = row(STRETCH, Glyph("library", 56, "faint"), STRETCH)
        tools = row(STRETCH, *buttons, STRETCH, gap=6)
        self.setObjectName("card")
        self.setLayout(column(STRETCH, glyph, self._title, 8, tools, 40, STRETCH, margin=10))

    def present(self, number: int) -> None:
        self._title.setText(tr("{items} selected", items=count(number, "item")))


class Senders(QFrame):
    picked = Signal(str)
    """The query that finds a sender's mail."""

    def __init__(self, bridge: Bridge) -> None:
        super().__init__()
        self._answers = Latest(bridge)
        self._queries: list[str] = []
        self._detail = Text(role="muted")
        self.table = table = QTreeWidget()
        table.setAccessibleName(tr("Top senders"))
        table.setObjectName("folders")
        table.setRootIsDecorated(False)
        table.setAllColumnsShowFocus(True)
        table.setHeaderLabels([tr("From"), tr("Messages"), tr("Size")])
        header = table.header()
        header.setStretchLastSection(False)
        header.setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        for number in 1, 2:
            table.headerItem().setTextAlignment(number, _RIGHT)
        table.itemSelectionChanged.connect(self._pick)
        self.setObjectName("card")
        heading = column(Text(tr("Top senders"), "name"), self._detail, gap=4, margin=8)
        self.setLayout(column(heading, table, gap=0, margin=8))

    def look_in(self, query: str) -> None:
        self.table.clear()
        self._detail.setText(tr("Loading…"))
        call = partial(Client.top_senders, query=query, limit=_MOST_SENDERS)
        self._answers.ask(call, self._present, self._fail)

    def _present(self, senders: list[TopSender]) -> None:
        self._queries = [sender.query for sender in senders]
        hint = tr("Choose one to see their mail.") if senders else tr("There is no mail here.")
        self._detail.setText(hint)
        for sender in senders:
            item = QTreeWidgetItem([sender.who, f"{sender.count:,}", words.size(sender.size)])
            item.setToolTip(0, tip(sender.who))
            for number in 1, 2:
                item.setTextAlignment(number, _RIGHT)
            self.table.addTopLevelItem(item)

    def _fail(self, fault: Fault) -> None:
        self._detail.setText(shown(fault.message))

    def _pick(self) -> None:
        for item in self.table.selectedItems():
            self.picked.emit(self._queries[self.table.indexOfTopLevelItem(item)])

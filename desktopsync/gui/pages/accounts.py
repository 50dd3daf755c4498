"""The Accounts page. Only the accounts on show have cards, so any number stays light."""

from PySide6.QtCore import QEvent, Qt, QTimer, Signal
from PySide6.QtWidgets import QApplication, QLineEdit, QScrollArea, QWidget

from desktopsync.gui.accounts.welcome import Welcome
from desktopsync.gui.bridge import Bridge
from desktopsync.gui.pages.card import Card
from desktopsync.gui.widgets.basic import STRETCH, Button, ElidedLine, box, chain_focus, column, row
from desktopsync.text.language import tr

PAGE_SIZE = 12


class AccountsPage(QWidget):
    changes_wanted = Signal(str, str)
    """The account, and the id of a change or nothing."""

    def __init__(self, bridge: Bridge) -> None:
        super().__init__()
        self.cards: dict[str, Card] = {}
        self._bridge = bridge
        self._welcome: QWidget | None = None
        self._first = 0
        self._now = 0.0

        self._filter = QLineEdit()
        self._filter.setPlaceholderText(tr("Find an account"))
        self._filter.setAccessibleName(tr("Find an account"))
        self._filter.textChanged.connect(lambda: self._show_from(0))
        self._range = ElidedLine(role="muted")
        self._back = Button(tr("Previous page"), lambda: self._show_from(self._first - PAGE_SIZE))
        self._forward = Button(tr("Next page"), lambda: self._show_from(self._first + PAGE_SIZE))
        self._pager = box(row(self._filter, 8, self._range, self._back, self._forward))

        self._list = column(STRETCH, gap=12)
        self._scroll = QScrollArea()
        self._scroll.setWidgetResizable(True)
        self._scroll.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._scroll.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._scroll.setWidget(box(self._list, "page"))
        self._layout = column(self._pager, self._scroll, gap=12)
        self.setLayout(self._layout)

    def reveal(self, name: str) -> None:
        self._filter.setText(name if len(self._bridge.view.accounts) > PAGE_SIZE else "")
        if card := self.cards.get(name):
            QTimer.singleShot(0, card, lambda: self._scroll_to(card))

    def _scroll_to(self, card: Card) -> None:
        for _ in "the list", "the scroll area":  # each makes room for a new card in turn
            QApplication.sendPostedEvents(None, QEvent.Type.LayoutRequest)
        self._scroll.verticalScrollBar().setValue(card.y())

    def refresh(self, now: float) -> None:
        self._now, view = now, self._bridge.view
        many = len(view.accounts) > PAGE_SIZE
        self._pager.setVisible(many)
        self._scroll.setVisible(bool(view.accounts))
        self._show_welcome(view.connected and not view.accounts)
        names = view.names(troubled_first=many)
        if many and (wanted := self._filter.text().strip().casefold()):
            names = [n for n in names if wanted in f"{n} {view.accounts[n].address}".casefold()]
        self._first = min(self._first, max(0, len(names) - 1) // PAGE_SIZE * PAGE_SIZE)
        shown = names[self._first : self._first + PAGE_SIZE]
        last = self._first + len(shown)
        reach = tr(
            "{first:,} to {last:,} of {all:,}", first=self._first + 1, last=last, all=len(names)
        )
        self._range.setText(reach if names else tr("No match"))
        self._back.setEnabled(self._first > 0)
        self._forward.setEnabled(last < len(names))
        if shown != list(self.cards):
            self._arrange(shown)
        for card in self.cards.values():
            card.refresh(now)

    def _show_welcome(self, wanted: bool) -> None:
        if wanted and not self._welcome:
            self._welcome = Welcome(self._bridge)
            self._layout.addWidget(self._welcome)
        if self._welcome:
            self._welcome.setVisible(wanted)

    def _arrange(self, names: list[str]) -> None:
        old, self.cards = self.cards, {}
        for card in old.values():
            self._list.removeWidget(card)
        for position, name in enumerate(names):
            self.cards[name] = old.pop(name) if name in old else self._make_card(name)
            self._list.insertWidget(position, self.cards[name])
        chain_focus(self._list)
        for card in old.values():
            card.hide()
            card.deleteLater()

    def _make_card(self, name: str) -> Card:
        card = Card(self._bridge, name)
        card.changes_wanted.connect(self.changes_wanted)
        return card

    def _show_from(self, first: int) -> None:
        self._first = first
        self.refresh(self._now)
        self._scroll.verticalScrollBar().setValue(0)

"""The main window: a sidebar, the overall state and one page at a time."""

import time
from collections.abc import Callable
from functools import cached_property, partial
from typing import TYPE_CHECKING, TypeVar

from PySide6.QtCore import QEvent, QSize, Qt, QTimer, Signal
from PySide6.QtGui import QCloseEvent, QGuiApplication, QHideEvent, QKeySequence, QShowEvent
from PySide6.QtWidgets import QDialogButtonBox, QFrame, QMainWindow, QStackedWidget, QWidget

from desktopsync.core.messages import count
from desktopsync.core.status import Fault
from desktopsync.gui.accounts.welcome import add_account, may_add
from desktopsync.gui.bridge import Bridge
from desktopsync.gui.dialogs.archives import take_dropped
from desktopsync.gui.dialogs.base import Dialog
from desktopsync.gui.dropping import Drops
from desktopsync.gui.pages.accounts import AccountsPage
from desktopsync.gui.view import EngineView
from desktopsync.gui.widgets import theme
from desktopsync.gui.widgets.basic import (
    STRETCH,
    Button,
    ElidedLine,
    Glyph,
    Notice,
    Switch,
    box,
    column,
    restyle,
    row,
)
from desktopsync.ipc.client import Client
from desktopsync.text import services
from desktopsync.text.language import tr

if TYPE_CHECKING:
    from desktopsync.gui.library.page import LibraryPage
    from desktopsync.gui.pages.changes import ChangesPage
    from desktopsync.gui.pages.problems import ProblemsPage
    from desktopsync.gui.pages.settings import SettingsPage
    from desktopsync.gui.pages.tasks import HistoryPage, QueuePage

P = TypeVar("P", bound=QWidget)

_TITLES = {
    "accounts": tr("Accounts"),
    "library": tr("Library"),
    "changes": tr("Changes"),
    "queue": tr("Queue"),
    "history": tr("History"),
    "problems": tr("Problems"),
    "settings": tr("Settings"),
}
"""By the name of the page's icon, and of its attribute of the window."""
_FOLDED_WIDTH = 59
_SAMPLE = Fault(
    "", tr("This is sample data."), tr("The accounts are simulated and none of them is yours.")
)
_METERED = Fault(
    "", tr("This network is metered."), tr("Syncing goes on when you are on another one.")
)


class Window(QMainWindow):
    """A page is imported and built when it is first wanted: most are never opened."""

    quit = Signal()

    def __init__(self, bridge: Bridge, has_tray: Callable[[], bool], *, sample: bool) -> None:
        super().__init__()
        self._bridge, self._has_tray, self._sample = bridge, has_tray, sample
        self.setProperty("sample", sample)
        self.setStyleSheet(theme.style_sheet())
        self.setWindowIcon(theme.icon("app"))

        self._page = "accounts"
        self._stack = QStackedWidget()
        self._counts: dict[str, ElidedLine] = {}
        self._tabs: dict[str, Button] = {}
        self._sidebar = self._make_sidebar()
        self.header = self._make_header()

        self._trouble = Notice()
        anyway = Button(tr("Sync anyway"), lambda: bridge.ask(Client.sync_anyway))
        self._metered = Notice("warning", anyway)
        dismiss = Button(tr("Dismiss"), lambda: self._refusal.tell(None))
        self._refusal: Notice = Notice(action=dismiss)
        notices = self._trouble, self._metered, self._refusal
        self._main = main = column(self.header, *notices, self._stack, gap=14, margin=22)
        main.setStretchFactor(self._stack, 1)
        self.setCentralWidget(box(row(self._sidebar, main, gap=0)))
        self._fold_sidebar(False)

        self.addAction(tr("Sync now"), QKeySequence.StandardKey.Refresh, self._sync.click)
        find = self.addAction(tr("Search"), self.find_something)
        find.setShortcuts([QKeySequence("Ctrl+F"), QKeySequence("Ctrl+K")])
        self.addAction(tr("Close"), QKeySequence.StandardKey.Close, self.close)
        self.addAction(tr("Quit"), QKeySequence("Ctrl+Q"), self.quit.emit)
        digit = self.fontMetrics().horizontalAdvance("0")
        self.setMinimumSize(120 * digit, 64 * digit)
        self.resize(QSize(140 * digit, 92 * digit).boundedTo(self.screen().availableSize()))
        self._stack.setFocus()

        self._ticker = QTimer(self)
        self._ticker.timeout.connect(self._refresh)
        bridge.changed.connect(self._refresh)
        bridge.refused.connect(self._show_refusal)
        bridge.library_wanted.connect(self.show_library)
        Drops(self, self._dropped)

    @cached_property
    def accounts(self) -> AccountsPage:
        page = AccountsPage(self._bridge)
        page.changes_wanted.connect(self.show_changes)
        return self._stacked(page)

    @cached_property
    def changes(self) -> "ChangesPage":
        from desktopsync.gui.pages.changes import ChangesPage

        return self._stacked(ChangesPage(self._bridge))

    @cached_property
    def library(self) -> "LibraryPage":
        from desktopsync.gui.library.page import LibraryPage

        return self._stacked(LibraryPage(self._bridge))

    @cached_property
    def queue(self) -> "QueuePage":
        from desktopsync.gui.pages.tasks import QueuePage

        return self._stacked(QueuePage(self._bridge))

    @cached_property
    def history(self) -> "HistoryPage":
        from desktopsync.gui.pages.tasks import HistoryPage

        return self._stacked(HistoryPage(self._bridge))

    @cached_property
    def problems(self) -> "ProblemsPage":
        from desktopsync.gui.pages.problems import ProblemsPage

        page = ProblemsPage(self._bridge)
        page.account_wanted.connect(lambda name: self.show_problem(name, None))
        page.change_wanted.connect(lambda id: self.show_changes(id=id))
        return self._stacked(page)

    @cached_property
    def settings(self) -> "SettingsPage":
        from desktopsync.gui.pages.settings import SettingsPage

        return self._stacked(SettingsPage(self._bridge))

    def present(self) -> None:
        self.setWindowState(self.windowState() & ~Qt.WindowState.WindowMinimized)
        self.show()
        self.raise_()
        self.activateWindow()

    def show_page(self, name: str) -> None:
        self.present()
        self._tabs[name.lower()].click()

    def show_problem(self, account: str, id: str | None) -> None:
        """With no id, it is the account's own, which its card tells of."""
        self.show_page("problems" if id else "accounts")
        if id:
            self.problems.reveal(id)
        else:
            self.accounts.reveal(account)

    def show_changes(self, account: str = "", id: str = "") -> None:
        """Those of one account or of all, with the change `id` selected."""
        self.show_page("changes")
        self.changes.reveal(account, id)

    def show_library(self, account: str) -> None:
        self.show_page("library")
        self.library.reveal(account)

    def find_something(self) -> None:
        self.show_page("library")

    def showEvent(self, event: QShowEvent) -> None:
        self._ticker.start(1000)
        self._refresh()

    def hideEvent(self, event: QHideEvent) -> None:
        self._ticker.stop()

    def event(self, event: QEvent) -> bool:
        if event.type() is QEvent.Type.ApplicationPaletteChange:
            self.setStyleSheet(theme.style_sheet())
        return super().event(event)

    def closeEvent(self, event: QCloseEvent) -> None:
        app = QGuiApplication.instance()
        if self._has_tray() or (isinstance(app, QGuiApplication) and app.isSavingSession()):
            return
        event.ignore()
        detail = tr("This desktop has no tray to wait in, so the window is minimised instead.")
        dialog = Dialog(self, tr("Keep syncing?"), detail, tr("Keep syncing"))
        stop = Button(tr("Quit"), self.quit.emit)
        dialog.buttons.addButton(stop, QDialogButtonBox.ButtonRole.DestructiveRole)
        dialog.accepted.connect(self.showMinimized)
        dialog.open()

    def _stacked(self, page: P) -> P:
        self._stack.addWidget(page)
        return page

    def _make_sidebar(self) -> QFrame:
        for page, title in _TITLES.items():
            tab = Button(title, partial(self._select_page, page), page, "tab")
            tab.setCheckable(True)
            tab.setAutoExclusive(True)
            tab.setChecked(page == self._page)
            self._counts[page] = ElidedLine(role="count")
            tab.setLayout(row(STRETCH, self._counts[page], 10))
            self._tabs[page] = tab
        self._auto = Switch(tr("Auto-sync"))
        self._auto.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self._auto.clicked.connect(
            lambda on: self._bridge.ask(lambda client: client.set_auto_sync(on))
        )
        self._brand, self._sample_notice = ElidedLine("DesktopSync", "name"), Notice("info")
        self._state = Button("", partial(self.show_page, "accounts"), role="tab")
        brand = row(Glyph("app", 26), self._brand, margin=6)
        tabs = self._tabs.values()
        foot = self._sample_notice, 4, row(self._auto, margin=10), self._state
        return box(column(8, brand, 16, *tabs, STRETCH, *foot, gap=2, margin=10), "sidebar")

    def _fold_sidebar(self, folded: bool) -> None:
        """Down to its icons, since the Library needs the room for three panes."""
        self._sidebar.setFixedWidth(_FOLDED_WIDTH if folded else 13 * self.fontMetrics().height())
        self._main.setContentsMargins(*4 * [10 if folded else 22])
        self._sample_notice.tell(_SAMPLE if self._sample and not folded else None)
        self._state.setVisible(folded)
        for part in self._brand, self._auto, *self._counts.values():
            part.setVisible(not folded)
        for number, (page, title) in enumerate(_TITLES.items(), 1):
            tab = self._tabs[page]
            tab.setText("" if folded else f" {title}")
            tab.setToolTip(title if folded else "")
            tab.setShortcut(QKeySequence(f"Ctrl+{number}"))  # a new text takes it away

    def _make_header(self) -> QFrame:
        self._look = Glyph("state-waiting", 36)
        self.headline, self._summary = ElidedLine(role="title"), ElidedLine(role="muted")
        self._sync = Button(
            tr("Sync now"), lambda: self._bridge.ask(Client.sync), "sync", "primary"
        )
        self._pause = Button("", self._toggle_pause)
        self._add = Button(tr("Add account"), lambda: add_account(self, self._bridge), "add")
        self._review = Button(tr("See what happened"), self.show_changes, role="link")
        text = column(self.headline, row(self._summary, self._review, STRETCH), gap=2)
        layout = row(self._look, 4, text, self._add, self._pause, self._sync)
        layout.setStretchFactor(text, 1)
        layout.setContentsMargins(0, 0, 0, 4)
        return box(layout, "header")

    def _select_page(self, page: str) -> None:
        if self._stack.isAncestorOf(self.focusWidget()):
            self._stack.setFocus()  # or Qt would pick some button, and ring it
        self._page = page
        self._stack.setCurrentWidget(getattr(self, page))
        self._fold_sidebar(page == "library")
        if page == "library":
            self.library.begin()
        self._refresh()

    def _dropped(self, paths: list[str]) -> None:
        self.present()
        if may_add(self):
            take_dropped(self, self._bridge, paths)

    def _toggle_pause(self) -> None:
        self._bridge.ask(Client.resume if self._bridge.view.overview.paused else Client.pause)

    def _show_refusal(self, fault: Fault) -> None:
        self._refusal.tell(fault)
        self.present()

    def _refresh(self) -> None:
        if not self.isVisible():
            return
        view = self._bridge.view
        look, headline = view.headline()
        paused = view.overview.paused
        wanted = bool(view.accounts) and (self._page != "library" or look.troubled)
        self.header.setVisible(wanted or not view.connected)
        self._state.setIcon(theme.state_icon(look))
        self._state.setAccessibleName(headline)
        self._state.setToolTip(headline)
        self._look.set_icon(f"state-{look}")
        self.headline.setText(headline)
        self._summary.setText(_summary(view))
        trouble = next(iter(view.overview.faults), None) if view.connected else view.engine_fault
        self._trouble.tell(trouble)
        mild = view.connected and not services.is_mistake(view.overview.config_error)
        restyle(self._trouble, "tone", "warning" if mild else "error")
        self._metered.tell(_METERED if view.connected and view.overview.held_for_metered else None)
        self._review.setVisible(bool(view.to_review()) and self._page != "changes")
        self._sync.setEnabled(view.connected and not paused)
        self._sync.setVisible(not view.only_archives)
        self._pause.setVisible(paused or not view.only_archives)
        self._pause.relabel(*((tr("Resume"), "resume") if paused else (tr("Pause"), "pause")))
        self._auto.setChecked(view.overview.auto_sync)
        for control in self._pause, self._add, self._auto:
            control.setEnabled(view.connected)
        problems = view.problem_count()
        counts = {"accounts": len(view.accounts), "queue": len(view.queue), "problems": problems}
        counts["changes"] = len(view.to_review())
        for page, number in counts.items():
            self._counts[page].setText(f"{number:,}" if number else "")
        getattr(self, self._page).refresh(time.time())


def _summary(view: EngineView) -> str:
    if not view.connected:
        return tr("Waiting for the sync engine")
    stats = view.overview.stats
    items = sum(account.items for account in view.accounts.values())
    accounts = count(len(view.accounts), "account")
    parts = [tr("{items} from {accounts}", items=count(items, "item"), accounts=accounts)]
    if view.queue:
        parts.append(
            tr(
                "{running:,} running, {queued:,} queued",
                running=stats.active_tasks,
                queued=stats.queued_tasks,
            )
        )
    return "  ·  ".join(parts)

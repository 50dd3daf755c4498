"""A sign-in that asks one thing at a time, and the page that names the account."""

from collections.abc import Callable
from dataclasses import dataclass

from PySide6.QtWidgets import QCheckBox, QWidget

from desktopsync.core.errors import DiskError
from desktopsync.core.status import Fault
from desktopsync.gui import autostart
from desktopsync.gui.accounts.guide import GuideStep
from desktopsync.gui.bridge import Bridge
from desktopsync.gui.dialogs.naming import Naming
from desktopsync.gui.dialogs.signin import SignInForm
from desktopsync.gui.widgets.basic import STRETCH, Bar, Button, Notice, box, column, explained
from desktopsync.text.language import tr


@dataclass(frozen=True)
class _Page:
    title: str
    detail: str
    widget: QWidget
    on_continue: Callable[[], object]
    wanted: Callable[[], bool]


class Wizard(SignInForm):
    """Every page keeps what was typed on it. The last one signs in."""

    width_in_lines = 36
    least_height_in_lines = 30

    def __init__(self, parent: QWidget, bridge: Bridge, title: str, finish: str) -> None:
        super().__init__(parent, bridge, title, "", finish)
        self.owner = parent
        self.finish_label = finish
        self.before: Callable[[], object] | None = None
        """Opens the dialog that led here, for Back on the first page."""
        self._pages: list[_Page] = []
        self._stack = self._rows
        self._at = 0
        self._going_back = False
        self._at_login = QCheckBox(tr("Start at login"))
        self._progress = Bar(tr("Progress"))
        self._heading.insertLayout(0, column(self._progress, 10, gap=0))
        self._back = Button(tr("Back"), self._go_back, role="quiet")
        self.footer.insertWidget(0, self._back)

    def page(
        self,
        title: str,
        detail: str,
        on_continue: Callable[[], object] | None = None,
        wanted: Callable[[], bool] = lambda: True,
    ) -> int:
        """What is added next goes on this page. `on_continue` checks it, and then calls `go_on`."""
        self._rows = column(gap=12)
        self._stack.addWidget(widget := box(self._rows))
        self._pages.append(_Page(title, detail, widget, on_continue or self.go_on, wanted))
        return len(self._pages) - 1

    def guide_page(
        self, step: GuideStep, label: str, wanted: Callable[[], bool] = lambda: True
    ) -> None:
        self.page(step.title, step.why, wanted=wanted)
        link = self.link(label, step.url)
        link.clicked.connect(lambda: self.confirm.setFocus())
        self.add(link, STRETCH)
        self.add(step.checklist())

    def name_page(self, suggestion: str, *, two_way: bool = True) -> None:
        def check() -> None:
            name = self.name.text
            self.wait_for(tr("Checking…"), lambda c: c.folder_for(name), lambda _: self.go_on())

        detail = tr("The name is only for you. The copy is made of ordinary files in this folder.")
        self.page(tr("Name this account"), detail, check)
        self.naming = Naming(self, tr("Account name"), suggestion)
        self.name, self.folder = self.naming.name, self.naming.folder
        self.add(self.name)
        self.add(self.folder)
        if not (self.bridge.view.accounts or autostart.is_on()):
            self._at_login.setChecked(True)
            meaning = tr("In the tray, so that the copy stays up to date after a restart.")
            self.add(explained(self._at_login, meaning))
        self.two_way = QCheckBox(tr("Two-way sync"))
        if two_way:
            meaning = tr("Sends my changes back, but not deletions. Without it, data is only read.")
            self.fold(tr("More options"), explained(self.two_way, meaning))

    def open(self) -> None:
        self.show_page(0)
        super().open()

    def send(self) -> None:
        self._pages[self._at].on_continue()

    def accept(self) -> None:
        """The account has been added."""
        if self._at_login.isChecked():
            try:
                autostart.set_on(True)
            except DiskError as error:
                self.bridge.refused.emit(Fault.of(error))
        super().accept()

    def say_first(self, title: str, notices: list[Notice], then: Callable[[], None]) -> None:
        if not self.closed:
            self._back.hide()
        super().say_first(title, notices, then)

    def go_on(self) -> None:
        self.show_page(next(number for number in self._route() if number > self._at))

    def show_page(self, number: int) -> None:
        if self.closed:
            return
        self._at, shown, route = number, self._pages[number], self._route()
        for page in self._pages:
            page.widget.setVisible(page is shown)
        self._title.setText(shown.title)
        self._detail.setText(shown.detail)
        self.setAccessibleDescription(f"{shown.title}\n{shown.detail}")
        self._progress.set_share(sum(other <= number for other in route) / len(route))
        self._back.setVisible(number > 0 or bool(self.before))
        self.confirm.relabel(self.finish_label if shown is self._pages[-1] else tr("Continue"))
        self.error.tell(None)
        self._address.hide()
        self._help.hide()
        self.set_busy(False)

    def fail(self, fault: Fault) -> None:
        if self._going_back and not self.closed:
            self._going_back, self._sign_in = False, None
            self._go_back()
        else:
            super().fail(fault)

    def set_busy(self, busy: bool) -> None:
        in_browser = busy and bool(self._sign_in and self._sign_in.url)
        self._back.setEnabled(not busy or in_browser)
        if in_browser or not busy:  # the address and the help need their room
            self._fields.setVisible(not busy)
        super().set_busy(busy)

    def _route(self) -> list[int]:
        return [number for number, page in enumerate(self._pages) if page.wanted()]

    def _go_back(self) -> None:
        if self._sign_in:  # once it has ended, `fail` comes here again
            self._going_back = True
            self._abandon()
        elif self._at:
            self.show_page(max(number for number in self._route() if number < self._at))
        elif self.before:
            self.reject()
            self.before()

"""What every sign-in dialog does: wait for the engine and the browser, and cancel."""

import re
from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QTimer
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QLineEdit, QWidget

from desktopsync.core.status import AccountStatus, Fault, SignIn
from desktopsync.gui.bridge import Bridge
from desktopsync.gui.dialogs.base import Form, FormField
from desktopsync.gui.dialogs.blocked import BlockedHelp
from desktopsync.gui.widgets.basic import STRETCH, Button, ElidedLine, Notice, box, column, row
from desktopsync.ipc.client import Client
from desktopsync.text.language import tr
from desktopsync.text.sign_in import may_be_blocked

_RESTARTS = 5
_RESTART_AFTER_MS = 1000


class SignInForm(Form):
    def __init__(
        self, parent: QWidget, bridge: Bridge, title: str, detail: str, confirm: str
    ) -> None:
        super().__init__(parent, bridge, title, detail, confirm)
        self._sign_in: SignIn | None = None
        self._restarts = 0
        self._secret: QLineEdit | None = None
        self._url = QLineEdit()
        self._url.setReadOnly(True)
        self._url.setAccessibleName(tr("Sign-in address"))
        copy = Button(tr("Copy"), lambda: QGuiApplication.clipboard().setText(self._url.text()))
        hint = ElidedLine(tr("If no browser opened, paste this address into one:"))
        self._address = box(column(hint, row(self._url, copy), gap=5))
        self.body.addWidget(self._address)
        self._address.hide()
        self._in_browser: SignIn | None = None
        """The latest that went there. Its help outlasts it."""
        self._help = Button("", self._show_help, "help", "quiet")
        self.body.addLayout(row(self._help, STRETCH))
        self._help.hide()
        self._after_reading: Callable[[], None] | None = None

    def link(self, label: str, url: Callable[[], str]) -> Button:
        def follow() -> None:
            def opened(worked: bool) -> None:
                if not (worked or self.closed):
                    self._show_address(address)

            self._visit(address := url(), opened)

        button = Button(label, follow, "link")
        button.setAutoDefault(True)  # or Enter would skip it
        return button

    def password_field(self, caption: str = "") -> FormField:
        field = self.field(caption or tr("Password"), required=True)
        field.edit.setEchoMode(QLineEdit.EchoMode.Password)
        self._secret = field.edit
        return field

    def begin(self, call: Callable[[Client], SignIn | None], password: str | None = None) -> None:
        self.wait_for(
            tr("Preparing the sign-in…"), call, lambda begun: self._begun(begun, password)
        )

    def signed_in(self, account: AccountStatus | None) -> None:
        """Called just before the dialog closes; with None if no sign-in was needed."""

    def conclude(self, account: AccountStatus | None) -> None:
        """The sign-in is saved."""
        if not self.closed:
            self.signed_in(account)
            self.accept()

    def say_first(self, title: str, notices: list[Notice], then: Callable[[], None]) -> None:
        """Show `notices`, if there are any, in place of the form. Any way out leads to `then`."""
        if self.closed or not notices:
            then()
            return
        self._after_reading = then
        self.set_busy(False)
        for widget in self._fields, self._address, self._help, self._detail, self.cancel:
            widget.hide()
        self._title.setText(title)
        for notice in notices:
            self.body.addWidget(notice)
        self.confirm.relabel(tr("Done"))
        self.confirm.setFocus()

    def submit(self) -> None:
        (self._after_reading or super().submit)()

    def reject(self) -> None:
        (self._after_reading or super().reject)()

    def fail(self, fault: Fault) -> None:
        self._sign_in = None
        if self.closed:
            return
        self._address.hide()
        self._help.setVisible(bool(self._in_browser) and may_be_blocked(fault))
        # The engine of a command ends with it, and the app's own takes over.
        if fault.kind == "EngineGone" and self._restarts < _RESTARTS:
            self._restarts += 1
            self.status.setText(tr("The engine stopped, so the sign-in starts over…"))
            QTimer.singleShot(_RESTART_AFTER_MS, self, self.send)
        else:
            super().fail(fault)
            # People type it again without looking, and any other field would show it.
            if self._secret and self._secret.isVisibleTo(self):
                self._secret.setFocus()
                self._secret.selectAll()

    def done(self, result: int) -> None:
        self._abandon()
        super().done(result)

    def _begun(self, sign_in: SignIn | None, password: str | None) -> None:
        if not sign_in:  # none was needed
            self._finished(None)
            return
        self._sign_in = sign_in
        if self.closed:
            self._abandon()
            return
        self.wait_for(
            tr("Waiting for you to finish in the browser…")
            if sign_in.url
            else tr("Checking the login…"),
            lambda client: client.finish_sign_in(sign_in, password),
            self._finished,
        )
        if sign_in.url:
            self._show_address(sign_in.url)
            self._visit(sign_in.url)
            self._in_browser = sign_in
            self._help.relabel(
                tr("Blocked? Help, and text for your administrator")
                if sign_in.for_admin
                else tr("Does the browser say that access is blocked?"),
                "help",
            )
            self._help.show()
            self._help.setFocus()

    def _show_help(self) -> None:
        def again() -> None:
            if self._sign_in:  # a page that blocks it leaves it waiting
                self._visit(self._sign_in.url)
            elif self.confirm.isEnabled():
                self.submit()

        if not (tried := self._in_browser):
            return
        title = tr("If the sign-in is blocked")
        dialog = BlockedHelp(self, title, tried.if_blocked, tried.for_admin)
        for url in re.findall(r"https://[!-~]+", " ".join(tried.if_blocked))[:1]:
            page = self.link(tr("Open that page"), partial(str, url))
            dialog.body.insertLayout(1, row(page, STRETCH))
        dialog.accepted.connect(again)
        dialog.open()

    def _show_address(self, url: str) -> None:
        self._url.setText(url)
        self._url.setCursorPosition(0)
        self._address.show()

    def _visit(self, url: str, done: Callable[[bool], None] | None = None) -> None:
        import webbrowser

        # Off this thread, since some browsers return only when they are closed.
        self.bridge.ask(lambda _: webbrowser.open(url), done)

    def _finished(self, account: AccountStatus | None) -> None:
        self._sign_in = None
        self.conclude(account)

    def _abandon(self) -> None:
        if sign_in := self._sign_in:
            # An engine that has gone saves nothing either.
            self.bridge.ask(lambda client: client.cancel_sign_in(sign_in), failed=lambda _: None)

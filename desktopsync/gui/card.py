"""One account's card, and what can be done to the account."""

from collections.abc import Callable
from functools import partial
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QMenu, QRadioButton, QWidget

from desktopsync.core import words
from desktopsync.core.status import AccountState, AccountStatus, Conflict, Fault, TaskStatus
from desktopsync.core.tasks import State, Wait
from desktopsync.gui.bridge import Bridge, open_path
from desktopsync.gui.condition import Condition, Look
from desktopsync.gui.conflict import open_conflict
from desktopsync.gui.dialogs import Dialog, open_form
from desktopsync.gui.drive import ChooseDrive
from desktopsync.gui.errands import ImportForm, RestoreForm
from desktopsync.gui.folders import ChooseCalendars, ChooseFolders
from desktopsync.gui.google import GoogleLogin, Services
from desktopsync.gui.mail import MailLogin
from desktopsync.gui.report import report_when_done
from desktopsync.gui.service_lines import ServiceLine
from desktopsync.gui.two_way import TwoWayForm
from desktopsync.gui.widgets import (
    STRETCH,
    Bar,
    Button,
    Figure,
    Glyph,
    Line,
    Notice,
    Text,
    box,
    column,
    restyle,
    row,
)
from desktopsync.gui.yuque import ChooseBooks, YuqueLogin
from desktopsync.ipc import errands, services, two_way
from desktopsync.ipc.client import Client

_KINDS = {
    "google": ("Google", "mail"),
    "imap": ("IMAP", "server"),
    "pop3": ("POP3", "server"),
    "yuque": ("Yuque", "book"),
}


class Card(QFrame):
    def __init__(self, bridge: Bridge, name: str) -> None:
        super().__init__()
        self.setObjectName("card")
        self.setAccessibleName(name)
        self._bridge, self._name = bridge, name
        self._account = bridge.view.accounts[name]
        self._condition = bridge.view.conditions[name]

        self._avatar = Glyph("mail", 22, "accent_text", padding=9)
        self._avatar.setObjectName("avatar")
        self._address = Line(role="muted")
        self._look, self._state = Glyph("state-waiting", 16), Line(role="strong")
        self._synced = Line(role="muted")
        self._synced.setAlignment(Qt.AlignmentFlag.AlignRight)
        head = row(
            self._avatar,
            column(Line(name, "name"), self._address, gap=2),
            column(row(STRETCH, self._look, self._state, gap=6), self._synced, gap=2),
            gap=12,
        )
        head.setStretch(1, 1)

        self._doing, self._done, self._bar = Line(), Line(role="muted"), Bar("Progress")
        self._progress = box(column(row(self._doing, STRETCH, self._done), self._bar, gap=6))
        self._note = Text(role="muted")
        self._verdict, self._verified = Glyph("state-synced", 14), Line(role="muted")
        self._check = box(row(13, self._verdict, 21, self._verified, STRETCH, gap=4))
        self._mend = Button("", self._mend_fault)
        self._fault = Notice(action=self._mend)
        self._question = Notice("warning", Button("Review…", self._review))
        self._lines = (
            {name: ServiceLine(name, self._remedy) for name in services.GOOGLE}
            if self._account.kind == "google"
            else {}
        )
        self._services = box(column(*self._lines.values(), gap=6))

        self._items, self._next = Figure("Items"), Figure("Next sync")
        self._totals, self._budget = Figure("Synced / failed"), Figure("Daily budget")
        self._sync = Button("Sync now", partial(self._ask, Client.sync), "sync", "quiet")
        self._pause = Button("", self._toggle_pause, role="quiet")
        folder = Button("Open folder", self._open_folder, "folder", "quiet")
        more = Button("", icon="more", role="quiet")
        more.setAccessibleName("More actions")
        self._menu = QMenu(more)
        self._menu.aboutToShow.connect(self._fill_menu)
        more.setMenu(self._menu)
        figures = row(self._items, self._next, self._totals, self._budget, gap=8)
        foot = row(figures, self._sync, self._pause, folder, more, gap=0)
        foot.setStretchFactor(figures, 1)
        for place, share in enumerate((3, 5, 5, 4)):  # so that all cards line up
            figures.setStretch(place, share)

        self.setLayout(
            column(
                head,
                self._progress,
                self._fault,
                self._question,
                self._services,
                self._check,
                self._note,
                foot,
                gap=12,
                margin=16,
            )
        )

    def refresh(self, now: float) -> None:
        view = self._bridge.view
        account = self._account = view.accounts[self._name]
        condition = self._condition = view.conditions[self._name]
        kind, icon = _KINDS[account.kind]
        self._avatar.set_icon(icon)
        self._address.setText(
            "  ·  ".join(filter(None, (account.address, kind, two_way.badge(account))))
        )
        self._look.set_icon(f"state-{condition.look}")
        self._state.setText(condition.label)
        self._synced.setText(view.synced(self._name, now))
        self._show_progress(condition.task, now)
        self._show_fault(condition)
        self._show_question()
        self._show_services(now)
        self._check.setVisible(account.verified is not None)
        if last := account.verified:
            self._verdict.set_icon(f"state-{Look.ATTENTION if last.faults else Look.SYNCED}")
            self._verified.setText(errands.verified(last, now))
        self._note.setText(_note(account, condition.task))
        self._note.setVisible(bool(self._note.text()))

        active = view.connected and account.status is not AccountState.DISABLED
        due_at = account.next_sync_at if active and not condition.paused else None
        self._items.value.setText(f"{account.items:,}")
        self._next.value.setText(f"in {words.span(due_at - now)}" if due_at else "–")
        self._totals.value.setText(f"{account.total_synced:,} / {account.total_failed:,}")
        unlimited = "–" if account.kind == "yuque" else "No limit"  # its limit is by the hour
        shares = [budget.used / budget.limit for budget in account.budgets]
        self._budget.value.setText(f"{max(shares):.0%} used" if shares else unlimited)
        self._budget.setToolTip("\n".join(map(words.budget, account.budgets)))
        self._sync.setEnabled(active and not condition.paused)
        self._pause.relabel(*(("Resume", "resume") if condition.paused else ("Pause", "pause")))
        self._pause.setEnabled(active and not view.overview.paused)

    def _show_progress(self, task: TaskStatus | None, now: float) -> None:
        self._progress.setVisible(task is not None)
        if task:
            whose = f"{services.title(task.service)}: " if services.itemized(self._account) else ""
            doing = words.named_doing(task, now)
            self._doing.setText(whose + doing if whose else doing.capitalize())
            size = words.size(task.downloaded_bytes) if task.downloaded_bytes else ""
            parts = f"{task.done:,} of {task.total:,}", size, words.left(task, now)
            self._done.setText("  ·  ".join(filter(None, parts)) if task.total else "")
            self._bar.setVisible(bool(task.total) or task.state is State.RUNNING)
            self._bar.set_share(task.done / task.total if task.total else None)

    def _show_fault(self, condition: Condition) -> None:
        self._fault.tell(condition.fault)
        if condition.fault:
            restyle(self._fault, "tone", "error" if condition.look is Look.ERROR else "warning")
            self._mend.relabel(self._remedy(condition.fault)[0])

    def _waiting(self) -> list[Conflict]:
        return [c for c in self._bridge.view.conflicts if c.choices and c.account == self._name]

    def _show_question(self) -> None:
        waiting = self._waiting()
        first = waiting[0].message if waiting else ""
        self._question.tell(Fault("", two_way.waiting(len(waiting)), first) if waiting else None)

    def _review(self) -> None:
        for conflict in self._waiting()[:1]:
            open_conflict(self.window(), self._bridge, conflict)

    def _show_services(self, now: float) -> None:
        shown = {service.name: service for service in services.itemized(self._account)}
        tasks = {task.service: task for task in self._bridge.view.tasks_of(self._name)}
        self._services.setVisible(bool(shown))
        for name, line in self._lines.items():
            line.setVisible(name in shown)
            if name in shown:
                not_sent = self._bridge.view.unsent[self._name, name]
                line.refresh(shown[name], tasks.get(name), self._condition.fault, not_sent, now)

    def _remedy(self, fault: Fault | None) -> tuple[str, Callable[[], None]]:
        if not self._account.services:
            return "Services…", partial(self._open, Services)
        if fault and services.needs_sign_in(fault):
            return "Sign in again", self._sign_in
        if fault and fault.kind == "CopyMissing":
            return "Download again…", self._download_again
        return "Try again", partial(self._ask, Client.sync)

    def _mend_fault(self) -> None:
        self._remedy(self._condition.fault)[1]()

    def _fill_menu(self) -> None:
        menu, enabled = self._menu, self._account.status is not AccountState.DISABLED
        menu.clear()
        full = menu.addAction("&Full sync", lambda: self._ask(partial(Client.sync, full=True)))
        full.setEnabled(self._sync.isEnabled())
        cancel = menu.addAction("&Cancel", lambda: self._ask(Client.cancel))
        cancel.setEnabled(self._condition.task is not None)
        menu.addSeparator()
        opening = self.window(), self._bridge, self._name
        for action in (
            menu.addAction("Verif&y", self._verify),
            menu.addAction("&Import…", lambda: ImportForm(*opening).open()),
        ):
            action.setEnabled(self._sync.isEnabled())
        menu.addAction("Rest&ore…", lambda: RestoreForm(*opening).open())
        menu.addSeparator()
        menu.addAction(
            "&Disable" if enabled else "&Enable",
            lambda: self._ask(partial(Client.set_enabled, on=not enabled)),
        )
        if self._account.kind == "imap":
            menu.addAction("C&hoose folders…", partial(self._open, ChooseFolders))
        if self._account.kind == "yuque":
            menu.addAction("C&hoose books…", partial(self._open, ChooseBooks))
        if self._account.kind == "google":
            menu.addAction("Ser&vices…", partial(self._open, Services))
        running = {service.name for service in self._account.services}
        if "calendar" in running:
            menu.addAction("Choose c&alendars…", partial(self._open, ChooseCalendars))
        if "drive" in running:
            menu.addAction("C&hoose Drive folders…", partial(self._open, ChooseDrive))
        if running and self._account.kind != "pop3":
            menu.addAction("&Two-way sync…", partial(self._open, TwoWayForm))
        menu.addAction("&Sign in again…", self._sign_in)
        menu.addSeparator()
        menu.addAction("&Remove…", self._remove)

    def _ask(self, call: Callable[[Client, str], object]) -> None:
        self._bridge.ask(lambda client: call(client, self._name))

    def _verify(self) -> None:
        report = partial(report_when_done, self.window(), self._bridge)
        self._bridge.ask(partial(Client.verify, name=self._name), report)

    def _toggle_pause(self) -> None:
        self._ask(Client.resume if self._condition.paused else Client.pause)

    def _open_folder(self) -> None:
        if fault := open_path(self._account.folder):
            self._bridge.refused.emit(fault)

    def _sign_in(self) -> None:
        self._open({"google": GoogleLogin, "yuque": YuqueLogin}.get(self._account.kind, MailLogin))

    def _open(self, form: Callable[[QWidget, Bridge, str, Any], Dialog]) -> None:
        open_form(form, self.window(), self._bridge, self._name)

    def _download_again(self) -> None:
        def start_over(client: Client, name: str) -> None:
            client.start_over(name)
            client.sync(name)

        detail = (
            f"A new copy will be made in {self._account.folder}. If the old one is on a disk "
            "that is not connected, cancel and connect it instead: what the server has "
            "since deleted cannot be downloaded again."
        )
        dialog = Dialog(self.window(), f"Download {self._name} again?", detail, "Download again")
        dialog.accepted.connect(lambda: self._ask(start_over))
        dialog.open()

    def _remove(self) -> None:
        detail = (
            "Syncing stops and the saved login is forgotten. Nothing changes on the server. "
            f"The copy is in {self._account.folder}."
        )
        dialog = Dialog(self.window(), f"Remove {self._name}?", detail, "Remove")
        keep, erase = QRadioButton("Keep the copy"), QRadioButton("Erase the copy for good")
        keep.setChecked(True)
        dialog.body.addWidget(keep)
        dialog.body.addWidget(erase)

        def warn(erasing: bool) -> None:
            dialog.confirm.relabel("Remove and erase" if erasing else "Remove")
            restyle(dialog.confirm, "role", "danger" if erasing else "primary")

        erase.toggled.connect(warn)
        dialog.accepted.connect(lambda: self._ask(partial(Client.remove, erase=erase.isChecked())))
        dialog.open()


def _note(account: AccountStatus, task: TaskStatus | None) -> str:
    notes = []
    if task and task.waiting_for is Wait.QUOTA and task.error:
        notes.append(task.error.message)
    if settled := account.conflicts_settled:
        notes.append(f"{words.count(settled, 'conflict')} settled: see Problems.")
    if account.removed_bytes:
        notes.append(f"Removed/ holds {words.size(account.removed_bytes)}.")
    if account.pace < 1:
        notes.append(f"Slowed to {account.pace:.0%} while the service is struggling.")
    if task and task.finish_at:
        notes.append(words.downloaded_today(account))
    return " ".join(notes).strip()

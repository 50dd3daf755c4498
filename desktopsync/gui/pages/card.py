"""One account's card."""

import time
from collections.abc import Callable
from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QFrame, QSizePolicy

from desktopsync.core import registry
from desktopsync.core.messages import count, series, term
from desktopsync.core.registry import Setup
from desktopsync.core.status import AccountState, AccountStatus, Conflict, Fault, TaskStatus
from desktopsync.core.tasks import State, Wait
from desktopsync.gui.bridge import Bridge
from desktopsync.gui.condition import Look
from desktopsync.gui.dialogs.conflict import open_conflict
from desktopsync.gui.dialogs.report import review_losses
from desktopsync.gui.pages.card_actions import Actions
from desktopsync.gui.pages.card_archive import ArchiveFoot
from desktopsync.gui.pages.card_facts import Facts
from desktopsync.gui.pages.service_lines import ServiceTiles
from desktopsync.gui.widgets.basic import (
    STRETCH,
    Bar,
    Button,
    ElidedLine,
    Figure,
    Glyph,
    Notice,
    Text,
    box,
    column,
    restyle,
    row,
)
from desktopsync.gui.widgets.chart import rate
from desktopsync.ipc import two_way
from desktopsync.ipc.client import Client
from desktopsync.text import services, sign_in, words
from desktopsync.text.language import joined, shown, tr

_NEARLY_USED = 0.9


class FaultNotice(Notice):
    """An account's fault, with the button that fixes it."""

    def __init__(self, bridge: Bridge, name: str, actions: Actions) -> None:
        button = Button("", lambda: self.button_for(bridge.view.conditions[name].fault)[1]())
        super().__init__(action=button)
        self._bridge, self._name, self._actions, self._button = bridge, name, actions, button

    def button_for(self, fault: Fault | None) -> tuple[str, Callable[[], None]]:
        view = self._bridge.view
        label, act = self._actions.remedy(fault)
        if label != tr("Try again") or not view.conditions[self._name].paused:
            return label, act
        if view.overview.paused:
            return tr("Resume"), partial(self._bridge.ask, Client.resume)
        return tr("Resume"), partial(self._actions.ask, Client.resume)

    def refresh(self, fault: Fault | None) -> None:
        """`fault` is the account's, as it is to be worded."""
        condition = self._bridge.view.conditions[self._name]
        self.tell(fault)
        if fault:
            tone = "warning" if condition.look.troubled else "info"
            restyle(self, "tone", "error" if condition.look is Look.ERROR else tone)
            self._button.relabel(self.button_for(condition.fault)[0])


class Card(QFrame):
    changes_wanted = Signal(str, str)
    """The account, and the id of a change or nothing."""

    def __init__(self, bridge: Bridge, name: str) -> None:
        super().__init__()
        self.setObjectName("card")
        self.setAccessibleName(name)
        self._bridge, self._name = bridge, name
        self._account = bridge.view.accounts[name]
        self._condition = bridge.view.conditions[name]
        self._provider = registry.provider(self._account.kind)
        self._actions = Actions(self, bridge, name)

        self._avatar = Glyph("mail", 22, "accent_text", padding=9)
        self._avatar.setObjectName("avatar")
        self._address = ElidedLine(role="muted")
        self._look, self._state = Glyph("state-waiting", 16), ElidedLine(role="strong")
        self._synced = ElidedLine(role="muted")
        self._synced.setAlignment(Qt.AlignmentFlag.AlignRight)
        head = row(
            self._avatar,
            column(ElidedLine(name, "name"), self._address, gap=2),
            column(row(STRETCH, self._look, self._state, gap=6), self._synced, gap=2),
            gap=12,
        )
        head.setStretch(1, 1)

        self._doing, self._done, self._bar = (
            ElidedLine(),
            ElidedLine(role="muted"),
            Bar(tr("Progress")),
        )
        self._progress = box(column(row(self._doing, STRETCH, self._done), self._bar, gap=6))
        self._note = Text(role="muted")
        self._facts = Facts(partial(self.changes_wanted.emit, name, ""))
        self._alarm = Notice("warning", Button(tr("Review"), self._review_changes, role="primary"))
        self._fault = FaultNotice(bridge, name, self._actions)
        self._question = Notice("warning", Button(tr("Review…"), self._review))
        self._loss = Notice("warning", Button(tr("See which…"), self._review_losses))
        publish = Button(tr("Publish"), partial(self._actions.ask, Client.publish), role="primary")
        self._edits = Notice("info", publish)
        self._login_end = Notice("info", Button(tr("Sign in again"), self._actions.sign_in))
        self._services = ServiceTiles(self._provider, self._fault.button_for)

        self._items, self._next = Figure(tr("Items")), Figure(tr("Next sync"))
        self._totals = Figure(tr("Changes synced"))
        self._budget = Figure(tr("Daily quota"))
        self._sync = Button(
            tr("Sync now"), partial(self._actions.ask, Client.sync), "sync", "quiet"
        )
        self._pause = Button("", self._toggle_pause, role="quiet")
        folder = Button(tr("Open folder"), self._actions.open_folder, "folder", "quiet")
        more = Button("", icon="more", role="quiet")
        more.setAccessibleName(tr("More actions"))
        more.setToolTip(more.accessibleName())
        more.setMenu(self._actions)
        self._meter = Bar(tr("Daily quota"))
        self._meter.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self._budget.line.addWidget(self._meter, 1)
        self._budget.line.addSpacing(16)
        figures = row(self._items, self._next, self._totals, self._budget, gap=8)
        live = row(figures, self._sync, gap=0)
        live.setStretchFactor(figures, 1)
        self._live, self._archive = box(live), ArchiveFoot(bridge, name, self._actions)
        foot = row(self._live, self._archive, self._pause, folder, more, gap=0)
        for part in self._live, self._archive:
            foot.setStretchFactor(part, 1)
        for place, share in enumerate((3, 5, 6, 5)):  # so that all cards line up
            figures.setStretch(place, share)

        self.setLayout(
            column(
                head,
                self._progress,
                self._fault,
                self._alarm,
                self._question,
                self._loss,
                self._edits,
                self._login_end,
                self._services,
                self._facts,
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
        kind = shown(term(self._provider.title))
        if self._provider.setup is Setup.ARCHIVE:  # in Chinese, the title is that of a mail folder
            kind = tr("archive").capitalize()
        self._avatar.set_icon("archive" if account.archive else self._provider.icon)
        self._address.setText(
            "  ·  ".join(filter(None, (account.address, kind, two_way.badge(account))))
        )
        self._look.set_icon(f"state-{condition.look}")
        self._state.setText(condition.label)
        self._synced.setText(view.synced(self._name, now))
        self._synced.setVisible(not account.archive)
        self._show_progress(condition.task, now)
        self._fault.refresh(condition.fault)
        self._show_alarm()
        self._show_question()
        self._loss.tell(Fault("", services.lost(account.lost)) if account.lost else None)
        self._edits.tell(_unpublished(account))
        self._login_end.tell(sign_in.login_end(account, now))
        soon = sign_in.login_ends_soon(account, now)
        restyle(self._login_end, "tone", "warning" if soon else "info")
        self._services.refresh(view, self._name, now)
        self._facts.refresh(account, now)
        self._note.setText(_note(account, condition.task))
        self._note.setVisible(bool(self._note.text()))

        self._live.setVisible(not account.archive)
        self._archive.setVisible(account.archive)
        self._archive.refresh(account)
        self._pause.setVisible(condition.task is not None or not account.archive)
        active = view.connected and account.status is not AccountState.DISABLED
        on_schedule = active and not (condition.paused or condition.retry_at)
        due_at = account.next_sync_at if on_schedule else None
        self._items.value.setText(f"{account.items:,}")
        self._next.value.setText(tr("in {span}", span=words.span(due_at - now)) if due_at else "–")
        self._totals.value.setText(
            words.done_and_failed(account.total_synced, account.total_failed)
        )
        self._show_quota()
        self._sync.setEnabled(active and not condition.paused)
        self._pause.relabel(
            *((tr("Resume"), "resume") if condition.paused else (tr("Pause"), "pause"))
        )
        self._pause.setEnabled(active and not view.overview.paused)

    def _show_progress(self, task: TaskStatus | None, now: float) -> None:
        self._progress.setVisible(task is not None)
        if task:
            title = services.title(task.service, self._account)
            whose = f"{title}: " if services.itemized(self._account) else ""
            doing = words.named_doing(task, now)
            self._doing.setText(whose + doing if whose else doing.capitalize())
            speed = self._bridge.view.bytes_per_s(task, now)
            self._done.setText(_figures(task, speed, now) if task.total else "")
            self._bar.setVisible(bool(task.total) or task.state is State.RUNNING)
            self._bar.set_share(task.done / task.total if task.total else None)

    def _show_alarm(self) -> None:
        changes = self._account.to_review
        advice = tr("If that was not you, it can be put back from the copy.")
        if len(changes) > 1:
            others = tr("{number:,} large losses need your review", number=len(changes))
            advice = tr("{trouble}. {advice}", trouble=others, advice=advice)
        self._alarm.tell(Fault("", changes[0].message, advice) if changes else None)

    def _review_changes(self) -> None:
        for change in self._account.to_review[:1]:
            self.changes_wanted.emit(self._name, change.id)

    def _waiting(self) -> list[Conflict]:
        return [c for c in self._bridge.view.conflicts if c.choices and c.account == self._name]

    def _show_question(self) -> None:
        waiting = self._waiting()
        first = waiting[0].message if waiting else ""
        self._question.tell(Fault("", two_way.waiting(len(waiting)), first) if waiting else None)

    def _review(self) -> None:
        for conflict in self._waiting()[:1]:
            open_conflict(self.window(), self._bridge, conflict)

    def _review_losses(self) -> None:
        review_losses(self.window(), self._bridge, self._name)

    def _show_quota(self) -> None:
        budgets = [use for use in self._account.budgets if use.period == "day"]
        share = max((budget.used / budget.limit for budget in budgets), default=0)
        hourly = any(each.limits().user_calls_per_hour for each in self._provider.services)
        unlimited = "–" if hourly else tr("No limit")
        self._budget.value.setText(f"{share:.0%}" if budgets else unlimited)
        uses = "\n".join(map(words.budget, budgets))
        self._budget.setToolTip(uses)
        self._meter.setAccessibleDescription(uses)
        self._meter.setVisible(bool(budgets))
        self._meter.set_share(share)
        restyle(self._meter, "tone", "warning" if share >= _NEARLY_USED else "")

    def _toggle_pause(self) -> None:
        self._actions.ask(Client.resume if self._condition.paused else Client.pause)


def _figures(task: TaskStatus, bytes_per_s: float, now: float) -> str:
    left, end = words.left(task, now), task.finish_at or now
    when = time.strftime("%H:%M" if end - now < 86_400 else "%Y-%m-%d", time.localtime(end))
    parts = [
        tr("{done} of {total}", done=f"{task.done:,}", total=f"{task.total:,}"),
        words.size(task.downloaded_bytes) if task.downloaded_bytes else "",
        rate(bytes_per_s) if bytes_per_s else "",
        left,
        left and tr("done by {when}", when=when),
    ]
    return "  ·  ".join(filter(None, parts))


def _unpublished(account: AccountStatus) -> Fault | None:
    if not account.unpublished:
        return None
    more = "…" if account.unpublished > len(account.first_unpublished) else ""
    names = series([*account.first_unpublished, more])
    return Fault("", services.unpublished(account.unpublished), names)


def _note(account: AccountStatus, task: TaskStatus | None) -> str:
    notes = []
    if task and task.waiting_for is Wait.QUOTA and task.error:
        notes.append(shown(task.error.message))
    if settled := account.conflicts_settled:
        notes.append(tr("{conflicts} settled: see Problems.", conflicts=count(settled, "conflict")))
    if account.pace < 1:
        notes.append(tr("Slowed to {pace:.0%} while the service is struggling.", pace=account.pace))
    if task and task.finish_at:
        notes.append(words.downloaded_today(account))
    return joined(notes).strip()

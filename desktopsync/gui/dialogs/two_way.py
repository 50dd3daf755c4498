"""Turning two-way sync on, after a preview, and off."""

from functools import partial

from PySide6.QtWidgets import QCheckBox, QComboBox, QTreeWidget, QTreeWidgetItem, QWidget

from desktopsync.core import registry
from desktopsync.core.accounts import Account
from desktopsync.core.status import Preview
from desktopsync.gui.bridge import Bridge
from desktopsync.gui.condition import Look
from desktopsync.gui.dialogs.signin import SignInForm
from desktopsync.gui.widgets import theme
from desktopsync.gui.widgets.basic import STRETCH, ElidedLine, Text, box, column, explained, row
from desktopsync.ipc import plans
from desktopsync.ipc.client import Client
from desktopsync.ipc.two_way import ABOUT, LOSER, RULES, TwoWay, about_deletions, about_saves
from desktopsync.text import services
from desktopsync.text.language import joined, shown, tr

_HEIGHT_IN_LINES = 12


class TwoWayForm(SignInForm):
    def __init__(self, parent: QWidget, bridge: Bridge, name: str, account: Account) -> None:
        detail = joined(
            (
                shown(about_saves(account) or ABOUT),
                tr("You see what would be sent before it starts."),
            )
        )
        super().__init__(
            parent, bridge, tr("Two-way sync for {name}", name=name), detail, tr("Save")
        )
        self._name = name
        self._account = account
        self._before = TwoWay.of(account)
        self._seen: TwoWay | None = None
        """The settings whose preview is on show."""
        several = len(registry.provider(account.kind).services) > 1
        self._ticks = {
            service: QCheckBox(services.title(service) if several else tr("Send local changes"))
            for service in account.services
        }
        self._deletions = QCheckBox(tr("Send deletions too"))
        self._rule = QComboBox()
        self._rule.setAccessibleName(tr("When both sides changed the same thing"))
        self._rule.addItems([shown(rule) for rule in RULES.values()])
        self._rule.setCurrentIndex(list(RULES).index(self._before.conflicts))
        self._deletions.setChecked(self._before.send_deletions)
        for service, tick in self._ticks.items():
            tick.setChecked(service in self._before.services)

        self._plan = QTreeWidget()
        self._summary = Text(role="strong")
        self._plan.setAccessibleName(tr("What a sync would do"))
        self._plan.setHeaderHidden(True)
        self._plan.setUniformRowHeights(True)
        self._plan.setFixedHeight(_HEIGHT_IN_LINES * self.fontMetrics().height())
        self._preview = box(column(self._summary, self._plan))
        rule = column(
            ElidedLine(self._rule.accessibleName()), self._rule, Text(shown(LOSER), "muted"), gap=5
        )
        deletions = explained(self._deletions, shown(about_deletions(account.kind)))
        self._rules = box(column(deletions, rule, gap=12))
        ticks = row(*self._ticks.values(), STRETCH, gap=18)
        self.add(
            column(ElidedLine(tr("Send local changes to")), ticks, gap=7) if several else ticks
        )
        self.add(column(self._rules, self._preview, gap=16))
        for tick in *self._ticks.values(), self._deletions:
            tick.toggled.connect(self._changed)
        self._rule.currentIndexChanged.connect(self._changed)
        self._changed()

    def send(self) -> None:
        wanted = self._wanted()
        if wanted.sends_more_than(self._before) and wanted != self._seen:
            call = partial(Client.preview, name=self._name, as_if=wanted.as_if(self._account))
            self.wait_for(tr("Comparing both sides…"), call, self._show)
        else:
            self.begin(partial(Client.set_two_way, name=self._name, wanted=wanted))

    def _wanted(self) -> TwoWay:
        on = tuple(service for service, tick in self._ticks.items() if tick.isChecked())
        rule = list(RULES)[self._rule.currentIndex()]
        return TwoWay(on, self._deletions.isChecked(), rule)

    def _changed(self) -> None:
        wanted = self._wanted()
        self._seen = None
        self._preview.hide()
        self._rules.setEnabled(bool(wanted.services))
        if not wanted.services:
            self._deletions.setChecked(False)
        if wanted.sends_more_than(self._before):
            self.confirm.relabel(tr("Preview"))
        elif self._before.services and not wanted.services:
            self.confirm.relabel(tr("Turn off"))
        else:
            self.confirm.relabel(tr("Save"))

    def _show(self, previews: list[Preview]) -> None:
        if self.closed:
            return
        self._seen = self._wanted()
        steps = plans.steps(previews)
        self._summary.setText(plans.summary(previews))
        self._plan.clear()
        for step in reversed(steps):  # what matters most goes on top
            item = QTreeWidgetItem(self._plan, [step.heading])
            item.addChildren([QTreeWidgetItem([path]) for path in step.paths])
            item.setExpanded(step.risky or len(steps) == 1)
            if step.risky:
                item.setIcon(0, theme.state_icon(Look.ATTENTION))
        self._plan.setVisible(bool(steps))
        self._preview.show()
        self.confirm.relabel(tr("Turn on"))
        self.set_busy(False)

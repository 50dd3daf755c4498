"""Tries what is assumed of an account's provider, and shows a table to copy."""

from functools import partial
from html import escape

from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QCheckBox, QDialogButtonBox, QTextBrowser, QWidget

from desktopsync.core.probing import ProbeReport, ProbeRow, Verdict
from desktopsync.core.status import AccountStatus, Fault
from desktopsync.gui.bridge import Bridge
from desktopsync.gui.dialogs.signin import SignInForm
from desktopsync.gui.widgets.basic import Button, Text, box, column
from desktopsync.ipc.client import Client
from desktopsync.text import probing
from desktopsync.text.language import joined, shown, tr

_HEIGHT_IN_LINES = 14


class ProbeForm(SignInForm):
    width_in_lines = 46

    def __init__(self, parent: QWidget, bridge: Bridge, name: str) -> None:
        detail = tr(
            "Tries what DesktopSync assumes of this account's provider. It only reads, unless "
            "you tick the box."
        )
        super().__init__(
            parent, bridge, tr("Check the provider of {name}", name=name), detail, tr("Start")
        )
        self._name = name
        self.report: ProbeReport | None = None
        self._write = QCheckBox(tr("Also try writing"))
        self.add(column(self._write, Text(shown(probing.WRITING), "muted"), gap=4))
        self._summary, self._table = Text(role="strong"), QTextBrowser()
        self._table.setAccessibleName(tr("Findings"))
        self._table.setFixedHeight(_HEIGHT_IN_LINES * self.fontMetrics().height())
        shareable = Text(shown(probing.SHAREABLE), "muted")
        self._result = box(column(self._summary, self._table, shareable, gap=8))
        self.body.addWidget(self._result)
        self._copy = Button(tr("Copy"), self._copy_table)
        self._allow = Button(tr("Allow writing…"), self._ask_permission)
        for button in self._copy, self._allow:
            self.buttons.addButton(button, QDialogButtonBox.ButtonRole.ActionRole)
        self._show(None)

    def send(self) -> None:
        self._show(None)
        call = partial(Client.probe, name=self._name, write=self._write.isChecked())
        self.wait_for(tr("This can take a minute or two…"), call, self._ended)

    def signed_in(self, account: AccountStatus | None) -> None:
        if account:
            self.send()
        else:  # the permission lies with the token or the key
            self.set_busy(False)
            self._allow.hide()

    def accept(self) -> None:
        """It stays open after a sign-in."""
        self._address.hide()

    def _ended(self, report: ProbeReport) -> None:
        if not self.closed:
            self.set_busy(False)
            self._show(report)
        elif report.left:
            self.bridge.refused.emit(
                Fault("SyncError", joined(map(shown, probing.leftovers(report))))
            )

    def _show(self, report: ProbeReport | None) -> None:
        self.report = report
        self._result.setVisible(bool(report))
        self._copy.setVisible(bool(report))
        self._allow.setVisible(bool(report and report.read_only))
        if report:
            self.cancel.setText(tr("Close"))
            self._summary.setText(joined(map(shown, probing.conclusions(report))))
            self._table.setHtml(_html(report))

    def _copy_table(self) -> None:
        if self.report:
            QGuiApplication.clipboard().setText("\n".join(probing.as_markdown(self.report)) + "\n")

    def _ask_permission(self) -> None:
        services = self.report.read_only if self.report else []
        self._result.hide()
        self.begin(partial(Client.begin_allow_restore, to=self._name, services=services))


def _html(report: ProbeReport) -> str:
    lines = []
    for service in dict.fromkeys(row.service for row in report.rows):
        lines.append(
            f'<tr><td colspan="2"><h3>{escape(shown(probing.title(service)))}</h3></td></tr>'
        )
        lines += map(_line, probing.rows_to_show(report, service))
    return f'<table cellpadding="3">{"".join(lines)}</table>'


def _line(row: ProbeRow) -> str:
    verdict, said = (escape(shown(text)) for text in (probing.verdict(row), probing.statement(row)))
    weight = "bold" if row.verdict is Verdict.FAILED else "normal"
    cells = f"<td><nobr>{verdict}&emsp;</nobr></td><td>{said}</td>"
    return f'<tr style="font-weight: {weight}">{cells}</tr>'

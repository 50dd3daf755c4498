"""The inputs that come of a provider's fields."""

from collections.abc import Iterable, Mapping
from typing import Any

from msgspec import NODEFAULT
from PySide6.QtWidgets import QCheckBox

from desktopsync.core.errors import BadInput, HostNotAllowed
from desktopsync.core.messages import term
from desktopsync.core.registry import ALLOWED_HOSTS, Field, Provider
from desktopsync.core.status import Fault
from desktopsync.gui.dialogs.base import Dialog, FormField
from desktopsync.gui.dialogs.signin import SignInForm
from desktopsync.gui.widgets.basic import STRETCH, Notice, Part, Text, column, explained, row
from desktopsync.text.language import shown, tr


class Inputs:
    """`values` are filled in, by the names of the fields."""

    def __init__(self, form: SignInForm, provider: Provider, values: Mapping[str, Any]) -> None:
        self._form = form
        self._provider = provider
        self._values = values
        self._switches: dict[str, QCheckBox] = {}
        self._ticks: dict[str, dict[str, QCheckBox]] = {}
        self._texts: dict[Field, FormField] = {}
        self._allowed: list[str] = list(values.get(ALLOWED_HOSTS, ()))
        self.secret_field: FormField | None = None

    def add(self, fields: Iterable[Field]) -> None:
        """To the form's present page. Texts that have a default are folded away."""
        folded = []
        for field in fields:
            default = self._provider.default(field)
            value = self._values.get(field.name)
            if field.secret:
                self.secret_field = self._form.password_field(shown(term(field.title)))
                self._form.add(self._with_help(field, self.secret_field))
            elif field.name == ALLOWED_HOSTS:
                continue  # each is asked about when it turns up
            elif field.among:
                self._form.add(self._among(field, value or default))
            elif isinstance(default, bool):
                self._form.add(self._switch(field, default if value is None else value))
            elif default is NODEFAULT or not field.folded:
                self._form.add(self._text(field, value))
            else:
                folded.append(self._text(field, value))
        if folded:
            self._form.fold(tr("More options"), *folded)

    @property
    def secret(self) -> str | None:
        return self.secret_field.edit.text() if self.secret_field else None

    def options(self) -> dict[str, Any]:
        """A text that was left empty stands for its default."""
        options = {f.name: t.text or self._provider.default(f) for f, t in self._texts.items()}
        options |= {name: tick.isChecked() for name, tick in self._switches.items()}
        for name, ticks in self._ticks.items():
            options[name] = [value for value, tick in ticks.items() if tick.isChecked()]
        return options | ({ALLOWED_HOSTS: self._allowed[:]} if self._allowed else {})

    def are_ticked(self) -> bool:
        """If not, the form says so."""
        ticked = all(self.options()[name] for name in self._ticks)
        if not ticked:
            fault = Fault(BadInput.__name__, tr("Nothing is ticked."), tr("Tick at least one."))
            self._form.fail(fault)
        return ticked

    def ask_about_host(self, fault: Fault) -> None:
        """If that is the fault. After a yes, the form is sent again."""
        if self._form.closed or not (fault.is_a(HostNotAllowed) and (host := fault.host)):
            return

        def allow() -> None:
            self._allowed.append(host)
            self._form.send()

        title = tr("Send your login to this server?")
        question = Dialog(self._form, title, tr("It has not been sent there yet."), tr("Allow"))
        question.body.addWidget(notice := Notice("info"))
        notice.tell(fault)
        question.accepted.connect(allow)
        question.open()
        question.cancel.setDefault(True)  # Enter has just been pressed, and may be again
        question.cancel.setFocus()

    def _among(self, field: Field, ticked: Any) -> Part:
        ticks = self._ticks[field.name] = {}
        for value, label in field.among:
            ticks[value] = QCheckBox(shown(term(label)))
            ticks[value].setChecked(value in ticked)
        return row(*ticks.values(), STRETCH, gap=24)

    def _switch(self, field: Field, on: bool) -> Part:
        tick = self._switches[field.name] = QCheckBox(shown(term(field.title)))
        tick.setChecked(on)
        return explained(tick, shown(term(field.help))) if field.help else tick

    def _text(self, field: Field, value: object) -> Part:
        default = self._provider.default(field)
        required = default is NODEFAULT
        hint = "" if required or default is None else str(default)
        line = self._texts[field] = self._form.field(
            shown(term(field.title)), hint, required=required
        )
        line.edit.setText("" if value is None else str(value))
        line.edit.textChanged.connect(lambda: self._allowed.clear())  # for what stood there then
        if field.directory or field.files:
            line.browse_for(shown(term(field.files)) or None)
        return self._with_help(field, line)

    def _with_help(self, field: Field, line: FormField) -> Part:
        if field.link:
            label, url = field.link
            link = self._form.link(shown(term(label)), lambda: url)
            link.setToolTip(url)
            line.beside(link)
        return column(line, Text(shown(term(field.help)), "muted"), gap=6) if field.help else line

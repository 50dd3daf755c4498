"""The further account that the mail wizard offers, with the same password."""

from collections.abc import Callable
from functools import partial
from typing import Any

from PySide6.QtWidgets import QCheckBox

from desktopsync.core import registry
from desktopsync.core.status import AccountStatus, Fault, Offer
from desktopsync.gui.accounts.fields import AddAccount
from desktopsync.gui.accounts.wizard import Wizard
from desktopsync.gui.widgets.basic import Text, box, column, row
from desktopsync.ipc.client import Client
from desktopsync.ipc.offers import beside_mail
from desktopsync.text.language import joined, shown, tr


class OfferTick:
    """Hidden until the engine has something to offer."""

    def __init__(self, form: Wizard) -> None:
        self._form = form
        self._offer: Offer | None = None
        self._given: dict[str, Any] = {}
        self._tick, self._meaning = QCheckBox(), Text(role="muted")
        self.widget = box(column(self._tick, row(24, self._meaning, gap=0), gap=2))
        self.widget.hide()

    def look_for(self, address: str, host: str) -> None:
        asking = partial(Client.offers, address=address, host=host)
        self._form.bridge.ask(asking, self._show, failed=lambda _: None)  # mail works without

    @property
    def wanted(self) -> bool:
        return self._tick.isChecked()

    def untick(self) -> None:
        self._tick.setChecked(False)

    def add(
        self,
        password: str,
        ca_file: str,
        done: Callable[[AccountStatus], None],
        failed: Callable[[Fault], None],
    ) -> None:
        assert self._offer
        form = self._form
        given = beside_mail(self._offer, form.name.text, form.folder.text, ca_file)
        self._given = given

        def added(account: AccountStatus) -> None:
            if not form.closed:
                self.untick()
                self.widget.hide()
            done(account)

        form.wait_for(
            tr("Looking for your {what}…", what=self._offer.what),
            lambda client: client.finish_sign_in(client.begin_add(**given), password),
            added,
            failed,
        )

    def hand_over(self, password: str, fault: Fault) -> None:
        """To the account's own wizard, where the person can put right what failed."""
        assert self._offer
        form, given = self._form, self._given
        said = Fault(
            "",
            tr("Your mail is added, but not yet your {what}.", what=self._offer.what),
            tr("Try again here, or cancel to keep only the mail."),
        )
        wizard = AddAccount(form.owner, form.bridge, registry.provider(given["kind"]), values=given)
        wizard.take_over(given["name"], given["folder"] or "", password, said, fault)

    def _show(self, offers: list[Offer]) -> None:
        if self._form.closed or not offers or not self._form.confirm.isEnabled():
            return
        self._offer = offer = offers[0]
        self._tick.setText(tr("Also copy my {what}", what=offer.what))
        check = tr("Check that it is your provider's: it gets your login.") if offer.hosts else ""
        goes = tr("The same password goes to {server}.", server=offer.server)
        self._meaning.setText(joined(filter(None, (goes, check, shown(offer.note)))))
        self._tick.setAccessibleDescription(self._meaning.text())
        self._tick.setChecked(not offer.hosts)
        self.widget.show()

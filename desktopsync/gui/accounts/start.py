"""Where every new account starts: the address, which picks the wizard, or another kind."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from PySide6.QtWidgets import QGridLayout, QRadioButton, QWidget

from desktopsync.config import built_in
from desktopsync.connectors.mail.settings import GMAIL_HOSTS, MailKind
from desktopsync.core import registry
from desktopsync.core.messages import term
from desktopsync.core.registry import Setup
from desktopsync.core.status import Fault, MailServer
from desktopsync.gui.accounts.fields import AddAccount
from desktopsync.gui.accounts.google import AddGoogle
from desktopsync.gui.accounts.mail import AddMail
from desktopsync.gui.accounts.wizard import Wizard
from desktopsync.gui.bridge import Bridge
from desktopsync.gui.dialogs.archives import OpenCopy
from desktopsync.gui.dialogs.base import Dialog
from desktopsync.gui.dialogs.importing import ImportForm
from desktopsync.gui.widgets.basic import Button, Text, explained, tip
from desktopsync.ipc.client import Client
from desktopsync.text import addresses, sign_in
from desktopsync.text.language import shown, tr

Opener = Callable[[QWidget, Bridge], Dialog]


class _Other(NamedTuple):
    icon: str
    name: str
    about: str
    act: Callable[[], object]


class AddStart(Wizard):
    def __init__(self, parent: QWidget, bridge: Bridge) -> None:
        super().__init__(parent, bridge, tr("Add account"), tr("Continue"))
        self._progress.hide()  # how long the way is depends on the answer
        self._gmail: MailServer | None = None
        self._unknown: tuple[str, MailKind] | None = None
        """What the person has been told has no server."""

        detail = tr("To find the server, only the part after the @ is looked up.")
        self.page(tr("What is your mail address?"), detail, partial(self._look_up, "imap"))
        self._mail = self.field(tr("Mail address"), "you@example.com", required=True)
        self.add(self._mail)
        self._rows.addSpacing(12)
        self.add(Text(tr("Or add something else"), "muted"))
        grid = QGridLayout()
        grid.setSpacing(8)
        for number, other in enumerate(self._others()):
            button = Button(other.name, other.act, other.icon)
            button.setAccessibleDescription(other.about)
            button.setToolTip(tip(other.about))
            button.setAutoDefault(True)  # so that Enter takes the one in focus
            grid.addWidget(button, *divmod(number, 2))
        self.add(grid)
        self._ways_page()

    def _others(self) -> Iterator[_Other]:
        def opens(wizard: Opener) -> Callable[[], None]:
            return partial(self._open, wizard)

        for provider in registry.providers().values():
            title, about = shown(term(provider.title)), shown(term(provider.about))
            if provider.setup is Setup.FIELDS:
                wizard = partial(AddAccount, provider=provider)
                tile = shown(term(provider.tile)) or title
                yield _Other(provider.icon, tile, about, partial(self._with_address, wizard))
            elif provider.setup is Setup.GOOGLE:
                yield _Other(provider.icon, title, about, partial(self._with_address, AddGoogle))
        about = shown(term(registry.provider("imap").about))
        by_hand = partial(self._with_address, AddMail)
        yield _Other("server", tr("Enter the server myself"), about, by_hand)
        local = partial(self._with_address, partial(AddMail, local=True))
        about = tr("Such as DavMail or Proton Mail Bridge")
        yield _Other("link", tr("A bridge on this computer"), about, local)
        about = tr("From a Takeout, Outlook, Thunderbird or Apple Mail")
        yield _Other("save", tr("Import old mail"), about, opens(ImportForm))
        about = tr("From another computer or an old disk")
        yield _Other("archive", tr("Open an existing copy"), about, opens(OpenCopy))
        yield _Other("inbox", tr("Use POP3"), tr("If your provider has nothing else"), self._pop3)

    def _ways_page(self) -> None:
        detail = tr("You can add the other way later, as a second account.")
        self.page(tr("How should DesktopSync reach Google?"), detail, self._choose_way)
        self._built_in = QRadioButton(tr("Everything, with one click"))
        self._mail_only = QRadioButton(shown(sign_in.MAIL_ONLY))
        self._own = QRadioButton(shown(sign_in.OWN_PROJECT))
        if bundled := built_in.google_client_file():
            meaning = tr("Gmail, Calendar, Contacts and Drive, with permission only to read.")
            self.add(explained(self._built_in, meaning))
        meaning = tr(
            "It needs 2-Step Verification. The password could also send and delete mail, though "
            "DesktopSync only reads. Contacts and Drive are not copied. For each calendar, add a "
            "“Calendar feed” afterwards."
        )
        self.add(explained(self._mail_only, meaning))
        meaning = tr(
            "Gmail, Calendar, Contacts and Drive, with permission only to read. It is free, and "
            "takes seven steps in Google's console for developers, once."
        )
        self.add(explained(self._own, meaning))
        self.add(Text(shown(sign_in.LARGE_MAILBOX), "muted"))
        self._ways = self._built_in, self._mail_only, self._own
        (self._built_in if bundled else self._mail_only).setChecked(True)

    def _pop3(self) -> None:
        if self._mail.text:
            self._look_up("pop3")
        else:
            self._open(partial(AddMail, kind="pop3"))

    def _look_up(self, kind: MailKind) -> None:
        if not (address := addresses.as_meant(self._mail.text)):
            remedy = tr("Type all of it, such as you@example.com, or choose something else.")
            self.fail(Fault("BadInput", tr("That is not a mail address."), remedy))
            return
        self._mail.edit.setText(address)
        if self._unknown == (address, kind):
            self._with_address(partial(AddMail, kind=kind, searched=True))
            return

        def take(found: MailServer | None) -> None:
            if self.closed:
                return
            if not found:
                self._unknown = address, kind
                said = tr("No {kind} server was found for {user}.", kind=kind.upper(), user=address)
                remedy = tr(
                    "Check the spelling. If it is right, press “{button}” again to enter the "
                    "server yourself.",
                    button=tr("Continue") if kind == "imap" else tr("Use POP3"),
                )
                self.fail(Fault("BadInput", said, remedy))
            elif kind == "imap" and found.host.endswith(GMAIL_HOSTS):
                self._gmail = found
                self.go_on()
            else:
                self._with_address(partial(AddMail, kind=kind, found=found))

        call = partial(Client.look_up, address=address, kind=kind)
        self.wait_for(tr("Looking for the server…"), call, take)

    def _choose_way(self) -> None:
        if self._mail_only.isChecked():
            self._with_address(partial(AddMail, found=self._gmail))
        else:
            self._with_address(partial(AddGoogle, own=self._own.isChecked()))

    def _with_address(self, wizard: Callable[..., Dialog]) -> None:
        self._open(partial(wizard, address=self._mail.text))

    def _open(self, opener: Opener) -> None:
        owner, bridge, address = self.owner, self.bridge, self._mail.text
        page, gmail, ticks = self._at, self._gmail, [way.isChecked() for way in self._ways]

        def come_back() -> None:
            start = AddStart(owner, bridge)
            start._mail.edit.setText(address)
            start._gmail = gmail
            start._ways[ticks.index(True)].setChecked(True)
            start.open()
            start.show_page(page)

        self.reject()
        dialog = opener(owner, bridge)
        if isinstance(dialog, Wizard):
            dialog.before = come_back
        dialog.open()

"""The first run, and the choice of provider that every new account starts with."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QSize, Qt
from PySide6.QtWidgets import QWidget

from desktopsync.core import registry
from desktopsync.core.messages import term
from desktopsync.core.registry import Setup
from desktopsync.gui.accounts.fields import AddAccount
from desktopsync.gui.accounts.google import AddGoogle
from desktopsync.gui.accounts.mail import AddMail
from desktopsync.gui.bridge import Bridge
from desktopsync.gui.dialogs.archives import OpenCopy
from desktopsync.gui.dialogs.base import Dialog
from desktopsync.gui.dialogs.importing import ImportForm
from desktopsync.gui.widgets.basic import STRETCH, Button, ElidedLine, Glyph, Text, column, row
from desktopsync.text.language import shown, tr


class Welcome(QWidget):
    def __init__(self, bridge: Bridge) -> None:
        super().__init__()
        self._bridge = bridge
        pitch = Text(tr("Keep a copy of your mail and documents on your own disk."), "title")
        pitch.setAlignment(Qt.AlignmentFlag.AlignCenter)
        start = Button(
            tr("Add account"), lambda: add_account(self.window(), bridge), "add", "primary"
        )
        start.setMinimumWidth(10 * self.fontMetrics().height())
        logo = row(STRETCH, Glyph("app", 96), STRETCH)
        old_mail = Button(tr("Import old mail"), partial(self._start, ImportForm), "save")
        existing = Button(tr("Open an existing copy"), partial(self._start, OpenCopy), "archive")
        closed = Text(tr("Locked out, or is the account gone? These need no login."), "muted")
        closed.setAlignment(Qt.AlignmentFlag.AlignCenter)
        action = row(STRETCH, start, STRETCH)
        others = column(closed, row(STRETCH, old_mail, existing, STRETCH), gap=12)
        self.setLayout(column(STRETCH, logo, pitch, action, 8, others, STRETCH, gap=24, margin=24))

    def _start(self, form: Callable[[QWidget, Bridge], Dialog]) -> None:
        if may_add(self.window()):
            form(self.window(), self._bridge).open()


def add_account(parent: QWidget, bridge: Bridge) -> None:
    if may_add(parent):
        _Providers(parent, bridge).open()


def may_add(parent: QWidget) -> bool:
    """The demo may not, and says why."""
    if not parent.window().property("sample"):
        return True
    detail = tr(
        "The demo forgets its accounts when it ends. To add your own, quit it and start the "
        "real app: run desktopsync, without the word demo."
    )
    dialog = Dialog(parent, tr("This is the demo"), detail, tr("OK"))
    dialog.cancel.hide()
    dialog.open()
    return False


class _Providers(Dialog):
    def __init__(self, parent: QWidget, bridge: Bridge) -> None:
        detail = tr("You can add more accounts later.")
        super().__init__(parent, tr("What would you like a copy of?"), detail, "")

        def start(wizard: Callable[[QWidget, Bridge], Dialog]) -> None:
            self.accept()
            wizard(parent, bridge).open()

        def tile(kind: str, name: str, wizard: Callable[[QWidget, Bridge], Dialog]) -> None:
            provider = registry.provider(kind)
            about = shown(term(provider.about))
            self.body.addWidget(_Tile(provider.icon, name, about, partial(start, wizard)))

        tile("google", "Google", AddGoogle)
        tile("imap", tr("Other mail"), partial(AddMail, kind="imap"))
        for kind, provider in registry.providers().items():
            if provider.setup is Setup.FIELDS:
                tile(kind, shown(term(provider.title)), partial(AddAccount, provider=provider))
        old = tr("From a Takeout, Outlook, Thunderbird or Apple Mail")
        existing = tr("From another computer or an old disk")
        for icon, name, about, form in (
            ("save", tr("Import old mail"), old, ImportForm),
            ("archive", tr("Open an existing copy"), existing, OpenCopy),
        ):
            self.body.addWidget(_Tile(icon, name, about, partial(start, form)))
        pop3 = partial(AddMail, kind="pop3")
        self.footer.insertWidget(0, Button(tr("Use POP3"), partial(start, pop3), role="quiet"))
        self.confirm.hide()


class _Tile(Button):
    def __init__(self, icon: str, name: str, about: str, act: Callable[[], object]) -> None:
        super().__init__("", act)
        self.setAccessibleName(name)
        self.setAccessibleDescription(about)
        self.setAutoDefault(True)  # so that Enter takes the one in focus
        glyph = Glyph(icon, 24, "accent_text", padding=10)
        glyph.setObjectName("avatar")
        text = column(ElidedLine(name, "name"), ElidedLine(about, "muted"), gap=2)
        self._layout = row(glyph, text, gap=14, margin=10)
        self.setLayout(self._layout)

    def sizeHint(self) -> QSize:
        return self._layout.sizeHint()

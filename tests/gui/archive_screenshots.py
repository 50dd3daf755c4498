"""Pictures of importing and of archives. It is run like `screenshots`."""

import os
import sys
import tempfile
import zipfile
from pathlib import Path

from msgspec.structs import replace
from PySide6.QtCore import QSize
from PySide6.QtGui import QFont
from PySide6.QtWidgets import QApplication, QLineEdit

from desktopsync.config.languages import translations
from desktopsync.ipc.client import Client
from desktopsync.text import language
from tests.gui.screenshots import dialog_of, save, wait

MESSAGE = (
    "From {0}@xxx Mon Jan  1 00:00:00 2018\nX-Gmail-Labels: Inbox\nFrom: shop@example.com\n"
    "Subject: Order {0}\nDate: Mon, 1 Jan 2018 00:00:00 +0000\n\nThank you.\n\n"
)
CONTACT = "BEGIN:VCARD\r\nVERSION:3.0\r\nFN:Shop {0}\r\nN:{0};Shop;;;\r\nEND:VCARD\r\n"


def old_mail(home):
    (home / ".thunderbird/x.main/Mail").mkdir(parents=True)
    (home / ".thunderbird/profiles.ini").write_text("[Profile0]\nName=default\nPath=x.main\n")
    (home / "Downloads").mkdir()
    with zipfile.ZipFile(
        takeout := home / "Downloads/takeout-20260301T090000Z-001.zip", "w"
    ) as parts:
        parts.writestr("Takeout/Mail/All mail.mbox", "".join(map(MESSAGE.format, range(1, 2401))))
        parts.writestr("Takeout/Contacts/All/All.vcf", "".join(map(CONTACT.format, range(35))))
        parts.writestr("Takeout/Google Photos/beach.jpg", b"\xff\xd8\xff\xe0")
    return str(takeout)


def pictures(app, takeout, suffix, folder):
    from desktopsync.gui.accounts.welcome import add_account
    from desktopsync.gui.dialogs.archives import CloseAccount, OpenCopy
    from desktopsync.gui.dialogs.copies import RemoveAccount
    from desktopsync.gui.dialogs.importing import ImportForm

    window, bridge, client = app.window, app.bridge, Client()

    def picture(name, widget=None):
        widget = widget or dialog_of(app)
        if folder or name == "import":
            save(widget, folder, f"{name}-{suffix}")
        return widget

    wait(1)
    picture("welcome", window)
    add_account(window, bridge)
    picture("add").reject()
    (form := ImportForm(window, bridge)).open()
    form.sources.add([takeout])
    wait(0.6)
    form.findChildren(QLineEdit)[-1].setText("~/DesktopSync/Old mail")
    picture("import")
    form.confirm.click()
    while form.confirm.isVisible():
        wait(0.02)
    picture("importing", form)
    picture("import-report").reject()
    picture("archive", window)
    [archive] = client.accounts()
    client.remove(archive.name)
    OpenCopy(window, bridge, archive.folder).open()
    picture("open-copy").reject()
    live = client.add_archive(archive.name, archive.folder)
    for name, dialog in ("remove", RemoveAccount), ("close", CloseAccount):
        dialog(window, bridge, replace(live, archive=False)).open()
        picture(name).reject()
    client.remove(archive.name, erase=True)


def main(spoken, folder=None):
    qt = QApplication([])
    qt.setStyle("Fusion")
    qt.setFont(QFont(["Inter", "Noto Sans CJK SC"], 10))
    if spoken != "en":
        language.use(translations(spoken))
    from desktopsync.gui.shell.app import App

    with tempfile.TemporaryDirectory() as home:
        os.environ.update(HOME=home, DESKTOPSYNC_HOME=f"{home}/profile")
        takeout = old_mail(Path(home))
        app = App(Client().profile, (sys.executable, "-m", "desktopsync", "daemon"))
        try:
            app.window.resize(QSize(1120, 720).boundedTo(qt.primaryScreen().availableSize()))
            app.window.present()
            while not app.bridge.view.connected:
                wait(0.2)
            for shade in ("light", "dark") if folder else ("light",):
                Client().put_setting(("app", "theme"), shade)
                pictures(app, takeout, f"{shade}-{spoken}", folder)
        finally:
            app.close()


if __name__ == "__main__":
    main(*sys.argv[1:])

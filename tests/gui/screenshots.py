"""Pictures of the demo's window. With a FOLDER, of every page; without, those in docs/images/.

tests/rig/desktop.sh --size 2400x1800 .venv/bin/python -m tests.gui.screenshots en|zh_CN [FOLDER]
"""

import subprocess
import sys
from pathlib import Path

from PySide6.QtCore import QEventLoop, QTimer
from PySide6.QtGui import QFont
from PySide6.QtWidgets import QAbstractButton, QApplication, QDialog, QLineEdit

from desktopsync.config.languages import translations
from desktopsync.demo.run import sample_engine
from desktopsync.ipc.client import Client
from desktopsync.text import language
from tests.support import eventually

PAGES = "accounts", "search", "queue", "history", "problems", "settings"
PUBLISHED = {
    "en": [("light", "accounts"), ("dark", "history"), ("light", "search")],
    "zh_CN": [("dark", "accounts")],
}


def wait(seconds):
    """QTest.qWait would keep the interpreter's lock from the engine's threads."""
    loop = QEventLoop()
    QTimer.singleShot(round(1000 * seconds), loop.quit)
    loop.exec()


def save(widget, folder, name):
    file = Path(folder or "docs/images", f"{name}.png")
    file.parent.mkdir(exist_ok=True)
    widget.grab().save(str(file))
    subprocess.run(["mogrify", "-strip", "+dither", "-colors", "255", file], check=True)


def dialog_of(window):
    wait(1.2)
    return next(dialog for dialog in window.findChildren(QDialog) if dialog.isVisible())


def add_account(app, folder):
    """Up to the password, for a provider with a preset: nothing is looked up or sent."""
    from desktopsync.gui.accounts import welcome

    app.window.setProperty("sample", False)
    welcome.add_account(app.window, app.bridge)
    choice = dialog_of(app.window)
    save(choice, folder, "add-light-en")
    tiles = choice.findChildren(QAbstractButton)
    next(tile for tile in tiles if tile.accessibleName() == "Other mail").click()
    wizard = dialog_of(app.window)
    address = next(edit for edit in wizard.findChildren(QLineEdit) if edit.isVisible())
    address.setText("me@fastmail.com")
    for _ in "address", "name":
        wizard.confirm.click()
        wait(1.2)
    save(wizard, folder, "sign-in-light-en")
    wizard.reject()


def main(spoken, folder=None):
    qt = QApplication([])
    qt.setStyle("Fusion")
    qt.setFont(QFont(["Inter", "Noto Sans CJK SC"], 10))
    if spoken != "en":
        language.use(translations(spoken))
    from desktopsync.gui.shell.app import App
    from desktopsync.gui.widgets import theme

    every = [(shade, page) for shade in ("light", "dark") for page in PAGES]
    with sample_engine() as profile:
        client = Client(profile)
        eventually(lambda: all(account.synced_at for account in client.accounts()), 120)
        eventually(lambda: not client.search("").indexing, 120)
        app = App(profile, None, sample=True)
        app.window.resize(1120, 720)
        for shade, page in every if folder else PUBLISHED[spoken]:
            client.put_setting(("app", "theme"), shade)
            theme.apply(shade)
            app.window.show_page(page)
            if page == "search":
                app.window.search.box.setText("发票" if spoken == "zh_CN" else "shipped")
            wait(1.2)
            save(app.window, folder, f"{page}-{shade}-{spoken}")
        if spoken == "en":
            client.put_setting(("look_up", "online"), False)
            client.put_setting(("app", "theme"), "light")
            add_account(app, folder)
        app.close()


if __name__ == "__main__":
    main(*sys.argv[1:])

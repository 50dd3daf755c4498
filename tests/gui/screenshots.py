"""Pictures of the demo's window. With a FOLDER, of every page; without, those in docs/images/.

On a small screen, such as --size 1024x600, they show how everything fits it.

tests/rig/desktop.sh --size 2400x1800 .venv/bin/python -m tests.gui.screenshots en|zh_CN [FOLDER]
"""

import os
import subprocess
import sys
from pathlib import Path

from PySide6.QtCore import QEventLoop, QSize, Qt, QTimer
from PySide6.QtGui import QFont
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton, QApplication, QDialog, QLineEdit, QRadioButton

from desktopsync.config.languages import translations
from desktopsync.demo import samples
from desktopsync.demo.google import GoogleSimulator, Limits
from desktopsync.demo.run import sample_engine
from desktopsync.ipc.client import Client
from desktopsync.text import language
from tests.support import eventually

PAGES = "accounts", "library", "queue", "history", "problems", "settings"
PUBLISHED = {
    "en": [("light", "accounts"), ("dark", "history"), ("light", "library")],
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


def dialog_of(app):
    wait(0.6)
    while app.bridge.view.queue:
        wait(0.2)
    return next(dialog for dialog in app.window.findChildren(QDialog) if dialog.isVisible())


def add_account(app, folder):
    """Up to the password, for a provider with a preset: nothing is looked up or sent."""
    from desktopsync.gui.accounts import welcome

    app.window.setProperty("sample", False)
    welcome.add_account(app.window, app.bridge)
    start = dialog_of(app)
    save(start, folder, "add-light-en")
    address = next(edit for edit in start.findChildren(QLineEdit) if edit.isVisible())
    address.setText("me@fastmail.com")
    for _ in "address", "name":
        dialog_of(app).confirm.click()
        wait(1.2)
    wizard = dialog_of(app)
    save(wizard, folder, "sign-in-light-en")
    wizard.reject()


def library(window, folder, suffix):
    """A message and a filtered search; with a folder, also the page's other states."""
    page = window.library

    def picture(name, *, published=False):
        if folder or published:
            wait(1.5)
            save(window, folder, f"{name}-{suffix}")

    def press(label):
        buttons = page.findChildren(QAbstractButton)
        next(b for b in buttons if b.accessibleName() == language.tr(label)).click()

    picture("library-start")
    wait(1)
    [inbox, *_] = page.tree.findItems(language.tr("Inbox"), Qt.MatchFlag.MatchRecursive)
    page.tree.setCurrentItem(inbox)
    wait(1)
    picture("library", published=True)
    press("Filter")
    page.box.setText("after:2026 before:2027 ")
    press("Top senders")
    picture("library-filter", published=True)
    press("Filter")
    page.box.clear()
    QTest.keyClicks(page.box, "porto")
    picture("library-search")
    page.list.selectAll()
    picture("library-several")
    page.box.setText("is:nonsense ")
    picture("library-refused")
    page.box.clear()
    page.tree.choose_everything()


def suffer_a_loss(client, google, home):
    """In an account of its own, after a few everyday changes."""

    def sync():
        client.sync("sample-family")
        eventually(lambda: not client.queue(), 120)

    samples.fill(box := google.add_user(address := "family@example.com"), 200)
    drive = google.drive.stores[address]
    plan = drive.add_file("Holiday plan.txt", b"Friday: fly to Lisbon\nSaturday: the old town\n")
    sign_in = client.begin_add_google(
        "sample-family",
        client_secrets=google.write_client_file(home / "family.json"),
        services=["gmail", "drive"],
        api_url=google.url,
        folder=home / "copies/sample-family",
    )
    google.approve(sign_in.url, address)
    client.finish_sign_in(sign_in)
    sync()
    ids = list(box.messages)
    for id in ids[:6]:
        box.relabel(id, add=["STARRED", "IMPORTANT"])
    drive.write(plan, b"Friday: fly to Porto\nSaturday: the old town\nSunday: the coast\n")
    sync()
    for id in ids[16:]:
        box.delete(id)
    sync()
    client.index()
    return next((home / "copies/sample-family/Drive").rglob("Holiday plan.txt"))


def undoing(app, client, home, spoken, folder):
    """The Changes page; with a folder, also the alarm and each dialog, in both themes."""
    from desktopsync.gui.dialogs import restore, undo, versions
    from desktopsync.gui.dialogs.copies import RemoveAccount

    window, bridge = app.window, app.bridge

    def picture(name):
        save(dialog := dialog_of(app), folder, f"{name}-{shade}-{spoken}")
        dialog.reject()

    with GoogleSimulator(limits=Limits(units_per_minute=10**9)) as google:
        file = suffer_a_loss(client, google, home)
        for shade in ("light", "dark") if folder else ("light",):
            client.put_setting(("app", "theme"), shade)
            window.show_changes()
            wait(1.2)
            save(window, folder, f"changes-{shade}-{spoken}")
            if not folder:
                break
            window.show_problem("sample-family", None)
            wait(0.5)
            save(window, folder, f"alarm-{shade}-{spoken}")
            undo.Undo(window, bridge, bridge.view.to_review()).open()
            picture("put-back")
            undo.ask_to_purge(window, bridge, [c for c in client.changes() if c.kind == "replaced"])
            picture("purge")
            versions.open_versions(window, bridge, str(file))
            picture("versions")
            (form := restore.MoveToAccount(window, bridge, "sample-family")).open()
            form.findChildren(QRadioButton)[1].click()
            form.confirm.click()
            picture("move")
            (form := restore.UndoLoss(window, bridge, "sample-family")).open()
            save(dialog_of(app), folder, f"undo-a-loss-{shade}-{spoken}")
            form.confirm.click()
            picture("preview")
            (form := RemoveAccount(window, bridge, bridge.view.accounts["sample-family"])).open()
            form.findChildren(QRadioButton)[1].click()
            picture("remove")
        client.remove("sample-family", erase=True)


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
        os.environ["HOME"] = str(profile.config_file.parent)  # so that cards say ~/copies
        app.window.resize(QSize(1120, 720).boundedTo(qt.primaryScreen().availableSize()))
        for shade, page in every if folder else PUBLISHED[spoken]:
            client.put_setting(("app", "theme"), shade)
            theme.apply(shade)
            app.window.show_page(page)
            if page == "library":
                library(app.window, folder, f"{shade}-{spoken}")
            else:
                wait(1.2)
                save(app.window, folder, f"{page}-{shade}-{spoken}")
        if folder or spoken == "en":
            undoing(app, client, profile.config_file.parent, spoken, folder)
        if spoken == "en":
            client.put_setting(("look_up", "online"), False)
            client.put_setting(("app", "theme"), "light")
            add_account(app, folder)
        app.close()


if __name__ == "__main__":
    main(*sys.argv[1:])

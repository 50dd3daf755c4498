"""POP3, look-ups, Microsoft, the fast route and the choice of folders, in the window."""

from pathlib import Path
from urllib.parse import unquote

import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QLineEdit, QPushButton, QTreeWidget

from desktopsync.config.file import Several, put
from desktopsync.ipc.client import Client
from tests.gui.person import ADDRESS, cells, entries
from tests.providers.fixtures import *  # noqa: F403
from tests.providers.internet import settings_xml
from tests.providers.microsoft import CLIENT_ID
from tests.rig.mailrig import PASSWORD


@pytest.fixture
def online(configured, internet, launch):
    """Someone whose look-ups go to `internet`."""
    return launch()


def look_up(person, address):
    person.start_with(address)
    if address.endswith("outlook.com"):
        person.click("I already have a client ID")
        person.go_on_to("Switch on IMAP")
        person.click("Continue")
    person.sees("Name this account")
    person.go_on_to("Sign in to your mail")


def test_an_address_and_a_password_are_enough(online, internet, dovecot):
    server = "imap", "localhost", dovecot.imap, "STARTTLS", "%EMAILLOCALPART%"
    internet.pages["https://autoconfig.shop.test/mail/config-v1.1.xml"] = settings_xml(server)
    look_up(online, f"{dovecot.mailbox(3)}@shop.test")
    online.sees("Found localhost in the settings at autoconfig.shop.test.")
    assert online.dialog.focusWidget().accessibleName() == "Password"
    online.click("Server settings")
    online.fill({"Password": PASSWORD, "CA file": dovecot.ca_file})
    online.click("Add account")
    online.card("shop")
    online.until(lambda: not online.dialog)
    online.sync()
    online.sees("3 items from 1 account")

    online.start_with("me@hoster.test")
    online.sees("No IMAP server was found for me@hoster.test.\nCheck the spelling.")
    online.go_on_to("Name this account")
    online.go_on_to("Sign in to your mail")
    online.sees("No IMAP server was found.")


def test_a_microsoft_address_gets_the_browser_and_no_password(online, microsoft, exchange, browser):
    user = exchange.mailbox(2)
    look_up(online, "me@outlook.com")
    online.sees("Microsoft accepts no passwords.")
    assert "Password" not in online.text()
    online.click("Server settings")
    online.fill({"Server": "localhost", "Port": exchange.imaps, "CA file": exchange.ca_file})
    online.fill({"User name": user, "Microsoft authority": microsoft.authority})
    online.fill({"Client ID": CLIENT_ID})
    for number in range(2):
        online.click("Sign in with Microsoft")
        microsoft.approve(online.find(QLineEdit, "Sign-in address").text(), user)
        online.until(lambda: not online.dialog)
        card = online.card("outlook")
        if number == 0:
            microsoft.refresh_tokens.clear()
            online.sync()
            online.click("Sign in again", card)
    online.sync()
    online.sees("2 items from 1 account")


def test_a_pop3_account_is_added_and_signed_in_again(person, dovecot):
    card = person.add_imap("old", dovecot, dovecot.mailbox(4), "POP3")
    person.sync()
    person.sees("4 items from 1 account")
    assert "POP3" in person.text(card)
    assert "Choose folders…" not in entries(person.find(QPushButton, "More actions", card).menu())
    person.choose("More actions", "Sign in again…", card)
    person.sees(f"at localhost, port {dovecot.pop3s}, over TLS")
    person.fill({"Password": PASSWORD})
    person.click("Sign in")
    person.until(lambda: not person.dialog)


def test_ticks_choose_the_folders(person, dovecot):
    card = person.add_imap("work", dovecot, dovecot.mailbox(30, 6))

    def choose(ticks):
        person.choose("More actions", "Choose folders…", card)
        tree = person.find(QTreeWidget, "Folders")
        person.sees("Mail that is already copied stays")
        for name, on in ticks.items():
            (item,) = tree.findItems(name, Qt.MatchFlag.MatchRecursive)
            item.setCheckState(0, Qt.CheckState.Checked if on else Qt.CheckState.Unchecked)
        person.click("Save")
        person.until(lambda: not person.dialog)
        return [folder.name for folder in Client().folders("work") if not folder.selected]

    assert choose({"工作": False}) == ["工作", "工作/项目 甲"]
    assert Client().account_settings("work").only_folders == ()
    assert choose({"项目 甲": True, "Sent": False}) == ["Sent", "工作"]
    assert choose({"工作": True, "Sent": True}) == []
    assert Client().account_settings("work").only_folders == ()


def test_the_fast_route_is_explained_and_both_budgets_are_shown(
    person, google, client_file, browser, configured
):
    for number in range(80):
        google.mailboxes[ADDRESS].deliver(b"Subject: %d\r\n\r\n" % number + b"x" * 50_000)
    person.fill_in_google("personal", google, client_file)
    person.sees("Google will ask for full access")
    person.click("Use the fast route")
    person.sign_in_to_google(google)
    assert "https://mail.google.com/" in unquote(browser[0])

    imap = Several(imap_port=google.imap.port, imap_ca_file=str(google.imap.ca_file))
    put(configured.config_file, ("accounts", "personal"), imap)
    for service in "gmail", "gmail_imap":
        put(configured.config_file, ("services", service, "user_bytes_per_day"), 300_000)
    card = person.card("personal")
    person.click("Sync now", card)
    for text in "Waiting for quota", " days left", "Gmail API ", "; Gmail IMAP ":
        person.sees(text, card)

    person.choose("More actions", "Sign in again…", card)
    assert person.find(QCheckBox, "Use the fast route").isChecked()
    person.click("Cancel")
    person.click("Queue")
    assert cells(person.window.queue.table)[0][5].endswith(" days")


def test_the_way_to_the_server_is_saved_only_once_the_login_works(person, dovecot, configured):
    card = person.add_imap("work", dovecot, dovecot.mailbox(3))
    put(configured.config_file, ("accounts", "work", "ca_file"), None)
    person.click("Sync now", card)
    person.click("Sign in again", card)
    person.fill({"Password": PASSWORD, "Port": dovecot.imap})
    person.sees("at localhost. The copy stays")
    person.click("STARTTLS")
    person.click("Sign in")
    person.sees("is not trusted", person.dialog)
    assert Client().account_settings("work").port == dovecot.imaps
    person.fill({"CA file": dovecot.ca_file})
    person.click("Sign in")
    person.sees("3 items from 1 account", person.window)
    saved = Client().account_settings("work")
    assert (saved.port, saved.security) == (dovecot.imap, "starttls")


def test_a_moved_copy_is_found_and_no_other_folder_is_taken(person, dovecot, tmp_path):
    card = person.add_imap("work", dovecot, dovecot.mailbox(3))
    other = Path(
        Client()
        .add_imap(
            "other",
            user=dovecot.mailbox(1),
            password=PASSWORD,
            host="localhost",
            port=dovecot.imaps,
            ca_file=dovecot.ca_file,
        )
        .folder
    )
    Client().remove("other")
    person.click("Sync now", card)
    person.sees("3 items from 1 account")
    person.until(lambda: not Client().queue())
    old = Path(Client().account_settings("work").folder)
    new = old.rename(tmp_path / "moved 副本")
    person.click("Sync now", card)
    person.sees("is missing", card)
    person.choose("More actions", "Find the copy…", card)
    for folder, refusal in (tmp_path, "There is no copy of work"), (other, "holds the copy of"):
        person.fill({"Folder": folder})
        person.click("Use this folder")
        person.sees(refusal)
    assert Client().account_settings("work").folder == str(old)
    person.fill({"Folder": new})
    person.click("Use this folder")
    person.until(lambda: not person.dialog and "is missing" not in person.text(card))
    assert (Client().account_settings("work").folder, old.exists()) == (str(new), False)
    assert Client().accounts()[0].total_synced == 3

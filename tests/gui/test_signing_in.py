"""The ways that an address leads, and what the window says when a sign-in is blocked or ends."""

import time

from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QLineEdit

from desktopsync.config.file import put
from desktopsync.ipc.client import Client
from tests.gui.person import ADDRESS, notifications
from tests.providers.fixtures import *  # noqa: F403
from tests.providers.microsoft import CLIENT_ID
from tests.rig.mailrig import PASSWORD


def test_gmail_with_an_app_password_and_then_a_bridge(person, google, dovecot):
    google.add_user(me := "me@gmail.com")
    google.oauth.app_passwords[me] = "abcdefghijklmnop"
    person.start_with("me")
    person.sees("That is not a mail address.")
    person.fill({"Mail address": f"Me <{me}>"})
    person.click("Continue")
    person.click("Mail only, with an app password, in two minutes")
    person.go_on_to("Name this account")
    person.click("Back")
    person.click("Back")
    assert person.find(QLineEdit, "Mail address").text() == me
    for title in "reach Google?", "Name this account", "Make an app password", "imap.gmail.com":
        person.go_on_to(title)
    person.click("Server settings")
    person.fill({"Server": "127.0.0.1", "Port": google.imap.port, "CA file": google.imap.ca_file})
    person.fill({"Password": "abcd efgh ijkl mnop"})
    person.click("Add account")
    person.until(lambda: not person.dialog)
    assert Client().account_settings("gmail").user == me

    for name, way in (
        ("Proton Mail Bridge", "starttls"),
        ("DavMail, or another with no encryption", "none"),
    ):
        person.start_adding("A bridge on this computer")
        person.click(name)
        person.go_on_to("Name this account")
        person.name_it(way)
        assert person.find(QLineEdit, "Port").text() == "1143"
        person.fill({"User name": dovecot.mailbox(1), "Password": PASSWORD, "Port": dovecot.imap})
        person.click("Add account")
        person.until(lambda: not person.dialog)
        saved = Client().account_settings(way)
        assert (saved.security, bool(saved.certificate_sha256)) == (way, way != "none")


def test_a_project_in_testing_gets_help_a_date_and_a_warning(
    person, google, client_file, browser, configured
):
    google.oauth.leave_in_testing(ADDRESS)
    person.fill_in_google("home", google, client_file)
    person.click("Sign in with Google")
    person.until(lambda: browser)
    person.click("Back")
    person.sees("Name this account")
    person.go_on_to("Sign in to Google")
    person.click("Sign in with Google")
    person.click("Does the browser say that access is blocked?")
    person.click("Open that page")
    person.until(lambda: len(browser) == 3)
    person.click("Sign in again")
    person.until(lambda: len(browser) == 4)
    assert browser[2].endswith("/auth/audience?project=sample-project")
    assert browser[3] == browser[1]
    google.approve(browser[3], ADDRESS)
    person.sees("Logins last only 7 days")
    person.click("Done")
    person.sees("Google ends this login on", card := person.card("home"))
    assert "Login ends soon" not in person.text(card)

    put(configured.config_file, ("accounts", "home", "login_ends_at"), int(time.time()) + 3600)
    person.click("Sync now", card)
    person.sees("Login ends soon", card)
    assert person.until(lambda: notifications("ends this login"))[0][0] == "A login is about to end"
    google.oauth.publish()
    person.click("Sign in again", card)
    person.sign_in_to_google(google)
    person.until(lambda: "ends this login" not in person.text(card))


def test_outlooks_guide_and_the_text_for_an_administrator(person, microsoft):
    microsoft.needs_consent.add(user := "blocked@shop.test")
    person.start_with("me@outlook.com")
    person.sees("a phone number and a payment card")
    for title in "Azure", "Register the app", "its permissions", "Switch on IMAP", "Name this":
        person.go_on_to(title)
    person.go_on_to("Sign in to your mail")
    person.click("Server settings")
    person.fill({"User name": user, "Client ID": CLIENT_ID, "Server": "localhost"})
    person.fill({"Microsoft authority": microsoft.authority})
    person.click("Sign in with Microsoft")
    url = person.find(QLineEdit, "Sign-in address").text()
    assert "Blocked?" in person.dialog.focusWidget().text()
    assert "User name" not in person.text()
    microsoft.approve(url, user)
    person.sees("Your organisation has not allowed this app")
    assert "User name" in person.text()
    person.click("Blocked? Help, and text for your administrator")
    person.click("Copy the text")
    assert f"adminconsent?client_id={CLIENT_ID}" in QGuiApplication.clipboard().text()


def test_a_company_is_asked_for_both_ids_that_an_administrator_sends(configured, internet, launch):
    internet.records["shop.test", "MX"] = ["0 shop-test.mail.protection.outlook.com."]
    person = launch()
    person.start_with("me@shop.test")
    person.click("I already have a client ID")
    person.go_on_to("Name this account")
    person.go_on_to("Microsoft authority")


def test_a_bundles_clients_need_no_console(bundled_clients, launch, google):
    person = launch()
    person.start_with("me@outlook.com")
    person.sees("Switch on IMAP")
    person.go_on_to("Name this account")
    person.go_on_to("Sign in to your mail")
    assert "client id" not in person.text().lower()
    person.click("Cancel")

    person.start_with("me@gmail.com")
    person.sees("How should DesktopSync reach Google?")
    person.go_on_to("What should be copied?")
    person.click("Drive")
    person.go_on_to("Name this account")
    person.go_on_to("Sign in to Google")
    assert "not verified" not in person.text()
    person.click("More options")
    person.fill({"API address": google.url})
    person.sign_in_to_google(google)
    person.sees(ADDRESS, person.card("Google"))

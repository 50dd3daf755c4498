"""From the first screen to two Google accounts, with no client to start from."""

import json

from PySide6.QtCore import Qt
from PySide6.QtGui import QGuiApplication
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QComboBox, QFileDialog, QLineEdit

from desktopsync.ipc.client import Client
from tests.gui.person import ADDRESS

CONSOLE = "https://console.cloud.google.com/"
COPIED = {
    "Test users": {"Your address": "me@gmail.com"},
    "Branding": {"Home page": "https://me.github.io/app", "Authorized domain": "me.github.io"},
}


def test_the_guide_leads_to_a_client_that_a_second_account_can_use(
    person, google, client_file, browser, tmp_path, monkeypatch
):
    def open_step():
        QTest.keyClick(person.dialog.focusWidget(), Qt.Key.Key_Return)
        person.until(lambda: browser)
        return browser.pop().removeprefix(CONSOLE)

    person.start_with("me@gmail.com")
    person.sees("How should DesktopSync reach Google?")
    person.click("Everything, with your own Google project")
    person.go_on_to("What should be copied?")
    person.click("Back")
    person.sees("How should DesktopSync reach Google?")
    person.go_on_to("What should be copied?")
    person.click("Calendar")
    person.click("Drive")
    person.go_on_to("OAuth client")
    assert not person.dialog.findChildren(QComboBox)
    opened = []
    for text in (
        *("Create a project", "Switch on", "consent screen", "Test users", "Branding"),
        *("every 7 days", "Desktop app"),
    ):
        QTest.keyClick(person.dialog.focusWidget(), Qt.Key.Key_Return)
        person.sees(text)
        opened.append(open_step())
        if text == "Branding":
            assert person.find(QLineEdit, "Authorized domain").text() == "example.com"
            person.fill({"Your web site": "https://me.github.io/app/"})
        for caption, value in COPIED.get(text, {}).items():
            person.click(f"Copy: {caption}")
            assert QGuiApplication.clipboard().text() == value
    assert opened == [
        "projectcreate",
        "flows/enableapi?apiid=gmail.googleapis.com,people.googleapis.com",
        "auth/overview",
        "auth/audience",
        "auth/branding",
        "auth/audience",
        "auth/clients/create",
    ]
    with monkeypatch.context() as no_browser:
        no_browser.setattr("webbrowser.open", lambda _: False)
        person.click("Open this step at Google")
        assert person.find(QLineEdit, "Sign-in address").text() == CONSOLE + opened[-1]
    person.go_on_to("Drop the file here")
    person.go_on_to("There is no client file yet.")
    for content, why in (
        ({"web": {}}, "is for a web application"),
        ({"type": "service_account"}, "is a service account's key"),
        ([], "is not an OAuth client file"),
    ):
        (wrong := tmp_path / "<b>wrong.json").write_text(json.dumps(content))
        person.drop(wrong)
        person.sees(f"<b>wrong.json {why}", person.dialog.error)
    assert person.dialog.error.message.textFormat() is Qt.TextFormat.PlainText
    person.click("Choose the file…")
    chooser = person.dialog.findChild(QFileDialog)
    chooser.findChild(QLineEdit).setText(str(client_file))
    chooser.accept()
    person.sees("This is the right kind of file.")

    person.go_on_to("Name this account")
    folder = person.find(QLineEdit, "Folder for the copy")
    person.until(lambda: folder.placeholderText() == str(tmp_path / "DesktopSync/Google"))
    person.go_on_to("it has not verified this app")
    assert not browser
    person.click("More options")
    person.fill({"API address": google.url})
    person.sign_in_to_google(google)
    person.sees(ADDRESS, person.card("Google"))

    client_file.unlink()
    browser.clear()
    google.add_user("second@example.com")
    first = Client().account_settings("Google")
    person.start_adding("Google")
    person.click("Calendar")
    person.go_on_to("OAuth client")
    person.go_on_to("Switch on the services")
    assert open_step() == (
        f"flows/enableapi?project={first.project}"
        "&apiid=gmail.googleapis.com,calendar-json.googleapis.com"
    )
    person.click("Back")
    person.click("Back")
    person.click("Calendar")
    person.go_on_to("OAuth client")
    person.go_on_to("Name this account")
    person.go_on_to("Sign in to Google")
    person.click("Sign in with Google")
    google.approve(person.find(QLineEdit, "Sign-in address").text(), "second@example.com")
    person.read_on()
    person.sees("second@example.com", person.card("Google 2"))
    assert Client().account_settings("Google 2").client_id == first.client_id

"""The provider is checked from the account's menu."""

from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QLineEdit

from desktopsync.ipc.client import Client
from tests.gui.person import ADDRESS


def test_the_table_is_copied_and_the_permission_to_write_is_offered(person, google, client_file):
    box = google.mailboxes[ADDRESS]
    sign_in = (client := Client()).begin_add_google(
        "work", client_secrets=client_file, api_url=google.url
    )
    google.approve(sign_in.url, ADDRESS)
    client.finish_sign_in(sign_in)
    person.choose("More actions", "Check the provider…", person.card("work"))
    person.click("Also try writing")
    person.click("Start")
    person.sees("Nothing was written to Gmail: the login may only read.")
    person.click("Allow writing…")
    google.approve(person.find(QLineEdit, "Sign-in address").text(), ADDRESS)
    person.sees("held, 0 failed")
    person.click("Copy")
    copied = QGuiApplication.clipboard().text()
    assert "| held        | trash " in copied
    assert ADDRESS not in copied
    assert ["TRASH" in message.labels for message in box.messages.values()] == [True]

"""A mistake in a dialog is explained there, and costs nothing that was typed."""

import socket
from urllib.parse import parse_qs, urlsplit

from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QLineEdit, QRadioButton

from desktopsync.daemon.host import Host
from desktopsync.ipc.client import Client
from tests.gui.person import ADDRESS
from tests.rig.mailrig import PASSWORD, Proxy


def test_imap_mistakes_are_explained_one_by_one(person, dovecot):
    person.fill_in_imap("work", dovecot, dovecot.mailbox(1))
    for field, wrong, right, explanation in (
        ("Server", " ", "localhost", "“Server” is not filled in."),
        ("Port", "99999", dovecot.imaps, "“99999” is not a port."),
        ("CA file", "", dovecot.ca_file, "certificate"),
        ("Password", "wrong", PASSWORD, "password"),
    ):
        person.fill({field: wrong})
        person.click("Add account")
        person.sees(explanation, person.dialog.error)
        assert person.dialog.error.remedy.text()
        assert person.find(QLineEdit, field).text() == wrong
        person.fill({field: right})
    assert Client().accounts() == []

    person.click("STARTTLS")
    person.fill({"Port": dovecot.imap})
    QTest.keyClick(person.find(QLineEdit, "Port"), Qt.Key.Key_Return)
    person.card("work")

    person.until(lambda: not person.dialog)
    person.start_adding("Enter the server myself")
    person.fill({"Account name": "Work"})
    person.click("Continue")
    person.sees("already", person.dialog.error)


def test_a_denied_sign_in_can_be_tried_again(person, google, client_file):
    person.fill_in_google("personal", google, client_file)
    person.click("Sign in with Google")
    google.deny(person.find(QLineEdit, "Sign-in address").text())
    person.until(person.dialog.error.isVisible)

    person.sign_in_to_google(google)
    person.sees(ADDRESS, person.card("personal"))


def test_cancelling_a_sign_in_closes_its_listener(person, google, client_file):
    person.fill_in_google("personal", google, client_file)
    person.click("Sign in with Google")
    url = person.find(QLineEdit, "Sign-in address").text()
    port = urlsplit(parse_qs(urlsplit(url).query)["redirect_uri"][0]).port

    def listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    assert listening()
    person.click("Cancel")
    person.until(lambda: not listening())
    assert Client().accounts() == []
    person.add_google("personal", google, client_file)


def test_cancel_during_the_login_check_adds_nothing(person, dovecot):
    with Proxy(dovecot.imaps, rtt_ms=1000) as link:
        person.fill_in_imap("work", dovecot, dovecot.mailbox(1))
        person.fill({"Port": link.port})
        person.click("Add account")
        person.until(lambda: link.stats()["up"])
        person.click("Cancel")
        person.until(lambda: not link._open)
    person.add_imap("other", dovecot, dovecot.mailbox(1))
    assert [account.name for account in Client().accounts()] == ["other"]


def test_a_sign_in_starts_over_when_a_commands_engine_ends(
    launch, configured, google, client_file, browser
):
    with Host(configured, scheduling=False):
        person = launch()
        person.fill_in_google("personal", google, client_file)
        person.click("Sign in with Google")
        person.until(lambda: browser)
    person.until(lambda: len(browser) == 2)
    google.approve(browser[1], ADDRESS)
    person.card("personal")


def test_tab_visits_the_fields_in_reading_order(person):
    person.start_adding("Enter the server myself")
    person.name_it("work")
    dialog, visited = person.dialog, []
    for _ in range(5):
        visited.append(dialog.focusWidget().accessibleName() or dialog.focusWidget().text())
        QTest.keyClick(dialog.focusWidget(), Qt.Key.Key_Tab)
    assert visited == ["User name", "Password", "Server", "Port", "TLS"]
    (tls := person.find(QRadioButton, "TLS")).setFocus()
    QTest.keyClick(tls, Qt.Key.Key_Right)
    assert person.find(QRadioButton, "STARTTLS").isChecked()

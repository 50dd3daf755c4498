import stat
import threading
from pathlib import Path

import pytest
from jeepney import MatchRule, message_bus, new_error
from jeepney.io.blocking import open_dbus_connection
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QLineEdit

from desktopsync.gui.bridge import Bridge
from desktopsync.gui.latest import Latest
from desktopsync.ipc.client import Client
from tests.gui.person import ADDRESS, pick
from tests.support import eventually

Key, CONTROL = Qt.Key, Qt.KeyboardModifier.ControlModifier


def mail(subject, body, kind="plain"):
    head = f"From: Billing <billing@example.com>\r\nSubject: {subject}\r\n"
    return f"{head}Content-Type: text/{kind}; charset=utf-8\r\n\r\n{body}\r\n".encode()


def sync():
    client = Client()
    client.sync()
    eventually(lambda: not client.queue())
    client.index()


@pytest.fixture
def box(person, google, client_file):
    """The mailbox of an account that the engine has, with its Drive."""
    client = Client()
    sign_in = client.begin_add_google(
        "home", client_secrets=client_file, services=["gmail", "drive"], api_url=google.url
    )
    google.approve(sign_in.url, ADDRESS)
    client.finish_sign_in(sign_in)
    return google.mailboxes[ADDRESS]


def search(person, query, tally):
    page = person.window.library
    page.begin()
    QTest.keyClicks(person.window.focusWidget(), query)
    person.until(lambda: page.answered == query)
    person.sees(tally, page)
    return page


def titles(page):
    return [
        hit.title for row in range(page.list.rows.rowCount()) if (hit := page.list.rows.hit(row))
    ]


def marked(reader):
    return [each.cursor.selectedText() for each in reader.extraSelections()]


def test_mail_is_found_read_and_opened_by_keyboard_alone(box, person, opened):
    page = '<p>Your <b>Café</b> bill &lt;i&gt;🙂</p><img src="http://localhost:1/seen.png">'
    box.deliver(message := mail("<b>Older</b>", page, "html"), ("INBOX", "UNREAD"), 1_600_000_000)
    box.deliver(mail("Newer", "The cafe is closed."), ("INBOX",), 1_700_000_000)
    box.deliver(mail("Other", "Nothing to see."))
    sync()
    person.until(person.window.isActiveWindow)
    QTest.keyClick(person.window, Key.Key_K, CONTROL)
    person.sees("Words in the subject or title")
    page = search(person, "cafe", "2 hits")
    assert titles(page) == ["Newer", "<b>Older</b>"]
    assert page.list.rows.at(0).data().startswith("Newer, mail, Billing")

    QTest.keyClick(page.box, Key.Key_Down)
    reader = page.pane.reader
    person.until(lambda: "Your Café bill <i>🙂" in reader.toPlainText())
    assert "localhost" not in reader.toHtml()
    person.until(lambda: marked(reader) == ["Café"])

    found = Path(page.list.current.path)
    found.rename(found.parent.parent / "cur" / f"{found.name}:2,S")  # as a mail program would
    QTest.keyClick(page.box, Key.Key_Return)
    [copy] = person.until(lambda: opened)
    assert copy.suffix == ".eml"
    assert copy.read_bytes().splitlines() == message.splitlines()
    assert [stat.S_IMODE(p.stat().st_mode) for p in (copy, copy.parent)] == [0o600, 0o700]

    search(person, "zebra", "Nothing found")
    QTest.keyClick(page.box, Key.Key_Escape)
    person.sees("Search every account at once")


def test_a_program_is_only_shown_and_removed_mail_is_put_back(box, google, person, opened):
    google.drive.stores[ADDRESS].add_file("Holiday.pdf.exe", b"MZ")
    lost = box.deliver(mail("Lease", "Signed."))
    box.deliver(mail("Other", "Nothing to see."))
    sync()
    box.delete(lost)
    sync()
    pick(person.app.tray.menu, "Search…")
    page = search(person, "holiday", "only shown in its folder")
    program = Path.home() / "DesktopSync/home/Drive/My Drive/Holiday.pdf.exe"
    with open_dbus_connection() as manager, manager.filter(MatchRule(member="ShowItems")) as calls:
        manager.send_and_get_reply(message_bus.RequestName("org.freedesktop.FileManager1"))
        QTest.keyClick(page.box, Key.Key_Return)
        call = manager.recv_until_filtered(calls, timeout=30)
        assert call.body[0] == [program.as_uri()]
        manager.send(new_error(call, "org.freedesktop.DBus.Error.Failed"))
    assert person.until(lambda: opened) == [program.parent]

    search(person, "lease", "1 hit")
    person.click("Put back…")
    assert page.list.rows.at(0).data().startswith("Lease, Removed, ")
    person.click("Put back")
    google.approve(person.find(QLineEdit, "Sign-in address").text(), ADDRESS)
    person.sees("Put back in home")
    assert sum(b"Subject: Lease" in bytes(m.raw) for m in box.messages.values()) == 1


def test_only_the_newest_question_is_answered(desktop, qtbot, profile):
    latest, go, asked, answers = Latest(Bridge(profile, None)), threading.Event(), [], []

    def ask(text):
        latest.ask(lambda _: go.wait() and (asked.append(text) or text), answers.append, print)

    for text in "a", "ab", "abc":
        ask(text)
    go.set()
    qtbot.waitUntil(lambda: not latest.busy)
    assert (asked, answers) == (["a", "abc"], ["abc"])

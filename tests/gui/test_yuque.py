from PySide6.QtCore import Qt
from PySide6.QtWidgets import QTreeWidget

from desktopsync.ipc.client import Client
from tests.yuque.conftest import yuque  # noqa: F401


def test_adding_yuque_choosing_books_and_signing_in_again(person, yuque, browser, tmp_path):  # noqa: F811
    token = yuque.add_user("writer")
    for name in "Handbook", "Scratch":
        yuque.add_book("writer", name).add_doc("Start", "Hello")
    person.start_adding("Yuque")
    person.click("Only the books that I choose")
    person.go_on_to("Name this account")
    person.fill({"Account name": "notes"})
    person.click("Continue")
    person.sees("Tokens are a paid feature")
    person.click("Make a token")
    assert person.until(lambda: browser) == ["https://www.yuque.com/settings/tokens"]
    person.click("More options")
    person.fill({"Address, if a space has its own": yuque.url})
    person.fill({"Token": token})
    person.click("Add account")
    person.sees("New books are synced.")
    assert not Client().account_settings("notes").enabled
    person.find(QTreeWidget, "Books").topLevelItem(1).setCheckState(0, Qt.CheckState.Unchecked)
    person.click("Save and start")
    person.until(lambda: not person.dialog)
    person.sync()
    person.sees("Synced", card := person.card("notes"))
    assert {p.parent.name for p in tmp_path.glob("DesktopSync/notes/Yuque/*/*.md")} == {"Handbook"}

    del yuque.tokens[token]
    person.sync()
    person.click("Sign in again", card)
    person.until(lambda: person.dialog)
    person.fill({"Token": yuque.add_user("writer")})
    person.click("Sign in")
    person.until(lambda: not person.dialog)
    person.sync()
    person.until(lambda: "Signed out" not in person.text(card))

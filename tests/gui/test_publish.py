import pytest

from desktopsync.config.file import put
from desktopsync.core.errors import BadInput
from desktopsync.gui.dialogs import opening
from desktopsync.ipc.client import Client
from desktopsync.mirror.git.notes import CHECKOUT
from tests.yuque.conftest import yuque  # noqa: F401
from tests.yuque.sharing import git


def test_the_card_names_saved_edits_and_publishes_them(person, yuque, profile, tmp_path):  # noqa: F811
    put(profile.config_file, ("sync",), {"auto": False, "settle_s": 0.01})
    token, book = yuque.add_user("writer"), yuque.add_book("writer", "Handbook")
    id = book.add_doc("Start", "Hello\n")
    Client().add_yuque("notes", token, host=yuque.url, two_way=True)
    card = person.card("notes")
    person.sync()
    (page := tmp_path / "DesktopSync/notes/Yuque/Handbook/Start.md").write_text("Welcome\n")
    person.sync()
    person.sees("1 file has unpublished edits.", card)
    person.sees("Handbook/Start.md", card)
    assert book.docs[id]["body"] == "Hello\n"
    person.click("Publish", card)
    person.until(lambda: not person.app.bridge.view.accounts["notes"].unpublished)
    person.until(lambda: book.docs[id]["body"] == "Welcome\n")
    assert not git(page.parent, "status", "--porcelain")


def test_publishing_needs_two_way_sync(person, yuque):  # noqa: F811
    Client().add_yuque("notes", yuque.add_user("writer"), host=yuque.url)
    with pytest.raises(BadInput, match="needs two-way sync"):
        Client().publish("notes")


def test_turning_two_way_sync_on_says_that_saves_wait(person, yuque):  # noqa: F811
    Client().add_yuque("notes", yuque.add_user("writer"), host=yuque.url)
    person.choose("More actions", "Two-way sync…", person.card("notes"))
    person.sees("A saved page waits until you publish it", person.dialog)


def test_a_file_of_the_syncs_own_checkout_opens_as_a_copy(tmp_path):
    (checkout := tmp_path / CHECKOUT).mkdir(parents=True)
    (checkout / "Page.md").write_text("Text\n")
    opened = opening.to_open(str(checkout / "Page.md"))
    assert (opened.read_text(), opened.is_relative_to(checkout)) == ("Text\n", False)

"""What a book's copy does with content that cannot be fetched, or sent."""

import subprocess

from desktopsync.connectors.yuque.render import cards
from desktopsync.demo.yuque.bodies import card
from tests.yuque.backend import lake, pages_in
from tests.yuque.test_content import OLDER
from tests.yuque.test_end_to_end import book, computer  # noqa: F401
from tests.yuque.test_source import yuque  # noqa: F401


def git(home, *words):
    command = ["git", "-c", "user.name=W", "-c", "user.email=w@example.org", "-C", home.book]
    return subprocess.run([*command, *words], capture_output=True, text=True, check=True).stdout


def test_a_refused_block_stays_in_the_file_and_the_commit(book, computer):  # noqa: F811
    id = book.add_doc("Page", lake=lake("First", "Middle", "Last"))
    home = computer(two_way=True)
    home.sync()
    text = "First\n\nAdded\n\n<div>Boxed</div>\n\nMiddle\n\nLast\n"
    home.write("Page.md", text)
    git(home, "commit", "-am", "Edit")
    home.sync(failed=1)
    home.sync(failed=1)
    (problem,) = home.client.problems()
    assert ("Boxed" in problem.cause, "Added" in book.docs[id]["body"]) == (True, True)

    book.edit(id, lake=book.docs[id]["body_lake"].replace("Last", "Closing"))
    home.sync(failed=1)
    text = text.replace("Last", "Closing")
    assert pages_in(home.book)["Page.md"] == git(home, "show", "main:Page.md") == text
    assert home.client.conflicts() == []

    home.replace("Page.md", "<div>Boxed</div>", "Plain")
    git(home, "commit", "-am", "Edit again")
    home.sync()
    assert book.docs[id]["body"].split() == ["First", "Added", "Plain", "Middle", "Closing"]


def test_a_file_keeps_its_address_until_it_is_fetched(yuque, book, computer):  # noqa: F811
    yuque.unverified.attachment_route = False
    url = yuque.add_asset(b"%PDF-1", "spec.pdf", needs_login=True)
    id = book.add_doc("Page", lake=lake(card("file", True, src=url, name="spec.pdf", size=6)))
    home = computer()
    home.sync(failed=1)
    assert pages_in(home.book)["Page.md"] == f"[spec.pdf]({url})\n"
    yuque.unverified.attachment_route = True
    yuque.clock.advance(2 * 86400)
    home.sync()
    assert pages_in(home.book)["Page.md"] == f"[spec.pdf](assets/{id}/spec.pdf)\n"


def test_an_earlier_rendering_is_replaced_and_nothing_is_sent(yuque, book, computer, monkeypatch):  # noqa: F811
    id = book.add_doc("Page", lake=OLDER)
    home = computer(two_way=True)
    with monkeypatch.context() as earlier_version:
        earlier_version.setattr(cards, "older_table", lambda *_: None)
        earlier_version.setattr("desktopsync.sync.layouts.git.outdated._RENDERED", "unused")
        earlier_version.setattr(
            "desktopsync.connectors.yuque.codec.PageCodec.may_render_better", lambda *_: False
        )
        home.sync()
    assert "Yuque table card" in pages_in(home.book)["Page.md"]
    home.sync()
    home.sync()
    assert "| web1 | x |" in pages_in(home.book)["Page.md"]
    assert [path.read_bytes() for path in (home.book / f"assets/{id}").iterdir()] == [b"PNG"]
    assert {method for method, _ in yuque.calls} == {"GET"}

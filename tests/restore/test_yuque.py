"""Putting a page back, through the whole engine, to the simulator."""

from tests.restore.parts import Computer
from tests.yuque.test_end_to_end import book, computer, yuque  # noqa: F401


def test_a_removed_page_goes_back_into_its_group_with_its_links(book, computer, yuque):  # noqa: F811
    group = book.add_group("Group")
    other = book.add_doc("Other", "Text\n", parent=group)
    page = book.add_doc("Page", f"See [Other]({book.url(other)})\n", parent=group)
    home = computer()
    home.sync()
    book.delete(page)
    yuque.clock.advance(86_400)
    home.sync()
    (removed,) = home.book.parent.parent.glob("Removed/Yuque/**/*.md")
    assert Computer(home.client, None).put_back(removed) == {"new": 1}
    assert "See [Other](Other.md)" in (home.book / "Group/Page.md").read_text()
    assert Computer(home.client, None).put_back(removed) == {"already there": 1}

"""An older backup of a book, with its repository, is put back."""

import pytest

from tests.engine.backups import back_up, put_back
from tests.support import finished
from tests.yuque.backend import pages_in
from tests.yuque.test_end_to_end import book, computer  # noqa: F401
from tests.yuque.test_source import yuque  # noqa: F401


@pytest.mark.parametrize("way", ["cp -a", "rsync over"])
def test_pages_stay_as_they_are_now(yuque, book, computer, tmp_path, way):  # noqa: F811
    ids = [book.add_doc(f"Page {number}", f"text {number}\n") for number in range(7)]
    home = computer(two_way=True, send_deletions=True)
    home.sync()
    backup = back_up(home.book, tmp_path / "backup")
    book.edit(ids[0], "theirs\n")
    book.edit(ids[1], title="Renamed")
    book.delete(ids[2])
    book.add_doc("Added", "added\n")
    home.replace("Page 3.md", "text", "mine")
    home.sync()
    assert (home.book.parents[1] / "Removed/Yuque/Handbook/Page 3.md").read_text() == "text 3\n"
    present = pages_in(home.book)

    put_back(way, backup, home.book)
    yuque.calls.clear()
    home.sync()
    (asked,) = home.client.conflicts()
    assert "older backup" in asked.message
    finished(home.client, [home.client.resolve(asked.id, "remote")])
    home.sync()
    assert {method for method, _ in yuque.calls} <= {"GET"}
    assert (pages_in(home.book), home.client.conflicts()) == (present, [])

"""A clash costs one paragraph, and waits for a person."""

from pathlib import Path

import pytest

from desktopsync.formats.markdown.merge import merge_around
from tests.yuque.backend import pages_in
from tests.yuque.test_end_to_end import book, computer  # noqa: F401
from tests.yuque.test_source import yuque  # noqa: F401


def text(paragraphs):
    return "\n\n".join(paragraphs.split("|")) + "\n"


@pytest.mark.parametrize(
    ("base", "local", "remote", "ours", "theirs", "both"),
    [
        ("A a|B|C", "A l|B|C|N", "A r|B|C c", "A l|B|C c|N", "A r|B|C c|N", "A r|A l|B|C c|N"),
        ("A a|B|C", "A l|B|C|N", "B|C", "A l|B|C|N", "B|C|N", "A l|B|C|N"),
        ("A a|B|C", "B|C|N", "A r|B|C", "B|C|N", "A r|B|C|N", "A r|B|C|N"),
        ("A|B", "N|A|B|L", "A|B|R", "N|A|B|L", "N|A|B|R", "N|A|B|R|L"),
        (
            "- a x\n- b",
            "- a l\n- b\n- n",
            "- a r\n- b",
            "- a l\n- b\n- n",
            "- a r\n- b\n- n",
            "- a r\n- a l\n- b\n- n",
        ),
        (
            "One and two. Rest.",
            "One and two.|Rest.|L",
            "One and two. Rest.|R",
            "One and two.|Rest.|L",
            "One and two. Rest.|R",
            "One and two.|R|Rest.|L",
        ),
        ("A|B|C|D|E", "B|C|A|D|E", "B|C|D|E|A", "B|C|A|D|E", "B|C|D|E|A", "B|C|A|D|E"),
    ],
)
def test_only_the_clash_differs(base, local, remote, ours, theirs, both):
    merged = merge_around(*map(text, (base, local, remote)))
    assert (merged.local, merged.remote, merged.both) == tuple(map(text, (ours, theirs, both)))
    assert len(merged.clashes) == (2 if "Rest." in base else 1)  # the split is part of it


@pytest.fixture
def clash(book, computer):  # noqa: F811
    id = book.add_doc("Page", text("Alpha one|Beta|Gamma"))
    home = computer(two_way=True)
    home.sync()
    home.write("Page.md", text("Alpha mine|Beta|Gamma|Chapter"))
    book.edit(id, text("Alpha theirs|Beta too|Gamma"))
    home.sync()

    def page():
        assert pages_in(home.book)["Page.md"] == book.docs[id]["body"]
        return book.docs[id]["body"]

    assert page() == text("Alpha theirs|Beta too|Gamma|Chapter")
    return home, id, page


def removed(home):
    return "".join(path.read_text() for path in home.book.parents[1].glob("Removed/**/*.md"))


@pytest.mark.parametrize(
    ("keep", "first"),
    [("local", "Alpha mine"), ("remote", "Alpha theirs"), ("both", "Alpha theirs|Alpha mine")],
)
def test_the_page_goes_on_syncing_until_the_clash_is_answered(clash, book, keep, first):  # noqa: F811
    home, id, page = clash
    (asked,) = home.client.conflicts()
    assert "Alpha mine" in Path(asked.local_file).read_text()
    book.edit(id, page().replace("Gamma", "Gamma again"))
    home.sync()
    assert [each.id for each in home.client.conflicts()] == [asked.id]
    home.replace("Page.md", "Chapter", "Chapter two")
    home.client.resolve(asked.id, keep)
    home.sync()
    assert page() == text(f"{first}|Beta too|Gamma again|Chapter two")
    assert home.client.conflicts() == []
    assert all(words in page() + removed(home) for words in ("Alpha mine", "Alpha theirs"))


def test_an_answer_never_replaces_words_that_were_not_seen(clash, book):  # noqa: F811
    home, id, page = clash
    (asked,) = home.client.conflicts()
    book.edit(id, page().replace("Alpha theirs", "Alpha theirs, better"))
    home.client.resolve(asked.id, "local")
    home.sync()
    (again,) = home.client.conflicts()
    assert "better" in page()
    assert "better" in Path(again.remote_file).read_text()
    home.client.resolve(again.id, "local")
    home.sync()
    assert (page(), home.client.conflicts()) == (text("Alpha mine|Beta too|Gamma|Chapter"), [])


def test_a_deleted_page_leaves_the_waiting_words_in_removed(clash, book):  # noqa: F811
    home, id, _ = clash
    book.delete(id)
    home.sync()
    home.sync()
    assert (home.client.conflicts(), "Alpha mine" in removed(home)) == ([], True)

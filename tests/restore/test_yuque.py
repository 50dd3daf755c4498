"""Putting pages and whole books back, through the whole engine, to the simulator."""

from pathlib import Path

import pytest

from desktopsync.demo.server import Wire
from tests.restore.accounts import Scene, pages_of
from tests.restore.parts import named
from tests.yuque.backend import LOGIN, lake
from tests.yuque.sharing import git
from tests.yuque.test_source import yuque  # noqa: F401


@pytest.fixture
def scene(computer, yuque):  # noqa: F811
    return Scene.at_yuque(computer, yuque, yuque.add_book(LOGIN, "Handbook", "handbook"))


def lines_of(book):
    return [(node["level"], node["title"]) for node in book.toc]


def test_a_removed_page_goes_back_to_its_place_with_its_links(scene):
    book = scene.server
    group = book.add_group("Group")
    other = book.add_doc("Other", "Text\n", parent=group)
    page = book.add_doc("Page", f"See [Other]({book.url(other)})\n", parent=group)
    book.add_doc("Last", f"See [Page]({book.url(page)})\n", parent=group)
    scene.sync()
    before = lines_of(book)
    book.delete(page)
    scene.sync()
    (removed,) = scene.copy.glob("Removed/Yuque/**/Page.md")
    assert scene.computer.put_back(removed) == {"new": 1}
    assert lines_of(book) == before
    assert "(Other.md)" in (scene.copy / "Yuque/Handbook/Group/Page.md").read_text()
    assert "(Page.md)" in (scene.copy / "Yuque/Handbook/Group/Last.md").read_text()
    assert scene.computer.put_back(removed) == {"already there": 1}


@pytest.mark.parametrize("owner", [LOGIN, "other"])
def test_a_whole_book_is_made_once_and_is_private(scene, yuque, owner):  # noqa: F811
    book = scene.server
    book.public = 1
    image = yuque.add_asset(b"PNG", "a.png")
    rich = lake('<span style="color: red">Red</span>')
    parent = book.add_doc("Zebra", "")
    first = book.add_doc("Rich", lake=rich, parent=parent)
    book.add_doc("A/B: c", f"![a.png]({image}) [Rich]({book.url(first)})\n", parent=parent)
    book.add_doc("Notes", "Same\n", parent=book.add_group("Monkey"))
    book.add_doc("Notes", "Same\n", parent=book.add_group("Ant"))
    lines = lines_of(book)
    book.add_doc("Figures", type="Sheet", rows=[["a"], ["1"]])
    then = scene.sync()
    if owner == LOGIN:
        yuque.books.remove(book)
        scene.sync()
        to, options = "own", {"as_of": then}
    else:
        folder = scene.computer.home / "new"
        scene.client.add_yuque("new", yuque.add_user(owner), host=yuque.url, folder=folder)
        to, options = "new", {}

    preview = scene.computer.restore("own", to, dry_run=True, **options)
    assert [each for each in yuque.books if each is not book] == []
    for path in "/repos", "/docs", "/toc":
        yuque.inject(Wire.LOST, path, method="PUT" if path == "/toc" else "POST")
    report = scene.computer.restore("own", to, **options)
    assert report.counts["new"] == preview.counts["new"] == 5
    assert "sheet" in named(report, "refused")["Yuque/Handbook/Figures.md"]
    assert named(report, "refused") == named(preview, "refused")
    assert "new" not in scene.computer.restore("own", to, **options).counts

    (made,) = (each for each in yuque.books if each is not book)
    pages = pages_of(made)
    assert (made.login, made.name, lines_of(made)) == (owner, "Handbook", lines)
    assert {made.public, *(page["public"] for page in pages.values())} == {0}
    assert pages["Zebra", "Rich"]["body_lake"] == rich
    link = made.url(pages["Zebra", "Rich"]["id"])
    assert pages["Zebra", "A/B: c"]["body"] == f"![a.png]({image}) [Rich]({link})\n"


def test_rich_text_and_markdown_are_made_current_as_they_were(scene):
    book, rich = scene.server, lake('<span style="color: red">Red</span>')
    one, other = book.add_doc("One", lake=rich), book.add_doc("Other", "Plain\n")
    then = scene.sync()
    book.edit(one, "Locked\n")
    book.edit(other, lake=lake("Locked"))
    scene.sync()
    assert scene.restore(as_of=then).counts["older versions put back"] == 2
    assert (book.docs[one]["body_lake"], book.docs[other]["body"]) == (rich, "Plain\n")


def test_pages_whose_links_followed_moves_go_back_unedited(scene):
    book = scene.server
    parent = book.add_doc("Parent", "Text\n")
    child = book.add_doc("Child", f"[Up]({book.url(parent)})\n", parent=parent)
    book.add_doc("Last", f"[Child]({book.url(child)})\n", parent=parent)
    group = book.add_group("Group")
    then, before, versions = scene.sync(), lines_of(book), len(book.versions)
    book.move(child, group)
    book.edit(parent, title="Renamed")
    scene.sync()
    assert "refused" not in scene.restore(as_of=then).counts
    assert (lines_of(book), len(book.versions)) == (before, versions)


@pytest.mark.parametrize("to", ["own", "new"])
def test_a_restore_takes_what_is_published_whatever_is_checked_out(scene, yuque, to):  # noqa: F811
    book, here = scene.server, scene.copy / "Yuque/Handbook"
    page = book.add_doc("Page", "First\n")
    scene.sync()
    git(here, "switch", "-c", "draft")
    (here / "Secret.md").write_text("Secret\n")
    (here / "Page.md").write_text("Draft\n")
    book.edit(page, "Second\n")
    book.add_doc("Later", "Later\n")
    scene.sync()
    current = scene.client.versions(here / "Page.md")[0]
    assert Path(current.file).read_text() == "Second\n"
    if to == "new":
        folder = scene.computer.home / "new"
        scene.client.add_yuque("new", yuque.add_user("other"), host=yuque.url, folder=folder)
    scene.computer.restore("own", to)
    bodies = {doc["title"]: doc["body"] for doc in yuque.books[-1].docs.values()}
    assert bodies == {"Page": "Second\n", "Later": "Later\n"}
    assert (here / "Page.md").read_text() == "Draft\n"


def test_a_copy_that_no_longer_syncs_is_restored_with_its_later_commits(scene, yuque):  # noqa: F811
    here = scene.copy / "Yuque/Handbook"
    scene.server.add_doc("Page", "First\n")
    scene.sync()
    git(here, "switch", "-c", "draft")
    scene.sync()
    scene.client.remove("own")
    git(here, "switch", "main")
    (here / "Page.md").write_text("Second\n")
    git(here, "commit", "-am", "Edit")
    folder = scene.computer.home / "new"
    scene.client.add_yuque("new", yuque.add_user("other"), host=yuque.url, folder=folder)
    scene.computer.restore(scene.copy, "new")
    assert [doc["body"] for doc in yuque.books[-1].docs.values()] == ["Second\n"]

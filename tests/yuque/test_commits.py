"""Commits are what is published, and the working tree is the writer's own."""

import os
import time

import pytest

from desktopsync.sync.layouts.git.unpublished import publish, unpublished
from tests.yuque.backend import LOGIN
from tests.yuque.sharing import git
from tests.yuque.test_source import yuque  # noqa: F401

TEXT = "First\n\nMiddle\n\nLast\n"


class Writer:
    def __init__(self, library, yuque):  # noqa: F811
        self.library, self.yuque = library, yuque
        self.book = yuque.add_book(LOGIN, "Handbook", "handbook")
        self.id = self.book.add_doc("Page", TEXT)
        self.inner = self.book.add_doc("Inner", "Inner text\n", parent=self.book.add_group("Part"))
        self.book.add_doc("Beside", "More\n", parent=self.book.toc[1]["uuid"])
        self.here = library.top / "Handbook"
        self.page = self.here / "Page.md"
        library.two_way(deletions=True, conflicts="merge").sync()

    def git(self, *arguments):
        return git(self.here, *arguments)

    def save(self, old, new):
        self.page.write_text(self.page.read_text().replace(old, new))

    def sync(self):
        """Returns the writes that it made."""
        self.yuque.calls.clear()
        assert not self.library.sync().problems
        return [call for call in self.yuque.calls if call[0] != "GET"]

    @property
    def live(self):
        return self.book.docs[self.id]["body"]


@pytest.fixture
def writer(library, yuque):  # noqa: F811
    return Writer(library, yuque)


def test_a_book_that_nobody_touches_is_kept_once(writer):
    writer.book.edit(writer.id, "New\n")
    writer.sync()
    writer.library.lose_state()
    writer.sync()
    assert (writer.page.read_text(), writer.git("status", "-s")) == ("New\n", "")
    assert not (writer.here / ".git/desktopsync/main").exists()


def test_saves_wait_for_their_commit_which_has_no_echo(writer):
    writer.save("First", "Opening")
    (writer.here / "New.md").write_text("New\n")
    (writer.here / "Part/Inner.md").unlink()
    assert (writer.sync(), writer.sync()) == ([], [])
    paths = [f"Handbook/{name}.md" for name in ("New", "Page", "Part/Inner")]
    assert unpublished(writer.library.top) == paths
    writer.git("commit", "-m", "Why", "Page.md")
    writer.save("Last", "Half a sente")
    writer.sync()
    assert (writer.live, len(writer.book.docs)) == (TEXT.replace("First", "Opening"), 3)
    assert writer.git("log", "-1", "--format=%s") == "Why\n"
    assert publish(writer.library.top) == paths
    writer.sync()
    assert ("Half" in writer.live, list(writer.book.deleted)) == (True, [writer.inner])
    assert (len(writer.book.docs), writer.git("status", "-s")) == (3, "")


@pytest.mark.parametrize("look", [("checkout", "HEAD~1"), ("checkout", "HEAD~1", "--", ".")])
def test_an_old_version_is_not_published_and_main_goes_on(writer, look):
    writer.book.edit(writer.id, "Second\n")
    writer.sync()
    writer.git(look[0], writer.git("log", "--format=%H", "Page.md").split()[1], *look[2:])
    writer.book.edit(writer.inner, "Newer\n")
    assert (writer.sync(), writer.page.read_text()) == ([], TEXT)
    assert writer.git("show", "main:Part/Inner.md") == "Newer\n"
    writer.git("checkout", "-f", "main")
    assert (writer.sync(), writer.page.read_text()) == ([], "Second\n")


@pytest.mark.parametrize("staged", [False, True])
@pytest.mark.parametrize("renamed", [False, True])
def test_a_commit_does_not_revert_what_came_meanwhile(writer, staged, renamed):
    writer.save("First", "Opening")
    if staged:
        writer.git("add", "Page.md")
    writer.book.edit(writer.id, TEXT.replace("Last", "Closing"))
    writer.sync()
    if renamed:
        writer.book.edit(writer.id, title="Better")
        writer.sync()
        writer.page = writer.here / "Better.md"
    assert writer.page.read_text() == TEXT.replace("First", "Opening")
    assert "Closing" in writer.git("show", f"main:{writer.page.name}")
    writer.git("commit", "-am", "Mine")
    writer.sync()
    assert writer.live == writer.page.read_text() == "Opening\n\nMiddle\n\nClosing\n"
    assert (len(writer.book.docs), writer.git("status", "-s")) == (3, "")


def test_nor_does_an_edit_that_was_stashed(writer):
    writer.save("First", "Opening")
    writer.book.edit(writer.id, TEXT.replace("Last", "Closing"))
    writer.sync()
    writer.git("stash")
    assert writer.sync() == []
    writer.git("stash", "pop")
    writer.git("commit", "-am", "Mine")
    writer.sync()
    assert writer.live == writer.page.read_text() == "Opening\n\nMiddle\n\nClosing\n"


def test_the_first_page_of_an_empty_book_waits_too(writer):
    book = writer.yuque.add_book(LOGIN, "Empty", "empty")
    writer.sync()
    (writer.library.top / "Empty/One.md").write_text("One\n")
    assert writer.sync() == []
    publish(writer.library.top)
    writer.sync()
    assert [doc["title"] for doc in book.docs.values()] == ["One"]


def test_a_clash_with_what_came_meanwhile_waits_for_a_person(writer):
    writer.save("First", "Mine")
    writer.book.edit(writer.id, TEXT.replace("First", "Theirs"))
    writer.sync()
    writer.git("commit", "-am", "Mine")
    assert (writer.sync(), writer.page.read_text()) == ([], TEXT.replace("First", "Theirs"))
    writer.library.resolve("local")
    assert writer.live == writer.page.read_text() == TEXT.replace("First", "Mine")
    assert writer.git("status", "-s") == ""


def test_an_edit_that_is_undone_gives_way_to_what_came_meanwhile(writer):
    writer.save("First", "Mine")
    writer.book.edit(writer.id, "Theirs\n")
    writer.sync()
    writer.save("Mine", "First")
    assert (writer.sync(), writer.page.read_text()) == ([], "Theirs\n")


def test_a_merged_branch_is_sent_and_so_is_its_revert(writer):
    writer.git("switch", "-c", "draft")
    writer.save("First", "Opening")
    writer.git("commit", "-am", "Draft")
    assert writer.sync() == []
    writer.git("switch", "main")
    writer.git("merge", "draft")
    writer.git("switch", "--detach", "HEAD~1")
    writer.sync()
    assert "Opening" in writer.live
    writer.git("switch", "main")
    writer.git("revert", "--no-edit", "draft")
    writer.sync()
    assert writer.live == TEXT


def test_a_renamed_folder_stays_the_same_group(writer):
    writer.git("mv", "Part", "Chapter")
    assert writer.sync() == []
    writer.git("commit", "-m", "Rename")
    writer.sync()
    assert [node["title"] for node in writer.book.toc] == ["Page", "Chapter", "Inner", "Beside"]
    assert writer.git("status", "-s") == ""


def test_a_deletion_that_is_not_to_be_sent_is_made_good(writer):
    writer.library.two_way(deletions=False)
    writer.git("rm", "Page.md")
    writer.git("commit", "-m", "Remove")
    assert (writer.sync(), writer.page.read_text(), writer.git("status", "-s")) == ([], TEXT, "")


@pytest.mark.parametrize("used", [False, True])
def test_a_page_deleted_at_yuque_is_kept_in_removed(writer, used):
    if used:
        writer.save("First", "Opening")
        writer.sync()
    writer.book.delete(writer.inner)
    writer.book.add_doc("Later", "Later\n")
    writer.sync()
    kept = writer.library.root / "Removed/Yuque/Handbook/Part/Inner.md"
    assert (kept.read_text(), (writer.here / "Part/Inner.md").exists()) == ("Inner text\n", False)


def test_a_preview_shows_commits_only_and_spoils_nothing(writer):
    writer.save("First", "Opening")
    assert not writer.library.preview().changes
    writer.git("commit", "-am", "Mine")
    assert len(writer.library.preview().changes) == 1
    writer.sync()
    assert ("Opening" in writer.live, writer.library.conflicts) == (True, [])


def test_lost_state_publishes_no_save(writer):
    writer.save("First", "Opening")
    for _ in range(2):
        writer.library.lose_state()
        assert (writer.sync(), writer.library.conflicts) == ([], [])
    writer.git("commit", "-am", "Mine")
    writer.sync()
    assert writer.live == TEXT.replace("First", "Opening")


@pytest.mark.parametrize("used_before", [False, True])
def test_a_setting_sends_saves_that_have_rested(writer, used_before):
    writer.save("First", "Opening")
    if used_before:
        writer.sync()
    os.utime(writer.page, (time.time() - 0.5,) * 2)
    writer.library.set(send_saves_after_s=0.6)
    writer.sync()
    assert (writer.live, writer.git("status", "-s")) == (TEXT.replace("First", "Opening"), "")

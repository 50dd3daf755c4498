"""Work that lies uncommitted while Yuque, Git or a crash changes things around it."""

import os
import shutil
from contextlib import suppress
from itertools import count

import pytest

from desktopsync.mirror.disk import Disk
from desktopsync.sync.layouts.git.unpublished import publish, unpublished
from tests.yuque.sharing import Library, everything_in, git
from tests.yuque.test_commits import TEXT, Writer, writer  # noqa: F401
from tests.yuque.test_remote import commit, team  # noqa: F401
from tests.yuque.test_source import yuque  # noqa: F401

# ruff: noqa: F811
CLOSED = TEXT.replace("Last", "Closing")


@pytest.mark.parametrize("target", ["New.md", "Part/Page.md"])
def test_a_committed_move_keeps_what_came_meanwhile(writer, target):
    writer.git("mv", "Page.md", target)
    writer.sync()
    writer.book.edit(writer.id, CLOSED)
    writer.sync()
    writer.git("commit", "-m", "Move")
    writer.sync()
    assert writer.live == (writer.here / target).read_text() == CLOSED
    assert (len(writer.book.docs), writer.git("status", "-s")) == (3, "")


@pytest.mark.parametrize("title", [".NET notes", "~$ prices"])
def test_a_save_waits_whatever_the_page_is_called(writer, title):
    id = writer.book.add_doc(title, "Whole\n")
    writer.sync()
    (writer.here / f"{title}.md").write_text("Half\n")
    assert (writer.sync(), unpublished(writer.library.top)) == ([], [f"Handbook/{title}.md"])
    publish(writer.library.top)
    writer.sync()
    assert writer.book.docs[id]["body"] == "Half\n"


def test_renaming_an_empty_folder_sends_nothing(writer):
    writer.book.add_group("Empty")
    writer.sync()
    (writer.here / "Empty").rename(writer.here / "Other")
    assert (writer.sync(), writer.sync()) == ([], [])


@pytest.mark.parametrize("by_setting", [False, True])
def test_the_ignore_list_is_published_with_what_it_names(writer, by_setting):
    writer.save("First", "Mine")
    os.utime(writer.page, (1e9, 1e9))
    (writer.here / "drafts").mkdir()
    for name, text in (".yuqueignore", "drafts/\n"), ("drafts/Secret.md", "Secret\n"):
        (writer.here / name).write_text(text)
        os.utime(writer.here / name, (1e9, 1e9))
    assert writer.sync() == []
    if by_setting:
        writer.library.set(send_saves_after_s=0)
    else:
        publish(writer.library.top)
    writer.sync()
    assert ("Mine" in writer.live, len(writer.book.docs)) == (True, 3)
    assert writer.git("status", "-s") == ""


@pytest.mark.parametrize("used_before", [False, True])
def test_without_two_way_sync_a_committed_edit_holds_nothing_back(writer, used_before):
    writer.save("First", "Mine")
    if used_before:
        writer.sync()
    writer.library.sending = None
    writer.git("commit", "-am", "Mine")
    writer.sync()
    writer.book.edit(writer.id, CLOSED)
    assert (writer.sync(), writer.page.read_text(), writer.git("status", "-s")) == ([], CLOSED, "")
    assert "Mine" in writer.git("show", "main~:Page.md")


def test_lost_state_asks_nothing_about_raw_sources(writer):
    writer.save("First", "Mine")
    writer.git("commit", "-am", "Mine")
    writer.sync()
    writer.library.lose_state()
    assert (writer.sync(), writer.library.conflicts, writer.git("status", "-s")) == ([], [], "")


def test_a_repository_that_is_moved_away_publishes_and_loses_nothing(writer, tmp_path):
    writer.git("switch", "-c", "draft")
    writer.save("First", "Mine")
    writer.book.edit(writer.id, CLOSED)
    writer.sync()
    shutil.move(writer.here / ".git", tmp_path / "away")
    assert (writer.sync(), writer.git("show", "main:Page.md")) == ([], CLOSED)
    writer.git("commit", "-am", "Mine")
    writer.sync()
    assert writer.live == CLOSED  # what the edit started from has gone with the history
    assert "Mine" in writer.library.conflicts[0].message


def test_a_commit_keeps_what_a_teammate_pushed_meanwhile(team):
    readme = team.start().here / "README.md"
    readme.write_text(TEXT)
    git(team.here, "add", ".")
    git(team.here, "commit", "-m", "Explain")
    team.sync()
    readme.write_text(TEXT.replace("First", "Mine"))
    git(team.mate, "pull")
    commit(team.mate, "Last", "Closing", "README.md")
    team.pushes("One", "Uno")
    team.sync()
    assert "Mine" not in everything_in(team.remote)
    git(team.here, "commit", "-am", "Reword")
    team.sync()
    both = CLOSED.replace("First", "Mine")
    assert git(team.remote, "show", "main:README.md") == readme.read_text() == both


def test_a_save_that_was_sent_before_git_could_record_it_stays(writer):
    writer.library.set(send_saves_after_s=0)
    writer.save("First", "Mine")
    os.utime(writer.page, (1e9, 1e9))
    (lock := writer.here / ".git/index.lock").touch()
    writer.library.sync()
    lock.unlink()
    assert ("Mine" in writer.live, writer.git("status", "-s")) == (True, " M Page.md\n")
    writer.library.set()
    assert (writer.sync(), writer.git("status", "-s"), writer.library.conflicts) == ([], "", [])
    assert "Mine" in writer.page.read_text()


class Killed(BaseException):
    pass


def test_a_kill_at_any_rename_publishes_and_reverts_nothing(yuque, tmp_path, monkeypatch):
    """The writer commits everything before the sync runs again."""
    rename = Disk.rename
    for last in count():
        writer = Writer(Library(tmp_path / str(last), yuque), yuque)
        writer.save("First", "Mine")
        writer.book.edit(writer.id, CLOSED)
        writer.book.edit(writer.inner, "Newer\n")
        renames = count()

        def dying(*arguments, renames=renames, last=last):
            if next(renames) >= last:
                raise Killed
            rename(*arguments)

        with monkeypatch.context() as patch, suppress(Killed):
            patch.setattr(Disk, "rename", dying)
            assert writer.sync() == []
            break
        writer.git("commit", "-am", "Mine")
        writer.sync()
        if questions := [each.path for each in writer.library.conflicts]:  # its base may be gone
            assert (questions, writer.live) == (["Yuque/Handbook/Page.md"], CLOSED), last
            assert "Mine" in writer.page.read_text(), last
        else:
            assert writer.live == writer.page.read_text() == CLOSED.replace("First", "Mine"), last
        assert writer.book.docs[writer.inner]["body"] == "Newer\n", last
        assert (writer.here / "Part/Inner.md").read_text() == "Newer\n", last
        assert writer.git("status", "-s") == "", last
        yuque.books.remove(writer.book)
    assert last > 10

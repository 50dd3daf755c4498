"""A name in the settings means one book, whatever is renamed or made later."""
# ruff: noqa: F811

import apsw
import pytest

from tests.yuque.backend import LOGIN
from tests.yuque.sharing import TEAM, bare, everything_in, files_of, git, join_team
from tests.yuque.test_source import yuque  # noqa: F401


@pytest.fixture
def remote(tmp_path):
    return bare(tmp_path / "remote.git")


@pytest.fixture
def add(yuque):
    join_team(yuque)

    def add(owner, name, page):
        book = yuque.add_book(owner, name)
        book.add_doc(page, f"text of {page}\n")
        return book

    return add


def as_before_names_were_pinned(library):
    (library.state.parent / "yuque-names.json").unlink(missing_ok=True)
    with apsw.Connection(str(library.state)) as db:
        db.execute("DELETE FROM facts WHERE name = 'collections'")
    db.close()


def test_an_ambiguous_name_pushes_nothing_even_when_one_namesake_has_gone(library, add, remote):
    add(LOGIN, "Handbook", "Salary")
    shared = add(TEAM, "handbook", "Rules")
    library.set(remotes={"Handbook": remote}).sync()
    assert f"handbook (team, id {shared.id})" in library.causes()
    shared.name = "Manual"
    library.sync()
    assert (everything_in(remote), "more than one" in library.causes()) == ("", True)


@pytest.mark.parametrize("name", ["{id}", "{address}", "Any name (id {id})", "A (team, id {id})"])
def test_an_id_or_address_picks_one_of_two_namesakes(library, add, remote, name):
    add(LOGIN, "Handbook", "Salary")
    shared = add(TEAM, "Handbook", "Rules")
    name = name.format(id=shared.id, address=shared.namespace)
    library.set(only=[name], remotes={name: remote}).sync()
    assert (library.problems, files_of(remote, "main")) == ([], ["Rules.md"])
    assert [page.rpartition("/")[2] for page in library.pages()] == ["Rules.md"]


@pytest.mark.parametrize("trouble", [None, "lost state", "older version"])
def test_a_renamed_book_keeps_its_settings_and_a_namesake_gets_none(library, add, remote, trouble):
    diary, shared = add(LOGIN, "Diary", "Salary"), add(TEAM, "Handbook", "Rules")
    library.set(only=["Handbook"], remotes={"Handbook": remote}).sync()
    if trouble:
        library.lose_state() if trouble == "lost state" else as_before_names_were_pinned(library)
    shared.name, diary.name = "Manual", "Handbook"
    shared.add_doc("News", "new\n")
    library.sync()
    assert (library.problems, files_of(remote, "main")) == ([], ["News.md", "Rules.md"])
    assert library.pages() == ["Handbook/News.md", "Handbook/Rules.md"]


def test_a_skipped_book_stays_skipped_when_renamed(library, add):
    diary, _ = add(LOGIN, "Diary", "Salary"), add(LOGIN, "Diary/2026", "Plans")
    library.set(skip=["Diary"]).sync()
    diary.name = "Notes"
    assert [page.rpartition("/")[2] for page in library.sync().pages()] == ["Plans.md"]
    assert library.problems == []


def test_the_remote_of_a_deleted_book_does_not_pass_to_a_namesake(yuque, library, add, remote):
    first = add(TEAM, "Handbook", "Rules")
    library.set(remotes={"Handbook": remote}).sync()
    yuque.books.remove(first)
    add(LOGIN, "Handbook", "Salary")
    git(remote, "update-ref", "-d", "refs/heads/main")
    library.sync()
    assert ("Salary" in everything_in(remote), "No book fits" in library.causes()) == (False, True)


def test_a_name_is_not_pinned_while_a_namesake_may_be_hidden(yuque, library, add, remote):
    add(LOGIN, "Handbook", "Salary"), add(TEAM, "Handbook", "Rules")
    yuque.inject(403, "/groups", times=None)
    library.set(remotes={"Handbook": remote}).sync()
    assert (everything_in(remote), "does not list" in library.causes()) == ("", True)


def test_names_that_fit_nothing_or_share_a_remote_are_problems(library, add, remote):
    add(LOGIN, "One", "A"), add(LOGIN, "Two", "B")
    library.set(skip=["Tree"], remotes={"One": remote, "Two": remote, "Fore": f"{remote}2"}).sync()
    assert {name for name, _, _ in library.problems} == {"Tree", "One", "Two", "Fore"}
    assert everything_in(remote) == ""

"""Nothing of a private document reaches a publishing branch's remote."""
# ruff: noqa: F811

import pytest

from tests.yuque.backend import LOGIN
from tests.yuque.sharing import bare, everything_in, files_of, git
from tests.yuque.test_source import yuque  # noqa: F401

PUBLIC = {"public": {"without_tags": []}}
EVERYTHING = {"public": {"include_private": True}}


@pytest.fixture
def book(yuque):
    book = yuque.add_book(LOGIN, "Handbook")
    book.public = 1
    book.add_doc("Guide", "for all\n")
    return book


@pytest.fixture
def remote(tmp_path):
    return bare(tmp_path / "remote.git")


@pytest.fixture
def publish(library, remote):
    return lambda branches=PUBLIC: library.set(
        branches=branches, remotes={"Handbook": remote}
    ).sync()


def test_no_text_file_or_title_of_what_is_not_public_goes_out(yuque, book, remote, publish):
    image = yuque.add_asset(b"secret picture", "a.png")
    parent = book.add_doc("Secret plan", f"secret ![a.png]({image})\n", public=0)
    book.add_doc("Secret for members", "secret\n", public=2)
    book.add_doc("Secret unknown", "secret\n", public=None)
    book.add_doc("Secret draft", "secret\n", published=False)
    other = yuque.add_book(LOGIN, "Secret book")
    elsewhere = other.url(other.add_doc("Secret too", "secret\n"))
    shown = yuque.add_asset(b"open picture", "b.png")
    child = book.add_doc("Child", f"![b.png]({shown})\n", parent=parent)
    book.draft(child, "secret")
    links = f"[a]({book.url(parent)}) [b]({elsewhere})"
    book.add_doc("Index", f"{links} [c]({book.url(child)}#top)\n")
    assert publish().problems == []
    assert "secret" not in everything_in(remote).lower()
    *pages, asset = files_of(remote, "public")
    assert pages == [f"{parent}/Child.md", "Guide.md", "Index.md"]
    assert git(remote, "show", "public:Index.md") == f"{links} [c]({parent}/Child.md#top)\n"
    assert git(remote, "show", f"public:{parent}/Child.md") == f"![b.png](../{asset})\n"


@pytest.mark.parametrize("whole_book", [False, True])
def test_what_turns_private_is_withdrawn_though_no_time_moves(book, remote, publish, whole_book):
    id = book.add_doc("Offer", "text\n")
    publish()
    assert files_of(remote, "public") == ["Guide.md", "Offer.md"]
    if whole_book:
        book.public = 0
    else:
        book.docs[id]["public"] = 0
    causes = publish().causes()
    assert files_of(remote, "public") == ([] if whole_book else ["Guide.md"])
    assert ("include_private" in causes) == whole_book


def test_a_branch_may_ask_for_private_documents(book, remote, publish):
    book.add_doc("Secret", "secret\n", public=0)
    publish(EVERYTHING)
    assert files_of(remote, "public") == ["Guide.md", "Secret.md"]


@pytest.mark.parametrize("earlier", [PUBLIC, EVERYTHING])
def test_history_that_was_never_pushed_loses_what_is_private_now(
    library, book, remote, publish, earlier, tmp_path
):
    id = book.add_doc("Secret", "secret\n", public=int(earlier is PUBLIC))
    book.add_doc("Index", f"[a]({book.url(id)})\n")
    library.set(branches=earlier).sync()
    here, site = library.top / "Handbook", tmp_path / "site"
    git(here, "worktree", "add", site, "public")
    (site / "site.yml").write_text("theme\n")
    git(site, "add", "."), git(site, "commit", "-m", "Add a theme")
    book.edit(id, public=0)
    assert ("checked out" in publish().causes(), everything_in(remote)) == (True, "")
    git(here, "worktree", "remove", site)
    assert publish().problems == []
    assert "secret" not in everything_in(remote).lower()
    assert files_of(remote, "public") == ["Guide.md", "Index.md", "site.yml"]
    assert "Add a theme" in git(remote, "log", "public")
    book.add_doc("Later", "text\n")
    assert (publish().problems, "Later.md" in files_of(remote, "public")) == ([], True)
    git(here, "fsck", "--strict")


def test_history_that_the_remote_has_is_not_rewritten(library, book, remote, publish):
    id = book.add_doc("Offer", "text\n")
    library.set(branches=PUBLIC).sync()
    git(library.top / "Handbook", "push", remote, "public")
    book.edit(id, public=0)
    assert (publish().problems, files_of(remote, "public")) == ([], ["Guide.md"])


def test_a_branch_with_main_merged_in_is_not_pushed(library, book, remote, publish, tmp_path):
    book.add_doc("Secret", "secret\n", public=0)
    publish()
    here, site = library.top / "Handbook", tmp_path / "site"
    git(here, "worktree", "add", site, "public")
    git(site, "merge", "--allow-unrelated-histories", "-Xtheirs", "-m", "Merge", "main")
    git(here, "worktree", "remove", site)
    assert "merged into it" in publish().causes()
    assert "secret" not in everything_in(remote).lower()
    git(here, "branch", "-D", "public"), git(remote, "update-ref", "-d", "refs/heads/public")
    book.add_doc("Later", "text\n")
    assert (publish().problems, files_of(remote, "public")) == ([], ["Guide.md", "Later.md"])

"""A list that is refused or short deletes nothing, and stops no other download."""
# ruff: noqa: F811

from contextlib import suppress

import pytest

from desktopsync.connectors.yuque.settings import Yuque
from desktopsync.core.errors import Transient
from desktopsync.core.settings import Services, Settings
from desktopsync.demo.server import Reply
from desktopsync.sync.layouts.git.unpublished import publish
from tests.yuque.backend import LOGIN
from tests.yuque.sharing import TEAM, join_team
from tests.yuque.test_source import yuque  # noqa: F401

EMPTY = Reply.json({"data": []})
TEAMS, BOOKS = f"/users/{LOGIN}/groups", f"/groups/{TEAM}/repos"


@pytest.fixture
def shared(yuque):
    join_team(yuque)
    book = yuque.add_book(TEAM, "Shared")
    book.add_doc("Page", "text\n", parent=book.add_group("Group"))
    return book


@pytest.mark.parametrize(
    ("path", "answer", "book_answer"),
    [
        (BOOKS, 403, None),
        (BOOKS, 401, 401),
        (BOOKS, 404, 404),
        (BOOKS, 500, 500),
        (BOOKS, Reply.html("<h1>Sign in</h1>"), 403),
        (BOOKS, EMPTY, 403),
        (TEAMS, 403, 404),
        (TEAMS, Reply.json({"data": {}}), None),
    ],
)
def test_a_refused_list_keeps_books_and_edits(yuque, library, shared, path, answer, book_answer):
    own = yuque.add_book(LOGIN, "Own")
    library.two_way(deletions=True).sync()
    (page := library.top / "Shared/Group/Page.md").write_text("my edit\n")
    publish(library.top)
    own.add_doc("New", "text\n")
    yuque.inject(answer, path, times=None)
    if book_answer:
        yuque.inject(book_answer, f"/repos/{shared.id}", times=None)
    with suppress(Transient):
        library.sync()
    assert library.pages() == ["Own/New.md", "Shared/Group/Page.md"]
    assert (page.read_text(), bool(library.problems)) == ("my edit\n", True)
    yuque.heal()
    assert library.sync().problems == []
    assert [doc["body"] for doc in shared.docs.values()] == ["my edit\n"]


def test_a_book_that_a_list_leaves_out_goes_on_until_yuque_says_it_is_gone(yuque, library, shared):
    library.sync()
    yuque.inject(EMPTY, BOOKS, times=None)
    shared.add_doc("New", "text\n")
    assert library.sync().pages() == ["Shared/Group/Page.md", "Shared/New.md"]
    yuque.books.remove(shared)
    assert library.sync().pages() == []


def test_a_team_book_whose_documents_are_refused_holds_up_no_other(yuque, library, shared):
    library.sync()
    yuque.add_book(LOGIN, "Own").add_doc("New", "text\n")
    yuque.inject(401, f"/repos/{shared.id}/", times=None)
    assert library.sync(full=True).pages() == ["Own/New.md", "Shared/Group/Page.md"]
    assert "lacks a permission" in library.causes()


def test_a_token_that_cannot_list_teams_says_so_unless_books_are_chosen(yuque, library):
    yuque.inject(401, TEAMS, times=None)
    assert "may not list your teams" in library.sync().causes()
    yuque.add_book(LOGIN, "Own")
    assert library.set(only=["Own"]).sync().problems == []


@pytest.mark.parametrize("answer", [401, 403, 404, EMPTY])
def test_without_its_table_of_contents_a_book_keeps_its_folders(yuque, library, shared, answer):
    library.sync()
    yuque.inject(answer, "/toc", times=None)
    shared.add_doc("New", "text\n")
    assert library.sync().pages() == ["Shared/Group/Page.md", "Shared/New.md"]
    assert "table of contents" in library.causes()
    yuque.heal()
    assert library.sync().problems == []


def test_a_refused_later_page_deletes_nothing_and_the_first_is_downloaded(yuque, library, shared):
    library.limits = Settings(services=Services(yuque=Yuque(page_size=2)))
    doomed = shared.add_doc("Doomed", "text\n", in_toc=False)
    library.sync()
    shared.add_doc("New", "text\n"), shared.add_doc("Newer", "text\n")
    del shared.docs[doomed]
    asked = []

    def refuse_second_page(method, path):
        asked.extend([path] * path.endswith("/docs"))
        if path.endswith("/docs") and len(asked) == 2:
            yuque.inject(403, path)

    yuque.before = refuse_second_page
    assert len(library.sync(full=True).pages()) == 4
    assert "refused a part" in library.causes()
    assert (len(library.sync().pages()), library.problems) == (3, [])


def test_a_list_of_documents_that_is_short_proves_nothing(yuque, library, shared):
    shared.add_doc("Loose", "text\n", in_toc=False)
    before = library.sync().pages()
    yuque.before = lambda _, path: path.endswith("/docs") and yuque.inject(EMPTY, path)
    assert library.sync(full=True).pages() == before


def test_a_document_that_comes_without_its_text_replaces_nothing(yuque, library, shared):
    library.sync()
    (id,) = shared.docs
    shared.edit(id, "newer\n")
    yuque.inject(Reply.json({"data": {"id": id, "slug": "a"}}), f"/docs/{id}", times=None)
    assert "without its text" in library.sync().causes()
    assert (library.top / "Shared/Group/Page.md").read_text() == "text\n"

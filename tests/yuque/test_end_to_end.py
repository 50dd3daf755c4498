"""The whole product against the simulator."""

import contextlib
import os
import time
from pathlib import Path

import pygit2
import pytest

from desktopsync.auth.vault import MemoryVault
from desktopsync.core.tasks import State, Wait
from desktopsync.daemon.host import Host
from desktopsync.ipc.client import Client
from desktopsync.sync.layouts.git.unpublished import publish
from tests.support import eventually, finished
from tests.yuque.backend import LOGIN, lake, pages_in
from tests.yuque.test_source import DAY_S, yuque  # noqa: F401

CONFIG = "retry: {first_delay_s: 0.01, task_delay_s: 0.01}\nsync: {settle_s: 0.01}\n"


class Computer:
    def __init__(self, client, folder):
        self.client, self.book = client, Path(folder, "Yuque", "Handbook")

    def sync(self, failed=0, **options):
        publish(self.book.parent)
        task = finished(self.client, self.client.sync(**options))
        assert (task.state, task.failed) == (State.COMPLETED, failed), (
            task.error,
            self.client.problems(),
        )
        return task

    def write(self, name, text):
        (path := self.book / name).parent.mkdir(exist_ok=True)
        path.write_text(text)
        os.utime(path, (time.time() - 60,) * 2)

    def replace(self, name, old, new):
        self.write(name, (self.book / name).read_text().replace(old, new))

    def log(self):
        repository = pygit2.Repository(self.book)
        return [(c.author.name, c.message.strip()) for c in repository.walk(repository.head.target)]


@pytest.fixture
def book(yuque):  # noqa: F811
    return yuque.add_book(LOGIN, "Handbook", "handbook")


@pytest.fixture
def computer(yuque, profile, tmp_path, monkeypatch):  # noqa: F811
    def start(name="first", **options):
        monkeypatch.setenv("DESKTOPSYNC_HOME", str(tmp_path / name))
        own = profile.current()
        own.create()
        own.config_file.write_text(CONFIG)
        stack.enter_context(Host(own, vault=MemoryVault(), clock=yuque.clock, scheduling=False))
        client, token = Client(own), yuque.add_user(LOGIN)
        folder = tmp_path / f"{name} copy"
        client.add_yuque("notes", token, host=yuque.url, folder=folder, **options)
        return Computer(client, folder)

    with contextlib.ExitStack() as stack:
        yield start


def test_a_book_becomes_a_repository_that_follows_it(yuque, book, computer):  # noqa: F811
    image = yuque.add_asset(b"PNG", "a.png")
    other = book.add_doc("Other", lake=lake("Text"), parent=book.add_group("Group"))
    id = book.add_doc("Page", f"![a.png]({image}) [Other]({book.url(other)})\n")
    home = computer()
    home.sync()
    (asset,) = (home.book / "assets" / str(id)).iterdir()
    assert pages_in(home.book) == {
        "Page.md": f"![a.png](assets/{id}/{asset.name}) [Other](Group/Other.md)\n",
        "Group/Other.md": "Text\n",
    }
    assert (asset.read_bytes(), (home.book / f".yuque/{id}.json").exists()) == (b"PNG", True)

    yuque.calls.clear()
    book.edit(other, title="Better")
    book.move(other, None)
    assert home.sync().downloaded_bytes == 0
    assert "(Better.md)" in pages_in(home.book)["Page.md"]
    book.edit(id, f"![a.png]({image}) new\n", editor="editor")
    home.sync()
    assert home.log()[0] == ("Editor", "Update Page")
    assert not [path for _, path in yuque.calls if "/cdn/" in path]
    book.delete(id)
    home.sync()
    log = home.log()
    home.sync(full=True)
    assert (list(pages_in(home.book)), asset.exists(), home.log()) == (["Better.md"], False, log)
    assert pygit2.Repository(home.book).status() == {}


def test_fifty_calls_a_day_bring_the_newest_first_and_then_the_rest(yuque, book, computer):  # noqa: F811
    yuque.per_day = 50
    for age in range(60):
        book.add_doc(f"Page {age:02}", "text", at=yuque.clock.now() - 100 * (age + 1))
    home = computer(trial=True)
    tasks = home.client.sync()
    eventually(lambda: [t for t in home.client.queue() if t.waiting_for is Wait.QUOTA])
    first = sorted(pages_in(home.book))
    assert 30 <= len(first) <= 40
    assert first[:20] == [f"Page {age:02}.md" for age in range(20)]
    assert (home.client.problems(), home.client.accounts()[0].error) == ([], None)
    yuque.clock.advance(DAY_S + 900)
    home.client.sync()
    assert finished(home.client, tasks).state is State.COMPLETED
    assert (len(pages_in(home.book)), dict(yuque.refusals)) == (60, {})
    assert len([path for _, path in yuque.calls if "/docs/" in path]) == 60


def test_a_new_page_waits_only_for_a_download_of_its_own_name(yuque, book, computer):  # noqa: F811
    yuque.per_day = 50
    for age in range(45):
        book.add_doc(f"Page {age:02}", "text", at=yuque.clock.now() - 100 * (age + 1))
    home = computer(trial=True, two_way=True)
    home.client.sync()
    eventually(lambda: [t for t in home.client.queue() if t.waiting_for is Wait.QUOTA])
    home.write("Page 44.md", "text")
    home.write("Today.md", "new\n")
    publish(home.book.parent)
    tasks = home.client.sync()
    eventually(lambda: book.toc[-1]["title"] == "Today")
    yuque.clock.advance(DAY_S + 900)
    home.client.sync()
    assert finished(home.client, tasks).state is State.COMPLETED
    assert len(book.docs) == len(pages_in(home.book)) == 46


@pytest.mark.parametrize("becomes_lake", [False, True])
def test_a_page_made_here_can_be_edited_and_renamed_however_yuque_keeps_it(
    yuque,  # noqa: F811
    book,
    computer,
    becomes_lake,
):
    yuque.unverified.markdown_becomes_lake = becomes_lake
    home = computer(two_way=True)
    home.sync()
    home.write("New.md", "# Plan\n\n* _First_\n* Second\n")
    home.sync()
    home.replace("New.md", "Second", "Last")
    home.sync()
    (home.book / "New.md").rename(home.book / "Plan.md")
    home.sync()
    (doc,) = book.docs.values()
    assert (doc["title"], "Last" in doc["body_html"]) == ("Plan", True)
    assert list(pages_in(home.book)) == ["Plan.md"]


def test_what_has_no_markdown_form_stops_nothing(yuque, book, computer):  # noqa: F811
    yuque.unverified.attachment_route = False
    pdf = yuque.add_asset(b"%PDF", "b.pdf", needs_login=True)
    board = book.add_doc("Board", type="Board")
    book.add_doc("Stock", type="Table", rows=[["Part"], ["Bolt"]])
    book.add_doc("Page", f"[b.pdf]({pdf})\n")
    home = computer()
    home.sync(failed=1)
    pages = pages_in(home.book)
    assert sorted(pages) == ["Board.md", "Page.md", "Stock.md"]
    assert f"see the raw source](.yuque/{board}.json)" in pages["Board.md"]
    assert (home.book / f".yuque/{board}.json").exists()


def test_a_sync_that_could_not_afford_to_ask_does_not_count_as_synced(yuque, book, computer):  # noqa: F811
    home, times = computer(trial=True), []
    for _ in range(5):
        yuque.clock.advance(100)
        yuque.calls.clear()
        home.sync()
        times.append(
            (bool(yuque.calls), yuque.clock.now() - home.client.accounts()[0].synced_at < 50)
        )
    assert set(times) == {(True, True), (False, False)}


def test_two_computers_converge(book, computer):
    red = '<span style="color: #DF2A3F">Red</span>'
    id = book.add_doc("Page", lake=lake("First", red, "Last"))
    old, moved = book.add_doc("Old", "Old\n"), book.add_doc("Moved", "Moved\n")
    options = {"two_way": True, "send_deletions": True, "conflicts": "merge"}
    home, work = computer("home", **options), computer("work", **options)
    for each in (home, work):
        each.sync()
    home.replace("Page.md", "First", "Opening")
    home.write("Notes/New.md", "See [the page](../Page.md).\n")
    work.replace("Page.md", "Last", "Closing")
    (work.book / "Old.md").unlink()
    (work.book / "Moved.md").rename(work.book / "Renamed.md")
    for each in (home, work, home):
        each.sync()
    pages = pages_in(home.book)
    assert (pages, sorted(pages)) == (
        pages_in(work.book),
        ["Notes/New.md", "Page.md", "Renamed.md"],
    )
    assert all(part in book.docs[id]["body_lake"] for part in ("Opening", red, "Closing"))
    assert (list(book.deleted), book.docs[moved]["title"]) == ([old], "Renamed")
    assert list(book.docs.values())[-1]["body"] == f"See [the page]({book.url(id)}).\n"
    assert [(node["title"], node["level"]) for node in book.toc[-2:]] == [("Notes", 0), ("New", 1)]


def test_an_edit_waits_for_a_draft_and_then_joins_it(book, computer):
    id = book.add_doc("Page", "First\n\nMiddle\n\nLast\n")
    home = computer(two_way=True, conflicts="merge")
    home.sync()
    book.draft(id)
    home.replace("Page.md", "First", "Opening")
    home.sync(failed=1)
    assert "unpublished draft" in home.client.problems()[0].cause
    book.edit(id, "First\n\nMiddle\n\nClosing\n")
    home.sync()
    assert (
        book.docs[id]["body"] == pages_in(home.book)["Page.md"] == "Opening\n\nMiddle\n\nClosing\n"
    )


def test_a_new_folder_beside_a_page_of_its_name_goes_below_that_page(book, computer):
    id = book.add_doc("Page", "text\n")
    here = computer(two_way=True)
    here.sync()
    (here.book / "Page").mkdir()
    here.sync()
    here.sync(full=True)
    here.write("Page/Child.md", "child\n")
    here.sync()
    here.sync()
    assert [(n["title"], n["parent_uuid"]) for n in book.toc[1:]] == [("Child", book.node(id))]
    assert set(pages_in(here.book)) == {"Page.md", "Page/Child.md"}


def test_verify_takes_no_uncommitted_work_for_damage(book, computer):
    for title in "One", "Two":
        book.add_doc(title, "text\n")
    here = computer(two_way=True)
    here.sync()
    (here.book / "One.md").unlink()
    here.write("Two.md", "draft\n")
    task = finished(here.client, here.client.verify("notes"))
    assert (task.state, task.report.faults) == (State.COMPLETED, 0)
    assert pages_in(here.book) == {"Two.md": "draft\n"}

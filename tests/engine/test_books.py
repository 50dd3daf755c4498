import hashlib
import subprocess

import pytest
from msgspec.structs import replace

from desktopsync.connectors.yuque.settings import YuqueAccount
from desktopsync.core.accounts import Books, Branch
from desktopsync.core.change import Update
from desktopsync.core.merge import merge_text
from desktopsync.core.model import Article, Collection, Entry, Fetched, File
from tests.engine.fake_drive import tree
from tests.engine.fake_writes import WritableDrive
from tests.engine.solo import Solo

LINKING = b"See [two](https://host/0005#part) and ![](https://cdn/a.png)\n\nend\n"


class Book(WritableDrive):
    """A page that names the picture has it attached."""

    name, merge = "Guide", staticmethod(merge_text)

    def collections(self):
        return [Collection("1", (self.name,), extension=".md", nested=True)]

    def fetch(self, collection, entries, sink):
        for entry in entries:
            id = entry.id.partition("/")[0]
            self.fetched[id] += 1
            body, parts = self.nodes[id]["body"], {"raw": (f"{id}.json", "0002", b"{}", "")}
            if b"a.png" in body:
                parts["a"] = "a (1).png", f"{id}/dir", b"picture", "https://cdn/a.png"
            attached = [Entry(f"{id}/dir", file=File(id, "0001", is_folder=True))] * ("a" in parts)
            for name, (title, parent, content, url) in parts.items():
                part = Entry(f"{id}/{name}", version="1", file=File(title, parent, url=url))
                if entry.id in (id, part.id):
                    attached.append(Fetched(part, sink.stage([content]), 1000))
            if entry.id == id:
                yield Fetched(entry, sink.stage([body]), 1000, attachments=attached)
            else:
                yield attached[-1]

    def _entry(self, id, rank, late=False):
        entry, node = super()._entry(id, rank), self.nodes[id]
        if entry.file.is_folder:
            return entry
        about = Article(
            node.get("editor", "Author"),
            "a@host",
            1000 + int(id),
            node.get("tags", ()),
            True,
        )
        about = replace(about, above=("",) * bool(entry.file.parent))
        file = replace(entry.file, url=f"https://host/{id}", article=about)
        return replace(entry, version=hashlib.md5(node["body"]).hexdigest(), file=file)


@pytest.fixture
def solo(tmp_path):
    book = Book()
    for title in "assets", ".yuque", "Part":
        book.add(title)
    book.add("One.md", LINKING)
    book.add("Two 二.md", b"two\n", "0003")
    solo = Solo(tmp_path, book, name="yuque")
    solo.account, solo.top = YuqueAccount(user="user"), tmp_path / "Yuque/Guide"
    return solo.sync()


def git(solo, *args):
    who = "-c", "user.name=Owner", "-c", "user.email=o@example.com", "-c", "core.quotepath=off"
    done = subprocess.run(["git", *who, *args], cwd=solo.top, capture_output=True, check=True)
    return done.stdout.decode().splitlines()


def commit(solo):
    git(solo, "add", "-A")
    git(solo, "commit", "-qm", "Mine")
    return solo


def log(solo):
    return git(solo, "log", "--format=%an %s")


def test_each_page_is_a_commit_with_relative_links_and_no_raw_source(solo):
    text = (solo.top / "One.md").read_text()
    assert text.startswith("See [two](Part/Two%20二.md#part) and ![](assets/0004/a%20%281%29.png)")
    assert sorted(git(solo, "log", "--format=%an %at %s")) == [
        "Author 1004 Add One",
        "Author 1005 Add Part/Two 二",
    ]
    assert git(solo, "ls-files") == [
        "One.md",
        "Part/Two 二.md",
        "SUMMARY.md",
        "assets/0004/a (1).png",
        "yuque-pages.json",
    ]
    assert (solo.top / ".yuque/0004.json").read_bytes() == b"{}"
    assert (solo.items, git(solo, "status", "-s")) == (2, [])
    assert len(log(solo.sync(full=True))) == 2
    assert solo.service.fetched.total() == 2


def test_a_move_is_a_rename_and_links_follow_with_no_download(solo):
    solo.service.set("0004", parent="0003")
    solo.service.set("0005", title="Second.md")
    solo.sync()
    assert "(Second.md#part) and ![](../assets/0004/" in (solo.top / "Part/One.md").read_text()
    assert "R100\tOne.md\tPart/One.md" in git(solo, "log", "--name-status", "-M")
    assert (solo.service.fetched.total(), git(solo, "status", "-s")) == (2, [])
    solo.service.set("0005", title="Two 二.md")
    solo.sync()
    assert "(Two%20二.md#part)" in (solo.top / "Part/One.md").read_text()


def test_pages_that_swap_names_are_both_still_in_git(solo):
    solo.service.set("0004", title="Two 二.md", parent="0003")
    solo.service.set("0005", title="One.md", parent=None)
    assert git(solo.sync(), "show", "HEAD:One.md") == ["two"]
    assert not git(solo, "status", "-s")


@pytest.mark.parametrize("deleted", [False, True])
def test_attachments_go_with_what_named_them(solo, deleted):
    solo.service.delete("0004") if deleted else solo.service.set("0004", body=b"plain\n")
    solo.sync()
    assert not any("assets/0004" in path for path in tree(solo.top))
    assert b"picture" in tree(solo.root / "Removed").values()
    assert log(solo)[0] == ("Yuque Remove One" if deleted else "Author Update One")
    assert not git(solo, "status", "-s")


def test_the_owners_edit_is_neither_overwritten_nor_committed(solo):
    (solo.top / "One.md").write_text("mine")
    (solo.top / "notes.txt").write_text("staged")
    git(solo, "add", "notes.txt")
    solo.service.set("0004", body=b"theirs")
    solo.service.set("0005", body=b"new", editor="Editor")
    assert [item for _, item, _ in solo.sync().problems] == ["Yuque/Guide/One.md"]
    assert (log(solo)[0], len(log(solo))) == ("Editor Update Part/Two 二", 3)
    assert git(solo, "status", "-s") == [" M One.md", "A  notes.txt"]
    solo.service.delete("0004")
    assert (solo.sync().top / "One.md").read_text() == "mine"


def test_main_goes_on_while_another_branch_is_out_and_nothing_of_that_is_sent(solo):
    solo.two_way(deletions=True).sync()
    git(solo, "checkout", "-qb", "try")
    git(solo, "rm", "-q", "Part/Two 二.md")
    (solo.top / "One.md").write_text("experiment")
    git(solo, "commit", "-qam", "Try")
    solo.service.add("Three.md", b"three")
    assert (solo.sync().problems, git(solo, "status", "-s")) == ([], [])
    assert git(solo, "show", "main:Three.md") == ["three"]
    assert not (solo.top / "Three.md").exists()
    git(solo, "checkout", "-q", "main")
    assert (solo.sync().problems, solo.service.pushed) == ([], [])
    assert log(solo)[0] == "Author Add Three"


def test_an_edit_goes_up_with_the_services_addresses_and_merges(solo):
    path = solo.two_way().sync().top / "One.md"
    path.write_text(path.read_text().replace("See", "Read [me](One.md),"))
    solo.service.set("0004", body=LINKING.replace(b"end", b"END"))
    solo.service.set("0005", title="Moved.md")
    commit(solo).sync()
    merged = LINKING.replace(b"end", b"END").replace(b"See", b"Read [me](https://host/0004),")
    assert solo.service.nodes["0004"]["body"] == merged
    assert [type(change) for change in solo.service.pushed] == [Update]
    assert "(Part/Moved.md#part)" in path.read_text()
    assert (solo.conflicts, git(solo, "status", "-s")) == ([], [])


def test_only_pages_and_the_folders_that_hold_them_are_sent(solo):
    for path in "New/Page.md", "images/x.png", "node_modules/x/README.md", ".git2/y.md", "own/z.md":
        (solo.top / path).parent.mkdir(parents=True)
        (solo.top / path).write_text("text")
    (solo.top / ".gitignore").write_text("own/")
    (solo.top / "assets/0004/a (1).png").unlink()
    commit(solo).two_way(deletions=True).sync()
    assert [change.file.title for change in solo.service.pushed] == ["New", "Page.md"]
    assert (solo.top / "assets/0004/a (1).png").exists()
    assert "New/Page.md" in git(solo, "ls-files")


@pytest.mark.parametrize("edited", [False, True])
@pytest.mark.parametrize("name_reused", [False, True])
def test_a_renamed_page_stays_the_same_document(solo, edited, name_reused):
    git(solo.two_way(deletions=True).sync(), "mv", "One.md", "Old.md")
    if edited:
        (solo.top / "Old.md").write_text((solo.top / "Old.md").read_text() + "more\n")
    if name_reused:
        (solo.top / "One.md").write_text("Something else")
    commit(solo)
    pages = {node["title"]: id for id, node in solo.sync().service.nodes.items() if node["body"]}
    assert (pages["Old.md"], len(pages)) == ("0004", 2 + name_reused)
    assert solo.service.nodes["0004"]["body"] == LINKING + b"more\n" * edited


def test_a_page_that_is_copied_and_then_saved_anew_stays_the_same_document(solo):
    text = (path := solo.two_way().sync().top / "One.md").read_text()
    (solo.top / "Copy.md").write_text(text)
    (solo.top / "saving").write_text(text + "more\n")
    (solo.top / "saving").rename(path)
    assert commit(solo).sync().service.nodes["0004"]["title"] == "One.md"


def test_links_to_new_pages_arrive_as_addresses(solo):
    solo.two_way().sync()
    for name, target in ("A", "B"), ("B", "A"), ("Part/Two 二", "../A"):
        (solo.top / f"{name}.md").write_text(f"[x]({target}.md)")
    nodes = commit(solo).sync().service.nodes
    urls = {node["title"]: f"[x](https://host/{id})".encode() for id, node in nodes.items()}
    bodies = {node["title"]: node["body"] for node in nodes.values()}
    assert [bodies[f"{n}.md"] for n in ("A", "B", "Two 二")] == [urls[f"{n}.md"] for n in "BAA"]
    assert (solo.conflicts, (solo.top / "A.md").read_text()) == ([], "[x](B.md)")


def test_a_reset_of_the_branch_sends_nothing_without_a_yes(solo):
    solo.two_way().service.set("0005", body=b"newer")
    git(solo.sync(), "reset", "-q", "--hard", "HEAD~1")
    assert not solo.sync().sync().service.pushed
    assert (solo.resolve("remote").top / "Part/Two 二.md").read_text() == "newer"
    (solo.sync().top / "Part/Two 二.md").write_text("an edit")
    assert commit(solo).sync().service.nodes["0005"]["body"] == b"an edit"


def test_a_title_cannot_reach_into_the_repository(solo):
    solo.service.add("config", b"[core]", solo.service.add(".GIT"))
    before = (solo.top / ".git/config").read_bytes()
    assert (solo.sync().top / "_.GIT/config").exists()
    assert (solo.top / ".git/config").read_bytes() == before


def test_a_renamed_book_stays_with_its_repository(solo):
    solo.service.name = "Manual"
    assert [path.name for path in (solo.sync().root / "Yuque").iterdir()] == ["Guide"]


def test_lost_state_or_a_lost_repository_is_made_good_with_no_second_commit(solo):
    solo.state.unlink()
    assert len(log(solo.sync())) == 2
    (solo.top / ".git").rename(solo.root / "old.git")
    assert len(log(solo.sync())) == 2


def test_branches_follow_tags_and_are_pushed(solo, tmp_path):
    git(solo, "init", "-q", "--bare", remote := str(tmp_path / "remote.git"))
    branches = {"preview": Branch(), "public": Branch(without_tags=("Beta",))}
    solo.account = YuqueAccount(
        user="user", books=Books(branches=branches, remotes={"guide": remote})
    )
    solo.service.set("0004", tags=("beta",))
    assert not solo.sync().problems
    held = {
        name: git(solo, "-C", remote, "ls-tree", "-r", "--name-only", name) for name in branches
    }
    assert held == {
        "preview": git(solo, "ls-files"),
        "public": ["Part/Two 二.md", "SUMMARY.md", "yuque-pages.json"],
    }
    assert not git(solo, "-C", remote, "branch", "--list", "main")
    solo.service.set("0004", tags=())
    assert git(solo.sync(), "-C", remote, "diff", "preview", "public") == []

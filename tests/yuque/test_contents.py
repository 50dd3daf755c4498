"""The repository is a book: its order, its pages' facts, and its own files."""

import json
import re
import subprocess

import pytest

from desktopsync.core.errors import ItemRejected
from desktopsync.formats.markdown import summary
from desktopsync.jobs.restoring.origin import Origin
from desktopsync.search import walk
from desktopsync.sync.layouts.git.own_files import OwnFiles
from tests.rig.davservers import PROGRAMS
from tests.yuque.backend import LOGIN, lake
from tests.yuque.sharing import bare, everything_in, files_of, git
from tests.yuque.test_source import yuque  # noqa: F401

START = "- [Intro](Intro.md)\n- Part\n    - [一 二](<Part/一 二.md>)\n- [End](End.md)\n"


class Writer:
    def __init__(self, library, book):
        self.library, self.book, self.here = library, book, library.top / "Handbook"

    def commit(self, files):
        for name, text in files.items():
            (self.here / name).parent.mkdir(exist_ok=True)
            (self.here / name).write_text(text)
        git(self.here, "add", "-A")
        git(self.here, "commit", "-m", "Edit")

    def sync(self):
        """Gives what it wrote to Yuque."""
        self.library.yuque.calls.clear()
        self.library.sync()
        return [call for call in self.library.yuque.calls if call[0] != "GET"]

    def lines(self, name="SUMMARY.md"):
        return git(self.here, "show", f"main:{name}").partition("# Summary\n\n")[2]

    def toc(self):
        return " ".join(">" * node["level"] + node["title"] for node in self.book.toc)

    def id(self, title):
        return next(id for id, doc in self.book.docs.items() if doc["title"] == title)

    def head(self):
        return git(self.here, "rev-parse", "main")


@pytest.fixture
def writer(yuque, library):  # noqa: F811
    book = yuque.add_book(LOGIN, "Handbook", "handbook")
    book.add_doc("Intro", lake=lake("Hello"), tags=["a: b"], slug="intro", at=1e9)
    book.add_doc("一 二", "Text\n", parent=book.add_group("Part"))
    book.add_doc("End", "---\ntitle: Own\n---\n\nBye\n")
    library.two_way().sync()
    return Writer(library, book)


def test_the_order_and_the_facts_follow_yuque_and_are_no_items(writer):
    head, here, library = writer.head(), writer.here, writer.library
    assert (writer.lines(), library.items) == (START, 3)
    facts = json.loads((here / "yuque-pages.json").read_text())["Intro.md"]
    assert (facts["slug"], facts["tags"], facts["date"]) == ("intro", ["a: b"], "2001-09-09")
    stamp = (here / "SUMMARY.md").stat().st_mtime_ns
    library.lose_state()
    assert (writer.sync(), writer.sync(), writer.head()) == ([], [], head)
    assert (here / "SUMMARY.md").stat().st_mtime_ns == stamp

    writer.book.move(writer.id("Intro"), None)
    assert (writer.sync(), git(here, "status", "--short")) == ([], "")
    assert writer.lines().endswith("(End.md)\n- [Intro](Intro.md)\n")
    for name in "SUMMARY.md", "yuque-pages.json":
        assert not walk.entry(str(library.root), "Yuque/Handbook", name, 0)
        assert not any(name in log.read_text() for log in library.root.glob("Records/*"))
    assert (
        sum(path.endswith(".md") for path in Origin(library.root, library.root).walk("Yuque")) == 3
    )


@pytest.mark.parametrize(
    ("text", "toc", "writes"),
    [
        (
            "- Part\n  - [x](Part/一%20二.md)\n- [End](End.md)\n- [I](Intro.md)",
            "Part >一 二 End Intro",
            1,
        ),
        ("- [End](End.md)\n\t- [Intro](./Intro.md)\n", "Part >一 二 End >Intro", 1),
        (START.replace("- Part", "- Book"), "Intro Book >一 二 End", 1),
        (START.replace("- [End]", "- New\n  - [End]"), "Intro Part >一 二 New >End", 2),
        ("- [End](End.md)\n- [Web](https://example.com)\n", "Intro Part >一 二 End", 0),
    ],
)
def test_an_edit_rearranges_the_book_and_deletes_nothing(writer, text, toc, writes):
    writer.commit({"SUMMARY.md": text})
    assert (len(writer.sync()), writer.toc(), writer.library.problems) == (writes, toc, [])
    links = re.findall(r"\(<?(.*?)>?\)", writer.lines())
    assert [(writer.here / link).is_file() for link in links] == [True] * 3
    head = writer.head()
    assert (writer.sync(), writer.head(), git(writer.here, "status", "-s")) == ([], head, "")


def test_a_new_page_takes_its_line_and_a_move_on_yuque_stands(writer):
    writer.commit({"New.md": "New\n", "SUMMARY.md": "- [New](New.md)\n" + START})
    writer.book.move(writer.id("Intro"), None)
    writer.sync()
    assert writer.toc() == "New Part >一 二 End Intro"
    assert writer.lines().startswith("- [New](New.md)\n- Part")


def test_a_save_sends_nothing_and_a_reset_undoes_nothing(writer):
    old = (writer.here / "SUMMARY.md").read_text()
    (writer.here / "SUMMARY.md").write_text(text := "- [End](End.md)\n- [Intro](Intro.md)\n")
    assert (writer.sync(), (writer.here / "SUMMARY.md").read_text()) == ([], text)
    (writer.here / "SUMMARY.md").write_text(old)
    writer.book.move(writer.id("Intro"), None)
    writer.sync()
    git(writer.here, "reset", "--hard", "HEAD~")
    assert (writer.sync(), writer.toc()) == ([], "Part >一 二 End Intro")
    assert writer.lines().endswith("(Intro.md)\n")


@pytest.mark.parametrize(
    "line", ["- [Typo](Edn.md)", "- [End](End.md)", "<<<<<<< HEAD", "- [a](b", "- Intro.md"]
)
def test_a_wrong_line_is_named_and_kept(writer, line):
    writer.commit({"SUMMARY.md": (text := f"- [End](End.md)\n{line}\n- [Intro](Intro.md)\n")})
    assert (writer.sync(), (writer.here / "SUMMARY.md").read_text()) == ([], text)
    assert "Line 2" in writer.library.causes()


@pytest.mark.parametrize(
    "saved",
    [
        START.replace("\n", "\r\n").encode("utf-8-sig"),
        START.replace("\n", "\r").encode("utf-16"),
        START.replace("    ", "\u3000").replace("- ", "1. ").encode(),
        START.replace("- ", "*\xa0").replace("\n", "  \n\n").encode(),
        ("Title\n---\n<!--\n- Old\n-->" + START.replace("(End.md)", '(<End.md> "x")')).encode(),
    ],
)
def test_it_is_read_as_people_save_it(saved):
    assert [line[:3] for line in summary.read(saved)] == [
        (0, "Intro", "Intro.md"),
        (0, "Part", ""),
        (1, "一 二", "Part/一 二.md"),
        (0, "End", "End.md"),
    ]


def test_any_title_stays_text():
    titles = ["[a](b)", "<!-- c", "1. d", "*e*", "---", "f\\", "&amp;", "# g", "h.md"]
    lines = [
        summary.Line(0, title, link) for title in titles for link in ("", "a.md", "[a](b) 1%3F.md")
    ]
    read = summary.read(summary.written(lines).encode())
    assert [line[:3] for line in read] == [line[:3] for line in lines]
    with pytest.raises(ItemRejected, match="5 MB"):
        list(summary.read(b" " * 5_000_001))


def test_own_files_are_no_pages(writer):
    own = ["README.md", "LICENSE.md", "README.zh-CN.md", ".github/x.md", "drafts/a.md", "index.md"]
    ignored = {".yuqueignore": "drafts/\r\n/index.md\n!CHANGELOG.md\n"}
    writer.commit(dict.fromkeys([*own, "CHANGELOG.md", "Security.md"], "Text\n") | ignored)
    writer.sync()
    assert sorted(writer.toc().split()[5:]) == ["CHANGELOG", "Security"]
    root = writer.library.root
    assert sum(path.endswith(".md") for path in Origin(root, root).walk("Yuque")) == 5
    rules = OwnFiles(b"a/**/b*.md\nc.md/\n")
    paths = "a/b.md", "a/x/y/b1.md", "x/a/b.md", "c.md", "x/c.md/d.md"
    assert list(map(rules.has, paths)) == [True, True, False, False, True]


def test_documents_with_the_names_of_own_files_are_copied_and_edited(writer):
    ids = [writer.book.add_doc(title, f"{title}\n") for title in ("README", "SUMMARY")]
    assert writer.sync() == []
    (page,) = writer.here.glob("SUMMARY ?*.md")
    assert "(README.md)\n- [SUMMARY](<SUMMARY (" in writer.lines()
    writer.library.lose_state()
    assert (writer.sync(), page.read_text()) == ([], "SUMMARY\n")
    writer.commit({"README.md": "One\n", page.name: "Two\n"})
    writer.sync()
    assert [writer.book.docs[id]["body"] for id in ids] == ["One\n", "Two\n"]


def test_a_document_that_has_the_name_first_keeps_it(yuque, library):  # noqa: F811
    yuque.add_book(LOGIN, "Handbook").add_doc("SUMMARY", "Text\n")
    library.two_way().sync()
    assert library.pages() == ["Handbook/SUMMARY.md"]
    assert "(SUMMARY.md)" in (library.top / "Handbook/_SUMMARY.md").read_text()


def test_a_readme_of_the_repository_is_not_sent_over_a_new_document(writer):
    writer.commit({"README.md": "Ours\n"})
    writer.sync()
    writer.book.add_doc("README", "Theirs\n")
    assert (writer.sync(), writer.sync()) == ([], [])
    assert {path.read_text() for path in writer.here.glob("README*")} == {"Ours\n", "Theirs\n"}


def test_an_older_copy_gains_the_files_and_sends_nothing(writer):
    git(writer.here, "rm", "SUMMARY.md", "yuque-pages.json")
    git(writer.here, "commit", "-m", "As it was")
    (writer.here / ".git/desktopsync/contents.json").unlink()
    assert (writer.sync(), writer.lines()) == ([], START)


def test_front_matter_is_only_on_the_disk(writer):
    intro, end = writer.here / "Intro.md", writer.here / "End.md"
    writer.book.add_doc("So that two edits are not most", "Text\n")
    writer.library.set(front_matter=True)
    assert writer.sync() == []
    assert 'slug: "intro" # read-only\ntags: ["a: b"]' in intro.read_text()
    assert re.findall(r"(?m)^title.*|^---", end.read_text()) == ["---", "title: Own", "---"]
    writer.book.edit(writer.id("Intro"), tags=["new"])
    assert (writer.sync(), 'tags: ["new"]' in intro.read_text()) == ([], True)
    for path in intro, end:
        writer.commit({path.name: path.read_text() + "\nMore\n"})
        assert (len(writer.sync()), writer.library.problems) == (1, [])
    assert writer.book.docs[writer.id("End")]["body"] == "---\ntitle: Own\n---\n\nBye\n\nMore\n"
    writer.library.set()
    assert (writer.sync(), intro.read_text()) == ([], "Hello\n\nMore\n")


@pytest.mark.parametrize("front_matter", [False, True])
def test_mkdocs_builds_the_book_in_its_order(writer, tmp_path, front_matter):
    writer.book.add_doc("C# [a](b) & c_d_?", "Text\n", parent=writer.id("Intro"))
    writer.book.add_group("Empty")
    writer.library.set(front_matter=front_matter).sync()
    git(tmp_path, "clone", writer.here, "Handbook")
    config = "site_name: Handbook\ndocs_dir: Handbook\nplugins: [literate-nav]\n"
    (tmp_path / "mkdocs.yml").write_text(config)
    subprocess.run([PROGRAMS / "mkdocs", "build", "--strict"], cwd=tmp_path, check=True)
    page = (tmp_path / "site/Intro/index.html").read_text()
    menu = re.findall(r'class="(?:nav-link|dropdown-item)[^>]*>([^<]*)<', page.split("</head>")[1])
    assert menu[:6] == ["Intro", "Intro", "C# [a](b) &amp; c_d_?", "Part", "一 二", "End"]
    assert ("Hello" in page, "read-only" in page) == (True, False)


def test_a_public_branch_names_no_private_document(yuque, library, tmp_path):  # noqa: F811
    book = yuque.add_book(LOGIN, "Handbook", "handbook")
    book.public = 1
    secret = book.add_doc("Secret", "x", public=0, slug="secret", tags=["secret"])
    book.add_doc("Open", "x", public=1, parent=secret)
    book.add_doc("Secret two", "x", public=0, parent=book.add_group("Secret group"))
    later = book.add_doc("Secret later", "x", public=1)
    settings = {"branches": {"public": {}}, "front_matter": True}
    library.set(**settings).sync()
    book.edit(later, public=0)
    remote = bare(tmp_path / "remote")
    library.set(**settings, remotes={"Handbook": remote}).sync()
    assert files_of(remote, "public") == [f"{secret}/Open.md"]
    assert f"- {secret}\n    - [Open]({secret}/Open.md)\n" in everything_in(remote)
    assert "secret" not in everything_in(remote).lower()


def test_a_teammates_order_meets_a_move_on_yuque(writer, tmp_path):
    remote, clone = bare(tmp_path / "remote"), tmp_path / "clone"
    writer.library.set(remotes={"Handbook": remote}).sync()
    git(tmp_path, "clone", remote, clone)
    text = (clone / "SUMMARY.md").read_text().replace("- [End]", "    - [End]") + "- [N](New.md)\n"
    (clone / "SUMMARY.md").write_text(text)
    (clone / "New.md").write_text("New\n")
    git(clone, "add", "."), git(clone, "commit", "-m", "Nest"), git(clone, "push")
    writer.book.add_doc("Late", "Late\n")
    writer.book.move(writer.id("Intro"), None)
    writer.sync()
    assert (writer.toc(), writer.library.problems) == ("Part >一 二 >End New Late Intro", [])
    assert (writer.library.conflicts, git(remote, "rev-parse", "main")) == ([], writer.head())
    head = writer.head()
    assert (writer.sync(), writer.head()) == ([], head)


def test_a_rested_save_is_sent_if_saves_are(writer):
    writer.library.set(send_saves_after_s=0)
    (writer.here / "SUMMARY.md").write_text("- [End](End.md)\n- [Intro](Intro.md)\n- Part\n")
    writer.sync()
    assert (writer.toc(), git(writer.here, "status", "-s")) == ("End Intro Part >一 二", "")


def test_the_order_arrives_while_another_branch_is_checked_out(writer):
    git(writer.here, "switch", "-c", "draft")
    writer.book.move(writer.id("Intro"), None)
    assert (writer.sync(), git(writer.here, "status", "-s")) == ([], "")
    assert writer.lines().endswith("(Intro.md)\n")

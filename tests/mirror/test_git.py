"""What is recorded, as real Git reads it."""

import itertools
import random
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from desktopsync.core.errors import FileChanged, ItemRejected, SyncError, Transient
from desktopsync.mirror.disk import Disk
from desktopsync.mirror.git import Repository, Revision, obstacle
from tests.engine.test_power_cut import FrailDisk, PowerCut
from tests.mirror.git_book import Book, git, revision


@pytest.fixture
def book(tmp_path):
    book = Book(tmp_path / "手册")
    book.sync({"a.md": b"a\n", "b.md": b"b\n"})
    return book


def test_a_new_repository_is_private_and_its_own_and_keeps_bytes(tmp_path):
    git(tmp_path, "init")
    assert obstacle(tmp_path / "book") == ""
    book = Book(tmp_path / "book")
    assert book.repository.commit([revision({}, ["none.md"])]) == 0
    book.put({".yuque/1.json": b"{}"})
    assert book.sync({"页.md": b"one\r\ntwo\n"}) == 1
    assert book.git("-c", "core.autocrlf=true", "status", "--porcelain") == []
    assert book.git("cat-file", "-s", "main:页.md") == ["9"]
    assert (book.root / ".git").stat().st_mode & 0o777 == 0o700
    assert git(tmp_path, "rev-list", "--all") == []


def test_a_commit_has_the_editor_and_a_move_is_a_rename(book):
    assert book.sync({"a.md": b"a\n"}) == 0
    assert book.sync({"part/c.md": b"a\n"}, ["a.md"]) == 1
    assert book.git("show", "--name-status", "--format=%an|%ae|%at|%cn") == [
        "Editor|editor@example.com|1700000000|DesktopSync",
        "",
        "R100\ta.md\tpart/c.md",
    ]
    assert book.status() == []


def test_any_text_and_time_from_a_server_make_a_sound_commit(book):
    texts = ["", "<>", "x\ncommitter y <z> 1 +0000", "\0\x1b[2J", "\ud800"]
    times = [-5, float("nan"), float("inf"), 1e30, 0.5]
    revisions = [
        Revision(text, text, at, text, {"a.md": repr(at).encode()}, ())
        for text, at in zip(texts, times, strict=True)
    ]
    assert book.repository.commit(revisions) == 5
    book.check()
    assert book.git("log", "-5", "--reverse", "--format=%an|%at") == [
        "Unknown|0",
        "Unknown|0",
        "x committer y z 1 +0000|4294967295",
        "[2J|4294967295",
        "?|0",
    ]


def test_a_path_into_git_or_out_of_the_book_is_refused(book):
    spellings = [".git/config", "x/.GIT/y", ".git. /x", "GIT~1/x", ".g\u200cit/x", "x\\.git\\y"]
    for path in [*spellings, ".git::$INDEX_ALLOCATION/x", "../x", "/x", "x//y", "", "x\0"]:
        with pytest.raises(ItemRejected, match="cannot hold"):
            book.repository.commit([revision({"fine.md": b""}), revision({path: b""})])
    assert book.files() == ["a.md", "b.md"]
    assert book.sync({".github.md": b"", "-x *?[.md": b""}) == 1
    assert book.status() == []


def test_random_edits_give_the_trees_that_git_expects(tmp_path):
    """Files and folders swap places, under names that sort differently as one or the other."""
    rng, book, model, expected = random.Random(1), Book(tmp_path), {}, []
    for size in (150, 1, 3, 80):
        revisions = []
        for _ in range(size):
            path = "/".join(rng.choices(["a", "a.md", "a-", "a0", "文"], k=rng.randint(1, 3)))
            removes = rng.sample(sorted(model), min(len(model), rng.choice([0, 0, 0, 2])))
            content = rng.randbytes(8)
            model = {
                other: True
                for other in model
                if other not in removes
                and not (other.startswith(f"{path}/") or path.startswith(f"{other}/"))
            } | {path: True}
            book.put({path: content}, removes)
            revisions.append(revision({path: content}, removes))
            expected.append(sorted(model))
        assert book.repository.commit(revisions) == size
        assert book.status() == []
    book.check()
    commits = book.git("rev-list", "--reverse", "main")
    assert [book.files(commit) for commit in commits[::9]] == expected[::9]


def test_a_large_flat_folder_is_one_small_pack(tmp_path):
    book = Book(tmp_path)
    book.sync({f"{number:0200}.md": b"" for number in range(0, 800, 2)})
    pages = {f"{number:0200}.md": b"%d" % number for number in range(1, 800, 8)}
    book.put(pages)
    assert book.repository.commit(revision({path: text}) for path, text in pages.items()) == 100
    (pack,) = book.root.glob(".git/objects/pack/*.pack")
    assert pack.stat().st_size < 100_000
    book.git("verify-pack", str(pack))
    book.git("gc", "-q")
    assert book.sync({"last.md": b""}) == 1
    assert (len(book.files()), book.status()) == (501, [])


def test_a_call_too_large_for_one_pack_is_split(tmp_path, monkeypatch):
    monkeypatch.setattr("desktopsync.mirror.git.objects._PACK_BYTES", 20_000)
    book, pages = Book(tmp_path), {f"{number}.md": b"%d" % number for number in range(300)}
    book.put(pages)
    assert book.repository.commit(revision({path: text}) for path, text in pages.items()) == 300
    assert len(list(tmp_path.glob(".git/objects/pack/*.pack"))) > 1
    assert book.status() == []
    book.check()


def test_large_files_and_stored_blobs_are_recorded(book):
    book.put({"big.bin": random.Random(1).randbytes(2_500_000), "c.md": b"c"})
    big, repository = book.root / "big.bin", book.repository
    writes = {"big.bin": big, "c.md": repository.blob_id(b"c")}
    assert repository.commit([revision(writes)]) == 1
    assert [repository.blob_id(big).hex()] == book.git("hash-object", "big.bin")
    assert book.status() == []
    spare = repository.blob_id(b"spare")
    assert repository.commit([]) == 0
    assert book.git("cat-file", "blob", spare.hex()) == ["spare"]
    with pytest.raises(FileChanged):
        repository.commit([revision({"gone.bin": book.root / "gone.bin"})])


def test_own_commits_and_staged_and_unstaged_work_stay_as_they_are(book):
    book.commit_by_hand({"mine.md": b"1"})
    book.put({"a.md": b"staged\n", "new.md": b"", "x/staged.md": b"", "y": b""})
    book.git("add", ".")
    book.put({"mine.md": b"2"})
    book.repository.commit([revision({"a.md": b"theirs\n", "x": b"x", "y/z": b"z"})])
    book.sync({"b.md": b"theirs\n"})
    assert book.subjects() == ["Edit", "Edit", "Mine", "Edit"]
    assert book.files() == ["a.md", "b.md", "mine.md", "x", "y/z"]
    assert book.git("ls-files") == ["a.md", "b.md", "mine.md", "new.md", "x/staged.md", "y"]
    assert book.git("show", ":a.md", ":b.md", "main:mine.md") == ["staged", "theirs", "1"]
    assert " M mine.md" in book.status()


def test_a_commit_made_at_the_same_moment_is_kept(book):
    class Raced(Disk):
        def flush(self, paths):
            if not (book.root / "mine.md").exists() and paths:
                book.commit_by_hand({"mine.md": b"1"})

    book.put({"c.md": b"c"})
    assert Repository(book.root, Raced()).commit([revision({"c.md": b"c"})]) == 1
    assert book.subjects() == ["Edit", "Mine", "Edit"]
    assert book.status() == []


@pytest.mark.parametrize("name", ["index.lock", "HEAD.lock", "refs/heads/main.lock"])
def test_a_lock_of_git_is_respected(book, name):
    lock = book.root / ".git" / name
    lock.touch()
    with pytest.raises(Transient, match="Git is at work"):
        book.sync({"c.md": b"c"})
    assert list(book.root.glob(".git/**/*.lock")) == [lock]
    lock.unlink()
    assert book.sync({"c.md": b"c"}) == 1
    assert book.status() == []


class ReplacingDisk(FrailDisk):
    """A rename that is lost brings back the file that it replaced."""

    def __init__(self):
        super().__init__()
        self._replaced = {}

    def rename(self, origin, target):
        if Path(target).is_file():
            self._replaced[Path(target)] = Path(target).read_bytes()
        super().rename(origin, target)

    def lose_what_was_not_flushed(self, rng):
        super().lose_what_was_not_flushed(rng)
        for path, content in self._replaced.items():
            if not path.exists():
                path.write_bytes(content)


@pytest.mark.parametrize(("earlier", "count"), [(0, 2), (1, 40)])
def test_after_a_power_cut_at_any_step_a_repeat_finishes_the_job(tmp_path, earlier, count):
    revisions = [revision({"d/a.md": b"%d" % number}) for number in range(count)]
    for step in itertools.count():
        root, disk = tmp_path / str(step), ReplacingDisk()
        if earlier:
            Book(root).sync({"b.md": b""})
        (root / "d").mkdir(parents=True)
        (root / "d/a.md").write_bytes(revisions[-1].writes["d/a.md"])
        disk.fails_at, finished = step, False
        try:
            finished = Repository(root, disk).commit(revisions)
        except PowerCut:
            assert step < 100
        disk.lose_what_was_not_flushed(random.Random(step))
        assert obstacle(root) == ""
        book = Book(root)
        book.check()
        assert book.repository.commit(revisions) in ([0] if finished else [0, count])
        assert (len(book.subjects()), book.status()) == (earlier + count, [])
        if finished:
            break


@pytest.mark.parametrize("target", ["main", "index"])
def test_a_kill_leaves_no_lock_in_the_way_and_the_index_catches_up(book, target):
    script = f"""
import os, pathlib, sys
from desktopsync.mirror.disk import Disk
from desktopsync.mirror.git import Repository, Revision
class Killed(Disk):
    def rename(self, origin, target):
        if os.path.basename(target) == {target!r}:
            os._exit(9)
        super().rename(origin, target)
edit = Revision("", "", 0, "Edit", {{"a.md": b"new"}}, ["b.md"])
Repository(pathlib.Path(sys.argv[1]), Killed()).commit([edit])
"""
    assert subprocess.run([sys.executable, "-c", script, book.root]).returncode == 9
    assert (book.root / ".git/index.lock").exists()
    assert book.sync({"a.md": b"new"}, ["b.md"]) == (target == "main")
    assert (len(book.subjects()), book.status()) == (2, [])
    book.git("restore", "--staged", "--source=main~", "a.md")
    assert book.repository.commit([]) == 0
    assert book.status() == ["MM a.md"]


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("branch -m trunk", "main is gone"),
        ("merge side", "merge is open"),
        ("rebase side", "rebase is open"),
        ("cherry-pick side", "cherry-pick is open"),
        ("revert --no-commit main", "revert is open"),
        ("bisect start", "bisect is open"),
    ],
)
def test_open_work_pauses_the_book(book, command, cause):
    book.git("switch", "-c", "side")
    book.commit_by_hand({"a.md": b"side"})
    book.git("switch", "main")
    book.sync({"a.md": b"main"})
    assert obstacle(book.root) == ""
    book.git(*command.split(), check=False)
    assert cause in obstacle(book.root)
    with pytest.raises(Transient, match=cause):
        book.sync({"c.md": b""})


def test_main_is_not_moved_under_another_work_tree(book, tmp_path):
    book.sync({"a.md": b"main"})
    book.git("switch", "-c", "side")
    assert obstacle(book.root) == ""
    book.git("worktree", "add", str(tmp_path / "other"), "main")
    assert "Another work tree" in obstacle(book.root)


@pytest.mark.parametrize("name", ["HEAD", "index", "refs/heads/main", "objects"])
def test_damage_is_an_obstacle(book, name):
    path = book.root / ".git" / name
    shutil.rmtree(path, ignore_errors=True)
    path.write_bytes(b"")
    assert "is damaged" in obstacle(book.root)


def test_a_split_index_is_refused_with_a_remedy_that_works(book):
    book.git("update-index", "--split-index")
    with pytest.raises(SyncError, match="git update-index --no-split-index"):
        book.sync({"c.md": b""})
    book.git("update-index", "--no-split-index")
    assert (book.sync({"c.md": b""}), book.status()) == (1, [])


@pytest.mark.parametrize("damage", [None, b"", b"junk"])
def test_a_lost_object_is_reported_and_nothing_moves(book, damage):
    (tip,) = book.git("rev-parse", "main")
    path = book.root / ".git/objects" / tip[:2] / tip[2:]
    path.unlink()
    if damage is not None:
        path.write_bytes(damage)
    with pytest.raises(SyncError, match="git fsck"):
        book.sync({"c.md": b""})
    assert (book.root / ".git/refs/heads/main").read_text().strip() == tip


def test_a_published_branch_reaches_nothing_but_its_files(book):
    book.publish("site/public", {})
    assert book.git("branch", "--format=%(refname:short)") == ["main"]
    for files in ({"a.md": b"a\n"}, {"a.md": b"a\n"}, {"d/c.md": b"c"}, {}):
        book.publish("site/public", files)
    assert (len(book.subjects("site/public")), book.files("site/public")) == (3, [])
    reached = {line[41:] for line in book.git("rev-list", "--objects", "site/public")}
    assert reached == {"", "a.md", "d", "d/c.md"}
    assert book.status() == []
    book.check()


def test_what_the_person_adds_to_a_published_branch_stays(book, tmp_path):
    book.publish("public", {"a.md": b"a\n", "b.md": b"b\n"})
    book.git("worktree", "add", str(tmp_path / "site"), "public")
    (tmp_path / "site/CNAME").write_text("example.com")
    git(tmp_path / "site", "add", ".")
    git(tmp_path / "site", "commit", "-m", "Mine")
    with pytest.raises(ItemRejected, match="checked out"):
        book.publish("public", {})
    book.git("worktree", "remove", str(tmp_path / "site"))
    book.git("gc", "-q", "--prune=now")
    for files in ({"a.md": b"2"}, {"c.md": b"3"}, {"c.md": b"3"}):
        book.publish("public", files)
        assert book.files("public") == ["CNAME", *files]
    assert book.subjects("public").index("Mine") == 2
    book.check()


def test_only_a_branch_of_our_own_is_published(book):
    book.git("branch", "mine")
    before = book.git("for-each-ref")
    taken = ["main", "MAIN", "main/x", "mine", "Mine", "mine/x"]
    for name in [*taken, "", "HEAD", "-f", "../x", "a b", "x.lock", "a\0", "\ud800", "x" * 300]:
        with pytest.raises(ItemRejected, match="another name"):
            book.publish(name, {"a.md": b""})
    assert book.git("for-each-ref") == before

"""A book and a teammate's clone, with Git's own server between them."""

import os
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pygit2
import pytest

from tests.yuque.backend import LOGIN
from tests.yuque.sharing import Library, bare, everything_in, files_of, git
from tests.yuque.test_source import yuque  # noqa: F401

TEXT = "One\n\nTwo\n\nThree\n"


class GitServer(BaseHTTPRequestHandler):
    def do_GET(self):
        path, _, query = self.path.partition("?")
        self.server.asked.append(query)
        if query.endswith("receive-pack") and self.server.before_push:
            self.server.before_push.pop()()
        env = os.environ | {
            "GIT_PROJECT_ROOT": self.server.root,
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": "me",
            "REQUEST_METHOD": self.command,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""),
        }
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        reply = subprocess.check_output(["git", "http-backend"], input=body, env=env)
        head, _, content = reply.partition(b"\r\n\r\n")
        length = b"\r\nContent-Length: %d\r\n\r\n" % len(content)
        self.wfile.write(b"HTTP/1.0 200 OK\r\n" + head + length + content)

    do_POST = do_GET


class Team:
    def __init__(self, top, yuque, server):  # noqa: F811
        self.server, self.url = server, f"http://127.0.0.1:{server.server_port}/"
        self.remote, self.mate = server.root, top / "mate"
        self.library = Library(top / "copy", yuque).two_way(conflicts="merge")
        self.book = yuque.add_book(LOGIN, "Handbook")
        self.id = self.book.add_doc("Page", TEXT)
        self.here = self.library.top / "Handbook"
        self.library.set(remotes={"Handbook": self.url})

    def start(self):
        self.sync()
        git(self.mate.parent, "clone", self.url, self.mate)
        return self

    def sync(self):
        assert not self.library.sync().causes()
        assert git(self.here, "rev-parse", "main") == git(self.remote, "rev-parse", "main")

    def pushes(self, old, new):
        commit(self.mate, old, new)
        git(self.mate, "push", self.remote, "main")

    @property
    def on_yuque(self):
        return self.book.docs[self.id]["body"]

    @property
    def questions(self):
        return [conflict for conflict in self.library.conflicts if conflict.choices]


def commit(clone, old, new, name="Page.md"):
    (clone / name).write_text((clone / name).read_text().replace(old, new))
    git(clone, "commit", "-am", f"Write {new}")


@pytest.fixture
def team(tmp_path, yuque, monkeypatch):  # noqa: F811
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), GitServer) as server:
        server.root, server.asked, server.before_push = bare(tmp_path / "remote.git"), [], []
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield Team(tmp_path, yuque, server)
        server.shutdown()


def test_edits_travel_both_ways_with_no_echo(team):
    team.start().pushes("One", "First")
    team.sync()
    assert team.on_yuque == (team.here / "Page.md").read_text() == TEXT.replace("One", "First")
    assert git(team.mate, "rev-parse", "main") == git(team.remote, "rev-parse", "main")
    team.book.edit(team.id, team.on_yuque.replace("Three", "Third"))
    team.pushes("Two", "Second")
    team.sync()
    git(team.mate, "pull", "--ff-only")
    assert team.on_yuque == (team.mate / "Page.md").read_text() == "First\n\nSecond\n\nThird\n"
    team.server.asked.clear()
    team.library.yuque.calls.clear()
    team.sync()
    assert team.server.asked == ["service=git-upload-pack"]
    assert {method for method, _ in team.library.yuque.calls} == {"GET"}
    assert git(team.here, "status", "-sb") == "## main...origin/main\n"


def test_a_clash_costs_one_paragraph_and_waits(team):
    team.start().pushes("One\n\nTwo", "Theirs\n\nSecond")
    team.book.edit(team.id, TEXT.replace("One", "Ours"))
    team.sync()
    assert team.on_yuque == "Ours\n\nSecond\n\nThree\n"
    team.library.resolve("local")
    assert (
        team.on_yuque == git(team.remote, "show", "main:Page.md") == "Theirs\n\nSecond\n\nThree\n"
    )


def test_an_edit_follows_a_page_that_was_renamed_meanwhile(team):
    team.start().pushes("One", "First")
    team.book.edit(team.id, title="Better")
    team.sync()
    assert ("First" in team.on_yuque, len(team.book.docs)) == (True, 1)
    assert "Page.md" not in files_of(team.remote, "main")


def test_a_pushed_chapter_takes_its_place_while_yuque_gets_another(team):
    team.start().book.add_doc("Last", "End\n")
    (team.mate / "Intro.md").write_text("Hello\n")
    git(team.mate, "add", "Intro.md")
    commit(team.mate, "- [Page]", "- [Intro](Intro.md)\n- [Page]", "SUMMARY.md")
    git(team.mate, "push")
    team.sync()
    assert [node["title"] for node in team.book.toc] == ["Intro", "Page", "Last"]


def test_uncommitted_work_is_neither_lost_nor_shared(team):
    team.start().pushes("One", "First")
    (team.here / "Page.md").write_text(TEXT.replace("Three", "Unfinished"))
    team.library.sync()
    assert "Unfinished" in (team.here / "Page.md").read_text()
    assert team.on_yuque == TEXT.replace("One", "First")
    assert "Unfinished" not in everything_in(team.remote)


def test_a_push_that_loses_a_race_is_tried_again(team):
    team.start().book.edit(team.id, TEXT.replace("Three", "Third"))
    team.server.before_push.append(lambda: team.pushes("One", "First"))
    team.sync()
    assert team.on_yuque == git(team.remote, "show", "main:Page.md") == "First\n\nTwo\n\nThird\n"


def test_a_remote_may_start_with_a_readme_and_an_origin_of_the_person_stays(team):
    team.library.set().sync()
    git(team.here, "remote", "add", "origin", "/elsewhere")
    git(team.mate.parent, "init", "-b", "main", team.mate)
    (team.mate / "README.md").write_text("About\n")
    git(team.mate, "add", ".")
    git(team.mate, "commit", "-m", "Start")
    git(team.mate, "push", team.url, "main")
    team.library.set(remotes={"Handbook": team.url})
    team.sync()
    assert {"README.md", "Page.md"} <= {*files_of(team.remote, "main")}
    assert git(team.here, "remote", "get-url", "origin") == "/elsewhere\n"
    assert len(team.book.docs) == 1


def test_pull_with_rebase_does_not_trip_the_brake(team):
    team.start().library.set()
    team.book.edit(team.id, TEXT.replace("Three", "Third"))
    team.library.sync().set(remotes={"Handbook": team.url})
    team.pushes("One", "First")
    git(team.here, "pull", "--rebase")
    team.sync()
    assert (team.on_yuque, team.questions) == ("First\n\nTwo\n\nThird\n", [])


def test_a_rewritten_history_trips_the_brake_and_is_not_pushed_back(team):
    team.start().pushes("One", "Secret")
    team.sync()
    git(team.mate, "reset", "--hard", "HEAD~")
    git(team.mate, "push", "--force")
    for _ in range(2):
        assert "rewritten" in team.library.sync().causes()
        assert ("Secret" in team.on_yuque, len(team.questions)) == (True, 1)
    team.library.resolve("local")
    assert team.on_yuque == TEXT
    git(team.here, "reset", "--keep", "origin/main")
    team.sync()
    assert "Secret" not in git(team.remote, "log", "-p", "main")


def test_pulling_a_rewritten_history_by_hand_trips_the_brake(team):
    team.start().pushes("One", "First")
    team.sync()
    (team.mate / "Page.md").write_text(TEXT.replace("One", "Other"))
    git(team.mate, "commit", "-a", "--amend", "--no-edit")
    git(team.mate, "push", "--force")
    git(team.here, "pull", "--rebase")
    team.library.sync()
    assert ("First" in team.on_yuque, len(team.questions)) == (True, 1)


def test_a_clash_outside_the_pages_is_named_and_overwrites_nothing(team):
    team.start()
    for clone in team.mate, team.here:
        (clone / "site.yml").write_text(f"name: {clone.name}\n")
        git(clone, "add", "site.yml")
        git(clone, "commit", "-m", "Name the site")
    git(team.mate, "push")
    assert "'site.yml' was changed both" in team.library.sync().causes()
    assert git(team.remote, "show", "main:site.yml") == "name: mate\n"


def test_odd_entries_of_a_tree_stay_data(team, tmp_path):
    team.start()
    (private := tmp_path / "private.txt").write_text("Private\n")
    remote = pygit2.Repository(team.remote)
    tip = remote.head.peel(pygit2.Commit)
    folder = remote.odb.write(2, b"100644 planted.md\0" + remote.create_blob(b"Planted\n").raw)
    entries = {entry.raw_name: (entry.filemode, entry.id) for entry in tip.tree}
    entries |= dict.fromkeys((b"..", b".git", b".yuque"), (0o40000, folder))
    entries[b"Link.md"] = 0o120000, remote.create_blob(bytes(private))
    entries[b"theme"] = 0o160000, tip.id
    raw = b"".join(b"%o %s\0%s" % (m, name, id.raw) for name, (m, id) in sorted(entries.items()))
    who = tip.author
    remote.create_commit("refs/heads/main", who, who, "Odd", remote.odb.write(2, raw), [tip.id])
    team.library.sync()
    assert not list(tmp_path.rglob("planted.md"))
    assert not any(map(Path.is_symlink, team.library.root.rglob("*")))
    assert [doc["body"] for doc in team.book.docs.values()] == [TEXT]
    assert git(team.here, "rev-parse", "main") == git(team.remote, "rev-parse", "main")
    assert {"Link.md", "theme"} <= {*files_of(team.remote, "main")}


def test_with_publishing_branches_main_is_neither_pushed_nor_tracked(team):
    team.library.set(remotes={"Handbook": team.url}, branches={"all": {"include_private": True}})
    assert not team.library.sync().causes()
    assert git(team.remote, "branch").split() == ["all"]
    assert git(team.here, "remote", "get-url", "origin").strip() == team.url
    assert git(team.here, "status", "-sb") == "## main\n"

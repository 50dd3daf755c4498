"""One copy of a person's and a team's books, synced as by a new process each time."""

import subprocess

from msgspec import convert

from desktopsync.connectors.yuque.settings import YuqueAccount
from desktopsync.connectors.yuque.source import YuqueSource
from desktopsync.core.accounts import Books
from desktopsync.core.settings import Settings
from tests.engine.solo import Solo
from tests.support import make_meter
from tests.yuque.backend import LOGIN, is_page

TEAM = "team"


def git(at, *arguments):
    command = ["git", "-c", "user.name=W", "-c", "user.email=w@example.org", "-C", at, *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def bare(path):
    git(path.parent, "init", "--bare", "-b", "main", path)
    return str(path)


def everything_in(repository):
    """All that its objects say, whether or not a branch still reaches them."""
    command = ["git", "-C", repository, "cat-file", "--batch-all-objects", "--batch"]
    return subprocess.run(command, capture_output=True, check=True).stdout.decode(errors="replace")


def files_of(repository, branch):
    """Without the generated ones."""
    names = git(repository, "ls-tree", "-r", "--name-only", branch).splitlines()
    return [name for name in names if name not in ("SUMMARY.md", "yuque-pages.json")]


def join_team(yuque):
    yuque.add_user(TEAM, team=True)
    yuque.teams[LOGIN].append(TEAM)


class Library(Solo):
    def __init__(self, root, yuque):
        super().__init__(root, None, name="yuque")
        self.yuque, self.top = yuque, root / "Yuque"
        self.token = yuque.add_user(LOGIN)
        self.limits = Settings()
        self.set()

    def set(self, **books):
        self.account = YuqueAccount(user=LOGIN, host=self.yuque.url, books=convert(books, Books))
        return self

    def sync(self, **refresh):
        self.yuque.clock.advance(5)
        meter = make_meter("yuque", self.limits, self.yuque.clock)
        self.service = YuqueSource("notes", self.account, lambda: self.token, meter)
        try:
            return super().sync(**refresh)
        finally:
            self.service.close()

    def lose_state(self):
        for file in self.state.parent.glob(f"{self.state.name}*"):
            file.unlink()

    def pages(self):
        return sorted(
            str(path.relative_to(self.top)) for path in self.top.rglob("*.md") if is_page(path)
        )

    def causes(self):
        return " ".join(cause for _, _, cause in self.problems)

"""A book as the engine leaves it, and real Git to read it with."""

import os
import shutil
import subprocess

from desktopsync.mirror.git import Repository, Revision

_ENVIRONMENT = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_EDITOR": "true"}


def git(root, *arguments, check=True):
    person = ["-c", "user.name=Owner", "-c", "user.email=owner@example.com"]
    done = subprocess.run(
        ["git", *person, *arguments],
        cwd=root,
        env=os.environ | _ENVIRONMENT,
        capture_output=True,
        encoding="utf-8",
    )
    assert not (check and done.returncode), done.stdout + done.stderr
    return done.stdout.splitlines()


def revision(writes, removes=(), message="Edit"):
    return Revision("Editor", "editor@example.com", 1_700_000_000, message, writes, removes)


class Book:
    def __init__(self, root):
        self.root, self.repository = root, Repository(root)

    def git(self, *arguments, check=True):
        return git(self.root, *arguments, check=check)

    def put(self, writes, removes=()):
        for path in removes:
            (self.root / path).unlink(missing_ok=True)
        for path, content in writes.items():
            file = self.root / path
            for folder in filter(os.path.isfile, file.parents):
                folder.unlink()
            if file.is_dir():
                shutil.rmtree(file)
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content)

    def sync(self, writes, removes=()):
        self.put(writes, removes)
        return self.repository.commit([revision(writes, removes)])

    def commit_by_hand(self, writes):
        self.put(writes)
        self.git("add", *writes)
        self.git("commit", "-m", "Mine", "--", *writes)

    def publish(self, branch, files):
        ids = {path: self.repository.blob_id(content) for path, content in files.items()}
        self.repository.publish(branch, ids)

    def files(self, commit="main"):
        return self.git("ls-tree", "-r", "--name-only", commit)

    def subjects(self, commit="main"):
        return self.git("log", "--first-parent", "--format=%s", commit)

    def status(self):
        return self.git("status", "--porcelain", "-uall")

    def check(self):
        self.git("fsck", "--strict", "--full")

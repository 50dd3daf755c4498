"""Whether a repository may be written to, told from a few small files."""

import os
import re
from pathlib import Path

BRANCH = "main"
_ID = re.compile(rb"[0-9a-f]{40}")
_OPEN = {  # rebase and bisect also detach HEAD, so these come first
    "rebase-merge": ("rebase", "git rebase --abort"),
    "rebase-apply": ("rebase", "git rebase --abort"),
    "MERGE_HEAD": ("merge", "git merge --abort"),
    "CHERRY_PICK_HEAD": ("cherry-pick", "git cherry-pick --abort"),
    "REVERT_HEAD": ("revert", "git revert --abort"),
    "sequencer": ("cherry-pick or revert", "git cherry-pick --quit"),
    "BISECT_LOG": ("bisect", "git bisect reset"),
}
REPAIR = (
    "Run `git fsck` there and repair it, or move its .git folder away to start a new history. "
    "The documents stay."
)


def obstacle(root: Path) -> str:
    """Cause and remedy, or nothing if work may go on, as it may before there is a repository."""
    git = root / ".git"
    if not os.path.lexists(git):
        return ""
    if git.is_file():
        return (
            f"{root} is a linked work tree or a submodule, and a book needs its own repository. "
            "Move its .git file away."
        )
    try:
        names = set(os.listdir(git))
        for name, (what, command) in _OPEN.items():
            if name in names:
                return f"A Git {what} is open in {root}. Finish it, or run `{command}` there."
        head = (git / "HEAD").read_bytes().strip()
        back = f"Run `git switch {BRANCH}` there."
        if _ID.fullmatch(head):
            return f"Git's HEAD is detached in {root}. {back}"
        if head.startswith(b"ref: refs/heads/"):
            if head != f"ref: refs/heads/{BRANCH}".encode():
                return f"A Git branch other than {BRANCH} is checked out in {root}. {back}"
            if _is_whole(git):
                return ""
    except PermissionError:
        return f"The Git repository in {root} may not be read. Check the owner of its .git folder."
    except OSError:
        pass
    return f"The Git repository in {root} is damaged. {REPAIR}"


def _is_whole(git: Path) -> bool:
    tip, index = git / "refs/heads" / BRANCH, git / "index"
    if tip.exists() and not _ID.fullmatch(tip.read_bytes().strip()):
        return False
    if index.exists():
        with index.open("rb") as file:
            if file.read(4) != b"DIRC":
                return False
    return (git / "objects").is_dir() and (git / "refs").is_dir()

"""Whether a repository may be written to, judged by a few small files."""

import os
import re
from pathlib import Path

from desktopsync.core.messages import msg, sentences

BRANCH = "main"
_ID = re.compile(rb"[0-9a-f]{40}")
_OPEN = {  # rebase and bisect also detach HEAD, so these come first
    "rebase-merge": ("rebase", "git rebase --abort"),
    "rebase-apply": ("rebase", "git rebase --abort"),
    "MERGE_HEAD": ("merge", "git merge --abort"),
    "CHERRY_PICK_HEAD": ("cherry-pick", "git cherry-pick --abort"),
    "REVERT_HEAD": ("revert", "git revert --abort"),
    "sequencer": ("cherry-pick/revert", "git cherry-pick --quit"),
    "BISECT_LOG": ("bisect", "git bisect reset"),
}
REPAIR = msg(
    "Run `git fsck` there and repair it, or move its .git folder away to start a new history. The "
    "documents stay."
)


def obstacle(root: Path) -> str:
    """Cause and remedy, or nothing if work may go on, as it may before there is a repository."""
    git = root / ".git"
    if not os.path.lexists(git):
        return ""
    if git.is_file():
        return msg(
            "{root} is a linked work tree or a submodule, and a book needs its own repository. "
            "Move its .git file away.",
            root=root,
        )
    try:
        names = set(os.listdir(git))
        for name, (what, command) in _OPEN.items():
            if name in names:
                return msg(
                    "A Git {what} is open in {root}. Finish it, or run `{command}` there.",
                    what=what,
                    root=root,
                    command=command,
                )
        head = (git / "HEAD").read_bytes().strip()
        if (_ID.fullmatch(head) or head.startswith(b"ref: refs/heads/")) and _is_whole(git):
            ours = f"ref: refs/heads/{BRANCH}".encode()
            if head == ours:
                return ""
            if any(other.read_bytes().strip() == ours for other in git.glob("worktrees/*/HEAD")):
                return msg(
                    "Another work tree of {root} has {branch} checked out. Switch that one to "
                    "another branch.",
                    branch=BRANCH,
                    root=root,
                )
            if _has_branch(git):
                return ""
            return msg(
                "The Git branch {branch} is gone from {root}. Run `git branch {branch}` there.",
                branch=BRANCH,
                root=root,
            )
    except PermissionError:
        return msg(
            "The Git repository in {root} may not be read. Check the owner of its .git folder.",
            root=root,
        )
    except OSError:
        pass
    return sentences(msg("The Git repository in {root} is damaged.", root=root), REPAIR)


def _is_whole(git: Path) -> bool:
    tip, index = git / "refs/heads" / BRANCH, git / "index"
    if tip.exists() and not _ID.fullmatch(tip.read_bytes().strip()):
        return False
    if index.exists():
        with index.open("rb") as file:
            if file.read(4) != b"DIRC":
                return False
    return (git / "objects").is_dir() and (git / "refs").is_dir()


def _has_branch(git: Path) -> bool:
    name, packed = f"refs/heads/{BRANCH}", git / "packed-refs"
    return (git / name).exists() or (
        packed.exists() and name.encode() in packed.read_bytes().split()
    )

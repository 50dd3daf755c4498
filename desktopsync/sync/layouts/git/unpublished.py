"""Edits that are saved and not committed. It needs neither the state nor the folder's lock."""

from pathlib import Path

from desktopsync.mirror.git import BRANCH, Repository, obstacle
from desktopsync.mirror.git.notes import is_on_branch


def unpublished(top: Path) -> list[str]:
    """Paths start at `top`, the directory of an account's books."""
    return [f"{book.name}/{p}" for book in _books(top) for p in Repository(book).uncommitted()]


def publish(top: Path, message: str = "") -> list[str]:
    """Commits them, for the next sync to send. Returns their paths."""
    return [f"{book.name}/{p}" for book in _books(top) for p in Repository(book).save(message)]


def _books(top: Path) -> list[Path]:
    """What is written on another branch is not meant for the service."""
    books = sorted(git.parent for git in top.glob("*/.git"))
    return [book for book in books if is_on_branch(book, BRANCH) and not obstacle(book)]

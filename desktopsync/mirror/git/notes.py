"""What DesktopSync keeps in a repository about the book itself. Reading it makes no repository."""

import hashlib
from contextlib import suppress
from pathlib import Path

RAW = ".yuque"
"""The directory of a book that holds its pages' raw sources. Git ignores it."""
IGNORE_LIST = ".yuqueignore"
_OWN = ".git/desktopsync"
CHECKOUT = f"{_OWN}/main"
"""The sync's own checkout, once the person uses the working tree."""


def book_file(root: Path) -> Path:
    """It holds the id of the book whose history this is."""
    return root / _OWN / "book"


def pushed_file(root: Path, url: str) -> Path:
    """It holds the tips that were last pushed to this address."""
    return root / _OWN / f"{hashlib.sha256(url.encode()).hexdigest()}.pushed"


def books_under(top: Path) -> dict[str, str]:
    """Each book's id, with the name of its directory."""
    notes = sorted(top.glob(f"*/{_OWN}/book"), reverse=True)
    return {note.read_text("ascii", "replace"): note.parents[2].name for note in notes}


def seen_file(root: Path) -> Path:
    """It holds the last commit that the sync's checkout has taken in."""
    return root / _OWN / "seen"


def is_owed(root: Path, *, or_behind: bool = False) -> bool:
    """Whether the working tree is yet to follow our commits, or has files that could not."""
    behind = or_behind and _text(root / _OWN / "behind.json") not in ("", "{}")
    return behind or (root / _OWN / "owed").exists()


def is_on_branch(root: Path, branch: str) -> bool:
    return _text(root / ".git/HEAD") == f"ref: refs/heads/{branch}"


def loose_tip(root: Path, branch: str) -> str:
    """Empty also if Git has packed it."""
    return _text(root / ".git/refs/heads" / branch)


def _text(file: Path) -> str:
    with suppress(OSError):
        return file.read_text("utf-8", "replace").strip()
    return ""

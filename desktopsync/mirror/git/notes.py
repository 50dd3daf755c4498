"""What DesktopSync keeps in a repository about the book itself. Reading it makes no repository."""

import hashlib
from pathlib import Path

RAW = ".yuque"
"""The directory of a book that holds its pages' raw sources. Git ignores it."""
_OWN = ".git/desktopsync"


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

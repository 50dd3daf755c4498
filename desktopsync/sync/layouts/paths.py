"""Where on the disk the sync has a file of the copy."""

import os
from pathlib import Path

from desktopsync.core.registry import Content
from desktopsync.mirror.git.notes import CHECKOUT, RAW

_SHARED = ".git", RAW


class Paths:
    def __init__(self, root: Path, content: Content) -> None:
        self._root = str(root)
        found = root.glob(f"{content.value}/*/{CHECKOUT}") if content is Content.PAGES else ()
        self.apart = {f"{content.value}/{path.parents[2].name}" for path in found}
        """The books whose working tree is the person's, as the sync has a checkout of its own."""

    def at(self, path: str) -> str:
        """`path` starts at the account's folder."""
        if self.apart:
            parts = path.split("/")
            book, inside = "/".join(parts[:2]), parts[2:]
            if book in self.apart and not (inside and inside[0] in _SHARED):
                return "/".join([self._root, book, CHECKOUT, *inside])
        return f"{self._root}/{path}"

    def check(self, book: str) -> None:
        """Its repository may have been moved away."""
        if not os.path.isdir(f"{self._root}/{book}/{CHECKOUT}"):
            self.apart.discard(book)

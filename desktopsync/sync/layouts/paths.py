"""Where on the disk the sync has a file of the copy."""

import os
from pathlib import Path

from desktopsync.core.registry import Content


class Paths:
    def __init__(self, root: Path, content: Content) -> None:
        self._root = str(root)
        self.apart: set[str] = set()
        """The books whose working tree is the person's, as the sync has a checkout of its own."""
        if content is Content.PAGES:
            from desktopsync.mirror.git.notes import CHECKOUT, RAW  # only books need its package

            self._checkout, self._shared = CHECKOUT, (".git", RAW)
            found = root.glob(f"{content.value}/*/{CHECKOUT}")
            self.apart = {f"{content.value}/{path.parents[2].name}" for path in found}

    def at(self, path: str) -> str:
        """`path` starts at the account's folder."""
        if self.apart:
            parts = path.split("/")
            book, inside = "/".join(parts[:2]), parts[2:]
            if book in self.apart and not (inside and inside[0] in self._shared):
                return "/".join([self._root, book, self._checkout, *inside])
        return f"{self._root}/{path}"

    def check(self, book: str) -> None:
        """Its repository may have been moved away."""
        if not os.path.isdir(f"{self._root}/{book}/{self._checkout}"):
            self.apart.discard(book)

"""Tells a book's generated files from its pages, in any copy or clone."""

import re
from contextlib import suppress

from desktopsync.core.registry import Content

NAME = "SUMMARY.md"
"""It gets underscores in front while a page, or a file of the writer's, has that name."""
MARK = "<!-- Contents, kept by DesktopSync."
FACTS = "yuque-pages.json"
_PATH = re.compile(rf"{Content.PAGES.value}/[^/]+/(_*{re.escape(NAME)}|{re.escape(FACTS)})")


def is_generated(root: object, path: str, whole: str = "") -> bool:
    """`whole` is where the file is, if that is not at `path` below `root`."""
    if found := _PATH.fullmatch(path):
        if found[1] == FACTS:
            return True
        with suppress(OSError), open(whole or f"{root}/{path}", "rb") as file:
            return MARK.encode() in file.read(200)
    return False

"""Markdown, with the pictures that lie in the same book."""

import os
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from markdown_it import MarkdownIt

from desktopsync.core.shown import Shown
from desktopsync.search.reading.body import with_body
from desktopsync.search.reading.pictures import MOST_PICTURE_BYTES, Pictures

_MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])
_SIGNS = {"<li>[ ] ": "<li>☐ ", "<li>[x] ": "<li>☑ "}


def show_page(name: str, text: str, path: Path, book: Path | None) -> Shown:
    def find(address: str) -> bytes:
        with suppress(OSError, ValueError, RuntimeError):
            # Before any look at the disk, which on Windows may be a call to another computer.
            named = Path(os.path.normpath(path.parent / unquote(address)))
            if book and named.is_relative_to(book):
                file = named.resolve()
                if file.is_relative_to(book) and file.is_file():
                    with file.open("rb") as picture:
                        return picture.read(MOST_PICTURE_BYTES + 1)
        return b""

    html = _MARKDOWN.render(text)
    for written, sign in _SIGNS.items():
        html = html.replace(written, sign)
    shown = Shown(kind="page", title=os.path.splitext(name)[0])
    return with_body(shown, text, html, Pictures(find))

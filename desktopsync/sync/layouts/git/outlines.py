"""The order of each book's table of contents, which its directories cannot show."""

from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import msgspec

from desktopsync.core.codec import Outline, codec_of
from desktopsync.sync.layouts.workspace import Workspace

_FILE = ".git/desktopsync/outline.json"


def outline_of(book: Path) -> Outline:
    with suppress(OSError, msgspec.DecodeError):
        return msgspec.json.decode((book / _FILE).read_bytes(), type=Outline)
    return []


def note_outlines(workspace: Workspace, roots: dict[int, str]) -> None:
    positions = workspace.store.remote.positions()
    for key in workspace.selected:
        book = Path(workspace.root, roots[key])
        if (cursor := positions[key].cursor) and (path := book / _FILE).parent.is_dir():
            old = outline_of(book)
            if (new := _merged(old, codec_of(workspace.service).outline(cursor))) != old:
                content = msgspec.json.encode(new)
                workspace.folder.disk.replace(str(path), f"{path}.tmp", [content])


def _merged(old: Outline, new: Outline) -> Outline:
    """What has gone stays behind its predecessor, so that it can be put back there."""
    present = dict.fromkeys(new)
    gone = defaultdict[tuple[str, ...], Outline](list)
    last: dict[tuple[str, ...], tuple[str, ...]] = {}
    for titles in old:
        if titles in present:
            last[titles[:-1]] = titles
        else:
            gone[last.get(titles[:-1], ())].append(titles)
    return [*gone[()], *(each for titles in present for each in (titles, *gone[titles]))]

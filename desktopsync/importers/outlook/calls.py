"""What is asked of a worker. The caller imports this too, so the libraries load only in a call."""

import os
from contextlib import suppress
from functools import lru_cache, partial
from io import BytesIO
from typing import TYPE_CHECKING

from desktopsync.core.messages import msg
from desktopsync.core.registry import Content
from desktopsync.importers.outlook.results import LARGE, Converted, Listed

if TYPE_CHECKING:
    from desktopsync.importers.outlook.pst_file import PstFile


def read_msg(data: bytes, wanted: Content | None) -> Converted:
    from desktopsync.importers.outlook.convert import convert
    from desktopsync.importers.outlook.msg_file import item_in

    return convert(partial(item_in, BytesIO(data)), wanted)


def read_large_msg(path: bytes, wanted: Content | None, overflow: bytes) -> Converted:
    from desktopsync.importers.outlook.convert import convert
    from desktopsync.importers.outlook.msg_file import item_in

    with open(path, "rb") as file:
        return convert(partial(item_in, file), wanted, overflow)


def list_folders(path: bytes) -> list[Listed]:
    listed = []
    for folder in _opened(path).folders:
        problem = ""
        if folder.stated_count > folder.count:
            problem = msg(
                "Only {found:,} of this folder's {stated:,} items can be found.",
                found=folder.count,
                stated=folder.stated_count,
            )
        elif not folder.is_whole:
            problem = msg("Some of what this folder holds cannot be listed.")
        listed.append(Listed(folder.path, folder.count, problem))
    for folder in _opened(path).hidden_mail():
        left_out = msg("Outlook hides this folder. Items left out: {count:,}.", count=folder.count)
        listed.append(Listed(folder.path, 0, left_out, is_hidden=True))
    with suppress(OSError):  # the folders can be read all the same
        if orphans := _opened(path).orphan_count():
            problem = msg(
                "Items that have lost their folder: {count:,}. Outlook's SCANPST can recover them.",
                count=orphans,
            )
            listed.append(Listed(("?",), 0, problem))
    return listed


def read_items(
    path: bytes, items: list[tuple[int, int]], wanted: Content | None, overflow: bytes = b""
) -> list[Converted]:
    """Each is given by its folder's number and its own. Stops early if they are large."""
    from desktopsync.importers.outlook.convert import convert

    file, results, size = _opened(path), [], 0
    for number, index in items:
        folder = file.folders[number]
        result = convert(partial(file.item, folder, index), wanted, overflow, file.is_trash(folder))
        results.append(result)
        if result.overflows or (size := size + len(result.data)) > LARGE:
            break
    return results


@lru_cache(maxsize=1)
def _opened(path: bytes) -> "PstFile":
    from desktopsync.importers.outlook.pst_file import PstFile

    return PstFile(os.fsdecode(path))

"""What is asked of a worker. The caller imports this too, so the libraries load only in a call."""

import os
from functools import lru_cache, partial
from io import BytesIO
from typing import TYPE_CHECKING

from desktopsync.core.messages import msg
from desktopsync.core.registry import Content
from desktopsync.importers.outlook.results import Converted, Listed

if TYPE_CHECKING:
    from desktopsync.importers.outlook.pst_file import PstFile

_BATCH_BYTES = 4 << 20


def read_msg(data: bytes, wanted: Content | None) -> Converted:
    from desktopsync.importers.outlook.convert import convert
    from desktopsync.importers.outlook.msg_file import item_in

    return convert(partial(item_in, BytesIO(data)), wanted)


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
    return listed


def read_items(
    path: bytes, items: list[tuple[int, int]], wanted: Content | None
) -> list[Converted]:
    """Each is given by its folder's number and its own. Stops early if they are large."""
    from desktopsync.importers.outlook.convert import convert

    file, results, size = _opened(path), [], 0
    for number, index in items:
        folder = file.folders[number]
        results.append(convert(partial(file.item, folder, index), wanted, file.is_trash(folder)))
        if (size := size + len(results[-1].data)) > _BATCH_BYTES:
            break
    return results


@lru_cache(maxsize=1)
def _opened(path: bytes) -> "PstFile":
    from desktopsync.importers.outlook.pst_file import PstFile

    return PstFile(os.fsdecode(path))

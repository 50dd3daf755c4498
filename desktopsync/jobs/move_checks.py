"""Why a copy cannot be moved to a folder, found before anything is copied."""

import os
import re
import shutil
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from desktopsync.core.errors import BadInput
from desktopsync.core.messages import msg
from desktopsync.mirror.folder import DOMAIN_PRIVATE, MARKER_FILE, PRIVATE, REMOVED, UNFINISHED
from desktopsync.mirror.names import as_text, folded
from desktopsync.mirror.places import is_empty, unmounted
from desktopsync.mirror.tree import delete
from desktopsync.text import words

_SPARE_BYTES = 20_000_000
_MOST_NAMED = 5
_SIGNS_OF_A_COPY = DOMAIN_PRIVATE, *(f"{PRIVATE}/{name}" for name in (MARKER_FILE, *UNFINISHED))
_DOUBTFUL = re.compile(r'[<>:"\\|?*\x00-\x1f\ud800-\udfff]|[. ]\Z')


def check_target(origin: Path, target: Path) -> None:
    real = Path(os.path.realpath(origin))
    other = msg("Choose another folder.")
    above = [path for path in Path(os.path.realpath(target)).parents if path.exists()]
    if any(path.samefile(real) for path in above):
        raise BadInput(msg("{target} is inside the copy itself.", target=target), remedy=other)
    if point := unmounted(target):
        raise BadInput(
            msg("No disk is connected at {point}.", point=point),
            remedy=msg("Connect it, and try again."),
        )
    for path in Path(os.path.realpath(target)), *above:
        if any((path / sign).exists() for sign in _SIGNS_OF_A_COPY):
            raise BadInput(
                msg("{path} holds another copy, or part of one.", path=path), remedy=other
            )
    if not above[0].is_dir() or (os.path.lexists(target) and not target.is_dir()):
        raise BadInput(msg("{target} is no folder.", target=target), remedy=other)
    if not is_empty(target, besides=PRIVATE):  # which a crash at the very start leaves
        raise BadInput(
            msg("{target} is not empty.", target=target),
            remedy=msg("Choose a new folder, such as {target}.", target=target / origin.name),
        )


def check_space(target: Path, sizes: Iterable[int]) -> None:
    """Each file takes whole blocks, and exFAT's are large."""
    block = os.statvfs(target).f_frsize if hasattr(os, "statvfs") else 4096
    needed = sum(-(-size // block) * block for size in sizes if size > 0) + _SPARE_BYTES
    if needed > (free := shutil.disk_usage(target).free):
        raise BadInput(
            msg(
                "The copy needs {needed} in {target}, and that disk has {free} free.",
                needed=words.size(needed),
                target=target,
                free=words.size(free),
            ),
            remedy=msg("Free some space, or choose another disk."),
        )


def check_names(origin: Path, scratch: Path, entries: Iterable[tuple[str, int]]) -> None:
    """`entries` are paths and modes. The disk that holds `scratch` is asked what it takes.

    Nothing is renamed to fit, since a two-way copy would send that on.
    """
    delete(probes := scratch / "probes")
    probes.mkdir()
    takes_links = _takes(probes, "link", link=True)
    (probes / "case").touch()
    ignores_case = (probes / "CASE").exists()
    taken: set[str] = set()
    refused = []
    for path, mode in entries:
        name = path.rpartition("/")[2]
        key = folded(path) if ignores_case else path
        may_merge = stat.S_ISDIR(mode) and path.startswith(f"{REMOVED}/")
        if (
            (key in taken and not may_merge)
            or (stat.S_ISLNK(mode) and not takes_links)
            or (_DOUBTFUL.search(name) and not _takes(probes, name))
        ):
            refused.append(as_text(path))
        taken.add(key)
    delete(probes)
    if refused:
        named = ", ".join(refused[:_MOST_NAMED]) + ", …" * (len(refused) > _MOST_NAMED)
        raise BadInput(
            msg("That disk cannot hold these in {origin}: {named}.", origin=origin, named=named),
            remedy=msg(
                "They are links, have a character that it refuses, or differ from another name "
                "only in capitals. Rename them or take them out, and try again."
            ),
        )


def _takes(directory: Path, name: str, *, link: bool = False) -> bool:
    with suppress(OSError):
        path = directory / name
        path.symlink_to("nowhere") if link else path.touch()
        kept = name in os.listdir(directory)
        path.unlink()
        return kept
    return False

"""Recognises a copy in a folder that no account has, without changing it."""

from pathlib import Path

from desktopsync.core import registry
from desktopsync.core.registry import Content
from desktopsync.mirror import maildir
from desktopsync.mirror.folder import MARKER_FILE, PRIVATE, RECORDS, REMOVED


def root_of_copy(folder: Path) -> Path | None:
    """That of the copy which is in `folder`, or which `folder` is a part of."""
    for each in folder, *folder.parents:
        if (each / PRIVATE / MARKER_FILE).is_file():
            return each
    return folder if recorded_services(folder) or _has_our_files(folder) else None


def recorded_services(root: Path) -> list[str]:
    """Those that have left a state or a record there."""
    return [
        name
        for name in registry.services()
        if (root / PRIVATE / f"{name}.db").is_file() or any(root.glob(f"{RECORDS}/*.{name}.jsonl"))
    ]


def held_contents(root: Path) -> list[Content]:
    return [c for c in Content if (root / c.value).is_dir() or (root / REMOVED / c.value).is_dir()]


def _has_our_files(root: Path) -> bool:
    """The directories' names alone prove nothing: an unpacked Takeout has them too."""
    return (
        any((root / REMOVED / content.value).is_dir() for content in Content)
        or any((root / Content.PAGES.value).glob("*/.git/desktopsync"))
        or any(any(maildir.names(f"{root}/{each}")) for each in maildir.directories(str(root)))
    )

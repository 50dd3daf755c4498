"""What moving and erasing a copy report, in the words of both the window and the command line."""

from typing import Literal

from msgspec import Struct

from desktopsync.text import words
from desktopsync.text.language import tr

MOST_NAMED = 1000


class Leftovers(Struct, frozen=True):
    """What is still in a folder after its copy was erased or moved."""

    folder: str
    count: int = 0
    paths: list[str] = []
    """The first thousand."""


class MoveProgress(Struct, frozen=True):
    step: Literal["waiting", "looking", "copying", "deleting"]
    done: int = 0
    total: int = 0
    """While copying, bytes: each counts when it is written and when it is read back."""
    left: Leftovers | None = None
    """Only at the end."""


def doing(progress: MoveProgress) -> str:
    if progress.step == "copying":
        done, total = (words.size(amount / 2) for amount in (progress.done, progress.total))
        return tr("Copying and checking: {done} of {total}", done=done, total=total)
    if progress.step == "deleting":
        return tr("Deleting the old copy…")
    if progress.step == "looking":
        return tr("Looking at the files…")
    return tr("Waiting for the sync to stop…")


def not_erased(left: Leftovers) -> str:
    return tr(
        "Not everything in {folder} is gone. DesktopSync has no record of storing the files below,"
        " or they have been edited since, so they stay ({count:,}).",
        folder=left.folder,
        count=left.count,
    )


def not_moved(left: Leftovers) -> str:
    return tr(
        "The files below appeared or changed after the copy was checked, so they stay in {folder}"
        " ({count:,}).",
        folder=left.folder,
        count=left.count,
    )

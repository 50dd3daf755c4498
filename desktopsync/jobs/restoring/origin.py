"""The files that a restore takes. They are only read, and no link is followed."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

import msgspec

from desktopsync.core.errors import BadInput
from desktopsync.core.messages import msg, term
from desktopsync.core.registry import Content, content_of
from desktopsync.mirror import maildir
from desktopsync.mirror.folder import NAMES_FILE, PRIVATE, REMOVED, Marker
from desktopsync.mirror.names import as_text

T = TypeVar("T")

TOPS = tuple(content.value for content in Content)
_EXTENSIONS = {
    Content.EVENTS.value: ".ics",
    Content.CONTACTS.value: ".vcf",
    Content.PAGES.value: ".md",
}
_LONGEST_LINE = 1 << 20


def top_of(service: str) -> str:
    return content_of(service).value


def takers(services: Iterable[str]) -> dict[str, str]:
    """Which of an account's services takes each part of a whole copy."""
    return {top_of(s): s for s in services if content_of(s) is not Content.PAGES}


class Origin:
    """Paths start with one of TOPS."""

    def __init__(self, path: str, account_root: Path) -> None:
        """`path` is a copy, its Removed/, or a file in Removed/ of the account that gets it."""
        self.folder = Path(path)
        self.root = Path(path)
        self.only: str | None = None
        """The file to put back."""
        if self.root.name == REMOVED and os.path.isdir(self.root.parent / PRIVATE):
            self.folder = self.root.parent
        elif self.folder.is_relative_to(removed := account_root / REMOVED):
            self.only = self.folder.relative_to(removed).as_posix()
            self.folder = account_root
            self.root = removed

    def check(self) -> None:
        if self.only:
            self.check_file()
        elif not self.tops():
            raise BadInput(
                msg("There is no copy in {root}.", root=self.root),
                remedy=msg(
                    "Name an account, or the folder that holds its copy, with Mail or the like in "
                    "it. If its disk is not connected, connect it."
                ),
            )

    def check_file(self) -> None:
        only = self.only or ""
        top = only.partition("/")[0]
        whole = self.root / only
        if not (top in TOPS and whole.is_file() and _counts(top, only)) or (
            whole.resolve() != self.root.resolve() / only
        ):
            raise BadInput(
                msg("{whole} is no removed message, event, contact, file or page.", whole=whole),
                remedy=msg("Choose one file."),
            )

    @property
    def is_removed(self) -> bool:
        """It is Removed/, or a file in it."""
        return self.root != self.folder

    def tops(self) -> list[str]:
        return [top for top in TOPS if os.path.isdir(self.root / top)]

    def count_removed(self, top: str) -> int:
        """The files in Removed/, if it is being left out."""
        removed = Origin(str(self.folder / REMOVED), self.folder)
        if self.is_removed or removed.only or top not in removed.tops():
            return 0
        return sum(not path.endswith("/") for path in removed.walk(top))

    def identity(self) -> str:
        with suppress(OSError, msgspec.DecodeError):
            marker = (self.folder / PRIVATE / "account.json").read_bytes()
            return msgspec.json.decode(marker, type=Marker).account
        return ""

    def walk(self, top: str) -> Iterator[str]:
        """Files, and for mail and files also directories, whose paths end in a slash."""
        try:
            yield from self._walk(top)
        except OSError as error:
            raise BadInput(
                msg(
                    "{filename} cannot be read: {reason}.",
                    filename=error.filename,
                    reason=term(error.strerror),
                ),
                remedy=msg("Check its disk and its permissions, and restore again."),
            ) from error

    def _walk(self, top: str) -> Iterator[str]:
        if self.only:
            yield self.only
        elif top == maildir.TOP:
            for directory in maildir.directories(str(self.root)):
                yield f"{directory}/"
                # In order, so that the plan's indexes grow at their ends.
                names = sorted(maildir.all_names(f"{self.root}/{directory}"))
                yield from (f"{directory}/{name}" for name in names)
        elif top in self.tops():
            yield from (as_text(path) for path in self._below(top) if _counts(top, path))

    def lines(self, path: str, kind: type[T]) -> Iterator[T | int]:
        """Of a file of JSON lines, with the number of each that is wrong."""
        with (
            suppress(FileNotFoundError),
            open(self.folder / path, encoding="utf-8-sig", errors="replace") as file,
        ):
            for number, line in enumerate(iter(partial(file.readline, _LONGEST_LINE), ""), 1):
                try:
                    if line.strip():
                        yield msgspec.json.decode(line, type=kind)
                except msgspec.DecodeError:
                    yield number

    def _below(self, top: str) -> Iterator[str]:
        todo = [top]
        while todo:
            with os.scandir(self.root / (directory := todo.pop())) as entries:
                for entry in entries:
                    if not entry.is_dir(follow_symlinks=False):
                        yield f"{directory}/{entry.name}"
                    elif entry.name != ".git" or top != Content.PAGES.value:
                        todo.append(f"{directory}/{entry.name}")
                        yield f"{todo[-1]}/"


def _counts(top: str, path: str) -> bool:
    parts = path.split("/")
    if top == maildir.TOP:
        return len(parts) > 3 and parts[-2] in maildir.PARTS
    if extension := _EXTENSIONS.get(top):
        return path.lower().endswith(extension)
    return parts[1:] != [NAMES_FILE]

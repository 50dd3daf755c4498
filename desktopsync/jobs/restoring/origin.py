"""The files that a restore takes. They are only read, and no link is followed."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, cached_property, partial
from pathlib import Path
from typing import TypeVar

import msgspec

from desktopsync.core import registry
from desktopsync.core.errors import BadInput
from desktopsync.core.messages import msg, term
from desktopsync.core.registry import Content, content_of
from desktopsync.core.status import Errand
from desktopsync.mirror import maildir
from desktopsync.mirror.change_log import ChangeLog
from desktopsync.mirror.folder import NAMES_FILE, PRIVATE, REMOVED, Marker
from desktopsync.mirror.git import BRANCH
from desktopsync.mirror.git.notes import CHECKOUT, is_on_branch, loose_tip, seen_file
from desktopsync.mirror.names import as_text
from desktopsync.mirror.summary_file import is_generated
from desktopsync.sync.layouts.git.own_files import own_files_in
from desktopsync.sync.layouts.paths import Paths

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
    return {top_of(s): s for s in services}


class Origin:
    """Paths start with one of TOPS, or with Removed/ and then one."""

    def __init__(self, path: str, account_root: Path, errand: Errand | None = None) -> None:
        self.root = Path(path)
        self._own_files = cache(own_files_in)
        self.paths = frozenset(errand.paths if errand else ())
        """The files and folders to put back."""
        if self.root.is_relative_to(account_root / REMOVED):  # as older tasks name a file
            self.paths = frozenset([self.root.relative_to(account_root).as_posix()])
            self.root = account_root
        self.own = self.root.resolve() == account_root.resolve()
        """It is the copy of the account that gets it."""
        self.narrowed = bool(self.paths or (errand and errand.changes))
        """These very items were asked for, by an undo or a put-back."""
        self.searched = bool(errand and errand.selection)
        """Only what a search has found is wanted."""

    def check(self) -> None:
        if not self.tops():
            raise BadInput(
                msg("There is no copy in {root}.", root=self.root),
                remedy=msg(
                    "Name an account, or the folder that holds its copy, with Mail or the like in "
                    "it. If its disk is not connected, connect it."
                ),
            )

    def whole(self, path: str) -> str:
        """A book is taken as it is published, whatever is saved or checked out in its folder."""
        return path if os.path.isabs(path) else self._paths.at(path)

    @cached_property
    def _paths(self) -> Paths:
        paths = Paths(self.root, Content.PAGES)
        paths.apart = {book for book in paths.apart if self._has_checkout(book)}
        return paths

    def _has_checkout(self, book: str) -> bool:
        """In a copy that no longer syncs, only the working tree has the later commits."""
        root = self.root.resolve() / book
        if (root / CHECKOUT).resolve() != root / CHECKOUT:
            return False
        with suppress(OSError):
            is_behind = loose_tip(root, BRANCH) not in ("", seen_file(root).read_text("latin-1"))
            return self.own or not (is_behind and is_on_branch(root, BRANCH))
        return False

    def tops(self) -> list[str]:
        return [
            top
            for top in TOPS
            if os.path.isdir(self.root / top) or os.path.isdir(self.root / REMOVED / top)
        ]

    def log(self, service: str) -> ChangeLog | None:
        """Of that service, or else of another with such content."""
        alike = [name for name in registry.services() if top_of(name) == top_of(service)]
        logs = (ChangeLog(self.root, name) for name in (service, *alike))
        return next((log for log in logs if log.size()), None)

    def asked(self, top: str) -> Iterator[str]:
        """The files to put back."""
        removed = f"{REMOVED}/{top}"
        for path in sorted(self.paths):
            path = removed if path == REMOVED else path
            whole = self.root / path
            if not f"{path}/".startswith(f"{removed}/") or (
                whole.resolve() != self.root.resolve() / path
            ):
                continue
            if whole.is_dir():
                yield from self.files(path)
            elif whole.is_file() and self._counts(path):
                yield path

    def files(self, directory: str) -> Iterator[str]:
        """All items below it."""
        if os.path.isdir(self.root / directory):
            with _reading():
                found = map(as_text, self._below(directory))
                yield from (path for path in found if not path.endswith("/") and self._counts(path))

    def identity(self) -> str:
        with suppress(OSError, msgspec.DecodeError):
            marker = (self.root / PRIVATE / "account.json").read_bytes()
            return msgspec.json.decode(marker, type=Marker).account
        return ""

    def walk(self, top: str) -> Iterator[str]:
        """Files, and but for pages also directories, whose paths end in a slash."""
        with _reading():
            if top == maildir.TOP:
                for directory in maildir.directories(str(self.root)):
                    yield f"{directory}/"
                    # In order, so that the plan's indexes grow at their ends.
                    names = sorted(maildir.all_names(f"{self.root}/{directory}"))
                    yield from (f"{directory}/{name}" for name in names)
            elif os.path.isdir(self.root / top):
                yield from (as_text(path) for path in self._below(top) if self._counts(path))

    def lines(self, path: str, kind: type[T]) -> Iterator[T | int]:
        """Of a file of JSON lines, with the number of each that is wrong."""
        with (
            suppress(FileNotFoundError),
            open(self.root / path, encoding="utf-8-sig", errors="replace") as file,
        ):
            for number, line in enumerate(iter(partial(file.readline, _LONGEST_LINE), ""), 1):
                try:
                    if line.strip():
                        yield msgspec.json.decode(line, type=kind)
                except msgspec.DecodeError:
                    yield number

    def _counts(self, path: str) -> bool:
        top, *inside = path.split("/", 2)
        if top != Content.PAGES.value or len(inside) < 2 or not _counts(path):
            return _counts(path)
        is_own = self._own_files(Path(self.whole(f"{top}/{inside[0]}")))
        return not (is_own(inside[1]) or is_generated(self.root, path, self.whole(path)))

    def _below(self, top: str) -> Iterator[str]:
        todo = [top]
        while todo:
            with os.scandir(self.whole(directory := todo.pop())) as entries:
                for entry in entries:
                    if not entry.is_dir(follow_symlinks=False):
                        yield f"{directory}/{entry.name}"
                    elif entry.name != ".git" or top != Content.PAGES.value:
                        todo.append(f"{directory}/{entry.name}")
                        yield f"{todo[-1]}/"


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise BadInput(
            msg(
                "{filename} cannot be read: {reason}.",
                filename=error.filename,
                reason=term(error.strerror),
            ),
            remedy=msg("Check its disk and its permissions, and restore again."),
        ) from error


def _counts(path: str) -> bool:
    parts = path.removeprefix(f"{REMOVED}/").split("/")
    if (top := parts[0]) == maildir.TOP:
        return len(parts) > 3 and parts[-2] in maildir.PARTS
    if extension := _EXTENSIONS.get(top):
        is_collection = top != Content.PAGES.value and parts[2:] == [""]
        return is_collection or path.lower().endswith(extension)
    return parts[1:] != [NAMES_FILE]

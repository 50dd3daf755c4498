"""Files and folders of a drive, and single pages of a book."""

import os
import re
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING

from msgspec import Struct

from desktopsync.core.change import Create, Pushed, Unconfirmed
from desktopsync.core.errors import ItemRejected, Transient
from desktopsync.core.messages import msg
from desktopsync.core.model import Failed, File
from desktopsync.jobs.restoring.restorer import (
    MADE,
    RENAMED,
    SUFFIX,
    FolderUnconfirmed,
    RestoreContext,
    Restorer,
    Skipped,
)
from desktopsync.mirror.disk import digest_of
from desktopsync.mirror.folder import NAMES_FILE
from desktopsync.mirror.names import title_of
from desktopsync.state.restore_plan import Fingerprint, RestoreItem, key_of
from desktopsync.state.rows import Item
from desktopsync.sync.layouts.body import unreadable
from desktopsync.sync.layouts.executor import levels
from desktopsync.sync.layouts.files.copy import FileCopy
from desktopsync.sync.push.batches import PushResult

if TYPE_CHECKING:
    from desktopsync.sync.layouts.git.copy import BookCopy

Titles = tuple[str, ...]

_START_BYTES = 256
_FILED_AT = re.compile(r" \(\d{4}-\d\d-\d\d \d{6}(?: \d+)?\)(?=(?:\.[^.]*)?\Z)")
"""What later versions of a name get in Removed/."""


class _Name(Struct):
    path: str
    name: str


class _NewFolder(Struct, frozen=True):
    key: int
    change: Create


def _beside(title: str) -> str:
    start, extension = os.path.splitext(title)
    return start + SUFFIX + extension


def _md5(path: str) -> str:
    if not (digest := digest_of(path, "md5")):
        raise unreadable()
    return f"md5:{digest.hex()}"


class Files(Restorer):
    """They are compared with the listing, which also covers the folders that are not synced."""

    _copy: FileCopy

    def __init__(self, restore: RestoreContext) -> None:
        super().__init__(restore)
        self._waiting: dict[str, tuple[float, str]] = {}
        """When each unconfirmed folder is next looked for, and why."""

    def hints(self) -> Iterator[tuple[str, list[str]]]:
        top = self._copy.workspace.top
        return ((f"{top}/{n.path}", [n.name]) for n in self._lines(f"{top}/{NAMES_FILE}", _Name))

    def held(self, item: Item) -> Fingerprint | None:
        file = self._copy.store.files.file(item.collection, item.id)
        homes = (self._paths.get((item.collection, id)) for id in (file.parent, file.fallback))
        if file.is_folder or (home := next(filter(None, homes), None)) is None:
            return None
        titles = (*home, file.title)
        content = item.version or ""
        if item.name and not content.startswith("md5:"):  # an export
            content = _md5(f"{self._copy.workspace.root}/{item.path}")
        print_ = key_of(titles, content)
        return Fingerprint(print_, key_of(titles), print_, print_)

    def fingerprint(self, path: str) -> Fingerprint:
        if self._copy.workspace.spec.home and path.count("/") < 2 and not self._origin.only:
            raise Skipped("")  # it lies beside the service's top folders, so it never was in one
        if self._codec.is_pointer(path, self.body(path).read(0, _START_BYTES)):
            raise Skipped(
                "skipped as pointers", msg("The service lets no program export what it points to.")
            )
        content = _md5(f"{self._origin.root}/{path}")
        was = self._titles(path)
        titles = self._destination(was)
        beside = *titles[:-1], _beside(titles[-1])
        return Fingerprint(
            key_of(titles, content), key_of(titles), key_of(was, content), key_of(beside, content)
        )

    def address(self, item: RestoreItem) -> tuple[int, Create]:
        *above, title = self._destination(was := self._titles(item.path))
        key, parent = self._folder(tuple(above))
        if len(above) >= len(was):
            self._note(
                RENAMED,
                levels(item.path)[1],
                msg("It goes into {folder}.", folder="/".join(self._default_folder)),
            )
        if self._plan.is_taken(item.place):
            title = _beside(title)
            self._note(
                RENAMED,
                item.path,
                msg("Another file has its name, so it becomes {title}.", title=title),
            )
        # What an earlier restore has made may have been moved or edited since.
        body = self.body(item.path, item.id)
        again = not self._origin.only
        return key, Create(item.id, body, File(title, parent), again=again)

    def make_directory(self, path: str) -> None:
        was = self._titles(path)
        if was not in self._folders and (len(was) > 1 or not self._copy.workspace.spec.home):
            self._folder(self._destination((*was, ""))[:-1])

    def _titles(self, path: str) -> Titles:
        path = _FILED_AT.sub("", path) if self._origin.only else path
        return tuple(
            "".join(self._plan.hint(level)) or title_of(level.rpartition("/")[2])
            for level in levels(path)[1:]
        )

    def _destination(self, titles: Titles) -> Titles:
        """A restore puts nothing where other people see it."""
        if home := self._copy.workspace.spec.home:
            stays = titles[0] == home or (self._origin.only and titles[:2] in self._folders)
        else:
            stays = any(titles[:depth] in self._folders for depth in range(len(titles)))
        return titles if stays else (*self._default_folder, *titles)

    @cached_property
    def _default_folder(self) -> Titles:
        """It takes what has no other place."""
        home = self._copy.workspace.spec.home
        return (home,) if home else min(self._folders, default=())

    def _folder(self, titles: Titles) -> tuple[int, str | None]:
        # Where the service names a home, the top folders are the service's own.
        for depth in range(2 if self._copy.workspace.spec.home else 1, len(titles) + 1):
            if (path := titles[:depth]) not in self._folders and path[:-1] in self._folders:
                key, parent = self._folders[path[:-1]]
                self._folders[path] = key, self._make(key, parent, path)
                self._note(MADE, "/".join(path))
        if titles not in self._folders:
            raise ItemRejected(
                msg(
                    "The account shows no {folder}.",
                    folder=titles[0] if titles else self._copy.workspace.top,
                )
            )
        return self._folders[titles]

    def _make(self, key: int, parent: str | None, titles: Titles) -> str | None:
        if self.restore.dry_run:
            return key_of(titles)
        change = Create(key_of(titles), None, File(titles[-1], parent, is_folder=True), again=True)
        until, cause = self._waiting.get(change.id, (0, ""))
        if until > self._copy.context.clock.now():
            raise FolderUnconfirmed(until, cause)
        results: list[PushResult[_NewFolder]] = []

        def record(more: list[PushResult[_NewFolder]]) -> bool:
            results.extend(more)
            return True

        pusher = self.restore.pusher
        if errors := pusher.push_batches([_NewFolder(key, change)], lambda _: None, record):
            raise errors[0]
        if isinstance(receipt := results[0].receipt, Pushed):
            return receipt.made
        error = (
            receipt.error if isinstance(receipt, Failed) else Transient(msg("No folder was made."))
        )
        if isinstance(error, Unconfirmed):
            self._waiting[change.id] = pusher.unconfirmed.next_look(change.id), str(error)
            raise FolderUnconfirmed(*self._waiting[change.id])
        raise error

    @cached_property
    def _folders(self) -> dict[Titles, tuple[int, str | None]]:
        return {titles: place for place, titles in self._paths.items()}

    @cached_property
    def _paths(self) -> dict[tuple[int, str | None], Titles]:
        copy = self._copy
        copy.layout.process_listing()
        paths: dict[tuple[int, str | None], Titles] = {}
        for key in copy.workspace.selected:
            paths[key, None] = copy.workspace.collections[key].path
            folders = {folder.id: folder for folder in copy.store.files.folders(key)}
            for id in sorted(folders):
                titles = list[str]()
                at = folders.get(id)
                while at and len(titles) <= len(folders):
                    titles.append(at.title)
                    at = folders.get(at.home)
                paths[key, id] = (*paths[key, None], *reversed(titles))
        return paths


class Pages(Restorer):
    """The service knows a page that was put back by its address, which comes from its id."""

    _copy: "BookCopy"

    def held(self, item: Item) -> Fingerprint | None:
        return Fingerprint(item.digest.hex(), item.path) if item.name else None

    def fingerprint(self, path: str) -> Fingerprint:
        digest = digest_of(f"{self._origin.root}/{path}") or b""
        return Fingerprint(digest.hex(), _FILED_AT.sub("", path))

    def address(self, item: RestoreItem) -> tuple[int, Create]:
        copy = self._copy
        (directory, _, name) = item.place.rpartition("/")
        copy.layout.process_listing()
        homes = map(copy.layout.folders.homes().get, reversed(levels(directory)))
        if not (home := next(filter(None, homes), None)):
            raise ItemRejected(msg("Its book is no longer there."))
        title = title_of(name)
        body = self.body(item.path, item.id)
        if self._plan.is_taken(item.place):
            title = _beside(title)
            self._note(
                RENAMED,
                item.path,
                msg("Another page has its name, so it becomes {title}.", title=title),
            )
        body.stand_in(copy.layout.links.to_service(Item.untracked(directory, name), body.read()))
        return home.key, Create(item.id, body, File(title, home.folder), again=True)

"""Files and folders of a drive, and single pages of a book."""

import os
import re
from collections.abc import Iterator
from contextlib import closing
from functools import cached_property
from typing import TYPE_CHECKING

from msgspec import Struct

from desktopsync.connectors.google.drive.forms import POINTER
from desktopsync.core.change import Create, Pushed, Unconfirmed
from desktopsync.core.errors import ItemRejected, Transient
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

if TYPE_CHECKING:
    from desktopsync.sync.layouts.git.copy import BookCopy

Titles = tuple[str, ...]

_MINE = "My Drive"
_FILED_AT = re.compile(r" \(\d{4}-\d\d-\d\d \d{6}(?: \d+)?\)(?=(?:\.[^.]*)?\Z)")
"""What later versions of a name get in Removed/."""


class _Name(Struct):
    path: str
    name: str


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
        top = self._copy.top
        return ((f"{top}/{n.path}", [n.name]) for n in self._lines(f"{top}/{NAMES_FILE}", _Name))

    def held(self, item: Item) -> Fingerprint | None:
        file = self._copy.store.files.file(item.collection, item.id)
        homes = (self._paths.get((item.collection, id)) for id in (file.parent, file.fallback))
        if file.is_folder or (home := next(filter(None, homes), None)) is None:
            return None
        titles, content = (*home, file.title), item.version or ""
        if item.name and not content.startswith("md5:"):  # an export
            content = _md5(f"{self._copy.root}/{item.path}")
        print_ = key_of(titles, content)
        return Fingerprint(print_, key_of(titles), print_, print_)

    def fingerprint(self, path: str) -> Fingerprint:
        if path.endswith(".url") and self.body(path).read(0, len(POINTER)) == POINTER.encode():
            raise Skipped("skipped as pointers", "Google lets no program export what it points to.")
        content, was = _md5(f"{self._origin.root}/{path}"), self._titles(path)
        titles = self._destination(was)
        beside = *titles[:-1], _beside(titles[-1])
        return Fingerprint(
            key_of(titles, content), key_of(titles), key_of(was, content), key_of(beside, content)
        )

    def address(self, restore_item: RestoreItem) -> tuple[int, Create]:
        *above, title = self._destination(was := self._titles(restore_item.path))
        key, parent = self._folder(tuple(above))
        if above[0] != was[0]:
            self._note(RENAMED, levels(restore_item.path)[1], f"It goes into {_MINE}.")
        if self._restore_plan.is_taken(restore_item.place):
            title = _beside(title)
            self._note(
                RENAMED, restore_item.path, f"Another file has its name, so it becomes {title}."
            )
        # What an earlier restore has made may have been moved or edited since.
        body, again = self.body(restore_item.path, restore_item.id), not self._origin.only
        return key, Create(restore_item.id, body, File(title, parent), again=again)

    def make_directory(self, path: str) -> None:
        if (was := self._titles(path)) not in self._folders and len(was) > 1:
            self._folder(self._destination((*was, ""))[:-1])

    def _titles(self, path: str) -> Titles:
        path = _FILED_AT.sub("", path) if self._origin.only else path
        return tuple(
            "".join(self._restore_plan.hint(level)) or title_of(level.rpartition("/")[2])
            for level in levels(path)[1:]
        )

    def _destination(self, titles: Titles) -> Titles:
        """A restore puts nothing where other people see it."""
        back = self._origin.only and titles[:2] in self._folders
        return titles if titles[0] == _MINE or back else (_MINE, *titles)

    def _folder(self, titles: Titles) -> tuple[int, str | None]:
        for depth in range(2, len(titles) + 1):
            if (path := titles[:depth]) not in self._folders and path[:-1] in self._folders:
                key, parent = self._folders[path[:-1]]
                self._folders[path] = key, self._make(key, parent, path)
                self._note(MADE, "/".join(path))
        if titles not in self._folders:
            raise ItemRejected(f"The account shows no {titles[0]}.")
        return self._folders[titles]

    def _make(self, key: int, parent: str | None, titles: Titles) -> str | None:
        if self.restore.dry_run:
            return key_of(titles)
        change = Create(key_of(titles), None, File(titles[-1], parent, is_folder=True), again=True)
        if (waiting := self._waiting.get(change.id)) and waiting[
            0
        ] > self._copy.context.clock.now():
            raise FolderUnconfirmed(*waiting)
        unconfirmed = self.restore.unconfirmed
        (change,) = unconfirmed.begin([change])
        with closing(self.writable.push(self._copy.collections[key], [change])) as receipts:
            receipt = unconfirmed.judge(change, next(receipts))
        unconfirmed.save()
        if isinstance(receipt, Pushed):
            self.take(key, receipt)
            return receipt.made
        error = receipt.error if isinstance(receipt, Failed) else Transient("No folder was made.")
        if isinstance(error, Unconfirmed):
            self._waiting[change.id] = unconfirmed.next_look(change.id), str(error)
            raise FolderUnconfirmed(*self._waiting[change.id])
        raise error

    @cached_property
    def _folders(self) -> dict[Titles, tuple[int, str | None]]:
        return {titles: place for place, titles in self._paths.items()}

    @cached_property
    def _paths(self) -> dict[tuple[int, str | None], Titles]:
        copy = self._copy
        copy.digest_listing()
        paths: dict[tuple[int, str | None], Titles] = {}
        for key in copy.selected:
            paths[key, None] = copy.collections[key].path
            folders = {folder.id: folder for folder in copy.store.files.folders(key)}
            for id in sorted(folders):
                titles, at = list[str](), folders.get(id)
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

    def address(self, restore_item: RestoreItem) -> tuple[int, Create]:
        copy, (directory, _, name) = self._copy, restore_item.place.rpartition("/")
        copy.digest_listing()
        homes = map(copy.folder_map.homes().get, reversed(levels(directory)))
        if not (home := next(filter(None, homes), None)):
            raise ItemRejected("Its book is no longer there.")
        title, body = title_of(name), self.body(restore_item.path, restore_item.id)
        if self._restore_plan.is_taken(restore_item.place):
            title = _beside(title)
            self._note(
                RENAMED, restore_item.path, f"Another page has its name, so it becomes {title}."
            )
        body.stand_in(copy.links.to_service(Item.stranger(directory, name), body.read()))
        return home.key, Create(restore_item.id, body, File(title, home.folder), again=True)

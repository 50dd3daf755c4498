"""What drives and books share in a restore: folders to find or make, and moves back into them."""

import os
import re
from functools import cached_property

from msgspec import Struct

from desktopsync.core.change import Create, Pushed, Relocate, Unconfirmed
from desktopsync.core.errors import ItemRejected, Transient
from desktopsync.core.messages import msg
from desktopsync.core.model import Failed, File
from desktopsync.core.status import MADE, MOVED
from desktopsync.jobs.restoring.restorer import (
    SUFFIX,
    Correction,
    FolderUnconfirmed,
    RestoreContext,
    Restorer,
)
from desktopsync.mirror.names import title_of
from desktopsync.state.restore_past import Wanted
from desktopsync.state.restore_plan import RestoreItem, key_of
from desktopsync.state.rows import Item
from desktopsync.sync.layouts.executor import levels
from desktopsync.sync.layouts.files.copy import FileCopy
from desktopsync.sync.push.batches import PushResult

Titles = tuple[str, ...]
Place = tuple[int, str | None]
"""A collection's key, and a folder in it."""

_MARK = re.compile(r" \([0-9a-f]{8}\)(?=(?:\.[^.]*)?\Z)")
"""What the copy adds to one of several names that are alike."""


class _NewFolder(Struct, frozen=True):
    key: int
    change: Create


def beside(title: str) -> str:
    start, extension = os.path.splitext(title)
    return start + SUFFIX + extension


class Tree(Restorer):
    _copy: FileCopy

    def __init__(self, restore: RestoreContext) -> None:
        super().__init__(restore)
        self._waiting: dict[str, tuple[float, str]] = {}
        """When each unconfirmed folder is next looked for, and why."""
        self._moved: dict[str, Place] = {}
        """The folders that go back to these directories."""

    def prepare(self, items: list[RestoreItem]) -> None:
        if not self.restore.dry_run:  # folders may have been moved since
            self._forget_folders()

    def _forget_folders(self) -> None:
        for name in "_paths", "_folders":
            vars(self).pop(name, None)

    def _titles(self, path: str) -> Titles:
        return tuple(map(self._title, levels(path)[1:]))

    def _title(self, path: str) -> str:
        if hint := self._plan.hint(path):
            return "".join(hint)
        name = path.rpartition("/")[2]
        is_past = not os.path.lexists(f"{self._origin.folder}/{path}")
        return title_of(_MARK.sub("", name) if is_past else name)

    def _destination(self, titles: Titles) -> Titles:
        return titles

    def _held_titles(self, item: Item) -> Titles | None:
        """Of a file that has a place."""
        file = self._copy.store.files.file(item.collection, item.id)
        homes = (self._paths.get((item.collection, id)) for id in (file.parent, file.fallback))
        if file.is_folder or (home := next(filter(None, homes), None)) is None:
            return None
        return (*home, file.title)

    def _move_back(self, wanted: Wanted, held: Item) -> list[Correction]:
        path = wanted.path.removesuffix("/")
        directory, _, name = path.rpartition("/")
        file = self._copy.store.files.file(held.collection, held.id)
        folders = self._paths  # it brings the places up to date
        now = self._copy.store.reread(held).place or ""
        if not wanted.moves or now == path:
            return []
        *above, title = self._destination(self._titles(path))
        key, parent = self._own_folder(directory) or self._folder(tuple(above))
        if name == now.rpartition("/")[2] or file.title == beside(title):
            title = file.title
        if file.is_folder:  # what it holds comes along
            self._moved[path] = held.collection, held.id
            old, new = folders.get((held.collection, held.id), ()), self._titles(path)
            below = {t: p for p, t in folders.items() if old and t[: len(old)] == old}
            self._folders |= {(*new, *titles[len(old) :]): p for titles, p in below.items()}
        if key == held.collection and parent and parent == file.fallback:
            parent = file.parent
        if (key, parent, title) == (held.collection, file.parent, file.title):
            return []
        to = self._copy.workspace.collections[key]
        moved = File(title, parent, is_folder=file.is_folder)
        return [Correction(MOVED, Relocate(held.entry(file), to, moved))]

    def _own_folder(self, directory: str) -> Place | None:
        """In the copy's own account, the directory tells folders of one name apart."""
        if not self._origin.own or directory in self._moved:
            return self._moved.get(directory)
        home = self._copy.layout.folders.homes().get(directory)
        place = home and (home.key, home.folder)
        return place if place in self._paths and place not in self._moved.values() else None

    def _folder(self, titles: Titles) -> Place:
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
    def _folders(self) -> dict[Titles, Place]:
        return {titles: place for place, titles in self._paths.items()}

    @cached_property
    def _paths(self) -> dict[Place, Titles]:
        copy = self._copy
        copy.layout.process_listing()
        paths: dict[Place, Titles] = {}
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

"""What drives and books share in a restore: folders to find or make, and moves back into them."""

import os
import re
from contextlib import suppress
from functools import cached_property

from msgspec import Struct

from desktopsync.core.change import Change, Create, Pushed, Receipt, Relocate, Unconfirmed
from desktopsync.core.errors import ItemRejected, Transient
from desktopsync.core.messages import msg
from desktopsync.core.model import Failed, File
from desktopsync.core.status import MADE, MOVED
from desktopsync.jobs.restoring.former_folders import FormerFolders, former_folders, passing_names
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


class _FolderChange(Struct, frozen=True):
    key: int
    change: Change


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
        self._handled: set[tuple[int, str]] = set()
        self._passing: set[str] = set()

    def prepare(self, items: list[RestoreItem]) -> None:
        """Folders go back first, from the top down, and so keep their ids and their sharing."""
        self._forget_folders()  # they may have been moved since
        former = self._former_folders
        self._passing = passing_names(items, former)
        for place, wanted in former.items():
            if place in self._handled or not self._origin.own:
                continue
            self._copy.context.check_halt()
            with suppress(FolderUnconfirmed):
                with suppress(ItemRejected):  # then what it held goes into a new one
                    self._move_folder_back(place, wanted)
                self._handled.add(place)

    @cached_property
    def _former_folders(self) -> FormerFolders:
        return former_folders(self._plan)

    def _move_folder_back(self, place: tuple[int, str], wanted: Wanted) -> None:
        if place not in self._paths or not (held := self._copy.store.item(*place)):
            return
        holder = self._own_folder(wanted.path[:-1])
        leaving = holder and self._former_folders.get((holder[0], holder[1] or ""))
        if holder and (not leaving or leaving.path == wanted.path):
            return  # its files go into the folder that has its name now
        try:
            for correction in self.corrections(wanted, held):
                self.writable.check(self._copy.workspace.collections[place[0]], correction.change)
                if not self.restore.dry_run:
                    self._copy.store.changes.expect([place])
                    receipt = self._push(place[0], correction.change)
                    if isinstance(receipt, Failed):
                        raise receipt.error
                self._note(MOVED, wanted.path[:-1])
        finally:
            self._forget_folders()

    def _forget_folders(self) -> None:
        """A dry run has only these to go by."""
        if not self.restore.dry_run:
            self._moved.clear()
            for name in "_paths", "_folders":
                vars(self).pop(name, None)

    def _titles(self, path: str) -> Titles:
        return tuple(map(self._title, levels(path)[1:]))

    def _title(self, path: str) -> str:
        if hint := self._plan.hint(path):
            return "".join(hint)
        name = path.rpartition("/")[2]
        is_past = not os.path.lexists(self._origin.whole(path))
        return title_of(_MARK.sub("", name) if is_past else name)

    def _destination(self, titles: Titles) -> Titles:
        return titles

    def _order(self, above: Titles) -> Titles:
        """Of what that folder holds, where the service has an order."""
        return ()

    def _held_titles(self, item: Item) -> Titles | None:
        """Of a file that has a place."""
        file = self._copy.store.files.file(item.collection, item.id)
        homes = (self._paths.get((item.collection, id)) for id in (file.parent, file.fallback))
        if file.is_folder or (home := next(filter(None, homes), None)) is None:
            return None
        return (*home, file.title)

    def _move_back(self, wanted: Wanted, held: Item) -> list[Correction]:
        file = self._copy.store.files.file(held.collection, held.id)
        folders = self._paths  # it brings the places up to date
        now = self._copy.store.reread(held).place or ""
        if not wanted.moves or now == (path := wanted.path.removesuffix("/")):
            return []
        directory, _, name = path.rpartition("/")
        *above, title = self._destination(self._titles(path))
        key, parent = self._own_folder(directory) or self._folder(tuple(above))
        if name == now.rpartition("/")[2] or file.title == beside(title):
            title = file.title
        if file.is_folder:  # what it holds comes along
            self._moved[path] = held.collection, held.id
            old, new = folders.get((held.collection, held.id), ()), self._titles(path)
            below = {t: p for p, t in folders.items() if old and t[: len(old)] == old}
            self._folders |= {(*new, *titles[len(old) :]): p for titles, p in below.items()}
        if (key, parent) == (held.collection, file.fallback) and (key, file.parent) not in folders:
            parent = file.parent
        if (key, parent, title) == (held.collection, file.parent, file.title):
            return []
        to = self._copy.workspace.collections[key]
        moved = File(title, parent, is_folder=file.is_folder)
        return [Correction(MOVED, Relocate(held.entry(file), to, moved, self._order(tuple(above))))]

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

    def _make(self, key: int, parent: str | None, titles: Titles, *renamed: str) -> str | None:
        """The service gives the folder that an earlier restore made, even if it was `renamed`."""
        if self.restore.dry_run:
            return key_of(titles)
        id, folder = key_of(titles, *renamed), File(titles[-1], parent, is_folder=True)
        change = Create(id, None, folder, again=True, order=self._order(titles[:-1]))
        until, cause = self._waiting.get(change.id, (0, ""))
        if until > self._copy.context.clock.now():
            raise FolderUnconfirmed(until, cause)
        if isinstance(receipt := self._push(key, change), Pushed):
            made = receipt.made or ""
            is_other = self._origin.own and self._paths.get((key, made), titles) != titles
            if is_other and made not in renamed:
                return self._make(key, parent, titles, *renamed, made)
            return receipt.made
        error = (
            receipt.error if isinstance(receipt, Failed) else Transient(msg("No folder was made."))
        )
        if isinstance(error, Unconfirmed):
            self._waiting[change.id] = (
                self.restore.pusher.unconfirmed.next_look(change.id),
                str(error),
            )
            raise FolderUnconfirmed(*self._waiting[change.id])
        raise error

    def _push(self, key: int, change: Change) -> Receipt:
        results: list[PushResult[_FolderChange]] = []

        def record(more: list[PushResult[_FolderChange]]) -> bool:
            results.extend(more)
            return True

        pending = [_FolderChange(key, change)]
        if errors := self.restore.pusher.push_batches(pending, lambda _: None, record):
            raise errors[0]
        return results[0].receipt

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

"""Gives every file and folder a safe path of its own, derived from the ids of its parents."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterator
from itertools import count

import msgspec

from desktopsync.core.accounts import Choice
from desktopsync.core.model import Collection
from desktopsync.core.turns import in_turn
from desktopsync.mirror.names import file_name, folded, marked_name
from desktopsync.state.files import FolderRow, Unplaced
from desktopsync.state.store import Store

ROOT = ""
_LONGEST_PATH = 700  # bytes; macOS allows 1,024 with the account's folder and the file's name


class Home(msgspec.Struct, frozen=True):
    """What a directory stands for."""

    key: int
    folder: str | None
    """None is the collection itself."""
    selected: bool


def roots(
    top: str,
    collections: dict[int, Collection],
    retitle: Callable[[str], str],
    known: dict[int, str],
) -> dict[int, str]:
    """Each collection's directory, with those that are `known` already."""
    found = dict(known)
    taken = set(map(folded, known.values()))
    for key in sorted(collections.keys() - known, key=lambda key: collections[key].id):
        titles = list(map(retitle, collections[key].path))
        names = [top, *(file_name(title, folder=True) for title in titles)]
        if titles and folded("/".join(names)) in taken:
            names[-1] = marked_name(titles[-1], collections[key].id, folder=True)
        found[key] = "/".join(names)
        taken.add(folded(found[key]))
    return found


def home_of(parent: str | None, fallback: str | None, folders: Container[str]) -> str | None:
    """The folder in which an item appears. None if it is no part of the copy."""
    if parent is None:
        return ROOT
    return next((id for id in (parent, fallback) if id and id in folders), None)


class FolderTree:
    """One collection whose listing is complete."""

    def __init__(
        self,
        store: Store,
        key: int,
        collection: Collection,
        root: str,
        retitle: Callable[[str], str],
        is_reserved: Callable[[str, str], bool],
    ) -> None:
        self._is_reserved = is_reserved
        self._store = store
        self._files = store.files
        self._retitle = retitle
        self._key = key
        self._name = collection.name
        self._root = root

    def place(
        self,
        choice: Choice,
        check_halt: Callable[[], None],
        on_move: Callable[[int, str, str, str], None],
    ) -> bool:
        """Returns False if a folder has come whose contents were not reported with it.

        `on_move` gets the key, id, and old and new directory of a folder that was moved or renamed.
        """
        files = self._files
        key = self._key
        signature = msgspec.json.encode([self._root, choice]).decode()
        with self._store.transaction():
            anew = signature != files.placed_by(key)
            if not (files.release(key) or anew):
                return True
            while lost := self._give_homes(check_halt):
                # They are no part of the copy. What they hold may have a fallback.
                self._store.remote.mark_absent(key, lost)
                files.unplace_contents(key, lost)
                files.release(key)
            moved = files.shifted_homes(key)
            complete = True
            if anew or ROOT in moved:
                files.give_places(key, ROOT, self._root, choice.selects(self._name), all=anew)
            for folder, directory, name in self.walk():
                selected = choice.selects(name)
                changed = (directory, selected) != (folder.place, folder.selected)
                if changed or folder.spot != f"{folder.home}/{folder.leaf}":
                    files.place_folder(key, folder, directory, selected)
                    is_shifted = folder.spot != f"{folder.home}/{folder.leaf}"
                    if is_shifted and selected and folder.place not in (None, directory):
                        on_move(key, folder.id, folder.place or "", directory)
                if changed or folder.id in moved:
                    files.give_places(key, folder.id, directory, selected, all=changed)
                complete &= not folder.late
            files.finish_placing(key, signature)
            if not complete:
                self._store.remote.rewind([key])
        return complete

    def walk(self) -> Iterator[tuple[FolderRow, str, str]]:
        """Each folder once, with its directory and its path on the service."""
        children: dict[str, list[FolderRow]] = defaultdict(list)
        for folder in self._files.folders(self._key):
            children[folder.home].append(folder)
        todo = [(ROOT, self._root, self._name)]
        while todo:
            id, above, above_name = todo.pop()
            for folder in children.pop(id, ()):
                directory = folder.local or f"{above}/{folder.leaf}"
                if not folder.local and len(directory.encode()) > _LONGEST_PATH:
                    directory = f"{self._root}/{marked_name(folder.title, folder.id, folder=True)}"
                name = f"{above_name}/{folder.title}" if above_name else folder.title
                todo.append((folder.id, directory, name))
                yield folder, directory, name

    def _give_homes(self, check_halt: Callable[[], None]) -> list[str]:
        """Returns the items that have none or, failing those, the folders that form a ring."""
        folder_ids = self._files.folder_ids(self._key)
        for rows in self._files.unplaced(self._key, 1000):
            check_halt()
            with in_turn(len(rows)):
                for row in rows:
                    self._name_one(row, folder_ids)
        return self._files.homeless(self._key) or list(
            folder_ids - {folder.id for folder, _, _ in self.walk()}
        )

    def _name_one(self, row: Unplaced, folder_ids: set[str]) -> None:
        home = home_of(row.parent, row.fallback, folder_ids)
        folder = bool(row.is_folder)
        title = self._retitle(row.title)
        # It keeps its mark when the one that it clashed with has gone.
        is_marked = row.leaf and row.leaf == marked_name(title, row.id, folder=folder)
        leaf = row.leaf if row.leaf and is_marked else file_name(title, folder=folder)
        tries = count()
        while self._files.is_taken(self._key, home or ROOT, leaf_key := folded(leaf)) or (
            home == ROOT and self._is_reserved(row.id, leaf)
        ):
            leaf = marked_name(title, row.id + "+" * next(tries), folder=folder)
        self._files.place_at(self._key, row.id, home, leaf, leaf_key)

"""Which directory each book has, and which books are paused because Git is at work in them."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from desktopsync.core.errors import ItemRejected, Transient
from desktopsync.core.messages import msg
from desktopsync.core.model import Collection
from desktopsync.mirror.disk import stamp_of
from desktopsync.mirror.git import obstacle
from desktopsync.mirror.git.notes import IGNORE_LIST, books_under, pushed_file
from desktopsync.mirror.maildir import collection_key
from desktopsync.mirror.names import folded
from desktopsync.mirror.summary_file import is_generated
from desktopsync.state.rows import Item
from desktopsync.sync.layouts.files.folders import FolderMap
from desktopsync.sync.layouts.files.places import ROOT, roots
from desktopsync.sync.layouts.files.roots import SUFFIX
from desktopsync.sync.layouts.git.checkouts import Checkouts, book_of
from desktopsync.sync.layouts.git.contents_note import Note, content_at, note_of
from desktopsync.sync.layouts.git.history import BookHistory
from desktopsync.sync.layouts.git.links import RELINK
from desktopsync.sync.layouts.git.own_files import OwnFiles, is_foreign
from desktopsync.sync.layouts.workspace import Workspace

_ROOTS = "roots"


class BookMap(FolderMap):
    def __init__(self, workspace: Workspace, checkouts: Checkouts) -> None:
        super().__init__(workspace)
        self.checkouts = checkouts
        self._own: dict[str, tuple[Note, OwnFiles]] = {}
        self.paused: dict[str, str] = {}
        """Why, by each book's directory."""

    def retitle(self, title: str) -> str:
        """Nothing from the service may pass for a part of a repository."""
        return f"_{title}" if title.casefold().lstrip().startswith((".git", "git~")) else title

    def find_roots(self, collections: dict[int, Collection]) -> dict[int, str]:
        """A book keeps the directory that it was first given, as its repository is there."""
        known: dict[int, str] = self._store.facts.get(_ROOTS, dict[int, str]) or {}
        if collections.keys() - known.keys():  # as when the state was lost
            for id, name in books_under(Path(self._workspace.root, self._workspace.top)).items():
                if (root := f"{self._workspace.top}/{name}") not in known.values():
                    known.setdefault(collection_key(self._workspace.folder.identity, id), root)
        known = roots(self._workspace.top, collections, self.retitle, known)
        self._store.facts.put(_ROOTS, known)
        return {key: known[key] for key in collections}

    def pushed_to(self, url: str, collections: dict[int, Collection]) -> list[int]:
        found = self.find_roots(collections).items()
        return [
            key
            for key, root in found
            if pushed_file(Path(self._workspace.root, root), url).exists()
        ]

    def forget_own_files(self) -> None:
        """A commit may have changed an ignore list."""
        self._own.clear()

    def process_listing(self) -> bool:
        self.forget_own_files()
        with self._store.transaction():
            self._store.remote.drop_orphans()
            if self._store.files.any_unplaced():
                self._store.facts.put(RELINK, True)
        return super().process_listing()

    def look_for_obstacles(self) -> None:
        """A book stays paused for the rest of the slice, since what was seen of it may be wrong."""
        for key, root in self.roots.items():
            if why := obstacle(Path(self._workspace.root, root)):
                self.paused[root] = why
            elif key in self._workspace.selected and root not in self.paused:
                self._or_pause(self.checkouts.look, key)

    def set_apart(self, roots: set[str]) -> None:
        for key in (key for key, root in self.roots.items() if root in roots):
            self._or_pause(self.checkouts.set_apart, key)

    def _or_pause(self, act: Callable[[int, str], None], key: int) -> None:
        try:
            act(key, self.roots[key])
        except (ItemRejected, Transient) as error:
            self.paused[self.roots[key]] = str(error)

    def check_open(self, items: list[Item]) -> None:
        self.look_for_obstacles()
        saved = {book_of(item.directory) for item in items if self._is_saved_anew(item)}
        self.set_apart(set(filter(self.checkouts.is_in_use, saved)))
        if not all(self.enters(item.place or "") for item in items):
            raise Transient(msg("Git is being used in a book that was syncing."))

    def _is_saved_anew(self, item: Item) -> bool:
        """Since the last scan."""
        with suppress(OSError):
            return (
                bool(item.name) and stamp_of(os.lstat(self._workspace.at(item.path))) != item.stamp
            )
        return False

    def enters(self, directory: str) -> bool:
        root = book_of(directory)
        imported = root.endswith(SUFFIX) and root not in self.roots.values()
        return ".git" not in directory.split("/") and root not in self.paused and not imported

    def takes(self, directory: str, name: str | None) -> bool:
        """A site that is built in the repository has Markdown files of its own."""
        foreign = is_foreign("/".join([*directory.split("/")[2:], ""]))
        if foreign or not super().takes(directory, name):
            return False
        home = self.homes().get(root := book_of(directory))
        if name and "/" in directory and self._is_no_page(directory, name):
            return False
        if not (name and home and self._workspace.executor.exists(f"{root}/.git")):
            return True
        return not BookHistory(self._workspace, home.key, root).ignores(f"{directory}/{name}")

    def is_reserved(self, key: int, id: str, name: str) -> bool:
        root = self.roots[key]
        note, own = self._own_files(root)
        if not note.name or note.pages.get(name) == id:
            return False
        if folded(name) == folded(note.name):
            return True
        is_there = own.has(name) and os.path.lexists(self._workspace.at(f"{root}/{name}"))
        return is_there and not self._store.named_like(root, name)

    def _is_no_page(self, directory: str, name: str) -> bool:
        """A document of the service is a page under any name."""
        note, own = self._own_files(root := book_of(directory))
        path = f"{directory}/{name}".removeprefix(f"{root}/")
        if path == note.name or not own.has(path):
            return path == note.name or is_generated(self._workspace.root, f"{root}/{path}")
        home = self.homes().get(directory)
        is_taken = self._store.files.is_taken
        return not (home and is_taken(home.key, home.folder or ROOT, folded(name)))

    def _own_files(self, root: str) -> tuple[Note, OwnFiles]:
        if root not in self._own:
            ignore_list = Path(self._workspace.at(f"{root}/{IGNORE_LIST}"))
            note = note_of(Path(self._workspace.root, root))
            self._own[root] = note, OwnFiles(content_at(ignore_list))
        return self._own[root]

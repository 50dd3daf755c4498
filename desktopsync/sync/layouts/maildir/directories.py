"""Which directory stands for each of the service's folders."""

import os
from functools import cached_property

from desktopsync.core.model import Tags
from desktopsync.mirror import maildir
from desktopsync.mirror.names import FolderNames, folded
from desktopsync.state.rows import Item, split_tags
from desktopsync.sync.layouts.maildir.routes import Routes
from desktopsync.sync.layouts.workspace import Workspace


class Directories:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._store = workspace.store

    def refresh(self) -> None:
        """The workspace has other collections."""
        for derived in ("surely_deleted", "routes"):
            vars(self).pop(derived, None)
        known = len(self._names.known)
        self.live()
        if len(self._names.known) > known:
            self._store.local.save_folders(self._names.known)

    @cached_property
    def routes(self) -> Routes:
        return Routes(self._workspace.collections, self._names.known)

    @cached_property
    def separator(self) -> str:
        return self._workspace.folder.marker().separator

    @cached_property
    def surely_deleted(self) -> set[str]:
        """The directories whose folders, if they are gone, cannot be hiding under another name."""
        choice = self._workspace.context.choice
        collections = self._workspace.collections.values()
        if (
            any(collection.keeps_absent for collection in collections)
            or self._store.remote.any_refused(self._workspace.selected)
            or choice.unknown(lambda: (collection.name for collection in collections))
        ):
            return set()
        return {name for path, name in self._names.known.items() if choice.selects("/".join(path))}

    def of(self, key: int, tags: Tags) -> str:
        collection = self._workspace.collections[key]
        for tag, folder in collection.routes:
            if tag in tags:
                return self._names.directory((folder,))
        return self._names.directory(collection.path)

    def home(self, item: Item) -> str:
        """The directory that stands for where the service has it."""
        return self.of(item.collection, split_tags(item.tags or ""))

    def like(self, path: tuple[str, ...]) -> str:
        """For imported mail: that of a folder whose name differs only in case, or a new one."""
        if path not in (known := self._names.known):
            name = folded("/".join(path))
            path = next((other for other in known if folded("/".join(other)) == name), path)
        if path not in known:
            self._names.directory(path)
            self._store.local.save_folders(known)
        return known[path]

    def live(self) -> set[str]:
        return {self._names.directory(path) for path in sorted(self._live_paths())}

    def tidy(self) -> None:
        """Remove the empty directories of folders that the service no longer has."""
        live = {path[:depth] for path in self._live_paths() for depth in range(1, len(path) + 1)}
        known = self._names.known
        dead = sorted(known.keys() - live - self._live_paths(), reverse=True)
        for path in dead:
            maildir.remove_if_empty(f"{self._workspace.root}/{known[path]}")
        if gone := {
            path for path in dead if not os.path.exists(f"{self._workspace.root}/{known[path]}")
        }:
            known = {path: name for path, name in known.items() if path not in gone}
            self._names = maildir.folder_names(known)
            self._store.local.save_folders(known)

    @cached_property
    def _names(self) -> FolderNames:
        return maildir.folder_names(self._store.local.folders())

    def _live_paths(self) -> set[tuple[str, ...]]:
        return {
            path
            for collection in map(self._workspace.collections.__getitem__, self._workspace.selected)
            for path in (collection.path, *((folder,) for _, folder in collection.routes))
        }

"""Which folder each directory stands for, and which files in it belong to the copy."""

from collections.abc import Iterator
from functools import partial

from desktopsync.core.model import Collection
from desktopsync.mirror.disk import directory_stamp
from desktopsync.mirror.folder import NAMES_FILE
from desktopsync.mirror.names import is_temporary
from desktopsync.state.rows import Item
from desktopsync.sync.layouts.executor import levels
from desktopsync.sync.layouts.files.places import FolderTree, Home
from desktopsync.sync.layouts.files.roots import SUFFIX, lasting_roots
from desktopsync.sync.layouts.workspace import Workspace


class FolderMap:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._store = workspace.store
        self.roots: dict[int, str] = {}
        """Each collection's directory."""
        self._homes: dict[str, Home] | None = None

    def selects(self, collection: Collection) -> bool:
        return self._workspace.choice.reaches(collection.name)

    def find_roots(self, collections: dict[int, Collection]) -> dict[int, str]:
        return lasting_roots(self._store, self._workspace.top, collections, self.retitle)

    def retitle(self, title: str) -> str:
        """Before it is made safe for the disk."""
        return title

    def is_reserved(self, key: int, id: str, name: str) -> bool:
        """Whether that item has to leave this name at its collection's top to another file."""
        return False

    def names(self) -> Iterator[str]:
        """Of the folders in the chosen collections, as the service has them."""
        return (name for key in self._workspace.selected for _, _, name in self._tree(key).walk())

    def process_listing(self) -> bool:
        self._homes = None
        positions = self._store.remote.positions()
        complete = [
            self._tree(key).place(
                self._workspace.choice,
                self._workspace.context.check_halt,
                self._workspace.changes.note_folder_moved,
            )
            for key in self._workspace.selected
            if positions[key].cursor and not positions[key].paging
        ]
        return all(complete)

    def homes(self) -> dict[str, Home]:
        if self._homes is None:
            selects = self._workspace.choice.selects
            files = self._store.files
            self._homes = homes = {
                root: Home(key, None, selects(self._workspace.collections[key].name))
                for key, root in self.roots.items()
            }
            for key in self._workspace.selected:
                homes |= {
                    f.place: Home(key, f.id, bool(f.selected))
                    for f in files.folders(key)
                    if f.place
                }
            # Until its directory has followed a rename on the service.
            for key in self._workspace.selected:
                homes |= {
                    f.directory: Home(key, f.id, True)
                    for f in files.folder_items(key)
                    if f.directory
                }
        return self._homes

    def seat(self, folder: Item, directory: str | None = None) -> None:
        """Record which directory is this folder's: by default the one at its place, if any."""
        directory = directory or folder.place
        stamp = directory_stamp(self._workspace.at(directory)) if directory else None
        self._homes = None
        seated = {"directory": directory if stamp else None, "stamp": stamp, "lost_at": None}
        self._store.outgoing.set([folder], **seated, base_spot=folder.spot)

    def nearest_home(self, directory: str) -> Home | None:
        """Its own, or that of the nearest directory above it."""
        return next(filter(None, map(self.homes().get, reversed(levels(directory)))), None)

    def takes(self, directory: str, name: str | None) -> bool:
        """Whether a new file of this name counts, or with None the new directory itself."""
        if _is_own(directory, name or "", self._workspace.top):
            return False
        kind = next(iter(self._workspace.collections.values()), None)
        if kind and kind.extension and not (name is None and kind.nested):
            return name is not None and name.lower().endswith(kind.extension)
        return name is not None or bool((home := self.nearest_home(directory)) and home.selected)

    def enters(self, directory: str) -> bool:
        """Whether a scan looks there."""
        root = "/".join(directory.split("/")[:2])
        if not root.endswith(SUFFIX) or root in self.roots.values():
            return True
        return not self._workspace.spec.home and root in self.homes()

    def _tree(self, key: int) -> FolderTree:
        collection, is_reserved = self._workspace.collections[key], partial(self.is_reserved, key)
        return FolderTree(self._store, key, collection, self.roots[key], self.retitle, is_reserved)


def _is_own(directory: str, name: str, top: str) -> bool:
    """Whether it is an editor's or ours, and no document."""
    is_names_file = (directory, name) == (top, NAMES_FILE)
    return is_names_file or any(map(is_temporary, [*directory.split("/"), name]))

"""What the planner sees of a file or a folder, and what it may do with it."""

from desktopsync.core.plan import Policy, Step, View, plan
from desktopsync.state.rows import NEW, NO_VERSION, Item
from desktopsync.sync.layouts.executor import levels
from desktopsync.sync.layouts.files.folders import FolderMap
from desktopsync.sync.layouts.workspace import Workspace

EDITED_VERSION = "\0edited"
"""That of an edited file. No service gives it."""


class FileViews:
    def __init__(self, workspace: Workspace, folders: FolderMap) -> None:
        self._workspace = workspace
        self._store = workspace.store
        self._folders = folders

    def step(self, item: Item) -> Step:
        return plan(*self._inputs(item))

    def stays(self, item: Item) -> bool:
        """Whether it was moved here, and the service is to follow."""
        return bool(item.moved) and self.step(item).place != item.spot

    def target(self, item: Item) -> str:
        return item.path if item.name and self.stays(item) else item.place or ""

    def _inputs(self, item: Item) -> tuple[View | None, View | None, View | None, Policy]:
        """Base, local, remote and policy."""
        sending = self._workspace.sending
        if item.collection == NEW:
            return (
                None,
                View(NO_VERSION) if item.name else None,
                None,
                Policy(sends=sending is not None),
            )
        is_folder = self._is_folder(item)
        version = item.version or NO_VERSION if is_folder else item.base_version
        # Only for what was moved or lost does it matter which side moved it, or a folder above it.
        by_spot = bool(item.moved or item.lost_at)
        was = item.base_spot or "" if by_spot else item.place or "" if is_folder else item.path
        base = remote = local = None
        if version is not None:
            base = View(version, place=was)
        if item.version is not None:
            remote = View(item.version, place=(item.spot if by_spot else item.place) or "")
        spot = self._spot(item, is_folder) if item.moved else None
        if item.name or (is_folder and not item.lost_at):
            has = version or NO_VERSION if item.edited is None else EDITED_VERSION
            local = View(has, place=spot or was)
        collection = self._workspace.collections.get(item.collection)
        has_aged_out = not (base or remote) and collection and collection.window
        if not sending or (item.parked and not is_folder) or has_aged_out:
            return base, local, remote, Policy()
        if item.moved and not spot and local:
            local = View(local.version, place=item.path)
        policy = Policy(
            sends=True,
            moves=bool(spot),
            moves_first=bool(spot) and item.edited is not None and self._changes_readers(item),
            deletes=sending.deletions and bool(item.lost_at) and self._may_delete(item, is_folder),
            conflicts=sending.conflicts,
        )
        return base, local, remote, policy

    def _may_delete(self, item: Item, is_folder: bool) -> bool:
        return True

    def _changes_readers(self, item: Item) -> bool:
        """Whether it is leaving a folder whose readers are not to see an edit."""
        collection = self._workspace.collections.get(item.collection)
        if not collection or collection.extension:
            return False
        home = self._folders.homes().get(item.directory)
        was = (item.base_spot or "").rpartition("/")[0]
        return not home or (home.key == item.collection and (home.folder or "") != was)

    def _is_folder(self, item: Item) -> bool:
        if item.name or not (item.parked and item.version is not None):
            return False
        return self._store.files.file(item.collection, item.id).is_folder

    def _spot(self, item: Item, is_folder: bool) -> str | None:
        """Where it was moved to, in the service's terms. None if it cannot be there."""
        directory, _, name = (item.directory if is_folder else item.path).rpartition("/")
        if item.owner or (is_folder and self._lies_in(directory, item)):
            return None
        if not (home := self._folders.homes().get(directory)):
            return f"{directory}//{name}" if self._folders.takes(directory, None) else None
        if home.key != item.collection:
            return f"{directory}//{name}"
        to = self._workspace.collections[home.key]
        if to.extension and not to.nested and item.path != item.place:
            return None
        return f"{home.folder or ''}/{name}"

    def _lies_in(self, directory: str, folder: Item) -> bool:
        """Whether the service has meanwhile moved it into the folder that was moved into it."""
        homes = filter(None, map(self._folders.homes().get, levels(directory)))
        above = (self._store.item(home.key, home.folder or "") for home in homes)
        return any(f"{item.place}/".startswith(f"{folder.directory}/") for item in above if item)

"""Which folder each directory stands for, and so what the planner sees of a file."""

from typing import TYPE_CHECKING

from desktopsync.core.plan import Policy, Step, View, plan
from desktopsync.mirror.disk import directory_stamp
from desktopsync.state.rows import NEW, Item
from desktopsync.sync.layouts.executor import levels
from desktopsync.sync.layouts.files.places import Home

if TYPE_CHECKING:
    from desktopsync.sync.layouts.files.copy import FileCopy

_EDITED = "\0edited"
"""The version of an edited file, which no service gives."""


class FolderMap:
    def __init__(self, copy: "FileCopy") -> None:
        self._copy, self._store = copy, copy.store
        self._homes: dict[str, Home] | None = None

    def expire(self) -> None:
        self._homes = None

    def homes(self) -> dict[str, Home]:
        if self._homes is None:
            selects, files = self._copy.choice.selects, self._store.files
            self._homes = homes = {
                root: Home(key, None, selects(self._copy.collections[key].name))
                for key, root in self._copy.roots.items()
            }
            for key in self._copy.selected:
                homes |= {
                    f.place: Home(key, f.id, bool(f.selected))
                    for f in files.folders(key)
                    if f.place
                }
            for (
                key
            ) in self._copy.selected:  # until its directory has followed a rename on the service
                homes |= {
                    f.directory: Home(key, f.id, True)
                    for f in files.folder_items(key)
                    if f.directory
                }
        return self._homes

    def seat(self, folder: Item, directory: str | None = None) -> None:
        """Record which directory is this folder's: by default the one at its place, if any."""
        directory = directory or folder.place
        stamp, self._homes = directory_stamp(f"{self._copy.root}/{directory}"), None
        seated = {"directory": directory if stamp else None, "stamp": stamp, "lost_at": None}
        self._store.outgoing.set([folder], **seated, base_spot=folder.spot)

    def step(self, item: Item) -> Step:
        if item.collection == NEW:
            new = View("") if item.name else None
            return plan(None, new, None, Policy(sends=self._copy.sending is not None))
        is_folder = self._is_folder(item)
        version = item.version or "" if is_folder else item.base_version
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
            local = View(version or "" if item.edited is None else _EDITED, place=spot or was)
        if not self._copy.sending or (item.parked and not is_folder):
            return plan(base, local, remote, Policy())
        if item.moved and not spot and local:
            local = View(local.version, place=item.path)
        deletes, rule = (
            self._copy.sending.deletions and bool(item.lost_at),
            self._copy.sending.conflicts,
        )
        deletes = deletes and self._copy.may_delete(item, is_folder)
        policy = Policy(sends=True, moves=bool(spot), deletes=deletes, conflicts=rule)
        return plan(base, local, remote, policy)

    def _is_folder(self, item: Item) -> bool:
        if item.name or not (item.parked and item.version is not None):
            return False
        return self._store.files.file(item.collection, item.id).is_folder

    def _spot(self, item: Item, is_folder: bool) -> str | None:
        """Where it was moved to, in the service's terms. None if it cannot be there."""
        directory, _, name = (item.directory if is_folder else item.path).rpartition("/")
        if item.owner or (is_folder and self._lies_in(directory, item)):
            return None
        if not (home := self.homes().get(directory)):
            return f"{directory}//{name}" if self._copy.takes(directory, None) else None
        if home.key != item.collection:
            return f"{directory}//{name}"
        to = self._copy.collections[home.key]
        if to.extension and not to.nested and item.path != item.place:
            return None
        return f"{home.folder or ''}/{name}"

    def _lies_in(self, directory: str, folder: Item) -> bool:
        """Whether the service has meanwhile moved it into the folder that was moved into it."""
        homes = filter(None, map(self.homes().get, levels(directory)))
        above = (self._store.item(home.key, home.folder or "") for home in homes)
        return any(f"{item.place}/".startswith(f"{folder.directory}/") for item in above if item)

    def stays(self, item: Item) -> bool:
        """Whether it was moved here, and the service is to follow."""
        return bool(item.moved) and self.step(item).place != item.spot

    def target(self, item: Item) -> str:
        return item.path if item.name and self.stays(item) else item.place or ""

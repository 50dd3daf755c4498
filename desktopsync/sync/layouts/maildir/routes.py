"""What it means on the service when a message is put in a directory."""

from msgspec import Struct

from desktopsync.core.model import Collection, Tags
from desktopsync.mirror.names import folded, title_of
from desktopsync.sync.layouts.executor import levels

TRASH = "Trash"
_BINS = {TRASH: "trash", "Spam": "spam"}
_FIXED = ("Sent", "Drafts", "Chats")  # only the service files a message in these


class Destination(Struct, frozen=True):
    key: int
    tag: str | None = None
    """Of the route or the label."""
    bin: str = ""


class Routes:
    def __init__(
        self, collections: dict[int, Collection], directories: dict[tuple[str, ...], str]
    ) -> None:
        self._collections = collections
        self._paths = {directory: path for path, directory in directories.items()}
        self._by_path: dict[str, Destination] = {}
        for key, collection in collections.items():
            labels = collection.tag_names.items() if collection.routes else ()
            for tag, name in (*labels, *collection.routes):
                self._by_path[folded(name)] = Destination(key, tag, _BINS.get(name, ""))
        self._exact = {c.path: Destination(key, bin=c.bin) for key, c in collections.items()}
        self._by_path |= {folded("/".join(path)): found for path, found in self._exact.items()}

    def path(self, directory: str) -> tuple[str, ...]:
        """The folder that a directory stands for, or would."""
        if directory in self._paths or "/" not in directory:
            return self._paths.get(directory, ())
        above, _, name = directory.rpartition("/")
        return *self.path(above), title_of(name)

    def destination(self, directory: str) -> Destination | None:
        """None if the service has no such folder or label."""
        path = self.path(directory)
        return self._exact.get(path) or self._by_path.get(folded("/".join(path)))

    def bin(self, directory: str) -> str:
        """Programs delete a folder by moving it into the trash."""
        found = map(self.destination, levels(directory)[1:])
        return next((to.bin for to in found if to and to.bin), "")

    def retagging(self, to: Destination, tags: Tags) -> tuple[Tags, Tags]:
        """What to add and remove, to move it within one collection. Nothing if that cannot be."""
        routes = dict(self._collections[to.key].routes)
        if routes.get(to.tag or "") in _FIXED and to.tag not in tags:
            return frozenset(), frozenset()
        others = {tag for tag, folder in routes.items() if folder not in _FIXED and tag != to.tag}
        remove = set() if to.bin == "trash" else others
        return frozenset(filter(None, [to.tag])) - tags, tags & remove

    def trash_tag(self, key: int) -> str | None:
        routes = self._collections[key].routes
        return next((tag for tag, folder in routes if folder == TRASH), None)

    def bin_tags(self, key: int) -> Tags:
        return frozenset(tag for tag, folder in self._collections[key].routes if folder in _BINS)

"""Describes items as the log does: by folder, flags and the names of labels."""

import os
from collections.abc import Container
from contextlib import suppress
from functools import cached_property

from desktopsync.core.change_log import Filed
from desktopsync.core.model import Collection, Tags
from desktopsync.mirror import maildir
from desktopsync.state.rows import Item, Move, split_tags
from desktopsync.state.store import Store

KNOWN_COLLECTIONS = "collections"
_BIN_ROUTES = "Trash", "Spam"


class Filing:
    """For one batch. It asks only the state, since a crash is recovered from before any listing."""

    def __init__(self, root: str, store: Store, *, is_mail: bool) -> None:
        self._root = root
        self._store = store
        self._is_mail = is_mail

    @cached_property
    def collections(self) -> dict[int, Collection]:
        return self._store.facts.get(KNOWN_COLLECTIONS, dict[int, Collection]) or {}

    def before(self, item: Item, lying_at: str = "") -> Filed:
        """As it was last agreed or, after a loss of state, as its file has it."""
        size = self.size(lying_at or item.path)
        path = item.path if item.name else item.place or item.shown
        if not self._is_mail:
            path = item.place or path if item.moved else path
            return self.at(path, item.collection, item.id, item.digest, size)
        if item.base_tags is None:
            parsed = maildir.parse(item.name or "")
            labels = self._store.changes.former_labels(parsed.stem if parsed else "")
            flags = maildir.flags(item.name or "")
            return self.at(path, item.collection, item.id, item.digest, size, flags, labels)
        tags = split_tags(item.base_tags)
        directory = self.home(item.collection, tags) if item.moved else None
        path = f"{directory or item.directory}/{item.name or f'cur/{item.id}'}"
        return self.at(path, item.collection, item.id, item.digest, size, tags)

    def after(self, move: Move) -> Filed:
        tags = split_tags(move.tags)
        directory = self.home(move.collection, tags) if move.moved and self._is_mail else None
        path = f"{directory or move.directory}/{move.name}"
        return self.at(path, move.collection, move.id, move.digest, self.size(move.target), tags)

    def at(
        self,
        path: str,
        key: int,
        id: str,
        digest: bytes | None,
        size: int,
        tags: Tags = frozenset(),
        labels: tuple[str, ...] = (),
    ) -> Filed:
        folder = tuple(path.split("/")[1 : -2 if self._is_mail else -1])
        if self._is_mail:
            folder = self._folders.get(path.rsplit("/", 2)[0], folder)
        flags = tuple(sorted(tags & maildir.FLAG_TAGS))
        labels = tuple(sorted(labels)) or self.label_names(key, tags)
        return Filed(path, key, id, folder, flags, labels, (digest or b"").hex(), size)

    def label_names(self, key: int, tags: Tags) -> tuple[str, ...]:
        """Gmail leaves the id of a deleted label on its messages."""
        names = self.collections[key].tag_names if key in self.collections else {}
        found = (names.get(tag) if names else tag for tag in maildir.labels(tags))
        return tuple(sorted(filter(None, found)))

    def is_binned(self, item: Filed) -> bool:
        """Programs delete a folder by moving it into the trash."""
        return any(item.folder[: n + 1] in self._bins for n in range(len(item.folder)))

    def size(self, path: str) -> int:
        with suppress(OSError):
            return os.lstat(f"{self._root}/{path}").st_size
        return 0

    @cached_property
    def _bins(self) -> Container[tuple[str, ...]]:
        every = self.collections.values()
        routed = {(folder,) for c in every for _, folder in c.routes if folder in _BIN_ROUTES}
        return routed | {c.path for c in every if c.bin}

    @cached_property
    def _folders(self) -> dict[str, tuple[str, ...]]:
        return {directory: path for path, directory in self._directories.items()}

    @cached_property
    def _directories(self) -> dict[tuple[str, ...], str]:
        return self._store.local.folders()

    def home(self, key: int, tags: Tags) -> str | None:
        """The directory that stands for where the service has a message."""
        if not (collection := self.collections.get(key)):
            return None
        routed = ((folder,) for tag, folder in collection.routes if tag in tags)
        return self._directories.get(next(routed, collection.path))

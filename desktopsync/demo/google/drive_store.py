"""Everything that one user can see in Drive, and the ways in which people change it."""

import hashlib
import itertools
import random
import threading
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from desktopsync.core.clock import Clock

GOOGLE = "application/vnd.google-apps."
FOLDER, SHORTCUT = f"{GOOGLE}folder", f"{GOOGLE}shortcut"
ROOT = "0AMyDriveRoot"
_BLOCK = 1_000_003  # a prime, so that bytes taken from a wrong offset differ


class FileContent:
    """The given bytes, or so many of a noise that is made as it is read."""

    def __init__(self, data: bytes | int) -> None:
        self._data = data
        self.size = data if isinstance(data, int) else len(data)

    def chunks(self, start: int = 0, end: int | None = None) -> Iterator[bytes]:
        block, end = self._data, self.size if end is None else end
        if isinstance(block, int):
            block = random.Random(block).randbytes(min(block, _BLOCK))
        while start < end:
            at = start % len(block)
            chunk = block[at : at + end - start]
            start += len(chunk)
            yield chunk

    @cached_property
    def md5(self) -> str:
        digest = hashlib.md5(usedforsecurity=False)
        for chunk in self.chunks():
            digest.update(chunk)
        return digest.hexdigest()


class Item(Struct, kw_only=True):
    id: str
    name: str
    content: FileContent
    created_at: float
    modified_at: float
    parent: str | None
    mime_type: str = "application/octet-stream"
    owned: bool = True
    shared_with_me: bool = False
    """Itself, and not through a folder."""
    trashed: bool = False
    """Itself, and not through a folder."""
    version: int = 1
    target: str = ""
    resource_key: str = ""
    can_download: bool = True
    abusive: bool = False
    has_checksum: bool = True
    listed_md5: str = ""
    """Given in place of the true one, as for some photos and videos."""
    listed_time: str = ""
    """Given in place of both its times, however absurd."""
    export_status: int = 0
    """`files.export` fails with it, after `silent_s`. The export link works, and is as slow."""
    silent_s: float = 0
    can_edit: bool = True
    app_properties: dict[str, str] = {}
    history: tuple["Item", ...] = ()
    """Its earlier revisions, oldest first."""
    pinned: bool = False


class DriveStore:
    """Methods take and give ids. The log of the user's own changes has the key ""."""

    def __init__(self, clock: Clock) -> None:
        self.lock = threading.RLock()
        self.items: dict[str, Item] = {}
        self.children: defaultdict[str | None, dict[str, Item]] = defaultdict(dict)
        self.shared_drives: dict[str, str] = {}
        """The names of those of which the user is a member."""
        self.logs: defaultdict[str, list[str]] = defaultdict(list)
        self.downloads: Counter[str] = Counter()
        self.reports_descendants = False
        """Whether what a folder holds is logged too when it is moved, trashed or restored."""
        self.rename_touches = True
        """Whether a new name moves the time of the last change."""
        self.room_bytes: int | None = None
        self._clock = clock
        self._numbers = itertools.count(1)
        self._drive_roots: set[str] = set()
        self._add(ROOT, "My Drive", b"", None, mime_type=FOLDER)

    @property
    def used(self) -> int:
        return sum(item.content.size for item in self.items.values() if item.owned)

    def add_file(
        self, name: str, content: bytes | int = b"", parent: str | None = ROOT, **traits: Any
    ) -> str:
        """`content` may be a size. `traits` are fields of Item."""
        with self.lock:
            id = f"1File{next(self._numbers):07}"
            self._add(id, name, content, parent, **traits)
            self._log(id)
            return id

    def add_folder(self, name: str, parent: str | None = ROOT, **traits: Any) -> str:
        return self.add_file(name, b"", parent, mime_type=FOLDER, **traits)

    def add_computer(self, name: str) -> str:
        """The top of a backup by Drive for desktop."""
        return self.add_folder(name, None)

    def add_document(
        self, name: str, content: bytes | int = b"", kind: str = "document", **traits: Any
    ) -> str:
        return self.add_file(name, content, mime_type=GOOGLE + kind, **traits)

    def add_shortcut(self, name: str, target: str, parent: str = ROOT) -> str:
        return self.add_file(name, b"", parent, mime_type=SHORTCUT, target=target)

    def add_shared_drive(self, name: str, *, member: bool = True) -> str:
        with self.lock:
            id = f"0ADrive{next(self._numbers):07}"
            self._drive_roots.add(id)
            self._add(id, name, b"", None, mime_type=FOLDER)
            if member:
                self.shared_drives[id] = name
                self.logs[""].append(id)
            return id

    def write(self, id: str, content: bytes | int) -> None:
        with self.lock:
            history = (*self.items[id].history, replace(self.items[id], history=()))
            self.update(
                id,
                content=FileContent(content),
                modified_at=self._later(id),
                history=history,
                listed_md5="",
            )

    def rename(self, id: str, name: str) -> None:
        touched = {"modified_at": self._later(id)} if self.rename_touches else {}
        self.update(id, name=name, **touched)

    def move(self, id: str, parent: str | None) -> None:
        with self.lock:
            item, before = self.items[id], self.drive_of(id)
            self.children[parent][id] = self.children[item.parent].pop(id)
            self.update(id, parent=parent)
            if self.drive_of(id) != before:
                self.logs[before].append(id)

    def trash(self, id: str) -> None:
        self.update(id, trashed=True)

    def restore(self, id: str) -> None:
        self.update(id, trashed=False)

    def delete(self, id: str) -> None:
        """For good. To the user it looks the same as losing access."""
        with self.lock:
            for child in list(self.children[id]):
                self.delete(child)
            self._log(id)
            del self.children[self.items.pop(id).parent][id]

    def update(self, id: str, **traits: Any) -> None:
        with self.lock:
            item = self.items[id]
            for name, value in traits.items():
                setattr(item, name, value)
            item.version += 1
            self._log(id)
            if self.reports_descendants and traits.keys() & {"parent", "trashed"}:
                for below in self.descendants(id):
                    self._log(below.id)

    def descendants(self, id: str) -> Iterator[Item]:
        for child in self.children[id].values():
            yield child
            yield from self.descendants(child.id)

    def is_trashed(self, id: str) -> bool:
        return any(item.trashed for item in self._lineage(id))

    def drive_of(self, id: str) -> str:
        return next((item.id for item in self._lineage(id) if item.id in self._drive_roots), "")

    def is_root(self, id: str) -> bool:
        return id == ROOT or id in self._drive_roots

    def is_shared(self, id: str) -> bool:
        return any(item.shared_with_me for item in self._lineage(id))

    def _lineage(self, id: str | None) -> Iterator[Item]:
        while item := self.items.get(id or ""):
            yield item
            id = item.parent

    def _add(
        self, id: str, name: str, content: bytes | int, parent: str | None, **traits: Any
    ) -> None:
        times: dict[str, Any] = dict.fromkeys(("created_at", "modified_at"), self._clock.now())
        item = Item(id=id, name=name, content=FileContent(content), parent=parent, **times | traits)
        self.items[id] = self.children[parent][id] = item

    def _later(self, id: str) -> float:
        return max(self._clock.now(), self.items[id].modified_at + 0.002)

    def _log(self, id: str) -> None:
        drive = self.drive_of(id)
        self.logs[drive].append(id)
        if drive and self.is_shared(id):
            self.logs[""].append(id)

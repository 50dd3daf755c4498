"""A tree that is edited in memory and written again and again, at the cost of what changed."""

import re
from bisect import bisect_left

from desktopsync.mirror.git.objects import Objects
from desktopsync.mirror.git.store import GitDirectory

_ENTRY = re.compile(rb"(([0-7]+) ([^\0]+)\0.{20})", re.DOTALL)
_FOLDER, _FILE, _PROGRAM = b"40000", b"100644", b"100755"


class Tree:
    """Keys are names in Git's order, in which a folder's ends with a slash."""

    def __init__(self, store: GitDirectory, id: bytes = b"") -> None:
        self._store, self._id = store, id
        content = store.read(id) if id else b""
        found = _ENTRY.findall(content)
        self._keys = [name + b"/" if int(mode, 8) == 0o40000 else name for _, mode, name in found]
        self._entries: list[bytes] = [entry for entry, _, _ in found]
        self._folders: dict[bytes, Tree] = {}
        self._touched: set[bytes] = set()
        self._size = len(content)
        self._same_first = self._same_last = len(found)

    def put(self, path: list[bytes], blob: bytes, mode: bytes = b"") -> None:
        """It takes the place of a folder of that name, and of a file on the way to it."""
        name, *rest = path
        if rest:
            self._set(name, b"")
            self._enter(name).put(rest, blob, mode)
            return
        self._folders.pop(name, None)
        self._touched.discard(name)
        self._set(name + b"/", b"")
        mode = mode or (_PROGRAM if self._get(name).startswith(_PROGRAM) else _FILE)
        self._set(name, b"%s %s\0%s" % (mode, name, blob))

    def remove(self, path: list[bytes]) -> None:
        name, *rest = path
        if rest:
            self._enter(name).remove(rest)
        else:
            self._set(name, b"")

    def write(self, objects: Objects, *, root: bool = True) -> bytes:
        """Its id. Only the root has one when it is empty."""
        for name in self._touched:
            id = self._folders[name].write(objects, root=False)
            self._set(name + b"/", id and b"%s %s\0%s" % (_FOLDER, name, id))
        self._touched.clear()
        if not self._entries and not root:
            return b""
        content, count = b"".join(self._entries), len(self._entries)
        if not self._id or self._same_first < count or len(content) != self._size:
            head = len(b"".join(self._entries[: self._same_first]))
            tail = len(b"".join(self._entries[count - self._same_last :]))
            tail = min(tail, len(content) - head, self._size - head)
            self._id = objects.add(b"tree", content, (self._id, self._size, head, tail))
            self._size, self._same_first, self._same_last = len(content), count, count
        return self._id

    def _enter(self, name: bytes) -> "Tree":
        if name not in self._folders:
            self._folders[name] = Tree(self._store, self._get(name + b"/")[-20:])
        self._touched.add(name)
        return self._folders[name]

    def _get(self, key: bytes) -> bytes:
        at = bisect_left(self._keys, key)
        return self._entries[at] if self._keys[at : at + 1] == [key] else b""

    def _set(self, key: bytes, entry: bytes) -> None:
        if (old := self._get(key)) == entry:
            return
        start = bisect_left(self._keys, key)
        end = start + bool(old)
        self._same_first = min(self._same_first, start)
        self._same_last = min(self._same_last, len(self._keys) - end)
        self._keys[start:end] = [key] if entry else []
        self._entries[start:end] = [entry] if entry else []

"""What `label:` finds a file by: its folders, its flags, and its line in labels.jsonl."""

import codecs
import os
from contextlib import suppress
from functools import cached_property, lru_cache
from itertools import combinations

import msgspec

from desktopsync.core.model import FLAGGED, SEEN
from desktopsync.mirror import maildir
from desktopsync.mirror.disk import stamp_of
from desktopsync.mirror.folder import REMOVED
from desktopsync.mirror.names import title_of
from desktopsync.search.walk import is_removed, stem_of, top_of
from desktopsync.search.words import label_key


class _Line(msgspec.Struct, gc=False):
    file: str
    labels: tuple[str, ...]


class MessageLabels:
    def __init__(self, root: str) -> None:
        self._path = f"{root}/{maildir.TOP}/{maildir.LABELS_FILE}"
        self.stamp = stamp_of(os.stat(self._path)) if os.path.isfile(self._path) else None

    def of(self, directory: str, name: str) -> str:
        """One on each line."""
        if top_of(directory) != maildir.TOP:
            return _keys(directory, ())
        flags = maildir.flags(name)
        marks = ("starred",) * (FLAGGED in flags) + ("unread",) * (SEEN not in flags)
        return _keys(directory, self._listed.get(stem_of(name), ()) + marks)

    @cached_property
    def _listed(self) -> dict[str, tuple[str, ...]]:
        """A line that was spoilt in an edit is passed over; the sync reports it."""
        listed: dict[str, tuple[str, ...]] = {}
        shared: dict[tuple[str, ...], tuple[str, ...]] = {}
        decode = msgspec.json.Decoder(_Line).decode
        if self.stamp:
            with suppress(FileNotFoundError), open(self._path, "rb") as file:
                for text in file:
                    try:
                        line = decode(text.removeprefix(codecs.BOM_UTF8))
                    except (ValueError, RecursionError):
                        continue
                    listed[line.file] = shared.setdefault(line.labels, line.labels)
        return listed


@lru_cache(4096)
def _keys(directory: str, listed: tuple[str, ...]) -> str:
    """`A/B/C` is also found as any run of its parts, such as `A`, `B` and `B/C`."""
    folders = directory.removeprefix(f"{REMOVED}/").split("/")[1:]
    if top_of(directory) == maildir.TOP:
        folders.pop()  # cur or new
    names = {REMOVED} if is_removed(directory) else set()
    for path in [[*map(title_of, folders)], *(label.split("/") for label in listed)]:
        names.update("/".join(path[a:b]) for a, b in combinations(range(len(path) + 1), 2))
    return "\n".join(sorted({label_key(name).replace("\n", " ") for name in names if name}))

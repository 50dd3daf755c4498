"""Finds the file that has an event or a contact already, although it may be worded otherwise."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from contextlib import suppress
from datetime import date
from itertools import chain, islice

from desktopsync.core.codec import codec_of
from desktopsync.core.registry import Content
from desktopsync.formats.ical.components import unfolded
from desktopsync.formats.records import gist, value_of
from desktopsync.formats.vcard import cards_in
from desktopsync.sync.layouts.files.contents import content_at
from desktopsync.sync.layouts.workspace import Workspace

_MOST_COMPARED = 20
_ITEM = re.compile(rb"BEGIN:V(EVENT|TODO|JOURNAL)")


class RecordIndex:
    """It holds no state open, so it may outlast a slice. A file is read again before it counts."""

    def __init__(self, workspace: Workspace) -> None:
        self._root = workspace.root
        self._codec = codec_of(workspace.service)
        self._keys = _event_keys if workspace.content is Content.EVENTS else _contact_keys
        self._by_gist: dict[bytes, str] = {}
        self._by_key: defaultdict[Hashable, list[str]] = defaultdict(list)

    def read(self, workspace: Workspace, paths: Iterable[str], *, by_meaning: bool) -> None:
        """Without `by_meaning`, these match only a record with the same lines."""
        for path in paths:
            workspace.context.check_halt()
            if content := content_at(self._root, path):
                self._by_gist[gist(content)] = path
                for key in self._keys(content) if by_meaning else ():
                    self._by_key[key].append(path)

    def holder(self, content: bytes, its_gist: bytes) -> str | None:
        """The file that says all that this record does."""
        same = self._by_gist.get(its_gist)
        if same and gist(content_at(self._root, same)) == its_gist:
            return same
        alike = self._alike(content)
        return next((p for p in alike if self._covers(content_at(self._root, p), content)), None)

    def covered_by(self, content: bytes) -> Iterator[str]:
        """The files that say nothing that this record does not."""
        same = self._by_gist.get(gist(content))
        yield from [same] if same else []
        alike = self._alike(content)
        yield from (p for p in alike if self._covers(content, content_at(self._root, p)))

    def add(self, its_gist: bytes, path: str) -> None:
        self._by_gist[its_gist] = path

    def _covers(self, held: bytes, other: bytes) -> bool:
        return bool(held and other) and self._codec.covers(held, other)

    def _alike(self, content: bytes) -> Iterable[str]:
        keys = self._keys(content) if self._by_key else []
        lists = sorted((self._by_key.get(key, []) for key in keys), key=len)
        return dict.fromkeys(islice(chain.from_iterable(lists), _MOST_COMPARED))


def _event_keys(content: bytes) -> list[Hashable]:
    """A service may have given it another UID, and a start in another zone."""
    if not (item := _ITEM.search(content)):
        return []
    lines = unfolded(content[item.start() :])
    keys: list[Hashable] = [uid] if (uid := value_of(b"UID", lines)) else []
    title = (value_of(b"SUMMARY", lines) or b"").replace(b"\\", b"")
    with suppress(ValueError):
        day = date.fromisoformat((value_of(b"DTSTART", lines) or b"")[:8].decode()).toordinal()
        keys += [(title, day), (title, day + 1)]
    return keys


def _contact_keys(content: bytes) -> list[Hashable]:
    keys: set[Hashable] = set()
    for line in chain.from_iterable(cards_in(content, lenient=True)):
        if line.name in ("N", "FN", "ORG", "EMAIL"):
            text = " ".join(line.split(";")[:2])
            keys.add(" ".join(sorted(re.findall(r"\w+", text.casefold()))))
        elif line.name == "TEL":
            keys.add(re.sub(r"\D", "", line.text))
    return list(keys - {""})
